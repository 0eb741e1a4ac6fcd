"""Who may write, and when a change is seen."""

import shutil

import psycopg
import pytest
from command import bitsift
from psycopg.errors import ReadOnlySqlTransaction, UndefinedTable
from wire import BINARY, SYNC, Wire, bind, describe, execute, parse

WRITES = [
    "INSERT INTO countries VALUES ('FI', 'Finland')",
    "UPDATE countries SET name = 'Noreg' WHERE code = 'NO'",
    "/* SELECT */ delete FROM countries",
    "WITH gone AS (SELECT 'NO' AS code) DELETE FROM countries WHERE code IN (FROM gone)",
    "EXPLAIN ANALYZE DELETE FROM countries",
]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def count(connection, table="countries", **options):
    return connection.execute(f"SELECT count(*) FROM {table}", **options).fetchone()[0]


def test_nothing_is_written_by_default(start, folder):
    before = contents(folder)
    with start(folder).connect() as connection:
        for sql in WRITES[:3]:
            for prepare in (False, True):
                with pytest.raises(ReadOnlySqlTransaction, match="--write"):
                    connection.execute(sql, prepare=prepare)
        for lift in ["SET default_transaction_read_only = off", "BEGIN READ WRITE", "SELECT 1"]:
            for sql in WRITES:
                with pytest.raises(psycopg.Error):
                    connection.execute(f"{lift}; {sql}")
                connection.rollback()
    assert contents(folder) == before


def test_each_write_is_a_commit(start, folder):
    server = start(folder, "--write")
    with server.connect() as writer, server.connect() as reader:
        tags = [writer.execute(sql).statusmessage for sql in WRITES[:2]]
        assert tags == ["INSERT 0 1", "UPDATE 1"]
        rows = [("IS", "Ísland'); --"), ("FO", None)]
        writer.cursor().executemany("INSERT INTO countries VALUES (%s, %s)", rows)
        assert reader.execute("FROM countries OFFSET 4").fetchall() == rows
        deleted = writer.execute("DELETE FROM countries WHERE code < %s", ["G"])
        assert deleted.statusmessage == "DELETE 3" and count(reader) == 3
    server.stop()
    assert bitsift("query", folder, "SELECT code FROM countries").split()[1:] == ["SE", "NO", "IS"]


def test_describing_a_write_does_not_run_it(start, folder):
    with start(folder, "--write").connect() as connection:
        connection.pgconn.prepare(b"s", b"DELETE FROM countries WHERE code <> $1")
        described = connection.pgconn.describe_prepared(b"s")
        assert (described.nparams, described.nfields, count(connection)) == (1, 0, 3)
        assert connection.pgconn.exec_prepared(b"s", [b"NO"]).command_tuples == 2


def test_a_write_inside_begin_is_refused(start, folder):
    before = contents(folder)
    with start(folder, "--write").connect(autocommit=False) as connection:
        for sql in WRITES[:3]:
            with pytest.raises(psycopg.Error, match="ROLLBACK|BEGIN|transaction"):
                connection.execute(sql)
            connection.commit()
        assert count(connection) == 3
    assert contents(folder) == before


def test_a_statement_sees_the_latest_commit(start, folder, tmp_path):
    index, more = folder / "countries.sift", tmp_path / "more.csv"
    with start(folder).connect(autocommit=False) as connection:
        assert count(connection, prepare=True) == 3
        for n in range(5):
            more.write_text(f"code,name\nX{n},Land\n")
            bitsift("append", index, more)
            assert count(connection, prepare=True) == 4 + n
        bitsift("query", index, "DELETE FROM t WHERE name = 'Land'")
        assert count(connection, prepare=True) == 3
        bitsift("compact", index)
        assert count(connection, prepare=True) == 3
        bitsift("index", more, "-o", index, "--force")
        assert count(connection, prepare=True) == 1


def test_tables_come_and_go(start, folder, tmp_path):
    with start(folder).connect() as connection:
        with pytest.raises(UndefinedTable):
            count(connection, "later")
        (folder / "later.csv").write_text("a\n1\n")
        assert count(connection, "later") == 1
        (folder / "later.csv").write_text("a\n1\n2\n")
        assert count(connection, "later") == 2
        bitsift("index", folder / "later.csv", "-o", folder / "indexed.sift")
        assert count(connection, "indexed") == 2
        shutil.rmtree(folder / "indexed.sift")
        with pytest.raises(UndefinedTable):
            count(connection, "indexed")


def test_an_open_cursor_keeps_its_version(start, folder):
    sql = "SELECT id FROM events, range(30)"
    with start(folder).connect(autocommit=False) as connection, connection.cursor("c") as cursor:
        first = cursor.execute(sql).fetchmany(10)
        bitsift("query", folder, "DELETE FROM events WHERE id >= 100")
        bitsift("compact", folder / "events.sift")
        assert count(connection, "events") == 100
        assert len(first + cursor.fetchall()) == 300_000


def test_a_prepared_statement_does_not_change_its_columns_unannounced(start, folder, tmp_path):
    """The client would read the bytes of the new type as the old."""
    (file := tmp_path / "a.csv").write_text("a\n1\n")
    bitsift("index", file, "-o", folder / "a.sift")
    with Wire(start(folder)).log_in() as wire:
        described = dict(wire.ask(parse("SELECT * FROM a", "s"), describe("S", "s"), SYNC))
        assert described["T"] == [("a", 20, 8, 0)]
        file.write_text("a\n1.5\n")
        bitsift("append", folder / "a.sift", file)
        replies = dict(wire.ask(bind(statement="s", results=[BINARY]), execute(), SYNC))
        assert replies.get("E") == "0A000" and "D" not in replies
