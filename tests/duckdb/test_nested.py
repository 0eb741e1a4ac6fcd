"""Fields of objects against DuckDB's structs, and the JSON functions against its own."""

import base64
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command import bitsift
from oracle import assert_agree, connect, our_rows
from pyarrow.parquet import encryption

QUERIES = [
    "SELECT id, http.status, t.http.method, http['bytes'], user.geo.country FROM t ORDER BY id",
    "SELECT user['geo']['country'], user.geo['city'], (http).STATUS FROM t ORDER BY id",
    "SELECT http->>'status', user->'geo'->>'city', json_extract_string(user, '$.geo.country') "
    "FROM t ORDER BY id",
    "SELECT http.status, count(*), sum(http.bytes) FROM t GROUP BY http.status ORDER BY 1",
    "SELECT count(*) FROM t WHERE http.status >= 400 AND user.geo.country IN ('DE', 'NO')",
    "SELECT count(*) FROM t WHERE http->>'status' = '500' OR (http->>'bytes')::int < 50",
    "SELECT count(*), count(http.status), count(*) FILTER (user.geo.city IS NULL) FROM t",
    "SELECT count(*) FROM t WHERE http->>'status' = 404 OR user->>'id' IN (3, 4)",
    "SELECT avg(http.ms), max(user.since), count(*) FILTER (http.cached) FROM t",
    "SELECT user.roles[1], len(user.roles), items[1].sku, items[-1].n + 1 FROM t ORDER BY id",
    "SELECT role, count(*) FROM t, unnest(t.user.roles) u(role) GROUP BY 1 ORDER BY 1",
    "SELECT http.id FROM t AS http WHERE http.http.status = 404 ORDER BY 1",
    "SELECT http.status FROM t AS http ORDER BY id",
    "SELECT geo.* FROM (SELECT id, user.geo FROM t) ORDER BY id",
    "SELECT http.* EXCLUDE (ms) FROM t ORDER BY id",
    "SELECT h.status, g.country FROM (SELECT id, http h, user.geo g FROM t) ORDER BY id",
    "SELECT http.bytes FROM (FROM t ORDER BY id DESC LIMIT 9) ORDER BY id",
    "WITH w AS (SELECT user, count(*) n FROM t GROUP BY user) "
    "SELECT a.user.geo.country, sum(b.n) FROM w a JOIN w b ON a.user.id = b.user.id "
    "GROUP BY 1 ORDER BY 1",
    "SELECT a.id, b.http.status FROM t a LEFT JOIN t b ON a.user.id = b.id + 30 ORDER BY 1, 2",
    "SELECT id FROM t a WHERE EXISTS (FROM t b WHERE b.id = a.user.id AND b.http.status = 500) "
    "ORDER BY 1",
    "SELECT (SELECT max(b.http.bytes) FROM t b WHERE b.user.id < a.user.id) FROM t a ORDER BY id",
    "SELECT sum(http.bytes) FROM (SELECT http FROM t UNION ALL SELECT NULL UNION ALL "
    "SELECT http FROM t WHERE id < 9)",
    "SELECT user.id FROM t GROUP BY user ORDER BY 1",
    "SELECT user.geo.country, http.status, count(*) FROM t GROUP BY ROLLUP (1, 2) ORDER BY 1, 2, 3",
    "SELECT last.status + 1 FROM (SELECT user.id, arg_max(http, id) AS last FROM t "
    "WHERE http.status > 0 GROUP BY 1) ORDER BY id",
    "SELECT (lag(http) OVER (ORDER BY id)).bytes * 2 FROM t ORDER BY id",
    "SELECT sum(http.bytes) OVER (PARTITION BY user.id ORDER BY id) FROM t ORDER BY id",
]
DOCUMENT = (
    '{"a": 1.50, "b": {"c": [1, "x\\u00e9", {"d": null}]}, "e": 1e3, "A": -2, "a": 3, "s": "q\\"",'
    ' "0": 5, "x.y": 1e-7, "n": null, "big": 123456789012345678901234567890, "t": true, "h": 1e30}'
)
PATHS = ["'a'", "'A'", "'e'", "'s'", "'n'", "'t'", "'h'", "'big'", "'none'", "'0'", "'x.y'"]
PATHS += ["'$.\"x.y\"'", "'$.b.c[0]'", "'$.b.c[#-1]'", "'$.b.c[-1].d'", "'/b/c/2'", "'/0'"]


