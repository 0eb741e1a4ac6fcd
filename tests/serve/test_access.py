"""Who gets in, and what SQL can reach from there."""

import os
import ssl
import struct
import subprocess

import loopback
import psycopg
import pytest
from command import BITSIFT, bitsift
from serve_processes import PASSWORD
from wire import SYNC, Wire, bind, execute, is_alive, message, parse, query, startup

SECRET = "swordfish"
READS = [
    "FROM '{}'",
    'FROM "{}"',
    "FROM read_csv('{}')",
    "FROM read_parquet('{}')",
    "FROM read_json('{}')",
    "FROM read_xlsx('{}')",
    "SELECT * FROM countries WHERE code IN (FROM '{}')",
    "SELECT * FROM countries WHERE code NOT IN (SELECT word FROM '{}')",
    "SELECT (SELECT max(word) FROM '{}')",
    "SELECT * FROM countries WHERE EXISTS (FROM '{}' WHERE word > code)",
    "SELECT * FROM countries, LATERAL (SELECT word, code FROM '{}')",
    "SELECT * FROM countries LEFT JOIN '{}' ON true",
    "WITH a AS (WITH b AS (FROM '{}') FROM b) FROM a",
    "WITH RECURSIVE a(w) AS (SELECT 'a' UNION SELECT word FROM a, '{}') FROM a",
    "SELECT code FROM countries UNION ALL FROM '{}'",
    "SELECT count(*) FILTER (WHERE code IN (FROM '{}')) FROM countries",
    "SELECT code FROM countries ORDER BY (SELECT max(word) FROM '{}')",
    "SELECT * FROM countries WHERE code <<= '10.0.0.0/8' OR name IN (FROM '{}')",
    "PIVOT '{}' ON word USING count(*)",
    "DESCRIBE '{}'",
    "SUMMARIZE FROM '{}'",
    "EXPLAIN FROM '{}'",
    "EXPLAIN ANALYZE FROM '{}'",
    "BEGIN; DECLARE c CURSOR FOR FROM '{}'; FETCH c",
    "INSERT INTO countries (code) FROM '{}'",
    "DELETE FROM countries WHERE code IN (FROM '{}')",
    "UPDATE countries SET name = word FROM '{}'",
    "DELETE FROM '{}'",
    "COPY countries TO '{}'",
    "COPY (SELECT 1) TO '{}'",
]


def test_sql_reaches_only_the_served_tables(start, folder, tmp_path):
    (secret := tmp_path / "secret.csv").write_text(f"word\n{SECRET}\n")
    (tmp_path / "keys.txt").write_text("NO\n")
    bitsift("index", secret, "-o", tmp_path / "secret.sift")
    files = {it: it.read_bytes() for it in tmp_path.rglob("*") if it.is_file()}
    places = [secret, tmp_path / "secret.sift", tmp_path / "keys.txt", tmp_path / "*.csv"]
    # The answer does not tell which files exist.
    places += [tmp_path / "absent.csv", folder / ".." / "secret.csv", "../secret.csv"]
    with (
        loopback.Server(lambda _: loopback.Reply(secret.read_bytes())) as web,
        Wire(start(folder, "--write")).log_in() as wire,
    ):
        wrong = {}
        for place in [*places, f"{web.url}/secret.csv"]:
            for sql in (it.format(place) for it in READS):
                replies = wire.ask(query(sql))
                # A quoted name may be a missing table's.
                codes = {"42501"} | ({"42P01"} if '"' in sql else set())
                if dict(replies).get("E") not in codes or SECRET in f"{replies}{wire.error}":
                    wrong[sql] = replies, wire.error["M"]
                wire.ask(query("ROLLBACK"))
        assert not wrong
        for sql in ["FROM read_csv($1)", "FROM countries WHERE code IN (FROM $1)"]:
            assert "E" in dict(wire.ask(parse(sql), bind(bytes(secret)), execute(), SYNC))
        assert not web.requests
    assert files == {it: it.read_bytes() for it in tmp_path.rglob("*") if it.is_file()}


def test_a_table_given_by_name_is_served_and_its_neighbours_are_not(start, warehouse):
    server = start(warehouse / "events.sift", "--table", f"lands={warehouse}/countries.sift")
    with server.connect() as connection:
        sql = "SELECT count(*) FROM t JOIN lands ON code = country"
        assert connection.execute(sql).fetchone() == (6000,)
        with pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("FROM kinds")


