"""The same messages go to bitsift and to PostgreSQL, which must answer alike."""

import struct

import pytest
from wire import (
    BINARY,
    FLUSH,
    SYNC,
    TEXT,
    Wire,
    bind,
    close,
    describe,
    execute,
    message,
    parse,
    query,
    startup,
    transcript,
)

FIVE = "SELECT id, country FROM events WHERE id < 5 ORDER BY id"
MANY = "SELECT id FROM events ORDER BY id"
BELOW = "SELECT count(*) AS n FROM events WHERE id < $1"
MISSING = "SELECT id FROM nowhere"
# It is well formed, and fails only on a row.
FAILING = "SELECT CAST(country AS bigint) AS n FROM events"
BEGIN, COMMIT, ROLLBACK = query("BEGIN"), query("COMMIT"), query("ROLLBACK")


def queries(*statements):
    return [query(it) for it in statements]


def whole(sql):
    return [parse(sql), bind(), describe("P"), execute()]


SIMPLE = {
    "rows": queries(FIVE),
    "no rows": queries("SELECT id FROM events WHERE id < 0"),
    "every type": queries("SELECT * FROM kinds ORDER BY flag"),
    "one name twice": queries("SELECT id, id FROM events WHERE id = 1"),
    "nothing": queries("", " ; ;", "-- only a comment", "/* and; this */"),
    "several statements": queries(f"{FIVE}; SET application_name = 'a;b';; {FIVE};"),
    "semicolons in quotes": queries("""SELECT ';' AS "a;b" -- ;\n; /* ; */ SELECT 'it''s' AS c"""),
    "dollar quotes": queries("SELECT $$a;'b$$ AS a"),
    "an error ends the message": queries(f"{FIVE}; {MISSING}; {FIVE}", FIVE),
    "a parameter without a value": queries(BELOW),
    "bad UTF-8": [message("Q", b"SELECT '\xff' AS a\0"), query(FIVE)],
}

