"""A real S3 server, behind a proxy that counts requests and breaks connections."""

import gzip
import io
import os
import pty
import random
import signal
import zipfile
import zlib
from collections import Counter
from dataclasses import replace

import duckdb
import pyarrow
import pyarrow.parquet
import pytest
from loopback import Reply
from seaweed import KEY, KEY_ID, SECRET

SUMMARY = "SELECT count(*), sum(n) FROM t"


def numbers(start, end):
    return "n,word\n" + "".join(f"{n},w{n % 7}\n" for n in range(start, end))


def summary(start, end):
    return f"{end - start},{sum(range(start, end))}"


def parquet(values):
    pyarrow.parquet.write_table(pyarrow.table({"n": values}), file := io.BytesIO())
    return file.getvalue()


def is_download(request):
    return request.method == "GET" and "list-type" not in request.query


def downloads(proxy):
    """The names of the objects that were asked for since the last call."""
    requests, proxy.requests[:] = proxy.requests[:], []
    return sorted(it.path.rsplit("/", 1)[1] for it in requests if is_download(it))


def write(folder, files):
    for name, body in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(body.encode() if isinstance(body, str) else body)


@pytest.fixture(scope="module")
def many(seaweed, tmp_path_factory):
    """More objects than one page lists, and what DuckDB makes of the same files."""
    files = {f"day={at % 9}/{at}.csv": numbers(at * 5, at * 5 + 5) for at in range(1100)}
    write(folder := tmp_path_factory.mktemp("many"), files)
    statement = "SELECT count(*), sum(n), sum(n * day), count(DISTINCT word) FROM t"
    rows = duckdb.sql(f"WITH t AS (FROM '{folder}/*/*.csv') {statement}").fetchall()[0]
    return seaweed.put("private/many", files), statement, ",".join(map(str, rows))


@pytest.fixture(scope="module")
def large(seaweed):
    return seaweed.put("private/large", {"a.csv": numbers(0, 100_000)}) + "/a.csv"


def test_over_a_thousand_objects_take_few_descriptors(user, proxy, many):
    url, statement, expected = many
    user.run("index", url, limits="-n 64")
    assert user.row("many.sift", statement) == expected
    assert any("continuation-token" in it.query for it in proxy.requests)
    assert len(downloads(proxy)) == 1100
    user.run("append", "many.sift", url, "--resume")
    assert "appended 0 rows" in user.messages
    assert downloads(proxy) == []


