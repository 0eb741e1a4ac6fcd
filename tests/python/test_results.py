"""Results on their way out: streams, pandas, and stopping a statement."""

import threading
from decimal import Decimal

import bitsift
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ENDLESS = "SELECT n FROM range(100000000000) AS r(n)"


def test_a_stream_has_the_rows_of_its_statement():
    table = pa.table({"n": range(200_000), "word": [f"w{n % 7}" for n in range(200_000)]})
    for source in (bitsift.index(table), bitsift.connect({"t": table})):
        reader = source.stream("FROM t WHERE n >= ?", [5])
        assert isinstance(reader, pa.RecordBatchReader)
        assert reader.read_all() == table[5:]
        assert source.stream("FROM t WHERE n < 0").read_all() == table[:0]
        assert list(map(len, source.stream("FROM t", batch_size=150_000))) == [150_000, 50_000]
        reader = source.stream("FROM t")
        assert duckdb.sql("SELECT sum(n) FROM reader").fetchall() == [(sum(range(200_000)),)]
        assert pl.DataFrame(source.stream("FROM t")).equals(pl.DataFrame(table))


def test_a_stream_knows_of_nanoseconds_in_later_rows():
    counts = [1000] * 200_000 + [1]
    times = pa.array(counts, pa.timestamp("ns"))
    table = pa.table({"ts": times, "list": pa.array([[it] for it in counts], pa.list_(times.type))})
    index = bitsift.index(table)
    assert index.stream("FROM t").read_all() == table
    assert index.lazy().collect().equals(pl.DataFrame(table))


def test_a_stream_computes_only_what_is_read():
    assert bitsift.connect().stream(ENDLESS).read_next_batch()["n"][1].as_py() == 1


def test_a_stream_keeps_its_version():
    index = bitsift.index(pa.table({"n": range(300_000)}), "t.sift")
    reader = index.stream("FROM t")
    assert index.stream("DELETE FROM t WHERE n > 5").read_all()["Count"][0].as_py() == 299_994
    index.compact()
    assert len(reader.read_all()) == 300_000


def test_an_error_in_mid_stream_is_raised():
    sql = "SELECT (CASE WHEN n < 3000000 THEN '1' ELSE 'x' END)::BIGINT FROM range(4000000) r(n)"
    with pytest.raises(bitsift.Error, match="'x'"):
        bitsift.connect().stream(sql).read_all()
    batches = bitsift.connect()._batches(sql)
    with pytest.raises(pa.ArrowException, match="'x'"):
        pa.table(batches)
    with pytest.raises(bitsift.Error, match="cut this result short"):
        batches.next_rows()


def test_interrupt_stops_what_runs_and_nothing_later():
    db, other = bitsift.connect(), bitsift.connect()
    reader, spared = db.stream(ENDLESS), other.stream(ENDLESS)
    has_ended = threading.Event()

    def interrupt():
        while not has_ended.wait(0.02):
            db.interrupt()

    (thread := threading.Thread(target=interrupt)).start()
    try:
        with pytest.raises(bitsift.Error, match="interrupted") as stopped:
            db.sql(f"SELECT sum(n % 7) FROM ({ENDLESS})")
    finally:
        has_ended.set()
        thread.join()
    assert stopped.value.sqlstate == "57014"
    with pytest.raises(bitsift.Error, match="interrupted"):
        reader.read_all()
    assert all(len(spared.read_next_batch()) for _ in range(20))
    assert db.sql("SELECT 1").rows() == [(1,)]


def test_whole_numbers_reach_pandas_exact():
    large = 2**62 + 1
    table = pa.table({"k": [1, 1, 1, 2], "n": [large, large, large, None], "m": [1, 2, 3, 4]})
    sql = "SELECT sum(m) m, max(n) n, sum(n) beyond, sum(n // 4) q, list(n) l FROM t GROUP BY k"
    frame = bitsift.index(table).sql(sql + " ORDER BY k").to_pandas()
    assert list(map(str, frame.dtypes)) == ["int64", "Int64", "object", "Int64", "object"]
    assert frame.iloc[0, :4].tolist() == [6, large, 3 * large, 3 * (large // 4)]
    assert list(frame["l"][0]) == [large] * 3
    assert (frame["m"] * 1.5).tolist() == [9, 6] and frame["beyond"][0] * 1.5 == 4.5 * large
    assert frame.iloc[1, 1:4].isna().all()


def test_decimals_reach_pandas_exact_or_as_the_nearest_floats():
    prices = [Decimal(cents) / 100 for cents in range(0, 100_000, 7)]
    result = bitsift.index(pa.table({"price": prices})).sql("FROM t")
    assert result.to_pandas()["price"].tolist() == prices
    expected = pd.DataFrame({"price": map(float, prices)})
    assert result.to_pandas(coerce_float=True).equals(expected)


def test_rows_by_slices():
    result = bitsift.connect().sql("FROM range(200000)")
    rows = [(n,) for n in range(200_000)]
    assert list(result) == rows
    for start, stop in [(0, 0), (65_000, 140_000), (-3, None), (9, 2), (199_999, 10**9)]:
        assert result.rows(start, stop) == rows[start:stop]