EXTENDED = {
    "unnamed": [*whole(FIVE), SYNC],
    "binary": [parse(FIVE), bind(results=[BINARY]), describe("P"), execute(), SYNC],
    "a format a column": [
        parse(FIVE),
        bind(results=[BINARY, TEXT]),
        describe("P"),
        execute(),
        SYNC,
    ],
    "every type in binary": [
        *[parse("SELECT * FROM kinds ORDER BY flag"), describe("S"), bind(results=[BINARY])],
        *[describe("P"), execute(), SYNC],
    ],
    "named, run again": [
        *[parse(BELOW, "s"), describe("S", "s"), SYNC],
        *[bind(b"7", statement="s"), execute(), bind(b"9", statement="s"), execute(), SYNC],
        *[bind(None, statement="s"), execute(), SYNC],
    ],
    "narrow integers": [
        *[parse(BELOW, types=[21]), describe("S"), bind(b"\0\7", formats=[BINARY]), execute()],
        *[parse(BELOW, types=[23]), bind(b"\0\0\1\0", formats=[BINARY]), execute(), SYNC],
    ],
    "an inferred type in binary": [
        *[parse(BELOW), bind(struct.pack("!q", 12), formats=[BINARY]), execute(), SYNC],
    ],
    "inferred types": [
        parse(
            "SELECT id FROM events WHERE country = $1 AND amount > $2 AND ts BETWEEN $3 AND $4"
            " AND id IN ($5, $6) LIMIT $7"
        ),
        *[describe("S"), SYNC],
    ],
    "a parameter twice, out of order": [
        parse("SELECT id FROM events WHERE id > $2 AND id < $1 AND id <> $2 + 2 ORDER BY id"),
        *[bind(b"9", b"4"), execute(), SYNC],
    ],
    "a parameter stays text": [
        parse("SELECT count(*) AS n, '$1' AS same FROM events WHERE country = $1"),
        *[bind(b"x' OR 'a' = 'a"), execute(), SYNC],
    ],
    "empty": [parse(""), describe("S"), bind(), describe("P"), execute(), SYNC],
    "no result": [*whole("SET application_name = 'x'"), describe("S"), SYNC],
    "SHOW": [*whole("SHOW TimeZone"), describe("S"), SYNC],
    "a pipeline": [*whole(FIVE) * 50, SYNC, SYNC],
    "an error skips to Sync": [*whole(FIVE), *whole(MISSING), *whole(FIVE), SYNC, query(FIVE)],
    "an error in a row": [parse(FAILING), bind(), execute(), *whole(FIVE), SYNC, query(FIVE)],
    "two statements in one": [parse(f"{FIVE}; {FIVE}"), SYNC],
    "a name taken": [parse(FIVE, "s"), parse(FIVE, "s"), SYNC],
    "unknown names": [
        *[bind(statement="s"), SYNC, execute("p"), SYNC],
        *[describe("S", "s"), SYNC, describe("P", "p"), SYNC],
        *[close("S", "s"), close("P", "p"), SYNC],
    ],
    "closed": [parse(FIVE, "s"), close("S", "s"), bind(statement="s"), SYNC],
    "too few or many values": [
        *[parse(BELOW, "s"), bind(statement="s"), execute(), SYNC],
        *[bind(b"1", b"2", statement="s"), execute(), SYNC],
    ],
    "too many formats": [parse(FIVE), bind(results=[TEXT] * 3), execute(), SYNC],
    "a bad value": [parse(BELOW, types=[20]), bind(b"seven"), execute(), SYNC],
    "a long binary value": [
        *[parse(BELOW, types=[20]), bind(bytes(9), formats=[BINARY]), execute(), SYNC],
    ],
    "DEALLOCATE": [
        *[parse(FIVE, "a"), parse(FIVE, "b"), SYNC, query("DEALLOCATE a")],
        *[bind(statement="a"), SYNC, bind(statement="b"), SYNC, query("DEALLOCATE a")],
        *[query("DEALLOCATE ALL"), bind(statement="b"), SYNC],
    ],
    "DISCARD": [
        *[parse(FIVE, "a"), SYNC, query("SET TimeZone = 'Asia/Tokyo'"), query("DISCARD ALL")],
        *[bind(statement="a"), SYNC, query("SHOW TimeZone")],
    ],
}

PORTALS = {
    "row limits": [parse(FIVE), bind(), *[execute(rows=2)] * 4, SYNC],
    "limits across batches": [parse(MANY), bind(), *[execute(rows=3001)] * 4, SYNC],
    "the rest": [parse(MANY), bind(), execute(rows=1), execute(), SYNC],
    "Sync ends a portal": [
        parse(FIVE),
        bind(portal="p"),
        execute("p", 2),
        SYNC,
        execute("p"),
        SYNC,
    ],
    "a transaction keeps it": [
        *[BEGIN, parse(FIVE), bind(portal="p"), execute("p", 2), SYNC, query(FIVE)],
        *[execute("p", 2), SYNC, COMMIT, execute("p"), SYNC],
    ],
    "two in turns": [
        *[parse(MANY, "s"), bind(statement="s", portal="a"), bind(statement="s", portal="b")],
        *[execute("a", 3), execute("b", 2), execute("a", 1), close("P", "a"), execute("b", 1)],
        *[execute("a", 1), SYNC],
    ],
    "a name taken": [parse(FIVE), bind(portal="p"), bind(portal="p"), SYNC],
    "cursor": queries(
        *["BEGIN", f"DECLARE c NO SCROLL CURSOR FOR {FIVE}", "FETCH 2 FROM c", "FETCH c"],
        *["FETCH FORWARD 1 IN c", "FETCH ALL FROM c", "FETCH NEXT FROM c", "CLOSE c", "FETCH c"],
    ),
    "MOVE": queries("BEGIN", f"DECLARE c CURSOR FOR {FIVE}", "MOVE 3 IN c", "FETCH ALL c"),
    "a cursor needs a transaction": queries(f"DECLARE c CURSOR FOR {FIVE}"),
    "COMMIT ends a cursor": queries("BEGIN", f"DECLARE c CURSOR FOR {FIVE}", "COMMIT", "FETCH c"),
    "WITH HOLD": queries(f"DECLARE c CURSOR WITH HOLD FOR {FIVE}", "FETCH 2 c", "CLOSE ALL"),
    "a cursor with a parameter": [
        *[BEGIN, parse(f'DECLARE "C d" CURSOR FOR {BELOW}'), bind(b"7"), execute(), SYNC],
        *[describe("P", "C d"), SYNC, parse('FETCH 5 FROM "C d"'), bind(results=[BINARY])],
        *[describe("P"), execute(), SYNC],
    ],
}

