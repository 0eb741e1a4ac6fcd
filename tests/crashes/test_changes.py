"""Every change leaves the state before it or the state after it, whatever happens meanwhile."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import threading
import time

import pytest
from command import BITSIFT, bitsift
from processes import start_process, with_faults

# What is changed, and the command that changes it.
CHANGES = {
    "append": ("t.sift", "append", "more.csv"),
    "append and merge": ("t.sift", "append", "much.csv"),
    "upsert": ("t.sift", "append", "revised.csv", "--key", "n"),
    "widen to text": ("t.sift", "append", "odd.jsonl"),
    "delete": ("t.sift", "query", "DELETE FROM t WHERE n % 3 = 0"),
    "update": ("t.sift", "query", "UPDATE t SET word = upper(word) WHERE n % 5 = 0"),
    "compact": ("t.sift", "compact"),
    "index again": ("t.sift", "index", "more.csv", "--force"),
    "add to a bitmap": ("s.bits", "add", "new.txt"),
    "remove from a bitmap": ("s.bits", "remove", "old.txt"),
    "add to a filter": ("s.cuckoo", "add", "new.txt"),
    "remove from a filter": ("s.cuckoo", "remove", "old.txt"),
}
SUMMARY = (
    "SELECT count(*), sum(TRY_CAST(n AS bigint) * rowid), count(DISTINCT word), max(word) FROM t"
)


def table(numbers):
    return "n,word\n" + "".join(f"{n},w{n % 77}\n" for n in numbers)


def lines(numbers):
    return "".join(f"{n * 7}\n" for n in numbers)


class Change:
    def __init__(self, name, start, folder):
        self.start, self.folder = start, folder
        target, verb, *rest = CHANGES[name]
        self.target = folder / target
        place = ["-o", self.target] if verb == "index" else [self.target]
        self.command = [BITSIFT, verb, *place, *rest]
        self.reset()
        self.before = self.state()
        began = time.perf_counter()
        self.spawn().wait()
        self.seconds, self.after, self.names = (
            time.perf_counter() - began,
            self.state(),
            self.list(),
        )
        assert self.before != self.after or verb == "compact"

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.start, self.folder)

    def spawn(self, **faults):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return start_process(self.command, cwd=self.folder, env=with_faults(**faults), **quiet)

    def state(self):
        bitsift("verify", self.target)
        is_index = self.target.is_dir()
        return bitsift("query", self.target, SUMMARY) if is_index else self.target.read_bytes()

    def list(self):
        return sorted(path.relative_to(self.folder) for path in self.folder.rglob("*"))

    def calls(self):
        log = self.folder.with_name("calls")
        log.unlink(missing_ok=True)
        self.reset()
        assert self.spawn(FAULT_LOG=str(log)).wait() == 0
        return [line.split("\t") for line in log.read_text().splitlines()]

    def check_recovery(self):
        """Also checks that the next writer works, and clears what was left."""
        state = self.state()
        assert state in (self.before, self.after)
        if state == self.before:
            assert self.spawn().wait() == 0
            assert (self.state(), self.list()) == (self.after, self.names)
        return state


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    index = folder / "t.sift"
    bitsift("index", "-", "-o", index, input=table(range(3000)))
    for first in (3000, 4000):
        bitsift("append", index, "-", input=table(range(first, first + 1000)))
    bitsift("query", index, "DELETE FROM t WHERE n % 100 = 1")
    for kind, name in [("bitmap", "s.bits"), ("cuckoo", "s.cuckoo")]:
        bitsift("build", kind, "-o", folder / name, input=lines(range(40_000)))
    (folder / "more.csv").write_text(table(range(5000, 5100)))
    (folder / "much.csv").write_text(table(range(5000, 25_000)))
    (folder / "revised.csv").write_text(table([*range(2000, 6000, 7), *range(3000, 4000)]))
    (folder / "odd.jsonl").write_text('{"n": "timeout", "word": "w1"}\n')
    (folder / "old.txt").write_text(lines(range(20_000)))
    (folder / "new.txt").write_text(lines(range(40_000, 45_000)))
    return folder


@pytest.fixture(params=CHANGES)
def change(request, start, tmp_path):
    return Change(request.param, start, tmp_path / "work")


@pytest.mark.parametrize("fault", ["kill", "fail", "full"])
def test_a_fault_at_every_write_sync_and_rename(change, fault):
    calls = change.calls()
    assert {"write", "sync", "rename"} <= {call for call, _, _ in calls}
    for at in range(1, len(calls) + 1):
        change.reset()
        status = change.spawn(FAULT=fault, FAULT_AT=str(at)).wait()
        state = change.check_recovery()
        assert status in ((-9,) if fault == "kill" else (0, 1))
        assert status != 0 or state == change.after


def test_all_is_on_the_disk_before_the_rename_that_publishes_it(change):
    published = change.target / "manifest" if change.target.is_dir() else change.target
    unsynced_files, unsynced_names, is_published = set(), set(), False
    for call, path, new_path in change.calls():
        if call == "write":
            unsynced_files.add(path)
        elif call == "sync":
            unsynced_files.discard(path)
            unsynced_names = {name for name in unsynced_names if os.path.dirname(name) != path}
        elif call == "rename":
            if new_path == str(published):
                assert not unsynced_files and not unsynced_names
                is_published = True
            unsynced_files = {new_path if it == path else it for it in unsynced_files}
            unsynced_names = unsynced_names - {path} | {new_path}
    assert is_published and not unsynced_files and not unsynced_names


def test_kill_9_at_random_moments(change):
    rng, killed = random.Random(7), 0
    for _ in range(2000):
        change.reset()
        process = change.spawn()
        time.sleep(rng.uniform(0, change.seconds))
        process.kill()
        killed += process.wait() == -9
        change.check_recovery()
        if killed == 40:
            return
    pytest.fail("the command ends too soon to be killed")


def test_readers_see_whole_versions_while_writers_work_and_die(tmp_path):
    index, rng, is_done, faults = tmp_path / "t.sift", random.Random(8), threading.Event(), []
    pairs = [n for k in range(1, 200) for n in (k, -k)]
    bitsift("index", "-", "-o", index, input=table(pairs))

    def read():
        while not is_done.is_set():
            command = [BITSIFT, "query", index, "SELECT sum(n), count(*) % 2 FROM t"]
            done = subprocess.run(command, capture_output=True, text=True)
            faults.append(done.stdout.splitlines()[1:] != ["0,0"] and done)

    readers = [threading.Thread(target=read) for _ in range(2)]
    (tmp_path / "more.csv").write_text(table(pairs))
    changes = [
        ["append", index, tmp_path / "more.csv", "--force"],
        ["query", index, "UPDATE t SET n = -n WHERE n % 2 = 0"],
        ["query", index, "DELETE FROM t WHERE n % 7 = 3 OR n % 7 = -3"],
        ["compact", index],
    ]
    for reader in readers:
        reader.start()
    try:
        for arguments in itertools.islice(itertools.cycle(changes), 200):
            writers = [subprocess.Popen([BITSIFT, *it]) for it in (arguments, rng.choice(changes))]
            time.sleep(rng.uniform(0, 0.02))
            writers[1].kill()
            assert [writer.wait() for writer in writers][0] == 0
    finally:
        is_done.set()
    for reader in readers:
        reader.join()
    assert len(faults) > 50 and not any(faults)


def test_a_private_original_has_no_readable_copy_at_any_moment(change):
    for at in range(1, len(change.calls()) + 1):
        change.reset()
        subprocess.run(["chmod", "-R", "go=", change.folder], check=True)
        assert change.spawn(FAULT="kill", FAULT_AT=str(at)).wait() == -9
        assert not [path for path in change.folder.rglob("*") if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_at_every_write_sync_and_rename_leaves_nothing_behind(change, number):
    for at in range(1, len(change.calls()) + 1):
        change.reset()
        names = change.list()
        change.spawn(FAULT="signal", FAULT_SIGNAL=str(int(number)), FAULT_AT=str(at)).wait()
        left = (change.state(), change.list())
        assert left in ((change.before, names), (change.after, change.names))


def test_a_second_writer_waits_and_says_so(change):
    stop = str(int(signal.SIGSTOP))
    renames = [at for at, call in enumerate(change.calls(), 1) if call[0] == "rename"]
    change.reset()
    first = change.spawn(FAULT="signal", FAULT_SIGNAL=stop, FAULT_AT=str(renames[-1]))
    os.waitpid(first.pid, os.WUNTRACED)
    with subprocess.Popen(change.command, cwd=change.folder, stderr=subprocess.PIPE) as writer:
        try:
            assert b"waiting" in writer.stderr.readline()
            assert change.state() == change.before
        finally:
            first.kill()
            first.wait()
        assert writer.wait() == 0
    assert change.state() == change.after


def test_a_read_only_folder_is_read_and_left_as_it_was(change):
    change.reset()
    if os.geteuid() == 0:
        # Without this capability, permissions hold for root too.
        change.command = ["setpriv", "--bounding-set=-dac_override", *change.command]
    subprocess.run(["chmod", "-R", "a-w", change.folder], check=True)
    try:
        assert change.spawn().wait() == 1
        subprocess.run(
            [*change.command[: change.command.index(BITSIFT) + 1], "verify", change.target],
            check=True,
        )
        assert change.state() == change.before
    finally:
        subprocess.run(["chmod", "-R", "u+w", change.folder], check=True)
