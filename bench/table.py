"""The table suite: indexing and querying, against DuckDB and Polars."""

import argparse
import importlib.resources
import json
import os
import statistics
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random
from typing import Literal
from unittest import mock

import duckdb
import polars as pl
import table_analytics
import table_bandwidth
import table_changes
import table_data
from measure import BITSIFT, bitsift_version, milliseconds, process, side_by_side
from report import Report
from sql_engines import categories, load_with_enums
from table_compare import (
    ROUNDS,
    Engine,
    Rows,
    check,
    compare_queries,
    duckdb_engines,
    our_rows,
    our_times,
)
from table_queries import ADDRESSES, ADDRESSES_ANSWER, EVENTS, Query, events, random_literals

MB = 1e6
DRAWS = 8
# The others need what the first one makes, so it always runs.
PARTS = ["index", "events", "others"]


def run(report: Report, options: argparse.Namespace) -> None:
    versions = {
        "bitsift": bitsift_version(),
        "DuckDB": duckdb.__version__,
        "Polars": pl.__version__,
    }
    report.heading(versions)
    parts = options.only.split(",") if options.only else PARTS
    source, parquet = events_files(options)
    index, database = source.with_suffix(".sift"), source.with_suffix(".duckdb")
    seconds = run_indexing(report, options)
    if "events" in parts:
        run_events(report, Random(options.seed), index, database, parquet)
    if "others" in parts:
        table_bandwidth.run(report, index, parquet, table_bandwidth.gigabytes_a_second())
        compare_levels(report, index)
        compare_processes(report, index, database)
        run_addresses(report)
        table_changes.run(report, options, source, seconds)
        table_analytics.run(report, options, parquet)


def events_files(options: argparse.Namespace) -> tuple[Path, Path]:
    return table_data.events(1_000_000 if options.quick else 20_000_000, options.seed)


def run_indexing(report: Report, options: argparse.Namespace) -> float:
    """Leaves the index and DuckDB's file beside the CSV file, and returns our seconds."""
    source, parquet = events_files(options)
    index, database = source.with_suffix(".sift"), source.with_suffix(".duckdb")
    database.unlink(missing_ok=True)
    builds, loads = [], []
    with duckdb.connect(database) as on_disk, duckdb.connect() as in_memory:
        for _ in range(3):
            builds.append(process([BITSIFT, "index", source, "-o", index, "--force"]))
            tables = [it.execute("DROP TABLE IF EXISTS t") for it in (on_disk, in_memory)]
            loads.append(min(milliseconds(partial(load_csv, it, source, index)) for it in tables))
    ours = statistics.median(build.seconds for build in builds)
    report.row("events: index the CSV", "DuckDB", ours, statistics.median(loads) / 1000, "s")
    peak = max(build.peak_mib for build in builds) * 2**20 / MB
    report.row("events: memory to index", "limit", peak, 1500, "MB")
    size = sum(file.stat().st_size for file in index.iterdir())
    report.row("events: size", "Parquet", size / MB, parquet.stat().st_size / MB, "MB")
    return ours


def run_events(report: Report, rng: Random, index: Path, database: Path, parquet: Path) -> None:
    with_enums = database.with_suffix(".enums.duckdb")
    with_enums.unlink(missing_ok=True)
    with ExitStack() as stack:
        places: list[Path | str] = [":memory:", with_enums, ":memory:"]
        in_memory, *enums = (stack.enter_context(duckdb.connect(it)) for it in places)
        for connection in [in_memory, *enums]:
            connection.execute(f"ATTACH '{database}' AS texts (READ_ONLY)")
            few = categories(connection, parquet) if connection in enums else []
            load_with_enums(connection, "t", "texts.t", few)
            connection.execute("DETACH texts")
        texts = [stack.enter_context(duckdb.connect(database)), in_memory]
        frame = pl.read_parquet(parquet).with_columns(pl.col(pl.String).cast(pl.Categorical))
        engines = peers(texts + enums, frame.rechunk())
        engines["DuckDB, text"] = engines["DuckDB"][: len(texts)]
        compare_queries(report, "events", index, EVENTS, engines)
        drawn = [it for at in range(DRAWS) for it in events(random_literals(rng, at, DRAWS))]
        compare_queries(report, "random literals", index, drawn, engines, rounds=5)


def run_addresses(report: Report) -> None:
    source = table_data.addresses()
    index, connection = source.with_suffix(".sift"), duckdb.connect()
    process([BITSIFT, "index", source, "-o", index, "--force"])
    load_csv(connection, source, index)
    check(ADDRESSES, "the known answer", our_rows(index, ADDRESSES), [[ADDRESSES_ANSWER]])
    report.note(f"addresses: {ADDRESSES_ANSWER} rows match, as they must")
    engines = peers([connection], pl.read_csv(source))
    compare_queries(report, "addresses", index, [ADDRESSES], engines)


def load_csv(connection: duckdb.DuckDBPyConnection, source: Path, index: Path) -> None:
    """Loads the table with the types that bitsift gave it."""
    columns = json.loads(subprocess.check_output([BITSIFT, "info", index, "--json"]))["columns"]
    types = {column["name"]: column["type"] for column in columns}
    statement = "CREATE TABLE t AS FROM read_csv($1, header = true, columns = $2)"
    connection.execute(statement, [str(source), types]).execute("CHECKPOINT")


def peers(tables: list[duckdb.DuckDBPyConnection], frame: pl.DataFrame) -> dict[str, list[Engine]]:
    def ask(engine: Literal["in-memory", "streaming"], query: Query) -> Rows:
        assert query.polars
        return query.polars(frame.lazy()).collect(engine=engine).rows()

    polars: list[Engine] = [partial(ask, "in-memory"), partial(ask, "streaming")]
    return {"DuckDB": duckdb_engines(tables), "Polars": polars}


def compare_levels(report: Report, index: Path) -> None:
    """On a CPU without AVX-512, both sides run the same code."""
    held_to_avx2 = mock.patch.dict(os.environ, BITSIFT_SIMD="avx2")
    for query in EVENTS:
        held = held_to_avx2(our_rows)(index, query)
        check(query, "bitsift at its best level", held, our_rows(index, query))

    def mean_time() -> float:
        return statistics.geometric_mean(our_times(index, EVENTS))

    ours, best = side_by_side(held_to_avx2(mean_time), mean_time, turns=7)
    report.row("events, held to AVX2: geometric mean", "best level", ours, best, "ms")


def compare_processes(report: Report, index: Path, database: Path) -> None:
    # The package's own executable, without the Python script that starts it.
    executable = str(importlib.resources.files("duckdb_cli") / "duckdb")
    sql = EVENTS[0].sql
    ours = [process([BITSIFT, "query", index, sql]) for _ in range(ROUNDS)]
    theirs = [process([executable, "-readonly", "-csv", database, sql]) for _ in range(ROUNDS)]
    check(EVENTS[0], "DuckDB's command", [ours[0].output.split()], [theirs[0].output.split()])
    times = [statistics.median(run.seconds for run in runs) * 1000 for runs in (ours, theirs)]
    report.row("events: three equalities, whole process", "DuckDB CLI", times[0], times[1], "ms")
