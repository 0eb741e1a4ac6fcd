"""What the server knows of each command's keys, and so what an ACL allows."""

import pytest
import redis
from servers import cluster_options, until

# `d` is written, and `s` and `t` are read. The name of a key that is both is `x`.
BITMAPS = """SETBIT x 1 1; GETBIT s 1; GETBITS s 1 2; CLEARBITS d 1; SETINTARRAY d 1;
    APPENDINTARRAY d 1; DELETEINTARRAY d 1; GETINTARRAY s; RANGEINTARRAY s 0 1; SETRANGE d 0 1;
    SETFULL d; OPTIMIZE d; SETBITARRAY d 01; GETBITARRAY s; BITCOUNT s; BITPOS s 1; MIN s; MAX s;
    CLEAR d; DIFF d s t; BITOP OR d s t s; BITOP NOT d s; BITOP not d s 5; CONTAINS s t ALL;
    JACCARD s t"""
EXAMPLES = {
    "BF": """RESERVE d 0.1 9; ADD d 1; MADD d 1 2; INSERT d ITEMS 1; EXISTS s 1; MEXISTS s 1 2;
        CARD s; INFO s; DEBUG s; SCANDUMP s 0; LOADCHUNK d 1 0; MERGE d s t""",
    "CF": """RESERVE d 9; ADD d 1; ADDNX d 1; INSERT d ITEMS 1; INSERTNX d ITEMS 1; EXISTS s 1;
        MEXISTS s 1 2; COUNT s 1; DEL d 1; COMPACT d; INFO s; DEBUG s; SCANDUMP s 0;
        LOADCHUNK d 1 0""",
    "CMS": """INITBYDIM d 9 2; INITBYPROB d 0.1 0.1; INCRBY x 1 1; QUERY s 1; INFO s;
        MERGE d 2 s t WEIGHTS 1 2; MERGE d +2 s t""",
    "TOPK": "RESERVE d 1; ADD x 1; INCRBY x 1 1; QUERY s 1; COUNT s 1; LIST s; INFO s",
    "R": BITMAPS + "; STAT s",
    "R64": BITMAPS,
    "RB": "SETBIT x 1 1; GETBIT s 1; BITCOUNT s; AND d s t; OR d s; XOR d s t",
    "FT": "SUGADD d a 1; SUGGET s a; SUGDEL d a; SUGLEN s",
    "BITSIFT": "LOAD d 0 REPLACE",
}
COMMANDS = [f"{prefix}.{it.strip()}" for prefix, text in EXAMPLES.items() for it in text.split(";")]


def keys_of(command):
    return [word for word in command.split() if word in {"d", "s", "t", "x"}]


def touching_only(keys):
    return {command for command in COMMANDS if set(keys_of(command)) <= set(keys)}


def allowed(server, *rules):
    server.run("ACL", "SETUSER", "app", "reset", "on", ">pass", *rules)
    pipeline = server.connect(username="app", password="pass").pipeline(transaction=False)
    for command in COMMANDS:
        pipeline.execute_command(*command.lower().split())
    replies = zip(COMMANDS, pipeline.execute(raise_on_error=False), strict=True)
    return {
        it for it, reply in replies if not isinstance(reply, redis.exceptions.NoPermissionError)
    }


def test_every_key_is_declared_with_its_use(start):
    server = start()
    assert {command.split()[0].lower() for command in COMMANDS} == server.commands()
    for command in COMMANDS:
        keys = [key.encode() for key in keys_of(command)]
        assert server.run(b"COMMAND", "getkeys", *command.split()) == keys, command
        declared = server.run(b"COMMAND", "getkeysandflags", *command.split())
        assert [key for key, _ in declared] == keys, command
        for key, flags in declared:
            assert (b"RO" in flags, b"access" in flags) == (key in b"st", key in b"stx"), command


def test_key_permissions_tell_reading_from_writing(start):
    server = start()
    assert allowed(server, "+@all", "%R~*") == touching_only("st")
    assert allowed(server, "+@all", "%W~*") == touching_only("d")
    assert allowed(server, "+@all", "%W~d", "%R~s") == touching_only("ds")
    assert allowed(server, "+@all", "%W~d", "%R~[st]", "~x") == set(COMMANDS)
    assert allowed(server, "+@all", "%R~d", "%W~[st]") == set()


def test_categories_hold_their_commands(start):
    server = start()
    if server.client.info("server")["redis_version"].startswith("7.0."):
        pytest.skip("Redis 7.0 puts no module's command in a category")
    assert allowed(server, "~*", "+@read") == touching_only("st")
    assert allowed(server, "~*", "+@write") == set(COMMANDS) - touching_only("st")
    for family, prefix in [("bloom", "BF"), ("cms", "CMS"), ("roaring", "R"), ("suggest", "FT")]:
        assert allowed(server, "~*", f"+@{family}") == {c for c in COMMANDS if c.startswith(prefix)}


def test_a_cluster_routes_by_every_key(start):
    server = start(*cluster_options())
    server.run("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    until(server.is_cluster_up)
    pipeline = server.client.pipeline(transaction=False)
    for command in COMMANDS:
        pipeline.execute_command(*command.lower().split())
    replies = zip(COMMANDS, pipeline.execute(raise_on_error=False), strict=True)
    crossing = {
        it for it, reply in replies if isinstance(reply, redis.exceptions.ClusterCrossSlotError)
    }
    assert crossing == {command for command in COMMANDS if len(keys_of(command)) > 1}
    assert server.run("R.BITOP", "NOT", "{a}d", "{a}s", 5) == 6
