"""PEP 249, beside sqlite3 and DuckDB, and as pandas and Polars use it."""

import datetime as dt
import pickle
import shutil
import sqlite3
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from random import Random

import bitsift
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from command import ROOT
from manual import blocks
from polars.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("ignore:pandas only supports SQLAlchemy")

KINDS = """SELECT * FROM (SELECT NULL AS flag FROM range(150)) UNION ALL BY NAME
    SELECT i % 2 = 0 AS flag, i AS whole, (18446744073709551615 - i)::ubigint AS unsigned,
        (i / 4)::decimal(10, 2) AS price, (i / 8)::real AS short, i / 3 AS wide, 'blå' || i AS word,
        DATE '2025-03-04' + i::int AS day, TIMESTAMP '2025-03-04 05:06:07.5' AS moment,
        TIMESTAMPTZ '2025-03-04 05:06:07+00' AS instant, [i, 7] AS tags
    FROM range(50) AS r(i)"""
MANY = 150_000


@pytest.fixture(scope="module")
def duck():
    duck = duckdb.connect()
    duck.execute(f"SET GLOBAL TimeZone = 'UTC'; CREATE TABLE kinds AS {KINDS}")
    duck.execute(f"CREATE TABLE many AS SELECT i AS n FROM range({MANY}) AS r(i)")
    return duck


@pytest.fixture(scope="module")
def tables(duck):
    return {name: bitsift.index(duck.sql(f"FROM {name}")) for name in ["kinds", "many"]}


@pytest.fixture
def db(tables):
    pets = bitsift.index(pa.table({"id": [1], "name": ["Tom"]}), "pets.sift")
    with bitsift.connect(tables | {"pets": pets}) as db:
        yield db


def test_the_module_has_what_the_standard_lists(db):
    assert (bitsift.apilevel, bitsift.threadsafety, bitsift.paramstyle) == ("2.0", 2, "qmark")
    names = [it for it in dir(sqlite3) if it.endswith("Error")]
    assert len(names) == 9
    for name in names:
        ours = getattr(bitsift, name)
        assert getattr(db, name) is ours and issubclass(ours, ValueError)
        for base in names:
            is_below = issubclass(getattr(sqlite3, name), getattr(sqlite3, base))
            assert issubclass(ours, getattr(bitsift, base)) == is_below
    assert not issubclass(bitsift.Warning, bitsift.Error)
    for name in ["DateFromTicks", "TimeFromTicks", "TimestampFromTicks"]:
        assert getattr(bitsift, name)(1e9) == getattr(sqlite3, name)(1e9)
    values = (bitsift.Date(2025, 3, 4), bitsift.Timestamp(2025, 3, 4, 5, 6, 7))
    assert db.execute("SELECT ?, ?", values).fetchone() == values
    for value in [bitsift.Binary(b"a"), bitsift.Time(1, 2, 3)]:
        with pytest.raises(bitsift.ProgrammingError, match="cannot be a parameter"):
            db.execute("SELECT ?", [value])


def test_description(db):
    description = db.execute("FROM kinds").description
    groups = ["STRING", "NUMBER", "DATETIME", "BINARY", "ROWID"]
    members = {
        group: [it[0] for it in description if it[1] == getattr(bitsift, group)] for group in groups
    }
    assert list(members.values()) == [
        ["word"],
        ["flag", "whole", "unsigned", "price", "short", "wide"],
        ["day", "moment", "instant"],
        [],
        [],
    ]
    assert description[3] == ("price", "decimal(10,2)", None, None, 10, 2, None)
    assert db.execute("SELECT word FROM kinds WHERE false").description[0].name == "word"


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_fetches_agrees_with_sqlite(db, seed):
    random, peer = Random(seed), sqlite3.connect(":memory:")
    peer.execute("CREATE TABLE many (n)")
    peer.executemany("INSERT INTO many VALUES (?)", zip(range(MANY)))
    cursors = [it.execute("SELECT n FROM many WHERE n % 7 <> ?", [seed]) for it in (db, peer)]
    for _ in range(30):
        size = random.choice([1, 2, 1000, 30_000])
        for cursor in cursors:
            cursor.arraysize = size
        fetch = random.choice(
            [lambda it: it.fetchone(), lambda it: it.fetchmany(), lambda it: next(it, None)]
        )
        assert fetch(cursors[0]) == fetch(cursors[1])
    assert cursors[0].fetchall() == cursors[1].fetchall()
    assert (cursors[0].fetchone(), cursors[0].fetchmany(5), list(cursors[0])) == (None, [], [])
    assert cursors[0].rowcount == sum(n % 7 != seed for n in range(MANY))


def test_a_huge_result_is_fetched_a_batch_at_a_time(db):
    tracemalloc.start()
    cursor = db.execute("SELECT a.n, b.n FROM many a, many b")
    rows = cursor.fetchmany(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) == 10 and cursor.rowcount == -1 and peak < 64 << 20


