import os
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self, Unpack
from weakref import WeakSet

from . import _native
from ._common import ArrowStream, StrPath, anchored
from ._dbapi import Cursor, Warning
from ._index import Index, Options, builder, index
from ._parameters import Parameters
from ._polars_driver import offer_arrow_to_polars
from ._statements import Statements

if TYPE_CHECKING:
    import polars

Table = StrPath | list[StrPath] | Index | ArrowStream
Source = Table | Mapping[str, Table]


class Database(Statements):
    """Tables that one statement can join, and a DB-API 2.0 connection to them. Each call sees their
    latest versions, and each statement commits."""

    Warning, Error, InterfaceError = Warning, _native.Error, _native.InterfaceError
    DatabaseError, DataError = _native.DatabaseError, _native.DataError
    OperationalError, IntegrityError = _native.OperationalError, _native.IntegrityError
    InternalError, ProgrammingError = _native.InternalError, _native.ProgrammingError
    NotSupportedError = _native.NotSupportedError

    def __init__(self, inner: _native.Database, path: StrPath | None, options: Options) -> None:
        self._open: _native.Database | None = inner
        self.path, self._options, self._has_changed = path, options, False
        self._cursors, self._registering = WeakSet[Cursor](), threading.Lock()

    @property
    def _inner(self) -> _native.Database:  # type: ignore[override]
        return self._check_open()

    @property
    def tables(self) -> list[str]:
        """The names that `SHOW TABLES` lists."""
        return self._inner.table_names()

    def lazy(self, table: str) -> "polars.LazyFrame":
        """A table for Polars and DuckDB, whose filters and columns then reach its index."""
        from ._lazy import scan

        return scan(self, table)

    def register(self, name: str, table: Table) -> Self:
        """Adds a path, an index or a data frame as the table `name`, in place of any of that name.
        A frame is indexed now, so later changes to it are not seen."""
        self._check_open()
        return self._put(name, _opened(table, self._options))

    def unregister(self, name: str) -> Self:
        """Takes away the table that was given that name, if any was. No file is removed."""
        return self._put(name, None)

    def cursor(self) -> Cursor:
        self._check_open()
        offer_arrow_to_polars()
        self._cursors.add(cursor := Cursor(self))
        return cursor

    def execute(self, statement: str, parameters: Parameters = None) -> Cursor:
        """`Cursor.execute` on a new cursor."""
        return self.cursor().execute(statement, parameters)

    def executemany(self, statement: str, parameters: Iterable[Parameters]) -> Cursor:
        """`Cursor.executemany` on a new cursor."""
        return self.cursor().executemany(statement, parameters)

    def commit(self) -> None:
        """Each statement has committed already."""
        self._check_open()
        self._has_changed = False

    def rollback(self) -> None:
        """Raises `NotSupportedError` if there is a change to undo: one since the last `commit`."""
        self._check_open()
        if self._has_changed:
            raise _native.NotSupportedError(
                "nothing was undone: each statement commits, so the changes since the last "
                "commit() stay"
            )

    def close(self) -> None:
        """Closes its cursors, and lets go of its tables."""
        with self._registering:
            self._open = None
        for cursor in list(self._cursors):
            cursor.close()

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self._open is None:
            return "<Database, closed>"
        return f"<Database: {', '.join(self.tables) or 'no tables'}>"

    def _check_open(self) -> _native.Database:
        if (inner := self._open) is None:
            raise _native.InterfaceError("this database is closed")
        return inner

    def _put(self, name: str, table: StrPath | _native.Index | None) -> Self:
        with self._registering:
            self._open = self._inner.with_table(name, table)
        return self

    def _note_change(self, rows: int | None) -> None:
        if rows:
            self._has_changed = True


def _opened(table: Table, options: Options) -> StrPath | _native.Index:
    if isinstance(table, str | os.PathLike):
        return anchored(table)
    if isinstance(table, Index):
        return table._inner
    if isinstance(table, list | tuple) and all(isinstance(it, str | os.PathLike) for it in table):
        return index(table, **options)._inner
    shared: Options = {"memory": options["memory"]} if "memory" in options else {}
    if "tmp" in options:
        shared["tmp"] = options["tmp"]
    return index(table, **shared)._inner


def connect(
    source: Source | None = None, *, paths: bool = True, **options: Unpack[Options]
) -> Database:
    """The tables of a folder, or of a dict from names to paths, indexes and data frames. One index,
    data file or frame is the table `t`. Frames are indexed now, and data files when a statement
    first names them. Without `paths`, statements reach only those: no file, URL or `COPY`."""
    reader = builder(options)
    if source is None or isinstance(source, str | os.PathLike):
        path = None if source is None else anchored(source)
        return Database(_native.Database(path, [], reader, paths), path, options)
    if isinstance(source, Index):
        paths = paths and source._paths
    named = source if isinstance(source, Mapping) else {"t": source}
    tables = [(name, _opened(table, options)) for name, table in named.items()]
    return Database(_native.Database(None, tables, reader, paths), None, options)
