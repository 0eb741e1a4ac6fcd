"""The export suite: about a million whole rows as CSV, Parquet and Arrow, against DuckDB."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path

import duckdb
import sql
import sql_engines
from measure import BITSIFT, DATA, ROUNDS, bitsift_version, install_wheel, milliseconds, needs_more
from report import Report
from sql_data import connect
from sql_session import Session

FILE_FORMATS = ["csv", "parquet"]
FORMATS = [*FILE_FORMATS, "arrow"]
# For each suite's table, a condition that picks a run of rows and one that picks scattered rows.
TABLES = {
    "first-try-events": (
        "events",
        "ts >= '2025-03-01' AND ts < '2025-03-19 06:00'",
        "status = 'refunded'",
    ),
    "tpch": ("lineitem", "l_orderkey <= 1000000", "l_quantity <= 8"),
    "clickbench": ("hits", "CounterID BETWEEN 110 AND 123", "TraficSourceID = 2"),
}


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version(), "DuckDB": duckdb.__version__})
    run_formats(report, options, options.only.split(",") if options.only else FORMATS)


def run_formats(report: Report, options: argparse.Namespace, formats: Iterable[str]) -> None:
    times: dict[str, dict[str, tuple[float, float]]] = {it: {} for it in formats}
    if "arrow" in times:
        install_wheel()
    for suite, (table, *conditions) in TABLES.items():
        parquet = sql.tables(suite, options)
        indexes = sql.indexes(parquet, options.reindex)
        with connect(sql_engines.duckdb_file(parquet)) as connection:
            for rows, condition in zip(["a run", "scattered"], conditions, strict=True):
                query = f"SELECT * FROM {table} WHERE {condition}"
                types = connection.sql(query).types
                expected = digest(connection.sql(query), types)
                for name, own in times.items():
                    race = as_arrow if name == "arrow" else partial(as_file, name)
                    case = f"{table}, {rows}, {expected[0]:,} rows"
                    own[case], found = race(indexes, connection, query)
                    if found != expected:
                        sys.exit(f"{name}: {case}: bitsift and DuckDB disagree")
    for name, own in times.items():
        report.cases(name, "DuckDB", own)


# The number of rows, and a hash of their values and places.
Digest = tuple[int, int]
# Our milliseconds and DuckDB's, and the digest of our rows.
Outcome = tuple[tuple[float, float], Digest]


def digest(rows: duckdb.DuckDBPyRelation, types: Iterable[object]) -> Digest:
    values = ", ".join(f"#{at}::{kind}" for at, kind in enumerate(types, 1))
    hashes = rows.project(f"hash(row_number() OVER (), {values}) AS h")
    count, total = hashes.aggregate("count(*), sum(h)").fetchall()[0]
    return count, total


def medians(ours: Callable[[], float], theirs: Callable[[], float]) -> tuple[float, float]:
    """They take turns, after a round that warms."""
    runs: dict[Callable[[], float], list[float]] = {ours: [], theirs: []}
    for turn in range(1 + ROUNDS):
        for call, times in runs.items():
            if needs_more(times):
                time = call()
                times += [time] if turn else []
    return statistics.median(runs[ours]), statistics.median(runs[theirs])


def as_file(
    ending: str, indexes: Path, connection: duckdb.DuckDBPyConnection, query: str
) -> Outcome:
    with tempfile.TemporaryDirectory(dir=DATA) as folder, Session(BITSIFT, indexes) as session:
        own, other = (Path(folder, f"{it}.{ending}") for it in ("ours", "theirs"))

        def ours() -> float:
            own.unlink(missing_ok=True)
            return session.ask(f"COPY ({query}) TO '{own}'").milliseconds

        def theirs() -> float:
            time = milliseconds(lambda: connection.execute(f"COPY ({query}) TO '{other}'"))
            # Or else the system would write it out during our turn.
            other.unlink()
            return time

        times = medians(ours, theirs)
        if ending == "csv":
            rows = connection.read_csv(own, all_varchar=True, allow_quoted_nulls=False, header=True)
        else:
            rows = connection.read_parquet(str(own))
        return times, digest(rows, connection.sql(query).types)


def as_arrow(indexes: Path, connection: duckdb.DuckDBPyConnection, query: str) -> Outcome:
    database = import_module("bitsift").connect(indexes)
    times = medians(
        partial(milliseconds, lambda: database.sql(query).to_arrow()),
        partial(milliseconds, partial(sql_engines.fetch, connection, query)),
    )
    rows = connection.from_arrow(database.sql(query).to_arrow())
    return times, digest(rows, connection.sql(query).types)
