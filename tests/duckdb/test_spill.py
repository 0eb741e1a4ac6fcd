"""Operators that do not fit their budget work on disk, and agree with DuckDB."""

import subprocess
from collections import Counter

import pytest
from command import BITSIFT, bitsift
from sql_data import save, seeded

ROWS = 90_000
BUDGET = "--memory=2M"
# `skewed` has one value in half the rows and NULL in a fifth. No group of `few` fits in memory.
TABLE = f"""SELECT n, nullif(below(n, 'id', 70000), 7)::BIGINT * 1000003 AS id,
    CASE WHEN below(n, 'skew', 10) < 5 THEN 42 WHEN below(n, 'skew', 10) < 8
        THEN below(n, 'rest', 9000) END AS skewed,
    one_of(n, 'few', ['a', 'b', 'c', NULL]) AS few,
    if(below(n, 'null', 9) > 0, below(n, 'amount', 40000) - 9000, NULL) AS amount,
    if(below(n, 'rare', 9000) = 0, n, NULL) AS rare,
    below(n, 'real', 50000) / 8 - 99 AS real,
    if(n % 5000 = 0, 10 ** 25, 1)::DECIMAL(38, 0) * below(n, 'huge', 60000) AS huge,
    if(below(n, 'blank', 20) > 0, 'https://example.org/' || md5(below(n, 'url', 60000)::VARCHAR)
        || repeat('x', if(n % 3000 = 0, 20000, 0)), NULL) AS url,
    TIMESTAMP '2025-01-01' + to_minutes(n // 3) AS ts
    FROM range({ROWS}) t(n)"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, connection = tmp_path_factory.mktemp("spill"), seeded(1)
    connection.sql(TABLE).create("t")
    save(connection, folder, {"t": "FROM t"})
    bitsift("index", folder / "t.parquet", "-o", folder / "t.sift")
    return connection, folder / "t.sift"


@pytest.fixture
def run(table, tmp_path):
    """Gives the rows of a query, after checking that it needs the disk and leaves nothing there."""
    (scratch := tmp_path / "scratch").mkdir()

    def run(sql, *options, spills=True):
        query, result = ["query", table[1], sql, *options], tmp_path / "result.parquet"
        if spills:
            assert "absent" in failure(*query, BUDGET, f"--tmp={tmp_path / 'absent'}")
        bitsift(*query, *[BUDGET] * spills, f"--tmp={scratch}", "-o", result, "--force")
        assert not list(scratch.iterdir())
        return rows_of(table, f"FROM '{result}'")

    return run


def failure(*arguments):
    done = subprocess.run([BITSIFT, *arguments], capture_output=True, text=True)
    assert done.returncode == 1, "it did not fail"
    return done.stderr


def rows_of(table, sql):
    def plain(value):
        return float(f"{value:.10g}") if isinstance(value, float) else value

    found = table[0].sql(sql).fetchall()
    return [tuple(tuple(it) if isinstance(it, list) else plain(it) for it in row) for row in found]


def assert_same(ours, theirs):
    """Tells only of the first difference."""
    assert next(((a, b) for a, b in zip(ours, theirs, strict=False) if a != b), None) is None
    assert len(ours) == len(theirs) > 0


def assert_same_rows(ours, theirs):
    ours, theirs = Counter(ours), Counter(theirs)
    assert (list(ours - theirs)[:2], list(theirs - ours)[:2]) == ([], [])
    assert ours


@pytest.mark.parametrize(
    "order",
    [
        "id",
        "url DESC",
        "skewed NULLS FIRST, amount DESC",
        "few DESC NULLS FIRST, url",
        "real DESC",
        "huge",
        "ts DESC",
        "few",
        "[amount, skewed]",
    ],
)
@pytest.mark.parametrize("page", ["", "LIMIT 50000 OFFSET 30001"])
def test_a_sort_keeps_ties_in_file_order(table, run, order, page):
    rows = "SELECT n, url, huge, amount FROM t ORDER BY"
    assert_same(run(f"{rows} {order} {page}"), rows_of(table, f"{rows} {order}, n {page}"))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT n + 1, url FROM (FROM t LIMIT 80000 OFFSET 77) WHERE n % 3 = 0",
        "SELECT n + 1, url FROM (FROM t ORDER BY id, n LIMIT 80000) WHERE n % 3 = 0",
        "WITH w AS (FROM t ORDER BY id, n LIMIT 80000) "
        "SELECT max(url) FROM w UNION ALL SELECT min(url) FROM w",
        "SELECT DISTINCT url || skewed, few FROM t",
        "SELECT url, id FROM t UNION SELECT url, id + 1 FROM t WHERE n % 2 = 0",
        "SELECT url, skewed FROM t INTERSECT SELECT url, skewed FROM t WHERE n % 3 > 0",
        "SELECT url, skewed FROM t EXCEPT SELECT url, skewed FROM t WHERE n % 3 > 0",
        "SELECT skewed FROM t INTERSECT ALL SELECT skewed FROM t WHERE n % 3 > 0",
        "SELECT skewed, few FROM t EXCEPT ALL SELECT skewed, few FROM t WHERE n % 3 > 0",
    ],
)
def test_subqueries_and_set_operations(table, run, sql):
    assert_same_rows(run(sql), rows_of(table, sql))


AGGREGATES = [
    "count(DISTINCT url || id), count(DISTINCT (id, real)) FILTER (WHERE n % 4 > 0), count(*)",
    "sum(DISTINCT id), avg(DISTINCT real), count(DISTINCT huge), max(url), sum(amount)",
    "median(amount), quantile_cont(amount, 0.99), quantile_disc(url, 0.3), median(skewed)",
    "quantile_disc(huge, [0, 0.5, 1]) FILTER (n > 0), median(real) FILTER (n > 99), median(rare)",
    "list(amount ORDER BY real DESC, n), string_agg(few, '' ORDER BY n), first(url ORDER BY id, n)",
    "list(DISTINCT amount ORDER BY amount), list(n) FILTER (WHERE n < 0), count(DISTINCT url || n)",
    "mode(if(n % 7 = 0, 5, id + n)), mode() WITHIN GROUP (ORDER BY url)",
]


@pytest.mark.parametrize("aggregates", AGGREGATES)
@pytest.mark.parametrize("key", ["", "few", "skewed", "if(n % 2 = 0, url, 'other')"])
def test_groups_that_keep_their_values(table, run, aggregates, key):
    sql = f"SELECT {key and key + ','} {aggregates} FROM t {key and 'GROUP BY 1'}"
    ours = run(sql)
    assert_same(ours, run(sql, spills=False))
    # DuckDB breaks the ties of `mode` in its own way.
    if "mode" not in sql:
        assert_same(ours, rows_of(table, f"{sql} ORDER BY min(n)"))


def test_a_quantile_that_a_sample_misses(table, run):
    # A sample takes the first of every few morsels, and here those have only low values.
    sql = "SELECT median(if(i // 8192 % 2 = 0 AND i < 500000, -i, i)) FROM range(524288) r(i)"
    assert_same(run(sql), rows_of(table, sql))


@pytest.mark.parametrize("key", ["", "few", "skewed"])
def test_funnels(run, key):
    steps = "amount % 50 = 0, n % 2 = 0, n % 3 = 0, id % 7 = 0, rare > 0, n % 2 = 1, n < 9"
    funnels = (f"window_funnel(INTERVAL {it} MINUTE, ts, {steps})" for it in [0, 9, 900])
    sql = f"SELECT {', '.join(funnels)} FROM t {key and 'GROUP BY ' + key}"
    assert_same(run(sql), run(sql, spills=False))


@pytest.mark.parametrize("key", ["id", "url || n", "id, huge, few"])
def test_many_groups_keep_the_order_of_their_first_rows(table, run, key):
    sql = f"SELECT {key}, count(*), max(url || 'a'), min(n) FROM t GROUP BY {key}"
    assert_same(run(sql), rows_of(table, f"{sql} ORDER BY min(n)"))


FUNCTIONS = [
    "rank() OVER ties, dense_rank() OVER ties, percent_rank() OVER ties, cume_dist() OVER ties",
    "row_number() OVER w, ntile(7) OVER w, lag(url) OVER w, lead(amount, 20000, -1) OVER w",
    "lag(rare IGNORE NULLS) OVER w, lead(rare, 2 IGNORE NULLS) OVER w, lag(n, amount % 5) OVER w",
    "first_value(n) OVER w, last_value(rare IGNORE NULLS) OVER w, last_value(amount) OVER ties2, "
    "nth_value(rare, 2 IGNORE NULLS) OVER (w ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)",
    "sum(amount) OVER w, count(*) OVER ties, max(url) OVER (w ROWS 3 PRECEDING), "
    "avg(real) FILTER (WHERE n % 2 = 0) OVER (w ROWS BETWEEN 30000 PRECEDING AND 9 PRECEDING)",
    "sum(n) OVER (ties2 RANGE BETWEEN 9000 PRECEDING AND 5 FOLLOWING), "
    "min(n) OVER (ties GROUPS BETWEEN 1 FOLLOWING AND 700 FOLLOWING), "
    "count(id) OVER (ties RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    "sum(amount) OVER whole, median(real) OVER whole, count(DISTINCT id) OVER whole",
    "median(amount) OVER (w ROWS 20 PRECEDING), list(n) OVER (w ROWS 2 PRECEDING)",
]


@pytest.mark.parametrize("functions", FUNCTIONS)
@pytest.mark.parametrize("key", ["", "skewed", "few, n % 2"])
def test_windows(table, run, functions, key):
    whole = key and f"PARTITION BY {key}"
    orders = {
        "whole": "",
        "w": "ORDER BY id DESC, n",
        "ties": "ORDER BY if(n % 3 = 0, 5, amount) NULLS FIRST",
        "ties2": "ORDER BY amount DESC",
    }
    windows = ", ".join(f"{name} AS ({whole} {order})" for name, order in orders.items())
    sql = f"SELECT n, {functions} FROM t WINDOW {windows}"
    assert_same_rows(run(sql), rows_of(table, sql))


# Each side has a key with very many rows, which the other has only a few of.
LEFT = "(SELECT n, url, few, amount, if(n % 30000 = 1, -1, coalesce(nullif(skewed, 42), id)) AS k, "
LEFT += "if(n % 2 = 0, -2, id) AS hot FROM t) a"
RIGHT = "(SELECT n AS m, url AS link, few AS kind, amount AS price, if(n % 3 = 0, -1, id) AS k, "
RIGHT += "if(n % 40000 = 1, -2, nullif(id, id - id % 5)) AS hot FROM t WHERE n % 7 > 0) b"
CONDITIONS = [
    "a.k = b.k",
    "a.hot = b.hot AND amount < price",
    "url = link AND few IS NOT DISTINCT FROM kind",
    "amount * 50000 + n % 2 = price * 50000 + m % 3",
]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize(
    "query",
    [
        *(
            f"SELECT n, m, few, link FROM $a {it} JOIN $b ON $on"
            for it in ["", "LEFT", "RIGHT", "FULL"]
        ),
        *(f"SELECT n, url FROM $a {it} JOIN $b ON $on" for it in ["SEMI", "ANTI"]),
        "SELECT n, EXISTS (FROM $b WHERE $on) FROM $a",
        "SELECT n, (SELECT max(link) FROM $b WHERE $on) FROM $a",
    ],
)
def test_joins(table, run, query, condition):
    sql = query.replace("$a", LEFT).replace("$b", RIGHT).replace("$on", condition)
    assert_same_rows(run(sql), rows_of(table, sql))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT n, amount IN (SELECT price FROM $b WHERE link = url) FROM $a",
        "SELECT n, amount NOT IN (SELECT price FROM $b WHERE b.k = a.k) FROM $a",
        "SELECT n, amount > ALL (SELECT price FROM $b WHERE link = url) FROM $a",
        "SELECT n, (SELECT link FROM $b WHERE m = n * 2) FROM $a",
        "SELECT count(*), sum(n - m) FROM $a JOIN $b ON few = kind AND n % 9000 = m % 8000 + 1",
    ],
)
def test_subqueries_that_are_joins(table, run, sql):
    sql = sql.replace("$a", LEFT).replace("$b", RIGHT)
    assert_same_rows(run(sql), rows_of(table, sql))


@pytest.mark.parametrize("kind", ["", "LEFT", "FULL", "ANTI"])
@pytest.mark.parametrize("equal", ["", "a.few = b.few AND"])
def test_joins_in_which_neither_side_of_a_key_fits(table, run, kind, equal):
    side = "(SELECT n, few, repeat(md5(n::VARCHAR), 40) AS long FROM t WHERE n < 1500)"
    read = "" if kind == "ANTI" else ", b.n"
    sql = f"""SELECT a.n{read} FROM {side} a {kind} JOIN {side} b
        ON {equal} a.long < b.long AND (a.n + b.n) % 1000 = 0"""
    assert_same_rows(run(sql), rows_of(table, sql))


@pytest.mark.parametrize("test", ["IN", "NOT IN"])
@pytest.mark.parametrize("keys", ["n > 9", "url IS NOT NULL"])
def test_keys_of_a_subquery_leave_the_rows_in_order(table, run, test, keys):
    subquery = f"SELECT url || n % 3 FROM t WHERE {keys}"
    sql = f"SELECT n FROM t WHERE n > 9 AND (url || 1 {test} ({subquery}) OR n % 99 = 0)"
    assert_same(run(sql), rows_of(table, f"{sql} ORDER BY n"))


def test_all_aggregates_see_the_same_random_rows(run):
    counts = "count(*) a, count(DISTINCT md5(n::TEXT)) b, count(DISTINCT sha256(n::TEXT)) c"
    [row] = run(f"SELECT {counts} FROM t WHERE random() < 0.9")
    assert len(set(row)) == 1


def test_a_second_row_for_a_value_is_an_error(table):
    sql = f"SELECT n, (SELECT link FROM {RIGHT} WHERE b.k = a.k) FROM {LEFT}"
    assert "more than one row" in failure("query", table[1], sql, BUDGET, "--format=csv")


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT n, m FROM {LEFT} FULL JOIN {RIGHT} ON a.k = b.k",
        "SELECT n, lag(url) OVER (PARTITION BY skewed ORDER BY id) FROM t",
    ],
)
def test_threads_do_not_change_the_order(run, sql):
    assert_same(run(sql, "--threads=1"), run(sql, "--threads=5"))


@pytest.mark.parametrize(
    ("sql", "step"),
    [
        ("SELECT list(url) FROM t", "one value of list or string_agg"),
        ("SELECT histogram(url) FROM t", "the value of a histogram"),
        ("SELECT max(m) FROM (SELECT median(id) OVER (ORDER BY n) m FROM t)", "a window's frame"),
        (
            "SELECT max(b.url) FROM t a FULL JOIN t b ON a.n = b.n AND random() < 0.5",
            "a FULL JOIN on a random condition",
        ),
        (
            "SELECT count(*) FROM t WHERE n % 2 = 1 OR md5(if(n % 2 = 0, n::TEXT, 'x')::INT::TEXT)"
            " IN (SELECT md5(n::TEXT) FROM t)",
            "the keys of IN",
        ),
    ],
)
def test_what_cannot_spill_is_named(table, sql, step):
    message = failure("query", table[1], sql, BUDGET)
    assert f"more than 2.0 MiB of memory for {step}" in message
