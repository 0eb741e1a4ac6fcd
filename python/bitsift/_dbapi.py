"""The cursor, types and constants of DB-API 2.0 (PEP 249). `Database` is its connection."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ._common import Notice, tell
from ._inserts import as_one_insert
from ._native import DataError, InterfaceError, OperationalError, ProgrammingError
from ._parameters import Parameters
from ._result import Result
from ._statements import Batches

if TYPE_CHECKING:
    from ._database import Database

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

Warning = Notice
Date, Time, Timestamp, Binary = dt.date, dt.time, dt.datetime, bytes
Row = tuple[Any, ...]


def DateFromTicks(ticks: float) -> dt.date:
    return dt.date.fromtimestamp(ticks)


def TimeFromTicks(ticks: float) -> dt.time:
    return dt.datetime.fromtimestamp(ticks).time()


def TimestampFromTicks(ticks: float) -> dt.datetime:
    return dt.datetime.fromtimestamp(ticks)


class TypeGroup:
    """Equal to the `type_code` of each of its types."""

    def __init__(self, name: str, pattern: str | None) -> None:
        self._name, self._pattern = name, pattern

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and self._pattern:
            return re.fullmatch(self._pattern, other) is not None
        return other is self

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        return f"bitsift.{self._name}"


STRING = TypeGroup("STRING", "text")
NUMBER = TypeGroup("NUMBER", r"boolean|u?bigint|decimal\(\d+,\d+\)|real|double")
DATETIME = TypeGroup("DATETIME", "date|timestamp|timestamptz|interval")
# No column has bytes, and `rowid` is a number like any other.
BINARY, ROWID = TypeGroup("BINARY", None), TypeGroup("ROWID", None)


class Column(NamedTuple):
    """One entry of a cursor's `description`."""

    name: str
    type_code: str
    display_size: None
    internal_size: int | None
    precision: int | None
    scale: int | None
    null_ok: None


def _column(name: str, kind: str) -> Column:
    digits = re.fullmatch(r"decimal\((\d+),(\d+)\)", kind)
    precision, scale = map(int, digits.groups()) if digits else (None, None)
    size = {"real": 4, "double": 8, "bigint": 8, "ubigint": 8}.get(kind)
    return Column(name, kind, None, size, precision, scale, None)


class Cursor:
    """Runs statements, and gives the rows of the last. Those are computed as they are fetched."""

    lastrowid = None
    description: tuple[Column, ...] | None
    # What is still to be computed, and the batch in hand.
    _batches: Batches | None
    _rows: list[Row]

    def __init__(self, connection: "Database") -> None:
        self.connection, self.arraysize, self._is_closed = connection, 1, False
        self._forget()

    def execute(self, statement: str, parameters: Parameters = None) -> Self:
        """Runs one statement of any kind. `parameters` fill `?`, `$1` or `$name`."""
        self._check_open()
        self._forget()
        with self._working():
            batches = self.connection._batches(statement, parameters)
        if batches.changed is not None:
            self.rowcount = batches.changed
        elif not batches.is_nothing:
            self.description = tuple(map(_column, batches.columns, batches.types))
            self._batches = batches
        tell(batches.notices)
        return self

    def executemany(self, statement: str, parameters: Iterable[Parameters]) -> Self:
        """Runs a change with each of `parameters`. An `INSERT` of one row of `VALUES` adds all rows
        or none. Otherwise each run commits by itself, and an error tells how many have."""
        self._check_open()
        self._forget()
        runs, changed = list(parameters), 0
        if whole := as_one_insert(statement, runs):
            return self.execute(*whole)
        for done, values in enumerate(runs):
            try:
                if self.execute(statement, values).rowcount < 0:
                    self._forget()
                    raise ProgrammingError("executemany is for INSERT, UPDATE, DELETE and COPY")
            except BaseException as error:
                if done:
                    error.add_note(f"executemany has committed {done} of its {len(runs)} runs")
                raise
            changed += self.rowcount
        self.rowcount = changed
        return self

    def fetchone(self) -> Row | None:
        if self._taken == len(self._rows) and not self._refill():
            return None
        self._taken += 1
        return self._rows[self._taken - 1]

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """So many rows, or `arraysize`. Fewer come only at the end."""
        self._check_result()
        size = self.arraysize if size is None else size
        if size < 0:
            raise ProgrammingError("fetchmany takes no negative size")
        rows: list[Row] = []
        while len(rows) < size and (self._taken < len(self._rows) or self._refill()):
            more = self._rows[self._taken : self._taken + size - len(rows)]
            self._taken += len(more)
            rows += more
        return rows

    def fetchall(self) -> list[Row]:
        rows = self._rows[self._taken :]
        while self._refill():
            rows += self._rows
        return rows

    def to_arrow_table(self) -> Any:
        """All rows, as a `pyarrow.Table`."""
        return self._whole().to_arrow()

    def to_arrow_reader(self, batch_size: int | None = None) -> Any:
        """All rows, as a `pyarrow.RecordBatchReader` that computes them as they are read. With a
        `batch_size`, each batch but the last has so many rows."""
        return self._hand_over().to_reader(batch_size)

    def to_pandas(self) -> Any:
        """Needs PyArrow too."""
        return self._whole().to_pandas()

    def to_polars(self) -> Any:
        return self._whole().to_polars()

    # As ADBC and DuckDB call them.
    fetch_arrow_table, fetch_record_batch = to_arrow_table, to_arrow_reader
    fetchdf = fetch_df = df = to_pandas
    pl = to_polars

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Readers may ask for one only to learn the schema, so rows stay until a reader takes them.
        self._batches, self._is_shared = self._hand_over(), True
        return self._batches.__arrow_c_stream__()

    def setinputsizes(self, sizes: object) -> None:
        """Has no effect."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Has no effect."""

    def close(self) -> None:
        """Stops its query."""
        self._is_closed = True
        self._forget()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        if (row := self.fetchone()) is None:
            raise StopIteration
        return row

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _forget(self) -> None:
        self.description, self.rowcount = None, -1
        self._batches, self._rows, self._is_shared = None, [], False
        # How many rows have been fetched of those in hand, and how many have come to hand in all.
        self._taken = self._computed = 0

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("this cursor is closed")

    def _check_result(self) -> None:
        self._check_open()
        if self.description is None:
            raise ProgrammingError("there is no result to fetch; execute a query first")

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Raises the standard's errors. A result that has failed must not seem to have ended."""
        try:
            yield
        except BaseException as error:
            self._forget()
            if isinstance(error, TypeError):
                raise ProgrammingError(str(error)) from error
            if isinstance(error, OverflowError):
                raise DataError(str(error)) from error
            if isinstance(error, OSError | MemoryError):
                raise OperationalError(str(error)) from error
            raise

    def _refill(self) -> bool:
        """Takes the next rows in hand, if there are any."""
        self._check_result()
        self._rows, self._taken = [], 0
        while self._batches is not None and not self._rows:
            with self._working():
                rows = self._batches.next_rows()
            if rows is None:
                self._batches, self.rowcount = None, -1 if self._is_shared else self._computed
            else:
                self._rows, self._computed = rows, self._computed + len(rows)
        return bool(self._rows)

    def _hand_over(self) -> Batches:
        self._check_result()
        if self._batches is None or self._computed:
            raise ProgrammingError(
                "rows of this result have been fetched already; execute it again"
            )
        batches, self._batches = self._batches, None
        return batches

    def _whole(self) -> Result:
        batches = self._hand_over()
        with self._working():
            result = batches.next_result()
        self.rowcount = len(result)
        return result
