"""The queries of the table suite, in SQL and in Polars' own terms."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import polars as pl
from polars import col
from table_data import DEVICES, SECTIONS, STATUSES


@dataclass
class Query:
    name: str
    sql: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None
    # Rows that tie under ORDER BY may differ between engines; this column may not.
    ordered_by: int | None = None


@dataclass
class Literals:
    """What the ten queries ask about."""

    country: str = "C003"
    countries: tuple[str, ...] = ("C001", "C005", "C020")
    device: str = "ios"
    other_device: str = "tv"
    status: str = "failed"
    unwanted_status: str = "ok"
    ages: tuple[int, ...] = (25, 34)
    amounts: tuple[int, ...] = (50, 200)
    user: int = 1234567
    prefix: str = "/shop/c1"


def random_literals(rng: Random, draw: int, draws: int) -> Literals:
    """Over all `draws`, the country and the status go from the most common to the rarest."""
    rarity = (draw + rng.random()) / draws

    def country(rarity: float) -> str:
        return f"C{int(201**rarity) - 1:03}"

    section = f"/{rng.choice(SECTIONS)}/c"
    return Literals(
        country=country(rarity),
        countries=tuple(country(rng.random()) for _ in range(3)),
        device=rng.choice(DEVICES),
        other_device=rng.choice(DEVICES),
        status=list(STATUSES)[int(rarity * len(STATUSES))],
        unwanted_status=rng.choice(list(STATUSES)),
        ages=tuple(sorted(rng.sample(range(18, 91), 2))),
        amounts=tuple(sorted(int(1000 ** rng.random()) for _ in range(2))),
        user=rng.randrange(5_000_000),
        prefix=section + rng.choice(["", f"{rng.randrange(10)}", f"{rng.randrange(100)}/"]),
    )


def count(name: str, condition: str, expression: pl.Expr) -> Query:
    sql = f"SELECT count(*) FROM t WHERE {condition}"
    return Query(name, sql, lambda t: t.filter(expression).select(pl.len()))


def events(it: Literals) -> list[Query]:
    country, device = col("country") == it.country, col("device") == it.device
    status = col("status") == it.status
    segment = f"country = {it.country!r} AND device = {it.device!r}"
    return [
        count(
            "three equalities", f"{segment} AND status = {it.status!r}", country & device & status
        ),
        count(
            "IN, OR and NOT",
            f"(country IN {it.countries} OR device = {it.other_device!r})"
            f" AND NOT status = {it.unwanted_status!r}",
            (col("country").is_in(it.countries) | (col("device") == it.other_device))
            & (col("status") != it.unwanted_status),
        ),
        count(
            "age range",
            f"age BETWEEN {it.ages[0]} AND {it.ages[1]}",
            col("age").is_between(it.ages[0], it.ages[1]),
        ),
        count(
            "amount range and country",
            f"amount BETWEEN {it.amounts[0]} AND {it.amounts[1]} AND country = {it.country!r}",
            col("amount").is_between(it.amounts[0], it.amounts[1]) & country,
        ),
        Query(
            "one user",
            f"SELECT * FROM t WHERE user_id = {it.user}",
            lambda t: t.filter(col("user_id") == it.user),
        ),
        count("prefix LIKE", f"url LIKE '{it.prefix}%'", col("url").cat.starts_with(it.prefix)),
        Query(
            "filtered GROUP BY",
            f"SELECT country, count(*) FROM t WHERE device = {it.device!r}"
            f" AND status = {it.status!r} GROUP BY country",
            lambda t: t.filter(device & status).group_by("country").len(),
        ),
        Query(
            "filtered SUM",
            f"SELECT sum(amount) FROM t WHERE {segment}",
            lambda t: t.filter(country & device).select(col("amount").sum()),
        ),
        Query(
            "filtered COUNT(DISTINCT)",
            f"SELECT count(DISTINCT user_id) FROM t WHERE {segment}",
            lambda t: t.filter(country & device).select(col("user_id").n_unique()),
        ),
        Query(
            "filtered top 10",
            f"SELECT * FROM t WHERE {segment} ORDER BY amount DESC LIMIT 10",
            lambda t: t.filter(country & device).sort("amount", descending=True).head(10),
            ordered_by=5,
        ),
    ]


EVENTS = events(Literals())

ADDRESSES = count(
    "city and two streets",
    "city = 0 AND (street = 1 OR street = 2)",
    (col("city") == 0) & ((col("street") == 1) | (col("street") == 2)),
)
ADDRESSES_ANSWER = 19_845
