"""What Polars and DuckDB gain by reading an index through `lazy()`, and not its Parquet file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from measure import milliseconds, side_by_side
from report import Report
from table_queries import Literals


def run(report: Report, index: Any, parquet: Path) -> None:
    """Each query makes its frame anew, so that it pays for the schema and for its translation."""
    it, db = Literals(), duckdb.connect()
    wanted = {"country": it.country, "device": it.device, "status": it.status}
    where = " AND ".join(f"{column} = '{value}'" for column, value in wanted.items())

    def in_polars(scan: Callable[[], pl.LazyFrame]) -> pl.DataFrame:
        return scan().filter(**wanted).select("user_id").collect()

    def in_duckdb(table: str) -> Any:
        return db.sql(f"SELECT user_id FROM {table} WHERE {where}").pl()

    def in_duckdb_on_index() -> Any:
        db.register("events", index.lazy())
        return in_duckdb("events")

    on_file = partial(pl.scan_parquet, parquet)
    cases: list[tuple[str, Callable[[], pl.DataFrame], Callable[[], pl.DataFrame]]] = [
        ("Polars", partial(in_polars, index.lazy), partial(in_polars, on_file)),
        ("DuckDB", in_duckdb_on_index, partial(in_duckdb, f"'{parquet}'")),
    ]
    for engine, ours, theirs in cases:
        if not ours().equals(theirs()):
            raise SystemExit(f"{engine} finds other rows through lazy() than in {parquet}")
        times = side_by_side(partial(milliseconds, ours), partial(milliseconds, theirs), turns=31)
        report.row(f"lazy(): three equalities in {engine}", "its Parquet scan", *times, "ms")
