"""The serve suite: a dashboard's queries from many clients, against DuckDB and PostgreSQL."""

import argparse
import math
import re
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from random import Random

import duckdb
import serve_postgres
import table_data
from measure import BITSIFT, bitsift_version, milliseconds, process
from report import Report
from serve_processes import Listener, Server, postgres_program
from sql_engines import categories, load_with_enums
from table_compare import check, our_times
from table_queries import EVENTS, Query, events, random_literals

PARTS = ["mix", "protocol", "long"]
CLIENTS = [1, 8, 64]
# pgbench takes 128 scripts, and there are nine kinds of query.
DRAWS = 14
LONG = {
    "scan": "SELECT max(sha256(md5(url || user_id))) FROM t",
    "groups": """SELECT max(n) FROM
        (SELECT count(*) AS n FROM t WHERE device < 'tv' GROUP BY url || user_id)""",
    "window": """SELECT max(r) FROM
        (SELECT rank() OVER (ORDER BY url, amount, ts) AS r FROM t WHERE device < 'tv')""",
}


@dataclass
class Load:
    """The milliseconds that each query took, and the seconds that all did."""

    times: list[float]
    seconds: float

    @property
    def rate(self) -> float:
        return len(self.times) / self.seconds

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    @property
    def p99(self) -> float:
        return sorted(self.times)[math.ceil(0.99 * len(self.times)) - 1]


def dashboard(rng: Random) -> list[Query]:
    """The table suite's eight filtered aggregates, and a time series."""
    queries = []
    for draw in range(DRAWS):
        literals = random_literals(rng, draw, DRAWS)
        queries += [it for it in events(literals) if not it.sql.startswith("SELECT *")]
        first = date(2025, 1, 1) + timedelta(rng.randrange(335))
        sql = f"""SELECT date_trunc('day', ts) AS day, count(*) FROM t
            WHERE country = {literals.country!r} AND ts >= '{first}'
            AND ts < '{first + timedelta(30)}' GROUP BY 1 ORDER BY 1"""
        queries.append(Query("30 days", sql))
    return queries


def pgbench(
    server: Listener, queries: list[Query], clients: int, seconds: int, mode: str = "simple"
) -> Load:
    """Each client sends a random query as soon as it has the answer to its last."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(postgres_program("pgbench")), "--no-vacuum", "--log", "--random-seed=1"]
        command += [f"--client={clients}", f"--time={seconds}", f"--protocol={mode}"]
        for at, query in enumerate(queries):
            Path(folder, f"{at}.sql").write_text(query.sql)
            command.append(f"--file={at}.sql")
        done = subprocess.run(
            command, cwd=folder, env=server.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        (log,) = Path(folder).glob("pgbench_log.*")
        times = [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()]
    (rate,) = re.findall(r"^tps = ([\d.]+)", done.stdout, re.MULTILINE)
    return Load(times, len(times) / float(rate))


def in_threads(
    database: duckdb.DuckDBPyConnection, queries: list[Query], clients: int, seconds: int
) -> Load:
    """The same for DuckDB, which runs a query without Python's lock."""

    def client(number: int) -> list[float]:
        rng, times = Random(number), []
        with database.cursor() as cursor:
            while time.perf_counter() < start + seconds:
                times.append(milliseconds(partial(fetch, cursor, rng.choice(queries))))
        return times

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        times = [it for each in pool.map(client, range(clients)) for it in each]
    return Load(times, time.perf_counter() - start)


def fetch(database: duckdb.DuckDBPyConnection, query: Query) -> None:
    database.execute(query.sql).fetchall()


def load_duckdb(parquet: Path, queries: list[Query]) -> duckdb.DuckDBPyConnection:
    """The fastest of its tables: in memory or in a file, and with text or ENUM columns."""
    tables = []
    for enums in (False, True):
        file = parquet.with_name(f"served{'.enums' * enums}.duckdb")
        file.unlink(missing_ok=True)
        for database in (duckdb.connect(), duckdb.connect(file)):
            few = categories(database, parquet) if enums else []
            load_with_enums(database, "t", f"'{parquet}'", few)
            tables.append(database)

    def total(database: duckdb.DuckDBPyConnection) -> float:
        return sum(milliseconds(partial(fetch, database, it)) for it in queries[::4])

    return min(tables, key=lambda it: min(total(it), total(it)))


