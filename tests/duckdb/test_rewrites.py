"""Queries that are rewritten, or that run beyond memory, agree with DuckDB."""

import subprocess

import pytest
from command import BITSIFT, bitsift
from id_tables import KEYS, plan
from sql_check import check, expect


def agree(tables, session, sql):
    check(tables[0], sql, session.ask(sql), expect(tables[0], sql))


@pytest.mark.parametrize(
    "either",
    [
        "e.dense = u.dense OR e.uuid = u.uuid",
        "e.dense = u.dense OR e.n = u.m AND e.device = u.phone",
        "(e.uuid = u.uuid AND step = 1 OR e.born = u.born OR e.n = u.m) AND amount > age",
    ],
)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*), sum(n), sum(m) FROM events e JOIN users u ON ({}) WHERE n < 3000",
        "SELECT count(*), sum(n) FROM events e WHERE n < 3000 AND EXISTS (FROM users u WHERE {})",
        "SELECT sum(n) FROM events e WHERE n < 3000 AND NOT EXISTS (FROM users u WHERE {})",
        "SELECT n, EXISTS (FROM users u WHERE {}) AS is_known FROM events e WHERE n < 3000",
    ],
)
def test_a_join_on_either_of_two_keys(tables, session, query, either):
    sql = query.format(either)
    agree(tables, session, sql)
    assert plan(session, sql).count("table users") >= 2


@pytest.mark.parametrize("key", [*KEYS, "device, step"])
@pytest.mark.parametrize("order", ["ts, n", "step DESC, n DESC", "device NULLS FIRST, n"])
def test_the_first_row_of_each_id(tables, session, key, order):
    number = f"row_number() OVER (PARTITION BY {key} ORDER BY {order})"
    for firsts in [
        f"SELECT n, device FROM events QUALIFY {number} = 1",
        f"FROM (SELECT n, device, amount, {number} AS r FROM events) WHERE r < 2 AND amount > 30",
        f"SELECT DISTINCT ON ({key}) n, device FROM events ORDER BY {order}",
    ]:
        sql = f"SELECT device, count(*), sum(n) FROM ({firsts}) GROUP BY 1"
        agree(tables, session, sql)
        assert "row_number" not in plan(session, sql)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "firsts",
    [
        "(SELECT DISTINCT ON (device) id FROM w ORDER BY n)",
        "(SELECT 'tv' AS d), LATERAL (SELECT id FROM w WHERE device = d ORDER BY n LIMIT 1)",
    ],
)
def test_the_first_rows_of_a_table_with_two_readers(tables, session, key, firsts):
    """One reader could take the column as ordinals, and the other needs its values."""
    agree(
        tables,
        session,
        f"""WITH w AS (SELECT n, device, {key} AS id FROM events JOIN users USING ({key}))
        SELECT id, (SELECT count(*) FROM w JOIN users ON id = {key}) AS known
        FROM {firsts}""",
    )


@pytest.mark.parametrize("rows", ["true", "step IS NULL", "false"])
@pytest.mark.parametrize("groups", ["", "GROUP BY device", "GROUP BY dense"])
def test_sums_with_constants(tables, session, rows, groups):
    terms = ["step + 1", "7 - step", "step - 2.5", "-3 * step", "dense * 0.25", "stepped + 1"]
    sums = ", ".join(f"sum({it}) AS s{at}" for at, it in enumerate(terms))
    others = "sum(step + 1) FILTER (WHERE amount > 90) AS f, sum(DISTINCT step + 1) AS d"
    agree(tables, session, f"SELECT {sums}, {others} FROM events WHERE {rows} {groups}")


def test_keys_that_follow_from_others(tables, session):
    keys = "dense, dense - 1 AS a, coalesce(step, dense) AS b, step, amount // 50 AS c"
    agree(tables, session, f"SELECT {keys}, count(*) FROM events WHERE n < 9000 GROUP BY ALL")


MANY = "SELECT *, n + 160000 * copy AS place FROM events, range(12) t(copy)"


def ask(tables, sql, *options):
    lines = bitsift("query", tables[1], sql, "--format=csv", *options).splitlines()
    return [tuple(line.split(",")) for line in lines[1:]]


def summed(keys):
    # The text is a number only in the rows that the filter passes.
    guarded = "sum(if(step = 1, '1', 'x')::INTEGER) FILTER (WHERE step = 1)"
    each = f"SELECT {keys}, count(*) a, max(device) b, {guarded} c FROM ({MANY}) GROUP BY ALL"
    return f"SELECT count(*), sum(ascii(md5(concat(k, a, b, c)))) FROM ({each})"


