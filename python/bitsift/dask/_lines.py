"""Line jobs. Each file is counted on one worker, and Dask's shuffle brings equal keys together."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar, Unpack

import dask.dataframe as dd
import pandas as pd

from .._common import StrPath, text
from .._lines import Files, LineOptions, lines
from ._cluster import absolute, connect, portable

Mergeable = TypeVar("Mergeable")
_TOTALS = {"count": "sum", "files": "sum", "seen": "min"}


def _frame(keys: list[str], counts: list[int], first: int) -> Any:
    columns = {"key": pd.array(keys, dtype="string[pyarrow]"), "count": counts, "files": 1}
    frame = pd.DataFrame(columns | {"seen": range(first, first + len(keys))})
    return frame.astype(dict.fromkeys(_TOTALS, "int64"))


def _count(numbered: tuple[int, StrPath], options: LineOptions) -> Any:
    printed = lines(numbered[1], **options).run("counts", 0, None, False)[0]
    # As Latin-1, any bytes are text that sorts as they do.
    pairs = [line.split("\t", 1) for line in printed.decode("latin-1").split("\n")[:-1]]
    return _frame([key for _, key in pairs], [int(count) for count, _ in pairs], numbered[0] << 40)


def _comparable(files: Files, options: LineOptions) -> list[StrPath]:
    """No worker sees two files, so this process finds those whose keys could never be equal."""
    lines(named := absolute(files), **options).check_comparable()
    return named


def _total(frame: Any) -> Any:
    return frame.groupby("key", as_index=False, sort=False).agg(_TOTALS)


def _job(files: Files, client: Any, options: LineOptions, pick: Callable[[Any], Any]) -> Any:
    """What `pick` leaves of each partition of the keys, whose rows have their totals."""
    client, options, empty = connect(client), portable(options), _frame([], [], 0)
    numbered = list(enumerate(_comparable(files, options)))
    counted = client.map(_count, numbered, options=options, pure=False)
    shuffled = dd.from_delayed(counted, meta=empty, verify_meta=False).shuffle("key")
    picked = shuffled.map_partitions(lambda frame: pick(_total(frame)), meta=pick(empty))
    return client.compute(picked).result()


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
