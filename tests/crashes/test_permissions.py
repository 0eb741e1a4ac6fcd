"""What is written is no more readable than its sources or what it replaces, and a change keeps
owner, group and mode."""

import os
import shlex
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from command import BITSIFT
from processes import wait_until

ALICE, BOB, TEAM, OTHER = 61001, 61002, 62001, 62002
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change users")
ACL = "system.posix_acl_access"


@pytest.fixture(scope="module")
def program():
    """A copy that every user can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(shutil.copy(BITSIFT, folder))


class Shell:
    def __init__(self, folder, program):
        self.folder, self.path = folder, f"{program.parent}:{os.environ['PATH']}"

    def start(self, line, user=None, groups=(), **options):
        who = {"user": user, "group": user, "extra_groups": groups} if user else {}
        where = {"cwd": self.folder, "env": {"PATH": self.path}, "umask": 0o022}
        return subprocess.Popen(["sh", "-ec", line], text=True, **where, **who, **options)

    def __call__(self, line, status=0, **who):
        process = self.start(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **who)
        printed = process.communicate()[0]
        assert process.returncode == status, printed
        return printed

    def files(self, name):
        path = self.folder / name
        return list(path.iterdir()) if path.is_dir() else [path]

    def modes(self, name):
        return {file.stat().st_mode & 0o7777 for file in self.files(name)}

    def owners(self, name):
        return {(file.stat().st_uid, file.stat().st_gid) for file in self.files(name)}

    def folder_mode(self, name):
        return (self.folder / name).stat().st_mode & 0o7777


@pytest.fixture
def sh(program):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shell = Shell(Path(folder), program)
        shell("""
            (echo n; seq 9) > open.csv; (echo n; seq 5 20) > source.csv
            seq 9 > open.txt; seq 5 20 > source.txt; mkdir -p parts/a; cp open.csv parts/a
            bitsift index source.csv; bitsift index open.csv
            bitsift build bitmap open.txt -o open.bits
            bitsift build bitmap source.txt -o source.bits
        """)
        yield shell


def query(source, sql="FROM t"):
    return f"bitsift query {source} {shlex.quote(sql)} -o out"


# What is restricted, and a command that writes `out` from it.
DERIVED = [
    ("source.csv", "bitsift index open.csv source.csv -o out"),
    ("source.csv", "bitsift index - -o out < source.csv"),
    ("parts", "bitsift index parts -o out"),
    ("parts/a", "bitsift index parts -o out"),
    ("parts/a/open.csv", query("parts")),
    ("source.csv", query("source.csv")),
    ("source.sift", query("source.sift")),
    ("source.sift/*", query("source.sift") + " --format parquet"),
    ("source.sift/*.segment", query("source.sift") + " --format roaring"),
    ("source.txt", query("open.sift", "FROM t WHERE n IN (FROM 'source.txt')")),
    ("source.sift/*", query("open.csv", "FROM t WHERE n IN (SELECT n FROM 'source.sift')")),
    ("source.txt", "bitsift build bloom open.txt source.txt -o out"),
    ("source.txt", "bitsift build words -o out < source.txt"),
    ("source.bits", "bitsift merge open.bits source.bits -o out"),
]


@pytest.mark.parametrize(("source", "command"), DERIVED)
@pytest.mark.parametrize(("change", "mode"), [("go=", 0o600), ("o=", 0o640), ("a+r", 0o644)])
def test_an_output_is_as_private_as_its_most_private_source(sh, source, command, change, mode):
    sh(f"chmod {change} {source}; {command}")
    assert sh.modes("out") == {mode}
    if "index" in command:
        assert sh.folder_mode("out") == mode | (mode & 0o444) >> 2


def test_the_umask_still_holds(sh):
    sh("umask 027; bitsift index open.csv -o a; umask 002; cat open.txt | bitsift build fuse -o b")
    assert (sh.folder_mode("a"), sh.modes("a"), sh.modes("b")) == (0o750, {0o640}, {0o664})


def test_a_replacement_is_as_private_as_what_it_replaces_and_as_its_source(sh):
    sh("mkdir -m 700 empty; bitsift index open.csv -o empty --force")
    assert (sh.folder_mode("empty"), sh.modes("empty")) == (0o700, {0o600})
    sh("chmod 640 source.sift/*; bitsift index open.csv -o source.sift --force")
    assert sh.modes("source.sift") == {0o640}
    sh("chmod 600 source.csv; bitsift index source.csv -o open.sift --force")
    assert (sh.folder_mode("open.sift"), sh.modes("open.sift")) == (0o700, {0o600})
    sh(f"touch out; {query('source.csv')} --force")
    assert sh.modes("out") == {0o600}


CHANGES = [
    ("open.sift", "bitsift append open.sift source.csv"),
    ("open.sift", "bitsift query open.sift 'DELETE FROM t WHERE n = 2'"),
    ("open.sift", "bitsift query open.sift 'UPDATE t SET n = 0 WHERE n = 2'"),
    ("open.sift", "bitsift query open.sift 'DELETE FROM t WHERE n = 2'; bitsift compact open.sift"),
    ("open.sift", "bitsift index source.csv -o open.sift --force"),
    ("open.bits", "bitsift add open.bits source.txt"),
    ("open.bits", "bitsift remove open.bits source.txt"),
    ("open.bits", "bitsift merge open.bits source.bits -o open.bits --force"),
]


@as_root
@pytest.mark.parametrize(("name", "command"), CHANGES)
@pytest.mark.parametrize("user", [None, BOB])
def test_a_change_keeps_mode_group_and_owner(sh, name, command, user):
    sh(f"chown -R {ALICE}:{TEAM} {name}; chmod -R ug=rwX,o= {name}")
    sh(f"umask 077; {command}", user=user, groups=[TEAM])
    assert sh.modes(name) == {0o660}
    assert {group for _, group in sh.owners(name)} == {TEAM}
    assert user or sh.owners(name) == {(ALICE, TEAM)}


@as_root
def test_group_rights_never_pass_to_another_group(sh):
    sh(f"chown {ALICE}:{TEAM} source.csv; chgrp {OTHER} open.csv; chmod 640 *.csv")
    sh("bitsift index source.csv -o member", user=BOB, groups=[TEAM])
    assert (sh.modes("member"), sh.owners("member")) == ({0o640}, {(BOB, TEAM)})
    sh("bitsift index source.csv -o outsider", user=ALICE)
    sh("bitsift index source.csv open.csv -o both", user=BOB, groups=[TEAM, OTHER])
    assert sh.modes("outsider") == sh.modes("both") == {0o600}


@as_root
def test_a_change_that_would_lock_out_the_group_is_refused(sh):
    sh(f"chown {ALICE}:{TEAM} open.bits; chmod 640 open.bits")
    assert f"its group, {TEAM}" in sh("bitsift add open.bits source.txt", 1, user=ALICE)
    assert sh("bitsift distinct open.bits", user=BOB, groups=[TEAM]) == "9\n"


@as_root
def test_a_private_source_is_not_given_to_the_owner_of_what_it_replaces(sh):
    sh(f"touch out; chown {ALICE} out; chmod 600 source.csv; {query('source.csv')} --force")
    sh("cat out", 1, user=ALICE)


@as_root
def test_another_user_waits_for_a_lock_and_takes_it_over_after_a_crash(sh):
    sh(f"chown {ALICE}:{TEAM} open.bits; chmod 640 open.bits")
    first = sh.start("umask 077; exec bitsift add open.bits", stdin=subprocess.PIPE)
    try:
        wait_until(lambda: list(sh.folder.glob(".bitsift-*-*")))
        [lock] = sh.folder.glob("*.lock")
        assert lock.stat().st_mode & 0o007 == 0
        second = sh.start("bitsift add open.bits source.txt", BOB, [TEAM], stderr=subprocess.PIPE)
        assert "waiting" in second.stderr.readline()
    finally:
        first.kill()
        first.communicate()
    second.communicate()
    assert second.returncode == 0 and sh("bitsift distinct open.bits") == "20\n"


def only_for(user):
    """A list that lets the owner and `user` read. The mode then shows as 640."""
    entries = [(0x01, 6, -1), (0x02, 4, user), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_an_access_list_is_kept_and_is_no_right_of_the_group(sh):
    for file in [*sh.files("open.sift"), sh.folder / "source.csv"]:
        os.setxattr(file, ACL, only_for(BOB))
    sh(f"{query('source.csv')}; bitsift append open.sift source.csv")
    assert sh.modes("out") == {0o600}
    assert {os.getxattr(file, ACL) for file in sh.files("open.sift")} == {only_for(BOB)}


def test_a_folders_default_list_holds_only_for_public_sources(sh):
    sh("chmod 640 source.csv")
    os.setxattr(sh.folder, "system.posix_acl_default", only_for(BOB))
    sh("bitsift query open.csv 'FROM t' -o public; bitsift query source.csv 'FROM t' -o limited")
    assert os.getxattr(sh.folder / "public", ACL) == only_for(BOB)
    assert ACL not in os.listxattr(sh.folder / "limited")
