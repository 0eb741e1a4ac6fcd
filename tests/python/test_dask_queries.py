"""Queries that workers share give what one process gives."""

import math
import os
import random
import signal
import sys
from pathlib import Path

import bitsift
import bitsift.dask
import distributed
import duckdb
import pandas as pd
import pytest
from bitsift import _native
from bitsift._parameters import bind
from bitsift._result import Result

sys.path.append(str(Path(__file__).parents[1] / "duckdb"))

import join_tables  # noqa: E402
from random_analytics import RandomAnalytics  # noqa: E402
from random_audiences import RandomAudiences  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::bitsift.Notice")
SEED = int(os.environ.get("BITSIFT_SEED", 1))
EVENTS = """SELECT n, nullif(hash(n, 1) % 9000, 7)::BIGINT AS who,
    ['ios', 'android', 'web', 'tv', NULL][1 + (hash(n, 2) % 5)::INT] AS device,
    nullif(hash(n, 3) % 6, 5)::BIGINT AS step, (hash(n, 4) % 100)::BIGINT AS amount,
    if(n % 13 = 0, NULL, (hash(n, 5) % 1000003)::DOUBLE / 7 - 50000) AS x,
    (hash(n, 6) % 100000000)::BIGINT - 500 AS wide,
    TIMESTAMP '2025-01-01' + to_seconds(64 * n + (hash(n, 7) % 9000)::INT) AS ts
    FROM range(120000) t(n)"""
USERS = """SELECT n + 500 AS who, ['free', 'pro', NULL][1 + (hash(n, 8) % 3)::INT] AS plan,
    18 + (hash(n, 9) % 50)::INT AS age, 'city ' || hash(n, 10) % 40 AS city FROM range(9000) t(n)"""
# Each with its number of rounds. Their rows must come in the same order too.
QUERIES = {
    "SELECT city, sum(amount), count(*) FROM events JOIN users USING (who) GROUP BY 1": 1,
    "SELECT n, city FROM events LEFT JOIN users USING (who) WHERE n % 4999 = 0": 1,
    "SELECT n, city FROM events JOIN users USING (who) ORDER BY amount DESC LIMIT 30 OFFSET 4": 1,
    "SELECT count(*) FROM events ANTI JOIN users USING (who)": 1,
    "SELECT count(*) FROM events e WHERE step = 1 OR EXISTS (FROM users u WHERE u.who = e.who)": 1,
    "SELECT plan, count(n), count(*) FROM users LEFT JOIN events USING (who) GROUP BY 1": 1,
    "SELECT count(n), count(age), count(*) FROM events FULL JOIN users USING (who)": 1,
    "SELECT who FROM users u WHERE NOT EXISTS (FROM events e WHERE e.who = u.who)": 1,
    "SELECT count(*) FROM events WHERE amount > (SELECT avg(amount) FROM events)": 2,
    "SELECT count(*) FROM events WHERE who IN (SELECT who FROM events WHERE amount = 7)": 2,
    "SELECT count(*) FROM events WHERE who NOT IN (SELECT who FROM users WHERE age > 30)": 1,
    """SELECT count(*) FROM events e
        WHERE amount = (SELECT max(amount) FROM events WHERE who = e.who)""": 2,
    """WITH spent AS (SELECT who, sum(amount) AS total FROM events GROUP BY 1)
        SELECT count(*) FROM spent WHERE total > (SELECT avg(total) FROM spent)""": 1,
    """SELECT who, count(*) FROM (SELECT who FROM events UNION ALL SELECT who FROM users
        UNION ALL SELECT step FROM events) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 9""": 1,
    "SELECT n FROM events WHERE n % 30000 = 1 UNION ALL SELECT n FROM events WHERE n < 2": 1,
    """SELECT count(*) FROM (SELECT who FROM events WHERE step = 1
        INTERSECT SELECT who FROM events WHERE device = 'tv')""": 1,
    "SELECT DISTINCT who FROM events": 1,
    "SELECT wide, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC LIMIT 200": 1,
    """SELECT device, first(x), last(step), any_value(x), arg_max(n, amount), mode(who),
        first(n ORDER BY step DESC, amount) FILTER (n > 50000), last(n ORDER BY step),
        histogram(step), mode() WITHIN GROUP (ORDER BY who) FROM events GROUP BY 1""": 1,
    """SELECT step, median(amount), quantile_disc(device, 0.3), count(DISTINCT who), count(*),
        quantile_cont(amount, [0.1, 0.995]) FILTER (n > 9), avg(DISTINCT amount),
        approx_count_distinct(who) FROM events GROUP BY 1""": 1,
    """SELECT median(x), quantile_cont(x, [0, 0.001, 0.9, 1]), median(wide), median(ts),
        quantile_disc(wide, 0.77) FILTER (step = 1), median(-wide * 1.5) FROM events""": 2,
    """SELECT device, var_samp(amount + 1e9), stddev_pop(x), covar_samp(x, wide), corr(n, who),
        regr_slope(amount, n), var_samp(x) FILTER (n = 1) FROM events GROUP BY 1""": 1,
    "SELECT median(x), stddev(x), first(x), mode(x), count(DISTINCT x) FROM events WHERE n < 0": 1,
    "SELECT n, rank() OVER (ORDER BY x) FROM events WHERE amount = 3 AND step = 1": 1,
    "SELECT step, list(n) FROM events WHERE who = 11 GROUP BY 1": 1,
    "SELECT count(*) FROM (SELECT n FROM events ORDER BY random() LIMIT 5)": 1,
    "SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY who ORDER BY n) AS r FROM events)": 0,
    "SELECT sum(n) FROM events USING SAMPLE 10 PERCENT (bernoulli, 3)": 0,
    """WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 4)
        SELECT count(*) FROM events WHERE step IN (FROM r)""": 1,
    "SELECT 1": 0,
}


