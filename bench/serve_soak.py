"""The soak: clients count while another process changes the table, and some are killed."""

import argparse
import itertools
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from measure import BITSIFT, DATA, bitsift_version
from report import Report
from serve_processes import Server

# So many batches are in the table at a time, so that its size stays level.
BATCHES = 8
TAGS = 7
# What may come and go, besides a tenth of the level itself.
SLACK = {"memory": 8, "descriptors": 4, "threads": 4, "mappings": 16}
# The allocator's arenas take some 20 s to fill, which must be over by the second fifth.
LEAST_SECONDS = 100
ENDLESS = "SELECT a.n, b.tag FROM t a, t b"
STREAMING = f"""
import psycopg, time
for row in psycopg.connect().cursor().stream("{ENDLESS}"):
    print(row, flush=True)
    time.sleep(60)
"""
# One is killed while rows are being sent to it, and one while its cursor is open.
VICTIMS = [[sys.executable, "-c", STREAMING], ["psql", "-XAt", "-vFETCH_COUNT=500", "-c", ENDLESS]]

Sample = dict[str, float]
# The size of each batch in the table. Its rows have n from 0 up, and the tag n % TAGS.
Version = dict[int, int]
# A statement, and its answer in a version for a number.
Question = tuple[str, Callable[[Version, int], list[tuple[int, ...]]]]

