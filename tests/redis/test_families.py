"""A family of commands is whole or absent, and so are its values."""

import subprocess
from pathlib import Path

import pytest
import redis
from samples import KEYS, fill, state, stored_bytes
from servers import ROOT, until

# One command of each family, the prefixes of all, and its keys.
FAMILIES = {
    "bloom": ("bf.exists", ("bf.",), ["bf"]),
    "cuckoo": ("CF.LOADCHUNK", ("cf.",), ["cf"]),
    "cms": ("cms.info", ("cms.",), ["cms"]),
    "topk": ("topk.add", ("topk.",), ["topk"]),
    "roaring": ("r64.getbit", ("r.", "r64.", "rb."), ["r", "r64"]),
    "suggest": ("FT.SUGGET", ("ft.",), ["sug"]),
}


@pytest.fixture(scope="module")
def rival(tmp_path_factory):
    library, source = (
        tmp_path_factory.mktemp("rival") / "rival.so",
        Path(__file__).parent / "rival.c",
    )
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_taken", [True, False])
def test_an_absent_family_has_no_commands_and_takes_no_values(start, rival, family, is_taken):
    name, prefixes, keys = FAMILIES[family]
    whole = start("--rdbcompression", "no")
    if is_taken:
        server = start("--loadmodule", rival, name)
        assert f"the {family} family is left out" in server.log()
    else:
        server = start(load=["families", ",".join(FAMILIES.keys() - {family})])
    assert server.commands() == {it for it in whole.commands() if not it.startswith(prefixes)}

    fill(whole.run, 0, 30)
    for key in KEYS:
        dump = whole.client.dump(key)
        server.client.set(key, "kept")
        for command, refusal in [
            (["BITSIFT.LOAD", key, stored_bytes(dump)], f"{family} family, which is absent"),
            (["RESTORE", key, 0, dump], "Bad data format"),
        ]:
            if key in keys:
                with pytest.raises(redis.ResponseError, match=refusal):
                    server.run(*command, "REPLACE")
                assert server.client.get(key) == b"kept"
            else:
                server.run(*command, "REPLACE")
                assert server.client.type(key) == whole.client.type(key)


def test_redisblooms_types_go_with_their_families(start, rival):
    redisbloom = ["--loadmodule", rival, "bf.add", "MBbloom--", "CMSk-TYPE"]
    families = {name.split(".")[0] for name in start(*redisbloom).commands()}
    assert {"cf", "topk"} <= families and not {"bf", "cms"} & families
    assert start(load=["families", "roaring", *redisbloom]).run("bf.add", "k", 1) == 0


@pytest.mark.parametrize("kind", ["bloom", "scalable"])
def test_a_filter_built_offline_is_refused_beside_redisbloom(start, rival, kind):
    server = start("--loadmodule", rival, "bf.add", "bf.exists")
    command = [ROOT / "target/debug/bitsift", "build", kind, "-o", "-"]
    built = subprocess.run(command, input=b"7\n", capture_output=True, check=True)
    with pytest.raises(redis.ResponseError, match="another module has its commands"):
        server.run("BITSIFT.LOAD", "k", built.stdout)
    assert not server.client.exists("k")


@pytest.mark.parametrize("files", ["rdb", "aof"])
def test_stored_values_are_neither_misread_nor_lost(start, rival, files):
    server = start(*["--appendonly", "yes", "--aof-use-rdb-preamble", "no"] * (files == "aof"))
    fill(server.run, 0)
    expected, plain = state(server), server.command
    if files == "rdb":
        server.client.save()
    else:
        server.client.bgrewriteaof()
        until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
    server.kill()

    server.command = [plain[0], "--loadmodule", rival, "bf.exists", *plain[1:]]
    ended = subprocess.run(server.command, cwd=server.folder, capture_output=True, timeout=20)
    assert ended.returncode == 1 and "would misread the value" in server.log()
    server.command += ["families", "roaring"]
    server.start()
    assert state(server) == expected


def test_a_replica_keeps_the_values_of_families_that_it_leaves_out(start):
    primary = start()
    fill(primary.run, 0)
    replica = start("--replicaof", "127.0.0.1", str(primary.port), load=["families", "roaring"])
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    primary.client.restore("restored", 0, primary.client.dump("bf"))
    assert primary.client.wait(1, 10_000) == 1
    assert state(replica) == state(primary)
