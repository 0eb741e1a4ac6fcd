"""A forked process works as its parent does, whatever that was doing."""

import multiprocessing
import os
import threading
from pathlib import Path

import bitsift
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
ROWS = 300_000
GROUPS = "SELECT id % 50000, count(*) FROM t GROUP BY 1 ORDER BY 1"


def start(work, *arguments):
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    child.start()
    return child


def finish(child):
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.fixture
def index():
    Path("a.csv").write_text("id\n" + "".join(f"{id}\n" for id in range(ROWS)))
    return bitsift.index("a.csv", "t.sift")


def query(index):
    assert index.sql(GROUPS).rows() == [(key, 6) for key in range(50_000)]


def use_everything(indexes, generations):
    for index in indexes:
        query(index)
        index.verify()
    own = bitsift.index("a.csv", f"{os.getpid()}.sift")
    assert own.append("a.csv", force=True) == ROWS
    assert own.sql("DELETE FROM t WHERE id % 2 = 0").rows() == [(ROWS,)]
    own.compact()
    assert bitsift.distinct("a.csv") == len(bitsift.uniq("a.csv")) == ROWS + 1
    seen = bitsift.BloomFilter(2 * ROWS)
    seen.update(bitsift.lines("a.csv"))
    assert "7" in seen
    if generations:
        finish(start(use_everything, indexes, generations - 1))
        query(indexes[0])


def test_children_and_grandchildren(index):
    query(index)
    finish(start(use_everything, [index, bitsift.index("a.csv")], 2))


def test_a_fork_in_the_middle_of_queries(index):
    done = threading.Event()

    def keep_asking():
        while not done.is_set():
            index.count("rowid % 3 = 1")

    threading.Thread(target=keep_asking, daemon=True).start()
    try:
        for _ in range(10):
            finish(start(query, index))
    finally:
        done.set()


def test_a_child_keeps_no_lock_of_its_parent():
    os.mkfifo("slow.csv")
    Path("later.csv").write_text("id\n2\n")
    writer = threading.Thread(target=bitsift.index, args=["slow.csv", "new.sift"], daemon=True)
    writer.start()

    def build_too(pipe):
        os.close(pipe)
        bitsift.index("later.csv", "new.sift", force=True)

    # The pipe opens once the writer reads it, with the index locked.
    pipe = os.open("slow.csv", os.O_WRONLY)
    child = start(build_too, pipe)
    os.write(pipe, b"id\n1\n")
    os.close(pipe)
    finish(child)
    writer.join()
    assert bitsift.open("new.sift").sql("FROM t").rows() == [(2,)]


def test_calls_that_wait_hold_up_no_others_in_a_child(index):
    def work():
        os.environ["RAYON_NUM_THREADS"] = "1"
        os.mkfifo("slow")
        threading.Thread(target=bitsift.distinct, args=["slow"], daemon=True).start()
        with open("slow", "w"):
            query(index)

    finish(start(work))


def test_other_threads_run_while_an_index_is_opened_again(index):
    def count():
        with pytest.raises((OSError, bitsift.Error)):
            index.count()

    def work():
        # Opening a pipe waits for its other end, as opening a file may wait for a slow disk.
        (segment := next(Path("t.sift").glob("*.segment"))).unlink()
        os.mkfifo(segment)
        os.utime("t.sift/manifest", (1, 1))
        (reader := threading.Thread(target=count)).start()
        reader.join(0.2)
        assert reader.is_alive()
        with segment.open("wb"):
            reader.join()

    finish(start(work))
