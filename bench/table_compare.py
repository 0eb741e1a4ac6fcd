"""Times queries in bitsift and its peers, and checks that the answers agree."""

import csv
import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
from measure import BITSIFT, milliseconds, process
from report import Report
from table_queries import Query

Rows = Sequence[Sequence[object]]
# One way for a peer to answer a query. Each peer is credited with its fastest.
Engine = Callable[[Query], Rows]

ROUNDS = 21
WARM_UP_ROUNDS = 2


def duckdb_engines(tables: list[duckdb.DuckDBPyConnection]) -> list[Engine]:
    def ask(connection: duckdb.DuckDBPyConnection, query: Query) -> Rows:
        return connection.execute(query.sql).fetchall()

    return [partial(ask, connection) for connection in tables]


def in_turns(queries: list[Query], rounds: int) -> list[Query]:
    """The queries take turns, so that none finds its own last run in the CPU's caches."""
    return queries * (WARM_UP_ROUNDS + rounds)


def medians(queries: list[Query], times: list[float]) -> list[float]:
    warm = times[WARM_UP_ROUNDS * len(queries) :]
    return [statistics.median(warm[at :: len(queries)]) for at in range(len(queries))]


def our_times(
    index: Path, queries: list[Query], rounds: int = ROUNDS, bitsift: Path = BITSIFT
) -> list[float]:
    script = "".join(f"{query.sql};\n" for query in in_turns(queries, rounds))
    command = [str(bitsift), "query", str(index), "--timer"]
    timed = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    return medians(queries, [float(line.split()[1]) for line in timed.stderr.splitlines()])


def median_of_runs(runs: Iterable[list[float]]) -> list[float]:
    return [statistics.median(times) for times in zip(*runs, strict=True)]


def on_both(first: Path, second: Path, queries: list[Query]) -> tuple[list[float], list[float]]:
    """Our times on two indexes, taken in turns."""
    turns = [(our_times(first, queries), our_times(second, queries)) for _ in range(5)]
    return median_of_runs(it[0] for it in turns), median_of_runs(it[1] for it in turns)


def their_times(
    index: Path, queries: list[Query], peer: str, way: Engine, rounds: int
) -> list[float]:
    """It checks the peer's answers against ours first."""
    for query in queries:
        check(query, peer, our_rows(index, query), way(query))
    return medians(queries, [milliseconds(partial(way, it)) for it in in_turns(queries, rounds)])


def compare_queries(
    report: Report,
    table: str,
    index: Path,
    queries: list[Query],
    engines: dict[str, list[Engine]],
    rounds: int = ROUNDS,
) -> None:
    """Queries of one name get a mean and a worst case."""
    # Our run is over in a moment and the machine drifts, so it is repeated around the peers'.
    runs, found = [our_times(index, queries, rounds)], {}
    timed: dict[Engine, list[float]] = {}
    for peer, ways in engines.items():
        timed |= {
            it: their_times(index, queries, peer, it, rounds) for it in ways if it not in timed
        }
        found[peer] = [min(each) for each in zip(*(timed[it] for it in ways), strict=True)]
        runs.append(our_times(index, queries, rounds))
    ours = median_of_runs(runs)
    for peer, theirs in found.items():
        pairs = list(zip(queries, ours, theirs, strict=True))
        for name in dict.fromkeys(query.name for query in queries):
            times = [(own, other) for query, own, other in pairs if query.name == name]
            means = [statistics.geometric_mean(side) for side in zip(*times, strict=True)]
            report.row(f"{table}: {name}", peer, means[0], means[1], "ms")
            if len(times) > 1:
                worst = min(times, key=lambda pair: pair[1] / pair[0])
                report.row(f"{table}: {name}, worst draw", peer, *worst, "ms")
        if len(queries) > 1:
            report.mean(table, peer, ours, theirs, "ms")


def our_rows(index: Path, query: Query) -> Rows:
    return list(csv.reader(process([BITSIFT, "query", index, query.sql]).output.splitlines()))[1:]


def check(query: Query, peer: str, ours: Rows, theirs: Rows) -> None:
    def comparable(rows: Rows) -> list[object]:
        if query.ordered_by is not None:
            return [row[query.ordered_by] for row in rows]
        return [
            value for row in sorted(rows, key=lambda row: [*map(str, row[:2])]) for value in row
        ]

    def same(our_text: object, value: object) -> bool:
        if isinstance(value, float):
            return math.isclose(float(str(our_text)), value, rel_tol=1e-9)
        if isinstance(value, Decimal):
            return Decimal(str(our_text)) == value
        return our_text == ("" if value is None else str(value))

    left, right = comparable(ours), comparable(theirs)
    if len(left) != len(right) or not all(map(same, left, right)):
        sys.exit(f"{query.name}: bitsift and {peer} disagree\n{ours}\n{theirs}")