def record(rng, number):
    geo = {"country": rng.choice(["DE", "NO", "BR"]), "city": rng.choice(["Köln", 'a"b', None])}
    http = {
        "method": rng.choice(["GET", "PUT"]),
        "status": rng.choice([200, 200, 404, 500, None]),
        "bytes": rng.randrange(300),
        "ms": rng.randrange(99) / 4,
        "cached": rng.random() < 0.3,
    }
    user = {
        "id": rng.randrange(40),
        "since": f"2024-0{rng.randrange(1, 9)}-17",
        "geo": geo if rng.random() < 0.9 or number == 0 else None,
        "roles": rng.sample(["admin", "dev", "ops"], rng.randrange(3)),
    }
    items = [{"sku": f"s{rng.randrange(5)}", "n": n} for n in range(rng.randrange(3))]
    has_http = rng.random() < 0.9 or number == 0
    return {"id": number, "http": http if has_http else None, "user": user, "items": items}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A folder with the same rows as JSON, as Parquet and as text, and DuckDB's table of them."""
    folder, rng, connection = tmp_path_factory.mktemp("nested"), random.Random(1), connect()
    lines = [json.dumps(record(rng, number)) + "\n" for number in range(300)]
    (folder / "log.jsonl").write_text("".join(lines))
    connection.execute(f"CREATE TABLE t AS FROM '{folder}/log.jsonl'")
    connection.execute(f"COPY t TO '{folder}/log.parquet'")
    bitsift("index", folder / "log.jsonl", "-o", folder / "json.sift")
    bitsift("index", folder / "log.parquet", "-o", folder / "parquet.sift")
    bitsift("query", folder / "json.sift", "FROM t", "-o", folder / "text.sift")
    return folder, connection


@pytest.mark.parametrize("index", ["json.sift", "parquet.sift", "text.sift"])
def test_fields_are_as_in_structs(log, index):
    folder, connection = log
    stored = json.loads(bitsift("info", folder / index, "--json")).get("fields", [])
    assert len(stored) == (0 if index == "text.sift" else 11)
    for sql in QUERIES:
        assert_agree(folder / index, connection, sql)


def test_functions_of_json_text(log):
    folder, connection = log
    calls = ["j->{}", "j->>{}", "json_type(j, {})", "json_exists(j, {})", "json_keys(j, {})"]
    values = [call.format(path) for call in calls for path in PATHS]
    values += [
        "j->'b'->'c'->>1",
        "j->'b'->'c'->-1",
        "json_keys(j)",
        "json_type(j)",
        "j->>k",
        "j->0",
    ]
    values += ["json_array_length(j, '$.b.c')", "json_valid(j)", "json_valid(j || ',')"]
    sql = f"SELECT {', '.join(values)} FROM (VALUES ('{DOCUMENT}', 's'), (NULL, 'a')) v(j, k)"
    assert_agree(folder / "json.sift", connection, sql + " ORDER BY k")


def test_a_required_field_of_a_null_struct_is_null(tmp_path):
    kind = pa.struct([pa.field("n", pa.int64(), False), pa.field("s", pa.string(), False)])
    pq.write_table(pa.table({"o": pa.array([{"n": 1, "s": "x"}, None], kind)}), tmp_path / "a")
    assert our_rows(tmp_path / "a", "SELECT o.n, o.s FROM t") == [["1", "x"], [None, None]]


def test_lists_of_no_type_take_that_of_other_files(tmp_path):
    pq.write_table(pa.table({"v": [[], [None]]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"v": [[1]]}), tmp_path / "b.parquet")
    found = our_rows(tmp_path, "SELECT typeof(v), v FROM t")
    assert found == [["BIGINT[]", it] for it in ("[]", "[NULL]", "[1]")]


def test_a_field_is_a_column_of_keys(log):
    folder, connection = log
    known = "SELECT DISTINCT user.geo.country AS it FROM t WHERE it IS NOT NULL ORDER BY 1"
    for source in ["log.jsonl", "log.parquet", "json.sift", "text.sift"]:
        found = bitsift("uniq", folder / source, "--column", "user.geo.country")
        assert sorted(found.split()) == [it for (it,) in connection.sql(known).fetchall()]


class PlainKeys(encryption.KmsClient):
    def __init__(self, _):
        super().__init__()

    def wrap_key(self, key, _):
        return base64.b64encode(key)


def test_variants_and_encrypted_files_are_refused_by_name(tmp_path):
    connect().execute(f"COPY (SELECT 1::VARIANT v) TO '{tmp_path}/variant.parquet'")
    with pytest.raises(AssertionError, match="v is a VARIANT"):
        bitsift("query", tmp_path / "variant.parquet", "FROM t")
    for has_plain_footer in (False, True):
        keys = encryption.CryptoFactory(PlainKeys).file_encryption_properties(
            encryption.KmsConnectionConfig(),
            encryption.EncryptionConfiguration(
                footer_key="f", column_keys={"c": ["b"]}, plaintext_footer=has_plain_footer
            ),
        )
        table = pa.table({"a": [1, 2], "b": [3, 4]})
        pq.write_table(table, tmp_path / "a.parquet", encryption_properties=keys)
        with pytest.raises(AssertionError, match="an encrypted Parquet file"):
            bitsift("query", tmp_path / "a.parquet", "FROM t")
