"""How the server counts and frees the memory of values."""

import random

import pytest
import redis
from servers import until


def scattered(bits, count):
    rng = random.Random(1)
    return [rng.getrandbits(bits) for _ in range(count)]


def batches(command, items, size=1000):
    return [[*command.split(), *items[at : at + size]] for at in range(0, len(items), size)]


WORDS = [f"{n:x}" for n in scattered(40, 10_000)]
# The commands that make the key `k`.
VALUES = {
    "bloom": [["BF.RESERVE", "k", 0.01, 800_000]],
    "grown bloom": [["BF.RESERVE", "k", 1e-9, 50], *batches("BF.MADD k", range(30_000))],
    "cuckoo": [["CF.RESERVE", "k", 800_000]],
    "cuckoo with repeats": batches("CF.INSERT k ITEMS", WORDS * 3),
    "count-min": [["CMS.INITBYDIM", "k", 32768, 4]],
    "wide top-k": [["TOPK.RESERVE", "k", 10, 30_000, 5, 0.9]],
    "long top-k": [["TOPK.RESERVE", "k", 9000, 9000, 3, 0.9], *batches("TOPK.ADD k", WORDS)],
    "sparse bitmap": batches("R.APPENDINTARRAY k", scattered(32, 30_000)),
    "bitmap of arrays": [["R.SETBIT", "k", n, 1] for n in scattered(26, 20_000)],
    "dense bitmap": [["R.SETBITARRAY", "k", "01" * 2_000_000]],
    "full bitmap": [["R.SETFULL", "k"]],
    "sparse r64": batches("R64.APPENDINTARRAY k", scattered(64, 10_000)),
    "ascending r64": [["R64.SETBIT", "k", n << 32, 1] for n in range(10_000)],
    "suggestions": [["FT.SUGADD", "k", word, 1, "PAYLOAD", "p"] for word in WORDS],
}


def make(server, commands, key="k"):
    pipeline = server.client.pipeline(transaction=False)
    for name, _, *arguments in commands:
        pipeline.execute_command(name, key, *arguments)
    pipeline.execute()


def used(server):
    return server.client.info("memory")["used_memory"]


def test_memory_usage_is_what_deleting_the_key_frees(start):
    server = start("--latency-tracking", "no", "--lazyfree-lazy-user-del", "no")
    shares = {}
    for name, commands in VALUES.items():
        make(server, commands)
        server.client.copy("k", "copy")
        for key in ["k", "copy"]:
            # One transaction, so that no buffer of the server's is resized in between.
            steps = server.client.pipeline().memory_usage(key).info("memory")
            claimed, before, _, after = steps.delete(key).info("memory").execute()
            shares[name, key] = claimed / (before["used_memory"] - after["used_memory"])
    assert {name: share for name, share in shares.items() if not 0.9 < share < 1.1} == {}


@pytest.mark.parametrize(
    "name",
    ["bloom", "cuckoo", "count-min", "long top-k", "full bitmap", "sparse r64", "suggestions"],
)
def test_lazy_eviction_takes_no_more_keys_than_it_must(start, name):
    server = start("--maxmemory-policy", "allkeys-lru", "--lazyfree-lazy-eviction", "yes")
    make(server, VALUES[name])
    dump, size = server.client.dump("k"), server.client.memory_usage("k")
    server.client.config_set("maxmemory", used(server) + 10 * size)
    counts = []
    for number in range(40):
        server.client.restore(number, 0, dump)
        counts.append(server.client.dbsize())
    assert server.client.info("stats")["evicted_keys"] > 0
    assert min(counts[15:]) >= max(counts) - 3 >= 5
    assert server.client.info("memory")["lazyfreed_objects"] == 0


def test_a_value_that_can_never_fit_evicts_nothing(start):
    server = start("--maxmemory", "40mb", "--maxmemory-policy", "allkeys-lru")
    server.client.set("other", 1)
    # 34 MiB, which the allocator rounds up to 40.
    with pytest.raises(redis.ResponseError, match="maxmemory"):
        server.run("BF.RESERVE", "k", 0.01, 26_000_000)
    assert server.client.keys() == [b"other"]


def test_only_large_values_are_freed_on_another_thread(start):
    server = start(
        "--lazyfree-lazy-expire", "yes", "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"
    )

    def lazily_freed():
        until(lambda: server.client.info("memory")["lazyfree_pending_objects"] == 0)
        return server.client.info("memory")["lazyfreed_objects"]

    for name in ["bloom", "cuckoo", "count-min", "wide top-k", "dense bitmap"]:
        make(server, VALUES[name])
        server.client.unlink("k")
    assert lazily_freed() == 0
    large = [VALUES[name] for name in ["long top-k", "full bitmap", "sparse r64", "suggestions"]]
    for commands in [*large, [["BF.RESERVE", "k", 0.01, 40_000_000]]]:
        make(server, commands)
        server.client.copy("k", "expiring")
        server.client.unlink("k")
        server.client.pexpire("expiring", 1)
        until(lambda: not server.client.exists("expiring"))
    until(lambda: lazily_freed() == 10)
    assert used(server) < 10_000_000
