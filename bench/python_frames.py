"""Indexing a frame, beside indexing its Parquet file."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
from measure import milliseconds, side_by_side
from report import Report


def run(report: Report, bitsift: Any, parquet: Path, folder: Path, turns: int = 3) -> None:
    def seconds(source: Any) -> float:
        if callable(source):
            source = source()
        return milliseconds(lambda: bitsift.index(source, folder / "frame.sift", force=True)) / 1000

    def categories() -> Any:
        return pl.read_parquet(parquet).with_columns(pl.col(pl.String).cast(pl.Categorical))

    pq = import_module("pyarrow.parquet")
    frames: dict[str, Callable[[], Any]] = {
        "a PyArrow table": lambda: pq.read_table(parquet),
        "a PyArrow reader": lambda: pq.read_table(parquet).to_reader,
        "a Polars frame": lambda: pl.read_parquet(parquet),
        "a Polars frame of categories": categories,
        "a pandas frame": lambda: pq.read_table(parquet).to_pandas(),
    }
    for name, read in frames.items():
        times = side_by_side(partial(seconds, read()), partial(seconds, parquet), turns=turns)
        report.row(f"events: index {name}", "its Parquet file", *times, "s")
