"""The table behind a LazyFrame."""

from collections.abc import Iterable, Iterator

import polars as pl

from .._common import tell
from .._native import Error
from .._statements import Batches, Statements
from .sql import Sql, fill, name


class Table:
    """Its latest rows, in the columns that it had when its frame was made."""

    def __init__(self, statements: Statements, table: str) -> None:
        self._statements, self.name = statements, name(table)
        empty = self._empty()
        tell(empty.notices)
        self.schema = dict(pl.DataFrame(empty).schema)

    def _start(self, statement: Sql) -> Batches:
        return self._statements._batches(*statement)

    def _empty(self) -> Batches:
        return self._start(fill("FROM {} LIMIT 0", self.name))

    def frames(self, statement: Sql) -> Iterator[pl.DataFrame]:
        """The statement starts now, and goes on as they are read."""
        batches = self._start(statement)
        return map(pl.DataFrame, iter(lambda: batches._take(1) or None, None))

    def number(self, statement: Sql) -> int:
        return int(self._start(statement).next_result().rows()[0][0])

    def is_ordinary(self, column: str) -> bool:
        """Whether Polars and SQL have one calendar for all its values. Polars has no infinite
        dates, its years end sooner, and its nanoseconds overflow near the ends of their range."""
        dtype = self.schema[column]
        if not dtype.is_temporal():
            return True
        is_fine = isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"
        ends = "'1679-01-01' AND '2261-01-01'" if is_fine else "'0000-12-31' AND '10000-01-02'"
        template = f"SELECT count(*) FROM {{}} WHERE {{}} NOT BETWEEN {ends}"
        return self.number(fill(template, self.name, name(column))) == 0

    def check(self, columns: Iterable[str]) -> None:
        """Raises unless those columns are as they were."""
        now = pl.DataFrame(self._empty()).schema
        for column in columns:
            if (dtype := now.get(column, "gone")) != self.schema[column]:
                raise Error(
                    f"the table's columns have changed: {column!r} was {self.schema[column]}, "
                    f"and is {dtype}; call lazy() again"
                )
