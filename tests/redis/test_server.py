"""What the server does with values: persistence, replication, memory and access."""

import random
import struct
import zlib
from pathlib import Path

import pytest
import redis
from servers import until

KEYS = ["bf", "cf", "cms", "topk", "r", "r64", "sug"]


def fill(run, first, count=400):
    """Returns every reply."""
    if not run("EXISTS", "cms"):
        run("CMS.INITBYDIM", "cms", 50, 3)
        run("TOPK.RESERVE", "topk", 5)
        run("CF.RESERVE", "cf", 20)
    items = [n * n % 1009 for n in range(first, first + count)]
    return [
        run("BF.MADD", "bf", *items),
        run("CF.INSERT", "cf", "ITEMS", *items),
        run("CF.DEL", "cf", items[0]),
        run("CMS.INCRBY", "cms", *items),
        run("TOPK.ADD", "topk", *items),
        run("R.APPENDINTARRAY", "r", *items),
        run("R64.APPENDINTARRAY", "r64", *(item << 30 for item in items)),
        run("FT.SUGADD", "sug", f"Word{first}", first, "PAYLOAD", "p"),
    ]


def state(server):
    return {key: server.client.dump(key) for key in server.client.scan_iter()}


@pytest.mark.parametrize("preamble", ["rdb", "yes", "no"])
def test_a_restart_after_kill_gives_the_same_values(start, preamble):
    options = ["--appendonly", "yes", "--appendfsync", "always", "--aof-use-rdb-preamble", preamble]
    server, twin = start(*options * (preamble != "rdb")), start()
    assert fill(server.run, 0) == fill(twin.run, 0)
    server.client.expire("bf", 1000)
    if preamble != "rdb":
        server.client.bgrewriteaof()
        until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
    assert fill(server.run, 400) == fill(twin.run, 400)
    if preamble == "rdb":
        server.client.save()
    server.kill()
    server.start()
    assert state(server) == state(twin) and server.client.ttl("bf") > 0
    assert fill(server.run, 800) == fill(twin.run, 800)


def test_a_replica_stays_identical(start):
    primary = start(load=["max-value-bytes", "100000"])
    fill(primary.run, 0)
    replica = start("--replicaof", "127.0.0.1", str(primary.port))
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    fill(primary.run, 400)
    for family, key in [("BF", "bf"), ("CF", "cf")]:
        cursor = 0
        while (reply := primary.run(f"{family}.SCANDUMP", key, cursor))[0]:
            cursor = reply[0]
            primary.run(f"{family}.LOADCHUNK", f"{key}-loaded", *reply)
    # The primary alone refuses the second layer, in the middle of a batch.
    cut = primary.run("BF.INSERT", "cut", "CAPACITY", 5, "EXPANSION", 30000, "ITEMS", *range(20))
    assert isinstance(cut[-1], redis.ResponseError)
    assert primary.client.wait(1, 10_000) == 1
    assert state(replica) == state(primary)


def test_keys_copy_expire_and_count_their_memory(start):
    server = start()
    fill(server.run, 0)
    for key in KEYS:
        assert server.client.copy(key, "copy", replace=True)
        assert server.client.dump("copy") == server.client.dump(key)
        assert server.client.memory_usage(key) > 100
        server.client.pexpire(key, 1)
    until(lambda: server.client.exists(*KEYS) == 0)

    before = server.client.info("memory")["used_memory"]
    server.run("BF.RESERVE", "large", 0.01, 10_000_000)
    assert server.client.info("memory")["used_memory"] - before > 12_000_000
    assert server.client.memory_usage("large") > 12_000_000
    server.client.config_set("maxmemory", "20mb")
    with pytest.raises(redis.ResponseError, match="maxmemory"):
        server.run("BF.RESERVE", "second", 0.01, 10_000_000)
    server.client.config_set("maxmemory", "5mb")
    with pytest.raises(redis.ResponseError, match="maxmemory"):
        server.run("R.SETBIT", "r", 1, 1)
    assert server.run("BF.EXISTS", "large", 1) == 0


