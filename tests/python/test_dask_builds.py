"""On worker processes of their own, a build gives the index that one process does."""

import gzip
import json
import os
import random
import signal
import warnings
import zipfile
from pathlib import Path

import bitsift
import bitsift.dask
import dask.dataframe as dd
import distributed
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::bitsift.Notice")
ROWS = 3000


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options) as client:
        yield client


@pytest.fixture
def frame():
    rng = random.Random(1)
    notes = ["plain", 'two\nlines, "quoted"', "7,8\n9,10\n11,12\n13", None]
    return pd.DataFrame(
        {
            "id": range(ROWS),
            "n": [rng.randrange(50) for _ in range(ROWS)],
            "note": rng.choices(notes, k=ROWS),
        }
    )


def told(build, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        index = build(*arguments, **options)
    return index, [str(it.message) for it in caught if it.category is bitsift.Notice]


def segments(index):
    return index._inner.shape()[1]


def build_alike(source, blocksize, **options):
    alone, notices = told(bitsift.index, source, "alone.sift", **options)
    shared, own = told(bitsift.dask.index, source, "shared.sift", blocksize=blocksize, **options)
    shared.verify()
    assert list(shared.columns.items()) == list(alone.columns.items())
    assert shared.sql("FROM t").rows() == alone.sql("FROM t").rows()
    assert [it.replace(f"{Path.cwd()}/", "") for it in own] == notices
    assert not list(Path().glob(".*"))
    return shared


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.json", "a.parquet"])
def test_a_large_file_is_several_tasks(client, frame, name):
    rows = "row_group_size 2048" if name == "a.parquet" else None
    options = {"a.tsv": "delimiter '\t'", "a.json": "array true"}.get(name, rows)
    copies = "FROM frame, range(3) ORDER BY range, id"
    duckdb.sql(f"COPY ({copies}) TO '{name}' {f'({options})' if options else ''}")
    index = build_alike(name, "8K")
    assert segments(index) > 3
    assert index.sql("FROM t").rows() == duckdb.sql(f"FROM '{name}'").fetchall()
    with pytest.raises(bitsift.Error, match="already taken in"):
        index.append(name)
    duckdb.sql(f"COPY (FROM '{name}' UNION ALL VALUES (-1, 0, 'new', 3)) TO 'grown.csv'")
    assert index.append("grown.csv", resume=True) == 1


def test_what_cannot_be_cut_is_one_task(client, frame):
    text = frame.to_csv(index=False)
    Path("data").mkdir()
    Path("data/a.csv.gz").write_bytes(gzip.compress(text.encode()))
    Path("data/b.csv").write_text(text, encoding="utf-16")
    pyarrow.feather.write_feather(frame, "data/c.arrow")
    with zipfile.ZipFile("data/d.csv.zip", "w") as archive:
        archive.writestr("1.csv", text)
        archive.writestr("2.csv", "id,more\n0.5,x\n")
    assert segments(build_alike("data", "2K")) == 4


def test_small_files_make_few_segments(client, monkeypatch):
    """Folders above the one that is named give no columns."""
    Path("above=1").mkdir()
    monkeypatch.chdir("above=1")
    for at in range(60):
        (folder := Path(f"events/day=2025-03-{at // 10 + 1:02}")).mkdir(parents=True, exist_ok=True)
        row = {"id": at, "http": {"status": 200 + at % 2}, "tags": f"a|t{at % 3}"}
        (folder / f"{at:02}.jsonl").write_text(json.dumps(row) + "\n")
    index = build_alike("events", None, tags={"tags": None}, sort_by=["http.status"])
    assert segments(index) == 1 and list(index.columns) == ["id", "http", "tags", "day"]
    query = "SELECT count(*) FROM events WHERE http.status = 201 AND list_contains(tags, 't0')"
    assert index.sql(query).rows() == [(10,)]


def test_every_worker_has_a_part(client):
    pq.write_table(pa.table({"id": range(140_000)}), "a.parquet", row_group_size=35_000)
    index = bitsift.dask.index("a.parquet", "t.sift")
    assert segments(index) == 2 and index.count("id = rowid") == 140_000


def test_a_fault_names_its_place_and_leaves_nothing(client):
    rows = [f"{at},{at}" for at in range(9000)]
    rows[5000] = "1,2,3"
    Path("a.csv").write_text("\n".join(["a,b", *rows]))
    with pytest.raises(bitsift.Error, match="a.csv, line 5002: this row has 3 fields"):
        bitsift.dask.index("a.csv", "t.sift", blocksize="8K")
    values = ["x" if at == 5000 else str(at) for at in range(9000)]
    pq.write_table(pa.table({"a": values}), "a.parquet", row_group_size=500)
    with pytest.raises(bitsift.Error, match="row 5001 of column a"):
        bitsift.dask.index("a.parquet", "t.sift", blocksize="2K", types={"a": "bigint"})
    with pytest.raises(ValueError, match="blocksize"):
        bitsift.dask.index("a.csv", "t.sift", blocksize=0)
    with pytest.raises(bitsift.Error, match="pipe"):
        bitsift.dask.index("-", "t.sift")
    assert sorted(os.listdir()) == ["a.csv", "a.parquet"]


class KillOnce(distributed.WorkerPlugin):
    """Kills a worker that has done a task of each kind, before it can tell of that."""

    def __init__(self, kinds, marks):
        self.kinds, self.marks = kinds, marks

    def transition(self, key, start, finish, **_):
        for kind in self.kinds:
            if kind in str(key) and finish == "memory":
                try:
                    (self.marks / kind).mkdir()
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kinds", [["_survey", "_scan", "_write"], ["_spool", "_write"]])
def test_killed_workers_change_nothing(client, frame, kinds):
    (marks := Path("marks").absolute()).mkdir()
    frame.to_csv("a.csv", index=False)
    is_frame = "_spool" in kinds
    client.wait_for_workers(2)
    client.register_plugin(KillOnce(kinds, marks), name="killer")
    try:
        source = dd.from_pandas(frame, npartitions=7) if is_frame else "a.csv"
        index = bitsift.dask.index(source, "t.sift", blocksize="8K")
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin("killer")
    assert sorted(os.listdir(marks)) == sorted(kinds)
    assert index.sql("FROM t").rows() == duckdb.sql("FROM 'a.csv'").fetchall()
    assert sorted(os.listdir()) == ["a.csv", "marks", "t.sift"]
    assert len(list(Path("t.sift").glob("*.segment"))) == segments(index)
    with pytest.raises(bitsift.Error, match="already taken in"):
        index.append(frame)


def test_partitions_share_a_segment(client, frame):
    index = bitsift.dask.index(dd.from_pandas(frame, npartitions=20), "t.sift", sort_by=["n"])
    alone = bitsift.index(frame, sort_by=["n"])
    assert segments(index) == 1 and index.columns == alone.columns
    assert index.sql("FROM t").rows() == alone.sql("FROM t").rows()


def test_the_keys_of_one_file_are_shuffled_in_slices(client):
    rng = random.Random(3)
    for name in "ab":
        keys = (f"{rng.randrange(50_000)}\t{'é' * 20}\n" for _ in range(60_000))
        Path(name).write_text("".join(keys))
    for job in ("top", "uniq", "intersect"):
        assert getattr(bitsift.dask, job)(["a", "b"], memory="64M") == getattr(bitsift, job)(
            ["a", "b"]
        )
    left = client.run(lambda dask_worker: list(Path(dask_worker.local_directory).glob("*bitsift*")))
    assert not any(left.values())
