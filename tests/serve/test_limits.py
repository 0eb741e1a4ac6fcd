"""Cancellation, limits, slow and broken clients, and the server's end."""

import contextlib
import select
import signal
import socket
import struct
import threading
from pathlib import Path
from random import Random

import psycopg
import pytest
import serve_soak
from command import BITSIFT
from wire import (
    BINARY,
    PATIENCE,
    SYNC,
    Wire,
    bind,
    close,
    describe,
    execute,
    is_alive,
    message,
    parse,
    query,
    startup,
    until,
)

# Neither would end for hours. The first says nothing until then.
SILENT = "SELECT max(a.id + b.id + c.id) FROM events a, events b, events c"
ENDLESS = "SELECT a.id, b.country, c.ts FROM events a, events b, events c"
ONE = query("SELECT 1")


def cancel(server, key):
    with Wire(server) as wire:
        wire.send(message("", struct.pack("!i", 80877102), key))
        assert wire.rest() == []


def ticks(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def wait_until_busy(server):
    before = ticks(server)
    until(lambda: ticks(server) > before + 5)


def wait_until_idle(server):
    seen = []
    until(lambda: seen.append(ticks(server)) or seen[-10:] == seen[-1:] * 10)


def test_only_the_right_key_cancels(start, warehouse):
    server = start(warehouse)
    with Wire(server).log_in() as wire, Wire(server).log_in() as other:
        assert wire.key[4:] != other.key[4:]
        wire.send(query(SILENT))
        wait_until_busy(server)
        for key in [wire.key[:4] + other.key[4:], other.key, bytes(8)]:
            cancel(server, key)
        wait_until_busy(server)
        # A request that finds no statement is not kept for the next.
        assert other.rows(ONE) == [[b"1"]]
        cancel(server, wire.key)
        assert wire.replies()[-2:] == [("E", "57014"), ("Z", "I")]
        assert wire.rows(ONE) == [[b"1"]]
        wait_until_idle(server)


def test_a_stream_of_rows_can_be_cancelled(either):
    with Wire(either).log_in() as wire:
        wire.send(parse(ENDLESS), bind(), execute(), SYNC)
        wire.replies("D")
        cancel(either, wire.key)
        assert wire.replies()[-2:] == [("E", "57014"), ("Z", "I")]
        assert wire.rows(ONE) == [[b"1"]]


def test_a_statement_ends_when_its_client_has_gone(start, warehouse):
    server = start(warehouse)
    for sql in (SILENT, ENDLESS):
        with Wire(server).log_in() as wire:
            wire.send(query(sql))
            wait_until_busy(server) if sql == SILENT else wire.replies("D")
        wait_until_idle(server)
    assert is_alive(server)


def test_short_statements_pass_long_ones(start, warehouse):
    server = start(warehouse, "--threads", "2")
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Wire(server).log_in()).send(query(SILENT))
        wait_until_busy(server)
        with server.connect() as connection:
            sql = "SELECT country, sum(id) FROM events WHERE amount >= 0 GROUP BY 1"
            assert sum(it[1] for it in connection.execute(sql)) == sum(range(10_000))


def test_clients_that_do_not_read_hold_little_and_hinder_nobody(start, warehouse):
    server = start(warehouse, "--threads", "2")
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(server).log_in()) for _ in range(4)]
        before = server.usage()["memory"]
        for wire in wires:
            wire.send(query(ENDLESS))
            wire.replies("D")
        wait_until_idle(server)
        assert server.usage()["memory"] < before + 32 * len(wires)
        assert is_alive(server)
        assert len(wires[0].input.read(12 << 20)) == 12 << 20


def test_the_statement_timeout(start, warehouse):
    with start(warehouse, "--statement-timeout", "0.5").connect() as connection:
        # A client cannot lift the server's limit.
        for lift in ["SELECT 1", "SET statement_timeout = 0", "SET statement_timeout = '1h'"]:
            with contextlib.suppress(psycopg.Error):
                connection.execute(lift)
            with pytest.raises(psycopg.errors.QueryCanceled, match="timeout"):
                connection.execute(SILENT)


def test_a_client_may_set_a_shorter_timeout(either):
    with either.connect() as connection, pytest.raises(psycopg.errors.QueryCanceled):
        connection.execute("SET statement_timeout = 100")
        connection.execute(SILENT)


def test_the_timeout_frees_the_place_of_a_client_that_does_not_read(start, warehouse):
    server = start(warehouse, "--statement-timeout", "2", "--max-connections", "1")
    with Wire(server).log_in() as wire:
        wire.send(query(f"SELECT repeat('a', 1000) FROM ({ENDLESS})"))
        until(lambda: admits(server))


