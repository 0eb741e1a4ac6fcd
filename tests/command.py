"""Runs the command that the suites' `run` scripts have built, or else BITSIFT_COMMAND."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BITSIFT = Path(os.environ.get("BITSIFT_COMMAND") or ROOT / "target" / "debug" / "bitsift")


def bitsift(*arguments, input=""):
    done = subprocess.run([BITSIFT, *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}\n{done.stderr}"
    return done.stdout
