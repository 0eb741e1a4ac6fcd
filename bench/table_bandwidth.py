"""How much of each query's time memory needs to deliver the bytes that the query must read."""

import re
from pathlib import Path

import polars as pl
import rust
from measure import BITSIFT, process
from polars import col
from report import Report
from table_compare import our_times
from table_queries import EVENTS, Literals

LINE_BYTES = 64


def least_bytes(events: pl.DataFrame) -> dict[str, float]:
    """A bitmap for each equality and two for a range, and then the values of the rows that pass.

    The queries that are left out need less than a block.
    """
    it, rows = Literals(), events.height

    def count(condition: pl.Expr) -> int:
        return events.filter(condition).height

    def bitmaps(column: str, *wanted: str) -> float:
        return sum(min(rows / 8, 2 * count(col(column) == value)) for value in wanted)

    def values(bits: int, passing: int) -> float:
        return min(rows * bits / 8, LINE_BYTES * passing)

    country, device = bitmaps("country", it.country), bitmaps("device", it.device)
    status, on_device = bitmaps("status", it.status), col("device") == it.device
    in_segment = count(on_device & (col("country") == it.country))
    with_status = count(on_device & (col("status") == it.status))
    return {
        "three equalities": country + device + status,
        "IN, OR and NOT": bitmaps("country", *it.countries)
        + bitmaps("device", it.other_device)
        + bitmaps("status", it.unwanted_status),
        "amount range and country": country + 2 * rows / 8,
        "filtered GROUP BY": device + status + values(8, with_status),
        "filtered SUM": country + device + values(14, in_segment),
        "filtered COUNT(DISTINCT)": country + device + values(23, in_segment),
        "filtered top 10": country + device,
    }


def gigabytes_a_second() -> float:
    """It reads lower once the peers hold their tables."""
    (case,) = rust.cases(False, "bandwidth")
    return case.figures["all cores"]


def run(report: Report, index: Path, parquet: Path, rate: float) -> None:
    report.note(f"memory delivers {rate:.0f} GB/s; below, a ratio is the share of that rate")
    least = least_bytes(pl.read_parquet(parquet, columns=["country", "device", "status"]))
    for query, time in zip(EVENTS, our_times(index, EVENTS), strict=True):
        if query.name in least:
            plan = process([BITSIFT, "query", index, f"EXPLAIN ANALYZE {query.sql}"]).output
            (opened,) = map(int, re.findall(r"bytes read: (\d+)", plan))
            needed, peer = least[query.name] / 1e6, "least possible"
            report.row(f"bandwidth: {query.name}", peer, time, needed / rate, "ms")
            report.row(f"bytes opened: {query.name}", peer, opened / 1e6, needed, "MB")
