"""Builds the targets of fuzz/ for libFuzzer with stable Rust, and runs each from its seeds."""

import hashlib
import os
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

from command import ROOT
from fuzz_seeds import SEEDS, WORDS
from rounds import run_rounds

MANIFEST, BUILT = ROOT / "fuzz" / "Cargo.toml", ROOT / "target" / "fuzz"
COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"]
FLAGS = [f"-Cllvm-args=-sanitizer-coverage-{it}" for it in COVERAGE]
FLAGS += ["-Cpasses=sancov-module", "--cfg=fuzzing", "-Cdebug-assertions", "-Coverflow-checks"]
LIMITS = ["-timeout=30", "-rss_limit_mb=4096"]
# The engine has so many branches that weighing the rare ones would take two thirds of the time.
SEARCH = ["-entropic=0", "-len_control=20", "-print_final_stats=1"]
# The place of a panic, or else libFuzzer's word for what happened.
CAUSE = re.compile(r"panicked at (\S+)|overflowed its stack|ERROR: libFuzzer: [a-z -]+")


def targets(options):
    known = [it["name"] for it in tomllib.loads(MANIFEST.read_text())["bin"]]
    if unknown := set(options.target or []) - set(known):
        sys.exit(f"there is no target {min(unknown)}; there are {', '.join(known)}")
    return options.target or known


def build(names):
    """Returns the folder of the programs. Naming the host keeps the flags from build scripts."""
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    command = ["cargo", "build", "--quiet", "--release", "--locked", "--manifest-path", MANIFEST]
    command += ["--target", host, "--target-dir", BUILT, *(f"--bin={it}" for it in names)]
    settings = {"RUSTFLAGS": " ".join(FLAGS), "CARGO_PROFILE_RELEASE_LTO": "off"}
    subprocess.run(command, env=os.environ | settings, check=True)
    return BUILT / host / "release"


def launch(program, *arguments):
    """Its exit status and its messages. Its temporary files go to the current folder."""
    settings = {"TMPDIR": os.getcwd(), "RAYON_NUM_THREADS": "1", "RUST_BACKTRACE": "1"}
    command = [program, *LIMITS, *arguments]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True)
    return done.returncode, done.stderr.decode(errors="replace")


def fault_in(messages):
    cause = CAUSE.search(messages)
    fault = messages[cause.start() :][:4000] if cause else messages[-4000:]
    return re.split(r"\n==\d+== ERROR", fault)[0]


def prepare(corpus, target):
    """Writes the seeds and the dictionary, and returns the options for those."""
    corpus.mkdir(exist_ok=True)
    for seed in SEEDS.get(target, list)():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in it.encode()) for it in WORDS.get(target, list)())
    entries = "".join(f'"{it}"\n' for it in words)
    Path("words").write_text(entries)
    return ["-dict=words"] * bool(entries)


def processor_time():
    """Of the programs that have ended. Other work on the machine does not shorten a run by it."""
    times = os.times()
    return times.children_user + times.children_system


def fuzz(ledger, program, seconds):
    """Starts again after each finding, and keeps the shortest input for each cause."""
    target, counts, shortest = program.name, Counter(), {}
    corpus, found = ledger.folder / f"corpus-{target}", Path("found")
    options = [*prepare(corpus, target), *SEARCH, f"-exact_artifact_path={found}"]
    while (left := seconds - counts[f"seconds: {target}"]) > 0:
        began, seed = processor_time(), hash((ledger.seed, left, len(ledger.rounds))) % 2**31 + 1
        limit = f"-max_total_time={int(left) + 1}"
        status, messages = launch(program, corpus, limit, f"-seed={seed}", *options)
        counts[f"seconds: {target}"] += processor_time() - began
        runs = re.search(r"number_of_executed_units: (\d+)", messages)
        counts[f"runs: {target}"] += int(runs[1]) if runs else 0
        if status == 0:
            continue
        if not found.exists():
            raise RuntimeError(f"{target} ended with status {status}:\n{fault_in(messages)}")
        bad = found.read_bytes()
        found.unlink()
        # If it is a seed, it would end every start.
        (corpus / hashlib.sha1(bad).hexdigest()).unlink(missing_ok=True)
        cause = (CAUSE.search(messages) or ["unknown"])[0]
        if cause not in shortest or len(bad) < shortest[cause]:
            shortest[cause], digest = len(bad), hashlib.sha1(cause.encode()).hexdigest()[:8]
            name = f"{target}-{digest}"
            ledger.save_finding(name, fault_in(messages), target=target, input=bad.hex())
    return counts


def run(ledger, options):
    folder = build(names := targets(options))
    ledger.build = subprocess.check_output(["git", "describe", "--always"], cwd=ROOT, text=True)
    left = {it: options.seconds - ledger.counts[f"seconds: {it}"] for it in names}

    def work(name):
        return fuzz(ledger, folder / name, left[name])

    run_rounds(ledger, options.processes, [(it, work) for it in names if left[it] > 0])


def replay(finding):
    Path("input").write_bytes(bytes.fromhex(finding["input"]))
    status, messages = launch(build([finding["target"]]) / finding["target"], "input")
    return status and fault_in(messages)


def summary(ledger, options):
    seconds, runs = ledger.under("seconds: "), ledger.under("runs: ")
    lines = [f"{sum(runs.values()):,} inputs to {len(runs)} targets"]
    lines += [f"{it}: {runs[it]:,} inputs in {seconds[it]:.0f} s" for it in runs]
    return lines, all(seconds.get(it, 0) >= options.seconds for it in targets(options))
