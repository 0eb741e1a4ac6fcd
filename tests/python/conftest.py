import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs the command that the wheel installed."""

    def run(*arguments, lines=""):
        program = Path(sys.executable).with_name("bitsift")
        return subprocess.check_output([program, *arguments], input=lines, text=True)

    return run
