"""Expressions, tags and semi-joins agree with DuckDB. BITSIFT_SEED picks other queries."""

import pytest
from command import bitsift
from oracle import SEED, assert_agree, connect, our_rows
from random_expressions import TABLE, RandomExpressions


def make_table(folder, rows):
    # After a subquery, only one thread keeps DuckDB's rows in file order, which a bare LIMIT needs.
    connection = connect().execute("SET threads = 1").execute(TABLE, {"rows": rows})
    connection.table("t").write_parquet(str(folder / "t.parquet"))
    # So little memory makes several segments.
    bitsift("index", folder / "t.parquet", "-o", folder / "t.sift", "--memory", "64M")
    return folder / "t.sift", connection


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return make_table(tmp_path_factory.mktemp("large"), 150_000)


def test_random_queries_on_few_rows(tmp_path):
    table, queries = make_table(tmp_path, 300), RandomExpressions(2 * SEED)
    for _ in range(800):
        assert_agree(*table, queries.query())


def test_random_queries_on_several_segments(large):
    queries = RandomExpressions(2 * SEED + 1)
    for _ in range(250):
        assert_agree(*large, queries.query())


@pytest.mark.parametrize("keys", [20, 5000])
@pytest.mark.parametrize("column", ["id", "d", "f", "url", "day", "ts"])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_keys_from_a_file(large, tmp_path, keys, column, ending):
    file = tmp_path / f"keys.{ending}"
    chosen = f"SELECT {column} FROM t WHERE {column} NOTNULL ORDER BY hash(id) LIMIT {keys}"
    large[1].execute(f"COPY ({chosen}) TO '{file}'")
    for test in ["IN", "NOT IN"]:
        assert_agree(
            *large, f"SELECT count(*), sum(id) FROM t WHERE {column} {test} (FROM '{file}')"
        )


@pytest.mark.parametrize("ending", ["parquet", "jsonl"])
def test_results_come_back_from_a_file(large, tmp_path, ending):
    index, connection = large
    file = tmp_path / f"out.{ending}"
    bitsift("query", index, "FROM t", "-o", file)
    assert_agree(
        file, connection, "SELECT * EXCLUDE (f), f::DOUBLE FROM t ORDER BY url, id LIMIT 3000"
    )
    if ending == "parquet":
        assert connection.sql(f"FROM '{file}'").types == connection.table("t").types
        assert not connection.sql(f"FROM t EXCEPT ALL FROM '{file}'").fetchall()


def test_approximate_counts_are_within_their_error(large):
    counts = "approx_count_distinct({0}), count(DISTINCT {0})"
    for value in ["id", "url", "i", "small"]:
        sql = f"SELECT {counts.format(value)} FROM t GROUP BY flag"
        for estimate, exact in our_rows(large[0], sql):
            assert abs(int(estimate) - int(exact)) <= 0.03 * int(exact)


@pytest.mark.parametrize(
    "value",
    [
        "'1' || small * 3 + 1 || 'x'",
        "flag = small IN (1, 2)",
        "flag = s LIKE 'a' || '%'",
        "NOT small BETWEEN 1 + 1 AND 5 = flag",
        "i IS DISTINCT FROM small AND flag OR NOT s IS NULL",
        "- small * 2 % 3 - - i // 2",
        "s || 'b' ~ 'bb' = flag",
        "ts + INTERVAL 1 DAY * 2 - INTERVAL '1 hour' > day",
        "if(small = 1 OR flag, 1, 0)",
    ],
)
def test_operators_bind_as_tightly_as_in_duckdb(large, value):
    assert_agree(*large, f"SELECT {value} FROM t LIMIT 300")
