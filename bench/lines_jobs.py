"""The jobs of the lines suite in each tool's terms.

As a script it runs one peer on one job, so that the peer's memory is measured alone, and prints
the seconds that the job took: PEER JOB OUTPUT INPUT...
"""

import sys
import time
from dataclasses import dataclass
from typing import Literal


@dataclass
class Job:
    name: str
    inputs: list[str]
    bitsift: list[str]
    # Over the tables a and b, whose column is k.
    sql: str
    # Over the files $1 and $2.
    shell: str
    has_order: bool = True


JOBS = [
    Job(
        "top 10",
        ["addresses"],
        ["top"],
        "SELECT count(*) AS n, k FROM a GROUP BY k ORDER BY n DESC, k LIMIT 10",
        'sort "$1" | uniq -c | sort -k1,1nr -k2 | awk \'NR <= 10 { print $1 "\\t" $2 }\'',
        has_order=False,
    ),
    Job(
        "distinct",
        ["addresses"],
        ["distinct"],
        "SELECT count(DISTINCT k) FROM a",
        'sort -u "$1" | wc -l | tr -d " "',
        has_order=False,
    ),
    Job("uniq", ["addresses"], ["uniq"], "SELECT DISTINCT k FROM a", 'sort -u "$1"'),
    Job(
        "intersect",
        ["urls", "other-urls"],
        ["intersect"],
        "FROM a INTERSECT FROM b",
        'comm -12 <(sort -u "$1") <(sort -u "$2")',
    ),
    Job(
        "seen once",
        ["integers"],
        ["uniq", "--once"],
        "SELECT k FROM a GROUP BY k HAVING count(*) = 1",
        'sort "$1" | uniq -u',
    ),
]


def run_duckdb(job: Job, output: str, inputs: list[str]) -> float:
    import duckdb

    start, connection = time.perf_counter(), duckdb.connect()
    connection.execute("SET preserve_insertion_order = false")
    columns = {"k": "UINTEGER" if job.inputs == ["integers"] else "VARCHAR"}
    for table, path in zip("ab", inputs, strict=False):
        lines = connection.read_csv(path, header=False, auto_detect=False, columns=columns)
        lines.create_view(table)
    connection.sql(job.sql).write_csv(output, header=False, sep="\t")
    return time.perf_counter() - start


def run_polars(
    job: Job, output: str, inputs: list[str], engine: Literal["in-memory", "streaming"]
) -> float:
    import polars as pl

    start = time.perf_counter()
    schema = {"k": pl.UInt32 if job.inputs == ["integers"] else pl.String}
    a, *others = (
        pl.scan_csv(it, has_header=False, quote_char=None, schema=schema) for it in inputs
    )
    match job.name:
        case "top 10":
            counts = a.group_by("k").len().select("len", "k")
            result = counts.sort(["len", "k"], descending=[True, False]).head(10)
        case "distinct":
            result = a.select(pl.col("k").n_unique())
        case "uniq":
            result = a.unique()
        case "intersect":
            result = a.join(others[0], on="k", how="semi").unique()
        case _:
            result = a.unique(keep="none")
    result.collect(engine=engine).write_csv(output, include_header=False, separator="\t")
    return time.perf_counter() - start


if __name__ == "__main__":
    peer, name, output, *inputs = sys.argv[1:]
    job = next(job for job in JOBS if job.name == name)
    if peer == "duckdb":
        print(run_duckdb(job, output, inputs))
    else:
        print(run_polars(job, output, inputs, "streaming" if peer == "streaming" else "in-memory"))
