"""The seeded tables of the table suite, made once under target/."""

from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from measure import DATA
from numpy.typing import NDArray

STATUSES = {
    "ok": 0.6,
    "pending": 0.2,
    "failed": 0.1,
    "refunded": 0.05,
    "cancelled": 0.025,
    "timeout": 0.015,
    "fraud": 0.007,
    "unknown": 0.003,
}
DEVICES = ["ios", "android", "web", "tv"]
SECTIONS = ["shop", "blog", "docs", "help", "news"]


def zipf(rng: np.random.Generator, values: int, rows: int) -> NDArray[np.int64]:
    weights = 1 / np.arange(1, values + 1)
    return rng.choice(values, rows, p=weights / weights.sum())


def events(rows: int, seed: int) -> tuple[Path, Path]:
    """The table as CSV and as Parquet, both written by DuckDB."""
    folder = DATA / f"events-{rows}-{seed}"
    csv, parquet = folder / "events.csv", folder / "events.parquet"
    if parquet.exists():
        return csv, parquet
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    places = zip(rng.choice(SECTIONS, 100_000), rng.integers(0, 100, 100_000), strict=True)
    urls = [f"/{section}/c{category}/item{n}" for n, (section, category) in enumerate(places)]
    seconds = np.sort(rng.integers(0, 365 * 86_400, rows)).astype("timedelta64[s]")
    statuses = rng.choice(len(STATUSES), rows, p=list(STATUSES.values()))
    frame = pl.DataFrame(
        {
            "user_id": rng.integers(0, 5_000_000, rows),
            "country": pl.Series([f"C{n:03}" for n in range(200)]).gather(zipf(rng, 200, rows)),
            "device": pl.Series(DEVICES).gather(rng.integers(0, 4, rows)),
            "status": pl.Series(list(STATUSES)).gather(statuses),
            "age": pl.Series(rng.integers(18, 91, rows)).set(
                pl.Series(rng.random(rows) < 0.05), None
            ),
            "amount": rng.lognormal(3, 1, rows).round(2),
            "ts": np.datetime64("2025-01-01", "us") + seconds,
            "url": pl.Series(urls).gather(zipf(rng, len(urls), rows)),
        }
    )
    relation = duckdb.from_arrow(frame.to_arrow())
    relation.write_csv(str(csv))
    relation.write_parquet(str(folder / "unfinished.parquet"))
    (folder / "unfinished.parquet").rename(parquet)
    return csv, parquet


def tags(rows: int, seed: int) -> Path:
    """Five tags a row, drawn from 1,000 by Zipf's law; a row may draw one twice."""
    file = DATA / f"tags-{rows}-{seed}" / "tags.parquet"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        drawn = zipf(np.random.default_rng(seed), 1000, 5 * rows)
        names = pl.Series([f"t{n}" for n in range(1000)]).gather(drawn)
        frame = pl.DataFrame(
            {"id": np.arange(rows), "tags": names.reshape((rows, 5)).arr.to_list()}
        )
        frame.write_parquet(file.with_name("unfinished.parquet"))
        file.with_name("unfinished.parquet").rename(file)
    return file


def addresses(zipf_streets: bool = False) -> Path:
    DATA.mkdir(parents=True, exist_ok=True)
    rng, file = np.random.default_rng(11), DATA / f"addresses{'-zipf' * zipf_streets}.csv"
    cities = rng.integers(0, 5, 500_000)
    streets = zipf(rng, 10, 500_000) if zipf_streets else rng.integers(0, 10, 500_000)
    pl.DataFrame({"city": cities, "street": streets}).write_csv(file)
    return file
