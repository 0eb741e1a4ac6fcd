"""The module in RedisBloom's place: against naive twins of its values, and its real files."""

import json
import os
import random
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
import redis
import twins
from samples import state
from servers import until
from twins import encoded, payload, stored

PLAIN = ["--rdbcompression", "no"]
needs_data = pytest.mark.skipif("BITSIFT_DATA" not in os.environ, reason="BITSIFT_DATA is not set")


def new_values(tag=""):
    """By key, a twin and the command that makes the same."""
    values = {
        "bf": (twins.Bloom(0.25, 10), "bf.reserve {} 0.25 10"),
        "equal": (twins.Bloom(0.01, 3, 1), "bf.reserve {} 0.01 3 EXPANSION 1"),
        "cf": (twins.Cuckoo(30), "cf.reserve {} 30"),
        "wide": (
            twins.Cuckoo(9, 3, 5, 2),
            "cf.reserve {} 9 BUCKETSIZE 3 MAXITERATIONS 5 EXPANSION 2",
        ),
        "fixed": (twins.Cuckoo(32, expansion=0), "cf.reserve {} 32 EXPANSION 0"),
        "cms": (twins.CountMin(20, 3), "cms.initbydim {} 20 3"),
        "topk": (twins.TopK(9, 30, 2), "topk.reserve {} 9 30 2 1"),
    }
    commands = [command.format(key + tag).split() for key, (_, command) in values.items()]
    return {key + tag: twin for key, (twin, _) in values.items()}, commands


def changes(values, seed):
    """Changes the twins, and returns the commands that do so, each with its reply."""
    rng, steps = random.Random(seed), []
    for key, twin in values.items():
        items = [b"item-%d" % rng.randrange(300) for _ in range(70)]
        pairs = [(item, rng.choice([1, 1, 2, 9])) for item in items]
        flat = [part for pair in pairs for part in pair]
        match twin:
            case twins.Bloom():
                steps.append((["bf.madd", key, *items], [twin.add(it) for it in items]))
            case twins.Cuckoo():
                steps.append((["cf.insert", key, "ITEMS", *items], [twin.add(it) for it in items]))
                steps += [(["cf.del", key, it], twin.remove(it)) for it in items[:25]]
                steps += [(["cf.count", key, it], twin.count(it)) for it in items[20:30]]
                twin.compact()
                steps.append((["cf.compact", key], b"OK"))
            case twins.CountMin():
                steps.append((["cms.incrby", key, *flat], [twin.add(*it) for it in pairs]))
            case _:
                steps.append((["topk.incrby", key, *flat], [twin.add(*it) for it in pairs]))
                steps.append((["topk.list", key, "WITHCOUNT"], twin.leaders()))
    return steps


def filled_values():
    values, _ = new_values()
    changes(values, 0)
    return values


def check(server, values, seed=None):
    """That the server goes on as the twins do, and stores their fields."""
    for command, reply in changes(values, seed) if seed else []:
        assert server.run(*command) == reply, command[:2]
    for key, twin in values.items():
        dump, expected = server.client.dump(key)[1:-10], stored(twin)
        if isinstance(twin, twins.TopK):
            # The first address in the heap carries the random state.
            at = expected.index(twin.fields()[5]) + 8
            dump = dump[:at] + bytes(8) + dump[at + 8 :]
        assert dump == expected, key


def resp(commands):
    return b"".join(part for it in commands for part in redis.Connection().pack_command(*it))


def later_commands(values):
    """What RedisBloom logs or replicates as it makes more values, and changes all."""
    more, commands = new_values("-later")
    values |= more | {"auto": twins.Bloom(0.01, 100), "auto-cf": twins.Cuckoo(1024)}
    return commands + [command for command, _ in changes(values, 1)]