def test_every_key_is_declared(start):
    server = start()
    for command, keys in [
        ("CMS.MERGE d 2 a b WEIGHTS 1 2", "d a b"),
        ("R.BITOP NOT d a 5", "d a"),
        ("R64.BITOP OR d a b c", "d a b c"),
        ("R.CONTAINS a b ALL", "a b"),
        ("BF.MERGE d a b", "d a b"),
        ("RB.XOR d a b", "d a b"),
    ]:
        assert server.run(b"COMMAND", "getkeys", *command.split()) == keys.encode().split()
    server.run("ACL", "SETUSER", "app", "on", ">pass", "+@all", "~app:*")
    with pytest.raises(redis.exceptions.NoPermissionError):
        user = server.connect(username="app", password="pass")
        user.execute_command("R.BITOP", "OR", "app:d", "app:a", "other")


def test_a_wrong_number_of_arguments_aborts_a_transaction(server):
    with pytest.raises(redis.ResponseError, match="wrong number of arguments"):
        server.pipeline().set("x", 1).execute_command("BF.ADD", "b").execute()
    assert server.get("x") is None


def test_families_can_be_picked(start):
    server = start(load=["families", "roaring,topk"])
    assert server.run("RB.SETBIT", "k", 1, 1) == 0
    with pytest.raises(redis.ResponseError, match="unknown command"):
        server.run("BF.ADD", "b", 1)


def test_a_taken_name_is_skipped(start):
    server = start("--rename-command", "echo", "bf.card")
    assert "bf.card is skipped" in server.log()
    assert server.run("BF.CARD", "x") == b"x" and server.run("BF.ADD", "b", 1) == 1


def test_values_of_version_one_load(start, tmp_path):
    """`pinned/1.rdb` is what Redis 7.0 saved after `fill(run, 0)`."""
    pinned = ["--dir", tmp_path, "--dbfilename", "1.rdb"]
    (tmp_path / "1.rdb").write_bytes((Path(__file__).parent / "pinned/1.rdb").read_bytes())
    old, new = start(*pinned, "--logfile", "old.log"), start()
    fill(new.run, 0)
    assert sorted(old.client.keys()) == sorted(key.encode() for key in KEYS)
    assert fill(old.run, 200) == fill(new.run, 200)


def with_crc64(payload):
    crc = 0
    for byte in payload:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x95AC9329AC4BC9B5 * (crc & 1)
    return payload + struct.pack("<Q", crc)


def test_random_commands_and_damaged_payloads_leave_it_alive(start):
    server, rng = start("--rdbcompression", "no", "--maxmemory", "300mb"), random.Random(1)
    fill(server.run, 0, 30)
    dumps = {key: server.client.dump(key) for key in KEYS}
    names = [it.decode() for it in server.run(b"COMMAND", "list", "filterby", "module", "bitsift")]
    words = [*KEYS, 0, 1, 2, 3, -1, 0.5, "inf", 2**32 - 1, 2**63, "", "\0", "ITEMS", "NOT", "OR"]
    pipeline = server.client.pipeline(transaction=False)
    for key, dump in dumps.items():
        for _ in range(40):
            cut = rng.randrange(len(dump) - 10)
            pipeline.restore("cut", 0, with_crc64(dump[:cut] + dump[-10:-8]), replace=True)
            # Changed under a sound checksum, so that the reader itself meets the damage.
            body = bytearray(dump[dump.index(b"bitsift\0") : -17])
            body[rng.randrange(16, min(len(body), 120))] = rng.choice([0, 1, 127, 255])
            sealed = bytes(body) + struct.pack("<I", zlib.crc32(body))
            pipeline.execute_command("BITSIFT.LOAD", key, sealed, "REPLACE")
            family = [name for name in names if name.startswith((f"{key}.", f"ft.{key}"))]
            for name in rng.choices(family, k=8) + rng.choices(names, k=4):
                pipeline.execute_command(name, key, *rng.choices(words, k=rng.randrange(5)))
    replies = list(map(str, pipeline.execute(raise_on_error=False)))
    assert not any("bitsift failed" in reply for reply in replies)
    assert any("Bad data format" in reply for reply in replies) and server.client.ping()
