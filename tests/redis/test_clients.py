"""redis-py's own calls, in both protocols, and structures from elsewhere."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import redis
from redis.commands.search.suggestion import Suggestion
from servers import ROOT


@pytest.fixture(params=[2, 3])
def client(request, start):
    return start().connect(request.param, decode_responses=True)


def fact(info, attribute, name):
    return info[name] if isinstance(info, dict) else getattr(info, attribute)


def move(family, source, target):
    cursor = 0
    while (reply := family.scandump(source, cursor))[0]:
        cursor, chunk = reply
        family.loadchunk(target, cursor, chunk)


def test_filters(client):
    bf, cf = client.bf(), client.cf()
    assert bf.create("b", 0.001, 50, expansion=4) and cf.create("c", 50, bucket_size=4)
    items = [f"item\0{n}" for n in range(300)]
    assert sum(bf.madd("b", *items)) == bf.card("b") > 295
    assert bf.insert("fixed", ["a", "a"], capacity=9, error=0.01, noScale=True) == [1, 0]
    assert (bf.add("b", items[0]), bf.exists("b", items[1]), bf.exists("none", 1)) == (0, 1, 0)
    assert fact(bf.info("b"), "capacity", "Capacity") == 1050
    assert cf.insert("c", items) == [1] * 300 and cf.insertnx("c", items[:1]) == [0]
    assert (cf.add("c", "x"), cf.add("c", "x"), cf.addnx("c", "x")) == (1, 1, 0)
    assert (cf.delete("c", "x"), cf.count("c", "x")) == (1, 1)
    assert fact(cf.info("c"), "deletedNum", "Number of items deleted") == 1
    for family, key in [(bf, "b"), (cf, "c")]:
        move(family, key, key + "2")
        assert all(family.mexists(key + "2", *items))


def test_sketches_and_suggestions(client):
    cms, topk, ft = client.cms(), client.topk(), client.ft()
    assert cms.initbydim("a", 2000, 7) and cms.initbyprob("b", 0.001, 0.01)
    assert cms.incrby("a", ["x", "y"], [5, 2]) == [5, 2]
    assert cms.merge("b", 2, ["a", "a"], [2, 1]) and cms.query("b", "x", "z") == [15, 0]
    assert fact(cms.info("b"), "count", "count") == 21
    assert topk.reserve("t", 2, 50, 4, 0.9) and topk.add("t", "a") == [None]
    assert topk.incrby("t", ["b", "c"], [5, 9]) == [None, "a"]
    assert topk.list("t", withcount=True) == ["c", 9, "b", 5]
    assert topk.query("t", "a", "b") == [0, 1]
    assert float(fact(topk.info("t"), "decay", "decay")) == 0.9
    assert ft.sugadd("s", Suggestion("Oslo", 2, "NO"), Suggestion("Osaka", 3)) == 2
    found = ft.sugget("s", "oz", fuzzy=True, with_scores=True, with_payloads=True)
    found = [(it.string, it.score, it.payload) for it in found]
    assert found == [("Osaka", 3, None), ("Oslo", 2, "NO")]
    assert (ft.sugdel("s", "Oslo"), ft.suglen("s")) == (1, 1)


def test_replies_follow_the_protocol(start):
    server = start()
    for protocol, capacity, added in [(2, [100], 1), (3, {b"Capacity": 100}, True)]:
        run = server.connect(protocol).execute_command
        reply = run("bf.add", protocol, "x")
        assert (reply, type(reply)) == (added, type(added))
        assert run("bf.info", protocol, "capacity") == capacity
    server.run("R64.SETBIT", "wide", 2**64 - 1, 1)
    assert int(server.run("R64.MAX", "wide")) == 2**64 - 1


@pytest.mark.skipif("BITSIFT_DATA" not in os.environ, reason="BITSIFT_DATA is not set")
@pytest.mark.parametrize("name", ["fixed", "grown"])
def test_redisbloom_dumps_keep_their_answers(server, name):
    path = Path(os.environ["BITSIFT_DATA"]) / "redisbloom-dumps" / f"{name}.json"
    dump, bf = json.loads(path.read_text()), server.bf()
    for cursor, chunk in dump["chunks"]:
        bf.loadchunk("loaded", cursor, bytes.fromhex(chunk))
    server.restore("f", 0, server.dump("loaded"))
    assert all(bf.mexists("f", *(f"in{n}" for n in range(dump["added"]))))
    found = bf.mexists("f", *(f"out{n}" for n in range(5000)))
    assert [n for n, hit in enumerate(found) if hit] == dump["false_positives"]


def test_files_built_offline_load(server):
    def load(kind):
        command = [ROOT / "target/debug/bitsift", "build", kind, "-o", "-"]
        built = subprocess.run(command, input=b"7\n70\n7\n", capture_output=True, check=True)
        return server.execute_command("BITSIFT.LOAD", "k", built.stdout, "REPLACE")

    for kind, command, expected in [
        ("bitmap", "R.GETINTARRAY k", [7, 70]),
        ("bloom", "BF.MEXISTS k 7 8", [1, 0]),
        ("scalable", "BF.MADD k 7 8", [0, 1]),
        ("cuckoo", "CF.COUNT k 7", 2),
        ("count-min", "CMS.QUERY k 7", [2]),
        ("words", "FT.SUGGET k 7", [b"7", b"70"]),
    ]:
        load(kind)
        assert server.execute_command(*command.split()) == expected
    with pytest.raises(redis.ResponseError, match="this is no bitmap"):
        load("fuse")
