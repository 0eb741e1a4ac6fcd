"""The statements behind the explorer's cards on the events table, for bitsift and for DuckDB."""

from dataclasses import dataclass
from datetime import datetime, timedelta

TOP = 8
START = datetime(2025, 1, 1)
TEXTS = ["country", "device", "status", "url"]


@dataclass
class Histogram:
    """Evenly spaced edges, and the arithmetic that numbers the same buckets in DuckDB."""

    edges: list[str]
    arithmetic: str


HISTOGRAMS = {
    "user_id": Histogram([str(100_000 * n) for n in range(51)], "user_id // 100000 + 1"),
    "age": Histogram([str(18 + 2 * n) for n in range(38)], "age // 2 - 8"),
    "amount": Histogram([str(4 * n) for n in range(51)], "least(floor(amount / 4), 50)::INT + 1"),
    "ts": Histogram(
        [f"TIMESTAMP '{START + timedelta(weeks=n)}'" for n in range(54)],
        f"(epoch_us(ts) - epoch_us(TIMESTAMP '{START}')) // {7 * 86_400_000_000} + 1",
    ),
}
COLUMNS = [*TEXTS, *HISTOGRAMS]

# Each has a condition for each of its columns.
Filter = dict[str, str]
SPRING = "ts >= TIMESTAMP '2025-03-05' AND ts < TIMESTAMP '2025-05-14'"
FILTERS: dict[str, Filter] = {
    "none": {},
    "not one country": {"country": "(country IS NULL OR country NOT IN ('C001'))"},
    "two devices": {"device": "device IN ('ios', 'web')"},
    "an amount range": {"amount": "amount >= 12 AND amount < 48"},
    "one status": {"status": "status IN ('pending')"},
    "ten weeks": {"ts": SPRING},
    "device, ages": {"device": "device IN ('ios')", "age": "age >= 30 AND age < 50"},
    "one URL": {"url": "url IN ('{url}')"},
    "country, status, amounts": {
        "country": "country IN ('C002')",
        "status": "status IN ('failed')",
        "amount": "amount >= 20 AND amount < 100",
    },
    "country, status, device": {
        "country": "country IN ('C007')",
        "status": "status IN ('fraud', 'timeout')",
        "device": "device IN ('ios', 'tv')",
    },
}


def where(chosen: Filter, without: str = "", *more: str) -> str:
    conditions = [it for column, it in chosen.items() if column != without] + list(more)
    return f"WHERE {' AND '.join(conditions)}" if conditions else ""


def totals(chosen: Filter, measure: str) -> str:
    counts = ", ".join(f"count({it})" for it in COLUMNS)
    return f"SELECT count(*), {measure}, {counts} FROM t {where(chosen)}"


def card(column: str, chosen: Filter, measure: str, is_ours: bool) -> str:
    """A card leaves out the condition on its own column."""
    if column in TEXTS:
        rows = where(chosen, column, f"{column} IS NOT NULL")
        return f"SELECT {column}, {measure} FROM t {rows} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {TOP}"
    edges, arithmetic = HISTOGRAMS[column].edges, HISTOGRAMS[column].arithmetic
    key = f"width_bucket({column}, [{', '.join(edges)}])" if is_ours else arithmetic
    return f"SELECT {key}, {measure} FROM t {where(chosen, column)} GROUP BY 1"


def separate(chosen: Filter, measure: str, is_ours: bool) -> list[str]:
    """As the page sends them: the totals, and then a statement for each card."""
    return [totals(chosen, measure), *(card(it, chosen, measure, is_ours) for it in COLUMNS)]


def grouping_sets(chosen: Filter, measure: str) -> list[str]:
    """For DuckDB: one query for the totals and all cards that have the whole filter."""
    shared = [it for it in COLUMNS if it not in chosen]
    keys = [f"{it if it in TEXTS else HISTOGRAMS[it].arithmetic} AS k_{it}" for it in shared]
    names = ", ".join(f"k_{it}" for it in shared)
    sets = ", ".join(f"(k_{it})" for it in shared)
    counts = ", ".join(f"count({it})" for it in chosen) or "NULL"
    place = f"row_number() OVER (PARTITION BY grouping({names}) ORDER BY {measure} DESC, {names})"
    is_text = " OR ".join(f"grouping(k_{it}) = 0" for it in shared if it in TEXTS)
    together = f"""SELECT grouping({names}), {names}, {measure}, {counts}
        FROM (SELECT *, {", ".join(keys)} FROM t {where(chosen)})
        GROUP BY GROUPING SETS ((), {sets}) QUALIFY NOT ({is_text}) OR {place} <= {TOP}"""
    return [together, *(card(it, chosen, measure, False) for it in chosen)]