def test_every_kind_of_request_is_repeated(user, proxy, seaweed, many):
    url, statement, expected = many
    seen, faults = Counter(), Counter()

    def answer(request):
        seen[request.method, request.path, request.query.get("prefix")] += 1
        turn = seen[request.method, request.path, request.query.get("prefix")]
        if turn > 3 or is_download(request) and not request.path.endswith("0.csv"):
            return seaweed.forward(request)
        faults[turn] += 1
        if turn == 3:
            return replace(reply := seaweed.forward(request), cut=len(reply.body) // 2)
        return None if turn == 1 else Reply(b"<Error><Code>SlowDown</Code></Error>", 503)

    proxy.answer = answer
    assert user.row(url, statement) == expected
    assert min(faults[1], faults[2], faults[3]) > 110


def test_a_dropped_download_goes_on_where_it_stopped(user, proxy, seaweed, large):
    proxy.answer = lambda request: replace(seaweed.forward(request), cut=20_000)
    assert user.row(large, SUMMARY) == summary(0, 100_000)
    starts = [it.headers.get("range", "=0-").split("=")[1].split("-")[0] for it in proxy.requests]
    assert [*map(int, starts[2:])] == [*range(20_000, len(numbers(0, 100_000)), 20_000)]


def test_a_large_object_comes_in_parts(user, proxy, seaweed):
    generator = random.Random(1)
    texts = [generator.randbytes(30_000).hex() for _ in range(300)]
    table = pyarrow.table({"n": range(300), "b": texts})
    pyarrow.parquet.write_table(table, file := io.BytesIO(), compression="none")
    url = seaweed.put("private/parts", {"a.parquet": file.getvalue()})
    statement = "SELECT md5(string_agg(md5(b), '' ORDER BY n)) FROM t"
    expected = duckdb.connect().register("t", table).sql(statement).fetchall()[0][0]
    assert user.row(url, statement) == expected
    assert downloads(proxy) == ["a.parquet"] * 2


@pytest.mark.parametrize("change", ["same size", "shorter", "deleted"])
@pytest.mark.parametrize("moment", [0, 1])
def test_an_object_that_changes_is_an_error(user, proxy, seaweed, change, moment):
    folder, text = f"private/changing-{change}-{moment}", numbers(1000, 9000)
    url = seaweed.put(folder, {"a.csv": text})

    def answer(request):
        if is_download(request) and sum(map(is_download, proxy.requests)) == moment + 1:
            if change == "deleted":
                seaweed.request("DELETE", f"{folder}/a.csv")
            else:
                changed = text.replace("w", "v") if change == "same size" else numbers(0, 3)
                seaweed.put(folder, {"a.csv": changed})
        return replace(seaweed.forward(request), cut=20_000)

    proxy.answer = answer
    assert f"{url}/a.csv changed while it was read" in user.error("index", url)


def test_a_folder_follows_the_rules_of_local_ones(user, proxy, seaweed):
    write(user.folder, {"in.csv": numbers(900, 905)})
    user.run("index", "in.csv")
    files = {f"old/{it.name}": it.read_bytes() for it in (user.folder / "in.sift").iterdir()}
    files |= {
        "b.csv": numbers(0, 2),
        "a-z.csv.gz": gzip.compress(numbers(2, 4).encode()),
        "a/é +%20#.jsonl": '{"n": 4}\n',
        "year=2025/city=New%20York/p.parquet": parquet([5, 6]),
        "_k=1/c.csv": numbers(7, 8),
        "_SUCCESS": "",
        "empty.csv": "",
        ".b.csv.crc": "x",
        "_temporary/0/d.csv": numbers(100, 101),
        "README": "words",
    }
    write(user.folder / "logs", files)
    url = seaweed.put("private/rules/logs", files)
    seaweed.put("private/rules", {"logs2/a.csv": numbers(200, 201), "logs.csv": numbers(300, 301)})
    expected, notices = user.run("query", "logs", "FROM t"), user.messages
    assert len(expected.splitlines()) == 9
    assert "README" in notices
    for spelling in [url, url + "/"]:
        assert user.run("query", spelling, "FROM logs") == expected
        assert user.messages.replace("s3://private/rules/", "") == notices
    for pattern in ["[ab]*.csv*", "?.c[r-t]v", "**/*.parquet", "year=*", "*=*/"]:
        expected = user.run("query", f"FROM 'logs/{pattern}'")
        assert user.run("query", f"FROM '{url}/{pattern}'") == expected
    assert "no file matches" in user.error("index", f"{url}/*.tsv")
    assert "no such object or folder" in user.error("index", f"{url}/a-")
    assert "an index is not read from a bucket" in user.error("query", f"{url}/old", "FROM t")


@pytest.mark.parametrize(
    ("name", "log"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
        ("Iceberg", "metadata/v3.metadata.json"),
        ("Iceberg", "metadata/00001-8d2b7a1c-0c1e-4b7e-9a55-3f1f6f3c2a10.metadata.json"),
    ],
)
def test_a_lakehouse_table_is_refused(user, proxy, seaweed, name, log):
    files = {f"t/{log}": "{}", "t/data/y=1/a.parquet": parquet([1]), "t2/a.parquet": parquet([2])}
    url = seaweed.put(f"private/lake-{zlib.crc32(log.encode())}", files)
    for part in ["", "t", "t/data/", "t/data/y=1/a.parquet", "*/*/*/*.parquet", "t/data/y*"]:
        assert f"part of the {name} table {url}/t/," in user.error("count", f"{url}/{part}")
    assert downloads(proxy) == []
    assert user.row(f"{url}/t2", SUMMARY) == "1,2"


def test_a_url_stands_wherever_a_data_file_does(user, proxy, seaweed):
    url = seaweed.put("private/places", {"a/1.csv": numbers(0, 10), "ids.txt": "3\n4\n77\n"})
    write(user.folder, {"local.csv": numbers(10, 20)})
    assert user.run("count", f"{url}/a", "n < 4") == "4\n"
    assert user.run("count", "local.csv", f"n - 10 IN (FROM '{url}/ids.txt')") == "2\n"
    assert user.row("--table", f"x={url}/a/", f"SELECT count(*) FROM x, '{url}/a/1.csv'") == "100"
    user.run("index", f"{url}/a", "local.csv", f"{url}/a/*.csv", "-o", "all.sift")
    expected = [*range(20), *range(10)]
    assert user.run("query", "all.sift", "SELECT n FROM a").split()[1:] == [*map(str, expected)]
    user.run("query", "all.sift", f"DELETE FROM t WHERE n IN (FROM '{url}/ids.txt')")
    user.run("query", "all.sift", f"INSERT INTO t FROM '{url}/a' LIMIT 1")
    assert user.run("count", "all.sift") == "27\n"


def test_a_folder_is_a_database(user, proxy, seaweed):
    files = {"a.csv": numbers(0, 5), "b.parquet": parquet([3, 4, 5]), "c.csv": "n\n9\n"}
    url = seaweed.put("private/tables", files | {"d/e.csv": "n\n9\n", "_f.csv": "n\n9\n"})
    assert user.run("query", url, "SHOW TABLES").split()[1:] == ["a", "b", "c"]
    assert user.row(url, "SELECT sum(n) FROM a JOIN b USING (n)") == "7"
    assert downloads(proxy) == ["a.csv", "b.parquet"]
    assert user.row(url, SUMMARY) == "10,40"
    assert user.row(seaweed.put("private/bare", {"x": "n\n1\n"}) + "/x", SUMMARY) == "1,1"


def test_a_terminal_shows_the_progress_of_a_download(user, proxy, seaweed, large):
    half = len(numbers(0, 100_000)) // 2 + 100
    proxy.answer = lambda it: replace(seaweed.forward(it), cut=half, stalls=is_download(it))
    screen, terminal = pty.openpty()
    process, shown = user.start("index", large, stderr=terminal, TERM="xterm"), b""
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as screen:
        while b" 50%" not in shown:
            shown += screen.read(4096)
        process.kill()
        process.communicate()


def test_a_session_downloads_again_only_after_a_change(user, proxy, seaweed):
    url = seaweed.put("private/session", {"a.csv": numbers(0, 3)})
    process = user.start("query", "--table", f"t={url}", "--format", "jsonl")

    def total():
        print("SELECT sum(n) AS s FROM t;", file=process.stdin, flush=True)
        return process.stdout.readline().strip(), downloads(proxy)

    assert [total(), total()] == [('{"s":3}', ["a.csv"]), ('{"s":3}', [])]
    seaweed.put("private/session", {"a.csv": numbers(1, 4)})
    assert total() == ('{"s":6}', ["a.csv"])
    user.finish(process, [0])


def test_resume_takes_only_new_objects_and_rows(user, proxy, seaweed):
    url = seaweed.put("private/feed", {"a.csv": numbers(0, 50), "b.csv": numbers(50, 100)})
    user.run("index", url)
    assert "already taken in" in user.error("append", "feed.sift", url)
    copy = gzip.compress(numbers(0, 50).encode())
    more = {"b.csv": numbers(50, 120), "c.csv": numbers(120, 130), "copy.csv.gz": copy}
    seaweed.put("private/feed", more)
    downloads(proxy)
    for rows, names in [(30, sorted(more)), (0, [])]:
        user.run("append", "feed.sift", url, "--resume")
        assert f"appended {rows} rows" in user.messages
        assert downloads(proxy) == names
        assert user.row("feed.sift", SUMMARY) == summary(0, 130)
    assert (user.messages, proxy.requests) == ("", [])
    seaweed.put("private/feed", {"a.csv": numbers(1, 50)})
    assert "no longer begins with them" in user.error("append", "feed.sift", url, "--resume")


def test_resume_knows_an_archive(user, proxy, seaweed):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("x/a.csv", numbers(5, 8))
        archive.writestr("b.csv", numbers(8, 9))
    url = seaweed.put("private/packed", {"a.csv": numbers(0, 5)})
    user.run("index", url)
    seaweed.put("private/packed", {"b.zip": file.getvalue()})
    for _ in range(2):
        user.run("append", "packed.sift", f"{url}/*", "--resume")
    assert user.row("packed.sift", SUMMARY) == summary(0, 9)
    assert downloads(proxy) == ["a.csv", "b.zip"]


def test_resume_by_key_takes_a_version_that_comes_back(user, proxy, seaweed):
    first, second = {"a.csv": "n,word\n1,old\n"}, {"a.csv": "n,word\n1,new\n"}
    user.run("index", url := seaweed.put("private/keyed", first))
    for files, word, names in [(second, "new", first), (first, "old", first), (first, "old", [])]:
        seaweed.put("private/keyed", files)
        downloads(proxy)
        user.run("append", "keyed.sift", url, "--resume", "--key", "n")
        assert (user.row("keyed.sift", "FROM t"), downloads(proxy)) == (f"1,{word}", [*names])


def test_what_comes_from_a_bucket_is_private(user, proxy, large):
    user.run("index", large)
    user.run("query", f"FROM '{large}' LIMIT 1", "-o", "b.csv")
    user.run("query", "--table", f"t={large}", "COPY (FROM t LIMIT 1) TO 'c.sift'")
    paths = ["a.sift", "a.sift/manifest", "b.csv", "c.sift"]
    assert [*map(user.mode, paths)] == [0o700, 0o600, 0o600, 0o700]


def test_a_signed_url_is_read_and_forgotten(user, seaweed, large):
    url = seaweed.url + seaweed.signed("GET", large.removeprefix("s3://"))
    assert KEY_ID in url
    user.run("index", url)
    assert user.row("a.sift", "SELECT count(*), sum(n) FROM a") == summary(0, 100_000)
    assert b"X-Amz" not in (user.folder / "a.sift" / "manifest").read_bytes()
    assert "403" in user.error("count", url.replace("600", "601"))


def test_a_key_that_may_not_list_reads_an_object(user, proxy, seaweed):
    url = seaweed.put("private/unlisted", {"a.parquet": parquet([1, 2])})
    assert user.row(f"{url}/a.parquet", SUMMARY, AWS_ACCESS_KEY_ID="reader") == "2,3"
    assert "403 (AccessDenied)" in user.error("count", url, AWS_ACCESS_KEY_ID="reader")


def test_a_public_bucket_says_what_to_set(user, proxy, seaweed, nowhere):
    url = seaweed.put("public/open", {"a.csv": numbers(0, 3)})
    user.variables |= {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": ""}
    assert user.row(url, SUMMARY, AWS_SKIP_SIGNATURE="true") == "3,3"
    assert "AWS_SKIP_SIGNATURE=true" in user.error("count", url, AWS_EC2_METADATA_DISABLED="true")
    assert "AWS_PROFILE is not read" in user.error("count", url, AWS_PROFILE="work")
    assert nowhere.requests == []
    assert "AWS_SKIP_SIGNATURE=true" in user.error("count", url)
    assert [it.path for it in nowhere.requests] == ["/latest/api/token"]


def test_a_machine_gives_its_role(user, proxy, large, nowhere):
    role = f'{{"AccessKeyId": "{KEY_ID}", "SecretAccessKey": "{KEY}", "Token": "", '
    role += '"Expiration": "2099-01-01T00:00:00Z"}'
    nowhere.answer = lambda it: Reply(role.encode() if it.path.endswith("/role") else b"role")
    user.variables |= {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    assert user.run("count", large) == "100000\n"


@pytest.mark.parametrize(
    ("url", "variables", "expected"),
    [
        ("s3://private/a", {"AWS_SECRET_ACCESS_KEY": SECRET}, "403 (SignatureDoesNotMatch)"),
        ("s3://private/a", {"AWS_ACCESS_KEY_ID": SECRET}, "403 (InvalidAccessKeyId)"),
        (
            "s3://private/a",
            {"AWS_SESSION_TOKEN": f"{SECRET}\n"},
            "AWS_SESSION_TOKEN has a line end",
        ),
        ("s3://private/a", {"AWS_SECRET_ACCESS_KEY": None}, "SecretAccessKey"),
        ("s3://private/a", {"AWS_UNSIGNED_PAYLOAD": SECRET}, "as boolean"),
        ("s3://private/a", {"AWS_ENDPOINT_URL": "127.0.0.1"}, "AWS_ENDPOINT_URL must be a URL"),
        ("s3://private/a", {"AWS_REGION": "a b"}, "AWS_REGION is no region"),
        ("s3://private/a", {"BITSIFT_TIMEOUT": "soon"}, "BITSIFT_TIMEOUT must be"),
        ("s3://private/a/../b", {}, "a name that no file could have"),
        ("s3://lost/a", {}, "404 (NoSuchBucket)"),
        ("s3://", {}, "no bucket's name"),
        (f"s3://{KEY_ID}:{KEY}@private/a", {}, "s3://private/a: a bucket's URL takes no keys"),
        (f"s3://private/a?s3_secret={KEY}", {}, "s3://private/a: a bucket's URL takes no keys"),
    ],
)
def test_an_error_names_its_cause(user, proxy, url, variables, expected):
    assert expected in user.error("index", url, "-o", "t.sift", **variables)


def test_a_servers_words_are_not_passed_on(user, proxy):
    def echo(request):
        body = f"<Error><Code>ExpiredToken</Code><Token>{request.headers}</Token></Error>"
        return Reply(body.encode(), 400)

    proxy.answer = echo
    assert "400 (ExpiredToken)" in user.error("count", "s3://private/a", AWS_SESSION_TOKEN=SECRET)
    proxy.answer = lambda _: Reply(status=301)
    assert "set AWS_REGION" in user.error("count", "s3://private/a")


def test_a_listing_without_end_is_refused(user, proxy):
    page = b"<ListBucketResult><NextContinuationToken>1</NextContinuationToken></ListBucketResult>"
    proxy.answer = lambda _: Reply(page)
    assert "listing has no end" in user.error("count", "s3://private/")


def test_a_silent_server_is_given_up(user, proxy, seaweed, large):
    proxy.answer = lambda it: replace(seaweed.forward(it), cut=0, stalls=is_download(it))
    assert "connection keeps failing" in user.error("index", large, BITSIFT_TIMEOUT="0.3")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_download(user, proxy, seaweed, large, number, status):
    proxy.answer = lambda it: replace(seaweed.forward(it), cut=5000, stalls=is_download(it))
    process = user.start("index", large)
    user.wait_for(lambda: any(map(is_download, proxy.requests)))
    process.send_signal(number)
    user.finish(process, [status])
    assert not any(it.is_file() and it.stat().st_size for it in user.folder.rglob("*"))
