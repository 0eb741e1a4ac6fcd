"""Building an index, a part on each worker."""

import errno
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import dask

from .. import _native
from .._common import StrPath, budget, paths, tell
from .._frames import as_stream
from .._index import Index, Options, builder, open
from ._cluster import connect, gather, portable


def _spool(frame: Any, folder: Path) -> Path:
    """Each attempt writes a file of its own; only the one whose name comes back is read."""
    _native.spool(as_stream(frame), file := folder / f"{uuid.uuid4()}.arrows")
    return file


def _run(task: bytes, folder: Path, options: Options) -> bytes:
    return _native.Parts.run(builder(options), task, folder)


@contextmanager
def _work_folder(target: Path) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp("", f".{target.name}.parts-", target.parent))
    try:
        yield folder
    finally:
        # Tasks that are still running after a failure can add nothing to it under its new name.
        shutil.rmtree(folder.rename(f"{folder}.ended"), ignore_errors=True)


def index(
    source: Any,
    path: StrPath,
    *,
    client: Any = None,
    blocksize: int | str | None = None,
    **options: Unpack[Options],
) -> Index:
    """What `bitsift.index` builds of files, a folder or a Dask DataFrame. A task takes about
    `blocksize` bytes of the files at most, and by default what fills a segment."""
    if _native.is_url(path):
        raise _native.Error("an index must be on a disk that the workers share, and not at a URL")
    block = None if blocksize is None else budget(blocksize)
    if block is not None and block <= 0:
        raise ValueError("blocksize is a size above 0, such as '256M'")
    target, planner = Path(path).absolute(), builder(options)
    if target.exists() and not options.get("force"):
        raise FileExistsError(errno.EEXIST, "force=True replaces it", str(target))
    client, is_frame = connect(client), hasattr(source, "to_delayed")
    with _work_folder(target) as folder:
        if is_frame:
            # A partition is dropped as soon as it is on disk.
            spooled = [dask.delayed(_spool)(it, folder) for it in source.to_delayed()]
            files = gather(client, client.compute(spooled))
        else:
            files = paths(source)
        workers = sum(client.nthreads().values())
        parts = _native.Parts(planner, files, is_frame, folder, workers, block)
        run = partial(_run, folder=folder, options=portable(options))
        reports: list[bytes] = []
        while tasks := parts.next_tasks(reports):
            keys = [f"bitsift_{stage}-{uuid.uuid4().hex}" for stage, _ in tasks]
            reports = gather(client, client.map(run, [task for _, task in tasks], key=keys))
        notices = parts.join(target)
    tell(notices)
    return open(target)
