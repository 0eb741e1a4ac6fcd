"""On worker processes of their own, answers equal those of one process."""

import os
import random
import signal
from pathlib import Path

import bitsift
import bitsift.dask
import dask.dataframe as dd
import distributed
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::bitsift.Notice")
QUERIES = [
    "FROM t",
    "SELECT rowid, code FROM t WHERE n > 40 LIMIT 7 OFFSET 300",
    "SELECT id, word FROM t ORDER BY n DESC, word NULLS FIRST LIMIT 20 OFFSET 3",
    "SELECT count(*), avg(n), sum(id), min(word), count(DISTINCT word), max(late) FROM t",
    "SELECT count(*), avg(n), count(DISTINCT n) FROM t WHERE id < 0",
    "SELECT word, avg(n), count(DISTINCT n) FILTER (id % 2 = 0), sum(DISTINCT n) FROM t GROUP BY 1",
    "SELECT word, approx_count_distinct(id) FROM t GROUP BY 1",
    "SELECT id % 7 AS r, count(n) + 1 FROM t GROUP BY r HAVING sum(n) > 0 ORDER BY avg(id) LIMIT 4",
    "SELECT DISTINCT word FROM t",
    "SELECT tag, count(*) FROM t, unnest(tags) AS u(tag) GROUP BY tag ORDER BY 2 DESC, 1",
    "SELECT tags, count(*) FROM t WHERE id IN (SELECT n * 100 FROM t) GROUP BY tags",
    "SELECT median(n) FROM t",
    "SELECT 1",
]


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options) as client:
        yield client


class KillOnce(distributed.WorkerPlugin):
    """Kills the first worker that has finished a task of one kind, before it can tell of that."""

    def __init__(self, task, mark):
        self.task, self.mark = task, mark

    def transition(self, key, start, finish, **_):
        if self.task in str(key) and finish == "memory":
            try:
                os.mkdir(self.mark)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def files():
    """Only the last shows that `n` has decimals, that `code` is text, and a column `late`."""
    rng = random.Random(1)
    for part in range(6):
        rows = ["id,n,word,code,tags" + ",late" * (part == 5)]
        for id in range(1000 * part, 1000 * part + 1000):
            n, word = rng.choice(["", *range(50)]), rng.choice(["", "a", "b", "c"])
            row = f"{id},{n},{word},1.50,t{id % 3}|t{id % 5}"
            rows.append(f"{id},0.5,d,x,,2025-03-04" if part == 5 else row)
        Path(f"{part}.csv").write_text("\n".join(rows) + "\n")
    return [f"{part}.csv" for part in range(6)]


def kill_once(client, task):
    mark = Path(f"killed{task}").absolute()
    client.register_plugin(KillOnce(task, mark), name="killer")
    return mark


def test_tables_also_when_workers_die(client, files):
    alone, killed = bitsift.index(files, tags={"tags": None}), kill_once(client, "_write")
    shared = bitsift.dask.index(files, "t.sift", tags={"tags": None})
    assert killed.exists() and shared.columns == alone.columns
    shared.verify()
    killed = kill_once(client, "_query")
    for query in QUERIES:
        ours, theirs = bitsift.dask.sql("t.sift", query), alone.sql(query)
        assert (ours.rows(), ours.columns) == (theirs.rows(), theirs.columns), query
    assert killed.exists() and bitsift.dask.count(shared, "word = ?", ["d"]) == 1000
    assert shared.append(files[0], resume=True) == 0 and not list(Path().glob(".*"))


def test_a_data_frame(client):
    frame = pd.DataFrame({"n": range(100), "word": ["a", "b"] * 50})
    index = bitsift.dask.index(
        dd.from_pandas(frame.set_index("n"), npartitions=3), "t.sift", client=client
    )
    assert index.sql("FROM t").rows() == list(frame.itertuples(index=False))


