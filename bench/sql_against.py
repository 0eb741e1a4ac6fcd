"""Times two builds of bitsift on the same index, to show what a change costs the short queries."""

import argparse
import sys
from pathlib import Path

import table_data
from measure import BITSIFT, ROOT, bitsift_version, process
from report import Report
from sql_check import not_among
from sql_session import Session
from table_compare import ROUNDS, median_of_runs, our_times
from table_queries import EVENTS, Query

TURNS = 7
# A count on a tiny table takes microseconds, and a few of those show only the scheduler.
ROUNDS_ON = {"events": ROUNDS, "tiny table": 500}
COUNT = Query("count", "SELECT count(*) FROM t")


def run(report: Report, options: argparse.Namespace) -> None:
    other = options.against
    version = process([other, "--version"]).output.split()[-1]
    report.heading({"bitsift": bitsift_version(), str(other): version})
    _, events = table_data.events(1_000_000 if options.quick else 20_000_000, options.seed)
    tables = {"events": (events, EVENTS), "tiny table": (ROOT / "examples/orders.csv", [COUNT])}
    differing = []
    for table, (source, queries) in tables.items():
        # The other build is the older one, and so makes an index that both can open.
        index = events.with_name(f"{source.stem}-against.sift")
        if options.reindex or not index.exists():
            process([other, "index", source, "-o", index, "--force"])
        differing += [it.name for it in queries if not agree(other, index, it)]
        turns = [
            [our_times(index, queries, ROUNDS_ON[table], it) for it in (BITSIFT, other)]
            for _ in range(TURNS)
        ]
        ours, theirs = (median_of_runs(side) for side in zip(*turns, strict=True))
        times = {it.name: (ours[at], theirs[at]) for at, it in enumerate(queries)}
        report.cases(table, "other build", times)
    if differing:
        sys.exit(f"the builds disagree on: {', '.join(differing)}")


def agree(other: Path, index: Path, query: Query) -> bool:
    with Session(BITSIFT, index) as new, Session(other, index) as old:
        ours, theirs = new.ask(query.sql), old.ask(query.sql)
    # Only a sum of floats may differ, in its last digits.
    tolerances = [1e-9 * ("sum(" in query.sql)] * len(theirs.names)
    return len(ours.rows) == len(theirs.rows) and not not_among(ours.rows, theirs.rows, tolerances)
