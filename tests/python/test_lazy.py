"""What reaches the index through `lazy()`, and what a frame does as its table changes."""

import datetime as dt
import logging
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import bitsift
import duckdb
import polars as pl
import pytest
from polars import col

ROWS = 150_000
ID = pl.int_range(ROWS)


@pytest.fixture(scope="module")
def frame():
    return pl.select(id=ID, a=ID % 7, b=(ID % 3).cast(pl.String), c=ID % 5, x=ID * 0.5)


@pytest.fixture(scope="module")
def index(frame):
    return bitsift.index(frame)


@pytest.fixture
def statements(caplog):
    """Gives the statements that have run since it was last called."""
    caplog.set_level(logging.DEBUG, "bitsift.lazy")

    def taken():
        messages = caplog.messages
        caplog.clear()
        return messages

    return taken


def test_a_filter_and_its_columns_reach_the_index(frame, index, statements):
    events = index.lazy()
    query = events.filter(col("a") == 1, col("b") == "2", col("c") == 3).select("x")
    expected = frame.filter(a=1, b="2", c=3).select("x")
    pushed = 'SELECT "x" FROM "t" WHERE (("a" = ?) AND ("b" = ?) AND ("c" = ?)) -- 1, \'2\', 3'
    assert pushed in query.explain()
    assert statements() == []
    assert query.collect().equals(expected)
    assert statements() == [pushed]
    assert (
        duckdb.sql("SELECT x FROM events WHERE a = 1 AND b = '2' AND c = 3").pl().equals(expected)
    )
    assert statements() == [pushed]


QUERIES = [
    (lambda t: t.select(pl.len()), 'SELECT count(*) FROM "t"'),
    (lambda t: t.filter(a=1).select(pl.len()), 'SELECT count(*) FROM "t" WHERE ("a" = ?) -- 1'),
    (lambda t: t.head(5).select(pl.len()), 'SELECT count(*) FROM "t"'),
    (lambda t: t.select("id").head(5), 'SELECT "id" FROM "t" LIMIT 5'),
    (lambda t: t.select("id").slice(70_000, 2), 'SELECT "id" FROM "t" LIMIT 70002'),
    (lambda t: t.select("a").head(9).filter(a=1), 'SELECT "a" FROM "t" LIMIT 9'),
    (lambda t: t.filter(a=1).select("id").head(9), 'SELECT "id" FROM "t" WHERE ("a" = ?) -- 1'),
    (lambda t: t.filter(col("x").sqrt() > 9).select("x").head(3), 'SELECT "x" FROM "t"'),
    (lambda t: t.select("id").tail(2), 'SELECT "id" FROM "t"'),
    (lambda t: t.select("a").filter(col("a") > col("a").mean()), 'SELECT "a" FROM "t"'),
    (lambda t: t.select("a").with_row_index().filter(a=1), 'SELECT "a" FROM "t"'),
    (
        lambda t: t.filter(((col("a") == 1) & (col("x").sqrt() > 9)) | (col("a") == 2)).select("x"),
        'FROM "t" WHERE (("a" = ?) OR ("a" = ?)) -- 1, 2',
    ),
    (
        lambda t: (
            t.filter(col("a").map_batches(lambda it: it > 2, pl.Boolean, is_elementwise=True))
            .filter(c=1)
            .select("a")
        ),
        'SELECT "a" FROM "t" WHERE ("c" = ?) -- 1',
    ),
    (
        lambda t: t.filter(col("id").is_in(pl.Series(range(0, 10**6, 9)).implode())).select("x"),
        'SELECT "x" FROM "t" WHERE ("id" IN ?) -- [0, 9, 18, 27, 36, 45, ...]',
    ),
    (
        lambda t: t.filter(pl.any_horizontal(col("id") == it * it for it in range(600))).select(
            "x"
        ),
        'SELECT "x" FROM "t" WHERE',
    ),
    (
        lambda t: t.filter(a=1).sort("x", descending=True).head(3).select("x"),
        'SELECT "x" FROM "t" WHERE ("a" = ?) -- 1',
    ),
]


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize(("query", "statement"), QUERIES, ids=range(len(QUERIES)))
def test_plans(frame, index, statements, query, statement, engine):
    assert query(index.lazy()).collect(engine=engine).equals(query(frame.lazy()).collect())
    [ran] = statements()
    assert statement in ran and (" LIMIT " in ran) == (" LIMIT " in statement)


def test_a_frame_joins_itself(frame, index):
    def query(t):
        return t.filter(a=1).join(t.filter(c=2).select("id", "b"), on="id").sort("id").collect()

    assert query(index.lazy()).equals(query(frame.lazy()))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM {}",
        "SELECT id FROM {} WHERE a IN (1, 3) ORDER BY x DESC LIMIT 3",
        "SELECT sum(x) FROM {} JOIN (VALUES (1), (5)) AS v(a) USING (a) WHERE c < 2",
        "SELECT id FROM {} WHERE b LIKE '1%' AND id % 50000 = 1 ORDER BY id",
    ],
)
def test_duckdb_plans(frame, index, query):
    db = duckdb.connect()
    for name, table in [("frame", frame), ("lazy", index.lazy()), ("whole", index)]:
        db.register(name, table)
    expected = db.sql(query.format("frame")).fetchall()
    assert db.sql(query.format("lazy")).fetchall() == expected
    assert db.sql(query.format("whole")).fetchall() == expected


