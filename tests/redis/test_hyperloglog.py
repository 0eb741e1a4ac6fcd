"""HyperLogLog strings go both ways between bitsift and the server, sparse and dense."""

import json

import pytest
from command import bitsift

COUNTS = [0, 1, 300, 1500, 50_000]


def keys(start, stop):
    return [f"visitor {number}" for number in range(start, stop)]


def lines(start, stop):
    return "".join(f"{key}\n" for key in keys(start, stop))


def estimate(path):
    return json.loads(bitsift("info", path, "--json"))["count"]


def registers(server, key):
    return server.execute_command("PFDEBUG", "GETREG", key)


@pytest.mark.parametrize("count", COUNTS)
def test_the_server_adds_to_and_merges_our_string(server, tmp_path, count):
    path = tmp_path / "hll"
    bitsift("build", "hll", "-o", path, "--format", "redis", input=lines(0, count))
    server.set("ours", path.read_bytes())
    server.pfadd("theirs", *keys(0, count))
    assert server.pfcount("ours") == server.pfcount("theirs") == estimate(path)

    server.pfadd("ours", *keys(count, count + 100))
    server.pfadd("more", *keys(count, count + 100))
    server.pfmerge("theirs", "more")
    assert registers(server, "ours") == registers(server, "theirs")


@pytest.mark.parametrize("count", COUNTS)
def test_we_read_and_change_the_servers_string(server, tmp_path, count):
    path = tmp_path / "hll"
    server.pfadd("theirs", *keys(0, count))
    path.write_bytes(server.get("theirs"))
    assert estimate(path) == server.pfcount("theirs")

    bitsift("add", path, input=lines(count, count + 100))
    server.pfadd("theirs", *keys(count, count + 100))
    server.set("ours", path.read_bytes())
    assert registers(server, "ours") == registers(server, "theirs")
