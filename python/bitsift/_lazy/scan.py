"""The LazyFrame of a table: what Polars asks of it becomes one statement."""

import logging
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source
from polars.lazyframe.resolver import FilterExpr, LazyFrameResolver, ResolvedLazyFrameProps

from .._native import Error
from .._statements import Statements
from .conditions import condition
from .sql import TRUE, Sql, all_of, fill, listed, name
from .table import Table
from .values import Values

_LOG = logging.getLogger("bitsift.lazy")
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 100


def scan(statements: Statements, table: str) -> pl.LazyFrame:
    return Bitsift(Table(statements, table)).lazy()


class Bitsift(LazyFrameResolver):
    """Polars shows this class's name in its plans."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def schema(self) -> dict[str, pl.DataType]:
        return self._table.schema

    def cse_eq(self, other: object) -> bool:
        return isinstance(other, Bitsift) and other._table is self._table

    def resolve_lazyframe(
        self,
        *,
        projection: list[str] | None,
        limit: int | None,
        filters: list[FilterExpr],
        filter_columns: list[str],
        filter_drop_columns_idx: int | None,
        **_: Any,
    ) -> tuple[pl.LazyFrame, ResolvedLazyFrameProps]:
        table = self._table
        wanted = list(table.schema) if projection is None else projection[:filter_drop_columns_idx]
        ordinary: dict[str, bool] = {}

        def is_ordinary(column: str) -> bool:
            if column not in ordinary:
                ordinary[column] = table.is_ordinary(column)
            return ordinary[column]

        values, conditions, applied = Values(table.schema, is_ordinary), [], []
        for at, it in enumerate(filters):
            # A limit counts the rows before the filters.
            sql, is_exact = condition(it.expr, values) if limit is None else (TRUE, False)
            conditions.append(sql)
            if is_exact:
                applied.append(at)
            else:
                wanted += it.expr.meta.root_names()
        schema = {column: table.schema[column] for column in wanted}
        relied_on = [column for column, is_so in ordinary.items() if is_so]
        # Polars lists the filters in no fixed order.
        where = all_of(sorted(conditions, key=lambda it: it.text))
        source = _Source(table, schema, where, limit, filter_columns, relied_on)
        frame = register_io_source(
            source, schema=schema, explain_name="bitsift", explain_detail=source.describe()
        )
        # With a key, Polars asks again at each collect, and so sees the table's latest dates.
        return frame, ResolvedLazyFrameProps(version_key="latest", applied_filters=applied)


@dataclass
class _Source:
    """The batches of one statement."""

    table: Table
    schema: dict[str, pl.DataType]
    where: Sql
    limit: int | None
    tested: list[str]
    ordinary: list[str]

    def statement(self) -> Sql:
        columns = listed([name(it) for it in self.schema]) if self.schema else Sql("count(*)")
        sql = fill("SELECT {} FROM {}", columns, self.table.name)
        if self.where is not TRUE:
            sql = fill("{} WHERE {}", sql, self.where)
        if self.limit is not None and self.schema:
            sql = Sql(f"{sql.text} LIMIT {self.limit:d}", sql.parameters)
        return sql

    def describe(self) -> str:
        text, values = self.statement()
        return f"{text} -- {', '.join(map(_SHORT.repr, values))}" if values else text

    def __call__(
        self, columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        """Polars may hand down here what the statement has left to it."""
        for batch in self._batches():
            if rows is not None:
                batch = batch.head(rows)
                rows -= batch.height
            if predicate is not None:
                batch = batch.filter(predicate)
            yield batch if columns is None else _narrowed(batch, columns)
            if rows == 0:
                return

    def _batches(self) -> Iterator[pl.DataFrame]:
        if _LOG.isEnabledFor(logging.DEBUG):
            _LOG.debug("%s", self.describe())
        table = self.table
        table.check([*self.schema, *self.tested])
        if self.schema:
            batches = table.frames(self.statement())
        else:
            count = table.number(self.statement())
            height = count if self.limit is None else min(count, self.limit)
            batches = iter([pl.DataFrame(height=height)])
        # The statement now has its version of the table, which an append may just have made.
        for column in self.ordinary:
            if not table.is_ordinary(column):
                raise Error(f"{column!r} changed while the frame was collected; collect it again")
        for batch in batches:
            for column, dtype in batch.schema.items():
                if dtype != self.schema[column]:
                    table.check([column])
                    raise Error(
                        f"{column!r} has values that do not fit {self.schema[column]}, its type in "
                        "lazy(); read it with sql()"
                    )
            yield batch


def _narrowed(batch: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """`select` would take a name such as `*` for a pattern."""
    return pl.DataFrame([batch.get_column(it) for it in columns], height=batch.height)
