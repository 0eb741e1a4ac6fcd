"""The sketch suite: filters and sketches against Rust libraries, and estimates against DuckDB."""

import argparse
import math
import statistics
import time

import duckdb
import lines
import rust
from measure import BITSIFT, process
from report import Report

PEERS = ["fastbloom", "sbbf-rs", "xorf", "qfilter", "cuckoofilter", "hyperloglockless"]
MOST_MIB = 32


def run(report: Report, options: argparse.Namespace) -> None:
    versions = rust.versions("bitsift-sketch", *PEERS, "datasketches")
    report.heading(versions | {"DuckDB": duckdb.__version__})
    bits = 0.0
    for case in rust.cases(options.quick, "sketch", str(options.seed)):
        ours = case.figures.pop("bitsift")
        for peer, theirs in case.figures.items():
            report.row(f"{case.data}: {case.operation}", peer, ours, theirs, case.unit)
        if case.operation == "size":
            bits = ours
        elif case.operation == "measured error":
            report.row(f"{case.data}: size", "log2(1/error)", bits, math.log2(100 / ours), "bits")
    estimate_distinct(report, options)


def estimate_distinct(report: Report, options: argparse.Namespace) -> None:
    path = lines.Suite(report, options).file("addresses")

    def in_duckdb() -> float:
        start, columns = time.perf_counter(), {"k": "VARCHAR"}
        keys = duckdb.read_csv(str(path), header=False, auto_detect=False, columns=columns)
        keys.aggregate("approx_count_distinct(k)").fetchall()
        return time.perf_counter() - start

    exact = int(process([BITSIFT, "distinct", path]).output)
    runs = [process([BITSIFT, "distinct", "--approx", path]) for _ in range(5)]
    ours, name = statistics.median(run.seconds for run in runs), "distinct --approx"
    report.row(name, "DuckDB", ours, statistics.median(in_duckdb() for _ in runs), "s")
    report.row(f"{name}: peak memory", "the goal", max(it.peak_mib for it in runs), MOST_MIB, "MiB")
    report.note(f"{name} gave {int(runs[0].output):,} for {exact:,}")
