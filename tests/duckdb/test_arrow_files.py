"""Arrow's files and streams, against the same tables as Parquet."""

import datetime as dt
import gzip
import io
import random
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from formats import MIB, printed, refusal, rows, run

WORDS = ["a", None, "a text of over twelve bytes"]
PLAIN = {
    "n": pa.array([1, None, 2**64 - 1], pa.uint64()),
    "word": pa.array(WORDS),
    "price": pa.array([Decimal("1.50"), None, Decimal("-2.25")]),
    "at": pa.array([dt.datetime(2025, 3, 24, 15, 6, 7), None, None], pa.timestamp("ms", "UTC")),
    "tags": pa.array([["x", None], None, []]),
    "record": pa.array([{"a": 1, "b": ["y"]}, None, {"a": None, "b": None}]),
}
TABLE = pa.table(
    PLAIN
    | {
        "at": PLAIN["at"].cast(pa.timestamp("s", "UTC")),
        "tags": PLAIN["tags"].cast(pa.large_list(pa.large_string())),
        "coded": pa.array(WORDS).dictionary_encode(),
        "view": pa.array(WORDS, pa.string_view()),
        "runs": pa.RunEndEncodedArray.from_arrays([1, 2, 3], WORDS),
    }
)


def written(table, new=pa.ipc.new_file, **options):
    with new(sink := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as out:
        out.write_table(table, max_chunksize=None if len(table) > 3 else 2)
    return sink.getvalue()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    table = pa.table(PLAIN | dict.fromkeys(["coded", "view", "runs"], WORDS))
    pyarrow.parquet.write_table(table, file := tmp_path_factory.mktemp("arrow") / "t.parquet")
    return rows(file)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_a_table_is_read_as_from_parquet(tmp_path, expected, new, compression):
    (tmp_path / "x.feather").write_bytes(content := written(TABLE, new, compression=compression))
    assert rows(tmp_path, sql="FROM x") == rows("-", input=gzip.compress(content)) == expected
    assert "--column" in refusal("uniq", input=content)
    assert printed("uniq", "--column", "coded", input=content) == f"a\n{WORDS[2]}\n"


def test_other_writers_and_empty_tables(tmp_path, expected):
    frame = pl.DataFrame({"word": WORDS}, schema={"word": pl.Categorical})
    frame.lazy().sink_ipc(file := tmp_path / "t.arrow")
    assert printed("uniq", file, "--column", "word") == f"a\n{WORDS[2]}\n"
    file.write_bytes(written(TABLE, pa.ipc.new_stream, use_legacy_format=True))
    assert rows(file) == expected
    file.write_bytes(written(TABLE.slice(0, 0)))
    assert rows(file) == expected[:1]


@pytest.mark.parametrize("deltas", [False, True])
def test_a_stream_may_change_its_dictionary(deltas):
    words = [pa.array(it).dictionary_encode() for it in (["a"], ["a", "b"], ["c"])]
    table = pa.table({"word": pa.chunked_array(words)})
    content = written(table, pa.ipc.new_stream, emit_dictionary_deltas=deltas)
    assert rows("-", input=content) == [["word"], ["a"], ["a"], ["b"], ["c"]]
    assert "more follows" in refusal("count", "-", input=content * 2)


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_damage_is_never_a_panic(new):
    chance, refused = random.Random(3), 0
    for _ in range(100):
        content = bytearray(written(TABLE, new, compression=chance.choice([None, "lz4"])))
        content[chance.randrange(8, len(content))] = chance.choice([0, 1, 3, 64, 127, 255])
        status = run("count", "-", input=bytes(content), cap=500 * MIB)[2]
        assert status in (0, 1)
        refused += status
    assert refused > 10
    assert "Arrow" in refusal("count", "-", input=written(TABLE, new)[:-30])


def test_sizes_are_checked_before_anything_is_decoded():
    endless = written(pa.table({"n": pa.RunEndEncodedArray.from_arrays([2**31 - 1], [1])}))
    assert "2000 times" in refusal("count", "-", input=endless, cap=100 * MIB)
    large = written(pa.table({"n": pa.repeat(1, 10 * MIB)}), compression="zstd")
    assert "--memory" in refusal("count", "-", "--memory", "64M", input=large, cap=100 * MIB)
