"""The quick ways to groups and their aggregates agree with DuckDB."""

import pytest
from command import BITSIFT, bitsift
from id_tables import plan
from oracle import SEED
from sql_check import check, expect
from sql_data import save, seeded
from sql_session import Session

ROWS = 300_000
ZONES = ["UTC", "Europe/Oslo", "Asia/Kathmandu", "America/St_Johns", "Australia/Lord_Howe"]
MOMENTS = ["sorted", "shuffled", "instant", "old"]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Two segments with NULLs and deleted rows. In 2006, St John's clocks changed at 00:01."""
    folder, indexes = (tmp_path_factory.mktemp(it) for it in ["parquet", "indexes"])
    connection = seeded(SEED)
    connection.sql(f"""SELECT n,
        if(n = 250000, NULL, TIMESTAMP '2025-03-26 01:02:03' + to_seconds(3 * n)) AS sorted,
        if(n % 97 = 0, NULL, TIMESTAMP '1969-12-01' + to_seconds(below(n, 's', 5000000))) shuffled,
        TIMESTAMPTZ '2025-03-20' + to_microseconds(bits(n, 'i') % 1728000000000) AS instant,
        TIMESTAMPTZ '2006-10-27' + to_seconds(below(n, 'o', 400000)) AS old,
        one_of(n, 'device', ['ios', 'android', 'web', NULL]) AS device,
        nullif(below(n, 'age', 40), 7) AS age,
        if(n % 13 = 0, NULL, (below(n, 'amount', 9000) - 300) / 100) AS amount,
        1e5 + below(n, 'level', 1000) / 8 AS level,
        (bits(n, 'big') >> 1) - 2305843009213693952 AS big,
        nullif(skewed(n, 'visitor', 900000), 2) AS visitor,
        'page ' || nullif(below(n, 'p', 1 + below(n, 'q', 190000)), 1) AS page,
        if(n % 17 = 0, NULL, [zipf(n, 't', 150), zipf(n, 'u', 150), n // 9000]) AS tags,
        below(n, 'even', 70000) AS even, if(n % 60000 = 9, 9, n) * 1000003 AS rare
        FROM range({ROWS}) t(n)""").create("visits")
    index = indexes / "visits.sift"
    for name, rows in [("early", "n < 200000"), ("late", "n >= 200000")]:
        save(connection, folder, {name: f"FROM visits WHERE {rows}"})
    bitsift("index", folder / "early.parquet", "-o", index)
    bitsift("append", index, folder / "late.parquet")
    delete = "DELETE FROM visits WHERE n % 11 = 3 AND n > 140000"
    connection.execute(delete)
    bitsift("query", indexes, delete)
    return connection, indexes


@pytest.fixture
def agree(visits):
    with Session(BITSIFT, visits[1]) as session:

        def agree(sql, theirs=None):
            theirs = theirs or sql
            check(visits[0], theirs, session.ask(sql), expect(visits[0], theirs))

        agree.session = session
        yield agree


FUNCTIONS = [
    "hour({0})",
    "minute({0})",
    "isodow({0})",
    "month({0})",
    "{0}::DATE",
    "dayname({0})",
    "strftime({0}, '%Y-%m')",
    "strftime({0}, '%d %H')",
    "epoch(date_trunc('hour', {0}))",
    "epoch(date_trunc('week', {0}))",
    "hour({0} + INTERVAL 90 MINUTE)",
    "day({0} - INTERVAL '1 day 7 minutes')",
    "hour({0} + INTERVAL 1 MONTH)",
    "hour({0} AT TIME ZONE 'Asia/Kolkata')",
    "minute({0} AT TIME ZONE 'America/St_Johns' AT TIME ZONE 'Europe/Oslo')",
    "epoch(time_bucket(INTERVAL 7 HOUR, {0}))",
    "epoch(time_bucket(INTERVAL 1 DAY, {0}, INTERVAL 100 MINUTE))",
    "epoch(time_bucket(INTERVAL 1 HOUR, {0}::TIMESTAMP, TIMESTAMP '2020-01-01 00:10:00'))",
    "epoch(time_bucket(INTERVAL 2 DAY, {0}::TIMESTAMPTZ, 'Asia/Kathmandu'))",
    "CASE WHEN hour({0}) < 6 THEN -1 ELSE coalesce(day({0}), 0) END",
]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("column", MOMENTS)
def test_functions_of_a_timestamp(visits, agree, column, zone):
    visits[0].execute(f"SET TimeZone = '{zone}'")
    agree.session.ask(f"SET TimeZone = '{zone}'")
    for function in FUNCTIONS:
        value = function.format(column)
        agree(f"SELECT {value} AS v, count(*), sum(n) FROM visits GROUP BY 1")
        sample = f"SELECT ({value})::VARCHAR FROM visits WHERE n = 70001"
        test = f"{value} >= '{visits[0].sql(sample).fetchall()[0][0]}'"
        agree(f"SELECT count(*), sum(n), count({value}), max({value}) FROM visits WHERE {test}")
    visits[0].execute("SET TimeZone = 'UTC'")


