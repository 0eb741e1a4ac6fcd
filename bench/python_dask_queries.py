"""The Star Schema Benchmark on one and on two Dask workers, which have a thread each."""

import argparse
import os
import shutil
import statistics
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import sql_data
import sql_suites
from measure import BITSIFT, DATA, milliseconds
from report import Report

TURNS = 5


def indexes(scale: float, seed: int) -> Path:
    def fill(folder: Path) -> None:
        (parquet := folder / "parquet").mkdir()
        sql_data.ssb(parquet, scale, seed)
        sql_suites.index_all(BITSIFT, parquet, folder)
        shutil.rmtree(parquet)

    return sql_suites.made_once(DATA / "sql" / f"ssb-{scale:g}-{seed}" / "shared", fill)


def cluster(workers: int) -> Any:
    return import_module("distributed").Client(
        host="127.0.0.1",
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,
        set_as_default=False,
    )


def medians(calls: Sequence[Callable[[], object]]) -> list[float]:
    """They take turns, so that the machine's drift touches all."""
    turns = [[milliseconds(call) for call in calls] for _ in range(TURNS)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def without_dask(database: Any, sql: str) -> list[float]:
    """The workers' part in this process: whole, its first half alone, and both halves at once."""
    native, bind = import_module("bitsift._native"), import_module("bitsift._parameters").bind
    query = native.SharedQuery.of(database._inner, sql, bind(None))
    part = partial(native.run_part, query.task(), query.next_round()[0], [], memory=None)
    with ThreadPoolExecutor(2) as threads:
        both = partial(threads.map, part, [(0, 2), (1, 2)])
        return medians([partial(part, (0, 1)), partial(part, (0, 2)), lambda: list(both())])


def run(report: Report, options: argparse.Namespace) -> None:
    if not options.queries:
        return report.note("SSB on Dask is left out, since it needs --queries")
    scale = options.scale or (1 if options.quick else 30)
    folder = indexes(scale, options.seed)
    os.environ["RAYON_NUM_THREADS"] = "1"
    database, shared = import_module("bitsift").connect(folder), import_module("bitsift.dask").sql
    times, bare = {}, []
    with cluster(1) as one, cluster(2) as two:
        for name, sql in sql_suites.queries("ssb", options.queries).items():
            calls = [partial(shared, database, sql, client=it) for it in (two, one)]
            expected = database.sql(sql).rows()
            if any(call().rows() != expected for call in calls):
                raise RuntimeError(f"{name} has other rows on the workers than in one process")
            on_two, on_one = medians(calls)
            times[name] = on_two, on_one
            bare.append(without_dask(database, sql))
        (idle,) = medians([partial(shared, database, "SELECT count(*) FROM lineorder", client=two)])
    report.cases(f"SSB {scale:g} on two workers", "one worker", times)
    on_two, on_one = map(sum, zip(*times.values(), strict=True))
    report.row(f"SSB {scale:g} on two workers: all", "one worker", on_two, on_one, "ms")
    whole, half, halves = map(sum, zip(*bare, strict=True))
    report.row("without Dask: one half alone", "the whole", half, whole, "ms")
    report.row("without Dask: both halves at once", "the whole", halves, whole, "ms")
    report.figure("Dask's own time: a count of all rows on two workers", idle, "ms")