SESSIONS = {
    "transactions": queries(
        *["BEGIN", FIVE, "COMMIT", "START TRANSACTION READ ONLY", "ROLLBACK", "begin work", "END"],
        *["BEGIN ISOLATION LEVEL READ COMMITTED", "BEGIN", "ABORT", "COMMIT", "ROLLBACK"],
    ),
    "a failed transaction": [
        *queries("BEGIN", MISSING, FIVE, "SHOW TimeZone"),
        *[*whole(FIVE), SYNC, COMMIT, query(FIVE)],
    ],
    "savepoints": queries(
        *["SAVEPOINT a", "BEGIN", "SAVEPOINT a", MISSING, "ROLLBACK TO SAVEPOINT a", FIVE],
        *["RELEASE a", "ROLLBACK TO a", "ROLLBACK"],
    ),
    "settings": queries(
        *["SET application_name TO 'Sales'", "SHOW application_name", "RESET application_name"],
        *["SHOW application_name", "SET extra_float_digits = 3", "SHOW extra_float_digits"],
        *["SET client_encoding = 'UTF8'", "SHOW client_encoding", "SET DateStyle = 'ISO'"],
        *["SHOW datestyle", "SHOW standard_conforming_strings", "SHOW integer_datetimes"],
        *["SHOW TRANSACTION ISOLATION LEVEL", "SET search_path = public", "RESET ALL"],
    ),
    "unknown settings": queries("SHOW nothing", "SET nothing = 1", "SET TimeZone = 'Mars/Base'"),
    "zones": queries(
        *["SET TIME ZONE 'Europe/Oslo'", "SHOW TIME ZONE", "SELECT max(instant) AS a FROM kinds"],
        *["SET SESSION timezone TO DEFAULT", "SELECT max(instant) AS a FROM kinds"],
    ),
    "ROLLBACK undoes SET": queries(
        "BEGIN", "SET TimeZone = 'Asia/Tokyo'", "ROLLBACK", "SELECT max(instant) AS a FROM kinds"
    ),
    "SET LOCAL": queries(
        *["BEGIN", "SET LOCAL TimeZone = 'Asia/Tokyo'", "SHOW TimeZone", "COMMIT", "SHOW TimeZone"]
    ),
}

GROUPS = {"simple": SIMPLE, "extended": EXTENDED, "portals": PORTALS, "sessions": SESSIONS}
CASES = {f"{group}: {name}": it for group, cases in GROUPS.items() for name, it in cases.items()}


def settled(replies):
    """Without the Parse and Bind just before an error, which bitsift may find a step later."""
    kept = []
    for reply in replies:
        while reply[0] == "E" and kept and kept[-1][0] in "12":
            kept.pop()
        kept.append(reply)
    return kept


@pytest.mark.parametrize("case", CASES)
def test_the_replies_are_those_of_postgres(server, postgres, case):
    expected = transcript(postgres, *CASES[case])
    assert expected[-1][0] == "Z"
    assert settled(transcript(server, *CASES[case])) == settled(expected)


