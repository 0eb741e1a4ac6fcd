"""Buckets, top values, quantiles and shared filters agree with DuckDB, in every layout."""

from itertools import pairwise

import pytest
from command import BITSIFT, bitsift
from id_tables import plan
from oracle import SEED
from sql_check import check, expect
from sql_data import save, seeded
from sql_session import Failed, Session

LAYOUTS = ["equality", "range", "sliced", "packed", "wah"]
FILTERS = [
    "true",
    "device IN ('ios', 'web')",
    "(device IS NULL OR device NOT IN ('tv')) AND age >= 20 AND age < 60",
    "age = 33 AND amount > 20",
    "n >= 70000 AND n < 71000",
    "age > 1000",
    "device IS NULL OR device <> 'tv'",
    "n < 65000 OR n >= 131072 OR visitor = 100000",
]
EDGES = {
    "age": ["18", "20.5", "21", "21", "40", "200"],
    "amount": ["-1", "0", "0.01", "2.675", "20", "21.5", "1e3"],
    "price": ["-2.995", "0", "10.005", "50", "50.01"],
    "ratio": ["-0.5", "0", "0.1", "0.25", "0.9"],
    "wild": ["'-inf'::DOUBLE", "-1e-3", "0", "1e-9", "1", "1e9", "'inf'::DOUBLE", "'nan'::DOUBLE"],
    "big": [
        "-9223372036854775808",
        "-1",
        "9007199254740992",
        "9007199254740993",
        "9223372036854775807",
    ],
    "huge": ["-1", "0", "100000000000000000000000000"],
    "visitor": [str(3**it) for it in range(14)],
    "n": [str(it) for it in range(-5000, 250_000, 31_000)],
    "ts": ["DATE '2025-01-02'", "TIMESTAMP '2025-01-03 00:00:00.5'", "TIMESTAMP '2025-01-07'"],
    "day": ["DATE '2025-01-02'", "TIMESTAMP '2025-01-03 12:00:00'", "DATE '2025-01-06'"],
    "page": ["'a'", "'page 2'", "'page 50'"],
} | {f"as_{it}": ["-3", "2", "70", "71", "250"] for it in LAYOUTS}


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """Three segments with NULLs, of which one has deleted rows."""
    folder, indexes = (tmp_path_factory.mktemp(it) for it in ["parquet", "indexes"])
    connection = seeded(SEED)
    forced = ", ".join(f"nullif(zipf(n, '{it}', 300), 5) AS as_{it}" for it in LAYOUTS)
    connection.sql(f"""SELECT n, {forced},
        one_of(n, 'device', ['ios', 'android', 'web', 'tv', NULL]) AS device,
        nullif(18 + below(n, 'age', 70), 25) AS age,
        if(n % 13 = 0, NULL, (skewed(n, 'amount', 900000) - 300) / 100) AS amount,
        ((below(n, 'price', 9000) - 300) / 100)::DECIMAL(9, 2) AS price,
        ((below(n, 'ratio', 41) - 20) / 20)::REAL AS ratio,
        if(n % 50 = 0, one_of(n, 'w', ['nan', 'inf', '-inf', '-0.0', '0', NULL])::DOUBLE,
            tan(fraction(n, 'wild') * 3.14)) AS wild,
        if(n % 3 = 0, 9007199254740990 + n % 7, (bits(n, 'big') - (1::BIGINT << 62)) * 2) AS big,
        (below(n, 'huge', 999) - 9)::DECIMAL(38, 0) * 1000000000000000000000000 + n % 2 AS huge,
        if(n = 150000, 1000000000000, nullif(skewed(n, 'visitor', 900000), 2)) AS visitor,
        TIMESTAMP '2025-01-01' + to_seconds(3 * n) AS ts, ts::DATE AS day,
        'page ' || nullif((zipf(n, 'p', 900000) + n // 140000) % 80000, 3) AS page
        FROM range(215000) t(n)""").create("visits")
    index, layouts = indexes / "visits.sift", [f"--layout=as_{it}={it}" for it in LAYOUTS]
    for start, end in pairwise([0, 140_000, 210_000, 215_000]):
        save(connection, folder, {f"from{start}": f"FROM visits WHERE n >= {start} AND n < {end}"})
        file = folder / f"from{start}.parquet"
        bitsift(*(["append", index, file] if start else ["index", file, "-o", index, *layouts]))
    delete = "DELETE FROM visits WHERE n % 11 = 3 AND n BETWEEN 140000 AND 200000"
    connection.execute(delete)
    bitsift("query", indexes, delete)
    return connection, indexes


@pytest.fixture
def session(visits):
    with Session(BITSIFT, visits[1]) as session:
        yield session


