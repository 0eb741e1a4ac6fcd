"""Where bitsift means to differ from DuckDB. The manual must give each reason."""

import math
import re
import struct

from sweep import Refusal


def in_sql(pattern):
    return lambda it: re.search(pattern, it.sql)


def is_refused(words):
    return lambda it: isinstance(it.ours, Refusal) and words in it.ours.message


def are_numbers(pattern, are_alike):
    """Both answers to SQL of this pattern are numbers, and alike."""

    def holds(it):
        try:
            return re.search(pattern, it.sql) and are_alike(float(it.ours), float(it.theirs))
        except (TypeError, ValueError):
            return False

    return holds


def as_real(number):
    return struct.pack("f", number)


# Words from the manual's reason, and the test for an outcome that differs for it.
REASONS = {
    "compared with a constant exactly": in_sql(
        r"(= |< |FROM |nullif).*'(9223372036854775808|1e15)'::DOUBLE"
        r"|^\('(9223372036854775808|1e15)'::DOUBLE\) (=|<|>=|IS)"
    ),
    "38 digits": lambda it: (
        is_refused("overflows")(it) or re.search(r"(\.5|\d{39}|1e38)'.* AS HUGEINT", it.sql)
    ),
    "fewest digits": are_numbers("::REAL", lambda a, b: as_real(a) == as_real(b)),
    "remainder": in_sql(r"^avg.*microsecond"),
    "last digit": are_numbers(
        r"^(avg|median|quantile_cont|cbrt|round(_even)?\(.*(15|40))",
        lambda a, b: math.isclose(a, b, rel_tol=1e-15),
    ),
    "cuts it short": are_numbers(
        r"^(median|quantile_cont).*DECIMAL", lambda a, b: math.isclose(a, b, abs_tol=1.1e-3)
    ),
    "equal values": lambda it: (
        are_numbers("^(max|min|median|quantile)", lambda a, b: a == b == 0)(it)
        or re.search(r"^(max|greatest).*('30 days'.*'1 month|'36 hours'.*'1 day 12)", it.sql)
    ),
    "by their days first": in_sql(r"^greatest(?=.*'36 hours')(?=.*'1 day -1 hour')"),
    "ignores the end": in_sql(r"(PM|am|00 ago|00 1 day)'::VARCHAR\) AS"),
    "only one meaning": in_sql(r"(' 2024-01-05 '|:15 \+02(:00)?'|'-0\.4').* AS (TIMES|U)"),
    "two signs": in_sql(r"'\+-1'"),
    "mixes up": in_sql(r"^date_diff\('quarter'.*\(BC\)"),
    "no middle": in_sql(r"^median.*infinity"),
    "no age": in_sql(r"^age.*infinity"),
    "mixed signs": in_sql(r"^age.*'(2024-10-27|2006-10-29) .*'\1 "),
    "rolls it over": lambda it: (
        is_refused("there is no time ")(it)
        or re.search(r"^try_strptime.*('2021 53 1'.*%V|'2024-02-30'.*%z)", it.sql)
    ),
    "exact digits": in_sql(r"^(format|printf).*f.*'1e308'"),
    "miscounts": in_sql(
        r"^time_bucket.*'7 days'.*Apia"
        r"|^date_diff\('(day|week)'.*'(2011-12|2024-03-10|2024-11-03|2006-10)"
    ),
    "21,000 years": is_refused("interval is out of range"),
    "before any row": lambda it: (
        is_refused("in the replacement")(it)
        or (is_refused("an interval has no ")(it) and it.theirs is None)
    ),
}


def reason_for(outcome):
    return next((words for words, holds in REASONS.items() if holds(outcome)), None)