def in_segments(table, path):
    """Three, since appends would merge more."""
    size = -(-len(table) // 3)
    index = bitsift.index(table.slice(0, size), path)
    for start in range(size, len(table), size or 1):
        index.append(table.slice(start, size), force=True)
    return index


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    events = in_segments(duckdb.sql(EVENTS).to_arrow_table(), folder / "events.sift")
    events.sql("DELETE FROM t WHERE n % 97 = 3 AND n > 50000")
    bitsift.index(duckdb.sql(USERS).to_arrow_table(), folder / "users.sift")
    assert events.info()["segments"] == 3
    return folder


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", set_as_default=False, **options) as client:
        yield client


def in_parts(database, statement):
    """Its rows and its number of rounds, with this process as every worker."""
    query, rounds = _native.SharedQuery.of(database._inner, statement, bind(None)), 0
    while ready := query.next_round():
        (round, parts), rounds = ready, rounds + 1
        task = query.task()
        query.take_parts(
            [_native.run_part(task, round, [], (at, parts), None) for at in range(parts)]
        )
    return Result(query.finish()), rounds


def is_same(ours, theirs):
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-7) or repr(ours) == repr(theirs)
    return ours == theirs


def shared_share(database, statements):
    """Checks each, in any order of its rows, and tells how many the workers took part in."""
    shared = []
    for statement in statements:
        try:
            theirs = database.sql(statement)
        except bitsift.Error:
            continue
        ours, rounds = in_parts(database, statement)
        rows = [sorted(it.rows(), key=repr) for it in (ours, theirs)]
        assert ours.types == theirs.types and is_same(*rows), statement
        shared.append(rounds > 0)
    return sum(shared) / len(shared)


@pytest.mark.parametrize("statement", QUERIES, ids=range(len(QUERIES)))
def test_rows_and_their_order(folder, statement):
    database = bitsift.connect(folder)
    (ours, rounds), theirs = in_parts(database, statement), database.sql(statement)
    assert (ours.columns, ours.types, rounds) == (theirs.columns, theirs.types, QUERIES[statement])
    assert is_same(ours.rows(), theirs.rows())
    if "median(wide)" in statement:
        assert ours.rows() == theirs.rows()


def test_random_joins_and_subqueries(tmp_path):
    join_tables.write(tmp_path, join_tables.SMALL, SEED)
    for file in tmp_path.glob("*.parquet"):
        in_segments(duckdb.read_parquet(str(file)).to_arrow_table(), file.with_suffix(".sift"))
    database = bitsift.connect(tmp_path)
    for topic, count in [
        ("joins", 150),
        ("subqueries", 150),
        ("with_clauses", 60),
        ("set_operations", 60),
        ("windows", 20),
        ("grouping_sets", 30),
        ("ordered_aggregates", 40),
        ("distinct_on", 20),
    ]:
        queries = RandomAnalytics(f"{SEED} {topic}", join_tables.SMALL)
        assert shared_share(database, (queries.draw(topic) for _ in range(count))) > 0.7, topic


def test_random_sets_of_ids(folder):
    queries = RandomAudiences(SEED, "who")
    statements = [f"SELECT count(*), sum(id) FROM ({queries.combined(1)})" for _ in range(12)]
    assert shared_share(bitsift.connect(folder), statements) == 1


class KillOnce(distributed.WorkerPlugin):
    """Kills the first worker that starts a part after so many others."""

    def __init__(self, mark, after):
        self.mark, self.after = mark, after

    def transition(self, key, start, finish, **_):
        if "_query" in str(key) and finish == "executing":
            self.after -= 1
            if self.after < 0 and not self.mark.exists():
                self.mark.mkdir()
                os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_dies_with_the_tables_and_keys_that_it_was_sent(folder, client):
    rng = random.Random(SEED)
    frame = pd.DataFrame({"who": range(9000), "team": [rng.randrange(9) for _ in range(9000)]})
    database = bitsift.connect({"events": folder / "events.sift", "teams": frame})
    statement = """SELECT team, count(*), median(amount) FROM events JOIN teams USING (who)
        WHERE n IN ? AND wide IN (SELECT wide FROM events WHERE step < 3) GROUP BY 1"""
    parameters, mark = [rng.sample(range(120_000), 20_000)], Path("killed").absolute()
    client.register_plugin(KillOnce(mark, after=1), name="killer")
    try:
        ours = bitsift.dask.sql(database, statement, parameters, client=client)
    finally:
        client.unregister_worker_plugin("killer")
    assert mark.exists() and ours.rows() == database.sql(statement, parameters).rows()