@pytest.mark.parametrize("column", MOMENTS)
@pytest.mark.parametrize(
    "condition",
    [
        "hour({0}) BETWEEN 9 AND 17 AND isodow({0}) <= 5",
        "minute({0}) < 5 AND hour({0}) <> 3 AND age > 3 AND {0} > '1969-12-20'",
        "minute({0}) = 59 OR hour({0}) IS NULL",
        "second({0}) % 7 = 0 AND day({0}) > 10",
        "hour({0}) = 3 AND hour({0}) % 2 = 0",
    ],
)
def test_conditions_on_parts_of_a_timestamp(agree, column, condition):
    test = condition.format(column)
    agree(f"SELECT count(*), sum(n) FROM visits WHERE {test}")
    agree(f"SELECT device, count(*) FILTER (WHERE {test}) FROM visits GROUP BY 1")


@pytest.mark.parametrize("aggregates", ["count(*)", "sum(age), max(amount)", "count(DISTINCT age)"])
@pytest.mark.parametrize(
    "keys",
    [
        "year(sorted), month(sorted)",
        "strftime(sorted, '%Y-%m'), device",
        "upper(device), n // 100000, date_trunc('month', sorted)",
        "month(sorted), age",
        "month(sorted) + age",
        "isodow(shuffled), hour(shuffled), device",
    ],
)
def test_keys_that_stay_the_same_in_a_block(agree, keys, aggregates):
    sql = f"SELECT {keys}, {aggregates} FROM visits GROUP BY ALL"
    agree(sql, f"{sql} ORDER BY min(n)")


@pytest.mark.parametrize("key", ["n < 0", "device", "n % 8", "age", "n // 3000"])
@pytest.mark.parametrize(
    "aggregates",
    [
        "sum(amount * age), avg(amount / (age + 1)), count(amount - age), sum(age * 3 - n)",
        "sum(big), avg(big), sum(big // 1000000), sum(age), avg(age), count(age)",
        "stddev(amount), var_pop(level), var_samp(0.1 + 0 * level), covar_pop(amount, level)",
        "corr(amount, age), regr_slope(level, n), sum(coalesce(age, n)), sum(coalesce(age, 3))",
        "sum(if(n = 77, 'inf'::DOUBLE, level)), avg(if(n = 99, 'nan'::DOUBLE, amount))",
        "min(amount - level), max(big), count(DISTINCT page), count(DISTINCT amount)",
        "sum(abs(amount - age)), count_if(amount > age), count_if(amount * 0 = 0 * level)",
        "sum(n) FILTER (age > 9), avg(n * 2) FILTER (age > 9), max(n % 9) FILTER (age > 99)",
        "histogram(device)::VARCHAR, mode(least(age, 25))",
        "first(n ORDER BY amount, n), last(n ORDER BY age DESC NULLS FIRST, n), arg_max(n, big)",
        "first(n ORDER BY amount * 0 NULLS FIRST, n), last(page ORDER BY device, n)",
        "string_agg(DISTINCT device, ',' ORDER BY device DESC), first(page), last(page)",
    ],
)
def test_aggregates_of_few_and_more_groups(visits, agree, key, aggregates):
    sql = f"SELECT {key}, {aggregates.replace('::VARCHAR', '')} FROM visits GROUP BY 1"
    in_order = aggregates.replace("(page)", "(page ORDER BY n)")
    agree(sql, f"SELECT {key}, {in_order} FROM visits GROUP BY 1")


