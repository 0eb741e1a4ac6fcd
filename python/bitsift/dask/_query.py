"""Querying an index, a part on each worker."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from .. import _native
from .._common import StrPath, budget, tell
from .._index import Index, open
from .._parameters import Parameters, bind
from .._result import Result
from ._cluster import connect

_PARTS_A_WORKER = 4


def _query(segments: tuple[int, int], path: Path, task: bytes) -> bytes:
    return _native.query_part(_native.Index(path, budget(None)), task, *segments)


def sql(
    index: Index | StrPath, statement: str, parameters: Parameters = None, *, client: Any = None
) -> Result:
    """What `Index.sql` returns. Workers answer for their segments, and this process merges that.

    A statement that cannot be split, such as one with a quantile, runs in this process.
    """
    index = index if isinstance(index, Index) else open(index)
    inner = index._inner
    if not (task := _native.split_task(inner, statement, bind(parameters))):
        return index.sql(statement, parameters)
    client, segments = connect(client), inner.shape()[1]
    parts = max(1, min(segments, _PARTS_A_WORKER * len(client.nthreads())))
    ranges = list(pairwise(segments * part // parts for part in range(parts + 1)))
    tasks = client.map(partial(_query, path=index._stored(), task=task), ranges, pure=False)
    rows = _native.merge_parts(inner, task, client.gather(tasks))
    tell(rows.heading.notices)
    return Result(rows)


def count(
    index: Index | StrPath,
    condition: str = "true",
    parameters: Parameters = None,
    *,
    client: Any = None,
) -> int:
    """What `Index.count` returns."""
    statement = f"SELECT count(*) FROM t WHERE ({condition}\n)"
    return int(sql(index, statement, parameters, client=client).rows()[0][0])
