import datetime as dt
import os
import pickle
import signal
import threading
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import bitsift
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

COLUMNS = {
    "n": [1, None, -(2**63)],
    "word": ["it's", "", None],
    "price": [Decimal("1.50"), None, Decimal("-0.01")],
    "ratio": [0.1, float("inf"), None],
    "day": [dt.date(1969, 12, 31), None, dt.date(2025, 3, 4)],
    "seen": [dt.datetime(1960, 1, 2, 3, 4, 5, 6), dt.datetime(2025, 1, 1), None],
    "flag": [True, False, None],
    "tags": [["a", "b"], [], None],
}
ROWS = list(zip(*COLUMNS.values(), strict=True))


@pytest.mark.parametrize(
    "make", [pa.table, pl.DataFrame, lambda it: duckdb.from_arrow(pa.table(it))]
)
def test_values_come_back_from_any_arrow_stream(make):
    result = bitsift.index(make(COLUMNS)).sql("FROM t")
    assert result.rows() == result.to_polars().rows() == ROWS
    assert duckdb.sql("FROM result").fetchall() == ROWS
    assert result.to_arrow().to_pydict() == COLUMNS


def test_pandas_with_seconds_and_categories(command):
    times = pd.to_datetime(["2025-03-04", "2025-03-05"]).astype("datetime64[s]")
    frame = pd.DataFrame({"at": times, "kind": pd.Categorical(["a", "b"])})
    index = bitsift.index(frame, "t.sift")
    assert list(index.sql("FROM t").to_pandas()["at"]) == list(times)
    assert command("count", "t.sift", "kind = 'b'") == "1\n"


def test_parameters_stay_values():
    index = bitsift.index(pa.table(COLUMNS))
    for name, values in COLUMNS.items():
        for row, value in enumerate(values):
            assert list(index.matching(f"{name} = ?", [value])) == [row] * (value is not None)
    assert index.count("word = $w /* ? */ OR word = '?'", {"w": "x' OR '1'='1"}) == 0
    assert index.sql("SELECT 'é\n', 1-?, $1 LIMIT $2", [-2, 1]).rows() == [("é\n", 3, -2)]
    for parameters in ([], [1, 2]):
        with pytest.raises(bitsift.Error, match="parameter"):
            index.count("n = ?", parameters)


def test_changes_show_in_every_handle():
    Path("a.csv").write_text("n;day\n1,5;03/04/2025\n")
    index = bitsift.index("a.csv", "t.sift", date_order="dmy", layouts={"n": "range"})
    other = pickle.loads(pickle.dumps(index))
    with pytest.warns(bitsift.Notice, match="is new|is now"):
        assert index.append(pa.table({"n": [2], "word": ["x"]})) == 1
    assert index.append("a.csv", resume=True) == 0 and len(other) == 2
    assert index.sql("DELETE FROM t WHERE month(day) = 4").rows() == [(1,)]
    index.compact()
    assert other.count() == other.info()["count"] == 1


def test_errors_are_ordinary():
    index = bitsift.index(pa.table({"n": [1]}), "t.sift")
    for error, call in [
        (FileNotFoundError, lambda: bitsift.open("none.sift")),
        (FileExistsError, lambda: bitsift.index(pa.table({"n": [1]}), "t.sift")),
        (ValueError, lambda: index.sql("SELECT m FROM t")),
        (TypeError, lambda: bitsift.index("a.csv", typo=1)),
    ]:
        with pytest.raises(error):
            call()


def test_notebooks_get_escaped_values():
    result = bitsift.index(pa.table({"<b>": ["<script>\x1b"]})).sql("FROM t")
    assert "<th>&lt;b&gt;</th>" in result._repr_html_() and "<script>" not in result._repr_html_()
    assert repr(result) == "<b>\n<script>\\x1b\n(1 row)"


def test_ctrl_c_stops_a_job_that_would_never_end():
    os.mkfifo("endless")

    def feed():
        """Runs only if the job has released the GIL."""
        with pytest.raises(BrokenPipeError), open("endless", "wb", buffering=0) as pipe:
            pipe.write(b"a\n" * 100_000)
            os.kill(os.getpid(), signal.SIGINT)
            while True:
                pipe.write(b"a\n" * 1000)

    threading.Thread(target=feed, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        bitsift.distinct("endless")
    assert bitsift.index(pa.table({"n": [1]})).count() == 1


def test_frames_lose_nothing_and_gain_nothing():
    frame = pd.DataFrame({"id": [101, 102], "took": pd.to_timedelta(["1s", "2s"]).as_unit("s")})
    frame["key"], frame["month"] = UUID(int=1), pd.Period("2024-01")
    index = bitsift.index(frame.set_index("id"), "t.sift")
    index.append(frame.astype({"took": "m8[ns]"}).iloc[[1, 0, 1]])
    assert list(index.columns) == ["id", "took", "key", "month"]
    parameters = [UUID(int=1), np.datetime64("2024-01-01", "ns"), np.True_, pd.NA]
    assert index.count("took = 2 AND key = ? AND month = ? AND ? AND ? IS NULL", parameters) == 3
    assert bitsift.index(pl.LazyFrame({"n": [None]})).sql("FROM t").rows() == [(None,)]


def test_quotes_and_empty_rows_are_options(tmp_path):
    (file := tmp_path / "sizes.csv").write_text('size,n\n"5,1\n,\n')
    table = bitsift.index(file, quotes=False, skip_empty_rows=True)
    assert table.sql("FROM t").rows() == [('"5', 1)]


def test_advice_names_keyword_arguments(tmp_path):
    file = tmp_path / "--type.csv"
    file.write_text("d\n03/04/2025\n")
    with pytest.raises(bitsift.Error, match='--type.csv.*pass date_order="dmy" or'):
        bitsift.index(file)
    with pytest.raises(bitsift.Error, match="^types=: "):
        bitsift.index(file, types={"absent": "text"})
    file.write_text("country\nZA\nNA\n")
    with pytest.warns(bitsift.Notice, match=r'nulls=\["NA"\] makes it NULL'):
        index = bitsift.index(file, tmp_path / "t.sift")
    with pytest.raises(bitsift.Error, match="resume=True passes over it, and force=True"):
        index.append(file)
