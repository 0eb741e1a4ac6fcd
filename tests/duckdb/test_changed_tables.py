"""Tables after upserts, and after a column has become text, against DuckDB."""

import json
import random
import shutil

import pytest
from command import ROOT, bitsift
from oracle import SEED, assert_agree, column_types, connect, our_rows

QUERIES = [
    "SELECT id, {code} FROM t ORDER BY id LIMIT 500",
    "SELECT {code}, count(*), sum(id) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT min({code}), max({code}), count({code}), count(DISTINCT {code}) FROM t",
    "SELECT count(*) FROM t WHERE {code} BETWEEN '10' AND '3' OR {code} LIKE '%out'",
    "SELECT sum(TRY_CAST({code} AS bigint)) FROM t WHERE {code} NOT IN ('7', '200')",
]


def write_lines(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.mark.parametrize("options", [[], ["--sort-by", "code"], ["--layout", "code=range"]])
def test_a_column_that_became_text(tmp_path, options):
    rng, index, duck = random.Random(SEED), tmp_path / "t.sift", connect()
    codes = [None, -1, 7, 99, 200, 404, 1000, 2**62]
    duck.execute("CREATE TABLE t (id bigint, code text)")

    def add(ids, codes, *command):
        file = write_lines(
            tmp_path / "a.jsonl", ({"id": n, "code": rng.choice(codes)} for n in ids)
        )
        bitsift(*command, file)
        duck.execute(f"INSERT INTO t FROM read_json('{file}', columns={{id: bigint, code: text}})")

    def change(sql):
        bitsift("query", index, sql)
        duck.execute(sql)

    def check():
        bitsift("verify", index)
        for sql in QUERIES:
            assert_agree(index, duck, sql.format(code="code"))

    add(range(70_000), codes, "index", "-o", index, *options)
    add(range(70_000, 70_100), [None], "append", index)
    change("DELETE FROM t WHERE id % 7 = 0 OR code = '99'")
    add(range(-50, 0), [*codes, "timeout"], "append", index)
    assert column_types(index)["code"] == "text"
    check()
    change("DELETE FROM t WHERE code = '404'")
    change("UPDATE t SET code = code || 'x' WHERE id % 5 = 0")
    check()
    bitsift("compact", index)
    assert not list(index.glob("*.column"))
    check()


def test_upserts_beyond_the_memory(tmp_path):
    index, duck = tmp_path / "t.sift", connect()
    for name, rows, keys in [("old", 150_000, 140_000), ("new", 200_000, 190_000)]:
        duck.execute(f"""CREATE TABLE {name} AS SELECT k % 3 AS shop, 'order-' || k // 3 AS id, n
            FROM (SELECT n, hash(n, '{name}') % {keys} AS k FROM range({rows}) r(n))""")
        duck.execute(f"COPY (FROM {name} ORDER BY n) TO '{tmp_path / name}.csv'")
    duck.execute("""CREATE TABLE t AS FROM old ANTI JOIN new USING (shop, id)
        UNION ALL SELECT shop, id, max(n) FROM new GROUP BY ALL""")
    bitsift("index", tmp_path / "old.csv", "-o", index, "--sort-by", "id")
    bitsift("append", index, tmp_path / "new.csv", "--key", "shop,id", "--memory", "16M")
    assert_agree(
        index,
        duck,
        "SELECT shop, count(*), sum(n), sum(n * length(id)) FROM t GROUP BY 1 ORDER BY 1",
    )
    assert_agree(index, duck, "FROM t WHERE id LIKE '%77' ORDER BY ALL")


def test_an_upsert_into_version_one(tmp_path):
    shutil.copytree(
        ROOT / "crates/cli/tests/pinned/1-large/table.sift", index := tmp_path / "t.sift"
    )
    others = "SELECT count(*), sum(id), max(word) FROM t WHERE id NOT IN (5, 200001, -1)"
    before = our_rows(index, others)
    for _ in range(2):
        bitsift("append", index, "-", "--key", "id", input="id,word\n5,a\n200001,b\n-1,c\n5,d\n")
        changed = "SELECT id, word FROM t WHERE id IN (5, 200001, -1) ORDER BY id"
        assert our_rows(index, changed) == [["-1", "c"], ["5", "d"], ["200001", "b"]]
        assert our_rows(index, others) == before
