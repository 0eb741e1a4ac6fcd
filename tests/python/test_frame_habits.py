"""What pandas and Polars do to types is not held against the table."""

from contextlib import suppress

import bitsift
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


@pytest.mark.parametrize("later", [pd.DataFrame({"s": [np.nan]}), pa.table({"s": [1.5]})])
@pytest.mark.parametrize("is_inserted", [False, True])
def test_the_text_na_stays(later, is_inserted, tmp_path, recwarn):
    if is_inserted:
        (tmp_path / "a.csv").write_text("id,s\n1,\n")
        index = bitsift.index("a.csv", "t.sift")
        index.sql("INSERT INTO t VALUES (2, 'NA')")
    else:
        index = bitsift.index(pd.DataFrame({"s": ["NA"]}), "t.sift")
    with suppress(bitsift.Error):
        index.append(later)
    assert index.count("s = 'NA'") == 1


def test_missing_values_widen_no_column():
    first = pd.DataFrame({"id": [1, 2], "n": [2**53 + 1, 5], "code": ["1", "x"], "ok": [True] * 2})
    index = bitsift.index(first, "t.sift")
    types = index.columns
    later = pd.DataFrame({"id": [2.0, 3.0], "n": [7, None], "code": [1, None], "ok": [np.nan] * 2})
    index.append(later, key="id")
    assert index.columns == types
    rows = [(1, 2**53 + 1, "1", True), (2, 7, "1", None), (3, None, None, None)]
    assert index.sql("FROM t ORDER BY id").fetchall() == rows
    assert index.count("code IN ?", [["1", np.nan]]) == 2


def test_an_index_of_dates_is_data():
    frame = pd.DataFrame({"v": [1, 2]}, index=pd.date_range("2020", periods=2))
    assert bitsift.index(frame).sql("FROM t").df()["index"].tolist() == frame.index.tolist()
    assert list(bitsift.index(frame.reset_index(drop=True)[::-1]).columns) == ["v"]


@pytest.mark.parametrize("make", [pd.DataFrame, pa.table, pl.from_pandas])
def test_a_zone_is_told_of(make):
    frame = pd.DataFrame({"at": pd.date_range("2020", periods=2, tz="Asia/Tokyo")})
    with pytest.warns(bitsift.Notice, match="not the zone Asia/Tokyo"):
        bitsift.index(make(frame))


def test_an_order_of_categories_is_told_of():
    levels = ["low", "high"]
    ordered = pd.DataFrame({"p": pd.Categorical(levels, levels, ordered=True)})
    for frame in (ordered, pl.DataFrame({"p": pl.Series(levels, dtype=pl.Enum(levels))})):
        with pytest.warns(bitsift.Notice, match="order of its categories"):
            bitsift.index(frame)
