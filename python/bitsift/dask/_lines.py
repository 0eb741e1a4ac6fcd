"""Line jobs. Each file is counted on one worker, and Dask's shuffle brings equal keys together."""

import copy
import uuid
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, Unpack

import dask.dataframe as dd
import distributed
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .. import _native
from .._common import StrPath, budget, text
from .._lines import Files, LineOptions, lines
from ._cluster import absolute, connect, gather, portable

Mergeable = TypeVar("Mergeable")
_TOTALS = {"count": "sum", "files": "sum", "seen": "min"}
# As a frame that is shuffled and grouped, a slice of short keys takes many times its bytes.
_SLICES_A_BUDGET = 64
_LARGEST_SLICE = 32 << 20


def _frame(printed: bytes, first: int) -> Any:
    """Of lines that each have a count and a key."""
    # As Latin-1, any bytes are text that sorts as they do.
    whole = pa.array([printed.decode("latin-1")], pa.large_string())
    pairs = pc.split_pattern(pc.split_pattern(whole, "\n").flatten()[:-1], "\t", max_splits=1)
    keys = pd.array(pc.list_element(pairs, 1), dtype="string[pyarrow]")
    counts = pc.list_element(pairs, 0).cast(pa.int64()).to_numpy()
    columns = {"key": keys, "count": counts, "files": 1, "seen": range(first, first + len(keys))}
    return pd.DataFrame(columns).astype(dict.fromkeys(_TOTALS, "int64"))


def _counts(job: str, number: int, file: StrPath, options: LineOptions) -> Path:
    """The counts of a file's keys, on this worker's disk. A worker that lacks them counts anew."""
    path = Path(distributed.get_worker().local_directory, f"{job}-{number}")
    if not path.exists():
        lines(file, **options).run("counts", 0, path, True)
    return path


def _count(numbered: tuple[int, StrPath], job: str, options: LineOptions) -> tuple[str, list[int]]:
    """The worker that has the counts, and where to cut them into slices that fit its memory."""
    path, cuts = _counts(job, *numbered, options), [0]
    memory = budget(options.get("memory")) or _native.default_memory()
    step, size = min(memory // _SLICES_A_BUDGET, _LARGEST_SLICE), path.stat().st_size
    with path.open("rb") as counts:
        while cuts[-1] + step < size:
            cuts.append(counts.seek(cuts[-1] + step) + len(counts.readline()))
    return distributed.get_worker().address, [*cuts, size]


def _slice(
    numbered: tuple[int, StrPath], job: str, options: LineOptions, start: int, end: int, size: int
) -> Any:
    path = _counts(job, *numbered, options)
    if path.stat().st_size != size:
        raise _native.Error(f"file {numbered[0] + 1} changed while it was read; try again")
    with path.open("rb") as counts:
        counts.seek(start)
        return _frame(counts.read(end - start), (numbered[0] << 44) + start)


def _forget(job: str, dask_worker: Any) -> None:
    for path in Path(dask_worker.local_directory).glob(f"{job}-*"):
        path.unlink()


def _comparable(files: Files, options: LineOptions) -> list[StrPath]:
    """No worker sees two files, so this process finds those whose keys could never be equal."""
    lines(named := absolute(files), **options).check_comparable()
    return named


def _total(frame: Any) -> Any:
    return frame.groupby("key", as_index=False, sort=False).agg(_TOTALS)


def _job(files: Files, client: Any, options: LineOptions, pick: Callable[[Any], Any]) -> Any:
    """What `pick` leaves of each partition of the keys, whose rows have their totals."""
    client, options, empty = connect(client), portable(options), _frame(b"", 0)
    numbered, job = list(enumerate(_comparable(files, options))), f"bitsift-{uuid.uuid4().hex}"
    try:
        counted = gather(client, client.map(_count, numbered, job=job, options=options, pure=False))
        near = partial(client.submit, allow_other_workers=True, pure=False)
        slices = [
            near(_slice, file, job, options, start, end, cuts[-1], workers=[worker])
            for file, (worker, cuts) in zip(numbered, counted, strict=True)
            for start, end in pairwise(cuts)
        ]
        shuffled = dd.from_delayed(slices, meta=empty, verify_meta=False).shuffle("key")
        picked = shuffled.map_partitions(lambda frame: pick(_total(frame)), meta=pick(empty))
        return client.compute(picked).result()
    finally:
        client.run(_forget, job, on_error="ignore")


def _keys(frame: Any) -> list[str]:
    return [text(key.encode("latin-1")) for key in frame["key"]]


def distinct(files: Files, *, client: Any = None, **options: Unpack[LineOptions]) -> int:
    """What `bitsift.distinct` returns."""
    return int(_job(files, client, options, lambda frame: pd.Series([len(frame)])).sum())


def top(
    files: Files, k: int = 10, *, client: Any = None, **options: Unpack[LineOptions]
) -> list[tuple[str, int]]:
    """What `bitsift.top` returns."""

    def best(frame: Any) -> Any:
        return frame.sort_values(["count", "key"], ascending=[False, True]).head(k)

    leaders = best(_job(files, client, options, best))
    return list(zip(_keys(leaders), leaders["count"].tolist(), strict=True))


def uniq(files: Files, *, client: Any = None, **options: Unpack[LineOptions]) -> list[str]:
    """What `bitsift.uniq` returns."""
    return _keys(_job(files, client, options, lambda frame: frame).sort_values("seen"))


def intersect(files: Files, *, client: Any = None, **options: Unpack[LineOptions]) -> list[str]:
    """What `bitsift.intersect` returns."""
    named = absolute(files)
    shared = _job(named, client, options, lambda frame: frame[frame["files"] == len(named)])
    return _keys(shared.sort_values("seen"))


def _fill(file: StrPath, empty: Any, options: LineOptions) -> Any:
    filled = copy.copy(empty)
    filled.update(lines(file, **options))
    return filled


def _merge(first: Any, *others: Any) -> Any:
    for other in others:
        first = first | other
    return first


def sketch(
    files: Files, empty: Mergeable, *, client: Any = None, **options: Unpack[LineOptions]
) -> Mergeable:
    """The keys of all files in a structure like `empty`: any that has `update` and `|`."""
    if len(empty) or not hasattr(empty, "__or__"):  # type: ignore[arg-type]
        raise ValueError("this takes an empty structure that can be merged")
    client, options = connect(client), portable(options)
    tasks = client.map(_fill, _comparable(files, options), empty=empty, options=options, pure=False)
    while len(tasks) > 1:
        tasks = [client.submit(_merge, *tasks[at : at + 4]) for at in range(0, len(tasks), 4)]
    merged: Mergeable = tasks[0].result()
    return merged
