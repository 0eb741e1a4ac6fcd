"""Google Cloud Storage and Azure Blob Storage, as small mocks of their listings and downloads."""

import base64
import gzip
import zlib
from dataclasses import replace
from xml.sax.saxutils import escape

import pytest
from loopback import Reply, part_of
from seaweed import SECRET

TIME = "Wed, 01 Jan 2025 00:00:00 GMT"
PAGE = 3
ACCOUNT_KEY = base64.b64encode(SECRET.encode()).decode()
SUMMARY, EXPECTED = "SELECT count(*), sum(n), sum(day) FROM t", "800,39600,2800"


class Bucket:
    """The bucket `box`. A download breaks after every 200 bytes."""

    def __init__(self):
        text = "n\n" + "".join(f"{n}\n" for n in range(100))
        self.objects = {f"logs/day={day}/a&b.csv": text.encode() for day in range(8)}
        self.objects |= {"logs2/a.csv": b"n\n1\n", "logs/_SUCCESS": b""}

    def __call__(self, request):
        key = request.path.split("/box", 1)[1].removeprefix("/")
        if not key:
            prefix, after = request.query.get("prefix", ""), request.query.get(self.marker, "")
            keys = sorted(it for it in self.objects if it.startswith(prefix) and it > after)
            last = escape(keys[PAGE - 1]) if len(keys) > PAGE else ""
            return Reply(self.listing(keys[:PAGE], last).encode())
        if key not in self.objects:
            return Reply(status=404)
        headers = {"ETag": f'"{self.etag(key)}"', "Last-Modified": TIME}
        return replace(part_of(self.objects[key], request, headers), cut=200)

    def etag(self, key):
        return hex(zlib.crc32(self.objects[key]))


class Gcs(Bucket):
    url, marker, endpoint = "gs://box/logs", "continuation-token", "GOOGLE_BASE_URL"

    def listing(self, keys, last):
        entries = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f'<LastModified>2025-01-01T00:00:00Z</LastModified><ETag>"{self.etag(key)}"</ETag>'
            "</Contents>"
            for key in keys
        )
        token = last and f"<NextContinuationToken>{last}</NextContinuationToken>"
        return f"<ListBucketResult>{entries}{token}</ListBucketResult>"


class Azure(Bucket):
    url, marker, endpoint = "az://box/logs", "marker", "AZURE_STORAGE_ENDPOINT"

    def listing(self, keys, last):
        entries = "".join(
            f"<Blob><Name>{escape(key)}</Name><Properties><Last-Modified>{TIME}</Last-Modified>"
            f"<Etag>{self.etag(key)}</Etag><Content-Length>{len(self.objects[key])}</Content-Length>"
            "<Content-Type>text/csv</Content-Type></Properties></Blob>"
            for key in keys
        )
        blobs = f"<Blobs>{entries}</Blobs><NextMarker>{last}</NextMarker>"
        return f"<EnumerationResults>{blobs}</EnumerationResults>"


def serve(kind, user, server):
    server.answer = kind()
    user.variables[kind.endpoint] = server.url
    return server.answer


def logins(server):
    """The different credentials of the requests since the last call."""
    requests, server.requests[:] = server.requests[:], []
    return {
        it.query.get("sig") or it.headers.get("authorization", "").split(":")[0] for it in requests
    }


@pytest.mark.parametrize(("kind", "login"), [(Gcs, f"Bearer token-{SECRET}"), (Azure, SECRET)])
def test_a_folder_is_indexed_and_resumed(user, server, kind, login):
    bucket = serve(kind, user, server)
    user.run("index", kind.url)
    assert user.row("logs.sift", SUMMARY) == EXPECTED
    assert logins(server) == {login}
    bucket.objects["logs/day=9/a.csv"] = b"n\n1\n"
    user.run("append", "logs.sift", kind.url + "/", "--resume")
    assert user.row("logs.sift", SUMMARY) == "801,39601,2809"
    assert [it.path for it in server.requests if ".csv" in it.path] == ["/box/logs/day=9/a.csv"]
    assert user.run("count", f"{kind.url}/day=3/a&b.csv", "day = 3") == "100\n"


@pytest.mark.parametrize("kind", [Gcs, Azure])
def test_a_refusal_shows_no_secret(user, server, kind):
    serve(kind, user, server)
    server.answer = lambda it: Reply(f"<Error><Code>Denied</Code>{it}</Error>".encode(), 403)
    assert f"{kind.url}: the server answers 403 (Denied)" in user.error("count", kind.url)
    server.answer = lambda _: None
    assert "keeps failing" in user.error("count", kind.url, BITSIFT_TIMEOUT="0.1")


@pytest.mark.parametrize(
    ("kind", "keys", "switch"),
    [
        (Gcs, "GOOGLE_BEARER_TOKEN", "GOOGLE_SKIP_SIGNATURE"),
        (Azure, "AZURE_STORAGE_SAS_TOKEN", "AZURE_SKIP_SIGNATURE"),
    ],
)
def test_a_public_bucket_says_what_to_set(user, server, nowhere, kind, keys, switch):
    serve(kind, user, server)
    user.variables[keys] = None
    assert user.row(kind.url, SUMMARY, **{switch: "true"}) == EXPECTED
    assert (logins(server), nowhere.requests) == ({""}, [])
    assert f"{switch}=true" in user.error("count", kind.url)
    assert nowhere.requests


def test_googles_variables(user, server, tmp_path):
    serve(Gcs, user, server)
    emulator = {"GOOGLE_BASE_URL": None, "STORAGE_EMULATOR_HOST": server.host}
    assert user.row(Gcs.url, SUMMARY, **emulator) == EXPECTED
    assert logins(server) == {""}
    (tmp_path / "key.json").write_text(f'"{SECRET}"')
    broken = {"GOOGLE_BEARER_TOKEN": None, "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "key.json"}
    assert "Google's settings cannot be used" in user.error("count", Gcs.url, **broken)


def test_google_is_asked_for_the_stored_bytes(user, server):
    bucket = serve(Gcs, user, server)
    bucket.objects = {"logs/a.csv": gzip.compress(b"n\n1\n2\n")}
    assert user.run("count", Gcs.url) == "2\n"
    assert server.requests[-1].headers["accept-encoding"] == "gzip"


def test_azures_variables(user, server):
    serve(Azure, user, server)
    user.variables["AZURE_STORAGE_SAS_TOKEN"] = None
    assert user.row(Azure.url, SUMMARY, AZURE_STORAGE_KEY=ACCOUNT_KEY) == EXPECTED
    assert logins(server) == {"SharedKey account"}
    user.variables["AZURE_STORAGE_ACCOUNT"] = None
    url = "abfss://box@named.dfs.core.windows.net/logs"
    assert user.row(url, SUMMARY, AZURE_STORAGE_KEY=ACCOUNT_KEY) == EXPECTED
    assert logins(server) == {"SharedKey named"}
    assert "set AZURE_STORAGE_ACCOUNT" in user.error("count", Azure.url, AZURE_STORAGE_KEY="AA==")
    user.variables["AZURE_STORAGE_ENDPOINT"] = None
    connection = f"AccountName=other;AccountKey={ACCOUNT_KEY};BlobEndpoint={server.url}/other;"
    assert user.row(Azure.url, SUMMARY, AZURE_STORAGE_CONNECTION_STRING=connection) == EXPECTED
    assert logins(server) == {"SharedKey other"}
