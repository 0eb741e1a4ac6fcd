"""Runs the command that the suites' `run` scripts have built."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BITSIFT = ROOT / "target" / "debug" / "bitsift"


def bitsift(*arguments, input=""):
    done = subprocess.run([BITSIFT, *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}\n{done.stderr}"
    return done.stdout
