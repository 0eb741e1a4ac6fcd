"""The bitmap suite: Roaring against CRoaring and the roaring crate."""

import argparse
import zipfile
from pathlib import Path

import rust
from measure import DATA
from report import Report

PEERS = ["croaring", "roaring"]


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading(rust.versions("bitsift-bitmap", "croaring-sys", *PEERS))
    folders = (
        [unzip(archive) for archive in sorted(options.data.glob("*.zip"))] if options.data else []
    )
    if not folders:
        report.note("synthetic sets only; --data names the folder of real-roaring-datasets")
    timed = []
    for case in rust.cases(options.quick, "bitmap", str(options.seed), *folders):
        for peer in [name for name in [*PEERS, "limit"] if name in case.figures]:
            figures = case.figures["bitsift"], case.figures[peer]
            report.row(f"{case.data}: {case.operation}", peer, *figures, case.unit)
        timed += [case] * (case.unit == "us" and "limit" not in case.figures)

    for operation in [*dict.fromkeys(case.operation for case in timed), "all operations"]:
        chosen = [case for case in timed if operation in (case.operation, "all operations")]
        ours = [case.figures["bitsift"] for case in chosen]
        for peer in PEERS:
            report.mean(operation, peer, ours, [case.figures[peer] for case in chosen], "us")


def unzip(archive: Path) -> Path:
    with zipfile.ZipFile(archive) as sets:
        sets.extractall(DATA / archive.stem)
    return DATA / archive.stem