def admits(server):
    try:
        server.connect().close()
    except psycopg.OperationalError:
        return False
    return True


def test_the_most_connections(start, warehouse):
    server = start(warehouse, "--max-connections", "2")
    with Wire(server).log_in() as first:
        with Wire(server).log_in():
            with pytest.raises(psycopg.OperationalError, match="too many clients"):
                server.connect()
            # A full server still takes a request to cancel.
            first.send(query(SILENT))
            wait_until_busy(server)
            cancel(server, first.key)
            assert ("E", "57014") in first.replies()
        until(lambda: admits(server))


def test_the_most_cursors_and_statements_of_a_connection(start, warehouse):
    with Wire(start(warehouse, "--max-message", "1M")).log_in() as wire:
        for n in range(101):
            replies = wire.ask(query(f"DECLARE c{n} CURSOR WITH HOLD FOR FROM events"))
            assert dict(replies).get("E") == ("54000" if n == 100 else None)
        for n in range(3):
            replies = wire.ask(parse(f"SELECT '{'a' * 900_000}' AS a", f"s{n}"), SYNC)
            assert dict(replies).get("E") == ("54000" if n == 2 else None)
        wire.rows(query("DISCARD ALL; DECLARE c CURSOR WITH HOLD FOR FROM events"))


def test_the_longest_message(start, warehouse):
    server = start(warehouse, "--max-message", "1M")
    with Wire(server).log_in() as wire:
        assert wire.rows(query(f"SELECT length('{'a' * 1_000_000}')")) == [[b"1000000"]]
        # The length alone is enough to refuse it.
        wire.send(b"Q" + struct.pack("!i", 1_100_000))
        assert [kind for kind, _ in wire.rest()] == ["E"]
        assert str(1 << 20) in wire.error["M"]
    assert is_alive(server)


def test_a_stranger_may_send_only_short_messages(start, warehouse):
    server = start(warehouse, "--login-timeout", "1000")
    with Wire(server) as first, Wire(server) as second:
        first.send(struct.pack("!ii", 1 << 20, 3 << 16))
        second.offer()
        second.send(b"p" + struct.pack("!i", 1 << 20))
        assert {kind for kind, _ in first.rest() + second.rest()} <= {"E"}


def test_the_time_to_log_in(start, warehouse):
    server = start(warehouse, "--login-timeout", "1")
    with Wire(server).log_in() as inside, Wire(server) as silent, Wire(server) as slow:
        # Each byte comes in good time, but not the whole.
        with contextlib.suppress(ConnectionError):
            for byte in startup(application_name="a" * 200)[:-1]:
                slow.send(bytes([byte]))
                if select.select([slow.socket], [], [], 0.1)[0]:
                    break
            else:
                pytest.fail("the server is still waiting")
        assert {kind for kind, _ in silent.rest() + slow.rest()} <= {"E"}
        assert inside.rows(ONE) == [[b"1"]]


@pytest.mark.parametrize(
    "broken",
    [
        b"Q\0\0\0\0",
        b"Q\0\0\0\3",
        b"Q\xff\xff\xff\xff",
        b"Q\x7f\xff\xff\xff",
        message("?"),
        message("Q"),
        message("Q", b"SELECT 1"),
        message("P", "", "SELECT 1", b"\x7f\xff"),
        message("B", "", "", b"\0\0\0\1\x7f\xff\xff\xff"),
        message("B", "", "", b"\0\0\0\1\xff\xff\xff\xf0\0\0"),
        message("D"),
        message("D", b"X\0"),
        message("E", ""),
        message("C"),
    ],
)
def test_a_malformed_message_is_an_error(either, broken):
    with Wire(either).log_in() as bystander, Wire(either).log_in() as wire:
        replies = wire.ask(parse("SELECT 1"), SYNC) and wire.ask(broken, SYNC)
        assert not replies or replies[0][0] == "E"
        assert bystander.rows(ONE) == [[b"1"]]


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        new = rng.choice([b"", b"\0", b"\xff\xff", b"\x7f\xff\xff\xff", b"\x80", rng.randbytes(1)])
        # Most changes keep the length, so that they get past the framing.
        data[at : at + (len(new) if rng.random() < 0.8 else rng.randint(0, 4))] = new
    return bytes(data)


