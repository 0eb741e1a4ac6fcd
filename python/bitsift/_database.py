import os
from collections.abc import Mapping
from typing import Unpack

from . import _native
from ._common import ArrowStream, StrPath, anchored
from ._index import Index, Options, builder, index
from ._statements import Statements

Table = StrPath | Index | ArrowStream


class Database(Statements):
    """Tables that one statement can join. Each call sees their latest versions."""

    _inner: _native.Database

    def __init__(self, inner: _native.Database) -> None:
        self._inner = inner

    @property
    def tables(self) -> list[str]:
        """The names that `SHOW TABLES` lists."""
        return self._inner.table_names()

    def __repr__(self) -> str:
        return f"<Database: {', '.join(self.tables) or 'no tables'}>"


def connect(
    source: StrPath | Mapping[str, Table] | None = None,
    *,
    paths: bool = True,
    **options: Unpack[Options],
) -> Database:
    """The tables of a folder, an index or a data file, or of a dict from names to paths, indexes
    and data frames. Frames are indexed now, and data files when a statement first names them.
    Without `paths`, statements reach only those tables: no file, URL or `COPY`."""

    def opened(table: Table) -> StrPath | _native.Index:
        if isinstance(table, str | os.PathLike):
            return anchored(table)
        if isinstance(table, Index):
            return table._inner
        shared: Options = {"memory": options["memory"]} if "memory" in options else {}
        if "tmp" in options:
            shared["tmp"] = options["tmp"]
        return index(table, **shared)._inner

    reader = builder(options)
    if isinstance(source, Mapping):
        tables = [(name, opened(table)) for name, table in source.items()]
        return Database(_native.Database(None, tables, reader, paths))
    path = None if source is None else anchored(source)
    return Database(_native.Database(path, [], reader, paths))