@pytest.fixture
def agree(visits, session):
    def agree(sql, theirs=None):
        theirs = theirs or sql
        check(visits[0], theirs, session.ask(sql), expect(visits[0], theirs))

    return agree


@pytest.mark.parametrize("column", EDGES)
def test_a_bucket_has_the_rows_of_its_range_in_the_order_of_first_rows(agree, column):
    ours = f"width_bucket({column}, [{', '.join(EDGES[column])}])"
    theirs = " + ".join(f"({column} >= {it})::INT" for it in EDGES[column])
    for at, condition in enumerate(FILTERS):
        others = ["sum(amount), count(*)", "avg(age), count(age)", "count(DISTINCT age)"]
        for measure in ["count(*)", others[(at + len(column)) % 3]]:
            rest = f"AS bucket, {measure} FROM visits WHERE {condition} GROUP BY 1"
            agree(f"SELECT {ours} {rest}", f"SELECT {theirs} {rest} ORDER BY min(n)")


@pytest.mark.parametrize("column", ["device", "page", "day", *(f"as_{it}" for it in LAYOUTS)])
def test_top_values(agree, column):
    searched = f"contains(lower({column}::TEXT), '1')"
    for condition in [*FILTERS, searched, f"{column} IS NOT NULL"]:
        for measure in ["count(*)", "sum(price)"]:
            agree(f"""SELECT {column}, {measure} FROM visits WHERE {condition}
                GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 8""")
    all_groups = f"SELECT {column}, count(*) FROM visits GROUP BY 1"
    agree(all_groups, f"{all_groups} ORDER BY min(n)")


@pytest.mark.parametrize("column", [it for it in EDGES if it != "page"])
def test_quantiles(agree, column):
    parts = ", ".join(f"quantile_disc({column}, {it})" for it in [0, 0.001, 0.25, 0.6, 0.999, 1])
    for condition in FILTERS[:3]:
        agree(f"SELECT min({column}), {parts}, median(age), count(*) FROM visits WHERE {condition}")


@pytest.mark.parametrize("condition", [*FILTERS, "age <> 30 AND 100 // (age - 30) > 2"])
def test_grouping_sets_on_a_table(agree, condition):
    for sets in [
        "GROUPING SETS ((device), (page), (age // 10), ())",
        "ROLLUP (device, age // 10, page)",
    ]:
        agree(f"""SELECT device, page, age // 10, grouping(device, page), count(*), sum(price)
            FROM visits WHERE {condition} GROUP BY {sets} ORDER BY 5 DESC, 4, 1, 2, 3 LIMIT 300""")


def test_a_plan_says_which_filter_is_shared(session, agree):
    sets = "SELECT count(*) FROM visits WHERE {} GROUP BY GROUPING SETS (device, age, day)"
    assert "one bitmap, which 3 scans share" in plan(session, sets.format("amount > 5"))
    assert "share" not in plan(session, sets.format("device = 'ios'"))
    assert "share" not in plan(session, sets.format("random() < 0.5"))
    count = "SELECT count(*) FROM visits WHERE amount > 5 AND age < 70"
    both = f"{count} UNION ALL {count} AND device IS NOT NULL UNION ALL {count} AND visitor = 1"
    assert "one bitmap, which 3 scans share" in plan(session, both)
    agree(both)


def test_a_shared_condition_does_not_fail_on_rows_that_others_keep_from_it(agree):
    count = "SELECT count(*) FROM visits WHERE {} AND (age * 4)::TINYINT > 90"
    theirs = "SELECT count(*) FROM visits WHERE {} AND age * 4 > 90"
    agree(*(f"{it.format('age < 30')} UNION ALL {it.format('age < 28')}" for it in (count, theirs)))


def test_equal_widths_and_edges_from_a_list(session):
    calls = [f"width_bucket({it}, 0, 10, 5)" for it in ["-1", "0", "5.35", "9.999", "10", "NULL"]]
    calls += ["width_bucket(3, 10, 0, 5)", "width_bucket(25, range(0, 100, 10))"]
    calls += ["width_bucket(1, [])", "width_bucket(NULL, [1])", "width_bucket(1, NULL)"]
    expected = ("0", "1", "3", "5", "6", None, "4", "3", "0", None, None)
    assert session.ask(f"SELECT {', '.join(calls)}").rows == [expected]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("age, [2, 1]", "must rise"),
        ("age, [1, NULL]", "cannot be NULL"),
        ("age, [1, n]", "not constants"),
        ("age, [DATE '2025-01-01']", "cannot be compared"),
        ("age, 1, 1, 3", "different, finite bounds"),
        ("age, 1, 2, 0", "above zero"),
    ],
)
def test_bad_edges_are_refused(session, arguments, words):
    with pytest.raises(Failed, match=words):
        session.ask(f"SELECT width_bucket({arguments}) FROM visits")
