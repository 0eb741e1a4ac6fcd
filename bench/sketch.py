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
PARTS = ["bloom", "blocked", "fuse", "cuckoo", "hll", "count-min", "top-k", "errors", "distinct"]
MOST_MIB = 32


def run(report: Report, options: argparse.Namespace) -> None:
    versions = rust.versions("bitsift-sketch", *PEERS, "datasketches")
    report.heading(versions | {"DuckDB": duckdb.__version__})
    for part in options.only.split(",") if options.only else PARTS:
        if part == "distinct":
            estimate_distinct(report, options)
        else:
            against_libraries(report, options, part)


def against_libraries(report: Report, options: argparse.Namespace, part: str) -> None:
    bits, keys = 0.0, 2_000_000 if options.quick else 100_000_000
    for case in rust.cases(options.quick, "sketch", str(options.seed), part, str(keys)):
        ours = case.figures.pop("bitsift")
        for peer, theirs in case.figures.items():
            report.row(f"{case.data}: {case.operation}", peer, ours, theirs, case.unit)
        if case.operation == "size":
            bits = ours
        elif case.operation == "measured error":
            report.row(f"{case.data}: size", "log2(1/error)", bits, math.log2(100 / ours), "bits")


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
