"""The audiences suite: sets of users, a cohort table and a funnel, with three kinds of id."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import chdb
import chdb.session
import duckdb
import sql
import sql_data
import sql_engines
import sql_suites
from measure import BITSIFT, DATA, ROUNDS, bitsift_version, milliseconds
from report import Report
from sql_check import check, expect
from sql_session import Failed, Session

# The id of each kind, from the user's number.
IDS = {
    "numbers": "user_id",
    "UUIDs": "md5(user_id::VARCHAR)::UUID::VARCHAR",
    "scattered": "bits(user_id, 'id')",
}
RECENT = "SELECT user_id FROM events WHERE ts >= '2025-12-01'"
QUERIES = {
    "INTERSECT and EXCEPT": f"""{RECENT} AND url LIKE '/shop/%'
        INTERSECT {RECENT} AND device = 'ios' EXCEPT {RECENT} AND status = 'failed'""",
    "HAVING bool_or": f"""{RECENT} GROUP BY user_id HAVING bool_or(url LIKE '/shop/%')
        AND bool_or(device = 'ios') AND NOT bool_or(status = 'failed')""",
    "IN and NOT IN": f"""SELECT count(DISTINCT user_id) FROM events
        WHERE ts >= '2025-12-01' AND url LIKE '/shop/%' AND user_id IN ({RECENT} AND device = 'ios')
        AND user_id NOT IN ({RECENT} AND status = 'failed')""",
    "NOT EXISTS": """SELECT count(DISTINCT user_id) FROM events e
        WHERE ts >= '2025-11-01' AND ts < '2025-12-01' AND NOT EXISTS
        (SELECT 1 FROM events x WHERE x.user_id = e.user_id AND x.ts >= '2025-12-01')""",
    "overlap": """SELECT ios, web, count(*) FROM (SELECT bool_or(device = 'ios') AS ios,
        bool_or(device = 'web') AS web FROM events GROUP BY user_id) GROUP BY ALL ORDER BY ALL""",
    "cohort table": """WITH first_seen AS
        (SELECT user_id, date_trunc('month', min(ts)) AS cohort FROM events GROUP BY 1)
        SELECT cohort, date_diff('month', cohort, ts), count(DISTINCT user_id)
        FROM events JOIN first_seen USING (user_id) GROUP BY 1, 2 ORDER BY 1, 2""",
}
STEPS = "url LIKE '/blog/%', url LIKE '/shop/%', status = 'refunded'"
LEVELS = """SELECT level, count(*) FROM (SELECT {} AS level FROM events GROUP BY user_id)
    GROUP BY level ORDER BY level"""
FUNNEL = LEVELS.format(f"window_funnel(INTERVAL 30 DAY, ts, {STEPS})")
THEIR_FUNNEL = LEVELS.format(f"windowFunnel({30 * 86_400})(ts, {STEPS})")


def run(report: Report, options: argparse.Namespace) -> None:
    peers = {"DuckDB": duckdb.__version__, "chdb": chdb.__version__}
    report.heading({"bitsift": bitsift_version(), **peers})
    size: sql_suites.Size = "quick" if options.quick else "full"
    events = sql_suites.tables("first-try-events", size, options.seed, Path())
    for kind in options.only.split(",") if options.only else IDS:
        folder = DATA / "audiences" / f"{kind}-{size}-{options.seed}" / "parquet"
        fill = partial(with_ids, events, IDS[kind], options.seed)
        parquet = events if kind == "numbers" else sql_suites.made_once(folder, fill)
        indexes, database = sql.indexes(parquet, options.reindex), sql_engines.duckdb_file(parquet)
        with sql_data.connect(database) as connection:
            if kind == "UUIDs":
                connection.execute("ALTER TABLE events ALTER user_id TYPE UUID")
            for name, query in QUERIES.items():
                with Session(BITSIFT, indexes) as session:
                    first = session.ask(query)
                    check(connection, query, first, expect(connection, query))
                    theirs = partial(sql_engines.fetch, connection, query)
                    race(report, f"{kind}: {name}", "DuckDB", session, query, theirs)
                    report.figure(f"{kind}: {name}, in a new process", first.milliseconds, "ms")
        funnel(report, kind, parquet, indexes)


def with_ids(events: Path, ids: str, seed: int, folder: Path) -> None:
    table = f"SELECT * REPLACE ({ids} AS user_id) FROM '{events}/events.parquet'"
    sql_data.save(sql_data.seeded(seed), folder, {"events": table})


def race(
    report: Report, case: str, peer: str, session: Session, query: str, other: Callable[[], object]
) -> None:
    turns = [(session.ask(query).milliseconds, milliseconds(other)) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    report.row(case, peer, ours, theirs, "ms")


def funnel(report: Report, kind: str, parquet: Path, indexes: Path) -> None:
    """ClickHouse has a MergeTree of the events in their order, with its own types."""
    clickhouse = chdb.session.Session(str(parquet.with_name("clickhouse")))
    id_type = "UUID" if kind == "UUIDs" else "UInt64"
    clickhouse.query(f"""CREATE TABLE IF NOT EXISTS events (user_id {id_type},
        ts DateTime('UTC'), url LowCardinality(String), status LowCardinality(String))
        ENGINE = MergeTree ORDER BY ts
        AS SELECT user_id, ts, url, status FROM file('{parquet}/events.parquet')""")
    clickhouse.query("OPTIMIZE TABLE events FINAL SETTINGS optimize_skip_merged_partitions = 1")
    with Session(BITSIFT, indexes) as session:
        first, theirs = session.ask(FUNNEL), str(clickhouse.query(THEIR_FUNNEL))
        if first.csv.partition("\n")[2] != theirs:
            raise Failed(f"the funnels differ:\n{first.csv}\n{theirs}")
        other = partial(clickhouse.query, THEIR_FUNNEL)
        race(report, f"{kind}: funnel", "ClickHouse", session, FUNNEL, other)
        report.figure(f"{kind}: funnel, in a new process", first.milliseconds, "ms")
    clickhouse.close()
