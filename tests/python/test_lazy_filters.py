"""Random filters keep the same rows through `lazy()` as on a frame, in Polars and in DuckDB."""

import datetime as dt
import logging
import operator
from decimal import Decimal
from random import Random

import bitsift
import duckdb
import polars as pl
import pytest
from polars import col

NAN, INF = float("nan"), float("inf")
MOMENTS = [
    dt.datetime(1969, 12, 31, 23, 59, 59, 999_999),
    dt.datetime(1970, 1, 1),
    dt.datetime(1900, 3, 1, 12),
    dt.datetime(2021, 1, 3, 23, 30),
    dt.datetime(2024, 2, 29),
    dt.datetime(2024, 3, 31, 1, 30, 5, 250),
    dt.datetime(2024, 12, 30),
]
FAR = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59)]
TEXTS = ["", "a", "A", "ab", "a.b", "a%", "a_b", "a\nb", "b'?", "\\", "İ", "i", "\u212a", "k", "é"]
TEXTS += ["ΑΣ", "ας", "\uffff", "😀", "1", "٣", "a\0", "2024-02-29"]
INTEGERS = [-(2**63), -(2**53) - 1, -7, -1, 0, 1, 2, 3, 300, 2**53, 2**53 + 1, 2**63 - 1]
FLOATS = [NAN, -INF, INF, -0.0, 0.0, 0.1, 0.3, 1.0, 1.5, -7.0, 2.0**53, 2.0**63, 5e-324, 1e308]
CENTS = [Decimal(it) for it in ("-7", "0", "0.1", "0.29", "0.3", "1", "1.5", "9999999999999999.99")]
WIDE = [Decimal(it) for it in ("-7", "0.1", "0.10000000000000000001", "1.5", "9" * 18)]
COLUMNS = {
    "int": (pl.Int64, INTEGERS),
    "small": (pl.Int64, [-1, 0, 1, 2, 3]),
    "unsigned": (pl.UInt64, [0, 1, 3, 2**63, 2**64 - 1]),
    "double": (pl.Float64, FLOATS),
    "real": (pl.Float32, FLOATS),
    "cents": (pl.Decimal(18, 2), CENTS),
    "wide": (pl.Decimal(38, 20), WIDE),
    "huge": (pl.Decimal(38, 0), [Decimal(it) for it in (-7, 1, 10**38 - 1)]),
    "text": (pl.String, TEXTS),
    "word": (pl.String, TEXTS[:5]),
    "flag": (pl.Boolean, [True, False]),
    "other": (pl.Boolean, [True, False]),
    "day": (pl.Date, [it.date() for it in MOMENTS + FAR]),
    "moment": (pl.Datetime("us"), MOMENTS + FAR),
    "fine": (pl.Datetime("ns"), MOMENTS),
    "instant": (pl.Datetime("us", "UTC"), [it.replace(tzinfo=dt.UTC) for it in MOMENTS]),
    "tags": (pl.List(pl.String), [[], ["a"], ["a", "b"], [None], ["A", None, ""]]),
    "scores": (pl.List(pl.Float64), [[], [NAN], [-0.0, None], [0.1, 1.0]]),
}
NUMBERS = ["int", "small", "unsigned", "double", "real", "cents", "wide", "huge"]
TIMES = ["day", "moment", "fine", "instant"]
KINDS = [NUMBERS, NUMBERS, TIMES, ["text", "word"], ["flag", "other"]]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
COMPARISONS += [pl.Expr.eq_missing, pl.Expr.ne_missing]
PARTS = ["year", "iso_year", "quarter", "month", "week", "day", "weekday", "ordinal_day"]
PARTS += ["hour", "minute", "second", "millisecond"]
PATTERNS = ["a", "^a", "b$", "a.b", r"a\.b", "(?i)k|^i", "[a-c]{2}", "[^a]", r"\d", r"^\w$", "("]
PATTERNS += ["^(?:a|é)+$", "", "[a&&b]", r"\\", "^.$"]


