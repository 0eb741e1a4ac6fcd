"""Arrays of objects, which are stored as JSON text, against DuckDB's lists of structs."""

import json
import random

import pytest
from formats import printed, refusal
from oracle import assert_agree, connect, our_rows

QUERIES = [
    "SELECT len(@), length(@), array_length(@), len(@[2:]), len(@[-2:-1]) FROM t ORDER BY id",
    "SELECT @[1].sku, @[0].sku, @[9].n + 1, @[id % 5 - 2].n, @[2:][1].n FROM t ORDER BY id",
    "SELECT list_extract(@, -1).sku, len(array_slice(@, 2, 1)), @[2] IS NULL FROM t ORDER BY id",
    "SELECT len(@[1].parts), @[1].parts[-1].w, len(@[1].sku) FROM t ORDER BY id",
    "SELECT len(a), count(*) FROM (SELECT @ a FROM t UNION ALL SELECT NULL) GROUP BY 1 ORDER BY 1",
    "WITH w AS (SELECT id, coalesce(@, items) a FROM t) SELECT id FROM w WHERE len(a) > 1 "
    "ORDER BY 1",
    "SELECT len(arg_max(@, id)) FROM t WHERE len(@) > 0",
    "SELECT item.sku, sum(item.n) FROM t, unnest(@) u(item) GROUP BY 1 ORDER BY 1",
    "SELECT id, item.n FROM t LEFT JOIN unnest(@) u(item) ON true ORDER BY 1, 2",
    "SELECT sum(part.w) FROM t, unnest(@) u(item), unnest(item.parts) v(part) WHERE item.n > 0",
    "SELECT id, item.n, len(item.parts) FROM (SELECT id, unnest(@) item FROM t) ORDER BY 1, 2, 3",
    "SELECT id FROM t WHERE EXISTS (FROM unnest(@) u(item) WHERE item.sku = 's1') ORDER BY 1",
    "SELECT id, (SELECT max(item.n) FROM unnest(@) u(item)) FROM t ORDER BY 1",
]
OTHERS = [
    "SELECT len(grid), grid[1], len(grid[1]), grid[-1][1] + 1 FROM t ORDER BY id",
    "SELECT sum(list_sum(line)), count(*) FROM t, unnest(grid) u(line)",
    "SELECT len(note), note[1], note[2:3], reverse(note), contains(note, 'a') FROM t ORDER BY id",
]
ROWS = '{"items":[{"sku":"a"},{"sku":"b"}]}\n{"items":[]}\n{"items":[{"sku":"c"}]}\n'


def record(rng, number):
    def some(make):
        return [make() for _ in range(rng.randrange(4))] if rng.random() < 0.9 else None

    def item():
        parts = some(lambda: {"w": rng.randrange(9)})
        return {"sku": f"s{rng.randrange(5)}", "n": rng.randrange(9), "parts": parts}

    arrays = {"items": some(item), "cart": {"items": some(item)}}
    grid = some(lambda: some(lambda: rng.randrange(9)))
    return {"id": number, **arrays, "grid": grid, "note": json.dumps([{"a": number}])}


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder, rng, connection = tmp_path_factory.mktemp("arrays"), random.Random(1), connect()
    (folder / "t.jsonl").write_text("".join(json.dumps(record(rng, it)) + "\n" for it in range(99)))
    connection.execute(f"CREATE TABLE t AS FROM '{folder}/t.jsonl'")
    connection.execute(f"COPY t TO '{folder}/t.parquet'")
    printed("index", folder / "t.jsonl", "-o", folder / "json.sift")
    printed("index", folder / "t.parquet", "-o", folder / "parquet.sift")
    printed("query", folder / "json.sift", "FROM t", "-o", folder / "text.sift")
    return folder, connection


@pytest.mark.parametrize("index", ["json.sift", "parquet.sift", "text.sift"])
def test_arrays_answer_as_lists(orders, index):
    folder, connection = orders
    # A query's result has only texts, but the fields in those are known to be JSON.
    arrays, others = (
        (["cart.items"], []) if index == "text.sift" else (["items", "cart.items"], OTHERS)
    )
    for sql in [sql.replace("@", it) for sql in QUERIES for it in arrays] + others:
        assert_agree(folder / index, connection, sql)


def test_elements_are_json_and_a_cast_gives_the_text(tmp_path):
    (file := tmp_path / "t.jsonl").write_text(ROWS)
    assert our_rows(file, "SELECT items[1], items[2:], len(items::VARCHAR) FROM t") == [
        ['{"sku":"a"}', '[{"sku":"b"}]', "25"],
        [None, "[]", "2"],
        ['{"sku":"c"}', "[]", "13"],
    ]
    calls = ["contains({}, 'a')", "reverse({})", "concat('a', {})", "{0} || {0}"]
    for call in [*calls, "list_contains({}, 'a')", "list_sort({})"]:
        assert "::VARCHAR" in refusal("query", file, f"SELECT {call.format('items')} FROM t")
    for call in calls:
        assert len(our_rows(file, f"SELECT {call.format('items::VARCHAR')} FROM t")) == 3
    assert "unnest(items)" in refusal("query", file, "SELECT items.sku FROM t")


def test_other_texts_stay_texts(tmp_path):
    (file := tmp_path / "t.jsonl").write_text(ROWS)
    sql = "SELECT len(items) AS n FROM t"
    printed("query", file, "FROM t", "-o", csv := tmp_path / "t.csv")
    assert printed("query", csv, sql) == printed("query", file, sql, "--type", "items=text")
    assert printed("query", csv, sql) == "n\n25\n2\n13\n"


def test_changes_keep_arrays_known(tmp_path):
    (first := tmp_path / "a.jsonl").write_text('{"id":0,"items":null}\n')
    (second := tmp_path / "b.jsonl").write_text(ROWS)
    printed("index", first, "-o", index := tmp_path / "t.sift")
    printed("append", index, second)
    printed("query", index, "INSERT INTO t VALUES (1, '[{}, {}, {}]')")
    printed("compact", index)
    assert our_rows(index, "SELECT sum(len(items)) FROM t") == [["6"]]
    printed("query", index, "INSERT INTO t VALUES (2, 'none')")
    assert "json_array_length" in refusal("query", index, "SELECT sum(len(items)) FROM t")
