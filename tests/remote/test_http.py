"""Plain HTTP servers, good and bad, and the secrets in their URLs."""

import base64
import gzip
import ssl
import subprocess
from dataclasses import replace

import pytest
from loopback import Reply, Server, part_of
from seaweed import SECRET, free_ports

BODY = ("n,word\n" + "".join(f"{n},w{n % 7}\n" for n in range(10_000))).encode()
SUMMARY, EXPECTED = "SELECT count(*), sum(n) FROM t", f"10000,{sum(range(10_000))}"


def secret_url(server, path="a.csv"):
    return f"http://ada{SECRET}:p%40{SECRET}@{server.host}/{path}?a=1/b=2/c.x&sig={SECRET}#{SECRET}"


@pytest.mark.parametrize("framing", ["length", "chunks", "close"])
def test_a_file_needs_no_length(user, server, framing):
    server.answer = lambda _: Reply(gzip.compress(BODY), framing=framing)
    user.run("index", f"{server.url}/year=2025/a.csv.gz")
    assert user.row("a.sift", "SELECT count(*), sum(n) FROM a WHERE year = 2025") == EXPECTED
    assert (len(server.requests), user.mode("a.sift")) == (1, 0o755)


def test_many_files_take_few_descriptors_and_keep_their_order(user, server):
    server.answer = lambda it: Reply(f"n\n{it.query['n']}\n".encode(), framing="chunks")
    user.run("index", *(f"{server.url}/a.csv?n={n}" for n in range(200)), limits="-n 64")
    assert user.run("query", "a.sift", "FROM t").split() == ["n", *map(str, range(200))]


def test_a_dropped_download_goes_on_from_a_range(user, server):
    server.answer = lambda it: replace(part_of(BODY, it, {"ETag": '"1"'}), cut=3000)
    assert user.row(f"{server.url}/a.csv", SUMMARY) == EXPECTED
    ranges = [it.headers["range"] for it in server.requests[1:]]
    assert ranges == [f"bytes={start}-" for start in range(3000, len(BODY), 3000)]


@pytest.mark.parametrize("framing", ["length", "chunks"])
@pytest.mark.parametrize("headers", [{}, {"ETag": '"1"'}, {"ETag": 'W/"1"'}])
def test_without_ranges_it_starts_again(user, server, framing, headers):
    cuts = iter([5000, 70_000, 100, None])
    server.answer = lambda _: Reply(BODY, headers=headers, framing=framing, cut=next(cuts))
    assert user.row(f"{server.url}/a.csv", SUMMARY) == EXPECTED


def test_a_new_start_keeps_nothing_of_the_old_one(user, server):
    replies = iter([Reply(BODY, framing="chunks", cut=5000), Reply(b"n\n7\n", framing="chunks")])
    server.answer = lambda _: next(replies)
    assert user.row(f"{server.url}/a.csv", SUMMARY) == "1,7"


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
def test_a_file_that_changes_is_an_error(user, server, header):
    server.answer = lambda it: replace(
        part_of(BODY, it, {header: f'"{len(server.requests)}"'}), cut=3000
    )
    assert f"{server.url}/a.csv changed while it was read" in user.error(
        "index", secret_url(server)
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(SECRET.encode(), 404), "404 (Not Found)"),
        (Reply(status=401), "401 (Unauthorized)"),
        (Reply(status=500), "500 (Internal Server Error)"),
        (Reply(BODY, 206), "206 (Partial Content)"),
        (Reply(BODY, cut=3000), "connection keeps failing"),
        (Reply(BODY, framing="chunks", cut=3000), "connection keeps failing"),
        (Reply(BODY, cut=0, stalls=True), "connection keeps failing"),
        (None, "connection keeps failing"),
        (Reply(status=302, headers={"Location": f"/b?sig={SECRET}"}), "redirected over 10 times"),
        (Reply(status=302, headers={"Location": f"ftp://127.0.0.1/?s={SECRET}"}), "cannot read"),
        (Reply(b"\n<html>", headers={"Content-Type": "text/html"}), "this is a web page"),
        (Reply(b'a,b\n1,2\n"3,4\n'), "line 3"),
        (Reply(b"PAR1\0\0"), "not a sound Parquet file"),
    ],
)
def test_an_error_names_the_url_without_its_secrets(user, server, reply, expected):
    server.answer = lambda _: reply
    error = user.error("index", secret_url(server), BITSIFT_TIMEOUT="0.2")
    assert expected in error
    assert f"{server.url}/a.csv" in error


def test_a_server_that_is_not_there(user):
    url = f"http://127.0.0.1:{free_ports(1)[0]}/a.csv?sig={SECRET}"
    assert "cannot be reached (Connection refused" in user.error("count", url)


