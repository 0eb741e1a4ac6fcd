"""The table suite's changes: an append, and queries after many appends and a deletion."""

import argparse
import itertools
import shutil
import statistics
import subprocess
from pathlib import Path

from measure import BITSIFT, process
from report import Report
from table_compare import check, on_both, our_rows
from table_queries import EVENTS


def run(report: Report, options: argparse.Namespace, source: Path, build_seconds: float) -> None:
    appends, rows = (100, 1_000_000) if options.quick else (1000, 20_000_000)
    living, fresh = source.with_name("living.sift"), source.with_name("fresh.sift")
    more, exported = source.with_name("more.csv"), source.with_name("living.parquet")
    with source.open() as file:
        header, *lines = itertools.islice(file, 1 + rows // 20)

    more.write_text(header + "".join(lines[: rows // 100]))
    seconds = []
    for _ in range(5):
        shutil.rmtree(living, ignore_errors=True)
        shutil.copytree(source.with_suffix(".sift"), living)
        subprocess.run(["sync"], check=True)
        seconds.append(process([BITSIFT, "append", living, more]).seconds)
    share = 100 * statistics.median(seconds) / build_seconds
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
