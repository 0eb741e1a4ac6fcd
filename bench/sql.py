"""The SQL suite: queries that others wrote, against DuckDB on its own tables."""

import argparse
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

import duckdb
import sql_against
import sql_suites
from measure import BITSIFT, bitsift_version, milliseconds
from report import Report
from sql_check import check, expect
from sql_data import connect
from sql_session import Failed, Session

ROUNDS = 3


def run(report: Report, options: argparse.Namespace) -> None:
    if options.against:
        return sql_against.run(report, options)
    report.heading({"bitsift": bitsift_version(), "DuckDB": duckdb.__version__})
    groups = options.only.split(",") if options.only else sql_suites.SUITES
    suites = [suite for group in groups for suite in sql_suites.GROUPS[group]]
    failed = [name for suite in suites for name in run_suite(report, options, suite)]
    if failed:
        sys.exit(f"{len(failed)} failed: {', '.join(failed)}")


def load(parquet: Path, folder: Path) -> None:
    sql_suites.load_all(connect(folder / "tables.duckdb"), parquet).close()


def prepared(parquet: Path, reindex: bool) -> tuple[Path, Path]:
    """The folder of indexes and DuckDB's file, both made of a folder of Parquet files."""
    indexes = parquet.with_name("indexes")
    if reindex:
        shutil.rmtree(indexes, ignore_errors=True)
    sql_suites.made_once(indexes, partial(sql_suites.index_all, BITSIFT, parquet))
    database = sql_suites.made_once(parquet.with_name("duckdb"), partial(load, parquet))
    return indexes, database / "tables.duckdb"


def run_suite(report: Report, options: argparse.Namespace, suite: str) -> list[str]:
    """Returns the names of the queries that failed or disagreed."""
    size: sql_suites.Size = "quick" if options.quick else "full"
    parquet = sql_suites.tables(suite, size, options.seed, options.queries)
    indexes, database = prepared(parquet, options.reindex)
    if suite == "clickbench":
        report.note("clickbench: the table is generated, and stands in for ClickBench's own")

    queries = sql_suites.queries(suite, options.queries)
    ours: dict[str, list[float]] = {name: [] for name in queries}
    theirs: dict[str, list[float]] = {name: [] for name in queries}
    with connect(database) as connection, Session(BITSIFT, indexes) as session:
        # The first round checks the answers and warms both sides.
        for turn in range(1 + ROUNDS):
            for name in list(ours):
                sql = queries[name]
                try:
                    answer = session.ask(sql)
                    if turn == 0:
                        check(connection, sql, answer, expect(connection, sql))
                    else:
                        ours[name].append(answer.milliseconds)
                        theirs[name].append(milliseconds(partial(fetch, connection, sql)))
                except (Failed, duckdb.Error) as error:
                    report.note(f"{suite}: {name} FAILED: {error}")
                    del ours[name]

    times = {it: (statistics.median(ours[it]), statistics.median(theirs[it])) for it in ours}
    report.cases(suite, "DuckDB", times)
    report.note(f"{suite}: {len(times)} of {len(queries)} agree, and only those are timed")
    return [f"{suite} {name}" for name in queries if name not in times]


def fetch(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    # As Arrow, since making Python's objects of a long answer is not DuckDB's work.
    connection.sql(sql).to_arrow_table()
