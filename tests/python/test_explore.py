"""The explorer from Python. tests/explore has its page and all of its guards."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import bitsift
import pandas as pd
import pytest
from command import ROOT
from manual import blocks
from pyroaring import BitMap

PETS = pd.DataFrame({"id": [3, 70_000, 3], "name": ["Tom", "Rex", "Kit"]})


@pytest.fixture(autouse=True)
def browser(in_folder, monkeypatch):
    """In place of a real one: a file that gets the address that it is started with."""
    Path("xdg-open").write_text('#!/bin/sh\necho "$1" >>opened\n')
    Path("xdg-open").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    return Path("opened")


def request(url, path, body=None, **headers):
    parts = urlsplit(url)
    headers = {"Authorization": f"Bearer {parse_qs(parts.query)['token'][0]}"} | headers
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.headers["Location"] or reply.read()


def ask(url, statement, **more):
    status, body = request(url, "/api/query", {"statements": [statement], "rows": 100} | more)
    assert status == 200, body
    [result] = json.loads(body)["results"]
    return result.get("rows", result.get("error"))


def explore(source=PETS, **options):
    return bitsift.explore(source, open_browser=False, **options)


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def script(code):
    command = [sys.executable, "-c", f"import bitsift\n{code}"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def test_each_kind_of_source(browser):
    Path("zoo").mkdir()
    PETS.to_csv("zoo/pets.csv", index=False)
    stored = bitsift.index(PETS, "pets.sift")
    for source, name, table in [
        (PETS, "t", "t"),
        (bitsift.index(PETS), "t", "t"),
        (stored, "pets.sift", "pets"),
        ("pets.sift", "pets.sift", "t"),
        (Path("zoo/pets.csv"), "pets.csv", "pets"),
        ("zoo", "zoo", "pets"),
        (bitsift.connect("zoo"), "zoo", "pets"),
        ({"a": PETS, "b": stored}, "a, b", "b"),
    ]:
        with explore(source) as explorer:
            assert ask(explorer.url, f"SELECT sum(id) FROM {table}", table=table) == [["70006"]]
            assert json.loads(request(explorer.url, "/api/status")[1])["source"] == name
        assert explorer.closed and not is_listening(explorer.url)
    assert not browser.exists()


def test_bad_sources_and_options_raise():
    Path("bad.csv").write_text('a,b\n1,"2\n')
    with pytest.raises(bitsift.Error, match="bad.csv"):
        explore("bad.csv")
    with pytest.raises(FileNotFoundError):
        explore("missing.csv")
    with pytest.raises(TypeError, match="nulls"):
        explore(bitsift.index(PETS), nulls=["-"])
    with explore() as first, pytest.raises(bitsift.Error, match="cannot listen"):
        explore(port=urlsplit(first.url).port)


def test_it_keeps_its_guards():
    Path("secret.csv").write_text("word\nhidden\n")
    db = bitsift.connect({"t": bitsift.index(PETS, "pets.sift")})
    with db.explore(open_browser=False) as explorer:
        url = explorer.url
        assert url.startswith("http://127.0.0.1:")
        assert request(url, "/api/status", Authorization="Bearer 0")[0] == 401
        assert request(url, "/api/status", Host="other.test")[0] == 403
        assert request(url, "/api/status", Origin="http://other.test")[0] == 403
        assert "only its tables" in ask(url, "FROM 'secret.csv'")
        assert "only reads" in ask(url, "DELETE FROM t")
    assert db.sql("SELECT count(*) FROM t, 'secret.csv'").rows() == [(3,)]


def test_a_page_keeps_its_version_and_a_new_one_has_the_latest():
    pets, count = bitsift.index(PETS, "pets.sift"), "SELECT count(*) FROM t"
    pets.sql("SET TimeZone = 'Asia/Tokyo'")
    with pets.explore(open_browser=False) as explorer:
        opening = {"statements": [], "rows": 1, "table": "t"}
        version = json.loads(request(explorer.url, "/api/query", opening)[1])["version"]
        pets.sql("DELETE FROM t WHERE id = 3")
        pets.interrupt()
        assert ask(explorer.url, count, table="t", version=version) == [["3"]]
        assert ask(explorer.url, count, table="t") == ask(explorer.url, count) == [["1"]]
        assert ask(explorer.url, "SELECT hour(TIMESTAMPTZ '2024-01-01 00:00Z')") == [["0"]]


def test_an_audience_is_a_roaring_bitmap():
    with explore() as explorer:
        asked = {"sql": "SELECT id FROM t", "format": "roaring", "name": "ids"}
        made = json.loads(request(explorer.url, "/api/export", asked)[1])
        assert BitMap.deserialize(request(explorer.url, made["url"])[1]) == BitMap(PETS["id"])


def test_time_limits_and_closing_stop_a_query():
    endless = "SELECT count(*) FROM t a, t b, t c WHERE (a.n * b.n + c.n) % 7 = 3"
    asked, numbers = {"statements": [endless], "rows": 1}, pd.DataFrame({"n": range(20_000)})
    with explore(numbers, statement_timeout=0.05) as explorer:
        assert b"time limit" in request(explorer.url, "/api/query", asked)[1]
    explorer = explore(numbers, statement_timeout=None)
    threading.Timer(0.2, explorer.close).start()
    with pytest.raises(ConnectionError):
        request(explorer.url, "/api/query", asked)
    explorer.wait()
    assert not is_listening(explorer.url)


def test_neither_a_notebook_nor_the_browser_gets_the_token(browser, capfd):
    with bitsift.explore(PETS) as explorer:
        url, shown = explorer.url, [explorer._repr_html_(), explorer._repr_html_()]
        while not browser.exists() or not browser.read_text():
            time.sleep(0.01)
        public = " ".join([*shown, repr(explorer), browser.read_text(), *capfd.readouterr()])
        assert parse_qs(urlsplit(url).query)["token"][0] not in public
        codes = re.findall(r"(?:/\?code=|/open/)(\w+)", public)
        assert len(set(codes)) == 3
        for code in codes:
            assert request(url, f"/open/{code}") == (303, f"/?{urlsplit(url).query}")
            assert request(url, f"/open/{code}")[0] == 403
    assert "href" not in explorer._repr_html_()


def test_no_browser_is_a_notice():
    Path("xdg-open").unlink()
    with pytest.warns(bitsift.Notice, match="no browser"):
        bitsift.explore(PETS).close()


@pytest.mark.parametrize("has_wait", [False, True])
def test_a_script_serves_until_ctrl_c(has_wait):
    shutil.copytree(ROOT / "examples", "examples")
    code = blocks("docs/explore.md", "python")[0].strip() + ".wait()" * has_wait
    with script(code) as process:
        try:
            url = process.stderr.readline().strip()
            assert ask(url, "SELECT min(order_id) FROM orders") == [["1001"]]
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, "Ctrl-C ends the explorer.\n")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("bitsift.explore({}, open_browser=False)", 0),
        ("with bitsift.explore({}): pass", 0),
        ("bitsift.explore({}); 1 / 0", 1),
        ("import sys; sys.ps1 = '>>> '; bitsift.explore({})", 0),
        ("import os; it = bitsift.explore({})\nif os.fork(): os.wait(); it.close()", 0),
    ],
)
def test_other_scripts_end(code, status):
    with script(code) as process:
        try:
            assert process.wait(60) == status
            assert "token" not in process.stderr.read()
        finally:
            process.kill()


def test_a_forked_child_is_refused():
    with script("import os\nif os.fork(): os.wait()\nelse: bitsift.explore({})") as process:
        assert "forked process" in process.communicate(timeout=60)[1]