def test_an_index_is_an_arrow_stream(frame, index):
    assert pl.DataFrame(index).equals(frame) and pl.DataFrame(index).equals(frame)


def test_names_and_values_are_never_sql():
    names = ['a"b', "a.b", "a", "rowid", "?", "$1", "{}", "select", "t", "*", "^a.*$", "x -- y"]
    texts = ["'; DELETE FROM t; --", "?", "{0}"]
    frame = pl.DataFrame({name: texts[at % 3 :] + texts[: at % 3] for at, name in enumerate(names)})
    lazy = bitsift.connect({'odd "table"': frame}).lazy('odd "table"')
    assert lazy.collect().equals(frame)
    for at in range(len(names)):
        for test in (pl.nth(at) == texts[0], pl.nth(at).str.reverse() == "?"):
            found = lazy.filter(test).select(pl.nth(3, 9)).collect()
            assert found.equals(frame.filter(test).select(pl.nth(3, 9)))


def test_names_that_differ_in_case_are_those_of_the_index():
    Path("t.csv").write_text("a,A\n1,2\n2,1\n")
    index = bitsift.index("t.csv")
    first, second = index.columns
    assert index.lazy().filter(col(second) == 1).select(first).collect().rows() == [(2,)]


def test_a_missing_table_is_refused_at_once(index):
    with pytest.raises(bitsift.Error, match="nowhere"):
        bitsift.connect({"events": index}).lazy("nowhere")


def test_the_unit_of_times_does_not_depend_on_the_rows():
    times = pl.DataFrame({"id": [1, 2], "ts": pl.Series([1000, 1001], dtype=pl.Datetime("ns"))})
    lazy = bitsift.index(times).lazy()
    for id in (1, 2, 3):
        found = lazy.filter(id=id).collect()
        assert found.schema == times.schema and found.equals(times.filter(id=id))


@pytest.mark.filterwarnings("ignore::bitsift.Notice")
def test_a_frame_sees_changes():
    index = bitsift.index(pl.DataFrame({"a": [1, 2], "b": [1, 2]}), "t.sift")
    lazy = index.lazy()
    rows, count = lazy.filter(col("a") > 1), lazy.select(pl.len())
    assert (rows.collect().rows(), count.collect().item()) == ([(2, 2)], 2)
    index.append(pl.DataFrame({"a": [3, 4], "b": [3, 4]}))
    index.sql("DELETE FROM t WHERE a = 2")
    assert (rows.collect().rows(), count.collect().item()) == ([(3, 3), (4, 4)], 3)

    index.append(pl.DataFrame({"a": [Decimal("1.5")], "b": [5]}))
    for stale in (rows, rows.select("b"), lazy.select("a")):
        with pytest.raises(bitsift.Error, match="columns have changed.*'a' was Int64"):
            stale.collect()
    assert lazy.select("b").collect()["b"].to_list() == [1, 3, 4, 5]
    assert index.lazy().filter(col("a") > 1).collect()["b"].to_list() == [3, 4, 5]


def test_functions_of_endless_dates_are_left_to_polars(statements):
    index = bitsift.index(pl.DataFrame({"day": [dt.date(2024, 5, 1)]}), "t.sift")
    test = col("day").cast(pl.Datetime("us"), strict=False) > dt.datetime(2024, 1, 1, 12)
    query = index.lazy().filter(test)
    assert len(query.collect()) == 1 and " WHERE " in statements()[0]
    index.sql("INSERT INTO t VALUES ('infinity')")
    assert query.collect().equals(pl.DataFrame(index).filter(test))
    assert " WHERE " not in statements()[0]


def test_a_float_against_decimals_is_a_range(statements):
    prices = pl.DataFrame({"p": [Decimal(it) / 100 for it in range(-300, 300)]})
    lazy = bitsift.index(prices).lazy()
    for number in (0.29, -0.07, 1.005, 2.0):
        for test in (col("p") == number, col("p") > number, col("p") >= number):
            assert lazy.filter(test).collect().equals(prices.filter(test))
            assert '"p" >= ?' in statements()[0]


def test_an_unknown_serialization_is_left_to_polars(frame, index, statements, monkeypatch):
    monkeypatch.setattr(type(col("a").meta), "serialize", lambda *_: b"\xc1 another format")
    assert index.lazy().filter(a=1).select("a").collect().equals(frame.filter(a=1).select("a"))
    assert statements() == ['SELECT "a" FROM "t"']


def test_polars_needs_no_pyarrow():
    Path("t.csv").write_text("a,b\n1,x\n2,y\n")
    code = """if True:
        import sys
        sys.modules["pyarrow"] = sys.modules["numpy"] = None
        import bitsift, polars as pl
        query = bitsift.index("t.csv").lazy().filter(pl.col("a").is_in([2, 3])).select("b")
        assert "WHERE" in query.explain() and query.collect().rows() == [("y",)]
    """
    subprocess.run([sys.executable, "-c", code], check=True)
