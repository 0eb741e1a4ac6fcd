"""One large CSV file on Dask: what a second worker gains, and the memory that a task takes."""

import os
import subprocess
from importlib import import_module
from pathlib import Path
from typing import Any

from measure import BITSIFT, milliseconds
from report import Report

LIMIT = "600MiB"


def workers(count: int, **options: Any) -> Any:
    os.environ["RAYON_NUM_THREADS"] = "1"
    options |= {"n_workers": count, "threads_per_worker": 1, "dashboard_address": None}
    return import_module("distributed").Client(host="127.0.0.1", **options)


def peak_kib() -> int:
    """`getrusage` would start from the peak of the worker's parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def run(report: Report, csv: Path, folder: Path) -> None:
    cluster, path, seconds = import_module("bitsift.dask"), folder / "one-file.sift", []
    for count in (1, 2):
        with workers(count):
            seconds.append(milliseconds(lambda: cluster.index(csv, path, force=True)) / 1000)
    report.row("one CSV file: index on two workers", "one worker", seconds[1], seconds[0], "s")
    command: list[Any] = [BITSIFT, "index", csv, "-o", path, "--force"]
    alone = milliseconds(lambda: subprocess.run(command, capture_output=True, check=True)) / 1000
    report.row(
        "one CSV file: index on one worker", "the command, one thread", seconds[0], alone, "s"
    )
    with workers(2, memory_limit=LIMIT) as client:
        cluster.index(csv, path, force=True)
        peaks = client.run(peak_kib)
    report.note(
        f"one CSV file: a worker with a limit of {LIMIT} took {max(peaks.values()) >> 10} MiB"
    )
