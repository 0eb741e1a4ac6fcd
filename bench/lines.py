"""The lines suite: exact set jobs against DuckDB, Polars and sort, and under a memory cap."""

import argparse
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

import duckdb
import lines_jobs
import polars as pl
import rust
from lines_jobs import JOBS, Job
from measure import BITSIFT, DATA, Finished, bitsift_version, process
from report import Report

LINES = {
    "addresses": 50_000_000,
    "integers": 50_000_000,
    "urls": 20_000_000,
    "other-urls": 20_000_000,
}
CAP_MIB = 256
CAP = ["--memory", f"{CAP_MIB}M"]
OUTPUT = DATA / "lines.out"

# For each job, ours and the peer's.
Seconds = dict[str, tuple[float, float]]


class Suite:
    def __init__(self, report: Report, options: argparse.Namespace) -> None:
        self.report, self.seed, self.generator = report, options.seed, rust.build()
        self.scale = 0.02 if options.quick else 1.0
        self.digests: dict[str, tuple[object, ...]] = {}

    def generate(self, kind: str, times: int = 1) -> str:
        """The command that prints an input."""
        lines = int(LINES[kind] * self.scale * times)
        return shlex.join(map(str, [self.generator, "generate", kind, lines, self.seed]))

    def file(self, kind: str) -> Path:
        path = DATA / f"{kind}-{self.scale}-{self.seed}.txt"
        if not path.exists():
            DATA.mkdir(parents=True, exist_ok=True)
            shell(self.generate(kind))
            OUTPUT.rename(path)
        return path

    def check(self, job: Job, name: str) -> None:
        """The first output of a job is what all later ones must be."""
        found = digest()
        if self.digests.setdefault(job.name, found) != found:
            sys.exit(f"{job.name}: bitsift and {name} disagree")

    def ours(self, job: Job, *options: str) -> Finished:
        files = map(self.file, job.inputs)
        command = shlex.join(map(str, [BITSIFT, *job.bitsift, *options, *files]))
        runs = [shell(command) for _ in range(3)]
        self.check(job, shlex.join(["bitsift", *options]))
        seconds = statistics.median(run.seconds for run in runs)
        return Finished("", seconds, max(run.peak_mib for run in runs))

    def peer(self, job: Job, name: str) -> Finished:
        OUTPUT.unlink()
        files = map(self.file, job.inputs)
        done = process([sys.executable, lines_jobs.__file__, name, job.name, OUTPUT, *files])
        self.check(job, name)
        return Finished("", float(done.output), done.peak_mib)

    def compare(self) -> Seconds:
        """With default options, against DuckDB and Polars."""
        times = {}
        for job in JOBS:
            ours, duck = self.ours(job), self.peer(job, "duckdb")
            polars = min(self.peer(job, it).seconds for it in ("in-memory", "streaming"))
            self.report.row(job.name, "DuckDB", ours.seconds, duck.seconds, "s")
            self.report.row(job.name, "Polars", ours.seconds, polars, "s")
            memory = ours.peak_mib, duck.peak_mib
            self.report.row(f"{job.name}: peak memory", "DuckDB", *memory, "MiB")
            times[job.name] = ours.seconds, min(duck.seconds, polars)
        self.report.cases("lines", "the faster", times, "s")
        return times

    def compare_sort(self, defaults: Seconds) -> None:
        times = {}
        for job in JOBS:
            sort = shell(job.shell, *map(self.file, job.inputs))
            self.check(job, "sort")
            times[job.name] = defaults[job.name][0], sort.seconds
        self.report.cases("lines", "sort", times, "s")

    def compare_unordered(self, defaults: Seconds) -> Seconds:
        times = defaults | {
            job.name: (self.ours(job, "--unordered").seconds, defaults[job.name][1])
            for job in JOBS
            if job.has_order
        }
        self.report.cases("lines --unordered", "the faster", times, "s")
        return times

    def cap(self, job: Job, uncapped: float, *options: str) -> None:
        capped = self.ours(job, *options, *CAP)
        name = f"{' '.join([job.name, *options])}: under {CAP_MIB}M"
        self.report.row(name, "uncapped", capped.seconds, uncapped, "s")
        self.report.row(f"{name}, peak memory", "the cap", capped.peak_mib, CAP_MIB, "MiB")

    def grow(self, job: Job) -> None:
        """Streams the input, and then ten times as much, under the cap."""

        def streamed(times: int) -> Finished:
            inputs = " ".join(f"<({self.generate(kind, times)})" for kind in job.inputs)
            command = shlex.join(map(str, [BITSIFT, *job.bitsift, "--unordered", *CAP]))
            return shell(f"{command} {inputs} | wc -l")

        once, tenfold = statistics.median(streamed(1).seconds for _ in range(3)), streamed(10)
        name = f"{job.name}: 10x the input under {CAP_MIB}M"
        self.report.row(name, "10x the time", tenfold.seconds, 10 * once, "s")
        self.report.row(f"{name}, peak memory", "the cap", tenfold.peak_mib, CAP_MIB, "MiB")


def shell(script: str, *arguments: Path) -> Finished:
    OUTPUT.unlink(missing_ok=True)
    script = f"set -o pipefail; export LC_ALL=C; ({script}) > {shlex.quote(str(OUTPUT))}"
    return process(["bash", "-c", script, "bash", *arguments])


def digest() -> tuple[object, ...]:
    """Of the output's lines, in whatever order."""
    lines = pl.scan_csv(OUTPUT, has_header=False, separator="\x1f", schema={"k": pl.String})
    return lines.select(pl.len(), pl.col("k").hash().sum()).collect().row(0)


def run(report: Report, options: argparse.Namespace) -> None:
    sort = subprocess.check_output(["sort", "--version"], text=True).split("\n")[0].split()[-1]
    versions = {"DuckDB": duckdb.__version__, "Polars": pl.__version__, "sort": sort}
    report.heading({"bitsift": bitsift_version(), **versions})
    suite = Suite(report, options)
    defaults = suite.compare()
    suite.compare_sort(defaults)
    unordered = suite.compare_unordered(defaults)
    for job in JOBS:
        suite.cap(job, defaults[job.name][0])
        if job.has_order:
            suite.cap(job, unordered[job.name][0], "--unordered")
    for job in JOBS:
        suite.grow(job)
    OUTPUT.unlink()


def run_defaults(report: Report, options: argparse.Namespace) -> None:
    Suite(report, options).compare()
    OUTPUT.unlink()
