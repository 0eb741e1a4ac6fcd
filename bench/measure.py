"""Timing calls and whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "target" / "bench"
BITSIFT = Path(os.environ.get("BITSIFT_COMMAND") or ROOT / "target" / "release" / "bitsift")
ROUNDS = 3

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Finished:
    output: str
    seconds: float
    peak_mib: float


def process(command: Sequence[str | Path]) -> Finished:
    launch = [sys.executable, "-I", "-S", "-c", LAUNCHER, *command]
    done = subprocess.run(launch, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rstrip("\n").rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Finished(output, seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def needs_more(times: list[float]) -> bool:
    """Slow work varies less, so it is repeated only until it has taken a second in all."""
    return sum(times) < 1000


def side_by_side(
    ours: Callable[[], float], theirs: Callable[[], float], turns: int
) -> tuple[float, float]:
    """The medians of two measurements that take turns, so that the machine's drift touches both."""
    own, other = zip(*[(ours(), theirs()) for _ in range(turns)], strict=True)
    return statistics.median(own), statistics.median(other)


def bitsift_version() -> str:
    return process([BITSIFT, "--version"]).output.split()[-1]


def install_wheel() -> None:
    subprocess.run([ROOT / "scripts" / "install-wheel", "--release"], check=True)
