"""The commands of docs/recipes.md print what the page shows."""

import os
import shutil
import subprocess

from command import BITSIFT, ROOT
from manual import console_steps
from servers import PROGRAMS


def test_an_audience_is_loaded(start, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folders = [BITSIFT.parent, PROGRAMS["redis-8"].parent, os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    client = f"redis-cli -h 127.0.0.1 -p {start().port}"
    for line, shown in console_steps("docs/recipes.md"):
        line = line.replace("redis-cli", client)
        printed = subprocess.check_output(
            line, shell=True, text=True, cwd=tmp_path, env=environment
        )
        assert printed == shown
