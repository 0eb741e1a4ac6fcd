"""The SQL suite: queries that others wrote, against DuckDB and ClickHouse on their own tables."""

import argparse
import os
import shutil
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from random import Random
from textwrap import shorten

import chdb
import duckdb
import sql_against
import sql_cold
import sql_engines
import sql_suites
from charts import bars, chart
from measure import BITSIFT, ROUNDS, bitsift_version, needs_more
from report import Report, mean_ratio, worst_case
from sql_cases import KINDS, Cases
from sql_check import expect
from sql_engines import Bitsift, ClickHouse, DuckDB, Engine
from sql_session import Failed, Session

# The suites of the headline, with their titles. They also run in ClickHouse, and from a cold cache.
PUBLIC = {
    "clickbench": "ClickBench, on a generated table",
    "ssb": "Star Schema Benchmark",
    "ssb-flat": "The same as one flat table",
    "tpch": "TPC-H",
}
GROUPS = sql_suites.GROUPS | {name: [name] for name in KINDS} | {"public": [*PUBLIC]}
OURS, TEXT, ENUMS = "bitsift", "DuckDB, text", "DuckDB, ENUMs"

# For each engine, the milliseconds of each query that it answered rightly.
Times = dict[str, dict[str, float]]
# For each peer, our milliseconds and its own for each query.
Pairs = dict[str, dict[str, tuple[float, float]]]


def run(report: Report, options: argparse.Namespace) -> None:
    if options.against:
        return sql_against.run(report, options)
    peers = {"DuckDB": duckdb.__version__, "chdb": chdb.__version__}
    report.heading({"bitsift": bitsift_version(), **peers})
    groups = options.only.split(",") if options.only else [*sql_suites.SUITES, *KINDS]
    run_suites(report, options, [suite for group in groups for suite in GROUPS[group]])


def run_suites(report: Report, options: argparse.Namespace, suites: Iterable[str]) -> None:
    found, failed = {}, []
    for suite in suites:
        source, cases = cases_of(suite, options)
        if source == "clickbench":
            report.note(f"{suite}: the table is generated, and stands in for ClickBench's own")
        parquet = tables(source, options)
        found[suite] = run_suite(report, suite, cases, parquet, indexes(parquet, options.reindex))
        failed += [f"{suite} {name}" for name in cases if name not in found[suite][TEXT]]
    if failed:
        sys.exit(f"{len(failed)} failed: {', '.join(failed)}")
    if found.keys() >= PUBLIC.keys():
        draw_headline([found[suite] for suite in PUBLIC], options.quick)


def cases_of(suite: str, options: argparse.Namespace) -> tuple[str, Cases]:
    """With the name of the suite that has their tables."""
    if suite in KINDS:
        source, make = KINDS[suite]
        return source, make(Random(options.seed), 1 + ROUNDS)
    return suite, {name: [sql] for name, sql in sql_suites.queries(suite, options.queries).items()}


def tables(suite: str, options: argparse.Namespace) -> Path:
    return sql_suites.tables(
        suite, "quick" if options.quick else "full", options.seed, options.queries
    )


made_again: set[Path] = set()


def indexes(parquet: Path, reindex: bool) -> Path:
    """The folder of indexes for a folder of Parquet files. A run makes them at most once."""
    folder = parquet.with_name("indexes")
    if reindex and folder not in made_again:
        made_again.add(folder)
        shutil.rmtree(folder, ignore_errors=True)
    return sql_suites.made_once(folder, partial(sql_suites.index_all, BITSIFT, parquet))


