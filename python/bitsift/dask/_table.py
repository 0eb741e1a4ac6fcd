"""Building an index, a part on each worker."""

import errno
import tempfile
import uuid
from pathlib import Path
from typing import Any, Unpack

from .. import _native
from .._common import StrPath, tell
from .._frames import as_stream
from .._index import Index, Options, builder, open
from ._cluster import absolute, connect, portable


def _spool(frame: Any, folder: Path) -> Path:
    _native.spool(as_stream(frame), file := folder / f"{uuid.uuid4()}.parquet")
    return file


def _outline(file: StrPath, options: Options) -> str:
    return builder(options).outline([file])


def _write(file: StrPath, outline: str, folder: Path, options: Options) -> tuple[Path, list[str]]:
    """Each attempt writes a part of its own; only the one whose name comes back is published."""
    part = folder / str(uuid.uuid4())
    return part, builder(options).build_part([file], outline, part)


def index(source: Any, path: StrPath, *, client: Any = None, **options: Unpack[Options]) -> Index:
    """Indexes files, a folder or a Dask DataFrame, with a task for each file or partition."""
    if _native.is_url(path):
        raise _native.Error("an index must be on a disk that the workers share, and not at a URL")
    target, publisher = Path(path).absolute(), builder(options)
    if target.exists() and not options.get("force"):
        raise FileExistsError(errno.EEXIST, "force=True replaces it", str(target))
    client, options = connect(client), portable(options)
    hidden = f".{target.name}.parts-"
    with tempfile.TemporaryDirectory("", hidden, target.parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        if hasattr(source, "to_delayed"):
            sources = []
            frames = client.compute(source.to_delayed())
            files = client.gather(client.map(_spool, frames, folder=folder, pure=False))
        else:
            files, notices = _native.data_files(sources := absolute(source))
            tell(notices)
        outlines = client.gather(client.map(_outline, files, options=options, pure=False))
        # `map` would make a large argument a task with the argument's name, which calls then share.
        agreed = client.submit(str, _native.Builder.join_outlines(outlines), pure=False)
        tasks = client.map(
            _write, files, outline=agreed, folder=folder, options=options, pure=False
        )
        parts = client.gather(tasks)
        publisher.join_parts(sources, [part for part, _ in parts], target)
    tell(dict.fromkeys(notice for _, notices in parts for notice in notices))
    return open(target)
