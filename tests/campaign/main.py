"""Runs the parts of the campaign, and prints what they did and found."""

import argparse
import hashlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import fuzzing
import kills
import queries
from command import BITSIFT, ROOT
from rounds import Ledger, in_scratch

PARTS = {"queries": queries, "kills": kills, "fuzz": fuzzing}


def parse():
    parser = argparse.ArgumentParser("tests/campaign/run", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="queries, kills or fuzz; by default all")
    add("--queries", type=int, default=1_000_000, metavar="N", help="answers to compare")
    add("--kills", type=int, default=10_000, metavar="N", help="changes to kill")
    add("--seconds", type=int, default=600, metavar="N", help="CPU time for each fuzz target")
    add("--target", action="append", metavar="NAME", help="fuzz only this; may be repeated")
    add("--seed", type=int, default=0, metavar="N", help="another number gives other rounds")
    add("--processes", type=int, default=2, metavar="N", help="rounds to run at once")
    add("--folder", type=Path, default=ROOT / "target/campaign", help="for counts and findings")
    add("--resume", action="store_true", help="add to the counts and findings in the folder")
    add("--replay", type=Path, metavar="FINDING", help="run one saved finding again")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    return options


def build(parts):
    """Returns a digest of the command, which tells whether all rounds tested the same one."""
    if set(parts) == {"fuzz"}:
        return None
    if BITSIFT == ROOT / "target/release/bitsift":
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    if "kills" in parts:
        subprocess.run([ROOT / "tests/crashes/build-mocks", "faults"], check=True)
    return hashlib.sha256(BITSIFT.read_bytes()).hexdigest()[:12]


def replay(path):
    finding = json.loads(path.read_text())
    if len(finding) == 2:
        sys.exit(f"the campaign itself failed, so there is nothing to replay:\n{finding['fault']}")
    build([finding["part"]])
    with in_scratch():
        fault = PARTS[finding["part"]].replay(finding)
    print(fault or "it passes now")
    return bool(fault)


def report(ledger, options):
    """Returns whether the part is complete, with no finding."""
    lines, is_complete = PARTS[ledger.part].summary(ledger, options)
    findings, builds = ledger.findings(), {it["build"] for it in ledger.rounds}
    minutes = ledger.counts["seconds"] / 60
    lines.append(f"{len(ledger.rounds):,} rounds, which add up to {minutes:.1f} minutes")
    if lost := ledger.counts["lost rounds"]:
        lines.append(f"rounds whose own process died, and which count for nothing: {lost}")
    if len(builds) > 1:
        lines.append(f"the rounds tested {len(builds)} different builds")
    lines.append(f"findings: {len(findings)}" + "; the run is not complete" * (not is_complete))
    lines += [f"tests/campaign/run --replay {it}" for it in findings]
    print(f"{ledger.part}: " + "\n  ".join(lines), flush=True)
    return is_complete and not findings


def main():
    options, ledgers = parse(), []
    if options.replay:
        return replay(options.replay)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parts = [it for it in PARTS if it in options.parts or not options.parts]
    digest = build(parts)
    try:
        for part in parts:
            ledger = Ledger(options.folder.resolve(), part, options.seed, digest)
            ledgers.append(ledger.open(options.resume))
            PARTS[part].run(ledger, options)
    except KeyboardInterrupt:
        print("stopped; --resume goes on from here", file=sys.stderr)
    passed = [report(it, options) for it in ledgers]
    return len(passed) < len(parts) or not all(passed)


sys.exit(int(main()))
