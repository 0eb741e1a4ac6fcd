"""`kill -9` during every kind of change, with readers running, checked against a model.

A kill comes at a random moment, or at a random write, sync, rename or removal, where it also tears
the write in half. It counts only if the change had begun to make files and had not yet ended.
"""

import json
import os
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from command import BITSIFT
from processes import with_faults
from rounds import listed, run_rounds, until
from sql_session import Failed, Session

KINDS = ["index", "index --force", "append", "upsert", "INSERT", "UPDATE", "DELETE", "compact"]
KINDS += ["becoming text", "COPY to a file", "COPY to an index"]
KILLS_IN_A_ROUND, MOST_SECONDS = 110, 60
ROWS = "SELECT id, code, word, typeof(code) AS kind FROM t ORDER BY id"
DATA, CALLS = Path("data"), Path("calls.log")
TABLE, NEW, COPIED_FILE, COPIED_INDEX = (
    DATA / it for it in ["t.sift", "new.sift", "copy.csv", "copy.sift"]
)


@dataclass(frozen=True)
class Model:
    # Each id's code and word.
    rows: dict
    kind: str = "BIGINT"

    def printed(self):
        rows = sorted(self.rows.items())
        lines = (f"{key},{code},{word},{self.kind}\n" for key, (code, word) in rows)
        return "id,code,word,kind\n" + "".join(lines)


@dataclass
class History:
    """The hash of what a path held after each change, whether that was killed or not."""

    states: list = field(default_factory=list)
    begun: int = 0
    # Each with the number of changes that had ended before it, and that had begun by its end.
    reads: list = field(default_factory=list)

    def read(self, read):
        ended = len(self.states)
        seen = hash(read())
        self.reads.append((ended, self.begun, seen))


