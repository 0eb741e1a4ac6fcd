"""How long one command of 100,000 items blocks the server, on the values that make it slowest."""

from collections.abc import Iterator
from typing import Any

import redis
from report import Report

COUNT = 100_000
# A name, the commands that make the value, and those to measure.
Case = tuple[str, list[list[Any]], list[list[Any]]]


def items(batch: int) -> range:
    return range(batch * COUNT, (batch + 1) * COUNT)


def pairs(count: int) -> list[int]:
    return [part for item in items(0) for part in (item, count)]


def filters() -> Iterator[Case]:
    batches: list[list[Any]]
    for settings in [
        "0.01 1",
        "0.01 25 EXPANSION 1",
        "0.01 2000 EXPANSION 1",
        "1e-9 10000000",
        "0.01 20000 EXPANSION 32768",
    ]:
        batches = [["BF.MADD", "k", *items(0)], ["BF.MEXISTS", "k", *items(1)]]
        yield settings, [["BF.RESERVE", "k", *settings.split()]], batches
    for settings in [
        "4",
        "1000 EXPANSION 0",
        "100000 EXPANSION 0 BUCKETSIZE 1 MAXITERATIONS 65535",
        "1000 EXPANSION 0 BUCKETSIZE 255 MAXITERATIONS 65535",
        "1000 BUCKETSIZE 255 MAXITERATIONS 65535",
    ]:
        batches = [
            ["CF.INSERT", "k", "ITEMS", *items(0)],
            ["CF.INSERTNX", "k", "ITEMS", *items(1)],
            ["CF.INSERT", "k", "ITEMS", *[7] * COUNT],
            ["CF.MEXISTS", "k", *items(2)],
            ["CF.COMPACT", "k"],
        ]
        yield settings, [["CF.RESERVE", "k", *settings.split()]], batches
    batches = [["CF.INSERT", "k", "ITEMS", *items(batch)] for batch in range(12)]
    yield "1000000 EXPANSION 0", [["CF.RESERVE", "k", 1_000_000, "EXPANSION", 0]], batches


def compaction() -> Iterator[Case]:
    """Over a tenth of the items are deleted, at which RedisBloom's layout moves the others up."""
    makers: list[list[Any]] = [["CF.RESERVE", "k", 1 << 18]]
    makers += [["CF.INSERT", "k", "ITEMS", *items(batch)] for batch in range(80)]
    deleting = "for item = 0, ARGV[1] - 1 do redis.call('CF.DEL', KEYS[1], item) end"
    makers.append(["EVAL", deleting, 1, "k", 80 * COUNT // 11])
    yield "8 million items", makers, [["CF.DEL", "k", 80 * COUNT - 1]]


def sketches() -> Iterator[Case]:
    batches: list[list[Any]]
    for width, depth in [(10, 1024), (10, 250), (100_000, 62)]:
        batches = [["CMS.INCRBY", "k", *pairs(1)], ["CMS.QUERY", "k", *items(0)]]
        batches.append(["CMS.MERGE", "k", COUNT, *["k"] * COUNT])
        yield f"{width} {depth}", [["CMS.INITBYDIM", "k", width, depth]], batches
    for settings in [
        "100000 8 7 1",
        "100000 10000 64 0.999",
        "100000 10000 39 0.999",
        "100000 10000 17 0.999",
    ]:
        batches = [["TOPK.ADD", "k", *items(1)], ["TOPK.INCRBY", "k", *pairs(100)]]
        batches += [["TOPK.INCRBY", "k", *pairs(100_000)], ["TOPK.COUNT", "k", *items(0)]]
        yield settings, [["TOPK.RESERVE", "k", *settings.split()]], [*batches, ["TOPK.LIST", "k"]]


def bitmaps() -> Iterator[Case]:
    for family, bits in [("R", 32), ("R64", 63)]:
        scattered = [item * 0x9E3779B97F4A7C15 % 2**bits for item in items(0)]
        names = ["APPENDINTARRAY", "GETBITS", "CLEARBITS", "SETINTARRAY", "DELETEINTARRAY"]
        yield "scattered", [], [[f"{family}.{name}", "k", *scattered] for name in names]
        sources = ["k"] * COUNT
        batches = [[f"{family}.BITOP", it, "d", *sources] for it in ["AND", "OR", "XOR", "ONE"]]
        yield "100,000 sources", [[f"{family}.SETINTARRAY", "k", *scattered[:5]]], batches


def measure(report: Report, client: Any, layout: str) -> None:
    """The server times each command. One that it refuses or cuts short is marked."""
    client.config_set("slowlog-log-slower-than", 0)
    client.config_set("slowlog-max-len", 1)
    longest = 0.0
    for name, makers, batches in [
        *filters(),
        *compaction(),
        *sketches(),
        *(bitmaps() if layout == "bitsift" else []),
    ]:
        client.flushall()
        for maker in makers:
            client.execute_command(*maker)
        for batch in batches:
            try:
                reply = client.execute_command(*batch)
                last = reply[-1] if reply and isinstance(reply, list) else None
                is_cut = isinstance(last, redis.ResponseError)
                outcome = f", cut at {len(reply)}" if is_cut else ""
            except redis.ResponseError:
                outcome = ", refused"
            milliseconds = client.slowlog_get(1)[0]["duration"] / 1000
            command = " ".join(batch[:2]) if "BITOP" in batch[0] else batch[0]
            report.figure(f"{command} on {name}{outcome}", milliseconds, "ms")
            longest = max(longest, milliseconds)
    report.figure(f"the longest batch, in {layout}'s layout", longest, "ms")