def test_a_result_that_has_failed_does_not_seem_to_end(db):
    db.register("late", pa.table({"word": ["1"] * 1_000_000 + ["x"]}))
    cursor = db.cursor()
    with pytest.raises(bitsift.DataError):
        cursor.execute("SELECT word::bigint FROM late").fetchall()
    with pytest.raises(bitsift.ProgrammingError):
        cursor.fetchall()


@pytest.mark.parametrize(
    ("statement", "kind", "sqlstate"),
    [
        ("SELEC 1", bitsift.ProgrammingError, "42601"),
        ("FROM nowhere", bitsift.ProgrammingError, "42P01"),
        ("SELECT ?", bitsift.ProgrammingError, "42P02"),
        ("SELECT word::bigint FROM kinds", bitsift.DataError, "22P02"),
        ("FROM kinds ASOF JOIN many ON whole >= n", bitsift.NotSupportedError, "0A000"),
        ("FROM 'broken.parquet'", bitsift.OperationalError, "58030"),
    ],
)
def test_errors_have_their_class(db, statement, kind, sqlstate):
    Path("broken.parquet").write_bytes(b"PAR1 and no more PAR1")
    for run in [db.execute, db.sql]:
        with pytest.raises(kind) as raised:
            run(statement)
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (type(copy), copy.sqlstate) == (kind, sqlstate)


def test_wrong_uses(db):
    with pytest.raises(bitsift.OperationalError, match="missing.csv"):
        db.execute("FROM 'missing.csv'")
    with pytest.raises(bitsift.DataError):
        db.execute("SELECT DATE '20000-01-01'").fetchall()
    for cursor in [db.cursor(), db.execute("SET TimeZone = 'UTC'"), db.execute("DELETE FROM pets")]:
        assert cursor.description is None
        for fetch in [cursor.fetchone, cursor.fetchmany, cursor.fetchall, cursor.df]:
            with pytest.raises(bitsift.ProgrammingError, match="no result"):
                fetch()
    with db.execute("FROM many") as closed:
        closed.fetchone()
        with pytest.raises(bitsift.ProgrammingError, match="fetched already"):
            closed.to_arrow_table()
    with pytest.raises(bitsift.InterfaceError):
        closed.fetchall()
    left = db.execute("FROM many")
    db.close()
    for call in [left.fetchone, db.cursor, db.commit, db.rollback, lambda: db.sql("SELECT 1")]:
        with pytest.raises(bitsift.InterfaceError, match="closed"):
            call()


def test_rollback_does_not_pretend(db):
    assert db.execute("DELETE FROM pets WHERE id = 9").rowcount == 0
    db.rollback()
    for run in [db.execute, db.sql]:
        run("INSERT INTO pets VALUES (2, 'Rex')")
        with pytest.raises(bitsift.NotSupportedError, match="nothing was undone"):
            db.rollback()
        with pytest.raises(Exception, match="no table nowhere"):
            pd.read_sql("FROM nowhere", db)
        db.commit()
        db.rollback()
    assert len(bitsift.open("pets.sift")) == 3


@pytest.mark.parametrize(
    ("statement", "runs"),
    [
        (
            "INSERT INTO pets VALUES (?, ?);",
            [(2, "'); --"), (3, None), (2**53 + 1, 7), (4.0, "07")],
        ),
        ("insert into pets (name, id) values ($2 || '?''$1', $1 + $1) -- ?", [(2, "a"), [3, "b"]]),
        ("INSERT INTO pets VALUES ($n, $$?$$), (-$n, $w)", [{"n": n, "w": "x"} for n in (2, 3)]),
        ("INSERT INTO pets VALUES ((SELECT max(id) + 1 FROM pets), ?)", [("a",), ("b",)]),
        ("INSERT INTO pets SELECT id + ?, name FROM pets", [(1,), (10,)]),
        ("UPDATE pets SET id = id * ? WHERE name = ?", [(2, "Tom"), (5, "Tom"), (7, "Rex")]),
    ],
)
def test_executemany_agrees_with_duckdb(db, statement, runs):
    peer = duckdb.connect()
    peer.execute("CREATE TABLE pets AS SELECT 1::bigint AS id, 'Tom' AS name")
    changed = sum(peer.execute(statement, it).fetchone()[0] for it in runs)
    assert db.executemany(statement, iter(runs)).rowcount == changed
    assert db.execute("FROM pets").fetchall() == peer.execute("FROM pets").fetchall()
    assert db.executemany(statement, []).rowcount == 0


def test_many_inserts_are_all_or_nothing(db):
    insert, rows = "INSERT INTO pets VALUES (?, ?)", [(n, f"pet {n}") for n in range(5000)]
    for wrong, kind in [(("x", "y"), bitsift.DataError), ((1,), bitsift.ProgrammingError)]:
        with pytest.raises(kind):
            db.executemany(insert, [*rows[:100], wrong])
    for wrong in [1, {1, 2}, "ab", {"id": 1, "name": "a"}]:
        with pytest.raises(bitsift.ProgrammingError, match="run 2"):
            db.executemany(insert, [rows[0], wrong])
    db.rollback()
    assert db.executemany(insert, rows).rowcount == len(rows)
    assert db.execute("FROM pets").fetchall() == [(1, "Tom"), *rows]


