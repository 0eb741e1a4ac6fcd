"""Picks a benchmark suite and runs it."""

import argparse
from pathlib import Path

import bitmap
import lines
import python_package
import redis_module
import scale
import sketch
import study
import table
import tree
from report import Report

SUITES = {
    "table": table.run,
    "scale": scale.run,
    "study": study.run,
    "bitmap": bitmap.run,
    "lines": lines.run,
    "sketch": sketch.run,
    "tree": tree.run,
    "redis": redis_module.run,
    "python": python_package.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description="bitsift against its peers")
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--quick", action="store_true", help="small data, under a minute")
    parser.add_argument("--json", action="store_true", help="one JSON object a line")
    parser.add_argument("--seed", type=int, default=1, help="of the generated data")
    parser.add_argument("--data", type=Path, help="bitmap: a folder of zipped real sets")
    options = parser.parse_args()
    SUITES[options.suite](Report(as_json=options.json), options)


if __name__ == "__main__":
    main()
