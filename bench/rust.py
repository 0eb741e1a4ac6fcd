"""Builds and runs the Rust benchmarks of bench/rivals."""

import json
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import ROOT

PROJECT = ROOT / "bench" / "rivals"


@dataclass
class Case:
    data: str
    operation: str
    unit: str
    figures: dict[str, float]


def versions(*crates: str) -> dict[str, str]:
    packages = tomllib.loads((PROJECT / "Cargo.lock").read_text())["package"]
    return {it["name"]: it["version"] for it in packages if it["name"] in crates}


def build() -> Path:
    target = ROOT / "target" / "rivals"
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", str(target)]
    subprocess.run(command, cwd=PROJECT, check=True)
    return target / "release" / "rivals"


def cases(quick: bool, *arguments: str | Path) -> Iterator[Case]:
    command = [build(), *arguments, *["--quick"] * quick]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield from (Case(**json.loads(line)) for line in process.stdout or [])
    if process.returncode != 0:
        raise SystemExit(process.returncode)
