"""Streaming a whole table, and long lists as parameters, beside DuckDB."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from measure import milliseconds, process, side_by_side
from report import Report

OURS = """
import bitsift, sys
print(sum(map(len, bitsift.open(sys.argv[1]).stream("FROM t"))))
"""
THEIRS = """
import duckdb, sys
print(sum(map(len, duckdb.connect(sys.argv[1], read_only=True).sql("FROM t").to_arrow_reader())))
"""


def run(report: Report, bitsift: Any, parquet: Path, folder: Path) -> None:
    index = bitsift.index(parquet, folder / "results.sift")
    with duckdb.connect(folder / "results.duckdb") as peer:
        peer.execute("CREATE TABLE t AS FROM read_parquet(?)", [str(parquet)])
        lists(report, bitsift, index, peer)
    ours = process([sys.executable, "-c", OURS, index.path])
    theirs = process([sys.executable, "-c", THEIRS, folder / "results.duckdb"])
    if not ours.output == theirs.output == str(len(index)):
        sys.exit("a stream has not all rows")
    report.row(
        "events: stream all rows, in a new process", "DuckDB", ours.seconds, theirs.seconds, "s"
    )
    report.row("events: the peak memory of that", "DuckDB", ours.peak_mib, theirs.peak_mib, "MiB")


def lists(report: Report, bitsift: Any, index: Any, peer: Any) -> None:
    most = index.sql("SELECT max(user_id) FROM t").rows()[0][0]
    array = np.random.default_rng(1).integers(0, most, 100_000)
    ids = array.tolist()

    def theirs() -> Any:
        # Its `IN ?` compares each row with each id.
        sql = "SELECT count(*) FROM t WHERE user_id IN (SELECT unnest(?))"
        return peer.execute(sql, [ids]).fetchall()[0][0]

    for kind, given in [("a list", ids), ("an array", array), ("a Bitmap", bitsift.Bitmap(ids))]:
        ours = partial(index.count, "user_id IN ?", [given])
        if ours() != theirs():
            sys.exit(f"the counts for {kind} differ")
        times = side_by_side(partial(milliseconds, ours), partial(milliseconds, theirs), turns=5)
        report.row(f"events: IN 100,000 ids, as {kind}", "DuckDB", *times, "ms")
