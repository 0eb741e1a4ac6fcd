"""Who may ask, and what their SQL can reach."""

import os
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import loopback
import pytest
from command import BITSIFT, ROOT
from explorer import wait_until

CALLS = [
    ("GET", "/api/status", None),
    ("POST", "/api/query", {"statements": ["FROM events"], "rows": 1}),
    ("POST", "/api/export", {"sql": "FROM kinds", "format": "csv", "name": "x"}),
]
each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call[1])


def test_it_listens_on_loopback_only(explorer):
    lines = [it.read_text() for it in Path("/proc/net").glob("tcp*")]
    sockets = [line.split() for line in "".join(lines).splitlines()]
    port = f":{explorer.port:04X}"
    listening = [it[1] for it in sockets if it[1].endswith(port) and it[3] == "0A"]
    assert listening == [f"0100007F{port}"]


def test_each_start_has_its_own_port_and_token(explorer, start, warehouse):
    other = start(warehouse)
    assert other.port != explorer.port and other.token != explorer.token
    assert len(other.token) == 32 and other.token not in other.log()


@each_call
def test_a_call_needs_the_token_in_its_header(explorer, call):
    token, (method, path, body) = explorer.token, call
    assert explorer.request(*call).status == 200
    for wrong in [None, "", "Bearer ", token, f"Bearer {token[:-1]}", f"Bearer {token}0"]:
        assert "token" in explorer.request(*call, {"Authorization": wrong}).refusal(401)
    elsewhere = {"Authorization": None, "Cookie": f"token={token}"}
    explorer.request(method, f"{path}?token={token}", body, elsewhere).refusal(401)


def test_a_download_needs_the_token(explorer):
    url = explorer.export("FROM kinds", "csv").json()["url"]
    path = urlsplit(url).path
    for wrong in [path, f"{path}?token=", f"{path}?token={'0' * 32}"]:
        explorer.get(wrong, {"Authorization": None}).refusal(401)
    explorer.get(url, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).refusal(403)
    assert explorer.get(url).status == 200


@pytest.mark.parametrize("path", ["/", "/api/status"])
def test_only_loopback_names_are_answered(explorer, path):
    port = explorer.port
    # The last two are the near end of a tunnel.
    for host in [f"localhost:{port}", f"LOCALHOST:{port}", "[::1]:8000", "127.0.0.1"]:
        assert explorer.get(path, {"Host": host, "Origin": f"http://{host}"}).status == 200
    for host in [
        f"rebound.test:{port}",
        f"localhost.rebound.test:{port}",
        f"127.0.0.1.rebound.test:{port}",
        f"localhost:{port}@rebound.test",
        "",
    ]:
        explorer.get(path, {"Host": host}).refusal(403)


