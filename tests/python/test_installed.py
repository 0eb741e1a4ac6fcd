"""The package holds all that it needs. `installed/run` also builds and installs it in each way."""

import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

from command import ROOT


def test_from_another_directory():
    subprocess.run([sys.executable, "-I", ROOT / "tests/python/installed/check.py"], check=True)


def test_the_source_package_has_what_the_build_reads(tmp_path):
    maturin = Path(sys.executable).with_name("maturin")
    subprocess.run([maturin, "sdist", "--out", tmp_path], cwd=ROOT, check=True)
    [archive] = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        held = {name.partition("/")[2] for name in files.getnames()}
    needed = ["Cargo.toml", "Cargo.lock", "README.md", "LICENSE-*", "python/bitsift/**/*.py"]
    needed += ["python/bitsift/*.pyi", "crates/server/page/*"]
    crates = {"python"}
    waiting = ["python"]
    while waiting:
        manifest = tomllib.loads((ROOT / "crates" / waiting.pop() / "Cargo.toml").read_text())
        own = [it for it in manifest.get("dependencies", []) if it.startswith("bitsift")]
        new = {it.partition("-")[2] or "cli" for it in own} - crates
        crates |= new
        waiting += new
    needed += [f"crates/{it}/{part}" for it in crates for part in ["Cargo.toml", "src/**/*.rs"]]
    for pattern in needed:
        files = {str(it.relative_to(ROOT)) for it in ROOT.glob(pattern)}
        assert files and not files - held, pattern
