"""The queries of the table suite, in SQL and in Polars' own terms."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
from polars import col


@dataclass
class Query:
    name: str
    sql: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None
    # Rows that tie under ORDER BY may differ between engines; this column may not.
    ordered_by: int | None = None


def count(name: str, condition: str, expression: pl.Expr) -> Query:
    sql = f"SELECT count(*) FROM t WHERE {condition}"
    return Query(name, sql, lambda t: t.filter(expression).select(pl.len()))


COUNTRY, IOS, FAILED = col("country") == "C003", col("device") == "ios", col("status") == "failed"
SEGMENT = "country = 'C003' AND device = 'ios'"

EVENTS = [
    count("three equalities", f"{SEGMENT} AND status = 'failed'", COUNTRY & IOS & FAILED),
    count(
        "IN, OR and NOT",
        "(country IN ('C001','C005','C020') OR device = 'tv') AND NOT status = 'ok'",
        (col("country").is_in(["C001", "C005", "C020"]) | (col("device") == "tv"))
        & (col("status") != "ok"),
    ),
    count("age range", "age BETWEEN 25 AND 34", col("age").is_between(25, 34)),
    count(
        "amount range and country",
        "amount BETWEEN 50 AND 200 AND country = 'C003'",
        col("amount").is_between(50, 200) & COUNTRY,
    ),
    Query(
        "one user",
        "SELECT * FROM t WHERE user_id = 1234567",
        lambda t: t.filter(col("user_id") == 1234567),
    ),
    count("prefix LIKE", "url LIKE '/shop/c1%'", col("url").cat.starts_with("/shop/c1")),
    Query(
        "filtered GROUP BY",
        "SELECT country, count(*) FROM t WHERE device = 'ios' AND status = 'failed'"
        " GROUP BY country",
        lambda t: t.filter(IOS & FAILED).group_by("country").len(),
    ),
    Query(
        "filtered SUM",
        f"SELECT sum(amount) FROM t WHERE {SEGMENT}",
        lambda t: t.filter(COUNTRY & IOS).select(col("amount").sum()),
    ),
    Query(
        "filtered COUNT(DISTINCT)",
        f"SELECT count(DISTINCT user_id) FROM t WHERE {SEGMENT}",
        lambda t: t.filter(COUNTRY & IOS).select(col("user_id").n_unique()),
    ),
    Query(
        "filtered top 10",
        f"SELECT * FROM t WHERE {SEGMENT} ORDER BY amount DESC LIMIT 10",
        lambda t: t.filter(COUNTRY & IOS).sort("amount", descending=True).head(10),
        ordered_by=5,
    ),
]

ADDRESSES = count(
    "city and two streets",
    "city = 0 AND (street = 1 OR street = 2)",
    (col("city") == 0) & ((col("street") == 1) | (col("street") == 2)),
)
ADDRESSES_ANSWER = 19_845
