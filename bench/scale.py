"""The scale suite: ten times the rows, against the events table."""

import argparse
import statistics
from pathlib import Path

import table_data
from measure import BITSIFT, bitsift_version, process
from report import Report
from table_compare import on_both, our_rows
from table_queries import EVENTS

TIMES = 10


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version()})
    source, _ = table_data.events(1_000_000 if options.quick else 20_000_000, options.seed)
    small, large = source.with_suffix(".sift"), source.with_name("tenfold.sift")

    def build(index: Path, copies: int) -> tuple[float, float]:
        runs = [
            process([BITSIFT, "index", *copies_of(source, copies), "-o", index, "--force"])
            for _ in range(3)
        ]
        return statistics.median(it.seconds for it in runs), max(it.peak_mib for it in runs)

    one, ten = build(small, 1), build(large, TIMES)
    peer = "a tenth the rows"
    report.note("the goal for times is a ratio of at least 1/12")
    report.row("index the CSV", peer, ten[0], one[0], "s")
    report.row("memory to index", peer, ten[1], one[1], "MiB")
    counts = [int(str(our_rows(index, EVENTS[0])[0][0])) for index in (small, large)]
    assert counts[1] == TIMES * counts[0], counts
    ours, theirs = on_both(large, small, EVENTS)
    for query, own, other in zip(EVENTS, ours, theirs, strict=True):
        report.row(query.name, peer, own, other, "ms")
    report.mean("ten queries", peer, ours, theirs, "ms")


def copies_of(source: Path, count: int) -> list[Path]:
    """Links of other names, since a file that is named twice is read once."""
    links = [source.with_name(f"copy{number}.csv") for number in range(count)]
    for link in links:
        link.unlink(missing_ok=True)
        link.hardlink_to(source)
    return links
