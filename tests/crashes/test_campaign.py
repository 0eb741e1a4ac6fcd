"""A short run of tests/campaign passes, and one on a command with a planted fault does not."""

import os
import re
import subprocess

import pytest
from command import BITSIFT, ROOT

# Each is a script that stands in for the command, which is `$real`. After an error the
# messages are read to their end, so `sed` must not keep them open.
MISCOUNTS = """[ "$3" = --format=csv ] || exec "$real" "$@"
    exec "$real" "$@" < <(sed -u 's/count(\\*)/(count(*) + 1)/' 2>&-)"""
LOSES_DELETES = """[[ $3 = DELETE* ]] || exec "$real" "$@" """
LOSES_APPENDS = """[ "$1" = append ] || exec "$real" "$@" """
# Each with the part that must find it, and words of the finding.
FAULTS = {
    "miscounts": (MISCOUNTS, "queries", "DuckDB"),
    "loses appends": (LOSES_APPENDS, "queries", "has None in bitsift"),
    "loses deletes": (LOSES_DELETES, "kills", "after DELETE"),
}


def campaign(*arguments, command=BITSIFT):
    environment = os.environ | {"BITSIFT_COMMAND": str(command)}
    command = [ROOT / "tests/campaign/run", "--processes=1", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_a_run_passes_and_is_resumed(tmp_path):
    both = ["queries", "kills", "--queries=50", f"--folder={tmp_path}"]
    status, summary = campaign(*both, "--kills=11")
    assert status == 0 and "kills: 11 kills" in summary, summary
    status, resumed = campaign(*both, "--kills=13", "--resume")
    assert status == 0 and "kills: 13 kills" in resumed and "2 rounds" in resumed, resumed
    assert resumed.split("kills:")[0] == summary.split("kills:")[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_and_replayed(tmp_path, fault):
    (script, part, words), faulty = FAULTS[fault], tmp_path / "faulty"
    faulty.write_text(f"#!/usr/bin/env bash\nreal='{BITSIFT}'\n{script}\n")
    faulty.chmod(0o700)
    options = ["--queries=1", "--kills=11", f"--folder={tmp_path}"]
    status, summary = campaign(part, *options, command=faulty)
    assert status == 1, summary
    finding = re.search(r"--replay (\S+)", summary)[1]
    status, replayed = campaign("--replay", finding, command=faulty)
    assert status == 1 and words in replayed, replayed
    assert campaign("--replay", finding) == (0, "it passes now\n")