@pytest.fixture(scope="module")
def frame():
    rng, rows = Random(1), 400
    columns = [
        pl.Series(name, rng.choices([*values, None], k=rows), dtype=dtype)
        for name, (dtype, values) in COLUMNS.items()
    ]
    nanos = pl.Series(rng.choices([0, 0, 1, 999], k=rows), dtype=pl.Duration("ns"))
    return pl.DataFrame(columns).with_columns(col("fine") + nanos, id=pl.int_range(rows))


@pytest.fixture(scope="module")
def index(frame):
    index = bitsift.index(frame)
    # The session's zone must not reach the frame's filters.
    index.sql("SET TimeZone = 'Asia/Kolkata'")
    return index


def value(rng, names):
    return rng.choice(COLUMNS[rng.choice(names)][1])


def single_test(rng):
    kind = rng.choice(KINDS)
    name = rng.choice(kind)
    column, compare = col(name), rng.choice(COMPARISONS)
    like = [name] if rng.random() < 0.5 else kind
    text = rng.choice([col("text"), col("text"), col("text").str.to_lowercase()])
    time = col(rng.choice(TIMES))
    some = [rng.choice([None, *[value(rng, [name])] * 5]) for _ in range(rng.randrange(5))]
    closed = rng.choice(["both", "left", "right", "none"])
    choices = [
        lambda: compare(column, value(rng, like)),
        lambda: compare(column, value(rng, like)),
        lambda: compare(pl.lit(value(rng, like)), column),
        lambda: compare(column, col(rng.choice(kind))),
        lambda: column.is_between(pl.lit(value(rng, like)), pl.lit(value(rng, like)), closed),
        lambda: column.is_in(some, nulls_equal=rng.random() < 0.5),
        lambda: column.is_in(
            pl.Series(some, dtype=COLUMNS[name][0]).implode(), nulls_equal=rng.random() < 0.5
        ),
        lambda: rng.choice([pl.Expr.is_null, pl.Expr.is_not_null])(col(rng.choice(list(COLUMNS)))),
        lambda: compare(column.fill_null(value(rng, [name])), value(rng, [name])),
        lambda: col(rng.choice(["flag", "other"])),
        lambda: getattr(
            col(rng.choice(["double", "real"])),
            rng.choice(["is_nan", "is_not_nan", "is_finite", "is_infinite"]),
        )(),
        lambda: compare(col("int") % rng.choice([2, 7, -3, 0]), rng.choice([0, 1, -1])),
        lambda: compare(col("int") + 1, value(rng, ["int"])),
        lambda: compare(
            col(rng.choice(NUMBERS)).cast(
                rng.choice([pl.Float64, pl.Float32, pl.Int8, pl.Int64, pl.Decimal(38, 2)]),
                strict=False,
            ),
            value(rng, NUMBERS),
        ),
        lambda: rng.choice([text.str.starts_with, text.str.ends_with])(rng.choice(TEXTS)),
        lambda: text.str.contains(rng.choice(TEXTS), literal=True),
        lambda: text.str.contains(rng.choice(PATTERNS), strict=False),
        lambda: text.str.contains_any(rng.sample(TEXTS, 2)),
        lambda: rng.choice([compare(text, rng.choice(TEXTS)), text.is_in(rng.sample(TEXTS, 2))]),
        lambda: compare(rng.choice([text.str.len_chars, text.str.len_bytes])(), rng.randrange(4)),
        lambda: compare(getattr(time.dt, rng.choice(PARTS))(), rng.choice([0, 1, 7, 30, 2024])),
        lambda: getattr(time.dt, rng.choice(PARTS))().is_in([1, 12, 23, 53, 59, 60, 2020]),
        lambda: compare(
            rng.choice([time.dt.date(), time.cast(pl.Date, strict=False)]), value(rng, ["day"])
        ),
        lambda: compare(
            time.dt.truncate(rng.choice(["1y", "1q", "1mo", "1w", "1d", "1h", "1m", "1s", "2d"])),
            rng.choice([time, value(rng, TIMES)]),
        ),
        lambda: compare(time, pl.lit(value(rng, TIMES)) - pl.duration(days=1)),
        lambda: compare(col("instant").dt.convert_time_zone("Europe/Oslo").dt.hour(), 3),
        lambda: col("tags").list.contains(rng.choice(["a", "", None])),
        lambda: col("scores").list.contains(value(rng, ["double"])),
        lambda: pl.lit("a").is_in(col("tags"), nulls_equal=rng.random() < 0.5),
        lambda: compare(col("tags").list.len(), rng.randrange(3)),
    ]
    return rng.choice(choices)()


