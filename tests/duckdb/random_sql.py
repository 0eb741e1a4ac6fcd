"""Random queries over any table, with literals drawn from its own values."""

import random
from decimal import Decimal

NUMBERS = ("bigint", "ubigint", "decimal", "double")


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


class RandomSql:
    def __init__(self, seed, types, connection):
        self.rng = random.Random(seed)
        self.types = types
        self.names = list(types)
        self.samples = {}
        for name in types:
            sample = f"SELECT {name}::VARCHAR FROM t WHERE {name} NOTNULL ORDER BY hash(rowid)"
            self.samples[name] = [row[0] for row in connection.sql(sample).limit(300).fetchall()]

    def is_number(self, name):
        return self.types[name].startswith(NUMBERS)

    def literal(self, name):
        value = self.rng.choice(self.samples[name])
        if self.rng.random() < 0.02:
            return "NULL"
        if self.is_number(name):
            between = int(Decimal(value)) + Decimal("0.5")
            return str(between) if self.rng.random() < 0.1 else value
        return quoted(value)

    def test(self):
        rng = self.rng
        name, negation = rng.choice(self.names), rng.choice(["", "", "NOT "])
        kind = rng.randrange(8)
        if kind == 0:
            return f"{name} IS {negation}NULL"
        if kind == 1:
            return f"{name} {negation}BETWEEN {self.literal(name)} AND {self.literal(name)}"
        if kind == 2:
            items = ", ".join(self.literal(name) for _ in range(rng.choice([1, 2, 5, 30])))
            return f"{name} {negation}IN ({items})"
        if kind < 6 and self.types[name] == "text":
            value = rng.choice(self.samples[name])
            start, end = value[: rng.randrange(4)], value[-rng.randrange(1, 3) :]
            pattern = rng.choice([f"{start}%", f"%{end}", f"%{end}%", f"_{value[1:]}", value])
            return f"{name} {negation}LIKE {quoted(pattern)}"
        return f"{name} {rng.choice(['=', '<>', '<', '<=', '>', '>='])} {self.literal(name)}"

    def condition(self, depth=3):
        kind = self.rng.randrange(7) if depth else 6
        if kind == 0:
            return f"NOT ({self.condition(depth - 1)})"
        if kind < 5:
            parts = (self.condition(depth - 1) for _ in range(2))
            return "(" + (" AND " if kind < 3 else " OR ").join(parts) + ")"
        return self.test()

    def aggregate(self):
        name = self.rng.choice(self.names)
        calls = ["count(*)", f"count({name})", f"count(DISTINCT {name})"]
        calls += [f"min({name})", f"max({name})"]
        calls += [f"sum({name})", f"avg({name})"] * 2 * self.is_number(name)
        return self.rng.choice(calls)

    def directed(self, name):
        return name + self.rng.choice(["", " DESC", " DESC NULLS FIRST", " NULLS FIRST"])

    def query(self):
        rng = self.rng
        where = f" WHERE {self.condition()}" if rng.random() < 0.9 else ""
        page = f" LIMIT {rng.choice([1, 10, 500])} OFFSET {rng.choice([0, 0, 3, 100])}"
        keys = rng.sample(self.names, rng.randint(1, 3))
        order = [self.directed(key) for key in keys]
        aggregates = ", ".join(self.aggregate() for _ in range(rng.randint(1, 4)))
        kind = rng.randrange(4)
        if kind == 0:
            return f"SELECT {aggregates} FROM t{where}"
        if kind == 1:
            order = ", ".join([*order[: rng.randrange(3)], "rowid"])
            return f"SELECT * FROM t{where} ORDER BY {order}{page}"
        order = ", ".join(["n DESC"] * (kind - 2) + order)
        select = f"SELECT {', '.join(keys)}, count(*) AS n, {aggregates} FROM t{where}"
        return f"{select} GROUP BY {', '.join(keys)} ORDER BY {order}{page}"
