"""Parameters are typed values. DuckDB, given the same ones, is the oracle."""

import datetime as dt
import random
from decimal import Decimal
from pathlib import Path

import bitsift
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROWS = 5000
DAY = dt.date(2024, 1, 1)
NOON = dt.datetime(2024, 1, 1, 12)


@pytest.fixture(scope="module")
def table():
    rng = random.Random(7)

    def column(make):
        return [None if rng.random() < 0.05 else make(rng.randrange(4000)) for _ in range(ROWS)]

    return pa.table(
        {
            "id": column(lambda n: n - 1000),
            "far": column(lambda n: n * 2**50),
            "price": pa.array(column(lambda n: Decimal(n) / 4), pa.decimal128(9, 2)),
            "x": column(lambda n: n / 4),
            "word": column(lambda n: f"w'{n}"),
            "day": column(lambda n: DAY + dt.timedelta(n)),
            "ts": column(lambda n: NOON + dt.timedelta(hours=n)),
        }
    )


@pytest.fixture(scope="module")
def index(table):
    return bitsift.index(table)


def oracle(table, sql, parameters):
    return duckdb.connect().register("t", table).execute(sql, parameters).fetchall()


@pytest.mark.parametrize("size", [0, 1, 3, 2000])
@pytest.mark.parametrize("test", ["IN ?", "NOT IN ?", "= ANY(?)", "<> ALL(?)"])
@pytest.mark.parametrize("has_null", [False, True])
def test_lists(table, index, size, test, has_null):
    pairs = [(name, name) for name in table.column_names]
    for name, source in [*pairs, ("id", "x"), ("x", "id"), ("price", "id"), ("id", "price")]:
        values = table[source].drop_null().to_pylist()[:size] + [None] * has_null
        # DuckDB's answer for NULL in an empty list depends on whether the NULL has a type.
        sql = f"SELECT count(*) FROM t WHERE {name} {test} AND ({name} IS NOT NULL OR {size > 0})"
        if size == 0 and name not in ("id", "far"):
            continue
        assert index.sql(sql, [values]).rows() == oracle(table, sql, [values]), (name, source)


CONTAINERS = [tuple, set, iter, np.array, pa.array, pd.Series, pd.Index, pl.Series]
CONTAINERS += [lambda values: pa.chunked_array([values[:5], values[5:]])]


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_is_a_list(table, index, container):
    for name in table.column_names:
        values = table[name].drop_null().to_pylist()[:1500]
        condition = f"{name} IN ?"
        assert index.count(condition, [container(values)]) == index.count(condition, [values]) > 0


@pytest.mark.parametrize("others", [1, 1023, 1024, 2000])
@pytest.mark.parametrize("test", ["IN ?", "= ANY(?)"])
def test_floats_in_a_list_round_no_integer(others, test):
    index = bitsift.index(pa.table({"n": [2**53, 2**53 + 1]}))
    floats = [float("nan")] + [it + 0.5 for it in range(others - 1)]
    assert list(index.matching(f"n {test}", [[2**53 + 1, *floats]])) == [1]
    assert list(index.matching(f"n {test}", [[2.0**53, *floats]])) == [0]


def test_masked_values_are_null(index):
    assert index.sql("SELECT ?", [np.ma.array([1, 2], mask=[0, 1])]).rows() == [([1, None],)]


def test_an_array_of_nothing_but_nulls(index):
    for nulls in (pa.nulls(2), pl.Series([None])):
        assert index.count("id IN ?", [nulls]) == 0
    with pytest.raises(bitsift.Error, match="a null is no key"):
        bitsift.HyperLogLog().update(pa.chunked_array([[{"a": None}, None]]))


def test_nanoseconds_in_arrays_are_kept():
    times = np.array([1, 2, 1001], "M8[ns]")
    index = bitsift.index(pa.table({"ts": times}))
    for container in (np.array, pa.array, pd.Series, pl.Series, list):
        assert list(index.matching("ts IN ?", [container(times[1:])])) == [1, 2]