def test_small_tables_and_keys_come_from_the_caller(folder, client):
    Path("steps.csv").write_text("step,name\n1,view\n2,buy\n")
    Path("ids.txt").write_text("who\n600\n601\n8000\n")
    bitsift.Bitmap(range(0, 9000, 2)).save("even.roaring")
    ages = bitsift.index(pd.DataFrame({"age": [20, 21]}))
    tables = {name: folder / f"{name}.sift" for name in ("events", "users")}
    database = bitsift.connect(tables | {"steps": "steps.csv", "ages": ages})
    for statement, parameters in [
        ("SELECT name, count(*) FROM events JOIN steps USING (step) GROUP BY 1", None),
        ("SELECT count(*) FROM events JOIN users USING (who) JOIN ages USING (age)", None),
        ("SELECT n FROM events WHERE who IN (FROM 'ids.txt')", None),
        ("SELECT count(*) FROM events WHERE who NOT IN (FROM 'even.roaring')", None),
        ("SELECT count(*) FROM events WHERE who IN $ids", {"ids": bitsift.Bitmap([3, 4000])}),
    ]:
        ours = bitsift.dask.sql(database, statement, parameters, client=client)
        assert ours.rows() == database.sql(statement, parameters).rows() != [(0,)], statement
        plan = bitsift.dask.sql(database, f"EXPLAIN {statement}", parameters).rows()
        assert all(words in str(plan) for words in ("on the workers", "sent to each worker"))


def test_explain_tells_what_the_caller_does_and_why(folder):
    def plan(statement):
        return "\n".join(it for (it,) in bitsift.dask.sql(folder, f"EXPLAIN {statement}").rows())

    words = plan("SELECT max(n) FROM events WHERE who IN (SELECT who FROM users WHERE age = 30)")
    assert "subquery 1, in the caller, and then sent to each worker:" in words
    assert "subquery 2, on the workers, which share the segments of events (3):" in words
    assert "the result, in the caller:" in words and "not shared" not in words
    words = plan("SELECT rank() OVER (ORDER BY x) FROM events")
    assert "all in the caller:" in words and "not shared: a window function needs" in words


def test_without_paths_no_file_is_read(folder, client):
    Path("ids.txt").write_text("1\n")
    Path("ids.csv").write_text("who\n1\n")
    confined = bitsift.connect(folder, paths=False)
    for source in confined, bitsift.open(folder / "events.sift", paths=False):
        for rest in "WHERE who IN (FROM 'ids.txt')", "JOIN 'ids.csv' USING (who)":
            with pytest.raises(bitsift.Error, match="may read only its tables"):
                bitsift.dask.sql(source, f"SELECT count(*) FROM events {rest}", client=client)
    assert bitsift.dask.sql(confined, "SELECT min(n) FROM events", client=client).rows() == [(0,)]


def test_all_parts_see_one_version():
    index = in_segments(duckdb.sql("FROM range(90) t(n)").to_arrow_table(), "t.sift")
    statement = "SELECT count(*) FROM t"

    def started():
        query = _native.SharedQuery.of(index._inner, statement, bind(None))
        inputs = query.task(), query.next_round()[0], []
        return query, lambda part: _native.run_part(*inputs, (part, 2), None)

    query, run = started()
    first = run(0)
    index.sql("DELETE FROM t WHERE n % 2 = 0")
    query.take_parts([first, run(1)])
    assert Result(query.finish()).rows() == [(90,)]
    _, run = started()
    index.sql("DELETE FROM t WHERE n = 1")
    with pytest.raises(bitsift.Error, match="was changed while the query ran"):
        run(0)
    assert in_parts(index, statement)[0].rows() == [(44,)]


def test_notices_and_nanoseconds_are_those_of_one_process(client):
    frame = pd.DataFrame({"word": ["a", "B"], "ts": pd.to_datetime([1, 2000], unit="ns")})
    index, statement = bitsift.index(frame, "t.sift"), "SELECT max(ts) FROM t WHERE word <> 'b'"
    with pytest.warns(bitsift.Notice, match="it has 'B'"):
        bitsift.dask.count(index, "word = 'b'", client=client)
    ours = bitsift.dask.sql(index, statement, client=client)
    assert ours.to_arrow() == index.sql(statement).to_arrow()


def test_rows_beyond_the_memory_are_left_to_the_caller(client):
    bitsift.index(pd.DataFrame({"n": range(60_000)}), "wide.sift")
    index = bitsift.open("wide.sift", memory="64M")
    groups = "SELECT repeat('x', 400) || n AS k, count(*) AS c FROM t GROUP BY 1"
    with pytest.warns(bitsift.Notice, match="the caller runs this query alone"):
        result = bitsift.dask.sql(
            index, f"SELECT sum(c), max(len(k)) FROM ({groups})", client=client
        )
    assert result.rows() == [(60_000, 405)]
