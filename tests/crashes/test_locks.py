"""Writers on several hosts of a mock NFS take turns, and links in their way are not followed."""

import os
import subprocess

import pytest
from command import BITSIFT, ROOT, bitsift
from processes import wait_until

NFS = os.environ | {"LD_PRELOAD": str(ROOT / "target" / "nfs.so")}


def race(commands, inputs):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    hosts = [subprocess.Popen([BITSIFT, *command], env=NFS, **pipes) for command in commands]
    for host, text in zip(hosts, inputs, strict=True):
        host.stdin.write(text)
        host.stdin.close()
    assert [host.wait() for host in hosts] == [0] * len(hosts)


def test_appends_from_many_hosts_lose_no_row(tmp_path):
    bitsift("index", "-", "-o", index := tmp_path / "t.sift", input="n\n-1\n")
    for turn in range(3):
        parts = [range(at * 1000, (at + 1) * 1000) for at in range(8 * turn, 8 * turn + 8)]
        race([["append", index, "-"]] * 8, ["n\n" + "\n".join(map(str, it)) for it in parts])
    assert bitsift("query", index, "SELECT count(DISTINCT n) AS n FROM t") == "n\n24001\n"


def test_adds_from_many_hosts_and_through_a_link_lose_no_key(tmp_path):
    bitsift("build", "bitmap", "-o", saved := tmp_path / "s.bits", input="0\n")
    (link := tmp_path / "link").symlink_to(saved)
    race([["add", saved], ["add", link]] * 4, [f"{n}\n" for n in range(1, 9)])
    assert bitsift("list", saved).split() == [str(n) for n in range(9)]
    assert sorted(tmp_path.iterdir()) == [link, saved] and link.is_symlink()


def test_builds_from_many_hosts_leave_one_whole_index(tmp_path):
    command = ["index", "-", "-o", index := tmp_path / "t.sift", "--force"]
    race([command] * 6, ["n\n" + f"{n}\n" * 500 for n in range(6)])
    assert bitsift("query", index, "SELECT count(*) AS n FROM t GROUP BY t.n") == "n\n500\n"
    assert list(tmp_path.iterdir()) == [index]


def test_a_link_in_place_of_the_draft_is_not_followed(tmp_path):
    (precious := tmp_path / "precious").mkdir()
    (precious / "thesis").write_text("kept")
    (tmp_path / ".t.sift.draft").symlink_to(precious)
    bitsift("index", "-", "-o", tmp_path / "t.sift", input="n\n1\n")
    assert [(it.name, it.read_text()) for it in precious.iterdir()] == [("thesis", "kept")]
    assert bitsift("count", tmp_path / "t.sift") == "1\n"


@pytest.mark.parametrize("change", [["append", "-"], ["index", "-", "--force", "-o"]])
def test_a_copy_made_of_links_changes_without_its_original(tmp_path, change):
    bitsift("index", "-", "-o", original := tmp_path / "t.sift", input="n\n1\n")
    subprocess.run(["cp", "-rs", original, copy := tmp_path / "copy.sift"], check=True)
    at = 1 if change[0] == "append" else len(change)
    bitsift(*change[:at], copy, *change[at:], input="n\n2\n3\n")
    assert (bitsift("count", original), bitsift("count", copy, "n > 1")) == ("1\n", "2\n")


def test_a_link_in_place_of_the_lock_is_refused(tmp_path):
    bitsift("build", "bitmap", "-o", saved := tmp_path / "s.bits", input="0\n")
    holder = subprocess.Popen([BITSIFT, "add", saved], stdin=subprocess.PIPE)
    wait_until(lambda: list(tmp_path.glob("*.lock")))
    holder.kill()
    holder.communicate()
    [lock] = tmp_path.glob("*.lock")
    lock.unlink()
    lock.symlink_to(elsewhere := tmp_path / "elsewhere")
    done = subprocess.run([BITSIFT, "add", saved], input="1\n", capture_output=True, text=True)
    assert done.returncode == 1 and lock.name in done.stderr and not elsewhere.exists()


def test_a_query_that_replaces_a_bitmap_waits_for_its_writer(tmp_path):
    bitsift("build", "bitmap", "-o", saved := tmp_path / "s.roaring", input="0\n")
    (table := tmp_path / "t.csv").write_text("n\n7\n")
    with subprocess.Popen([BITSIFT, "add", saved], stdin=subprocess.PIPE):
        wait_until(lambda: len(list(tmp_path.glob(".bitsift-*"))) == 2)
        command = [BITSIFT, "query", table, "FROM t", "-o", saved, "--force"]
        query = subprocess.Popen(command, stderr=subprocess.PIPE)
        assert b"waiting" in query.stderr.readline()
    query.communicate()
    assert bitsift("list", saved) == "7\n"