def test_a_redirect_to_another_server_carries_no_secret(user, server):
    with Server(lambda _: Reply(BODY, headers={"Content-Type": "text/html"})) as other:
        server.answer = lambda _: Reply(status=307, headers={"Location": f"{other.url}/b?key=1"})
        user.run("index", secret_url(server))
    assert user.row("a.sift", "SELECT count(*), sum(n) FROM a") == EXPECTED
    assert user.row("a.sift", "SELECT count(*) FROM (DESCRIBE t)") == "2"
    (first,), (second,) = server.requests, other.requests
    login = base64.b64decode(first.headers["authorization"].removeprefix("Basic ")).decode()
    assert (login, first.query["sig"]) == (f"ada{SECRET}:p@{SECRET}", SECRET)
    assert "authorization" not in second.headers
    assert SECRET not in str(second)
    assert user.mode("a.sift") == 0o700


def test_resume_follows_a_file_through_new_signatures(user, server):
    server.answer = lambda _: Reply(BODY[: BODY.index(b"5000,")])
    user.run("index", secret_url(server))
    server.answer = lambda _: Reply(BODY)
    assert f"from {server.url}/a.csv;" in user.error("append", "a.sift", secret_url(server) + "2")
    for _ in range(2):
        user.run("append", "a.sift", secret_url(server) + "2", "--resume")
        assert user.row("a.sift", SUMMARY) == EXPECTED


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT nothing FROM 'URL'",
        "FROM 'URL' WHERE nothing",
        "FROM 'URL' a 'URL'",
        "FROM 'URL",
        'FROM "URL"',
        "FROM URL",
        "FROM read_nothing('URL')",
        "FROM read_csv('URL', nothing = 1)",
        "SELECT (FROM 'URL')",
        "SELECT DATE '2025-01-01' IN (FROM 'URL')",
        "DELETE FROM 'URL'",
        "COPY (SELECT 1) TO 'URL'",
        "SELEC * FROM 'URL'",
    ],
)
def test_an_error_in_sql_shows_no_secret(user, server, statement):
    server.answer = lambda _: Reply(BODY)
    for url in [secret_url(server), secret_url(server).replace("ada", SECRET * 30)]:
        assert "error: " in user.error("query", statement.replace("URL", url))


def test_a_result_shows_no_secret_and_is_private(user, server):
    server.answer = lambda it: Reply(b"3\n" if it.path == "/ids.txt" else BODY)
    url, ids = secret_url(server), secret_url(server, "ids.txt")
    user.run("query", f"SELECT (SELECT count(*) FROM '{url}')", "-o", "a.sift")
    user.run("query", f"SELECT 3 IN (FROM '{ids}')", "-o", "b.csv")
    assert [user.row("a.sift", "FROM t"), user.row("b.csv", "FROM t")] == ["10000", "true"]
    assert [user.mode("a.sift"), user.mode("b.csv")] == [0o700, 0o600]
    assert user.run("query", url, "SHOW TABLES").split()[1:] == ["a"]
    user.run("query", f"EXPLAIN FROM '{url}' WHERE n IN (FROM '{ids}')")


@pytest.mark.parametrize(
    "arguments",
    [
        ["index", "a.csv", "-o", "URL.sift"],
        ["query", "a.csv", "FROM t", "-o", "URL.csv"],
        ["query", "a.csv", "FROM t", "-o", "URL.sift"],
        ["query", "a.csv", "COPY t TO 'URL.parquet'"],
        ["query", "a.csv", "COPY t TO 'URL.sift'"],
        ["append", "URL.sift", "a.csv"],
        ["info", "URL.sift"],
        ["verify", "URL.sift"],
        ["compact", "URL.sift"],
        ["build", "bitmap", "a.csv", "-o", "URL.bits"],
    ],
)
def test_only_data_files_are_at_urls(user, server, arguments):
    (user.folder / "a.csv").write_text("n\n1\n")
    for url in ["s3://bucket/t", f"http://ada:{SECRET}@{server.host}/t"]:
        error = user.error(*(it.replace("URL", url) for it in arguments))
        assert "must be on this machine" in error
    assert server.requests == []


def test_a_line_job_takes_a_url_only_with_a_column(user, server):
    assert "--column" in user.error("uniq", secret_url(server))
    assert server.requests == []


def test_a_wrong_command_shows_no_secret(user, server):
    url = secret_url(server)
    assert "expected a name" in user.error("query", "--table", url, "SELECT 1")
    assert "unexpected argument" in user.error("count", "a.csv", "true", url)
    assert "begin with s3://" in user.error("count", url.replace("http", "ftp"))
    assert "an index is not read" in user.error("count", secret_url(server, "t.sift"))
    assert "port" in user.error("count", f"http://ada:a/{SECRET}@127.0.0.1:x/a.csv")
    assert server.requests == []


def test_tls_checks_the_certificate(user, server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    made = [*command.split(), "-keyout", key, "-out", certificate]
    subprocess.run(made, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Server(lambda _: Reply(BODY), tls) as secure:
        url = f"{secure.url}/a.csv"
        assert "no secure connection" in user.error("count", url)
        user.variables["SSL_CERT_FILE"] = certificate
        assert user.row(url, SUMMARY) == EXPECTED
        secure.answer = lambda _: Reply(status=302, headers={"Location": server.url})
        assert "from HTTPS to plain HTTP" in user.error("count", url)
