"""The examples of the README and of docs/python.md run as written, and links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command import ROOT
from manual import blocks, console_steps


def shell(line):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.check_output(line, shell=True, text=True, env=os.environ | {"PATH": path})


@pytest.fixture(autouse=True)
def examples(in_folder):
    shutil.copytree(ROOT / "examples", "examples")


def test_the_first_command():
    arguments = blocks("README.md", "sh")[0].removeprefix("cargo run --release -- ")
    assert shell(f"bitsift {arguments}").startswith("city,n,")


def test_commands_print_what_the_readme_shows():
    for line, shown in console_steps("README.md"):
        assert shell(line) == shown


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/polars.md"])
def test_python_examples(page):
    code = "\n".join(blocks(page, "python"))
    subprocess.run([sys.executable, "-c", code], check=True)


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.is_file(), (page, file)
            titles = re.findall(r"^#+ (.*)", target.read_text() if heading else "", re.M)
            anchors = [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]
            assert not heading or heading in anchors, (page, file, heading)
