"""Random queries with expressions, over the table that `TABLE` makes."""

import random

ROWS = """
SELECT
    range AS id,
    CASE WHEN h % 11 > 0 THEN (h % 2001)::BIGINT - 1000 END AS i,
    (h // 7 % 9)::BIGINT AS small,
    CASE WHEN h % 13 > 0 THEN ((h // 3 % 200001)::BIGINT - 100000)::DECIMAL(18, 0) * 0.01 END
        ::DECIMAL(18, 2) AS d,
    CASE WHEN h % 17 > 0 THEN ((h // 5 % 4001)::BIGINT - 2000) / 8 END AS f,
    CASE WHEN h % 7 > 0 THEN
        ['', 'Ab', 'ab c', ' É_x ', 'straße', '12', '-7', '1.5', 'a,b,c', '日本']
        [(h // 11 % 10 + 1)::BIGINT] END AS s,
    '/' || ['shop', 'Blog'][(h % 2 + 1)::BIGINT] || '/' || (h // 13 % 30000) AS url,
    CASE WHEN h % 19 > 0 THEN DATE '1965-01-01' + (h // 17 % 25000)::INT END AS day,
    CASE WHEN h % 23 > 0 THEN TIMESTAMP '2023-12-20' + to_seconds(range * 400 + (h % 1000) / 4) END
        AS ts,
    CASE WHEN h % 5 > 0 THEN h // 19 % 2 = 0 END AS flag,
    CASE WHEN h % 29 > 0 THEN [['a', 'b', 'c d', 'e,f', NULL][(hash(h, n) % 5 + 1)::BIGINT]
        FOR n IN range((h // 23 % 4)::BIGINT)] END AS tags,
    [(hash(h, n) % 40)::BIGINT FOR n IN range((h // 29 % 3)::BIGINT)] AS numbers
FROM (SELECT range, hash(range) AS h FROM range({numbers}))
"""
TABLE = "CREATE TABLE t AS " + ROWS.format(numbers="$rows")