def compare_mix(
    report: Report,
    server: Server,
    postgres: Listener,
    parquet: Path,
    mix: list[Query],
    seconds: int,
) -> None:
    database = load_duckdb(parquet, mix)
    with server.connect() as ours, postgres.connect() as theirs:
        for query in mix:
            rows = ours.execute(query.sql).fetchall()
            texts = [["" if it is None else str(it) for it in row] for row in rows]
            check(query, "DuckDB", texts, database.execute(query.sql).fetchall())
            check(query, "PostgreSQL", texts, theirs.execute(query.sql).fetchall())
    report.note(f"the three agree on all {len(mix)} queries")
    for clients in CLIENTS:
        own = pgbench(server, mix, clients, seconds)
        peers = {
            "DuckDB": in_threads(database, mix, clients, seconds),
            # Its times differ most among the queries, so it needs longer for a fair draw.
            "PostgreSQL": pgbench(postgres, mix, clients, 2 * seconds),
        }
        case = f"mix, {clients} at once"
        for peer, load in peers.items():
            report.rate(f"{case}: queries", peer, own.rate, load.rate)
            report.row(f"{case}: median", peer, own.median, load.median, "ms")
            report.row(f"{case}: 99th percentile", peer, own.p99, load.p99, "ms")


def compare_protocol(report: Report, server: Server, postgres: Listener, index: Path) -> None:
    one = Query("SELECT 1", "SELECT 1")
    for mode in ("simple", "extended"):
        for query in (one, EVENTS[0]):
            added, theirs = [], []
            for _ in range(3):
                (inside,) = our_times(index, [query], rounds=500)
                added.append(pgbench(server, [query], 1, 1, mode).median - inside)
                theirs.append(pgbench(postgres, [one], 1, 1, mode).median)
            ours, bound = (1000 * statistics.median(it) for it in (added, theirs))
            report.row(
                f"{mode} protocol: added to {query.name}", "PG's SELECT 1", ours, bound, "µs"
            )


def beside_long(report: Report, server: Server, mix: list[Query], name: str) -> None:
    """The long query runs again and again while one client sends the mix."""
    ended, times = threading.Event(), []
    with server.connect() as connection, ThreadPoolExecutor(1) as pool:
        long = partial(milliseconds, partial(connection.execute, LONG[name]))

        def repeat() -> None:
            while not ended.is_set():
                times.append(long())

        alone = long()
        repeating = pool.submit(repeat)
        try:
            load = pgbench(server, mix, 1, math.ceil(2 * alone / 1000))
        finally:
            ended.set()
        repeating.result()
    report.figure(f"long {name}: alone", alone / 1000, "s")
    report.figure(f"long {name}: beside the mix", times[0] / 1000, "s")
    report.figure(f"long {name}: the mix's median", load.median, "ms")
    report.row(f"long {name}: the mix's 99th percentile", "the goal", load.p99, alone / 50, "ms")


def run(report: Report, options: argparse.Namespace) -> None:
    parts = options.only.split(",") if options.only else PARTS
    seconds = options.seconds or (2 if options.quick else 10)
    csv, parquet = table_data.events(200_000 if options.quick else 20_000_000, options.seed)
    index, mix = parquet.with_name("served.sift"), dashboard(Random(options.seed))
    if options.reindex or not index.exists():
        process([BITSIFT, "index", parquet, "-o", index, "--force"])
    with Server(BITSIFT, index) as server, serve_postgres.start(csv) as postgres:
        with postgres.connect() as connection:
            version = connection.execute("SHOW server_version").fetchall()[0][0].split()[0]
        versions = {"DuckDB": duckdb.__version__, "PostgreSQL": version}
        report.heading({"bitsift": bitsift_version()} | versions)
        if "mix" in parts:
            compare_mix(report, server, postgres, parquet, mix, seconds)
        if "protocol" in parts:
            compare_protocol(report, server, postgres, index)
        if "long" in parts:
            report.figure("the mix's 99th percentile, alone", pgbench(server, mix, 1, 2).p99, "ms")
            for name in LONG:
                beside_long(report, server, mix, name)