@pytest.mark.parametrize("hosts", [b"", b"Host: localhost\r\nHost: rebound.test\r\n"])
def test_a_request_has_one_host(explorer, hosts):
    with socket.create_connection(("127.0.0.1", explorer.port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n" + hosts + b"\r\n")
        assert connection.makefile("rb").readline().split()[1] in (b"400", b"403")


@each_call
def test_another_site_is_refused_even_with_the_token(explorer, call):
    own = {"Origin": explorer.origin, "Sec-Fetch-Site": "same-origin"}
    assert explorer.request(*call, own).status == 200
    for origin in ["http://other.test", "null", "http://127.0.0.1:1", f"{explorer.origin}0"]:
        explorer.request(*call, {"Origin": origin}).refusal(403)
    for site in ["cross-site", "same-site"]:
        explorer.request(*call, {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": "document"}).refusal(403)
    asking = explorer.request("OPTIONS", call[1], None, {"Origin": "http://other.test"})
    assert asking.status == 403 and "Access-Control-Allow-Origin" not in asking.headers


def test_another_site_may_link_to_the_page_but_not_frame_it(explorer):
    def status(destination):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        return explorer.get("/", headers).status

    assert (status("document"), status("iframe"), status("script")) == (200, 403, 403)


def test_a_page_of_another_port_gets_nothing_in_a_browser(explorer, browser):
    html = loopback.Reply(b"<!doctype html>", headers={"Content-Type": "text/html"})
    url = explorer.origin + explorer.export("FROM kinds", "csv").json()["url"]
    with loopback.Server(lambda _: html) as other, browser.new_page() as page:
        page.goto(other.url)
        fetch = "([url, how]) => fetch(url, how).then(() => 'answered', () => 'blocked')"
        bearer = {"headers": {"Authorization": f"Bearer {explorer.token}"}}
        assert page.evaluate(fetch, [f"{explorer.origin}/api/status", bearer]) == "blocked"
        assert page.evaluate(fetch, [url, {"mode": "no-cors"}]) == "blocked"
    assert explorer.get(url.removeprefix(explorer.origin)).status == 200


@pytest.mark.parametrize("path", ["/", "/api/status", "/api/none", "/none", "/open/none"])
def test_every_response_has_the_protections(explorer, path):
    headers = explorer.get(path).headers
    policy = dict(it.split(maxsplit=1) for it in headers["Content-Security-Policy"].split(";"))
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert headers["Referrer-Policy"] == "no-referrer"
    assert headers["Cache-Control"] == "no-store"
    assert "Set-Cookie" not in headers


def test_the_files_are_those_of_the_page_and_no_others(explorer):
    for file in (ROOT / "crates/server/page").glob("[!.]*"):
        reply = explorer.get(f"/page/{file.name}", {"Authorization": None})
        assert reply.body == file.read_bytes(), file.name
    assert explorer.token.encode() not in explorer.get(f"/?token={explorer.token}").body
    for path in ["/page/../Cargo.toml", "/page/..%2fCargo.toml", "/page/", "/events.sift"]:
        explorer.get(path).refusal(404)


@pytest.fixture
def opened(start, warehouse, tmp_path):
    """An explorer, and the address that it has handed to a stand-in for the browser."""
    opener, told = tmp_path / "xdg-open", tmp_path / "told"
    opener.write_text(f'#!/bin/sh\necho "$@" > {told}\n')
    opener.chmod(0o700)
    explorer = start(warehouse, opens=True, env=os.environ | {"PATH": str(tmp_path)})
    return explorer, wait_until(lambda: told.exists() and told.read_text().strip())


def test_the_browser_is_given_a_code_that_works_once(opened):
    explorer, url = opened
    assert url.startswith(explorer.origin) and explorer.token not in url
    path, stranger = urlsplit(url).path, {"Authorization": None}
    explorer.get(path + "0", stranger).refusal(403)
    explorer.get("/api/status", {"Authorization": f"Bearer {path.split('/')[-1]}"}).refusal(401)
    first = explorer.get(path, stranger)
    assert (first.status, explorer.origin + first.headers["Location"]) == (303, explorer.url)
    assert "only once" in explorer.get(path, stranger).refusal(403)


def test_a_link_on_another_site_can_carry_the_code(opened, browser):
    explorer, url = opened
    link = f'<!doctype html><a href="{url.replace("/open/", "/?code=")}">explore</a>'
    html = loopback.Reply(link.encode(), headers={"Content-Type": "text/html"})
    with loopback.Server(lambda _: html) as notebook, browser.new_page() as page:
        page.goto(notebook.url)
        page.click("a")
        page.wait_for_selector(".card")
        assert page.url.startswith(explorer.url)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_cannot_use_the_code_first(opened):
    explorer, url = opened
    path = urlsplit(url).path
    os.seteuid(65534)
    try:
        reply = explorer.get(path)
    finally:
        os.seteuid(0)
    reply.refusal(403)
    assert explorer.get(path).status == 303


def test_it_serves_where_no_browser_can_start(start, warehouse, tmp_path):
    explorer = start(warehouse, opens=True, env=os.environ | {"PATH": str(tmp_path)})
    assert explorer.rows("SELECT 1") == [["1"]]
    assert "no browser could be started" in explorer.log()


def test_a_port_that_is_taken_is_an_error(explorer, warehouse):
    arguments = [BITSIFT, "explore", warehouse, "--no-open", "--port", str(explorer.port)]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "") and "cannot listen" in done.stderr


def test_sql_reaches_no_file_and_no_url(explorer, tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("word\nswordfish\n")
    with loopback.Server(lambda _: loopback.Reply(secret.read_bytes())) as other:
        for sql in [
            f"FROM '{secret}'",
            f"FROM '{tmp_path}/*.csv'",
            f"FROM read_csv('{secret}')",
            f"SELECT 'swordfish' IN (FROM '{secret}')",
            f"DESCRIBE '{secret}'",
            f"FROM '{other.url}/secret.csv'",
            f"COPY events TO '{tmp_path}/copy.csv'",
        ]:
            assert list(explorer.query(sql)[0]) == ["error"], sql
            explorer.export(sql, "csv").refusal(400)
        assert other.requests == []
    assert list(tmp_path.iterdir()) == [secret]


def test_sql_changes_nothing(explorer, warehouse):
    def files():
        return {it: it.read_bytes() for it in warehouse.rglob("*") if it.is_file()}

    before = files()
    for sql in [
        "DELETE FROM events WHERE id > 5",
        "UPDATE events SET day = 1",
        "INSERT INTO events SELECT * FROM events",
        "SET TimeZone = 'Asia/Tokyo'",
    ]:
        assert "the explorer only reads" in explorer.query(sql)[0]["error"]
        assert "the explorer only reads" in explorer.export(sql, "csv").refusal(400)
    for sql in ["SELECT 1; DELETE FROM events", "EXPLAIN ANALYZE DELETE FROM events"]:
        assert "error" in explorer.query(sql)[0]
    assert files() == before
