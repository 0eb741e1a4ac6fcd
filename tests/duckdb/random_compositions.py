"""Operators stacked on each other at random, so that one rewrite meets the result of another.

Every relation has the same columns: the keys `p` and `q`, of one type, and the number `n`.
"""

import re

TABLES = {
    "text": ["SELECT s, 's' || v, id FROM a", "SELECT s, s, k FROM b", "SELECT s, s, v FROM a"],
    "number": ["SELECT k, v, id FROM a", "SELECT v, k, id FROM b", "SELECT id, v, v FROM c"],
}
CONSTANTS = {"text": "'s2'", "number": "2"}
# In a form, $r is any relation, $k either key and $c a constant. {a|b} is one of its choices.
FORMS = [
    "SELECT DISTINCT ON ($k) p, q, n FROM $r x ORDER BY n, p, q",
    "FROM $r x QUALIFY {row_number|rank}() OVER (PARTITION BY $k ORDER BY n, p, q) {= 1|< 3}",
    "SELECT p, {max|min}(q) OVER (PARTITION BY $k), count(n) OVER (ORDER BY $k) FROM $r x",
    "FROM $r x ORDER BY {p, q, n|n DESC, q, p} LIMIT {2|6}",
    "SELECT DISTINCT p, $k, {n|1} FROM $r x",
    "SELECT p, q, {count(*)|max(n)|count(DISTINCT p)|sum(n + 1)::BIGINT} FROM $r x"
    " GROUP BY {p, q|p, q|ROLLUP (p, q)|CUBE (p, q)|GROUPING SETS ((p), (q))}",
    "SELECT p, {min|max}(q), count(q) FROM $r x GROUP BY p {|HAVING bool_or(n % 2 = 0)}",
    "SELECT coalesce(p, $c), $k, count(*) FROM $r x GROUP BY 1, 2",
    "SELECT x.$k, y.$k, x.n FROM $r x JOIN $r y ON x.p = y.$k OR x.q = y.$k",
    "SELECT x.$k, y.$k, y.n FROM $r x {|LEFT|RIGHT|FULL} JOIN $r y"
    " ON x.$k {=|=|IS NOT DISTINCT FROM} y.$k {||AND x.n != y.n}",
    "SELECT p, y.q, x.n FROM $r x {|LEFT|FULL} JOIN $r y USING (p)",
    "FROM $r x WHERE {|NOT} EXISTS (FROM $r y WHERE x.p = y.$k {OR|AND} x.q {=|=|<} y.$k)",
    "FROM $r x WHERE $k {|NOT} IN (SELECT $k FROM $r y WHERE n % {2|3} = 0)",
    "SELECT p, (SELECT {min|max}(y.$k) FROM $r y WHERE x.$k {=|<|!=} y.$k), n FROM $r x",
    "SELECT x.p, y.q, y.n FROM $r x,"
    " LATERAL (SELECT q, n FROM $r z WHERE z.p {=|<=} x.$k ORDER BY n, q LIMIT {1|1|2}) y",
    "SELECT x.p, y.q, y.n FROM $r x, LATERAL (SELECT q, count(*) AS n FROM $r z"
    " WHERE z.p {=|<=} x.$k GROUP BY GROUPING SETS ((q), (p, q))) y",
    "SELECT {p|p|$c}, q, 1 FROM $r x {UNION|EXCEPT|INTERSECT} {|ALL}"
    " SELECT $k, $k, {1|2} FROM $r y",
    "FROM $r x WHERE {n % 2 = 0|p IS NULL|p = q|q < $c|p IN ($c)}",
]


def composition(rng):
    """A query on the small tables of `join_tables`."""
    kind = rng.choice(["text", "text", "number"])
    tables = [f"(FROM ({it}) t(p, q, n))" for it in TABLES[kind]]

    def relation(depth):
        if depth == 0:
            return rng.choice(tables)
        form = re.sub(r"\{(.*?)\}", lambda it: rng.choice(it[1].split("|")), rng.choice(FORMS))
        form = re.sub(r"\$k", lambda _: rng.choice("pq"), form.replace("$c", CONSTANTS[kind]))
        form = re.sub(r"\$r", lambda _: relation(rng.randrange(depth)), form)
        return f"(FROM ({form}) t(p, q, n))"

    start = ""
    if rng.random() < 0.6:
        start = f"WITH w AS {relation(rng.randint(1, 2))} "
        tables += ["w"] * 5
    result = rng.choice(["p, q, n FROM {}", "p FROM {}", "q, count(*) FROM {} GROUP BY q"])
    return f"{start}SELECT {result.format(relation(rng.randint(1, 3)))}"
