"""The spill suite: each operator under a small --memory, against itself with no cap."""

import argparse
import hashlib
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import sql_data
import sql_suites
from measure import BITSIFT, DATA, bitsift_version
from report import Report

# The rows of the table, and the cap in MiB.
SIZES = {"full": (8_000_000, 256), "quick": (500_000, 64)}
NO_CAP = "1T"
# Many values for each row, since a number alone takes little memory.
COPIES = "(SELECT few, skewed, amount * 25 + copy AS x FROM t, range(25) c(copy))"
OTHER = "(SELECT n AS m, url AS link, amount AS price, id AS other, skewed AS hot FROM t)"


def summed(rows: str) -> str:
    """A checksum of `rows`, whose order is not promised."""
    return f"SELECT count(*), sum(a % 1000), sum(length(b)) FROM ({rows}) r(a, b)"


def window(function: str) -> str:
    return summed(f"SELECT {function}, url FROM t")


CASES = {
    "sort": {
        "by a number, as CSV": "FROM t ORDER BY id",
        "by a text": "SELECT last(n) FROM (FROM t ORDER BY url || few)",
        "by a skewed key": "SELECT last(n), last(url) FROM (FROM t ORDER BY skewed, amount)",
    },
    "groups": {
        "by a text": summed("SELECT sum(n), url || few FROM t GROUP BY 2"),
        "by a number": summed("SELECT sum(n), 'a' FROM t, range(7) c(copy) GROUP BY id + copy"),
        "lists, skewed": summed("SELECT count(*), list(few) FROM t, range(3) GROUP BY skewed"),
        "string_agg": summed("SELECT count(*), string_agg(url, ',') FROM t GROUP BY n % 30000"),
    },
    "distinct": {
        "SELECT DISTINCT": summed("SELECT DISTINCT amount, url FROM t"),
        "EXCEPT": summed("SELECT id, url FROM t EXCEPT SELECT id, url FROM t WHERE n % 9 > 0"),
        "count of texts": "SELECT count(DISTINCT url || amount) FROM t",
        "count in few groups": "SELECT few, count(DISTINCT url || amount) FROM t GROUP BY 1",
        "count in skewed groups": summed(
            "SELECT count(DISTINCT url || amount), 'a' FROM t GROUP BY skewed"
        ),
    },
    "quantiles": {
        "one group": f"SELECT median(x) FROM {COPIES}",
        "few groups": f"SELECT few, quantile_cont(x, 0.9) FROM {COPIES} GROUP BY 1",
        "skewed groups": summed(f"SELECT quantile_disc(x, 0.5), 'a' FROM {COPIES} GROUP BY skewed"),
    },
    "windows": {
        "partitioned": window("row_number() OVER (PARTITION BY amount ORDER BY id, n)"),
        "skewed": window("lag(n) OVER (PARTITION BY skewed ORDER BY id, n)"),
        "one partition": window("sum(amount) OVER (ORDER BY id)"),
    },
    "joins": {
        "inner": summed(f"SELECT amount + price, link FROM t JOIN {OTHER} ON id = other"),
        "full, on texts": summed(
            f"SELECT n + m, link FROM t FULL JOIN {OTHER} ON url || few = link || 'a'"
        ),
        "one key with most rows": summed(f"SELECT n + m, link FROM t LEFT JOIN {OTHER} ON n = hot"),
    },
}


def make_table(rows: int, seed: int, folder: Path) -> None:
    """`skewed` has one value in half the rows. Each of the others is in about ten."""
    table = f"""SELECT n, below(n, 'id', {rows})::BIGINT * 1000003 AS id,
        if(below(n, 'skew', 2) = 0, 42, below(n, 'rest', {rows // 20})) AS skewed,
        one_of(n, 'few', ['a', 'b', 'c', 'd']) AS few, below(n, 'amount', 100000) AS amount,
        'https://example.org/' || repeat('pages/', 25) || md5(below(n, 'url', {rows})::TEXT) AS url
        FROM range({rows}) t(n)"""
    sql_data.save(sql_data.seeded(seed), folder, {"t": table})
    sql_suites.index_all(BITSIFT, folder, folder)
    (folder / "t.parquet").unlink()


def unmapped_mib(status: Path) -> float:
    """A process's resident memory, but for the pages of mapped files. Only Linux tells it."""
    lines = (line.split() for line in status.read_text().splitlines())
    return sum(int(line[1]) for line in lines if line[0] in ("RssAnon:", "RssShmem:")) / 1024


def measure(index: Path, sql: str, memory: str) -> tuple[float, float, str]:
    """The milliseconds, the peak memory as seen every 2 ms, and a hash of the answer."""
    command = [BITSIFT, "query", index, sql, "--format=csv", f"--memory={memory}", f"--tmp={DATA}"]
    with tempfile.TemporaryFile(dir=DATA) as output:
        start, peak = time.perf_counter(), 0.0
        with subprocess.Popen([str(it) for it in command], stdout=output) as query:
            while query.poll() is None:
                peak = max(peak, unmapped_mib(Path(f"/proc/{query.pid}/status")))
                time.sleep(0.002)
        elapsed = 1000 * (time.perf_counter() - start)
        assert query.returncode == 0, sql
        output.seek(0)
        return elapsed, peak, hashlib.file_digest(output, "sha1").hexdigest()


def run(report: Report, options: argparse.Namespace) -> None:
    rows, cap = SIZES["quick" if options.quick else "full"]
    folder = DATA / f"spill-{rows}-{options.seed}"
    index = sql_suites.made_once(folder, partial(make_table, rows, options.seed)) / "t.sift"
    report.heading({"bitsift": bitsift_version()})
    report.note(f"{rows:,} rows under --memory {cap}M; the goal for times is a ratio from 0.25 up")
    for operator in options.only.split(",") if options.only else CASES:
        for name, sql in CASES[operator].items():
            free, capped = (measure(index, sql, memory) for memory in [NO_CAP, f"{cap}M"])
            assert capped[2] == free[2], f"the answers differ: {sql}"
            report.row(f"{operator}: {name}", "uncapped", capped[0], free[0], "ms")
            report.row(f"{operator}: {name}: peak", "uncapped", capped[1], free[1], "MiB")