def test_other_changes_tell_how_far_they_came(db):
    with pytest.raises(bitsift.DataError, match="committed 2 of its 3"):
        db.executemany("UPDATE pets SET id = ?", [[2], [3], ["x"]])
    assert db.execute("SELECT id FROM pets").fetchall() == [(3,)]
    with pytest.raises(bitsift.ProgrammingError, match="executemany is for"):
        db.executemany("SELECT ?", [[1]])


def test_register(db):
    Path("x.csv").write_text("n\n3\n")
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    for n, table in enumerate([pd.DataFrame({"n": [1]}), pl.DataFrame({"n": [2]}), "x.csv"], 1):
        assert db.register("xX"[n % 2], table).execute("FROM x").fetchall() == [(n,)]
    with pytest.raises(FileNotFoundError):
        db.register("x", "missing.csv")
    assert db.execute("SELECT n, hour(TIMESTAMPTZ '2024-01-01 00:00Z') FROM x").fetchone() == (3, 9)
    assert db.unregister("x").tables == ["kinds", "many", "pets"]
    assert bitsift.connect(pd.DataFrame({"n": [4]})).execute("FROM t").fetchall() == [(4,)]
    assert bitsift.connect(["x.csv"], nulls=["3"]).execute("FROM t").fetchall() == [(None,)]


def test_a_confined_index_stays_so(db):
    with pytest.raises(bitsift.ProgrammingError, match="only its tables"):
        bitsift.connect(bitsift.open("pets.sift", paths=False)).execute("FROM 'pets.sift'")


def test_threads_share_a_connection(db):
    def own_table(number):
        db.register(f"own{number}", pa.table({"n": [number]}))
        return db.execute(f"SELECT count(*) FROM many JOIN own{number} USING (n)").fetchone()

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(own_table, range(16))) == {(1,)}
    assert len(db.tables) == 3 + 16


def test_whole_results(db, duck):
    query = "SELECT n, n / 2 AS half FROM many"
    expected = duck.sql(query).to_arrow_table()
    assert db.execute(query).fetch_arrow_table() == expected == pa.table(db.execute(query))
    pd.testing.assert_frame_equal(db.execute(query).fetchdf(), expected.to_pandas())
    assert_frame_equal(db.execute(query).pl(), pl.DataFrame(expected))
    for size in [1000, 70_000]:
        batches = list(db.execute(query).fetch_record_batch(size))
        assert {len(it) for it in batches[:-1]} == {size}
        assert pa.Table.from_batches(batches) == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"coerce_float": False, "dtype_backend": "numpy_nullable"},
        {"parse_dates": ["day"], "index_col": "word"},
    ],
)
def test_pandas(db, duck, options):
    query = "SELECT * EXCLUDE (instant) FROM kinds WHERE whole IS NULL OR whole >= ?"
    ours, theirs = (pd.read_sql(query, it, params=[10], **options) for it in (db, duck))
    pd.testing.assert_frame_equal(ours, theirs)


def test_pandas_in_chunks_and_with_sums(db):
    query = "FROM many WHERE n >= $least"
    chunks = list(pd.read_sql_query(query, db, params={"least": 1}, chunksize=60_000))
    assert [len(it) for it in chunks] == [60_000, 60_000, 29_999]
    assert pd.concat(chunks)["n"].tolist() == list(range(1, MANY))
    sums = pd.read_sql("SELECT sum(n) + 9007199254740993 AS s FROM many", db)["s"]
    assert sums.dtype == "int64" and sums.item() == sum(range(MANY)) + 9007199254740993


@pytest.mark.parametrize("has_arrow", [True, False])
def test_polars(db, duck, monkeypatch, has_arrow):
    query, options = "FROM kinds WHERE whole IS NULL OR whole >= ?", {"parameters": [10]}
    settings = {"execute_options": options, "infer_schema_length": None}
    expected = pl.read_database(query, duck, **settings)
    if has_arrow:
        monkeypatch.delattr(bitsift.Cursor, "fetchall")
    else:
        drivers = sys.modules["polars.io.database._arrow_registry"].ARROW_DRIVER_REGISTRY
        monkeypatch.setitem(drivers, "bitsift", [])
    assert_frame_equal(pl.read_database(query, db, **settings), expected)
    assert expected["price"][-1] == Decimal("12.25") and expected["day"][-1] == dt.date(2025, 4, 22)
    frames = list(pl.read_database("FROM many", db, iter_batches=True, batch_size=60_000))
    assert [len(it) for it in frames] == [60_000, 60_000, 30_000]
    assert pl.concat(frames)["n"].to_list() == list(range(MANY))
    assert pl.read_database("FROM many WHERE false", db).schema == {"n": pl.Int64}


def test_the_manual():
    shutil.copytree(ROOT / "examples", "examples")
    exec("\n".join(blocks("docs/dbapi.md", "python")), names := {})
    assert names["db"].execute(names["query"], [5]).fetchall() == [("NO", 10)]
    assert len(bitsift.open("log.sift")) == 1000
