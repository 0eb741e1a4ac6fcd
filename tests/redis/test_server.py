"""What the server does with values: persistence, replication, expiry and digests."""

import random
import struct
import zlib

import pytest
import redis
from samples import KEYS, fill, state, stored_bytes, with_crc64
from servers import until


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


REWRITES = [
    *(f"{r}.BITOP {how} d d a" for r in ["R", "R64"] for how in ["OR", "AND", "XOR", "DIFF1"]),
    *(f"R.{rest}" for rest in ["BITOP NOT d d", "BITOP ONE d a a", "DIFF d d a", "CLEAR d"]),
    *(f"R.{rest}" for rest in ["SETINTARRAY d 1", "SETBITARRAY d 01", "OPTIMIZE d"]),
    *(f"RB.{how} d a d" for how in ["AND", "OR", "XOR"]),
    "BF.MERGE d d a",
    "CMS.MERGE d 2 d a",
]


def test_a_changed_value_keeps_its_expiry_everywhere(start):
    primary = start("--appendonly", "yes", "--appendfsync", "always")
    replica = start("--replicaof", "127.0.0.1", str(primary.port))
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    makers = {"BF": "BF.ADD {} x", "CMS": "CMS.INITBYDIM {} 9 2", "R64": "R64.SETBIT {} 1 1"}
    moment, keys = 2**42, []
    for number, command in enumerate(REWRITES):
        names = {"d": f"d{number}", "a": f"a{number}"}
        for name in names.values():
            primary.run(*makers.get(command.split(".")[0], "R.SETBIT {} 1 1").format(name).split())
        primary.client.pexpireat(names["d"], moment)
        primary.run(*(names.get(word, word) for word in command.split()))
        keys.append(names["d"])
    for family in ["BF", "CF"]:
        primary.run(f"{family}.ADD", f"{family}-source", "x")
        cursor = 0
        while (reply := primary.run(f"{family}.SCANDUMP", f"{family}-source", cursor))[0]:
            cursor = reply[0]
            primary.run(f"{family}.LOADCHUNK", family, *reply)
            if cursor == 1:
                primary.client.pexpireat(family, moment)
        keys.append(family)
    assert primary.client.wait(1, 10_000) == 1

    def expiries(server):
        return {key: server.client.pexpiretime(key) for key in keys}

    assert expiries(primary) == expiries(replica) == dict.fromkeys(keys, moment)
    primary.kill()
    primary.start()
    assert expiries(primary) == dict.fromkeys(keys, moment)


def test_a_key_that_lost_its_expiry_in_a_stored_aof_does_not_vanish(start):
    server = start("--appendonly", "yes")
    server.kill()
    with next(server.folder.glob("appendonlydir/*.incr.aof")).open("ab") as aof:
        for command in ["R.SETBIT d 7 1", "PEXPIREAT d 1000", "R.BITOP OR d d a"]:
            aof.writelines(redis.Connection().pack_command(*command.split()))
    server.start()
    assert server.run("R.GETINTARRAY", "d") == [7]


def test_digests_follow_the_content(start):
    primary = start("--enable-debug-command", "local")
    replica = start(
        "--enable-debug-command", "local", "--replicaof", "127.0.0.1", str(primary.port)
    )
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")

    def digests(server, keys=KEYS):
        return server.run("DEBUG", "DIGEST-VALUE", *keys)

    fill(primary.run, 0)
    before = digests(primary)
    fill(primary.run, 400)
    after = digests(primary)
    assert len({*before, *after}) == 2 * len(KEYS)
    assert primary.client.wait(1, 10_000) == 1
    primary.run("DEBUG", "RELOAD")
    assert digests(primary) == digests(replica) == after

    for family in ["R", "R64"]:
        for count in [100, 10_000]:
            primary.client.delete("runs", "listed")
            primary.run(f"{family}.SETRANGE", "runs", 0, count)
            primary.run(f"{family}.SETINTARRAY", "listed", *range(count))
            assert primary.client.dump("runs") != primary.client.dump("listed")
            assert digests(primary, ["runs"]) == digests(primary, ["listed"])


def test_a_wrong_number_of_arguments_aborts_a_transaction(server):
    with pytest.raises(redis.ResponseError, match="wrong number of arguments"):
        server.pipeline().set("x", 1).execute_command("BF.ADD", "b").execute()
    assert server.get("x") is None


def test_random_commands_and_damaged_payloads_leave_it_alive(start):
    server, rng = start("--rdbcompression", "no", "--maxmemory", "300mb"), random.Random(1)
    fill(server.run, 0, 30)
    dumps = {key: server.client.dump(key) for key in KEYS}
    names = sorted(server.commands())
    words = [*KEYS, 0, 1, 2, 3, -1, 0.5, "inf", 2**32 - 1, 2**63, "", "\0", "ITEMS", "NOT", "OR"]
    pipeline = server.client.pipeline(transaction=False)
    for key, dump in dumps.items():
        for _ in range(40):
            cut = rng.randrange(len(dump) - 10)
            pipeline.restore("cut", 0, with_crc64(dump[:cut] + dump[-10:-8]), replace=True)
            # Changed under a sound checksum, so that the reader itself meets the damage.
            body = bytearray(stored_bytes(dump)[:-4])
            body[rng.randrange(16, min(len(body), 120))] = rng.choice([0, 1, 127, 255])
            sealed = bytes(body) + struct.pack("<I", zlib.crc32(body))
            pipeline.execute_command("BITSIFT.LOAD", key, sealed, "REPLACE")
            family = [name for name in names if name.startswith((f"{key}.", f"ft.{key}"))]
            for name in rng.choices(family, k=8) + rng.choices(names, k=4):
                pipeline.execute_command(name, key, *rng.choices(words, k=rng.randrange(5)))
    replies = list(map(str, pipeline.execute(raise_on_error=False)))
    assert not any("bitsift failed" in reply for reply in replies)
    assert any("Bad data format" in reply for reply in replies) and server.client.ping()
