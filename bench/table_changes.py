"""The table suite's changes: an append, an upsert, and queries after appends and a deletion."""

import argparse
import itertools
import shutil
import statistics
import subprocess
from pathlib import Path

import duckdb
from measure import BITSIFT, process
from report import Report
from table_compare import check, on_both, our_rows
from table_queries import EVENTS, Query

UPSERTED = Query(
    "after an upsert",
    "SELECT status, count(*), sum(user_id), sum(age), max(url) FROM t GROUP BY 1 ORDER BY 1",
)


def time_append(source: Path, living: Path, *arguments: str | Path) -> float:
    """The median seconds of an append to `living`, a new copy of the index of `source`."""
    seconds = []
    for _ in range(5):
        shutil.rmtree(living, ignore_errors=True)
        shutil.copytree(source.with_suffix(".sift"), living)
        subprocess.run(["sync"], check=True)
        seconds.append(process([BITSIFT, "append", living, *arguments]).seconds)
    return statistics.median(seconds)


def run_upsert(report: Report, source: Path, living: Path, build_seconds: float) -> None:
    """The events have no id, so the key is the user and the time. The 1% are drawn from the whole
    table and shuffled; a tenth of them get a new key, and the others replace rows."""
    revised, connection = source.with_name("revised.csv"), duckdb.connect()
    connection.execute(f"""
        CREATE VIEW stored AS FROM '{source.with_suffix(".parquet")}';
        CREATE TABLE revised AS
            SELECT * REPLACE ('revised' AS status,
                if(hash(ts, user_id) % 10 = 0, -1 - user_id, user_id) AS user_id)
            FROM (SELECT DISTINCT ON (user_id, ts) * FROM stored WHERE hash(user_id, ts) % 100 = 0)
            ORDER BY hash(url, ts);
        COPY revised TO '{revised}';
        CREATE VIEW t AS FROM stored ANTI JOIN revised USING (user_id, ts) UNION ALL FROM revised
    """)
    seconds = time_append(source, living, revised, "--key", "user_id,ts")
    expected = connection.execute(UPSERTED.sql).fetchall()
    check(UPSERTED, "DuckDB", our_rows(living, UPSERTED), expected)
    share = 100 * seconds / build_seconds
    report.row("events: upsert 1% by key, as a share of the build", "the goal", share, 10, "%")


def run(report: Report, options: argparse.Namespace, source: Path, build_seconds: float) -> None:
    appends, rows = (100, 1_000_000) if options.quick else (1000, 20_000_000)
    living, fresh = source.with_name("living.sift"), source.with_name("fresh.sift")
    more, exported = source.with_name("more.csv"), source.with_name("living.parquet")
    with source.open() as file:
        header, *lines = itertools.islice(file, 1 + rows // 20)

    more.write_text(header + "".join(lines[: rows // 100]))
    run_upsert(report, source, living, build_seconds)
    share = 100 * time_append(source, living, more) / build_seconds
    report.row("events: append 1%, as a share of the build", "the goal", share, 3, "%")

    size = (len(lines) - rows // 100) // appends
    for start in range(rows // 100 + 1, rows // 100 + size * appends, size):
        batch = header + "".join(lines[start : start + size])
        command = [str(BITSIFT), "append", str(living), "-"]
        subprocess.run(command, input=batch, text=True, check=True, capture_output=True)
    process([BITSIFT, "query", living, "DELETE FROM t WHERE user_id % 10 = 0"])
    process([BITSIFT, "query", living, "FROM t", "-o", exported, "--force"])
    process([BITSIFT, "index", exported, "-o", fresh, "--force"])

    ours, theirs = on_both(living, fresh, EVENTS)
    case = f"{appends} appends, 10% deleted"
    for query, our_time, their_time in zip(EVENTS, ours, theirs, strict=True):
        expected = [[value or None for value in row] for row in our_rows(fresh, query)]
        check(query, "a fresh index", our_rows(living, query), expected)
        report.row(f"{case}: {query.name}", "a fresh index", our_time, their_time, "ms")
    report.mean(case, "a fresh index", ours, theirs, "ms")
