"""Random questions about sets of ids, each in one of the ways that people phrase it."""

import random

CONDITIONS = [
    "device = 'ios'",
    "device IN ('web', 'tv')",
    "device <> 'android'",
    "step = 1",
    "step >= 3",
    "step IS NULL",
    "amount > 95",
    "amount = 7 AND device = 'tv'",
    "amount % 7 = 0",
    "amount < 0",
    "ts < '2025-01-20'",
    "ts >= '2025-03-20'",
    "ts >= '2025-03-01' AND (step = 2 OR amount < 10)",
    "n < 300",
]
FLAGS = [
    "bool_or({c})",
    "NOT bool_or({c})",
    "bool_and({c})",
    "bool_or({c}) IS NULL",
    "bool_or({c}) IS NOT TRUE",
    "bool_or({c}) FILTER (WHERE {d})",
    "bool_or({c}) = bool_or({d})",
    "count(*) FILTER (WHERE {c}) > 0",
    "count(*) FILTER (WHERE {c}) = 0",
    "count(step) FILTER (WHERE {c}) >= 1",
    "count(CASE WHEN {c} THEN 1 END) <> 0",
    "count_if({c}) > 0",
    "coalesce(count_if({c}), 0) = 0",
    "sum(CASE WHEN {c} THEN 1 ELSE 0 END) = 0",
    "sum(CASE WHEN {c} THEN 2 END) > 1",
    "sum(({c})::INT) > 0",
    "max(CASE WHEN {c} THEN 1 ELSE 0 END) = 1",
    "min(CASE WHEN {c} THEN 1 ELSE 0 END) = 1",
    "max(({c})::INT) = 0",
]
# These look like flags, and are none.
COUNTS = [
    "count(*) FILTER (WHERE {c}) > 1",
    "count_if({c}) = 1",
    "sum(CASE WHEN {c} THEN 1 ELSE -1 END) > 0",
    "sum(CASE WHEN {c} THEN 1 ELSE 3 END) > 2",
    "count_if({c}) > count_if({d})",
    "sum(amount) > 300",
]
STATES = [
    "count(*)",
    "count(step)",
    "count(DISTINCT device)",
    "min(ts)",
    "max(ts) FILTER (WHERE {c})",
    "min(device)",
    "max(step)",
    "sum(amount)",
    "sum(amount * step) FILTER (WHERE {c})",
    "quantile_disc(amount, 0.5)",
    "arg_max(amount, n)",
    "string_agg(device, '' ORDER BY n)",
    "bool_or({c})",
]


