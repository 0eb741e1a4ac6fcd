"""Values that an earlier bitsift stored. The files of `pinned/` are never made again."""

import shutil
import struct
from pathlib import Path

import pytest
from samples import KEYS, fill

# Hashes take another path for each range of lengths.
ITEMS = [bytes((7 * n + at) % 251 for at in range(n)) for n in [*range(40), *range(40, 1200, 23)]]
COUNTS = list(range(1, len(ITEMS) + 1))
# An array, a bitset and a run.
MEMBERS = [3, 900, *range(1 << 16, (1 << 16) + 10_000, 2), *range(1 << 20, (1 << 20) + 500)]
WIDE_MEMBERS = [*MEMBERS, 1 << 40, 2**63 - 1]


def fill_second(run):
    pairs = [part for pair in zip(ITEMS, COUNTS, strict=True) for part in pair]
    run("BF.INSERT", "bf", "CAPACITY", 10, "ERROR", 0.0001, "ITEMS", *ITEMS)
    # The header of an empty filter of RedisBloom's, with 4,096 bits and 10 probes.
    header = struct.pack("<QIIIQQQddIQB", 0, 1, 5, 2, 512, 4096, 0, 0.001, 14.4, 10, 280, 0)
    run("BF.LOADCHUNK", "redisbloom", 1, header)
    run("BF.MADD", "redisbloom", *ITEMS)
    run("CF.INSERT", "cf", "CAPACITY", 20, "ITEMS", *ITEMS * 3)
    run("CF.LOADCHUNK", "arriving", *run("CF.SCANDUMP", "cf", 0))
    run("CF.LOADCHUNK", "arriving", 101, run("CF.SCANDUMP", "cf", 1)[1][:100])
    run("CMS.INITBYDIM", "cms", 500, 5)
    run("CMS.INCRBY", "cms", *pairs)
    run("TOPK.RESERVE", "topk", 3, 500, 5, 0.9)
    run("TOPK.INCRBY", "topk", *pairs)
    for family, members in [("R", MEMBERS), ("R64", WIDE_MEMBERS)]:
        run(f"{family}.SETINTARRAY", family.lower(), *members)
        run(f"{family}.OPTIMIZE", family.lower())
    run("FT.SUGADD", "sug", "École", 2.5, "PAYLOAD", "p")
    run("FT.SUGADD", "sug", "écrou", 1)


@pytest.fixture
def pinned(start, tmp_path):
    def pinned(name):
        shutil.copy(Path(__file__).parent / "pinned" / name, tmp_path)
        return start("--dir", tmp_path, "--dbfilename", name, "--logfile", "pinned.log")

    return pinned


def test_the_first_file_goes_on_as_new_values_do(start, pinned):
    """Redis 7.0 saved it after `fill(run, 0)`."""
    old, new = pinned("1.rdb"), start()
    fill(new.run, 0)
    assert sorted(old.client.keys()) == sorted(key.encode() for key in KEYS)
    assert fill(old.run, 200) == fill(new.run, 200)


def test_the_second_file_has_every_item(pinned):
    """Redis 7.0 saved it after `fill_second(run)`."""
    run = pinned("2.rdb").run
    run("CF.LOADCHUNK", "arriving", *run("CF.SCANDUMP", "cf", 101))
    are_whole = {
        "bf": all(run("BF.MEXISTS", "bf", *ITEMS)),
        "redisbloom": all(run("BF.MEXISTS", "redisbloom", *ITEMS)),
        "cf": all(run("CF.COUNT", "cf", item) >= 3 for item in ITEMS),
        "arriving": all(run("CF.COUNT", "arriving", item) >= 3 for item in ITEMS),
        "cms": run("CMS.QUERY", "cms", *ITEMS) == COUNTS,
        "topk cells": run("TOPK.COUNT", "topk", *ITEMS) == COUNTS,
        "topk list": run("topk.list", "topk") == ITEMS[:-4:-1],
        "r": run("R.GETINTARRAY", "r") == MEMBERS,
        "r64": run("R64.GETINTARRAY", "r64") == WIDE_MEMBERS,
        "sug": run("ft.sugget", "sug", "ÉC", "WITHSCORES", "WITHPAYLOADS")
        == ["École".encode(), b"2.5", b"p", "écrou".encode(), b"1", None],
    }
    assert [name for name, is_whole in are_whole.items() if not is_whole] == []


def fill_third(run):
    """Under `layout redisbloom`."""
    pairs = [part for pair in zip(ITEMS, COUNTS, strict=True) for part in pair]
    # The header of an empty filter with the 32-bit hash, and a power of two of bits.
    header = struct.pack("<QIIIQQQddIQB", 0, 1, 0, 2, 64, 512, 0, 0.001, 14.4, 10, 35, 9)
    run("BF.LOADCHUNK", "early", 1, header)
    run("BF.MADD", "early", *ITEMS)
    run("CF.INSERT", "cf", "CAPACITY", 64, "ITEMS", *ITEMS)
    run("CMS.INITBYDIM", "cms", 300, 5)
    run("CMS.INCRBY", "cms", *pairs)
    run("TOPK.RESERVE", "topk", 3, 100, 3, 0.9)
    run("TOPK.INCRBY", "topk", *pairs[-20:])


def test_the_third_file_has_every_item(start):
    """Redis 7.0 rewrote its AOF, with no preamble, after `fill_third(run)`."""
    server = start("--appendonly", "yes")
    server.kill()
    base = next(server.folder.glob("appendonlydir/*.base.*"))
    shutil.copy(Path(__file__).parent / "pinned" / "3.aof", base)
    server.start()
    run = server.run
    assert all(run("BF.MEXISTS", "early", *ITEMS)) and all(run("CF.MEXISTS", "cf", *ITEMS))
    assert run("CMS.QUERY", "cms", *ITEMS) == COUNTS
    assert run("topk.list", "topk") == ITEMS[:-4:-1]
    assert run("TOPK.COUNT", "topk", *ITEMS[-3:]) == COUNTS[-3:]