@pytest.mark.parametrize("source", ["rdb", "restore", "preamble", "rewritten"])
def test_its_values_load_and_go_on_alike(start, source):
    is_logged = source in ("preamble", "rewritten")
    server, values = start(*PLAIN, *["--appendonly", "yes"] * is_logged), filled_values()
    snapshot = {key: stored(twin) for key, twin in values.items()}
    loads = [["restore", key, 0, payload(value)] for key, value in snapshot.items()]
    if source == "restore":
        assert all(server.run(*command) for command in loads)
    else:
        server.kill()
        if is_logged:
            loads = [it for it in loads if it[1] != "cf"]
            loads += [["CF.LOADCHUNK", "cf", *chunk] for chunk in values["cf"].chunks()]
            base = twins.rdb(snapshot) if source == "preamble" else resp(loads)
            next(server.folder.glob("appendonlydir/*.base.*")).write_bytes(base)
            log = next(server.folder.glob("appendonlydir/*.incr.aof"))
            log.write_bytes(resp(later_commands(values)))
        else:
            (server.folder / "dump.rdb").write_bytes(twins.rdb(snapshot))
        server.start()
    check(server, values, 2)
    assert server.client.copy("topk", "copy") and server.client.type("copy") == b"TopK-TYPE"
    assert all(server.client.memory_usage(key) > 100 for key in values)

    if is_logged:
        server.client.config_set("aof-use-rdb-preamble", "no")
        server.client.bgrewriteaof()
        until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
    else:
        server.client.save()
    expected = state(server)
    server.kill()
    server.start()
    assert state(server) == expected


def test_a_replica_follows_a_primary_that_has_redisbloom(start):
    values = filled_values()
    snapshot = twins.rdb({key: stored(twin) for key, twin in values.items()})
    with socket.create_server(("127.0.0.1", 0)) as primary:
        primary.settimeout(20)
        replica = start(*PLAIN, "--replicaof", "127.0.0.1", str(primary.getsockname()[1]))
        with primary.accept()[0] as link, link.makefile("rb") as lines:
            while (line := lines.readline().strip()) != b"PSYNC":
                assert line, "the replica has hung up"
                link.sendall({b"PING": b"+PONG\r\n", b"REPLCONF": b"+OK\r\n"}.get(line, b""))
            link.sendall(b"+FULLRESYNC %s 0\r\n$%d\r\n%s" % (b"a" * 40, len(snapshot), snapshot))
            link.sendall(resp([*later_commands(values), ["SET", "done", 1]]))
            until(lambda: replica.client.exists("done"))
            check(replica, values)
            replica.run("REPLICAOF", "NO", "ONE")
    check(replica, values, 2)


@pytest.mark.parametrize("layouts", [("bitsift", "redisbloom"), ("redisbloom", "bitsift")])
def test_a_replica_takes_its_primarys_layout_and_random_state(start, layouts):
    primary = start(load=["layout", layouts[0]])
    primary.run("topk.reserve", "chance", 5)
    primary.run("topk.add", "chance", *range(200))
    replica = start("--replicaof", "127.0.0.1", str(primary.port), load=["layout", layouts[1]])
    until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    values, _ = new_values()
    for command in later_commands(values):
        if command[1] not in new_values()[0]:
            primary.run(*command)
    primary.run("topk.add", "chance", *range(200))
    # The primary soon stops searching this filter for room, and replicates only what it did.
    primary.run("cf.reserve", "full", 500, "EXPANSION", 0, "MAXITERATIONS", 2000)
    assert -1 in primary.run("cf.insert", "full", "ITEMS", *range(3500))
    assert primary.client.wait(1, 20_000) == 1
    assert state(replica) == state(primary)
    assert primary.client.type("auto").startswith(b"bitsift") == (layouts[0] == "bitsift")


def test_the_log_of_an_earlier_release_makes_values_like_its_stored_ones(start):
    server = start("--appendonly", "yes")
    server.run("cms.initbydim", "old", 20, 3)
    server.run("cms.incrby", "old", "x", 1)
    server.client.bgrewriteaof()
    until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
    server.kill()
    commands = ["CMS.INITBYDIM new 20 3", "CMS.INCRBY new x 2", "CMS.MERGE new 2 new old"]
    next(server.folder.glob("appendonlydir/*.incr.aof")).write_bytes(resp(map(str.split, commands)))
    server.start()
    assert server.run("cms.query", "new", "x") == [3]


def test_the_log_of_an_earlier_release_with_no_snapshot_loses_no_item(start):
    server = start("--appendonly", "yes")
    server.kill()
    commands = [
        ["CF.RESERVE", "f", 1000, "EXPANSION", 0],
        ["CF.INSERT", "f", "ITEMS", *range(1000)],
    ]
    next(server.folder.glob("appendonlydir/*.incr.aof")).write_bytes(resp(commands))
    server.start()
    assert all(server.run("cf.mexists", "f", *range(1000)))


def test_a_client_chooses_no_layout_by_its_letter_case(start):
    server = start(*PLAIN, load=["layout", "redisbloom"])
    server.client.execute_command("bf.reservE", "f", 0.01, 100)
    assert server.client.type("f") == b"MBbloom--"


