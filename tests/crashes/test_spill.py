"""A query that spills leaves no file behind, and says so when the disk is full."""

import os
import signal
import subprocess

import pytest
from command import BITSIFT, ROOT, bitsift

QUERIES = [
    "SELECT last(a) FROM (FROM t ORDER BY word || n) r(a)",
    "SELECT count(*) FROM (SELECT DISTINCT word || n FROM t)",
    "SELECT n % 2, median(word || n) FROM t GROUP BY 1",
    "SELECT max(before) FROM (SELECT lag(word) OVER (ORDER BY n) AS before FROM t)",
    "SELECT max(b.word) FROM t a JOIN t b ON a.word || a.n = b.word || b.n",
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    rows = "".join(f"{n},word {n * 7919 % 50000}\n" for n in range(60_000))
    index = tmp_path_factory.mktemp("spill") / "t.sift"
    bitsift("index", "-", "-o", index, input="n,word\n" + rows)
    return index


@pytest.mark.parametrize("sql", QUERIES)
def test_a_full_disk_or_a_kill_leaves_nothing(index, tmp_path, sql):
    (scratch := tmp_path / "scratch").mkdir()

    def run(**fault):
        command = [BITSIFT, "query", index, sql, "--memory=2M", f"--tmp={scratch}", "--threads=1"]
        mock = os.environ | fault | {"LD_PRELOAD": str(ROOT / "target" / "faults.so")}
        done = subprocess.run(command, env=mock, capture_output=True, text=True)
        assert not list(scratch.iterdir())
        return done

    assert run(FAULT_LOG=str(tmp_path / "log")).returncode == 0
    calls = (tmp_path / "log").read_text().splitlines()
    writes = [at for at, call in enumerate(calls, 1) if call.startswith(f"write\t{scratch}")]
    assert all("(deleted)" in calls[at - 1] for at in writes)
    for at in [writes[0], writes[len(writes) // 2], writes[-1]]:
        done = run(FAULT="fail", FAULT_AT=str(at))
        assert (done.returncode, done.stdout) == (1, "")
        assert str(scratch) in done.stderr and "No space left" in done.stderr
    assert run(FAULT="kill", FAULT_AT=str(writes[-1])).returncode == -signal.SIGKILL