class RandomAudiences:
    """About `events` and `users`, by their column `key`."""

    def __init__(self, seed, key):
        self.random, self.key = random.Random(seed), key

    def fill(self, *forms):
        c, d = self.random.sample(CONDITIONS, 2)
        return self.random.choice(forms).format(c=c, d=d, k=self.key)

    def listed(self):
        return self.fill(
            *["SELECT {k} AS id FROM events WHERE {c}"] * 4,
            "SELECT {k} AS id FROM events WHERE {c} AND {k} IS NOT NULL",
            "SELECT {k} AS id FROM users WHERE plan = 'pro'",
            "SELECT {k} AS id FROM users WHERE age = 30 AND plan = 'free'",
            "SELECT {k} AS id FROM events JOIN users USING ({k}) WHERE age < 30 AND {c}",
        )

    def having(self, forms=FLAGS):
        condition = self.fill(*forms)
        for _ in range(self.random.randrange(4)):
            condition = f"({condition}) {self.fill('AND', 'AND', 'OR')} ({self.fill(*FLAGS)})"
        rows = self.fill("events", "events", "events WHERE {c}")
        return f"SELECT {self.key} AS id FROM {rows} GROUP BY 1 HAVING {condition}"

    def combined(self, depth=2):
        if depth == 0:
            return self.having() if self.random.random() < 0.2 else self.listed()
        left, right = self.combined(depth - 1), self.combined(self.random.randrange(depth))
        same = self.fill("a.id = b.id", "a.id = b.id", "a.id IS NOT DISTINCT FROM b.id")
        return self.random.choice(
            [
                *[f"({left}) {it} ({right})" for it in ["INTERSECT", "EXCEPT", "UNION"] * 2],
                f"SELECT DISTINCT id FROM ({left}) WHERE id IN ({right})",
                f"SELECT DISTINCT id FROM ({left}) WHERE id NOT IN ({right})",
                f"SELECT DISTINCT id FROM ({left}) a WHERE EXISTS (FROM ({right}) b WHERE {same})",
                f"SELECT DISTINCT id FROM ({left}) a ANTI JOIN ({right}) b ON {same}",
                f"SELECT DISTINCT a.id FROM ({left}) a JOIN ({right}) b USING (id)",
                f"SELECT DISTINCT a.id FROM ({left}) a LEFT JOIN ({right}) b ON a.id = b.id"
                " WHERE b.id IS NULL",
            ]
        )

    def summary(self, ids):
        """A few figures that any wrong id would change."""
        figures = "count(*), count(id), min(id), max(id), sum(ascii(md5(id::VARCHAR)))"
        return f"SELECT {self.fill(figures, figures, 'count(*)', 'count(id)')} FROM ({ids})"

    def sets(self):
        return self.summary(self.combined(self.random.choice([1, 1, 2])))

    def flags(self):
        if self.random.random() < 0.7:
            return self.summary(self.having())
        flags = self.fill("bool_or({c}) AS a, bool_and({d}) AS b", "max(({c})::INT) AS a, 1 AS b")
        each = f"SELECT {flags} FROM events GROUP BY {self.key}"
        return f"SELECT a, b, count(*) FROM ({each}) GROUP BY ALL"

    def members(self):
        """Rows that are kept by a set, or told apart by one."""
        ids, key = self.combined(self.random.randrange(2)), self.key
        test = self.random.choice(
            [
                f"{key} IN ({ids})",
                f"{key} NOT IN ({ids})",
                f"EXISTS (FROM ({ids}) b WHERE b.id = e.{key})",
                f"NOT EXISTS (FROM ({ids}) b WHERE b.id = e.{key})",
                f"NOT EXISTS (FROM ({ids}) b WHERE b.id IS NOT DISTINCT FROM e.{key})",
            ]
        )
        where = self.fill("{c}")
        return self.random.choice(
            [
                f"SELECT count(DISTINCT {key}) FROM events e WHERE {where} AND {test}",
                f"SELECT step, count(DISTINCT {key}), sum(n) FROM events e WHERE {test} GROUP BY 1",
                f"SELECT count(*), sum(n) FROM events e WHERE ({where}) OR {test}",
                f"SELECT {test} AS is_in, count(*), sum(age) FROM users e GROUP BY 1",
            ]
        )

    def states(self):
        if self.random.random() < 0.3:
            return self.summary(self.having(COUNTS))
        state, rows = self.fill(*STATES), self.fill("events", "events WHERE amount > 20")
        each = f"SELECT {self.key} AS id, {state} AS state FROM {rows} GROUP BY 1"
        return self.random.choice(
            [
                f"SELECT count(*), count(state), sum(ascii(md5(concat(id, state)))) FROM ({each})",
                f"{each} ORDER BY state DESC, id LIMIT 20",
                f"SELECT step, count(DISTINCT id), count(DISTINCT state), max(state)"
                f" FROM events JOIN ({each}) ON id = {self.key} GROUP BY 1",
            ]
        )

    def stars(self):
        join = self.fill("JOIN", "JOIN", "LEFT JOIN")
        on = self.fill("e.{k} = u.{k}", "e.{k} = u.{k}", "e.{k} = u.{k} AND e.device = u.phone")
        where = self.fill("plan = 'pro'", "age < 20", "age = 30 AND city LIKE '%7'", "age > 19")
        shown = self.fill(
            "count(*), sum(amount)",
            "plan, city, count(*), sum(amount)",
            "upper(city), e.device, count(DISTINCT e.{k}), min(u.{k})",
        )
        rows = self.fill("events", "(FROM events WHERE {c})")
        return f"SELECT {shown} FROM {rows} e {join} users u ON {on} AND {where} GROUP BY ALL"
