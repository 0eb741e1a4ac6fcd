"""Answers, their limits, cancellation, and data files that are indexed on demand."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from explorer import ENDLESS, wait_until


def test_values_are_the_texts_that_duckdb_prints(explorer, duck):
    [result] = explorer.query("FROM kinds")
    assert [it["name"] for it in result["columns"]] == duck.table("kinds").columns
    assert [it["type"] for it in result["columns"]][:3] == ["boolean", "bigint", "ubigint"]
    texts = duck.execute("SELECT COLUMNS(*)::VARCHAR FROM kinds").fetchall()
    assert result["rows"] == [list(row) for row in texts]


def test_a_statement_that_fails_leaves_the_others(explorer, duck):
    late = "SELECT 9223372036854765807 + id FROM events"
    count = "SELECT count(*) FROM events WHERE country = 'NO'"
    unknown, overflowed, counted = explorer.query(
        "SELECT nope FROM events", late, count, rows=20000
    )
    assert unknown["error"].endswith("LINE 1: SELECT nope FROM events\n               ^^^^")
    assert list(overflowed) == ["error"]
    assert counted["rows"] == [[str(duck.execute(count).fetchone()[0])]]
    assert explorer.query() == []


@pytest.mark.parametrize("rows", [0, 1, 2048, 8192, 19999, 20000, 20001])
def test_rows_are_cut_and_say_so(explorer, rows):
    [result] = explorer.query("SELECT id FROM events", rows=rows)
    assert result["rows"] == [[str(it)] for it in range(min(rows, 20000))]
    assert result["cut"] == (rows < 20000)


def test_notices_come_with_the_rows(explorer):
    [result] = explorer.query("FROM events WHERE country = 'no'")
    assert result["rows"] == [] and "'NO'" in result["notices"][0]


def test_malformed_and_oversized_requests_are_refused(explorer):
    def refusal(body, status=400):
        return explorer.request("POST", "/api/query", body).refusal(status)

    for body in [b"", b"{", b"\xff", b"[" * 100000, {"rows": 1}, {"statements": [], "rows": -1}]:
        assert "malformed" in refusal(body)
    assert "1000 statements" in refusal({"statements": ["SELECT 1"] * 1001, "rows": 1})
    assert "100000 rows" in refusal({"statements": ["SELECT 1"], "rows": 100001})
    assert "16 MiB" in refusal(b" " * (2**24 + 1), 413)
    assert len(explorer.query(*["SELECT 1"] * 1000)) == 1000


def test_deep_or_empty_sql_is_an_error(explorer):
    for sql in ["SELECT " + "(" * 20000 + "1" + ")" * 20000, "", "\0"]:
        assert "error" in explorer.query(sql)[0]


def test_too_large_an_answer_is_an_error(explorer):
    large = "SELECT repeat('x', 1000000) FROM events LIMIT 70"
    refused, small = explorer.query(large, "SELECT 1")
    assert "at most 64 MiB" in refused["error"] and small["rows"] == [["1"]]


@pytest.mark.parametrize("path", ["/api/query", "/api/export"])
def test_a_dropped_request_ends_its_work(explorer, path):
    body = {"statements": [ENDLESS] * 2, "rows": 1, "sql": ENDLESS, "format": "csv", "name": "x"}
    with closing(explorer.send("POST", path, body)):
        wait_until(explorer.is_working)
        assert explorer.rows("SELECT count(*) FROM events") == [["20000"]]
        assert explorer.is_working()
    wait_until(lambda: not explorer.is_working())


def test_work_ends_at_the_time_limit(start, warehouse):
    explorer = start(warehouse, "--statement-timeout", "0.2")
    reply = explorer.request("POST", "/api/query", {"statements": [ENDLESS], "rows": 1})
    assert "time limit of 200ms" in reply.refusal(400)
    assert "time limit" in explorer.export(ENDLESS, "csv").refusal(400)
    wait_until(lambda: not explorer.is_working())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_while_it_works(start, warehouse, tmp_path, ending):
    # A job that a script starts with & ignores SIGINT, and so would its children.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    explorer = start(warehouse, "--tmp", tmp_path)
    signal.signal(signal.SIGINT, earlier)
    assert explorer.export("FROM events", "csv").status == 200
    with closing(explorer.begin(ENDLESS)):
        wait_until(explorer.is_working)
        explorer.process.send_signal(ending)
        assert explorer.process.wait(60) == 0
    assert "error" not in explorer.log() and list(tmp_path.iterdir()) == []


def test_a_data_file_is_indexed_when_asked_for(start, duck, tmp_path):
    file = tmp_path / "large.csv"
    duck.execute(f"COPY (SELECT i, md5(i::TEXT) FROM range(200000) r(i)) TO '{file}'")
    explorer = start(file)
    assert explorer.get("/api/status").json() == {"source": "large.csv", "indexing": None}
    with ThreadPoolExecutor() as pool:
        counted, seen = pool.submit(explorer.rows, "SELECT count(*) FROM t"), []
        wait_until(lambda: seen.append(explorer.get("/api/status").json()) or counted.done())
    assert counted.result() == [["200000"]]
    steps = [it["indexing"] for it in seen if it["indexing"]]
    assert steps and all(it["done"] <= it["total"] for it in steps) and steps[-1]["total"] > 0
    assert explorer.get("/api/status").json()["indexing"] is None


def test_a_bad_file_is_an_error_until_it_is_mended(start, tmp_path):
    file = tmp_path / "bad.csv"
    file.write_text('a,b\n1,2\n3,"4\n')
    explorer = start(file, "--null", "none")
    assert "bad.csv, line 3" in explorer.query("FROM t")[0]["error"]
    assert explorer.get("/api/status").json()["indexing"] is None
    file.write_text("a,b\n1,2\n3,none\n")
    assert explorer.rows("FROM t") == [["1", "2"], ["3", None]]


def test_a_version_is_kept_until_eight_others_have_been_used(start, tmp_path):
    file = tmp_path / "log.csv"
    explorer = start(tmp_path)

    def ask(version=None):
        body = {"statements": ["SELECT sum(a) FROM log"], "rows": 1}
        reply = explorer.request("POST", "/api/query", body | {"table": "log", "version": version})
        return reply.json()["version"], reply.json()["results"][0]["rows"]

    file.write_text("a\n1\n")
    first, _ = ask()
    file.write_text("a\n1\n2\n")
    for others in [7, 7, 8]:
        assert ask(first) == (first, [["1"]])
        assert all(ask()[1] == [["3"]] for _ in range(others))
    version, rows = ask(first)
    assert version != first and rows == [["3"]]
    export = {"sql": "FROM log", "format": "csv", "name": "log", "table": "log", "version": first}
    assert "reload" in explorer.request("POST", "/api/export", export).refusal(409)


def test_the_table_of_a_version_is_no_path(explorer, tmp_path):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    body = {"statements": [], "rows": 1, "table": str(tmp_path / "secret.csv")}
    assert "there is no table" in explorer.request("POST", "/api/query", body).refusal(400)


@pytest.mark.parametrize(("arguments", "table"), [(["-"], "t"), (["--table", "p=-"], "p")])
def test_a_pipe_is_read_once(start, arguments, table):
    reader, writer = os.pipe()
    os.write(writer, b"a\n1\n2\n")
    os.close(writer)
    explorer = start(*arguments, stdin=reader)
    os.close(reader)
    for _ in range(2):
        assert explorer.rows(f"SELECT sum(a) FROM {table}") == [["3"]]
