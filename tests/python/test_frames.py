"""Frames and streams mean what their Parquet files do, however their batches are cut and coded."""

import datetime as dt
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import warnings
from decimal import Decimal
from itertools import count, pairwise
from pathlib import Path

import bitsift
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

NUMBERS = pa.schema([("n", pa.int64())])


def sample(rows, seed=1):
    chance = random.Random(seed)

    def column(make, kind=None):
        return pa.array([None if chance.random() < 0.2 else make() for _ in range(rows)], kind)

    def word():
        return chance.choice(["", "a", "é", "NA", "x, y", "a text of over twelve bytes"])

    def number():
        return chance.randrange(-99, 99)

    record = pa.struct({"n": pa.int16(), "in": pa.struct({"words": pa.list_(pa.string())})})
    return pa.table(
        {
            "id": pa.array(range(rows), pa.int64()),
            "word": column(word, pa.string()),
            "bytes": column(lambda: word().encode(), pa.binary()),
            "ratio": column(lambda: number() / 4, pa.float32()),
            "price": column(lambda: Decimal(number()) / 100, pa.decimal128(6, 2)),
            "day": column(lambda: dt.date(1970, 1, 1) + dt.timedelta(number()), pa.date32()),
            "moment": column(number, pa.timestamp("ms")),
            "words": column(lambda: [word() for _ in range(number() % 3)], pa.list_(pa.string())),
            "record": column(lambda: {"n": number(), "in": {"words": [word()]}}, record),
        }
    )


