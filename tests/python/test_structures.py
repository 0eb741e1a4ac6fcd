import operator
import pickle
import random
from collections import Counter
from pathlib import Path

import bitsift
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyroaring
import pytest

FILTERS = {
    "bloom": lambda: bitsift.BloomFilter(100, 1e-6),
    "counting": lambda: bitsift.CountingBloomFilter(100, 1e-6),
    "scalable": lambda: bitsift.ScalableBloomFilter(2, 1e-6),
    "cuckoo": lambda: bitsift.CuckooFilter(2, 1e-6),
    "bitmap": bitsift.Bitmap,
}
CONTAINERS = [
    list,
    iter,
    np.array,
    pa.array,
    pl.Series,
    pd.Series,
    lambda it: pa.chunked_array([it]),
]


@pytest.mark.parametrize("kind", FILTERS)
def test_a_key_is_the_same_in_every_container_and_in_the_command(kind, command):
    for container in CONTAINERS:
        for spell in (int, str):
            made = FILTERS[kind]()
            made.update(container([spell(7), spell(2**40)]))
            assert list(made.contains(container([7, 8, 2**40]))) == [True, False, True]
    made = pickle.loads(pickle.dumps(made))
    made.save("saved")
    assert command("match", "saved", lines="7\n8\n") == "7\n"
    command("add", "saved", lines="8\n")
    loaded = type(made).load("saved")
    assert 8 in loaded and b"7" in loaded and len(loaded) == 3


def test_an_integer_of_any_width_is_its_decimal_text():
    numbers = [
        sign * 2**bits - less for bits in (0, 31, 32, 63, 64) for sign in (1, -1) for less in (0, 1)
    ]
    made = bitsift.BloomFilter(100, 1e-9)
    made.update(numbers)
    made.update(np.array([2**64 - 2], np.uint64))
    assert all(made.contains([str(number) for number in [*numbers, 2**64 - 2]]))


def test_bitmaps_are_sets():
    rng = random.Random(1)
    a, b = ({rng.randrange(1 << bits) for bits in (8, 20, 64) * 9000} for _ in range(2))
    for name in ("and_", "or_", "xor", "sub", "ior", "isub"):
        combine = getattr(operator, name)
        assert list(combine(bitsift.Bitmap(a), bitsift.Bitmap(b))) == sorted(combine(set(a), b))
    ours = bitsift.Bitmap(a)
    assert ours == a and ours[-1] == max(a) and ours & b < ours and -1 not in ours
    assert ours.union(b, [3]).difference(a) == (b | {3}) - a and ours.issuperset(a & b)
    assert set(pyroaring.BitMap64.deserialize(ours.to_bytes(portable=True))) == a


def test_what_would_be_wrong_is_refused():
    small = bitsift.BloomFilter(10)
    for error, call in [
        (bitsift.Error, lambda: small.update(range(1000))),
        (TypeError, lambda: small.update("text")),
        (TypeError, lambda: small.add(1.0)),
        (bitsift.Error, lambda: small.update(pa.array([1, None]))),
        (bitsift.Error, lambda: bitsift.Bitmap([-1])),
        (bitsift.Error, lambda: bitsift.HyperLogLog.from_bytes(small.to_bytes())),
        (KeyError, lambda: bitsift.CuckooFilter().remove("a")),
    ]:
        with pytest.raises(error):
            call()
    assert len(small) == 0


def test_sketches_words_and_networks(command):
    counts, top, distinct = bitsift.CountMin(), bitsift.TopK(1), bitsift.HyperLogLog()
    for sketch in (counts, top, distinct):
        sketch.update(pa.array(["a", "b", "a"]).dictionary_encode())
    assert ((counts | counts)["a"], top.leaders(), len(distinct)) == (4, [("a", 2, 2)], 2)
    assert "a" in pickle.loads(pickle.dumps(bitsift.FuseFilter(["a"])))

    bitsift.Words(["tea", "teal", "teal"]).save("words")
    assert command("complete", "words", "te") == "teal\ntea\n"
    assert bitsift.Words.load("words").complete("tae", 1, whole_word=True) == ["teal"]
    command("build", "networks", "-o", "nets", lines="10.0.0.0/8\tprivate\n")
    networks = bitsift.Networks.load("nets") | bitsift.Networks(["10.1.0.0/16"])
    assert networks.lookup_all(["10.2.0.1", "10.1.0.1", "x"]) == ["private", "10.1.0.0/16", None]
    assert networks.lookup("10.2.0.1:443") == "private"


def test_line_jobs():
    Path("a").write_bytes(b"x 3\ny 10\nx 3\n\xff 2\n")
    Path("b").write_text("y 10\n")
    assert bitsift.counts("a", field=1) == list(Counter(["x", "y", "x", "\udcff"]).items())
    assert bitsift.top(["a", "b"], 1) == [("x 3", 2)] and bitsift.distinct("a") == 3
    assert bitsift.intersect(["a", "b"]) == ["y 10"] and bitsift.largest("a", 1, field=2) == ["10"]
    bitsift.diff(["a", "b"], field=1, output="out", memory="64M")
    assert Path("out").read_bytes() == b"x\n\xff\n"
    assert "\udcff" in bitsift.FuseFilter(bitsift.lines("out"))