def command(*arguments):
    try:
        done = subprocess.run([BITSIFT, *arguments], capture_output=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise Failed(str(error)) from None
    if done.returncode:
        raise Failed(f"{arguments}: exit status {done.returncode}: {done.stderr.decode()}")
    return done.stdout.decode()


def read(path):
    if not path.exists():
        return None
    return path.read_text() if path == COPIED_FILE else command("query", path, ROWS, "--format=csv")


def names():
    return {Path(folder, it) for folder, below, files in os.walk(DATA) for it in below + files}


def surplus(index):
    """How many more files an index has than its manifest names."""
    segments = json.loads((index / "manifest").read_bytes()[16:-4])["segments"]
    named = sum(1 + bool(it.get("deleted")) + len(it.get("texts", [])) for it in segments)
    return len(os.listdir(index)) - 1 - named


class KillRound:
    """For a replay, `planned` has each change's kind, and the call at which it is killed."""

    def __init__(self, name, planned=()):
        self.rng, self.timing = random.Random(name), random.Random(f"{name} timing")
        self.size, self.next_id = self.rng.choice([100, 1000, 1000, 10_000]), 0
        self.options = self.rng.choice([[], [], ["--sort-by=word"], ["--layout=code=wah"]])
        self.planned, self.kills, self.counts = planned, [], Counter()
        self.histories = {it: History() for it in (TABLE, NEW, COPIED_FILE, COPIED_INDEX)}
        self.states, self.model, self.changing = dict.fromkeys(self.histories), None, TABLE
        # For each kind, the seconds and the calls that it last took.
        self.lengths, self.faults, self.is_done = {}, [], threading.Event()

    def run(self, kills):
        DATA.mkdir()
        Path("tmp").mkdir()
        self.build_all()
        readers = [threading.Thread(target=self.keep_reading, args=[it]) for it in (True, False)]
        for reader in readers:
            reader.start()
        try:
            while len(self.kills) < len(self.planned) and not self.faults:
                self.attempt(self.planned[len(self.kills)][0], may_kill=False)
            while self.counts["kills"] < kills and len(self.kills) < 20 * kills and not self.faults:
                kind = min(self.timing.sample(KINDS, 3), key=lambda it: self.counts[f"kind: {it}"])
                if kind == "becoming text" and self.model.kind != "BIGINT":
                    self.attempt("index --force", may_kill=False)
                self.attempt(kind, may_kill=self.timing.random() < 0.85)
        finally:
            self.is_done.set()
            for reader in readers:
                reader.join()
        if self.faults:
            raise Failed(f"a reader failed: {self.faults[0]}")
        self.check_reads()
        self.build_all()
        strays = {it for it in DATA.iterdir() if it not in self.histories} | {
            *Path("tmp").iterdir()
        }
        if strays:
            raise Failed(f"left behind, though each path has been written since: {strays}")

    def build_all(self):
        for kind in ["index --force", "index", "COPY to a file", "COPY to an index"]:
            self.attempt(kind, may_kill=False)

    def keep_reading(self, stays_open):
        """One reader keeps its process, and the other starts one for each read."""
        with Session(BITSIFT, TABLE, MOST_SECONDS) as session:
            while not self.is_done.wait(0.002):
                path = TABLE if stays_open or self.changing == NEW else self.changing
                try:
                    self.histories[path].read(
                        lambda path=path: session.ask(ROWS).csv if stays_open else read(path)
                    )
                except Failed as failure:
                    return self.faults.append(failure)

    def check_reads(self):
        for path, history in self.histories.items():
            for ended, begun, seen in history.reads:
                if seen not in history.states[ended - 1 : begun]:
                    what = "a version of another time" if seen in history.states else "no version"
                    raise Failed(
                        f"a reader of {path} saw {what}, in its changes {ended} to {begun}"
                    )
            self.counts["reads"] += len(history.reads)

    def new_rows(self, count):
        self.next_id += count
        return self.rows_for(range(self.next_id - count, self.next_id))

    def rows_for(self, ids):
        return {it: (self.rng.randrange(600), f"w{self.rng.randrange(77)}") for it in ids}

    def draw(self, kind):
        """The path that a change writes, its arguments, and the model of that path after it."""
        rng, old = self.rng, self.model
        count = rng.randint(1, self.size // rng.choice([1, 5, 50]))
        step = rng.choice([3, 7, 50])
        rest = rng.choice([*old.rows] or [0]) % step if old else 0
        if kind.startswith("index"):
            path, rows = NEW if kind == "index" else TABLE, self.new_rows(self.size)
            arguments = [*kind.split(), write(rows), "-o", path, *self.options]
            return path, arguments, Model(rows)
        if kind.startswith("COPY"):
            path = COPIED_FILE if kind.endswith("file") else COPIED_INDEX
            sql = (
                f"COPY ({ROWS.replace('ORDER', f'WHERE id % {step} <> {rest} ORDER')}) TO '{path}'"
            )
            rows = {key: row for key, row in old.rows.items() if key % step != rest}
            return path, ["query", TABLE, sql, "--force"], Model(rows, old.kind)
        rows, text = dict(old.rows), old.kind
        if kind == "compact":
            arguments = ["compact", TABLE]
        elif kind == "DELETE":
            rows = {key: row for key, row in rows.items() if key % step != rest}
            arguments = ["query", TABLE, f"DELETE FROM t WHERE id % {step} = {rest}"]
        elif kind == "UPDATE":
            word = f"u{len(self.kills)}"
            rows |= {key: (row[0], word) for key, row in rows.items() if key % step == rest}
            arguments = ["query", TABLE, f"UPDATE t SET word = '{word}' WHERE id % {step} = {rest}"]
        elif kind == "INSERT":
            rows |= (new := self.new_rows(min(count, 200)))
            values = ", ".join(f"({key}, {code}, '{word}')" for key, (code, word) in new.items())
            arguments = ["query", TABLE, f"INSERT INTO t VALUES {values}"]
        else:
            new = self.new_rows(count)
            if kind == "upsert":
                new |= self.rows_for(rng.sample([*rows], min(count, len(rows))))
            if kind == "becoming text":
                new[self.next_id - 1], text = ("timeout", "w0"), "VARCHAR"
            rows |= new
            arguments = ["append", TABLE, write(new), *["--key=id"] * (kind == "upsert")]
        return TABLE, arguments, Model(rows, text)

    def attempt(self, kind, may_kill):
        path, arguments, model = self.draw(kind)
        if path == NEW and self.states[NEW]:
            shutil.rmtree(NEW)
            self.states[NEW] = None
        history, before, after = self.histories[path], self.states[path], model.printed()
        history.begun, self.changing = history.begun + 1, path
        is_killed, had_begun = self.launch(kind, arguments, may_kill)
        said = f"{kind}, {'killed' if is_killed else 'which ended well'}"
        state = read(path)
        if state != after and (state != before or not is_killed):
            found = "as before it" if state == before else "neither as before it nor as after it"
            raise Failed(f"after {said}, {path} is {found}")
        history.states.append(hash(state))
        self.states[path] = state
        if path == TABLE and state == after:
            self.model = model
        if path.is_dir():
            command("verify", path)
            if not is_killed and (files := surplus(path)):
                raise Failed(f"after {said}, {path} has {files} files that it does not need")
        if is_killed and had_begun:
            self.counts.update(["kills", f"kind: {kind}"])
            self.counts["took effect"] += state != before
        self.counts["too early"] += is_killed and not had_begun
        self.counts["acknowledged"] += not is_killed

    def launch(self, kind, arguments, may_kill):
        """Whether the command was killed, and whether it had begun to change anything."""
        seconds, calls = self.lengths.get(kind, (0.01, 10))
        call = delay = 0
        if len(self.kills) < len(self.planned):
            call = self.planned[len(self.kills)][1]
        elif may_kill and self.timing.random() < 0.5:
            call = self.timing.randint(1, calls + 1)
        elif may_kill:
            delay = self.timing.uniform(0.2, 1) * seconds
        CALLS.write_text("")
        faults = {"FAULT": "kill", "FAULT_AT": str(max(call, 0)), "FAULT_LOG": str(CALLS)}
        environment, old_names = with_faults(**faults, TMPDIR="tmp"), names()
        if call < 0:
            self.kills.append((kind, call))
            return True, False
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen([BITSIFT, *arguments], env=environment, **pipes) as process:
            began = time.perf_counter()
            deadline = threading.Timer(delay or MOST_SECONDS, process.kill)
            deadline.start()
            errors, status = process.stderr.read().decode(), process.wait()
            deadline.cancel()
        took, made = time.perf_counter() - began, CALLS.read_text().count("\n")
        had_begun = bool(made or names() - old_names)
        # For a replay: the call that was not carried out, 0 for none, or -1 to start nothing.
        self.kills.append((kind, status and (call or (made + 1 if had_begun else -1))))
        if status == 0:
            self.lengths[kind] = took, made
        elif status != -9 or took >= MOST_SECONDS:
            raise Failed(f"{kind} ended with status {status} after {took:.1f} s: {errors}")
        return status == -9, had_begun


def write(rows):
    lines = (json.dumps({"id": key, "code": it[0], "word": it[1]}) for key, it in rows.items())
    Path("rows.jsonl").write_text("\n".join(lines) + "\n")
    return "rows.jsonl"


def work(ledger, name, most):
    played = KillRound(name)
    try:
        played.run(min(most, KILLS_IN_A_ROUND))
    except Failed as failure:
        left = shutil.copytree(".", ledger.folder / f"files-{name}", dirs_exist_ok=True)
        fault = f"{failure}\nThe files are in {left}"
        ledger.save_finding(name, fault, round=name, planned=played.kills)
    return played.counts


def run(ledger, options):
    run_rounds(ledger, options.processes, until(ledger, "kills", options.kills, work))


def replay(finding):
    """Each kill comes at the same call as it did. What the readers meet depends on timing."""
    try:
        KillRound(finding["round"], finding["planned"]).run(kills=0)
    except Failed as failure:
        return str(failure)


def summary(ledger, options):
    counts = ledger.counts
    return [
        f"{counts['kills']:,} kills of a running change,"
        f" {counts['took effect']:,} of them after it took effect",
        f"by change: {listed(ledger.under('kind: '))}",
        f"between {counts['acknowledged']:,} changes that ended, and {counts['reads']:,} reads",
        f"not counted: {counts['too early']:,} kills before the change had begun",
    ], counts["kills"] >= options.kills