@pytest.mark.parametrize(
    "keys", ["place * 1000003 AS k", "uuid || place AS k", "nullif(place // 2, 9) AS k, step"]
)
def test_groups_beyond_memory_spill(tables, tmp_path, keys):
    sql, options = summed(keys), ["--memory=64M", f"--tmp={tmp_path}"]
    theirs = sql.replace("'x'", "'0'")
    for threads in ["--threads=1", "--threads=3"]:
        assert ask(tables, sql, threads, *options) == expect(tables[0], theirs).rows
    analysis = bitsift("query", tables[1], f"EXPLAIN ANALYZE {sql}", *options)
    assert "spilled to disk" in analysis
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_spilled_to_is_named(tables, tmp_path):
    options = ["--memory=64M", f"--tmp={tmp_path / 'absent'}"]
    command = [BITSIFT, "query", tables[1], summed("uuid || place AS k"), *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0 and "absent" in done.stderr and not done.stdout


@pytest.mark.parametrize("options", [["--threads=1"], ["--threads=3"], ["--memory=64M"]])
@pytest.mark.parametrize("keys, order", [("n * 1000003", ""), ("repeat(uuid, 12), amount", "a,")])
def test_many_groups_come_in_the_order_of_their_first_rows(tables, options, keys, order):
    groups = f"SELECT min(n), count(*) AS a FROM events GROUP BY {keys}"
    ours, page = groups + (order and " ORDER BY a"), " LIMIT 40 OFFSET 100000"
    theirs = expect(tables[0], f"{groups} ORDER BY {order} 1{page}")
    assert ask(tables, ours + page, *options) == theirs.rows


SPANS = """(SELECT m, m * 7 % 3000 AS low, nullif(m * 7 % 3000 + age - 20, 99) AS high,
    TIMESTAMP '2025-01-01' + to_hours(m % 50) AS day, m / 8 - 3 AS real,
    if(m > 5, m::TEXT, 'x') AS t FROM users WHERE m < 300) s"""


@pytest.mark.parametrize(
    "condition",
    [
        "n BETWEEN low AND high",
        "high > n AND n >= low AND amount > m",
        "low BETWEEN n - 3 AND n + step",
        "ts >= day - INTERVAL 2 HOUR AND ts < day AND n % 90 = 0",
        "real > step AND real <= step + 0.5",
        "n > low + 2990",
        "n < high AND high < 0",
        "n >= low AND n < if(m > 5, t::INTEGER, 0)",
    ],
)
@pytest.mark.parametrize("kind", ["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"])
def test_a_join_on_inequalities(tables, session, kind, condition):
    events, read = "(FROM events WHERE n < 4000) e", "0" if kind in ("SEMI", "ANTI") else "m"
    sums = f"SELECT count(*), sum(n), sum({read}), sum(n * {read})"
    agree(tables, session, f"{sums} FROM {events} {kind} JOIN {SPANS} ON {condition}")


@pytest.mark.parametrize("value", ["amount", "step", "ts", "dense"])
@pytest.mark.parametrize("key", ["true", "device", "n // 9000", "if(n > 120000, n % 40000, 0)"])
@pytest.mark.parametrize("rows", ["true", "n % 100 = 0"])
def test_quantiles_of_few_values(tables, session, value, key, rows):
    some = f"quantile_disc({value}, 0.97) FILTER (WHERE step > 0)"
    each = f"median({value}), quantile_disc({value}, 0), {some}, sum(DISTINCT amount)"
    agree(tables, session, f"SELECT {key} AS k, {each} FROM events WHERE {rows} GROUP BY 1")


@pytest.mark.parametrize("rows", ["true", "n < 60000"])
@pytest.mark.parametrize(
    "key",
    [
        "coalesce(uuid, 'none')",
        "CASE WHEN step < 2 THEN uuid WHEN step = 2 THEN 'z' WHEN step = 3 THEN '' ELSE 'z' END",
        "CASE WHEN step < 4 THEN uuid END",
        "if(amount < 50, md5('7'), uuid)",
        "if(amount < 50, '{least}', uuid)",
    ],
)
def test_a_key_that_is_a_text_or_a_constant(tables, session, key, rows):
    key = key.format(least=tables[0].sql("SELECT min(uuid) FROM events").fetchall()[0][0])
    groups = f"SELECT {key} AS k, device, sum(n) AS total FROM events WHERE {rows} GROUP BY 1, 2"
    for rest in ["", "HAVING k > 'e' OR count(*) > 2 ORDER BY k DESC, device LIMIT 50"]:
        agree(tables, session, f"{groups} {rest}")
    assert "uuid goes on as its codes" in plan(session, groups)
