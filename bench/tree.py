"""The tree suite: tries and networks against Rust libraries, and `match` against grepcidr."""

import argparse
import statistics
import subprocess
import sys
from ipaddress import ip_address
from itertools import islice
from pathlib import Path

import lines
import rust
from measure import BITSIFT, DATA, process
from report import Report

DEBIAN = DATA / "debian"
PARTS = ["completion", "words", "urls", "networks", "match"]
URLS = 10_000_000
BLOCKED_COUNTRIES = ("CN", "RU")


def from_debian(package: str, path: str) -> Path:
    """A file of a package, which is unpacked and not installed."""
    if not (DEBIAN / path).exists():
        DEBIAN.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=DEBIAN, check=True)
        subprocess.run(["dpkg", "-x", next(DEBIAN.glob(f"{package}_*.deb")), DEBIAN], check=True)
    return DEBIAN / path


def country_ranges() -> list[str]:
    """FIRST-LAST<tab>COUNTRY."""
    ranges = []
    for name in ("geoip", "geoip6"):
        for line in from_debian("tor-geoipdb", f"usr/share/tor/{name}").read_text().splitlines():
            if not line.startswith("#"):
                *ends, country = line.split(",")
                first, last = (ip_address(int(end) if end.isdigit() else end) for end in ends)
                ranges.append(f"{first}-{last}\t{country}\n")
    return ranges


def input_of(part: str, suite: lines.Suite) -> Path:
    path = DATA / f"tree-{part}.txt"
    DATA.mkdir(parents=True, exist_ok=True)
    if part == "urls":
        with suite.file("urls").open() as source, path.open("w") as target:
            target.writelines(islice(source, URLS))
    elif part == "networks":
        path.write_text("".join(country_ranges()))
    else:
        path = from_debian("wamerican-huge", "usr/share/dict/american-english-huge")
    return path


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading(rust.versions("bitsift-tree", "blart", "rart", "poptrie", "prefix-trie"))
    suite = lines.Suite(report, options)
    for part in options.only.split(",") if options.only else PARTS:
        if part == "match":
            match(report, country_ranges(), suite.file("addresses"))
            continue
        for case in rust.cases(
            options.quick, "tree", str(options.seed), part, input_of(part, suite)
        ):
            ours = case.figures.pop("bitsift")
            for peer, theirs in case.figures.items():
                report.row(f"{case.data}: {case.operation}", peer, ours, theirs, case.unit)


def match(report: Report, ranges: list[str], addresses: Path) -> None:
    """Both start from the text of a blocklist, and write the matching lines to a file."""
    blocklist, saved = DATA / "tree-blocklist.txt", DATA / "tree-blocklist.nets"
    rows = (line.split() for line in ranges if ":" not in line)
    blocklist.write_text("".join(f"{it}\n" for it, country in rows if country in BLOCKED_COUNTRIES))
    grepcidr = from_debian("grepcidr", "usr/bin/grepcidr")
    script = '"$1" build networks "$2" -o "$3" --force && "$1" match "$3" "$4"'
    runs = [lines.shell(script, BITSIFT, blocklist, saved, addresses) for _ in range(3)]
    ours = process(["cksum", lines.OUTPUT]).output
    theirs = lines.shell('"$1" -f "$2" "$3"', grepcidr, blocklist, addresses)
    if process(["cksum", lines.OUTPUT]).output != ours:
        sys.exit("bitsift and grepcidr disagree")
    seconds = statistics.median(run.seconds for run in runs)
    report.row("build networks, and match", "grepcidr", seconds, theirs.seconds, "s")