def test_random_damage_ends_only_its_own_connection(start, warehouse):
    server, rng = start(warehouse), Random(3)
    values = {
        1700: struct.pack("!hhHhhh", 2, 0, 0, 2, 12, 5000),
        1016: struct.pack("!iiiiiiq", 1, 0, 20, 1, 1, 8, 7),
        1186: struct.pack("!qii", 1, 2, 3),
        1184: struct.pack("!q", 1),
        1082: struct.pack("!i", 1),
    }
    talk = [
        parse("SELECT $1, $2, $3, $4, $5", "s", [*values]),
        describe("S", "s"),
        bind(*values.values(), statement="s", portal="p", formats=[BINARY]),
        execute("p", 1),
        close("P", "p"),
        SYNC,
        query("BEGIN; SET TimeZone = 'UTC'; DECLARE c CURSOR FOR FROM kinds; FETCH 1 FROM c"),
    ]
    with Wire(server).log_in() as bystander:
        assert len(bystander.rows(*talk)) == 1 and len(bystander.rows()) == 1
        before = server.usage()["descriptors"]
        for turn in range(400):
            with Wire(server) as wire, contextlib.suppress(ConnectionError):
                if turn % 8 == 0:
                    wire.send(mutated(rng, startup()))
                elif turn % 8 == 1:
                    wire.send(mutated(rng, wire.proof(*wire.offer())[0]))
                else:
                    at = rng.choice([2, 2, *range(len(talk))])
                    wire.log_in().send(*talk[:at], mutated(rng, talk[at]), *talk[at + 1 :])
                with contextlib.suppress(OSError):
                    wire.socket.shutdown(socket.SHUT_WR)
                wire.input.read()
        assert bystander.rows(query("FETCH c"))
        until(lambda: server.usage()["descriptors"] <= before)


def test_deep_nesting_fits_in_the_stack_of_a_connection(connection):
    assert connection.execute(f"SELECT {'(' * 250}1{')' * 250}").fetchone() == (1,)
    assert connection.execute(f"SELECT id{' + id' * 990} FROM events WHERE id = 1").fetchone() == (
        991,
    )
    for sql in [
        f"SELECT {'(' * 50_000}1{')' * 50_000}",
        f"{'FROM (' * 5000}FROM kinds{')' * 5000}",
    ]:
        with pytest.raises(psycopg.DatabaseError) as raised:
            connection.execute(sql)
        assert raised.value.sqlstate


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_a_running_statement_end(start, warehouse, number):
    server = start(warehouse)
    with Wire(server).log_in() as idle, Wire(server).log_in() as busy:
        # More than the sockets hold, so it cannot end before it is read.
        busy.send(query("SELECT repeat('a', 3000) FROM events; SELECT 'too late'"))
        busy.replies("D")
        server.process.send_signal(number)
        assert idle.rest() == [("E", "57P01")]
        assert server.process.poll() is None and not admits(server)
        replies = busy.rest()
        assert [kind for kind, _ in replies].count("D") == 9_999
        assert replies[-2:] == [("C", "SELECT 10000"), ("E", "57P01")]
    assert server.process.wait(PATIENCE) == 0


def test_a_second_signal_ends_the_server_at_once(start, warehouse):
    server = start(warehouse)
    with Wire(server).log_in() as wire:
        wire.send(query(SILENT))
        wait_until_busy(server)
        server.process.terminate()
        until(lambda: not admits(server))
        server.process.terminate()
        assert server.process.wait(PATIENCE) != 0


def test_a_short_soak(tmp_path):
    outcome = serve_soak.soak(BITSIFT, tmp_path, seconds=4, clients=8, rows=2000)
    assert outcome.answers and outcome.commits and outcome.killed


def test_the_soak_notices_growth():
    level = [{"descriptors": 100 + n % 7} for n in range(600)]
    leaking = [{"descriptors": 100 + n // 10} for n in range(600)]
    assert not serve_soak.grown(level) and serve_soak.grown(leaking) == ["descriptors"]


def test_a_long_script_can_be_stopped_between_its_statements(start, warehouse):
    with start(warehouse, "--statement-timeout", "0").connect() as connection:
        script = "SELECT 1; SET a.b = 1;" + "SELECT count(*) FROM range(100000000);" * 100_000
        threading.Timer(0.5, connection.cancel).start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute(script)


def test_a_client_may_limit_its_silence_inside_a_transaction(either):
    with Wire(either).log_in() as wire:
        wire.send(query("SET idle_in_transaction_session_timeout = 50; BEGIN"))
        wire.replies()
        assert wire.rest() in ([], [("E", "25P03")])