@pytest.mark.parametrize(
    "sql",
    [
        "SELEC 1",
        "SELECT 'open",
        "SELECT id FROM events WHERE",
        MISSING,
        "SELECT nothing FROM events",
        "SELECT nothing(id) FROM events",
        "SELECT id FROM events a, events b",
        "SELECT country, count(*) FROM events",
        "SELECT id + 9223372036854775807 FROM events",
        "SELECT (SELECT id FROM events)",
        FAILING,
    ],
)
def test_an_error_has_the_code_that_postgres_gives(server, postgres, sql):
    ours, theirs = (dict(transcript(it, query(sql)))["E"] for it in (server, postgres))
    assert ours == theirs


def test_what_bitsift_lacks_is_named(server):
    with Wire(server).log_in() as wire:
        assert ("E", "0A000") in wire.ask(query("CREATE TABLE a (b bigint)"))
        assert "CREATE" in wire.error["M"]


@pytest.mark.parametrize(
    "sql",
    [
        "SET client_encoding = 'LATIN1'",
        "SET DateStyle = 'German'",
        "SET standard_conforming_strings = off",
        "BEGIN ISOLATION LEVEL SERIALIZABLE",
        "BEGIN ISOLATION LEVEL REPEATABLE READ",
        f"BEGIN; DECLARE c CURSOR FOR {FIVE}; FETCH 2 c; FETCH BACKWARD 1 c",
    ],
)
def test_a_promise_that_would_not_be_kept_is_refused(server, sql):
    assert "E" in dict(transcript(server, query(sql)))


def test_flush_sends_what_is_waiting(either):
    with Wire(either).log_in() as wire:
        wire.send(parse(FIVE), bind(), execute(rows=1), FLUSH)
        assert [kind for kind, _ in wire.replies("s")] == [*"12Ds"]


def test_an_error_is_sent_before_sync(either):
    with Wire(either).log_in() as wire:
        wire.send(parse(MISSING), describe("S"), FLUSH)
        assert wire.replies("E")[-1] == ("E", "42P01")


def test_messages_may_come_a_byte_at_a_time(either):
    with Wire(either).log_in() as wire:
        for byte in b"".join([parse(BELOW), bind(b"3"), execute(), SYNC]):
            wire.send(bytes([byte]))
        assert wire.rows() == [[b"3"]]


def test_settings_are_reported_at_the_start_and_when_they_change(either):
    with Wire(either).log_in(TimeZone="Asia/Tokyo", application_name="sales") as wire:
        expected = {"TimeZone": "Asia/Tokyo", "application_name": "sales", "DateStyle": "ISO, MDY"}
        expected |= {"client_encoding": "UTF8", "server_encoding": "UTF8"}
        expected |= {"integer_datetimes": "on", "standard_conforming_strings": "on"}
        assert expected.items() <= wire.settings.items()
        assert wire.rows(query("SELECT max(instant) FROM kinds")) == [[b"2025-03-04 14:06:07+09"]]
        wire.rows(query("SET TimeZone = 'Europe/Oslo'"))
        assert wire.settings["TimeZone"] == "Europe/Oslo"
        assert wire.rows(query("SELECT version()"))[0][0].startswith(b"PostgreSQL ")
        with Wire(either).log_in() as other:
            assert other.rows(query("SHOW TimeZone")) == [[b"UTC"]]


def test_settings_may_come_as_options(either):
    with Wire(either).log_in(options="-c TimeZone=Asia/Tokyo") as wire:
        assert wire.rows(query("SHOW TimeZone")) == [[b"Asia/Tokyo"]]


def test_a_newer_client_is_told_the_version(server):
    with Wire(server) as wire:
        wire.send(startup(version=3 << 16 | 9))
        assert [wire.read()[0], wire.read()[0]] == ["v", "R"]


def test_encryption_that_is_not_offered_is_declined(server):
    with Wire(server) as wire:
        for request in (80877104, 80877103):
            wire.send(struct.pack("!ii", 8, request))
            assert wire.input.read(1) == b"N"
        wire.log_in()