@pytest.mark.parametrize("rows", ["true", "amount > 80", "age IS NULL", "false"])
@pytest.mark.parametrize("groups", ["", "device", "age", "month(sorted), age", "age, device"])
def test_conditions_that_are_counted(agree, rows, groups):
    counts = """count_if(age > 9) a, avg((age > 9)::INTEGER) b, sum((device = 'ios')::BIGINT) c,
        avg((age > 9 OR device = 'web')::INTEGER) d, sum(CASE WHEN age < 3 THEN 1 ELSE 0 END) e,
        avg(CASE WHEN amount > 85 THEN 1 ELSE 0 END) f, count(*) FILTER (n < 0) g"""
    sql = f"SELECT {groups}{groups and ','} {counts} FROM visits WHERE {rows} GROUP BY ALL"
    agree(sql)
    assert "sum(" not in plan(agree.session, sql)


def test_quotients_and_remainders(agree):
    for left, right in [("n - 150000", "age - 7"), ("big // 4096", "n + 1"), ("big", "7 - age")]:
        both = f"sum(({left}) // ({right}) * (n % 3)), sum(({left}) % ({right}) * (n % 3))"
        agree(f"SELECT {both} FROM visits")


@pytest.mark.parametrize("rows", ["", "USING SAMPLE 100%"])
@pytest.mark.parametrize(
    "order", ["amount + age", "amount * 0 DESC", "age - 1 DESC NULLS FIRST", "-(n % 3)", "big + 1"]
)
def test_the_first_rows_by_a_computed_key(agree, rows, order):
    agree(f"SELECT n, page, shuffled FROM visits {rows} ORDER BY {order}, n LIMIT 9 OFFSET 2")


@pytest.mark.parametrize("rows", ["true", "age < 30"])
@pytest.mark.parametrize(
    "keys",
    ["visitor", "page, device", "even", "even, age", "rare, device", "big", "amount, visitor % 99"],
)
@pytest.mark.parametrize(
    ("count", "order", "limit"),
    [
        ("count(*)", "c DESC", "10"),
        ("count(*)", "c DESC", "3 OFFSET 500"),
        ("count(*)", "c DESC, s", "10"),
        ("count(DISTINCT age)", "c DESC", "7"),
        ("count(amount) FILTER (device = 'ios')", "c DESC", "1"),
        ("count(*)", "", "20 OFFSET 5"),
    ],
)
def test_the_groups_that_a_limit_keeps(agree, rows, keys, count, order, limit):
    groups = f"SELECT {keys}, {count} AS c, sum(n) AS s FROM visits WHERE {rows} GROUP BY ALL"
    sql = f"{groups} {order and 'ORDER BY'} {order} LIMIT {limit}"
    agree(sql, f"{groups} ORDER BY {order}{order and ','} min(n) LIMIT {limit}")
    assert "only the rows that can be in the" in plan(agree.session, sql)


def test_the_first_distinct_rows(agree):
    theirs = "SELECT page, even FROM visits GROUP BY ALL ORDER BY min(n) LIMIT 9"
    agree("SELECT DISTINCT page, even FROM visits LIMIT 9", theirs)


@pytest.mark.parametrize(
    "rows", ["true", "age > 20", "n % 5000 = 0", "n > 100000", "list_has(tags, 3)"]
)
def test_counts_for_each_tag(agree, rows):
    agree(f"SELECT tag, count(*) FROM visits, unnest(tags) AS u(tag) WHERE {rows} GROUP BY tag")


def test_floats_that_would_overflow_if_added_in_another_order(tables, session):
    huge, outlier = "if(n % 2 = 0, 1e308, -1e308)", "if(n = 0, 1e153, 0)"
    values = f"sum({huge}) AS a, var_pop({outlier}) AS b, covar_pop({outlier}, {outlier}) AS c"
    sql = f"SELECT {values} FROM range(1000) t(n)"
    check(tables[0], sql, session.ask(sql), expect(tables[0], sql))
