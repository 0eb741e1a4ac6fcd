"""The python suite: what calls from Python cost, and what a second Dask worker gains."""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import dbapi
import numpy as np
import polars as pl
import pyroaring
import python_dask_builds
import python_dask_queries
import python_frames
import python_lazy
import python_results
import rbloom
import table_data
from measure import BITSIFT, install_wheel, milliseconds, side_by_side
from report import Report

CONDITION = "country = 'C003' AND device = 'ios'"


def median(call: Callable[[], object], rounds: int = 5) -> float:
    return statistics.median(milliseconds(call) for _ in range(rounds))


def time_both(ours: Callable[[], object], theirs: Callable[[], object]) -> tuple[float, float]:
    return side_by_side(partial(milliseconds, ours), partial(milliseconds, theirs), turns=11)


def run(report: Report, options: argparse.Namespace) -> None:
    install_wheel()
    report.heading({it: metadata.version(it) for it in ("bitsift", "rbloom", "pyroaring", "dask")})
    bitsift = import_module("bitsift")
    batches(report, bitsift, 200_000 if options.quick else 2_000_000, options.seed)
    csv, parquet = table_data.events(1_000_000 if options.quick else 20_000_000, options.seed)
    with tempfile.TemporaryDirectory(dir=parquet.parent) as name:
        python_frames.run(report, bitsift, parquet, Path(name))
        python_lazy.run(report, bitsift.index(parquet, Path(name, "whole.sift")), parquet)
        python_results.run(report, bitsift, parquet, Path(name))
        first_rows, folder = pl.read_parquet(parquet, n_rows=100_000), Path(name)
        count(report, bitsift.index(first_rows, folder / "small.sift"))
        python_dask_builds.run(report, csv, folder)
        dbapi.run(report, bitsift, parquet, folder)
    python_dask_queries.run(report, options)


def count(report: Report, index: Any) -> None:
    """On a small table, so that the difference shows."""
    script = f"SELECT count(*) FROM t WHERE {CONDITION};\n" * 2000
    command: list[Any] = [BITSIFT, "query", index.path, "--timer"]
    timed = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    times = [line.split()[1] for line in timed.stderr.splitlines() if line.startswith("time")]
    ours = median(lambda: index.count(CONDITION), 2000)
    report.row(
        "a count", "the command", 1000 * ours, 1000 * statistics.median(map(float, times)), "us"
    )


def batches(report: Report, bitsift: Any, size: int, seed: int) -> None:
    array = np.random.default_rng(seed).integers(0, 100 * size, size)
    numbers = array.tolist()
    texts = [f"user{number}@example.com" for number in numbers]
    for kind, keys in [("integers", numbers), ("texts", texts)]:

        def ours(keys: list[Any] = keys) -> Any:
            (made := bitsift.BloomFilter(size, 0.01)).update(keys)
            return made

        def theirs(keys: list[Any] = keys) -> Any:
            (made := rbloom.Bloom(size, 0.01)).update(keys)
            return made

        report.row(f"Bloom: add a list of {kind}", "rbloom", *time_both(ours, theirs), "ms")
        compare_tests(report, f"Bloom: test a list of {kind}", "rbloom", ours(), theirs(), keys)

    def compare_builds(kind: str, members: Any) -> None:
        times = time_both(lambda: bitsift.Bitmap(members), lambda: pyroaring.BitMap(members))
        report.row(f"bitmap: from {kind}", "pyroaring", *times, "ms")

    compare_builds("a list", numbers)
    compare_builds("a NumPy array", array.astype(np.uint32))
    sets = bitsift.Bitmap(numbers), pyroaring.BitMap(numbers)
    compare_tests(report, "bitmap: test a list", "pyroaring", *sets, numbers)


def compare_tests(report: Report, case: str, peer: str, ours: Any, theirs: Any, keys: Any) -> None:
    """Neither peer has a batch call for this."""
    times = time_both(lambda: ours.contains(keys), lambda: [key in theirs for key in keys])
    report.row(case, peer, *times, "ms")