# What each kind of value can be. The first line of each has no placeholders.
GRAMMAR = {
    "int": """i; small; id; 0; 3; (-7); 100
        ({int} + {int}); ({int} - {int}); ({int}::BIGINT * small); ({int} // 7); ({int} % 5)
        abs({int}); length({text}); round({int}, -1); (- {int}); sign({float}); len({tags})
        extract({part} FROM {time}); extract({day_part} FROM {date}); year({date}); hour({time})
        date_diff('{unit}', {time}, {time}); ({date} - {date}); CAST({decimal} AS BIGINT)
        CAST(f AS BIGINT); TRY_CAST(s AS BIGINT); strpos({text}, 'b'); {bool}::BIGINT; numbers[1]
        extract(hour FROM {span}); extract(day FROM {span})
        nullif({int}, 3); greatest({int}, {int}); coalesce({int}, {int})
        CASE WHEN {bool} THEN {int} WHEN {bool} THEN {int} END
        CASE {int} WHEN 0 THEN 1 WHEN {int} THEN 2 ELSE {int} END
        CASE WHEN s IN ('12', '-7') THEN CAST(s AS INT) END""",
    "decimal": """d; d; 0.5; (-12.25)
        ({decimal} + {decimal}); ({decimal} - {int}); (d * 1.5); (d * small); (d % 7)
        round({decimal}, 1); round({decimal}); floor({decimal}); ceil({decimal}); abs({decimal})
        CAST({decimal} AS DECIMAL(30, 1)); coalesce({decimal}, {int}); least({decimal}, {int})
        CASE WHEN {bool} THEN {decimal} ELSE {int} END""",
    "float": """f; f; 2.5e0
        ({float} + {int}); (f * {float}); ({int} / 8); ({float} - {float}); ({float} / 4)
        round({float}, 1); round({int} / 200, 2)
        floor({float}); abs({float}); CAST({int} AS DOUBLE); epoch({time})
        coalesce({float}, {float})""",
    "text": r"""s; s; url; 'ab'; ''
        lower({text}); upper({text}); trim({text}); ({text} || {text}); concat({text}, {int})
        substring({text}, {few}); substring({text}, {few}, {few}); left({text}, {few})
        right({text}, {few}); replace({text}, 'b', 'xy'); split_part({text}, '/', {few})
        CAST({int} AS VARCHAR); {decimal}::VARCHAR; f::VARCHAR; {time}::VARCHAR; {tags}::VARCHAR
        regexp_extract({text}, '(\w)(\d+)', 2); regexp_replace({text}, '([ab])', '<\1>', 'g')
        strftime({time}, '%Y-%m %a %H'); monthname({date}); coalesce({text}, 'none'); tags[{few}]
        CASE WHEN {bool} THEN {text} ELSE {text} END; {span}::VARCHAR""",
    "date": """day; day; DATE '2000-02-29'
        ({date} + 40); ({date} - 366); CAST({time} AS DATE); coalesce({date}, {date})""",
    "time": """ts; ts; TIMESTAMP '2024-03-31 12:00:00'
        date_trunc('{unit}', {time}); date_trunc('{unit}', {date}); ({time} + {interval})
        ({date} - {interval}); CAST({date} AS TIMESTAMP); ({time} + INTERVAL (small) DAY)""",
    "span": """(ts - day); (ts - TIMESTAMP '2024-01-01'); INTERVAL (i) HOUR; INTERVAL (small) MONTH
        ({span} + {interval}); ({span} * small); ({span} / 8)""",
    "tags": """tags; tags; ['a', 'b']
        [{text}, 'b']""",
    "bool": r"""flag; (s = 'Ab'); (i > 0); (small IN (1, 2)); (day < '1990-01-01')
        ({int} {is} {int}); ({decimal} {is} {int}); ({float} {is} {int}); ({text} {is} {text})
        ({time} {is} {time}); ({date} {is} {time}); ({int} BETWEEN {int} AND {int})
        ({int} IN (0, 3, {int})); ({int} NOT IN (1, NULL)); ({span} > {interval})
        ({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({bool} IS NOT TRUE)
        ({text} IS NULL); ({int} IS DISTINCT FROM {int}); ({text} LIKE '%b_%')
        ({text} ILIKE '%É%'); ({text} NOT LIKE '/b%'); ({text} LIKE '%' || s || '_%')
        regexp_matches({text}, '^/\w+/1\d$|[Aé]'); regexp_matches({text}, 'BLOG', 'i')
        starts_with({text}, '/s'); contains({text}, s); ends_with({text}, '7')
        list_contains({tags}, 'a'); list_contains(tags, {text}); list_contains(numbers, {int})
        list_has_any({tags}, ['b', 'e,f', 'z']); list_has_all({tags}, ['a', 'c d'])
        list_has_all(tags, {tags}); list_has_any(numbers, [1, 2, 39]); (tags = {tags})
        ({int} {among} (SELECT {int} {keys})); ({int} {among} (SELECT {decimal} {keys}))
        ({decimal} {among} (SELECT {float} {keys})); ({date} {among} (SELECT {time} {keys}))
        ({time} {among} (SELECT {date} {keys})); ({text} {among} (SELECT {text} {keys}))
        (i {among} (SELECT max(x.i) FROM t x GROUP BY x.s)); ({int} ISNULL)
        (year(ts) = 2024); (ts::DATE = '2024-01-05'); (date_trunc('month', ts) >= '2024-02-01')""",
    "aggregate": """count(*); count(s); sum(d); max(ts); median(i); min(tags)
        sum({int}); sum({decimal}); sum({float}); avg({decimal}); min({text}); max({time})
        count({text}); count(DISTINCT {int}); count(DISTINCT {text}); sum(DISTINCT {int})
        median({int}); median({float}); median({text}); median({date}); quantile_disc({time}, 0.9)
        quantile_cont({int}, 0.25); quantile_disc({decimal}, [0, 0.5, 1]); stddev({int})
        bool_or({bool}); sum(if(s = 'Ab' OR flag, 1, 0)); max(ts - day); count(DISTINCT {span})
        count(DISTINCT tags)""",
    "among": "IN; NOT IN",
    "keys": """FROM t WHERE id < 0; FROM t WHERE id < 3; FROM t t WHERE t.id % 7 = 0; FROM t x
        FROM t WHERE {bool}; FROM t x WHERE x.id < 40 AND {bool}""",
    "interval": """INTERVAL 36 HOUR; INTERVAL 1 MONTH; INTERVAL '90' DAY
        INTERVAL '1 year 2 days 3 hours'""",
    "unit": "year; quarter; month; week; day; hour; minute; second",
    "day_part": "year; quarter; month; week; day; dow; doy; isodow",
    "part": "year; month; day; hour; minute; second; millisecond",
    "few": "-7; -2; -1; 0; 1; 2; 3; 9",
    "is": "=; <>; <; <=; >; >=",
}
VALUES = ["int", "decimal", "float", "text", "date", "time", "bool", "tags"]


