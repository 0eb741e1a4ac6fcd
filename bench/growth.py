"""The growth suite: joins, audiences and funnels on five times the data."""

import argparse
import statistics
from functools import partial
from pathlib import Path

import audiences
import sql_data
import sql_suites
from measure import BITSIFT, DATA, ROUNDS, bitsift_version
from report import Report
from sql_check import check, expect
from sql_session import Session

TIMES = 5
SUITES = ["ssb", "tpch", "audiences"]


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version()})
    report.note(f"{TIMES} times the data; the goal is a ratio of at least 1/6.5, which is 0.154")
    size: sql_suites.Size = "quick" if options.quick else "full"
    for suite in options.only.split(",") if options.only else SUITES:
        source = "first-try-events" if suite == "audiences" else suite
        small = sql_suites.tables(source, size, options.seed, options.queries)
        scale = TIMES * sql_suites.SUITES[source].scales[size]
        makers = {
            "ssb": partial(sql_data.ssb, scale=scale, seed=options.seed),
            "tpch": partial(sql_data.tpch, scale=scale),
            "audiences": partial(more_users, small),
        }
        folder = DATA / "sql" / f"{source}-{scale}-{options.seed}" / "parquet"
        large = sql_suites.made_once(folder, makers[suite])
        if suite == "audiences":
            queries = audiences.QUERIES | {"funnel": audiences.FUNNEL}
        else:
            queries = sql_suites.queries(suite, options.queries)
        report.cases(suite, "a fifth the rows", times(large, small, queries))


def more_users(events: Path, folder: Path) -> None:
    """Each event is also one of four new users."""
    users = f"user_id + 5000000 * unnest(range({TIMES})) AS user_id"
    table = f"SELECT {users}, * EXCLUDE (user_id) FROM '{events}/events.parquet'"
    sql_data.save(sql_data.connect(), folder, {"events": table})


def times(large: Path, small: Path, queries: dict[str, str]) -> dict[str, tuple[float, float]]:
    """The medians on both, which take turns. The larger one's answers are checked first."""
    indexes = [
        sql_suites.made_once(it.with_name("indexes"), partial(sql_suites.index_all, BITSIFT, it))
        for it in (large, small)
    ]
    found = {}
    with sql_data.connect() as connection:
        for file in large.glob("*.parquet"):
            connection.read_parquet(str(file)).create_view(file.stem)
        with Session(BITSIFT, indexes[0]) as more, Session(BITSIFT, indexes[1]) as fewer:
            for name, sql in queries.items():
                answer, base = more.ask(sql), fewer.ask(sql)
                if sql == audiences.FUNNEL:
                    counts = [(level, str(TIMES * int(count or 0))) for level, count in base.rows]
                    assert answer.rows == counts, answer.rows
                else:
                    check(connection, sql, answer, expect(connection, sql))
                turns = [[it.ask(sql).milliseconds for it in (more, fewer)] for _ in range(ROUNDS)]
                own, other = map(statistics.median, zip(*turns, strict=True))
                found[name] = own, other
    return found