def run_suite(report: Report, suite: str, cases: Cases, parquet: Path, indexed: Path) -> Pairs:
    files = {TEXT: sql_engines.duckdb_file(parquet), ENUMS: sql_engines.enum_file(parquet)}
    with ExitStack() as stack:
        text, enums = (stack.enter_context(closing(DuckDB(it))) for it in files.values())
        engines: dict[str, Engine] = {
            OURS: Bitsift(stack.enter_context(Session(BITSIFT, indexed))),
            ENUMS: enums,
        }
        if suite in PUBLIC:
            folder = sql_engines.clickhouse_folder(parquet)
            engines["ClickHouse"] = stack.enter_context(closing(ClickHouse(folder)))
        times = warm_times(report, suite, cases, text, engines)

    pairs = paired(times)
    for name, own in pairs.items():
        report.cases(suite, name, own)
        report.note(f"{suite}: {len(own)} of {len(cases)} agree and are timed against {name}")
    if suite not in KINDS:
        report.figure(f"{suite}: size over Parquet's", size(indexed) / size(parquet), "times")
    if suite in PUBLIC and hasattr(os, "posix_fadvise"):
        timers = {name: partial(sql_cold.theirs, it) for name, it in files.items()}
        cold: Times = defaultdict(dict)
        for name in pairs[TEXT]:
            for engine, timer in {OURS: partial(sql_cold.ours, indexed), **timers}.items():
                if name in times[engine]:
                    cold[engine][name] = timer(cases[name][0])
        report.cases(f"{suite}, cold", "DuckDB", paired(cold)["DuckDB"])
    return pairs


def warm_times(
    report: Report, suite: str, cases: Cases, oracle: DuckDB, others: dict[str, Engine]
) -> Times:
    """The engines and the queries take turns. The first round only checks answers and warms."""
    engines = others | {TEXT: oracle}
    runs: dict[str, dict[str, list[float]]] = {
        name: {it: [] for it, engine in others.items() if engine.takes(texts[0])} | {TEXT: []}
        for name, texts in cases.items()
    }
    for turn in range(1 + ROUNDS):
        for name, own in runs.items():
            sql, is_new = cases[name][turn % len(cases[name])], turn < len(cases[name])
            expected = expect(oracle.connection, sql) if is_new else None
            for engine in [engine for engine, times in own.items() if needs_more(times)]:
                try:
                    if turn > 0:
                        own[engine].append(engines[engine].time(sql))
                    if expected and engine != TEXT:
                        engines[engine].check(oracle.connection, sql, expected)
                except (Failed, duckdb.Error) as error:
                    left_out = f"is left out for {engine}: {shorten(str(error), 160)}"
                    what = f"FAILED: {error}" if engine == OURS else left_out
                    report.note(f"{suite}: {name} {what}")
                    del own[engine]
    return {
        engine: {name: statistics.median(it[engine]) for name, it in runs.items() if engine in it}
        for engine in [TEXT, *others]
    }


def paired(times: Times) -> Pairs:
    """DuckDB is credited with the faster of its two tables, query by query."""
    faster = {name: min(it, times[ENUMS].get(name, it)) for name, it in times[TEXT].items()}
    peers = {"DuckDB": faster} | {it: times[it] for it in times if it not in (OURS, ENUMS)}
    return {
        peer: {name: (it, theirs[name]) for name, it in times[OURS].items() if name in theirs}
        for peer, theirs in peers.items()
    }


def size(folder: Path) -> int:
    return sum(it.stat().st_size for it in folder.rglob("*") if it.is_file())


def draw_headline(suites: list[Pairs], quick: bool) -> None:
    def worst_ratio(times: dict[str, tuple[float, float]]) -> float:
        ours, theirs = times[worst_case(times)]
        return theirs / ours

    ratios = {"geometric mean": mean_ratio, "worst query": worst_ratio}
    with chart("headline", quick, 1, 2, 3.2) as panels:
        for panel, (title, ratio) in zip(panels, ratios.items(), strict=True):
            series = {peer: [ratio(it[peer]) for it in suites] for peer in ("DuckDB", "ClickHouse")}
            bars(panel, f"Their time over bitsift's: {title}", [*PUBLIC.values()], series)
            panel.axvline(1, color="#555555", linewidth=0.8, linestyle=":")
        panels[1].set_yticks([])
        panels[0].figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2
        )
