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


class Suite:
    def __init__(self, report: Report, options: argparse.Namespace) -> None:
        self.report, self.seed, self.generator = report, options.seed, rust.build()
        self.scale = 0.02 if options.quick else 1.0
        self.times: dict[str, list[float]] = {"ours": [], "the faster": [], "sort": []}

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

    def compare(self, job: Job) -> None:
        report, files = self.report, [self.file(kind) for kind in job.inputs]

        def ours(*options: str) -> Finished:
            command = shlex.join(map(str, [BITSIFT, *job.bitsift, *options, *files]))
            runs = [shell(command) for _ in range(3)]
            seconds = statistics.median(run.seconds for run in runs)
            return Finished("", seconds, max(run.peak_mib for run in runs))

        def check(name: str) -> None:
            if digest() != answer:
                sys.exit(f"{job.name}: bitsift and {name} disagree")

        def peer(name: str) -> Finished:
            OUTPUT.unlink()
            done = process([sys.executable, lines_jobs.__file__, name, job.name, OUTPUT, *files])
            check(name)
            return Finished("", float(done.output), done.peak_mib)

        free, answer = ours("--unordered"), digest()
        duck, polars = peer("duckdb"), min(peer(it).seconds for it in ("in-memory", "streaming"))
        sort = shell(job.shell, *files)
        check("sort")
        for name, seconds in [("DuckDB", duck.seconds), ("Polars", polars), ("sort", sort.seconds)]:
            report.row(job.name, name, free.seconds, seconds, "s")
        report.row(f"{job.name}: peak memory", "DuckDB", free.peak_mib, duck.peak_mib, "MiB")
        faster = min(duck.seconds, polars)
        for times, seconds in zip(
            self.times.values(), [free.seconds, faster, sort.seconds], strict=True
        ):
            times.append(seconds)

        for options in [["--unordered"], []][: 1 + job.has_order]:
            name = job.name if options else f"{job.name}, ordered"
            if not options:
                free = ours()
                check("its ordered self")
                report.row(name, "the faster", free.seconds, faster, "s")
            capped = ours(*options, *CAP)
            check("its capped self")
            report.row(f"{name}: under {CAP_MIB}M", "uncapped", capped.seconds, free.seconds, "s")
            report.row(
                f"{name}: peak memory under {CAP_MIB}M", "the cap", capped.peak_mib, CAP_MIB, "MiB"
            )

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
    for job in JOBS:
        suite.compare(job)
    for peer in ("the faster", "sort"):
        report.mean("five jobs", peer, suite.times["ours"], suite.times[peer], "s")
    for job in JOBS:
        suite.grow(job)
    OUTPUT.unlink()
