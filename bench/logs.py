"""Indexes an access log, beside the ways that DuckDB has to load one."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from measure import BITSIFT, DATA, bitsift_version, milliseconds, process
from report import Report
from table_data import SECTIONS, zipf

MB = 10**6
TURNS = 3
WORDS = ["ip", "ident", "user", "time", "zone", "request", "status", "bytes", "referer", "agent"]
PATTERN = (
    r'^(?P<ip>\S+) (?P<ident>\S+) (?P<user>\S+) \[(?P<ts>[^]]+)\] "(?P<method>\S+) (?P<path>\S+)'
    r' (?P<protocol>[^"]+)" (?P<status>\d+) (?P<bytes>\S+) "(?P<referer>[^"]*)" "(?P<agent>[^"]*)"$'
)
TIME = "'%d/%b/%Y:%H:%M:%S %z'"
COLUMNS = {name: "BIGINT" if name in ("status", "bytes") else "VARCHAR" for name in WORDS}
# Splitting at blanks is the fastest, though it takes no blank in a path or a user's name.
LOADS = {
    "DuckDB, as CSV": f"""
        SELECT ip, ident, "user", strptime(time[2:] || ' ' || zone[:-2], {TIME}) AS ts,
            split_part(request, ' ', 1) AS method, split_part(request, ' ', 2) AS path,
            split_part(request, ' ', 3) AS protocol, status, bytes, referer, agent
        FROM read_csv($1, delim = ' ', header = false, nullstr = '-', auto_detect = false,
            columns = {COLUMNS})""",
    "DuckDB, regexp": f"""
        SELECT it.* REPLACE (strptime(it.ts, {TIME}) AS ts, it.status::BIGINT AS status,
            TRY_CAST(it.bytes AS BIGINT) AS bytes, nullif(it.referer, '-') AS referer)
        FROM (SELECT regexp_extract(line, '{PATTERN}', ['ip', 'ident', 'user', 'ts', 'method',
                'path', 'protocol', 'status', 'bytes', 'referer', 'agent']) AS it
            FROM read_csv($1, delim = e'\\x01', quote = '', header = false, auto_detect = false,
                columns = {{'line': 'VARCHAR'}}))""",
}
CHECK = """SELECT count(*), count(DISTINCT ip), count(DISTINCT path), count(DISTINCT agent),
    sum(status), sum(bytes), count(*) FILTER (WHERE method = 'POST' AND referer LIKE 'https%'),
    sum(epoch(ts)::BIGINT) FROM t"""


def access_log(rows: int, seed: int) -> Path:
    """A month of nginx's combined format. A tenth of the paths have a query that never repeats."""
    file = DATA / f"access-{rows}-{seed}" / "access.log"
    if file.exists():
        return file
    file.parent.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)

    def drawn(values: list[str]) -> pl.Series:
        return pl.Series(values).gather(zipf(rng, len(values), rows))

    addresses = [".".join(map(str, it)) for it in rng.integers(1, 255, (500_000, 4))]
    paths = [f"/{SECTIONS[n % 5]}/c{n % 97}/item{n}" for n in range(100_000)]
    agents = [
        f"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{n}.0"
        for n in range(2_000)
    ]
    seconds = np.sort(rng.integers(0, 30 * 86_400, rows)).astype("timedelta64[s]")
    frame = pl.DataFrame(
        {
            "ip": drawn(addresses),
            "ts": np.datetime64("2025-01-01", "us") + seconds,
            "method": drawn(["GET"] * 6 + ["POST", "HEAD"]),
            "path": drawn(paths),
            "query": rng.integers(0, 10**12, rows),
            "status": drawn(["200"] * 5 + ["304", "404", "301", "500"]),
            "bytes": rng.lognormal(8, 1.5, rows).astype(int),
            "referer": drawn(["-"] + [f"https://example.org{it}" for it in paths[:20_000]]),
            "agent": drawn(agents),
        }
    )
    query = pl.when(pl.col("query") % 10 == 0).then(pl.format("?q={}", "query"))
    time = pl.col("ts").dt.strftime("%d/%b/%Y:%H:%M:%S +0100")
    fields: list[str | pl.Expr] = ["ip", time, "method", "path", query.otherwise(pl.lit(""))]
    line = '{} - - [{}] "{} {}{} HTTP/1.1" {} {} "{}" "{}"'
    lines = frame.select(pl.format(line, *fields, "status", "bytes", "referer", "agent"))
    lines.write_csv(file.with_name("unfinished"), include_header=False, quote_style="never")
    return file.with_name("unfinished").rename(file)


def load(connection: duckdb.DuckDBPyConnection, select: str, source: Path) -> None:
    connection.execute(f"CREATE TABLE t AS {select}", [str(source)]).execute("CHECKPOINT")


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version(), "DuckDB": duckdb.__version__})
    source = access_log(500_000 if options.quick else 10_000_000, options.seed)
    index, database = source.with_suffix(".sift"), source.with_suffix(".duckdb")
    database.unlink(missing_ok=True)
    cases = {"recognised": [], "by --pattern": ["--pattern", PATTERN]}
    with duckdb.connect(database) as on_disk, duckdb.connect() as in_memory:
        for (case, arguments), (peer, select) in zip(cases.items(), LOADS.items(), strict=True):
            command: list[str | Path] = [
                BITSIFT,
                "index",
                source,
                "-o",
                index,
                "--force",
                *arguments,
            ]
            builds = [process(command) for _ in range(TURNS)]
            ours, loads = process([BITSIFT, "query", index, CHECK]).output.split()[-1], []
            for connection in (on_disk, in_memory):
                loads.append(milliseconds(partial(load, connection, select, source)) / 1000)
                theirs = ",".join(map(str, connection.execute(CHECK).fetchall()[0]))
                assert ours == theirs, f"{peer} has {theirs}, and bitsift {ours}"
                connection.execute("DROP TABLE t")
            seconds = statistics.median(it.seconds for it in builds)
            report.row(f"access log, {case}: index", peer, seconds, min(loads), "s")
            peak = max(it.peak_mib for it in builds) * 2**20 / MB
            report.figure(f"access log, {case}: memory", peak, "MB")
