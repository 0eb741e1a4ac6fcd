"""The table suite's second half: TPC-H, tags, and queries that no index helps."""

import argparse
from pathlib import Path

import duckdb
import table_data
import tpch
from measure import BITSIFT, DATA, process
from report import Report
from table_compare import compare_queries, duckdb_engines
from table_queries import Query

LINEITEM = [
    Query("Q1", tpch.Q1),
    Query("Q6", tpch.Q6),
    *(
        Query(f"the filter of {name}", f"select count(*) from lineitem where {condition}")
        for name, condition in tpch.FILTERS.items()
    ),
    Query(
        "GROUP BY with 1.5 million groups",
        "select l_orderkey, sum(l_quantity) as n from lineitem group by 1"
        " order by n desc, 1 limit 10",
    ),
]

TAGS = [
    Query(
        "one tag and not another",
        "SELECT count(*) FROM t WHERE list_contains(tags, 't7') AND NOT list_contains(tags, 't2')",
    ),
    Query(
        "all of two and any of three",
        "SELECT count(*) FROM t WHERE list_has_all(tags, ['t1', 't10'])"
        " AND list_has_any(tags, ['t5', 't50', 't500'])",
    ),
    Query(
        "counts per tag under a filter",
        "SELECT tag, count(*) FROM t, unnest(tags) AS u(tag) WHERE list_contains(tags, 't3')"
        " GROUP BY tag",
    ),
]

UNHELPED = [
    Query(
        "GROUP BY with a million groups",
        "SELECT user_id % 1000000 AS k, count(*) AS n, sum(amount) FROM t GROUP BY k"
        " ORDER BY n DESC, k LIMIT 10",
    ),
    Query(
        "GROUP BY with five million groups",
        "SELECT user_id, count(*) AS n FROM t GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10",
    ),
    Query("median by device", "SELECT device, median(age) FROM t GROUP BY device"),
    Query("sum by month", "SELECT date_trunc('month', ts), sum(amount) FROM t GROUP BY 1"),
]


def run(report: Report, options: argparse.Namespace, events: Path) -> None:
    scale, rows = (0.05, 500_000) if options.quick else (1, 20_000_000)
    compare(report, "lineitem", tpch.lineitem(scale, DATA / f"tpch-{scale}"), LINEITEM)
    compare(report, "t", table_data.tags(rows, options.seed), TAGS)
    compare(report, "t", events, UNHELPED)


def compare(report: Report, table: str, parquet: Path, queries: list[Query]) -> None:
    index, database = parquet.with_suffix(".parquet.sift"), parquet.with_suffix(".parquet.duckdb")
    process([BITSIFT, "index", parquet, "-o", index, "--force"])
    database.unlink(missing_ok=True)
    with duckdb.connect(database) as on_disk, duckdb.connect() as in_memory:
        for connection in (on_disk, in_memory):
            connection.read_parquet(str(parquet)).create(table)
            connection.execute("CHECKPOINT")
        engines = {"DuckDB": duckdb_engines([on_disk, in_memory])}
        compare_queries(report, parquet.stem, index, queries, engines, rounds=5)