def test_line_jobs_and_sketches(client):
    rng, files = random.Random(2), ["a", "b", "c"]
    for name in files:
        keys = (
            rng.choice([b"\xff", b"", b"NA\0"]) + b"%d\n" % rng.randrange(900) for _ in range(3000)
        )
        Path(name).write_bytes(b"".join(keys))
    killed = kill_once(client, "_count")
    for job in ("distinct", "top", "uniq", "intersect"):
        assert getattr(bitsift.dask, job)(files) == getattr(bitsift, job)(files)
    assert killed.exists()
    for make in (bitsift.HyperLogLog, bitsift.CountMin, lambda: bitsift.BloomFilter(5000)):
        alone = make()
        alone.update(bitsift.lines(files))
        assert bitsift.dask.sketch(files, make()).to_bytes() == alone.to_bytes()


def test_files_and_the_time_are_the_callers(client, files):
    index = bitsift.dask.index(files[:4], "t.sift")
    Path("ids.txt").write_text("1\n2500\n")
    Path("ids.csv").write_text("id\n1\n2\n3999\n")
    Path("elsewhere").mkdir()
    Path("elsewhere/ids.txt").write_text("7\n")
    home = client.run(os.getcwd).popitem()[1]
    client.run(os.chdir, Path("elsewhere").absolute())
    try:
        for condition, ids in [
            ("id IN (FROM 'ids.txt')", [1, 2500]),
            ("id IN (SELECT id FROM 'ids.csv' WHERE id NOT IN (FROM './ids.txt'))", [2, 3999]),
        ]:
            assert bitsift.dask.sql(index, f"SELECT id FROM t WHERE {condition}").rows() == list(
                zip(ids)
            )
        reader, writer = os.pipe()
        os.write(writer, b"id\n5\n")
        os.close(writer)
        assert bitsift.dask.count(index, f"id IN (SELECT id FROM '/dev/fd/{reader}')") == 1
    finally:
        client.run(os.chdir, home)
    assert len(bitsift.dask.sql(index, "SELECT DISTINCT now() FROM t")) == 1
    (row,) = bitsift.dask.sql(index, "SELECT min(now()), max(now()), now() FROM t").rows()
    assert len(set(row)) == 1


def test_a_worker_takes_its_budget_from_its_limit():
    options = {"n_workers": 1, "threads_per_worker": 4, "memory_limit": "1GiB"}
    Path("wide.csv").write_text(",".join(f"c{at}" for at in range(40_000)) + "\n")
    with distributed.Client(
        host="127.0.0.1", dashboard_address=None, set_as_default=False, **options
    ) as limited:
        with pytest.raises(bitsift.Error, match="more than 128.0 MiB"):
            bitsift.dask.index("wide.csv", "t.sift", client=limited)
        assert len(bitsift.dask.index("wide.csv", "t.sift", client=limited, memory="1G")) == 0


@pytest.mark.parametrize("private", [None, "data", "data/day", "data/day/a.csv"])
def test_an_index_is_as_private_as_its_folder(client, private):
    Path("data/day").mkdir(parents=True)
    Path("data/day/a.csv").write_text("n\n1\n")
    if private:
        os.chmod(private, 0o700)
    bitsift.index("data", "alone.sift")
    bitsift.dask.index("data", "shared.sift")

    def modes(index):
        return {path.stat().st_mode & 0o777 for path in [Path(index), *Path(index).iterdir()]}

    assert modes("shared.sift") == ({0o700, 0o600} if private else modes("alone.sift"))


def test_a_portable_bitmap_is_not_compared_with_addresses(client):
    Path("ip.txt").write_text("10.0.0.1\n")
    bitsift.Bitmap([0x0A000001]).save("ip.roaring")
    with pytest.raises(bitsift.Error, match="--addresses"):
        bitsift.dask.intersect(["ip.txt", "ip.roaring"])
    with pytest.raises(bitsift.Error, match="--addresses"):
        bitsift.dask.sketch(["ip.roaring", "ip.txt"], bitsift.HyperLogLog())
