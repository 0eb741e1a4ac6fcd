"""Every Arrow type, at every depth, has the values that PyArrow sees."""

import datetime as dt
import json
from decimal import Decimal
from uuid import UUID

import bitsift
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

MOMENTS = [dt.datetime(1960, 1, 2, 3, 4, 5), dt.datetime(2025, 6, 7)]
LENGTHS = [dt.timedelta(hours=-1), dt.timedelta(days=400, seconds=1)]
SINGLE = [
    (pa.null(), [None, None]),
    (pa.bool_(), [True, False]),
    (pa.bool8(), [1, 0]),
    *((kind, [-128, 127]) for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())),
    *((kind, [255, 1]) for kind in (pa.uint8(), pa.uint16(), pa.uint32())),
    (pa.uint64(), [2**64 - 1, 1]),
    *((kind, [-1.5, 0.25]) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *(
        (kind(5, 2), [Decimal("-1.50"), Decimal("999.99")])
        for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    *((kind, ["é", "x" * 20]) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *(
        (kind, [b"ab", b"cd"])
        for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))
    ),
    (pa.uuid(), [UUID(int=1).bytes, UUID(int=2**127).bytes]),
    *((kind, [it.date() for it in MOMENTS]) for kind in (pa.date32(), pa.date64())),
    *(
        (kind, [dt.time(0, 0, 1), dt.time(23, 59)])
        for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))
    ),
    *((pa.timestamp(unit), MOMENTS) for unit in ("s", "ms", "us", "ns")),
    (pa.timestamp("s", "Asia/Tokyo"), MOMENTS),
    *((pa.duration(unit), LENGTHS) for unit in ("s", "ms", "us", "ns")),
    (pa.month_day_nano_interval(), [(0, -1, 0), (0, 1, 10**9)]),
]


def second_is_null(rows):
    return pa.array([at == 1 for at in range(rows)])


def lists(kind, values):
    """As many as there are values: the second is NULL over a value, and the third is empty."""
    offsets = [0, 1, 2, 2, *range(4, len(values) + 1)]
    return kind.from_arrays(offsets, values, mask=second_is_null(len(values)))


def views(kind, values):
    rows = len(values)
    return kind.from_arrays(
        range(rows)[::-1], [1] + [2] * (rows - 1), values, mask=second_is_null(rows)
    )


ENCODINGS = ("dictionary", "runs")
NESTINGS = {
    "plain": lambda it: it,
    "dictionary": lambda it: pa.DictionaryArray.from_arrays([3, None, 1, 2, 0, 3], it),
    "runs": lambda it: pa.RunEndEncodedArray.from_arrays([2, 3, 5, 6], it[1:5]),
    "list": lambda it: lists(pa.ListArray, it),
    "large list": lambda it: lists(pa.LargeListArray, it),
    "list view": lambda it: views(pa.ListViewArray, it),
    "large list view": lambda it: views(pa.LargeListViewArray, it),
    "fixed list": lambda it: pa.FixedSizeListArray.from_arrays(it, 1, mask=second_is_null(6)),
    "struct": lambda it: pa.StructArray.from_arrays([it], ["f"], mask=second_is_null(6)),
    "map": lambda it: pa.MapArray.from_arrays([0, 2, None, 2, 3, 5, 6], list("abcdef"), it),
}


def alike(ours, theirs):
    """Whether a value of a result, perhaps from JSON text, is one of PyArrow's."""
    if ours is None or theirs is None:
        return ours is theirs
    if isinstance(theirs, list | dict):
        ours = json.loads(ours, parse_float=Decimal) if isinstance(ours, str) else ours
        if isinstance(theirs, dict):
            return ours.keys() == theirs.keys() and all(alike(ours[it], theirs[it]) for it in ours)
        return len(ours) == len(theirs) and all(map(alike, ours, theirs))
    if isinstance(theirs, pa.MonthDayNano):
        theirs = dt.timedelta(theirs.days, theirs.nanoseconds / 1e9)
    if isinstance(theirs, dt.timedelta):
        return ours == Decimal(theirs.total_seconds())
    if isinstance(theirs, dt.date | dt.time) and isinstance(ours, str):
        ours = type(theirs).fromisoformat(ours)
    if isinstance(theirs, bytes | UUID):
        theirs = theirs.decode() if isinstance(theirs, bytes) else str(theirs)
    return ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)


@pytest.mark.parametrize(("kind", "values"), SINGLE, ids=[str(kind) for kind, _ in SINGLE])
def test_every_type_at_every_depth_sliced_and_chunked(kind, values):
    storage = pa.array(
        [*values, None, *values[::-1], values[0]] * 2, getattr(kind, "storage_type", kind)
    )
    single = (kind.wrap_array(storage) if isinstance(kind, pa.BaseExtensionType) else storage)[3:9]
    columns = {}
    for outer, nest_outer in NESTINGS.items():
        for inner, nest_inner in NESTINGS.items():
            # Arrow for Rust does not tell the extension type of a dictionary's values.
            is_hidden = isinstance(kind, pa.BaseExtensionType) and "dictionary" in (outer, inner)
            if is_hidden or outer in ENCODINGS and inner in ENCODINGS:
                continue
            array = nest_outer(nest_inner(single))
            chunks = [array[1:], array[:0], array[:4], array[5:]]
            columns[f"{outer} of {inner}"] = pa.chunked_array(chunks)
    result = bitsift.index(pa.table(columns)).sql("FROM t")
    for name, ours in zip(result.columns, zip(*result.rows(), strict=True), strict=True):
        theirs = columns[name].to_pylist(maps_as_pydicts="strict")
        assert alike(list(ours), theirs), (name, ours, theirs)


def test_a_null_struct_of_a_chunked_array_is_a_row_of_nulls():
    records = pa.array([{"n": 7, "w": "a"}, None, {"n": 8, "w": "b"}])
    chunked = pa.chunked_array([records, records[1:]])
    rows = [(7, "a"), (None, None), (8, "b")]
    assert bitsift.index(chunked).sql("FROM t").rows() == rows + rows[1:]
    assert bitsift.index(pa.chunked_array([[1], [None]])).sql("FROM t").rows() == [(1,), (None,)]


@pytest.mark.parametrize(
    "make", [pa.table, pd.DataFrame, pl.DataFrame, lambda it: duckdb.from_arrow(pa.table(it))]
)
def test_lists_that_are_all_empty(make):
    index = bitsift.index(make({"tags": [[], None, []], "deep": [{"a": []}, None, {"a": [None]}]}))
    assert index.sql("FROM t").rows() == [([], '{"a":[]}'), (None, None), ([], '{"a":[null]}')]


def test_what_no_column_holds_is_refused_by_name():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
    months = pa.array([[(1, 0, 0)]], pa.list_(pa.month_day_nano_interval()))
    hundreds = pa.array([Decimal("1E2")], pa.decimal128(3, -2))
    for array in (union, months, hundreds, pa.array([{}])):
        with pytest.raises(bitsift.Error, match="column odd has"):
            bitsift.index(pa.table({"odd": array}))


def test_each_column_of_times_has_its_own_unit():
    fine, far = pa.array([1], pa.timestamp("ns")), pa.array([dt.datetime(9999, 12, 31)])
    table = pa.table({"fine": fine, "far": far, "many": pa.ListArray.from_arrays([0, 1], fine)})
    assert bitsift.index(table).sql("FROM t").to_arrow().equals(table)
