"""The default budget is the process's own, and results are written within a budget."""

import functools
import os
import random
import subprocess
import sys

import pyarrow.parquet
import pytest
from command import BITSIFT, ROOT, bitsift

MIB = 1 << 20
VERSIONS = {
    1: ("4:memory:", "cgroup cgroup rw,memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    2: ("0::", "cgroup2 cgroup2 rw", "memory.max", "memory.current"),
}
NO_CONTROLLER = object()
LIMITS = [(None, 512, 256), (None, 256, 512), (None, 256, None)]


@pytest.mark.parametrize(
    ("version", "limits"),
    [(version, limits) for version in VERSIONS for limits in LIMITS]
    + [(2, (None, 256, NO_CONTROLLER)), (2, (256, NO_CONTROLLER, NO_CONTROLLER))],
)
def test_the_default_is_half_the_least_limit_of_its_group_and_those_above(
    tmp_path, version, limits
):
    entry, mount, limit_file, usage_file = VERSIONS[version]
    for group, limit in zip(["root", "root/slice", "root/slice/job"], limits, strict=True):
        (folder := tmp_path / group).mkdir()
        if limit is NO_CONTROLLER:
            continue
        unlimited = "max" if version == 2 else 2**63 - 4096
        (folder / limit_file).write_text(f"{limit * MIB if limit else unlimited}\n")
        (folder / usage_file).write_text("0\n")
        (folder / "memory.stat").write_text("anon 0\ntotal_rss 0\n")
    (tmp_path / "cgroup").write_text(f"{entry}/slice/job\n")
    (tmp_path / "mountinfo").write_text(f"40 36 0:36 / {tmp_path}/root rw - {mount}\n")
    mock = {"LD_PRELOAD": str(ROOT / "target" / "cgroup.so"), "PROC": str(tmp_path)}
    done = subprocess.run(
        [BITSIFT, "distinct"], input=b"x" * 3 * MIB, env=os.environ | mock, capture_output=True
    )
    # The longest line is a 64th of the budget.
    assert b"the limit of 2 MiB" in done.stderr


def peak(*arguments, output):
    """A command's most resident memory. A small process starts it, as a fork inherits that."""
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[2:], check=True, stdout=open(sys.argv[1], 'w'));"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", probe, output, BITSIFT, *arguments, "--threads", "2"]
    return int(subprocess.check_output(command)) << 10


def test_scattered_ids_are_written_and_read_within_the_budget(tmp_path):
    rng = random.Random(1)
    ids = [rng.getrandbits(64) for _ in range(1_200_000)]
    (source := tmp_path / "ids.txt").write_text("".join(f"{it}\n" for it in ids))
    bitsift("index", source, "--no-header", "-o", index := tmp_path / "t.sift")
    saved, built, printed = tmp_path / "x.roaring", tmp_path / "built.roaring", tmp_path / "out"
    budget = ["--memory", "64M"]
    assert peak("query", index, "FROM t", "-o", saved, *budget, output=printed) < 64 * MIB
    assert peak("build", "bitmap", source, "-o", built, output=printed) < 96 * MIB
    assert saved.read_bytes() == built.read_bytes()
    assert peak("uniq", saved, *budget, output=printed) < 64 * MIB
    assert printed.read_text().split() == [str(it) for it in sorted(set(ids))]


def test_parquet_row_groups_shrink_with_the_budget(tmp_path):
    rng = random.Random(2)
    rows = "".join(f"{rng.getrandbits(62)}\n" for _ in range(1_000_000))
    bitsift("index", "-", "-o", index := tmp_path / "t.sift", input="n\n" + rows)
    bitsift("query", index, "FROM t", "--memory", "16M", "-o", result := tmp_path / "x.parquet")
    groups = pyarrow.parquet.read_metadata(result).to_dict()["row_groups"]
    assert sum(group["num_rows"] for group in groups) == 1_000_000
    assert max(group["total_byte_size"] for group in groups) < 4 * MIB


LAG = "SELECT max(before) FROM (SELECT lag(long) OVER (ORDER BY -n) AS before FROM t)"
OPERATORS = [
    "SELECT last(n) FROM (FROM t ORDER BY long)",
    "SELECT n % 2, count(DISTINCT long) FROM t GROUP BY 1",
    "SELECT max(b.long) FROM t a JOIN t b ON a.n = b.n + 1 WHERE a.long < b.long",
    LAG,
]


@pytest.mark.parametrize(
    ("rows", "copies", "sql"), [*((600_000, 50, it) for it in OPERATORS), (10_000, 3000, LAG)]
)
def test_operators_stay_within_the_budget(long_texts, tmp_path, rows, copies, sql):
    query = ["query", long_texts(rows, copies), sql, "--memory=128M"]
    assert peak(*query, output=tmp_path / "out") < 128 * MIB


@pytest.fixture(scope="module")
def long_texts(tmp_path_factory):
    """Makes an index of 240 MB of distinct texts, which is small since they start alike."""

    @functools.cache
    def make(rows, copies):
        index = tmp_path_factory.mktemp("long") / "t.sift"
        lines = "".join(f"{n},{'the same' * copies}{n * 7919 % rows}\n" for n in range(rows))
        bitsift("index", "-", "-o", index, input="n,long\n" + lines)
        return index

    return make


def test_many_functions_of_texts_are_computed_within_the_budget(tmp_path):
    rng = random.Random(3)
    rows = "".join(f"x{rng.getrandbits(120):x}\n" for _ in range(70_000)) * 2
    bitsift("index", "-", "-o", index := tmp_path / "t.sift", input="s\n" + rows)
    terms = ", ".join(f"max(repeat(s, 5) || '{n}')" for n in range(24))
    query = ["query", index, f"SELECT {terms} FROM t", "--memory", "128M"]
    assert peak(*query, output=tmp_path / "out") < 128 * MIB