@pytest.mark.parametrize("size", [0, 5, 3000])
def test_bitmaps(table, index, size):
    members = random.Random(size).sample(range(ROWS), size)
    for sql in (
        "SELECT count(*) FROM t WHERE id IN ?",
        "SELECT count(*) FROM t WHERE id NOT IN ? AND id IS NOT NULL",
        "SELECT count(*) FROM t WHERE id = ANY(?)",
    ):
        assert index.sql(sql, [bitsift.Bitmap(members)]).rows() == oracle(table, sql, [members])
    rows = bitsift.Bitmap(members)
    assert index.matching("rowid IN ?", [rows]) == rows
    assert index.sql("SELECT ?", [rows]).rows() == [(sorted(members),)]


def test_a_result_is_a_list_of_its_one_column(index):
    ids = index.sql("SELECT id FROM t WHERE x < 100")
    assert index.count("id IN ?", [ids]) == index.count("id IN (SELECT id FROM t WHERE x < 100)")
    with pytest.raises(TypeError, match="one column"):
        index.count("id IN ?", [index.sql("SELECT id, x FROM t")])


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT ?, ?, ?, ?, ?", [0.1, Decimal("0.10"), 2**70, True, None]),
        ("SELECT ?, ?, ?", [DAY, NOON, dt.timedelta(hours=1)]),
        ("SELECT ?, ?", [[1, None, 2.5], ["a", None]]),
        ("SELECT $b, $a, $b", {"a": 1, "b": "x"}),
        ("SELECT position(? IN ?), substring(? FROM ?), ? IN ?", ["b", "abc", "abc", 2, "b", "ab"]),
        ("SELECT count(*) FROM t WHERE word IS DISTINCT FROM ?", ["w'1"]),
        ("SELECT count(*) FROM t WHERE day < ? AND word LIKE ?", ["2025-01-01", "w'1%"]),
        ("SELECT count(*) FROM t WHERE id IN [1, ?, NULL] OR id IN (?, 7)", [2, 3]),
        ("SELECT id FROM t ORDER BY id LIMIT ? OFFSET ?", [3, 40]),
        ("SELECT count(*) FROM t JOIN unnest(?) AS u(id) USING (id)", [[5, 5, 6]]),
        ("SELECT quantile_disc(id, ?), round(avg(x), ?) FROM t", [0.5, 2]),
    ],
)
def test_statements(table, index, sql, parameters):
    assert index.sql(sql, parameters).rows() == oracle(table, sql, parameters)


def test_a_path_is_one_value():
    name = "it's; --.csv"
    db = bitsift.connect()
    assert db.sql("COPY (SELECT 7 AS n) TO ?", [name]).changed == 1
    assert Path(name).read_text() == "n\n7\n"
    assert db.sql("SELECT * FROM ? JOIN $1 USING (n)", [name]).rows() == [(7,)]
    with pytest.raises(bitsift.Error) as refusal:
        bitsift.connect(paths=False).sql("FROM ?", [name])
    assert refusal.value.sqlstate == "42501"


def test_changes_take_values():
    index = bitsift.index(pa.table({"n": [1], "price": [Decimal("1.50")]}), "t.sift")
    assert index.sql("INSERT INTO t VALUES (?, ?), (?, ?)", [2, 0.1, 3, 2]).changed == 2
    assert index.sql("UPDATE t SET price = ? WHERE n IN ?", [7.25, [1]]).changed == 1
    assert index.sql("DELETE FROM t WHERE n IN ?", [bitsift.Bitmap([3])]).changed == 1
    rows = index.sql("FROM t ORDER BY n").rows()
    assert rows == [(1, Decimal("7.25")), (2, Decimal("0.10"))]


@pytest.mark.parametrize(
    ("condition", "parameters", "error", "words"),
    [
        ("id IN (?)", [[1, 2]], bitsift.Error, "no brackets"),
        ("id IN ?", [1, 2], bitsift.Error, "does not use parameter 2"),
        ("id = $a", {"b": 1}, bitsift.Error, "no value for parameter \\$a"),
        ("id = ?", [10**40], bitsift.Error, "38 digits"),
        ("id IN ?", [[[1]]], TypeError, "list of lists"),
        ("id = ?", [object()], TypeError, "cannot be a parameter"),
        ("id IN ?", bitsift.Bitmap([1]), TypeError, "in a list"),
    ],
)
def test_mistakes_are_named(index, condition, parameters, error, words):
    with pytest.raises(error, match=words):
        index.count(condition, parameters)