def test_any_user_gets_in_with_the_password_and_none_without(start, warehouse):
    server = start(warehouse)
    server.connect(user="åse", dbname="anything", require_auth="scram-sha-256").close()
    for wrong in ["wrong-guess", PASSWORD[:-1], PASSWORD + " ", PASSWORD.upper()]:
        with pytest.raises(psycopg.OperationalError, match="password"):
            server.connect(password=wrong)
    server.process.terminate()
    printed = server.greeting + server.process.stdout.read() + server.log()
    assert PASSWORD[:-1] not in printed and "wrong-guess" not in printed


def test_a_password_is_made_if_none_is_given(start, warehouse):
    first, second = (start(warehouse, password=None) for _ in range(2))
    assert first.password != second.password and len(first.password) >= 16
    assert is_alive(first) and first.password not in first.log()
    with pytest.raises(psycopg.OperationalError, match="password"):
        first.connect(password=second.password)


def test_a_password_is_normalised_as_clients_do(start, warehouse):
    start(warehouse, password="bla\u030a\u00a0bær").connect().close()


def test_no_step_of_the_login_can_be_skipped(either):
    for early in [query("SELECT 1"), message("p", PASSWORD), SYNC]:
        for begin in [lambda it: (it.send(startup()), it.read()), Wire.offer]:
            with Wire(either) as wire:
                begin(wire)
                wire.send(early)
                assert {kind for kind, _ in wire.rest()} <= {"E"}


def test_a_proof_cannot_be_played_again(either):
    with Wire(either) as first, Wire(either) as second:
        proof, _ = first.proof(*first.offer())
        second.offer()
        assert first.ask(proof)[-1] == ("Z", "I")
        assert [kind for kind, _ in second.ask(proof)] == ["E"]


def refusal(*arguments, password=PASSWORD):
    done = subprocess.run(
        [BITSIFT, "serve", "--port", "0", *arguments],
        env=os.environ | {"BITSIFT_PASSWORD": password},
        capture_output=True,
        text=True,
        timeout=30,
    )
    assert done.returncode in (1, 2) and "listening" not in done.stdout
    return done.stderr


def test_another_host_needs_tls(warehouse):
    # The address is kept for documentation, so no machine could listen on it.
    said = refusal(warehouse, "--host", "203.0.113.1")
    assert "--tls-cert" in said and "--unencrypted" in said


def test_a_server_that_cannot_work_does_not_start(warehouse, tmp_path, certificate):
    assert "empty" in refusal(warehouse, password="")
    assert "absent" in refusal(tmp_path / "absent")
    assert "--tls-key" in refusal(warehouse, "--tls-cert", certificate[1])
    (junk := tmp_path / "junk.pem").write_text("junk")
    assert "junk.pem" in refusal(warehouse, "--tls-cert", junk, *certificate[2:])
    assert "junk.pem" in refusal(warehouse, *certificate[:2], "--tls-key", junk)


def make_certificate(folder, *key):
    """The options that serve with it."""
    files = folder / "certificate.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=test", "-newkey"]
    command += [*key, "-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0]]
    subprocess.run([*command, "-keyout", files[1]], check=True, capture_output=True)
    return ["--tls-cert", files[0], "--tls-key", files[1]]


CURVE = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


@pytest.fixture
def certificate(tmp_path):
    return make_certificate(tmp_path, *CURVE)


@pytest.mark.parametrize("key", [["rsa:2048"], CURVE, [*CURVE, "-sha384"]], ids=" ".join)
def test_tls_with_and_without_channel_binding(start, warehouse, tmp_path, key):
    options = make_certificate(tmp_path, *key)
    server = start(warehouse, *options)
    verified = {"sslmode": "verify-full", "sslrootcert": options[1]}
    for binding in ["require", "disable"]:
        with server.connect(channel_binding=binding, **verified) as connection:
            assert connection.pgconn.ssl_in_use
            rows = connection.execute("SELECT id, %s FROM events", ["a" * 100]).fetchall()
            assert rows == [(n, "a" * 100) for n in range(10_000)]
    with pytest.raises(psycopg.OperationalError, match="password"):
        server.connect(password="wrong", **verified)


def test_a_server_with_a_certificate_takes_no_plain_login(start, warehouse, certificate):
    with pytest.raises(psycopg.OperationalError, match="TLS|SSL"):
        start(warehouse, *certificate).connect(sslmode="disable")


def test_plain_bytes_sent_ahead_of_tls_are_not_taken_as_encrypted(start, warehouse, certificate):
    context = ssl.create_default_context(cafile=certificate[1])
    with Wire(start(warehouse, *certificate)) as wire:
        wire.send(struct.pack("!ii", 8, 80877103), startup())
        try:
            wire.socket.recv(1)
            with context.wrap_socket(wire.socket, server_hostname="127.0.0.1") as encrypted:
                answer = encrypted.recv(1)
        except (ssl.SSLError, ConnectionError):
            answer = b""
        assert answer in (b"", b"E")