def test_its_sketches_merge_with_new_ones(start):
    server, twin = start(*PLAIN), twins.CountMin(20, 3)
    for key in ["empty", "own"]:
        server.run("cms.initbydim", key, 20, 3)
    server.run("cms.incrby", "own", "x", 1)
    server.client.expire("empty", 1000)
    twin.add(b"x", 5)
    server.client.restore("old", 0, payload(stored(twin)))
    server.run("cms.initbydim", "new", 20, 3)
    server.run("cms.incrby", "new", "x", 1, "y", 2)
    server.run("cms.merge", "empty", 3, "old", "new", "empty", "WEIGHTS", 1, 3, 1)
    twin.add(b"x", 3), twin.add(b"y", 6)
    check(server, {"empty": twin})
    assert server.client.ttl("empty") > 0
    with pytest.raises(redis.ResponseError, match="layout cannot be merged"):
        server.run("cms.merge", "new", 2, "old", "own")


def test_its_bloom_filters_merge_into_an_empty_one_of_ours(start):
    server, twin = start(*PLAIN), twins.Bloom(0.01, 100)
    twin.add(b"x")
    server.client.restore("old", 0, payload(stored(twin)))
    for key in ["empty", "own"]:
        server.run("bf.reserve", key, 0.01, 100)
    server.run("bf.merge", "empty", "old")
    check(server, {"empty": twin})
    server.run("bf.add", "own", "y")
    with pytest.raises(redis.ResponseError, match="only structures of the same size"):
        server.run("bf.merge", "own", "old")


def test_older_and_newer_encodings(start):
    server = start(*PLAIN)
    for encoding, flags in [(1, 0), (2, 0), (3, 4), (4, 4)]:
        twin, key = twins.Bloom(0.01, 10, flags=flags), f"bf{encoding}"
        changes({key: twin}, 0)
        server.client.restore(key, 0, payload(encoded(twin.name, encoding, twin.fields(encoding))))
        assert server.client.copy(key, f"copy-{key}")
        check(server, {f"copy-{key}": twin}, 1)
    sketch = twins.CountMin(20, 3)
    changes({"cms": sketch}, 0)
    for code in "BHIQ":
        *sizes, cells = sketch.fields(code)
        fields = [*sizes, struct.calcsize(code), cells]
        server.client.restore(code, 0, payload(encoded(sketch.name, 1, fields)))
        check(server, {code: sketch})
    for name, encoding, fields, reason in [
        ("MBbloomCF", 3, [1, 1, 0, bytes(2)], "early 32-bit hash"),
        ("MBbloom--", 0, [0, 1, 10, 0.01, 7, 9.6, bytes(12), 0], "not whole words"),
        ("CMSk-TYPE", 1, [1, 1, 2**32, 8, (2**32).to_bytes(8, "little")], "counts from 2^32"),
        ("TopK-TYPE", 1, [], "encoding 1 of RedisBloom's"),
    ]:
        with pytest.raises(redis.ResponseError, match="Bad data format"):
            server.client.restore("refused", 0, payload(encoded(name, encoding, fields)))
        assert reason in server.log()


def test_a_cuckoo_dump_is_redisblooms(server):
    twin = filled_values()["wide"]
    for chunk in twin.chunks():
        server.execute_command("cf.loadchunk", "cf", *chunk)
    cursors = [0, *(cursor for cursor, _ in twin.chunks())]
    dump = [server.execute_command("cf.scandump", "cf", cursor) for cursor in cursors]
    assert dump == [*twin.chunks(), [0, None]]
    huge = struct.pack("<4Q3H", 0, 2**40, 0, 1, 2, 20, 1)
    for key, cursor, chunk, refusal in [
        ("cf", 2, b"ab", "load chunk"),
        ("cf", cursors[-1] + 1, b"a", "load chunk"),
        ("new", 1, bytes(38), "Invalid header"),
        ("new", 1, huge, "Insufficient memory"),
    ]:
        with pytest.raises(redis.ResponseError, match=refusal):
            server.execute_command("cf.loadchunk", key, cursor, chunk)


def test_a_t_digest_stops_the_server_by_name(start):
    server = start()
    server.kill()
    (server.folder / "dump.rdb").write_bytes(twins.rdb({"t": encoded("TDIS-TYPE", 0, [100.0])}))
    subprocess.run(server.command, cwd=server.folder, capture_output=True, timeout=20)
    assert "no matching module type 'TDIS-TYPE'" in server.log()


