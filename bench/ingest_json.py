"""The json suite: indexing a nested JSON log, and filters on its fields, against DuckDB."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from measure import BITSIFT, DATA, ROUNDS, bitsift_version, milliseconds, process
from report import Report
from table_compare import (
    check,
    compare_queries,
    duckdb_engines,
    median_of_runs,
    our_rows,
    our_times,
)
from table_data import SECTIONS, zipf
from table_queries import Query

MB = 1e6
LEVELS = {"info": 0.8, "debug": 0.12, "warn": 0.06, "error": 0.02}
METHODS = {"GET": 0.8, "POST": 0.15, "PUT": 0.03, "DELETE": 0.02}
STATUSES = {200: 0.8, 304: 0.08, 404: 0.06, 302: 0.03, 500: 0.02, 503: 0.01}
MESSAGES = ["request served", "cache miss for key", "upstream was slow", "retrying connection"]
TAGS = [[], ["web"], ["api"], ["api", "beta"], ["web", "canary", "eu"]]
COLUMNS = {
    "time": "TIMESTAMPTZ",
    "level": "VARCHAR",
    "message": "VARCHAR",
    "http": "STRUCT(method VARCHAR, path VARCHAR, status BIGINT, bytes BIGINT)",
    "user": "STRUCT(id BIGINT, geo STRUCT(country VARCHAR))",
    "ms": "DECIMAL(18, 1)",
    "tags": "VARCHAR[]",
}
FILTERS = {
    "a status": "{status} = 500",
    "a range of bytes": "{bytes} BETWEEN 1000 AND 2000",
    "a country and a status": "{country} = 'C003' AND {status} >= 400",
}
FIELDS = {"status": "http.status", "bytes": "http.bytes", "country": "user.geo.country"}
QUERIES = [
    Query("by status", "SELECT http.status, count(*), sum(http.bytes) FROM t GROUP BY 1"),
    Query("by method", "SELECT http.method, level, count(DISTINCT user.id) FROM t GROUP BY 1, 2"),
    Query("by tag", "SELECT sum(ms), max(http.path) FROM t WHERE list_contains(tags, 'beta')"),
]


def log(rows: int, seed: int, has_copies: bool = False) -> Path:
    """Nearly every `http` and most `user` objects are distinct, as in a real log.

    If it `has_copies`, the FIELDS are at the top level too.
    """
    path = DATA / f"json-{rows}-{seed}" / ("copies.jsonl" if has_copies else "log.jsonl")
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)

    def drawn(shares: dict[str, float] | dict[int, float]) -> pl.Series:
        places = rng.choice(len(shares), rows, p=list(shares.values()))
        return pl.Series(list(shares)).gather(places)

    paths = [f"/{it}/c{n % 97}/item{n}" for n, it in enumerate(rng.choice(SECTIONS, 100_000))]
    messages = [f"{MESSAGES[n % 4]} on worker {n // 4}" for n in range(2000)]
    moments = np.sort(rng.integers(0, 30 * 86_400_000, rows)).astype("timedelta64[ms]")
    users = rng.integers(0, 1_000_000, rows)
    countries = pl.Series([f"C{n:03}" for n in range(200)]).gather(zipf(rng, 200, 1_000_000))
    frame = pl.DataFrame(
        {
            "time": np.datetime64("2025-01-01", "ms") + moments,
            "level": drawn(LEVELS),
            "message": pl.Series(messages).gather(zipf(rng, len(messages), rows)),
            "method": drawn(METHODS),
            "path": pl.Series(paths).gather(zipf(rng, len(paths), rows)),
            "status": drawn(STATUSES),
            "bytes": rng.lognormal(8, 1.5, rows).astype(np.int64),
            "id": users,
            "country": countries.gather(users),
            "ms": rng.lognormal(3, 1, rows).round(1),
            "tags": pl.Series(TAGS, dtype=pl.List(pl.String)).gather(zipf(rng, len(TAGS), rows)),
        }
    )
    frame.select(
        pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"),
        "level",
        "message",
        pl.struct("method", "path", "status", "bytes").alias("http"),
        pl.struct("id", pl.struct("country").alias("geo")).alias("user"),
        "ms",
        "tags",
        *(FIELDS if has_copies else []),
    ).write_ndjson(path.with_suffix(".unfinished"))
    return path.with_suffix(".unfinished").rename(path)


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version(), "DuckDB": duckdb.__version__})
    rows = 1_000_000 if options.quick else 10_000_000
    source = log(rows, options.seed)
    index, database = source.with_suffix(".sift"), source.with_suffix(".duckdb")
    database.unlink(missing_ok=True)
    with duckdb.connect(database) as on_disk, duckdb.connect() as in_memory:
        compare_indexing(report, source, index, {"in a file": on_disk, "in memory": in_memory})
        counts = [Query(name, count(it, FIELDS)) for name, it in FILTERS.items()]
        engines = {"DuckDB": duckdb_engines([on_disk, in_memory])}
        compare_queries(report, "json", index, counts + QUERIES, engines, rounds=3)
    compare_with_plain(report, log(rows // 2, options.seed, has_copies=True))


def count(condition: str, columns: dict[str, str]) -> str:
    return f"SELECT count(*) FROM t WHERE {condition.format(**columns)}"


def load(connection: duckdb.DuckDBPyConnection, source: Path) -> None:
    """DuckDB is told the types, and keeps the objects as structs with no text."""
    statement = "CREATE TABLE t AS FROM read_json($1, format = 'newline_delimited', columns = $2)"
    connection.execute(statement, [str(source), COLUMNS]).execute("CHECKPOINT")


def compare_indexing(
    report: Report, source: Path, index: Path, tables: dict[str, duckdb.DuckDBPyConnection]
) -> None:
    builds, loads = [], {place: list[float]() for place in tables}
    for _ in range(ROUNDS):
        builds.append(process([BITSIFT, "index", source, "-o", index, "--force"]))
        for place, connection in tables.items():
            connection.execute("DROP TABLE IF EXISTS t")
            loads[place].append(milliseconds(partial(load, connection, source)) / 1000)
    ours = statistics.median(build.seconds for build in builds)
    for place, seconds in loads.items():
        report.row("json: index the log", f"DuckDB {place}", ours, statistics.median(seconds), "s")
    peak = max(build.peak_mib for build in builds) * 2**20 / MB
    report.row("json: memory to index", "limit", peak, 1500, "MB")
    size = sum(file.stat().st_size for file in index.iterdir())
    report.row("json: size", "the log", size / MB, source.stat().st_size / MB, "MB")


def compare_with_plain(report: Report, source: Path) -> None:
    """Both are in one index, since the cuts between segments bear on a column's layout."""
    index = source.with_suffix(".sift")
    process([BITSIFT, "index", source, "-o", index, "--force"])
    sides = [
        [Query(name, count(it, columns)) for name, it in FILTERS.items()]
        for columns in (FIELDS, {name: name for name in FIELDS})
    ]
    for nested, plain in zip(*sides, strict=True):
        check(nested, "a plain column", our_rows(index, nested), our_rows(index, plain))
    turns = [[our_times(index, queries) for queries in sides] for _ in range(9)]
    ours, theirs = (median_of_runs(side) for side in zip(*turns, strict=True))
    times = dict(zip(FILTERS, zip(ours, theirs, strict=True), strict=True))
    report.cases("json, a field", "a plain column", times)