def polars_filter(rng, depth):
    if depth == 0:
        return single_test(rng)
    a, b, c = (polars_filter(rng, rng.randrange(depth)) for _ in range(3))
    choices = [a & b, a | b, a & b, a | b, a ^ b, ~a, ~a, a.is_null(), a.fill_null(True)]
    choices += [pl.all_horizontal(a, b, c), pl.any_horizontal(a, b, c), a.eq_missing(b)]
    return rng.choice([*choices, pl.when(a).then(b).otherwise(c)])


def test_the_frame_is_the_same(frame, index):
    assert index.lazy().collect_schema() == frame.schema
    assert index.lazy().collect().equals(frame)


@pytest.mark.parametrize("seed", range(3))
def test_polars_filters(frame, index, seed, caplog):
    caplog.set_level(logging.DEBUG, "bitsift.lazy")
    rng, lazy, tried, pushed, whole = Random(seed), index.lazy(), 0, 0, 0
    while tried < 300:
        try:
            predicate = polars_filter(rng, rng.randrange(3))
            expected = frame.filter(predicate)["id"].to_list()
        except (pl.exceptions.PolarsError, TypeError, OverflowError):
            continue  # Polars has no such comparison.
        caplog.clear()
        found = lazy.filter(predicate).select("id").collect()["id"].to_list()
        assert found == expected, (str(predicate), caplog.messages)
        statement = "".join(caplog.messages)
        tried += 1
        pushed += " WHERE " in statement
        whole += statement.startswith('SELECT "id" FROM "t" WHERE ')
    # Some of the tests above are there because they must be left to Polars.
    assert pushed > 0.6 * tried and whole > 0.5 * tried, (pushed, whole)


def sql_constant(rng, name):
    it = value(rng, [name])
    if name in ("double", "real"):
        return f"'{it}'::{name}" if name == "double" or abs(it) != 1e308 else "1"
    if name in NUMBERS or isinstance(it, bool):
        return str(it)
    return "'" + str(it).replace("'", "''").replace("\0", "") + "'"


def duckdb_filter(rng, depth):
    if depth > 0:
        a, b = (duckdb_filter(rng, rng.randrange(depth)) for _ in range(2))
        return rng.choice([f"({a} AND {b})", f"({a} AND {b})", f"({a} OR {b})", f"(NOT {a})"])
    name = rng.choice([it for it in COLUMNS if it not in ("tags", "scores")])
    a, b, c = (sql_constant(rng, name) for _ in range(3))
    tests = [f"{op} {a}" for op in ("=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM")]
    tests += [f"BETWEEN {a} AND {b}", f"IN ({a}, {b}, {c})", f"NOT IN ({a}, {b})"]
    tests += [f"IN ({a}, NULL)", "IS NULL", "IS NOT NULL"]
    return f'("{name}" {rng.choice(tests)})'


def test_duckdb_filters(frame, index, caplog):
    caplog.set_level(logging.DEBUG, "bitsift.lazy")
    rng, db, tried, pushed = Random(1), duckdb.connect(), 200, 0
    db.register("frame", frame)
    db.register("lazy", index.lazy())
    db.sql("CREATE TABLE own AS FROM frame")
    for _ in range(tried):
        where = duckdb_filter(rng, rng.randrange(3))
        caplog.clear()
        found, expected = (
            db.sql(f"SELECT id FROM {table} WHERE {where} ORDER BY id").fetchall()
            for table in ("lazy", "own")
        )
        assert found == expected, (where, caplog.messages)
        pushed += " WHERE " in "".join(caplog.messages)
    assert pushed > 0.5 * tried, pushed