USES = {
    "MBbloom--": ["bf.madd k 1 2 3 4 5", "bf.info k", "bf.merge k k"],
    "MBbloomCF": ["cf.insert k ITEMS 1 2 3 1 1", "cf.del k 1", "cf.compact k", "cf.scandump k 0"],
    "CMSk-TYPE": ["cms.incrby k 1 1", "cms.merge k 1 k"],
    "TopK-TYPE": ["topk.incrby k 1 900 2 1", "topk.list k", "topk.count k 1"],
}


def damage(server, values, rng):
    """No cut value loads. A changed one is refused, or can be used and stored again."""
    for name, value, changed in values:
        pipeline = server.client.pipeline(transaction=False)
        # The server reads on into the payload's last ten bytes, which could mend a later cut.
        for cut in rng.sample(range(len(value) - 10), 30):
            pipeline.restore("cut", 0, payload(value[:cut]))
        assert all(isinstance(it, redis.ResponseError) for it in pipeline.execute(False))
        for _ in range(40):
            at = min(rng.randrange(9, len(value)), rng.choice([len(value), rng.randrange(9, 60)]))
            byte = bytes([rng.choice([0, 1, 2, 5, 63, 128, 129, 195, 255])])
            changed.append(value[:at] + byte + value[at + 1 :])
        refusals = 0
        for damaged in changed:
            try:
                server.client.restore("k", 0, payload(damaged), replace=True)
            except redis.ResponseError:
                refusals += 1
                continue
            assert server.client.memory_usage("k") < 20_000
            for command in USES[name]:
                pipeline.execute_command(*command.split())
            assert "bitsift failed" not in str(pipeline.execute(False))
            server.client.restore("k", 0, server.client.dump("k"), replace=True)
        assert refusals > 0
    # The server itself reserves the length that a string claims, but never touches it.
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 100_000


def test_damaged_values_are_refused_or_harmless(start):
    values = []
    for twin in map(filled_values().get, ["bf", "wide", "cms", "topk"]):
        fields, extremes = twin.fields(), [0, 2**31, 2**32, 2**47, 2**64 - 1, float("nan"), b""]
        changed = [[*fields[:at], it, *fields[at + 1 :]] for at in range(12) for it in extremes]
        changed = [encoded(twin.name, twin.encoding, it) for it in changed]
        values.append((twin.name, stored(twin), changed))
    damage(start(), values, random.Random(1))


@pytest.fixture
def real(start, tmp_path):
    """A server that has started from a file of RedisBloom's, and that file's folder."""
    info = start().client.info("server")
    if info["redis_version"].startswith("7.0"):
        pytest.skip("Redis 7.0 reads neither file")
    name = "valkey-9" if "valkey_version" in info else "redis-8"
    folder = Path(os.environ["BITSIFT_DATA"]) / "redisbloom-dumps" / name
    shutil.copy(folder / "dump.rdb", tmp_path)
    return start("--dir", tmp_path, "--enable-debug-command", "local"), folder


@needs_data
def test_real_files_keep_their_answers(real):
    server, folder = real
    for _ in range(2):
        for command, expected in json.loads((folder / "answers.json").read_text()):
            reply = server.run(*command.split())
            assert json.loads(json.dumps(reply, default=bytes.decode)) == expected, command[:30]
        server.run("DEBUG", "RELOAD")
    file, values = (folder / "dump.rdb").read_bytes(), []
    for key in ["grown", "fixed", "cuckoo", "cms", "topk"]:
        value = server.client.dump(key)[1:-10]
        # A Top-K has addresses of RedisBloom's, which are not kept.
        assert key == "topk" or key.encode() + value in file, f"RedisBloom stored {key} otherwise"
        values.append((server.client.type(key).decode(), value, []))
    damage(server, values, random.Random(2))


@needs_data
def test_the_same_commands_make_the_filters_of_real_files(start, real):
    loaded, new = real[0], start(load=["layout", "redisbloom"])
    count = loaded.run("bf.card", "fixed")
    items = [f"k{n}" for n in range(count)]
    new.run("bf.madd", "grown", *items)
    new.run(
        "bf.insert", "fixed", "CAPACITY", 2 * count, "ERROR", 0.001, "NONSCALING", "ITEMS", *items
    )
    new.run("cf.insert", "cuckoo", "CAPACITY", 512, "ITEMS", *items, "k1", "k1")
    new.run("cf.del", "cuckoo", "k2")
    for key in ["grown", "fixed", "cuckoo"]:
        assert new.client.dump(key) == loaded.client.dump(key), key