def forms(lines):
    return [form.strip() for line in lines for form in line.split(";")]


class RandomExpressions:
    def __init__(self, seed, grammar=GRAMMAR):
        self.rng = random.Random(seed)
        self.leaves = {kind: forms(text.splitlines()[:1]) for kind, text in grammar.items()}
        self.forms = {kind: forms(text.splitlines()) for kind, text in grammar.items()}

    def make(self, kind, depth=2):
        is_leaf = depth <= 0 or self.rng.random() < 0.1
        form = self.rng.choice((self.leaves if is_leaf else self.forms)[kind])
        first, *holes = form.split("{")
        filled = (hole.split("}") for hole in holes)
        return first + "".join(self.make(inner, depth - 1) + rest for inner, rest in filled)

    def value(self):
        return self.make(self.rng.choice(VALUES), self.rng.randint(0, 2))

    def aggregate(self):
        only = f" FILTER (WHERE {self.make('bool')})" if self.rng.random() < 0.3 else ""
        return self.make("aggregate") + only

    def query(self):
        rng = self.rng
        where = f"WHERE {self.make('bool', 3)}" if rng.random() < 0.8 else ""
        values = ", ".join(f"{self.value()} AS v{at}" for at in range(rng.randint(1, 3)))
        aggregates = ", ".join(self.aggregate() for _ in range(rng.randint(1, 3)))
        way, limit = rng.choice(["", "DESC", "NULLS FIRST"]), f"LIMIT {rng.choice([5, 200])}"
        having = rng.choice(["", "HAVING count(*) > 2", "HAVING sum(i) * 2 < max(small) OR n = 1"])
        grouped = f"{aggregates}, count(*) AS n FROM t"
        of_tags = f"{where} AND tag IS DISTINCT FROM {self.make('text', 0)}"
        unnested = f"t, unnest(tags) AS u(tag) {where and of_tags}"
        return rng.choice(
            [
                f"SELECT {aggregates} FROM t {where}",
                f"SELECT {values} FROM t {where} {limit}",
                f"SELECT {values}, id FROM t {where} ORDER BY v0 {way}, id {limit}",
                f"SELECT DISTINCT {values} FROM t {where} ORDER BY ALL {limit}",
                f"SELECT {self.value()}, {grouped} {where} GROUP BY 1 {having} ORDER BY 1 {limit}",
                f"SELECT {self.value()} AS k, small, {grouped} {where} GROUP BY k, small {having}"
                f" ORDER BY n % 3 {way}, k, 2 {limit}",
                f"SELECT tag, count(*) FROM t, unnest(tags) u(tag) {where} GROUP BY tag ORDER BY 1",
                f"SELECT upper(tag), {aggregates} FROM {unnested} GROUP BY 1 ORDER BY 1",
                f"SELECT id, tag FROM {unnested} ORDER BY ALL {limit}",
            ]
        )
