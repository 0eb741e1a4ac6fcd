"""The suites of queries that others wrote: where their texts are, and their tables at each size."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import duckdb
import sql_data
from measure import DATA
from sql_text import statements

Size = Literal["test", "quick", "full"]


@dataclass
class Suite:
    # A file of statements, or a folder with a file for each, in the folder of query texts.
    texts: str
    # TPC's scale factor, or the number of rows.
    scales: dict[Size, float]


def sizes(test: float, quick: float, full: float) -> dict[Size, float]:
    return {"test": test, "quick": quick, "full": full}


SUITES = {
    "tpch": Suite("tpch", sizes(0.02, 0.05, 1)),
    "tpcds": Suite("tpcds", sizes(0.1, 0.1, 1)),
    "ssb": Suite("ssb.sql", sizes(0.03, 0.1, 2)),
    "ssb-flat": Suite("ssb-flat.sql", sizes(0.03, 0.1, 2)),
    "clickbench": Suite("clickbench.sql", sizes(150_000, 300_000, 10_000_000)),
    "first-try-events": Suite("first-try-events.sql", sizes(200_000, 1_000_000, 20_000_000)),
    "first-try-flights": Suite("first-try-flights.sql", sizes(1, 1, 1)),
}
GROUPS = {name: [name] for name in SUITES} | {
    "first-try": ["first-try-events", "first-try-flights"]
}


def queries(suite: str, texts: Path) -> dict[str, str]:
    """By name. Those of one file are numbered from 1."""
    path = texts / SUITES[suite].texts
    if path.is_dir():
        return {it.stem: statements(it.read_text())[0] for it in sorted(path.glob("*.sql"))}
    return {f"q{at:02}": sql for at, sql in enumerate(statements(path.read_text()), 1)}


def made_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        fill(unfinished)
        unfinished.rename(folder)
    return folder


def tables(suite: str, size: Size, seed: int, texts: Path) -> Path:
    """The folder of the suite's Parquet files. TPC's generators take no seed."""
    scale = SUITES[suite].scales[size]
    makers: dict[str, Callable[[Path], None]] = {
        "tpch": lambda it: sql_data.tpch(it, scale),
        "tpcds": lambda it: sql_data.tpcds(it, scale),
        "ssb": lambda it: sql_data.ssb(it, scale, seed),
        "ssb-flat": lambda it: sql_data.ssb_flat(it, tables("ssb", size, seed, texts)),
        "clickbench": lambda it: sql_data.hits(it, int(scale), seed),
        "first-try-events": lambda it: sql_data.events(it, int(scale), seed),
        "first-try-flights": lambda it: sql_data.flights(it, texts.parent / "nycflights13"),
    }
    return made_once(DATA / "sql" / f"{suite}-{scale}-{seed}" / "parquet", makers[suite])


def index_all(bitsift: Path, parquet: Path, indexes: Path, *options: str) -> None:
    for file in parquet.glob("*.parquet"):
        command = [bitsift, "index", file, "-o", indexes / f"{file.stem}.sift", *options]
        done = subprocess.run([str(it) for it in command], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{file} was not indexed: {done.stderr}")


def load_all(connection: duckdb.DuckDBPyConnection, parquet: Path) -> duckdb.DuckDBPyConnection:
    for file in parquet.glob("*.parquet"):
        connection.read_parquet(str(file)).create(file.stem)
    return connection