def recoded(table, code):
    """Cut into uneven batches, some empty, whose columns are each coded by themselves."""
    cuts = pairwise([0, 0, 1, 9, 9, len(table) // 2, len(table)])
    parts = [table.slice(start, end - start) for start, end in cuts]
    return pa.concat_tables(
        pa.table([code(it.combine_chunks()) for it in part.columns], table.column_names)
        for part in parts
    )


def cast(kinds):
    return lambda array: array.cast(kinds.get(array.type, array.type))


def flat(code):
    return lambda array: array if pa.types.is_nested(array.type) else code(array)


CODINGS = {
    "plain": lambda it: it,
    "sliced": lambda it: pa.concat_arrays([it[:3], it, it])[len(it[:3]) :][: len(it)],
    "views": cast({pa.string(): pa.string_view(), pa.binary(): pa.binary_view()}),
    "large": cast(
        {
            pa.string(): pa.large_string(),
            pa.binary(): pa.large_binary(),
            pa.list_(pa.string()): pa.large_list(pa.large_string()),
            pa.decimal128(6, 2): pa.decimal256(6, 2),
            pa.date32(): pa.date64(),
        }
    ),
    "small": cast({pa.decimal128(6, 2): pa.decimal32(6, 2)}),
    "dictionaries": flat(pc.dictionary_encode),
    "runs": flat(pc.run_end_encode),
}


def content(index):
    return index.columns, index.sql("FROM t").rows()


def as_file(table):
    with pa.ipc.new_stream("t.arrows", table.schema) as file:
        file.write_table(table)
    return "t.arrows"


def as_parquet(table):
    pq.write_table(table, "t.parquet")
    return "t.parquet"


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("hand_over", [lambda it: it, pa.Table.to_reader, as_file])
def test_built_and_appended_as_from_parquet(coding, hand_over):
    first, second = sample(200), sample(100, seed=2)
    options = {"types": {"id": "double"}, "tags": {"word": ","}, "sort_by": ["day"]}
    found = []
    for path, source in [
        ("file.sift", as_parquet),
        ("frame.sift", lambda it: hand_over(recoded(it, CODINGS[coding]))),
    ]:
        index = bitsift.index(source(first), path, **options)
        steps = [content(index), index.append(source(second)), content(index)]
        steps += [index.append(source(first), key="id"), content(index)]
        fields = index.sql('SELECT record.n, record."in".words FROM t').rows()
        found.append([*steps, fields, index.info()["columns"]])
    assert found[0] == found[1]


@pytest.mark.parametrize("make", [pl.from_arrow, duckdb.from_arrow, lambda it: it.to_batches()[0]])
def test_the_rows_are_those_that_duckdb_sees(make):
    table = sample(300)
    query = 'SELECT id, word, ratio, price, day, moment, words, record.n, record."in".words FROM t'
    expected = duckdb.from_arrow(table).query("t", query).fetchall()
    assert bitsift.index(make(table)).sql(query).rows() == expected


def test_a_polars_frame_is_read_chunk_by_chunk():
    frame = pl.DataFrame({"n": range(50_000)}).with_columns(word=pl.col("n").cast(pl.String))
    frame = pl.concat([frame[:20_000], frame[20_000:]], rechunk=False)
    assert bitsift.index(frame).count("n = rowid AND word = n::text") == 50_000
    assert frame.n_chunks() == 2


def test_odd_names_and_no_rows():
    named = pa.table([[1], [2], [3], [4], [5]], ["a", "A", "", "a", "a.b"])
    for table in (named, sample(0)):
        expected = content(bitsift.index(as_parquet(table)))
        assert content(bitsift.index(table)) == expected
        assert content(bitsift.index(table.to_reader())) == expected
    with pytest.raises(bitsift.Error, match="^the data frame: it has no columns"):
        bitsift.index(pa.table({}))


def test_dicts_of_columns_and_of_rows():
    rows = [(1, None), (2, "x")]
    assert bitsift.index({"n": [1, 2], "w": [None, "x"]}).sql("FROM t").rows() == rows
    assert bitsift.index([{"n": 1}, {"n": 2, "w": "x"}]).sql("FROM t").rows() == rows


def test_a_null_row_is_null_in_columns_of_any_coding():
    runs = pa.RunEndEncodedArray.from_arrays([4], ["a"])
    others = [[True] * 4, [[1]] * 4, [{"x": 1}] * 4]
    columns = [pa.nulls(4), runs, *map(pa.array, others)]
    records = pa.StructArray.from_arrays(
        columns, "abcde", mask=pa.array([False, False, True, False])
    )
    row = (None, "a", True, [1], '{"x":1}', 1)
    found = bitsift.index(pa.chunked_array([records[1:]])).sql("SELECT *, e.x FROM t").rows()
    assert found == [row, (None,) * 6, row]


def test_a_null_struct_hides_its_lists():
    lists = pa.array([["shown"], ["hidden"]])
    records = pa.StructArray.from_arrays([lists], ["words"], mask=pa.array([False, True]))
    bitsift.index(pa.table({"record": records}), "t.sift")
    stored = b"".join(it.read_bytes() for it in Path("t.sift").iterdir())
    assert b"shown" in stored and b"hidden" not in stored


def test_unsound_arrays_are_refused():
    text = pa.array([b"\xff"]).view(pa.string())
    for array in (text, pa.ListArray.from_arrays([0, 1], text)):
        with pytest.raises(bitsift.Error, match="column odd has text that is not UTF-8"):
            bitsift.index(pa.table({"odd": array}))
    with pytest.raises(bitsift.Error, match="out of bounds"):
        bitsift.index(pa.table({"odd": pa.DictionaryArray.from_arrays([7], ["a"], safe=False)}))
    with pytest.raises(bitsift.Error, match="column odd has dates"):
        bitsift.index(pa.table({"odd": pa.array([86_400_000 << 32], pa.date64())}))
    with pytest.raises(bitsift.Error, match="other columns or types than the schema"):
        bitsift.index(pa.RecordBatchReader.from_batches(NUMBERS, [pa.record_batch({"n": ["a"]})]))


@pytest.mark.parametrize("make", [pd.DataFrame, lambda it: pa.table(it).to_reader(2)])
def test_an_append_knows_repeats_and_widens(make):
    index = bitsift.index(make({"n": range(5)}), "t.sift")
    with pytest.raises(bitsift.Error, match="^the [a-zA-Z ]+: its first 5 .* an earlier input"):
        index.append(make({"n": range(7)}))
    assert index.append(make({"n": range(7)}), resume=True) == 2
    assert index.append(make({"n": range(7)}), force=True) == 7
    with pytest.raises(bitsift.Error, match="^the [a-zA-Z ]+: row 3 has NULL in the key column n"):
        index.append(make({"n": [1, 2, None]}), key=["n"])
    with pytest.warns(bitsift.Notice, match='is now text, because the [a-zA-Z ]+ has "many"'):
        assert index.append(make({"n": ["7", "8", "many"]})) == 3
    assert index.columns == {"n": "text"} and len(index) == 17


def numbers(values):
    return pa.RecordBatchReader.from_batches(NUMBERS, (pa.record_batch({"n": [n]}) for n in values))


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_a_streams_exception_is_passed_on_and_nothing_changes(error):
    def failing():
        yield from (7, 8)
        raise error

    index = bitsift.index(numbers([1]), "t.sift")
    for call in (index.append, lambda it: bitsift.index(it, "t.sift", force=True)):
        with pytest.raises(type(error)) as raised:
            call(numbers(failing()))
        assert raised.value is error and index.sql("FROM t").rows() == [(1,)]


def test_a_failure_inside_another_librarys_stream_is_no_end():
    relation = duckdb.sql("SELECT if(range < 2e6, range, error('late')) AS n FROM range(3000000)")
    with pytest.raises(bitsift.Error, match="late"):
        bitsift.index(relation, "t.sift")
    assert not Path("t.sift").exists()


def test_a_stream_is_pulled_by_its_own_thread_and_may_use_the_index():
    database = sqlite3.connect(":memory:")
    index = bitsift.index(numbers(n for (n,) in database.execute("VALUES (1), (2)")), "t.sift")
    index.append(numbers(index.count() + n for n in (10, 20)))
    assert index.sql("FROM t").rows() == [(1,), (2,), (12,), (22,)]
    database.close()


def test_a_result_streams_into_its_own_index():
    index = bitsift.index(numbers([1, 2]), "t.sift")
    assert index.append(index.stream("SELECT n + 2 AS n FROM t")) == 2
    copy = bitsift.index(index.stream("SELECT -n FROM t"))
    assert copy.sql("FROM t").rows() == [(-1,), (-2,), (-3,), (-4,)]


def test_a_stream_is_not_spent_on_a_call_that_cannot_start():
    bitsift.index(numbers([1]), "t.sift")
    stream = numbers([2, 3])
    with pytest.raises(FileExistsError):
        bitsift.index(stream, "t.sift")
    with pytest.raises(bitsift.Error, match="absent"):
        bitsift.index(stream, sort_by="absent")
    assert bitsift.index(stream).sql("FROM t").rows() == [(2,), (3,)]


def test_ctrl_c_stops_a_stream_that_would_never_end():
    pulled = threading.Event()

    def endless():
        for n in count():
            pulled.set()
            yield n

    def press():
        pulled.wait()
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt):
        bitsift.index(numbers(endless()), "t.sift")
    assert not Path("t.sift").exists() and bitsift.index(numbers([1])).count() == 1


LARGE = """
import bitsift, pyarrow as pa

def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10

def stream(start):
    texts = lambda n: pa.array([str(n) * 10_000] * 100)
    batches = (pa.record_batch({"text": texts(n)}) for n in range(start, start + 100))
    return pa.RecordBatchReader.from_batches(pa.schema({"text": pa.string()}), batches)

next(stream(100))
before = peak()
index = bitsift.index(stream(100), "t.sift", memory="64M")
index.append(stream(200), memory="64M")
coded = pa.DictionaryArray.from_arrays([0] * 300, ["x" * 10**6])
index.append(pa.table({"text": coded}), memory="64M")
print(len(index), peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_streams_and_dictionaries_of_300_mb_keep_to_the_budget():
    rows, megabytes = map(int, subprocess.check_output([sys.executable, "-c", LARGE]).split())
    assert rows == 20_300 and megabytes < 100


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("a\n1\n?\n", {"nulls": ["?"]}, [(1,), (None,)]),
        ("a\n1\n", {"types": {"a": "text"}}, [("1",)]),
        ("a\nx/y\n", {"tags": {"a": "/"}}, [(["x", "y"],)]),
        ("a\n2\n1\n", {"sort_by": "a"}, [(1,), (2,)]),
        ("a:b\n1:2\n", {"delimiter": ":"}, [(1, 2)]),
        ("a\nb\n", {"header": False}, [("a",), ("b",)]),
        ("1,2\n3,4\n", {"header": True}, [(3, 4)]),
        ('a,b\n"x^"y",1\n', {"escape": "^"}, [('x"y', 1)]),
        ("a\nb\nc\n", {"skip": 1}, [("c",)]),
        ("a\nb\nc\n", {"skip_footer": 1}, [("b",)]),
        ("a\n!b\nc\n", {"comment": "!"}, [("c",)]),
        ("x=1\n", {"pattern": r"(?P<k>\w)=(?P<v>\d)"}, [("x", 1)]),
        ("a,b\n1,2\n3,4,5\n6,7\n", {"skip_bad_lines": True}, [(1, 2), (6, 7)]),
        ("a\né\n", {"encoding": "windows-1252"}, [("Ã©",)]),
        ("a\n03/04/2025\n", {"date_order": "mdy"}, [(dt.date(2025, 3, 4),)]),
        ("a;b\n1,250;1\n", {"decimal": ","}, [(Decimal("1.25"), 1)]),
    ],
)
def test_the_commands_options_are_keywords(text, options, rows):
    Path("t.csv").write_text(text, encoding="utf-8")
    with warnings.catch_warnings(action="ignore", category=bitsift.Notice):
        assert bitsift.index("t.csv", **options).sql("FROM t").rows() == rows


def test_no_option_of_the_command_is_missing(command):
    listed = command("index", "--help") + command("append", "--help")
    flags = {word[2:] for line in listed.splitlines() for word in line.split()[:1] if "--" in word}
    named = {flag.removeprefix("no-").replace("-", "_") for flag in flags}
    keywords = {*bitsift._index.Options.__optional_keys__, "key", "resume"}
    assert {it for it in named if not {it, it + "s"} & keywords} == {"threads"}
