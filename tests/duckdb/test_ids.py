"""Sets of ids, groups by id and star joins agree with DuckDB, and funnels with ClickHouse."""

import random

import chdb
import pytest
from command import bitsift
from id_tables import KEYS, plan
from oracle import SEED
from random_audiences import CONDITIONS, RandomAudiences
from sql_check import check, expect
from sql_session import Failed

# How many queries each topic gets for each kind of id, and what the plans of some must show.
TOPICS = {
    "sets": (14, "the ids of"),
    "flags": (14, "the ids of"),
    "members": (8, "a bitmap of"),
    "states": (8, "a state for each id"),
    "stars": (6, "join on"),
}


def test_the_tables_have_several_segments(session):
    assert "merged dictionaries" in plan(session, "SELECT count(DISTINCT uuid) FROM users")
    assert "merged dictionaries" in plan(session, "SELECT count(DISTINCT uuid) FROM events")


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("topic", TOPICS)
def test_queries(tables, session, topic, key):
    (count, step), queries = TOPICS[topic], RandomAudiences(f"{SEED} {topic} {key}", key)
    shown = 0
    for sql in [getattr(queries, topic)() for _ in range(count)]:
        print(sql)
        check(tables[0], sql, session.ask(sql), expect(tables[0], sql))
        shown += step in plan(session, sql)
    assert shown >= 2


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "rest, order",
    [
        ("FROM events GROUP BY 1", ""),
        ("FROM events WHERE step < 3 GROUP BY 1 HAVING bool_or(amount > 50)", ""),
        (", sum(amount) FROM events GROUP BY 1 HAVING count(*) > 2", ""),
        (", count(*) FROM events GROUP BY 1", "count(*) DESC"),
        (", bool_or(amount > 50) FROM events GROUP BY 1", "2"),
    ],
)
def test_groups_come_in_the_order_of_their_first_rows(tables, session, key, rest, order):
    ours = f"SELECT {key} {rest} {order and 'ORDER BY'} {order}"
    theirs = f"SELECT {key} {rest} ORDER BY {order}{order and ','} min(n)"
    for page in ["", " LIMIT 30 OFFSET 2000"]:
        assert session.ask(ours + page).rows == expect(tables[0], theirs + page).rows
    assert "the ids of" in plan(session, ours) or "a state for each id" in plan(session, ours)


def test_rows_that_pass_the_budget_are_added_as_they_come(tables):
    rows = "SELECT dense, amount, ts, n + copy AS n FROM events, range(12) t(copy)"
    each = f"SELECT dense, sum(amount) AS a, max(ts) AS b, min(n) AS c FROM ({rows}) GROUP BY 1"
    sql = f"SELECT count(*), sum(ascii(md5(concat(dense, a, b, c)))) FROM ({each})"
    options = ["--memory=64M", "--format=csv"]
    assert "a state for each id" in bitsift("query", tables[1], f"EXPLAIN {sql}", *options)
    ours = bitsift("query", tables[1], sql, *options).split()[-1]
    assert [tuple(ours.split(","))] == expect(tables[0], sql).rows


@pytest.mark.parametrize("key", ["dense", "uuid", "amount", "device"])
def test_funnels(tables, session, key):
    draw = random.Random(f"{SEED} {key}")
    for _ in range(6):
        hours = draw.choice([0, 1, 24, 24 * 7, 24 * 30, 24 * 365])
        # ClickHouse leaves out a row with a NULL condition, where that is only a step not met.
        steps = [draw.choice(CONDITIONS[:9]) for _ in range(draw.choice([1, 2, 3, 3, 5, 32]))]
        known = ", ".join(f"ifNull({it}, false)" for it in steps)
        where = draw.choice(["true", "amount > 50"])
        sql = f"""SELECT level, count(*), sum(first) FROM (
            SELECT {{}} AS level, min(n) AS first FROM {{}} WHERE {where} GROUP BY {key})
            GROUP BY 1 ORDER BY 1"""
        ours = sql.format(f"window_funnel(INTERVAL {hours} HOUR, ts, {', '.join(steps)})", "events")
        funnel = f"windowFunnel({3600 * hours})(toUInt32(assumeNotNull(ts)), {known})"
        theirs = chdb.query(sql.format(funnel, f"file('{tables[2]}')"))
        assert session.ask(ours).csv.partition("\n")[2] == str(theirs), ours


@pytest.mark.parametrize(
    "funnel, message",
    [
        ("window_funnel(ts, INTERVAL 1 DAY, step = 1)", "starts with a constant interval"),
        ("window_funnel(INTERVAL 1 DAY, ts, step = 1) OVER (ORDER BY n)", "over a moving frame"),
    ],
)
def test_funnels_that_are_refused(session, funnel, message):
    with pytest.raises(Failed, match=message):
        session.ask(f"SELECT {funnel} FROM events")


def test_analyze_counts_what_each_filter_removed(tables, session):
    def count(condition):
        return int(expect(tables[0], f"SELECT count(*) FROM events WHERE {condition}").rows[0][0])

    keys = "SELECT dense FROM users WHERE age < 25"
    sql = "SELECT count(*) FROM events e JOIN users USING (dense) WHERE age < 25 AND step = 1"
    lines = plan(session, f"ANALYZE {sql}").split("\n")
    everything, own, left = (
        count("true"),
        count("step = 1"),
        count(f"step = 1 AND dense IN ({keys})"),
    )
    known = expect(tables[0], f"SELECT count(dense) FROM ({keys})").rows[0][0]
    at = lines.index(f"  table events: {everything - left} of {everything}")
    assert lines[at + 1 : at + 3] == [
        f"    step: {everything - own}",
        f"    dense, by {known} keys of a join: {own - left}",
    ]
