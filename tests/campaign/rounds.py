"""Runs rounds of work in processes of their own, and keeps their counts and findings on disk."""

import contextlib
import json
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from multiprocessing.connection import wait

FORK = multiprocessing.get_context("fork")


class Ledger:
    """One part's folder: a line for each round that has ended, and a file for each finding."""

    def __init__(self, folder, part, seed, build):
        self.folder, self.part, self.seed, self.build = folder / part, part, seed, build
        self.file = self.folder / "rounds.jsonl"

    def open(self, resume):
        if not self.file.exists() and any(self.folder.glob("*")):
            sys.exit(f"{self.folder} has files that are not a campaign's")
        if not resume:
            shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file.touch()
        self.rounds = [json.loads(line) for line in self.file.read_text().splitlines()]
        self.counts = Counter()
        for it in self.rounds:
            self.counts.update(it["counts"])
        return self

    def has(self, name):
        return any(it["name"] == name for it in self.rounds)

    def add(self, name, counts):
        self.rounds.append({"name": name, "build": self.build, "counts": counts})
        self.counts.update(counts)
        with self.file.open("a") as file:
            print(json.dumps(self.rounds[-1]), file=file)

    def save_finding(self, name, fault, **replay):
        path = self.folder / f"finding-{name}.json"
        path.write_text(json.dumps({"part": self.part, "fault": fault, **replay}, indent=1))
        print(f"\n{path}\n{fault}", file=sys.stderr, flush=True)

    def findings(self):
        return sorted(self.folder.glob("finding-*.json"))

    def under(self, prefix):
        """The counts whose names start so, by the rest of their names."""
        found = sorted(self.counts.items())
        return {name.removeprefix(prefix): n for name, n in found if name.startswith(prefix)}


def listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"


@contextlib.contextmanager
def in_scratch():
    with tempfile.TemporaryDirectory(prefix="campaign-") as folder, contextlib.chdir(folder):
        yield


class Round:
    """A process that calls `work(name)` in an empty folder, which returns its counts."""

    def __init__(self, ledger, name, work):
        self.ledger, self.name = ledger, name
        self.scratch = tempfile.TemporaryDirectory(prefix="campaign-")
        self.pipe, sender = FORK.Pipe(duplex=False)
        self.process = FORK.Process(target=self.run, args=(work, sender))
        self.process.start()
        sender.close()

    def run(self, work, sender):
        # A group of its own, so that whatever it starts ends with it.
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.chdir(self.scratch.name)
        began, counts = time.monotonic(), {}
        try:
            counts = work(self.name)
        except Exception:
            self.ledger.save_finding(f"{self.name}-harness", traceback.format_exc())
        sender.send({**counts, "seconds": time.monotonic() - began})

    def result(self):
        try:
            return self.pipe.recv()
        except EOFError:
            return {"lost rounds": 1}

    def stop(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.join()
        self.scratch.cleanup()


def run_rounds(ledger, processes, rounds):
    """`rounds` yields each name with its work. It is asked only when a process is free, so it can
    go by the ledger's counts."""
    running, rounds = {}, iter(rounds)
    try:
        while True:
            while len(running) < processes and (following := next(rounds, None)):
                started = Round(ledger, *following)
                running[started.pipe] = started
            if not running:
                return
            for pipe in wait(running):
                ended = running.pop(pipe)
                ledger.add(ended.name, ended.result())
                ended.stop()
    finally:
        for it in running.values():
            it.stop()


def until(ledger, counted, wanted, work):
    """Rounds that the ledger lacks, until it has enough of a count or ten in a row add nothing."""
    number, start, told = 0, len(ledger.rounds), time.monotonic()
    while (left := wanted - ledger.counts[counted]) > 0:
        last = ledger.rounds[start:][-10:]
        if len(last) == 10 and not any(it["counts"].get(counted) for it in last):
            return
        if time.monotonic() > told + 60:
            told = time.monotonic()
            print(f"{ledger.part}: {wanted - left:,} of {wanted:,}", file=sys.stderr)
        while ledger.has(name := f"{ledger.seed}-{number}"):
            number += 1
        number += 1
        yield name, lambda name, left=left: work(ledger, name, left)