QUESTIONS: list[Question] = [
    ("SELECT count(*) + %(k)s FROM t", lambda it, k: [(sum(it.values()) + k,)]),
    (
        "SELECT count(*) FROM t WHERE tag = %(k)s",
        lambda it, k: [(sum(len(range(k, size, TAGS)) for size in it.values()),)],
    ),
    (
        "SELECT batch, count(*), sum(n) FROM t WHERE n >= %(k)s GROUP BY batch ORDER BY batch",
        lambda it, k: [(b, size - k, (size - k) * (size + k - 1) // 2) for b, size in it.items()],
    ),
    (
        "SELECT (SELECT min(batch) FROM t), (SELECT max(batch) FROM t WHERE n = %(k)s)",
        lambda it, _: [(min(it), max(it))],
    ),
    (
        "SELECT batch, n FROM t WHERE n < %(k)s ORDER BY batch, n",
        lambda it, k: [(batch, n) for batch in it for n in range(k)],
    ),
]


@dataclass
class Outcome:
    answers: int = 0
    commits: int = 0
    killed: int = 0
    samples: list[Sample] = field(default_factory=list)


class Table:
    """An index, and every version of it. The last may not be committed yet."""

    def __init__(self, command: Path, folder: Path, rows: int) -> None:
        self.command, self.rows = command, rows
        self.index, self.file = folder / "soak.sift", folder / "batch.csv"
        self.lines = [f"{n},{n % TAGS}," for n in range(2 * rows)]
        self.versions: list[Version] = [{0: self.write_batch(0)}]
        self.committed = 0
        self.run("index", self.file, "-o", self.index)

    def run(self, *arguments: str | Path) -> None:
        done = subprocess.run([self.command, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def write_batch(self, batch: int) -> int:
        # Sizes differ, so that a count tells the versions apart.
        size = self.rows + Random(batch).randrange(self.rows // 4)
        self.file.write_text("n,tag,batch\n" + f"{batch}\n".join([*self.lines[:size], ""]))
        return size

    def commit(self, version: Version, *arguments: str | Path) -> None:
        self.versions.append(version)
        self.run(*arguments)
        self.committed += 1

    def advance(self) -> None:
        batch = max(self.versions[-1]) + 1
        version = self.versions[-1] | {batch: self.write_batch(batch)}
        self.commit(version, "append", self.index, self.file)
        if len(version) > BATCHES:
            version = {it: size for it, size in version.items() if it > batch - BATCHES}
            sql = f"DELETE FROM t WHERE batch = {batch - BATCHES}"
            self.commit(version, "query", self.index, sql)
        if batch % 5 == 0:
            self.commit(version, "compact", self.index)


def ask(server: Server, table: Table, rng: Random, ended: threading.Event) -> int:
    """An answer must be of one version, and of none older than the last commit before it."""
    answers = 0
    while not ended.is_set():
        with server.connect() as connection:
            for _ in range(rng.randint(1, 500)):
                (sql, answer), k = rng.choice(QUESTIONS), rng.randrange(TAGS)
                oldest = table.committed
                rows = connection.execute(sql, {"k": k}, binary=rng.random() < 0.5).fetchall()
                allowed = [answer(it, k) for it in table.versions[oldest:]]
                assert rows in allowed, f"{sql} with {k} gave {rows}, and not one of {allowed}"
                answers += 1
                # The pause leaves the writer its share of the cores.
                if ended.wait(rng.uniform(0, 0.04)):
                    break
    return answers


def change(table: Table, ended: threading.Event) -> None:
    table.advance()
    while not ended.wait(0.05):
        table.advance()


def kill_clients(server: Server, ended: threading.Event) -> int:
    for killed in itertools.count(1):
        command = VICTIMS[killed % len(VICTIMS)]
        with subprocess.Popen(command, env=server.environment, stdout=subprocess.PIPE) as victim:
            assert victim.stdout
            first = victim.stdout.readline()
            victim.kill()
        assert first, f"{command[0]} got no row"
        if ended.wait(0.2):
            break
    return killed


def soak(command: Path, folder: Path, seconds: float, clients: int, rows: int) -> Outcome:
    """Fails at the first wrong answer, and if clients that have gone leave descriptors behind."""
    table, outcome, ended = Table(command, folder, rows), Outcome(), threading.Event()
    for _ in range(BATCHES):
        table.advance()
    before = table.committed
    with Server(command, table.index) as server, ThreadPoolExecutor(clients + 2) as pool:
        at_rest = server.usage()["descriptors"]
        askers = [pool.submit(ask, server, table, Random(n), ended) for n in range(clients)]
        writer, killer = pool.submit(change, table, ended), pool.submit(kill_clients, server, ended)
        jobs: list[Any] = [*askers, writer, killer]
        deadline = time.monotonic() + seconds
        try:
            while time.monotonic() < deadline and not wait(jobs, 0.5, FIRST_EXCEPTION).done:
                outcome.samples.append(server.usage())
        finally:
            ended.set()
        writer.result()
        outcome.answers, outcome.killed = sum(it.result() for it in askers), killer.result()
        outcome.commits = table.committed - before
        deadline = time.monotonic() + 30
        while (left := server.usage()["descriptors"]) > at_rest + SLACK["descriptors"]:
            assert time.monotonic() < deadline, f"{at_rest} descriptors have become {left}"
            time.sleep(0.05)
        assert "panicked" not in server.log(), server.log()
    return outcome


def levels(samples: list[Sample], name: str) -> tuple[float, float]:
    """The medians of the second fifth of the run, when all is warm, and of the last."""
    values, fifth = [it[name] for it in samples], len(samples) // 5
    return statistics.median(values[fifth : 2 * fifth]), statistics.median(values[-fifth:])


def grown(samples: list[Sample]) -> list[str]:
    found = {name: levels(samples, name) for name in samples[0]}
    return [name for name, (early, late) in found.items() if late > early * 1.1 + SLACK[name]]


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version()})
    shutil.rmtree(folder := DATA / "soak", ignore_errors=True)
    folder.mkdir(parents=True)
    seconds = options.seconds or (30 if options.quick else 600)
    outcome = soak(BITSIFT, folder, seconds, clients=64, rows=30_000)
    report.figure("soak: answers, all right", outcome.answers, "")
    report.figure("soak: commits", outcome.commits, "")
    report.figure("soak: clients killed in mid-result", outcome.killed, "")
    for name in SLACK:
        early, late = levels(outcome.samples, name)
        unit = "MiB" if name == "memory" else ""
        report.row(f"soak: {name} in the last fifth", "second fifth", late, early, unit)
        report.figure(f"soak: {name}, peak", max(it[name] for it in outcome.samples), unit)
    if seconds < LEAST_SECONDS:
        report.note(f"growth is judged only in a run of {LEAST_SECONDS} s or more")
    elif names := grown(outcome.samples):
        sys.exit(f"the server's {' and '.join(names)} grew")
