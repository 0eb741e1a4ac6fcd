"""The explore suite: all cards of the events table under a filter, against DuckDB."""

import argparse
import json
import math
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import duckdb
import explore_cards as cards
import explore_page
import table_data
from measure import BITSIFT, bitsift_version, milliseconds, process, side_by_side
from report import Report
from serve import load_duckdb
from table_queries import Query

PARTS = ["counts", "measures", "page"]
MEASURES = ["sum(amount)", "avg(age)", "count(DISTINCT user_id)"]
MEASURED_FILTERS = ["two devices", "device, ages"]

Rows = Sequence[Sequence[Any]]


@contextmanager
def explorer(index: Path) -> Iterator[str]:
    """The address of a new `bitsift explore`."""
    command = [str(BITSIFT), "explore", str(index), "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()


class Client:
    """Sends statements as the page does, on a connection that stays open."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.connection = HTTPConnection(parts.netloc)
        self.headers = {"Authorization": f"Bearer {parse_qs(parts.query)['token'][0]}"}

    def ask(self, statements: list[str]) -> list[Rows]:
        body = json.dumps({"statements": statements, "rows": 1000}).encode()
        self.connection.request("POST", "/api/query", body, self.headers)
        results = json.load(self.connection.getresponse())["results"]
        assert all("rows" in it for it in results), results
        return [it["rows"] for it in results]


def ask_duckdb(database: duckdb.DuckDBPyConnection, statements: list[str]) -> list[Rows]:
    return [database.execute(it).fetchall() for it in statements]


def assert_same(ours: Rows, theirs: Rows, sql: str) -> None:
    def is_same(our: str | None, their: object) -> bool:
        if isinstance(their, float) and our is not None:
            return math.isclose(float(our), their, rel_tol=1e-9)
        return our == (None if their is None else str(their))

    ours, theirs = (sorted(it, key=lambda row: str(row[0])) for it in (ours, theirs))
    pairs = (it for rows in zip(ours, theirs, strict=True) for it in zip(*rows, strict=True))
    assert all(is_same(*it) for it in pairs), (sql, ours, theirs)


def compare(
    client: Client, database: duckdb.DuckDBPyConnection, chosen: cards.Filter, measure: str
) -> tuple[int, tuple[float, float]]:
    """The rows that pass, and the times of bitsift and of the faster of DuckDB's two forms."""
    ours, separate = (cards.separate(chosen, measure, is_ours) for is_ours in (True, False))
    answers = client.ask(ours)
    for own, other, sql in zip(answers, ask_duckdb(database, separate), ours, strict=True):
        assert_same(own, other, sql)
    forms = [
        partial(ask_duckdb, database, it) for it in (separate, cards.grouping_sets(chosen, measure))
    ]
    is_slow = "DISTINCT" in measure
    best = min(forms, key=lambda it: min(milliseconds(it) for _ in range(1 if is_slow else 2)))
    own_time = partial(milliseconds, partial(client.ask, ours))
    times = side_by_side(own_time, partial(milliseconds, best), 1 if is_slow else 5)
    return int(answers[0][0][0]), times


def compare_cards(report: Report, client: Client, parquet: Path, parts: list[str]) -> None:
    # `load_duckdb` tries every fourth of these.
    trials = cards.separate(cards.FILTERS["two devices"], "count(*)", False)
    database = load_duckdb(parquet, [Query("card", it) for it in trials])
    url = ask_duckdb(database, [cards.card("url", {}, "count(*)", False)])[0][-1][0]
    filters = {
        name: {column: it.format(url=url) for column, it in chosen.items()}
        for name, chosen in cards.FILTERS.items()
    }
    cases = [("count(*)", list(filters))] if "counts" in parts else []
    cases += [(it, MEASURED_FILTERS) for it in MEASURES if "measures" in parts]
    for measure, names in cases:
        results = {name: compare(client, database, filters[name], measure) for name in names}
        times = {f"{name}, {rows:,} rows": pair for name, (rows, pair) in results.items()}
        report.cases(measure, "DuckDB", times)


def run(report: Report, options: argparse.Namespace) -> None:
    parts = options.only.split(",") if options.only else PARTS
    _, parquet = table_data.events(200_000 if options.quick else 20_000_000, options.seed)
    index = parquet.with_name("served.sift")
    if options.reindex or not index.exists():
        process([BITSIFT, "index", parquet, "-o", index, "--force"])
    report.heading({"bitsift": bitsift_version(), "DuckDB": duckdb.__version__})
    if "counts" in parts or "measures" in parts:
        with explorer(index) as url:
            compare_cards(report, Client(url), parquet, parts)
    if "page" in parts:
        with explorer(index) as url:
            explore_page.run(report, url, 2 if options.quick else 5)
