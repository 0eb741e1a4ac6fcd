"""Queries whose large tables the workers share, some segments each."""

import uuid
import warnings
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from .. import _native
from .._common import StrPath, budget, tell
from .._database import Database, Table
from .._database import connect as open_tables
from .._index import Index
from .._parameters import Parameters, bind
from .._result import Result
from ._cluster import connect, gather

Source = Index | Database | StrPath | Mapping[str, Table]

# Fewer bytes go with each task, which saves a round trip.
_LEAST_SHARED = 32 << 10
_MOST_KEPT_TABLES = 32
# For each source, the futures of the tables that it has sent, by their versions.
_sent: WeakKeyDictionary[Index | Database, dict[int, Any]] = WeakKeyDictionary()


def _query(task: bytes, round: bytes, tables: list[bytes], part: int, parts: int) -> bytes:
    return _native.run_part(task, round, tables, (part, parts), budget(None))


def _share(client: Any, data: bytes) -> Any:
    """A future that each worker fetches once. Unlike scattered data, it outlives any worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(bytes, data, key=f"bitsift-shared-{uuid.uuid4().hex}")


def _carried(client: Any, data: bytes) -> Any:
    return data if len(data) < _LEAST_SHARED else _share(client, data)


def _own_tables(client: Any, source: Index | Database, query: _native.SharedQuery) -> list[Any]:
    """The indexes of frames and data files, which stay on the cluster for later queries."""
    sent, tables = dict(_sent.get(source, {})), []
    for version in query.own_tables():
        table = sent.pop(version, None)
        if table is None or table.client is not client or table.status in ("cancelled", "error"):
            table = _share(client, query.pack(version))
        sent[version] = table
        tables.append(table)
    _sent[source] = dict(list(sent.items())[-_MOST_KEPT_TABLES:])
    return tables


def _run_round(client: Any, inputs: list[Any], parts: int) -> list[bytes]:
    """No task names a worker: if that died as the last one, Dask would wait for it for ever."""
    # One call sends all at once. Dask would hold back a second one for 10 ms.
    tasks = client.map(
        _query, *([it] * parts for it in inputs), range(parts), [parts] * parts, pure=False
    )
    return gather(client, tasks)


def _run(query: _native.SharedQuery, source: Index | Database, client: Any) -> _native.Rows:
    if ready := query.next_round():
        client = connect(client)
        task, tables = _carried(client, query.task()), _own_tables(client, source, query)
        threads = max(sum(client.nthreads().values()), 1)
        while ready:
            round, most_parts = ready
            inputs = [task, _carried(client, round), tables]
            query.take_parts(_run_round(client, inputs, min(threads, most_parts)))
            ready = query.next_round()
    return query.finish()


def sql(
    index: Source, statement: str, parameters: Parameters = None, *, client: Any = None
) -> Result:
    """What `sql` of an index or a database returns. A path or a dict is first given to `connect`.

    Each worker answers for some segments of the large table, and this process merges that.
    `EXPLAIN` tells what runs where.
    """
    source = index if isinstance(index, Index | Database) else open_tables(index)
    if (query := _native.SharedQuery.of(source._inner, statement, bind(parameters))) is None:
        return source.sql(statement, parameters)
    try:
        rows = _run(query, source, client)
    except MemoryError:
        tell(["the rows of the workers do not fit in memory, so the caller runs this query alone"])
        return source.sql(statement, parameters)
    tell(rows.heading.notices)
    return Result(rows)


def count(
    index: Source, condition: str = "true", parameters: Parameters = None, *, client: Any = None
) -> int:
    """What `Index.count` returns."""
    statement = f"SELECT count(*) FROM t WHERE ({condition}\n)"
    return int(sql(index, statement, parameters, client=client).rows()[0][0])
