"""Kinds of query that the public suites lack, each in several spellings."""

from collections.abc import Callable
from random import Random

# For each name, the texts that its runs take in turn.
Cases = dict[str, list[str]]

WEEKDAY_AND_HOUR = {
    "extract": "extract(dow FROM ts), extract(hour FROM ts)",
    "functions": "dayofweek(ts), hour(ts)",
    "strftime": "strftime(ts, '%a'), strftime(ts, '%H')",
}
OFFICE_HOURS = {
    "functions": "hour(ts) BETWEEN 9 AND 17 AND isodow(ts) <= 5",
    "date_part": "date_part('hour', ts) BETWEEN 9 AND 17 AND date_part('isodow', ts) <= 5",
    "strftime": "strftime(ts, '%H') BETWEEN '09' AND '17' AND strftime(ts, '%u') <= '5'",
}
MONTH = {
    "date_trunc": "date_trunc('month', ts)",
    "strftime": "strftime(ts, '%Y-%m')",
    "extract": "extract(year FROM ts), extract(month FROM ts)",
}
DAY = {"a cast": "ts::DATE", "strftime": "strftime(ts, '%Y-%m-%d')"}
SEARCHES: dict[str, Callable[[str, str], str]] = {
    "LIKE": lambda column, needle: f"{column} LIKE '%{needle}%'",
    "ILIKE": lambda column, needle: f"{column} ILIKE '%{needle.swapcase()}%'",
    "contains": lambda column, needle: f"contains({column}, '{needle}')",
    "regexp_matches": lambda column, needle: f"regexp_matches({column}, '{needle}.*[0-4]$')",
}


def everyday(_rng: Random, _runs: int) -> Cases:
    def spelled(name: str, sql: str, spellings: dict[str, str]) -> dict[str, str]:
        return {f"{name}, {how}": sql.format(it) for how, it in spellings.items()}

    def grouped(values: str) -> str:
        return f"SELECT {{}}, {values} FROM events GROUP BY ALL"

    queries = {
        **spelled("heatmap", grouped("count(*)"), WEEKDAY_AND_HOUR),
        **spelled("office hours", "SELECT count(*) FROM events WHERE {}", OFFICE_HOURS),
        **spelled("users a month", grouped("count(DISTINCT user_id)"), MONTH),
        **spelled("estimated users", grouped("device, approx_count_distinct(user_id)"), MONTH),
        **spelled("sum a day", grouped("sum(amount)"), DAY),
        "arithmetic": """SELECT device, sum(amount * age), avg(amount / age), stddev(amount)
            FROM events GROUP BY device""",
        "top pairs": """SELECT url, country, count(*) AS n FROM events
            GROUP BY url, country ORDER BY n DESC LIMIT 5""",
        "quantile": "SELECT status, quantile_cont(amount, 0.9) FROM events GROUP BY status",
    }
    return {name: [sql] for name, sql in queries.items()}


def substrings(rng: Random, runs: int) -> Cases:
    """Each run has a needle of its own, so none is answered from what an earlier one found."""
    # Part of an item's hexadecimal id, and the end of a word with the start of a page's number.
    needles = {
        "URL": (f"{it:X}" for it in rng.sample(range(0xA0000, 0x100000), runs * len(SEARCHES))),
        "Title": (f"ница {it}" for it in rng.sample(range(10**4, 10**5), runs * len(SEARCHES))),
    }
    return {
        f"{column}, {how}": [
            f"SELECT count(*) FROM hits WHERE {search(column, next(own))}" for _ in range(runs)
        ]
        for column, own in needles.items()
        for how, search in SEARCHES.items()
    }


# Each with the suite whose tables it asks.
KINDS: dict[str, tuple[str, Callable[[Random, int], Cases]]] = {
    "everyday": ("first-try-events", everyday),
    "substrings": ("clickbench", substrings),
}
