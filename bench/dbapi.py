"""Reading and writing through DB-API, beside DuckDB's connection. Both have the table loaded."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
import polars as pl
from measure import milliseconds, side_by_side
from report import Report

ROWS, INSERTS = 1_000_000, 10_000


def run(report: Report, bitsift: Any, parquet: Path, folder: Path) -> None:
    warnings.filterwarnings("ignore", "pandas only supports SQLAlchemy")
    frame = pl.read_parquet(parquet, n_rows=ROWS)
    ours = bitsift.connect({"t": bitsift.index(frame, folder / "dbapi.sift")})
    theirs = duckdb.connect(folder / "dbapi.duckdb")
    theirs.execute("CREATE TABLE t AS FROM frame")
    columns = "user_id, country, device"
    query, rows = f"SELECT {columns} FROM t", frame.select(columns.split(", ")).head(INSERTS).rows()

    def insert(db: Any) -> None:
        # DuckDB would otherwise commit each row.
        if db is theirs:
            db.begin()
        db.executemany(f"INSERT INTO t ({columns}) VALUES (?, ?, ?)", rows)
        db.commit()

    jobs: dict[str, Callable[[Any], object]] = {
        "fetchall": lambda db: db.execute(query).fetchall(),
        "pandas.read_sql": lambda db: pd.read_sql(query, db),
        "polars.read_database": lambda db: pl.read_database(query, db),
        "executemany": insert,
    }
    for name, job in jobs.items():
        timed = [partial(milliseconds, partial(job, db)) for db in (ours, theirs)]
        report.row(f"DB-API: {name}", "DuckDB", *side_by_side(timed[0], timed[1], turns=3), "ms")
