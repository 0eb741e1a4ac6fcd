"""The table suite: indexing and querying, against DuckDB and Polars."""

import argparse
import csv
import importlib.resources
import json
import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import table_data
from measure import BITSIFT, bitsift_version, milliseconds, process
from report import Report
from table_queries import ADDRESSES, ADDRESSES_ANSWER, EVENTS, Query

Rows = Sequence[Sequence[object]]
# One way for a peer to answer a query. Each peer is credited with its fastest.
Engine = Callable[[Query], Rows]

ROUNDS = 21
WARM_UP_ROUNDS = 2
MB = 1e6


def run(report: Report, options: argparse.Namespace) -> None:
    versions = {
        "bitsift": bitsift_version(),
        "DuckDB": duckdb.__version__,
        "Polars": pl.__version__,
    }
    report.heading(versions)
    source, parquet = table_data.events(1_000_000 if options.quick else 20_000_000, options.seed)
    index, database = source.with_suffix(".sift"), source.with_suffix(".duckdb")

    builds = [process([BITSIFT, "index", source, "-o", index, "--force"]) for _ in range(3)]
    database.unlink(missing_ok=True)
    on_disk, in_memory = duckdb.connect(database), duckdb.connect()
    load = min(milliseconds(partial(load_csv, it, source, index)) for it in (on_disk, in_memory))
    ours = statistics.median(build.seconds for build in builds)
    report.row("events: index the CSV", "DuckDB", ours, load / 1000, "s")
    peak = max(build.peak_mib for build in builds) * 2**20 / MB
    report.row("events: memory to index", "limit", peak, 1500, "MB")
    size = sum(file.stat().st_size for file in index.iterdir())
    report.row("events: size", "Parquet", size / MB, parquet.stat().st_size / MB, "MB")

    frame = pl.read_parquet(parquet).with_columns(pl.col(pl.String).cast(pl.Categorical)).rechunk()
    compare_queries(report, "events", index, EVENTS, peers([on_disk, in_memory], frame))
    on_disk.close()
    compare_processes(report, index, database)
    run_addresses(report)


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
    def ask(connection: duckdb.DuckDBPyConnection, query: Query) -> Rows:
        return connection.execute(query.sql).fetchall()

    return {
        "DuckDB": [partial(ask, connection) for connection in tables],
        "Polars": [
            lambda query: query.polars(frame.lazy()).collect(engine="in-memory").rows(),
            lambda query: query.polars(frame.lazy()).collect(engine="streaming").rows(),
        ],
    }


def compare_queries(
    report: Report, table: str, index: Path, queries: list[Query], engines: dict[str, list[Engine]]
) -> None:
    """Times the queries in rounds, so that none finds its own last run in the CPU's caches."""
    rounds = queries * (WARM_UP_ROUNDS + ROUNDS)

    def medians(times: list[float]) -> list[float]:
        warm = times[WARM_UP_ROUNDS * len(queries) :]
        return [statistics.median(warm[at :: len(queries)]) for at in range(len(queries))]

    script = "".join(f"{query.sql};\n" for query in rounds)
    command = [str(BITSIFT), "query", str(index), "--timer"]
    timed = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    ours = medians([float(line.split()[1]) for line in timed.stderr.splitlines()])

    for peer, ways in engines.items():
        for query in queries:
            for way in ways:
                check(query, peer, our_rows(index, query), way(query))
        times = [medians([milliseconds(partial(way, query)) for query in rounds]) for way in ways]
        theirs = [min(each) for each in zip(*times, strict=True)]
        for query, our_time, their_time in zip(queries, ours, theirs, strict=True):
            report.row(f"{table}: {query.name}", peer, our_time, their_time, "ms")
        if len(queries) > 1:
            report.mean(table, peer, ours, theirs, "ms")


def compare_processes(report: Report, index: Path, database: Path) -> None:
    # The package's own executable, without the Python script that starts it.
    executable = str(importlib.resources.files("duckdb_cli") / "duckdb")
    sql = EVENTS[0].sql
    ours = [process([BITSIFT, "query", index, sql]) for _ in range(ROUNDS)]
    theirs = [process([executable, "-readonly", "-csv", database, sql]) for _ in range(ROUNDS)]
    check(EVENTS[0], "DuckDB's command", [ours[0].output.split()], [theirs[0].output.split()])
    times = [statistics.median(run.seconds for run in runs) * 1000 for runs in (ours, theirs)]
    report.row("events: three equalities, whole process", "DuckDB CLI", times[0], times[1], "ms")


def our_rows(index: Path, query: Query) -> Rows:
    return list(csv.reader(process([BITSIFT, "query", index, query.sql]).output.splitlines()))[1:]


def check(query: Query, peer: str, ours: Rows, theirs: Rows) -> None:
    def comparable(rows: Rows) -> list[object]:
        if query.ordered_by is not None:
            return [row[query.ordered_by] for row in rows]
        return [value for row in sorted(rows, key=lambda row: str(row[0])) for value in row]

    def same(our_text: object, value: object) -> bool:
        if isinstance(value, float):
            return math.isclose(float(str(our_text)), value, rel_tol=1e-9)
        if isinstance(value, Decimal):
            return Decimal(str(our_text)) == value
        return our_text == ("" if value is None else str(value))

    left, right = comparable(ours), comparable(theirs)
    if len(left) != len(right) or not all(map(same, left, right)):
        sys.exit(f"{query.name}: bitsift and {peer} disagree\n{ours}\n{theirs}")
