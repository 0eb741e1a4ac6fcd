"""Random joins, subqueries and set operations, each with exactly one right answer.

Where order matters, it is by every column that is kept, so rows that tie are the same. On large
tables, each join and each correlation has an equality of columns with many values.
"""

import random
from dataclasses import dataclass, field, replace

from join_tables import KINDS, distinct_keys, is_large

FAMILIES = {
    "bigint": "number",
    "decimal": "number",
    "double": "number",
    "text": "text",
    "date": "time",
    "timestamp": "time",
}
COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
OUTER_JOINS = ["LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str
    many_values: bool = False

    @property
    def family(self):
        return FAMILIES[self.kind]


@dataclass
class Source:
    """What follows FROM."""

    sql: str
    columns: list
    # The aliases and column names that hide those of a query around it.
    names: set = field(default_factory=set)


@dataclass
class Select:
    """A query whose columns are called c0, c1 and so on."""

    sql: str
    values: list


def listed(values):
    return ", ".join(it.sql for it in values)


def named(values):
    return ", ".join(f"{it.sql} AS c{at}" for at, it in enumerate(values))


def visible(outer, source):
    columns = [it for it in outer if it.sql.split(".")[0] not in source.names]
    if not columns:
        raise NoSuchColumn
    return columns


class RandomJoins:
    def __init__(self, seed, tables):
        self.rng = random.Random(seed)
        self.tables = tables
        self.large = is_large(tables)
        self.aliases = 0
        self.common_tables = {}

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return self.rng.choice(choices)

    def some(self, values, most):
        return self.rng.sample(values, self.rng.randint(1, min(most, len(values))))

    def alias(self):
        self.aliases += 1
        return f"t{self.aliases}"

    def directed(self, sql):
        return sql + self.pick("", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST")

    def order_of_all(self, width):
        return ", ".join(self.directed(f"c{at}") for at in self.rng.sample(range(width), width))

    # Values and conditions

    def literal(self, like):
        n = self.rng.randrange(distinct_keys(self.tables) if like.many_values else 5)
        day = self.pick("2024-02-27", "2024-02-28", "2024-02-29", "2024-03-01")
        day = f"{2024 + n // 365}-06-01" if self.large else day
        return {
            "bigint": str(n),
            "decimal": f"{n}.{self.pick('00', '50')}",
            "double": f"{n}.{self.pick(0, 5)}::DOUBLE",
            "text": f"'s{n}'",
            "date": f"DATE '{day}'",
            "timestamp": f"TIMESTAMP '{day} {self.pick('00', '12')}:00:00'",
        }[like.kind]

    def value(self, columns):
        """Mostly a column; else an expression, which may be other than NULL where it is NULL."""
        it = self.rng.choice(columns)
        if self.chance(0.8):
            return it
        forms = [f"coalesce({it.sql}, {self.literal(it)})", f"nullif({it.sql}, {self.literal(it)})"]
        forms += [f"({it.sql} + 1)"] * 2 * (it.family == "number")
        return replace(it, sql=self.rng.choice(forms))

    def pair(self, left, right, keys=False):
        """A column of each side, such that they can be compared."""
        pairs = [(a, b) for a in left for b in right if a.family == b.family and a != b]
        if keys and self.large:
            pairs = [(a, b) for a, b in pairs if a.many_values and b.many_values]
        if not pairs:
            raise NoSuchColumn
        return self.rng.choice(pairs)

    def like(self, wanted, columns):
        return self.pair([replace(wanted, sql="")], columns)[1]

    def test(self, columns):
        it = self.value(columns)
        return self.pick(
            f"{it.sql} IS NULL",
            f"{it.sql} IS NOT NULL",
            f"{it.sql} {self.pick('IN', 'NOT IN')} ({self.literal(it)}, {self.literal(it)})",
            *(f"{it.sql} {sign} {self.literal(it)}" for sign in COMPARISONS),
        )

    def equality(self, left, right):
        a, b = self.rng.sample(self.pair(left, right, keys=True), 2)
        shift = " + 1" if a.family == "number" and self.chance(0.1) else ""
        return f"{a.sql}{shift} {self.pick(*['='] * 5, 'IS NOT DISTINCT FROM')} {b.sql}"

    def comparison(self, left, right):
        a, b = self.pair(left, right)
        return f"{a.sql} {self.pick(*COMPARISONS, 'IS DISTINCT FROM')} {b.sql}"

    def link(self, left, right):
        """The condition of a join or of a correlation."""

        def term():
            return self.pick(
                lambda: self.equality(left, right),
                lambda: self.comparison(left, right),
                lambda: self.test(left),
                lambda: self.test(right),
            )()

        def other():
            return f"({term()} OR {term()})" if self.chance(0.3) else term()

        first = self.equality(left, right) if self.large or self.chance(0.7) else other()
        return f"{first} AND {other()}" if self.chance(0.35) else first

    def condition(self, columns, depth):
        if not depth or self.chance(0.25):
            return self.test(columns)
        inner = self.subquery_test(columns, depth)
        return self.pick(
            *[inner] * 5,
            f"NOT ({inner})",
            f"({inner} OR {self.test(columns)})",
            f"({inner} AND {self.test(columns)})",
            f"({inner}) IS NULL",
        )

    def aggregate(self, columns):
        it = self.rng.choice(columns)
        calls = [Value("count(*)", "bigint"), Value(f"count({it.sql})", "bigint")]
        calls += [Value(f"count(DISTINCT {it.sql})", "bigint")]
        calls += [Value(f"{name}({it.sql})", it.kind) for name in ("min", "max")]
        calls += [Value(f"sum({it.sql})", it.kind)] * 2 * (it.family == "number")
        call = self.rng.choice(calls)
        if self.chance(0.15):
            return replace(call, sql=f"{call.sql} FILTER (WHERE {self.test(columns)})")
        return call

    # FROM

    def table(self, alias=None, bare=False):
        """With `bare`, its columns are written without the alias."""
        alias = alias or self.alias()
        name = self.rng.choice([*self.tables, *[it for it in "abc" if it in self.tables] * 4])
        names = self.tables[name][1]
        columns = [Value(it if bare else f"{alias}.{it}", KINDS[it], it != "v") for it in names]
        return Source(f"{name} {alias}", columns, {alias, *names})

    def derived(self, sql, values):
        alias = self.alias()
        columns = [replace(it, sql=f"{alias}.c{at}") for at, it in enumerate(values)]
        return Source(f"{sql} {alias}", columns, {alias})

    def constants(self):
        if self.chance(0.4):
            name, step = self.pick("generate_series", "range"), self.pick(1, 1, 2, -1)
            sql = f"{name}({self.pick(0, 1, 4)}, {self.pick(0, 3, 5)}, {step})"
            values = [Value("", "bigint")]
        else:
            values = [Value("", it) for it in ["bigint", *self.some(list(FAMILIES), 2)]]
            rows = [
                ", ".join("NULL" if at and self.chance(0.2) else self.literal(it) for it in values)
                for at in range(self.rng.randint(1, 4))
            ]
            sql = f"(VALUES ({'), ('.join(rows)}))"
        source = self.derived(sql, values)
        return replace(
            source, sql=f"{source.sql}({', '.join(f'c{n}' for n in range(len(values)))})"
        )

    def item(self, depth):
        if self.common_tables and self.chance(0.6):
            return self.derived(*self.rng.choice(list(self.common_tables.items())))
        if depth and self.chance(0.25):
            inner = self.nested(depth - 1)
            return self.derived(f"({inner.sql})", inner.values)
        return self.constants() if not self.large and self.chance(0.08) else self.table()

    def join(self, left, depth):
        if depth and self.chance(0.12):
            return self.lateral(left, depth)
        right = self.item(depth)
        if not self.large and self.chance(0.08):
            right = self.join(right, 0)
            right = replace(right, sql=f"({right.sql})")
        kind = self.pick("JOIN", "JOIN", "LEFT JOIN", *OUTER_JOINS, "SEMI JOIN", "ANTI JOIN")
        names = left.names | right.names
        if not self.large and self.chance(0.08):
            return Source(f"{left.sql} CROSS JOIN {right.sql}", left.columns + right.columns, names)
        sql = f"{left.sql} {kind} {right.sql} ON {self.link(left.columns, right.columns)}"
        kept = [] if kind in ("SEMI JOIN", "ANTI JOIN") else right.columns
        return Source(sql, left.columns + kept, names)

    def lateral(self, left, depth):
        inner = self.select(depth - 1, left.columns)
        right = self.derived(f"LATERAL ({inner.sql})", inner.values)
        form = self.pick("CROSS JOIN {}", "JOIN {} ON true", "LEFT JOIN {} ON true")
        sql = f"{left.sql} {form.format(right.sql)}"
        return Source(sql, left.columns + right.columns, left.names | right.names)

    def join_by_names(self):
        """USING or NATURAL, after which the shared columns need no alias."""
        tables = [self.table() for _ in range(2 if self.large else self.pick(2, 2, 3))]
        shared = sorted(set.intersection(*(it.names for it in tables)))
        natural = len(tables) == 2 and self.chance(0.25)
        keys = shared if natural else self.some(shared, 2)
        if self.large and keys == ["v"]:
            keys = ["k", "v"]
        sql = tables[0].sql
        for right in tables[1:]:
            kind = self.pick("JOIN", *OUTER_JOINS)
            using = f" {kind} {right.sql} USING ({', '.join(keys)})"
            sql += f" NATURAL {kind} {right.sql}" if natural else using
        columns = [Value(it, KINDS[it], it != "v") for it in keys] * 3
        columns += [column for it in tables for column in it.columns]
        return Source(sql, columns, set.union(*(it.names for it in tables)))

    def source(self, depth, outer=(), joins=None):
        """Returns it with the conditions that a comma list needs in WHERE."""
        joins = self.pick(0, 0, 0, 1) if joins is None else joins
        if not joins and self.chance(0.3):
            hidden = [it.sql.split(".")[0] for it in outer if "." in it.sql]
            alias = self.rng.choice(hidden) if len(set(hidden)) > 1 else None
            return self.table(alias, bare=self.chance(0.7)), []
        if joins and self.chance(0.15):
            return self.join_by_names(), []
        source, conditions, commas = self.item(depth), [], self.chance(0.2)
        for _ in range(joins):
            if commas:
                right = self.item(depth)
                conditions.append(self.link(source.columns, right.columns))
                columns, names = source.columns + right.columns, source.names | right.names
                source = Source(f"{source.sql}, {right.sql}", columns, names)
            else:
                source = self.join(source, depth)
        return source, conditions

    def rows(self, depth, outer=(), joins=None):
        """FROM and WHERE, correlated with `outer` if that has columns."""
        source, conditions = self.source(depth, outer, joins)
        if outer:
            outer = visible(outer, source)
            conditions.append(self.link(source.columns, outer))
        if self.chance(0.5 if depth else 0.25):
            conditions.append(self.condition([*source.columns, *outer], depth))
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return replace(source, sql=f"FROM {source.sql}{where}")

    # Subqueries

    def perhaps(self, outer):
        return outer if self.chance(0.7) else ()

    def scalar(self, outer, depth):
        rows = self.rows(depth - 1, self.perhaps(outer))
        if self.chance(0.3):
            it = self.rng.choice(rows.columns)
            keys = ", ".join(self.directed(key.sql) for key in [self.rng.choice(rows.columns), it])
            page = self.pick("LIMIT 1", "LIMIT 1", "LIMIT 1 OFFSET 1")
            return Value(f"(SELECT {it.sql} {rows.sql} ORDER BY {keys} {page})", it.kind)
        it = self.aggregate(rows.columns)
        if it.family == "number" and self.chance(0.25):
            it = replace(it, sql=self.pick(f"{it.sql} + 1", f"coalesce({it.sql}, 7)"))
        end = self.pick(
            *[""] * 5,
            f" HAVING count(*) {self.pick('= 0', '> 1', '< 3')}",
            f" GROUP BY {self.rng.choice(rows.columns).sql} ORDER BY 1 DESC LIMIT 1",
        )
        return Value(f"(SELECT {it.sql} {rows.sql}{end})", it.kind)

    def subquery_test(self, outer, depth):
        form, negation = self.rng.randrange(10), self.pick("", "NOT ")
        if form < 3:
            return f"{negation}EXISTS ({self.select(depth - 1, outer).sql})"
        if form < 5:
            it = self.scalar(outer, depth)
            other = self.like(it, outer).sql if self.chance(0.6) else self.literal(it)
            return f"{other} {self.pick(*COMPARISONS)} {it.sql}"
        if form == 5 and not self.large:
            # DuckDB refuses a correlated one.
            inner = self.select(depth - 1, width=2)
            values = [self.like(it, outer) for it in inner.values]
            return f"({listed(values)}) {negation}IN ({inner.sql})"
        inner = self.select(depth - 1, self.perhaps(outer), width=1)
        # On large tables, DuckDB tries every pair of rows for ANY and ALL.
        quantified = f"{self.pick(*COMPARISONS)} {self.pick('ANY', 'ALL')}"
        operator = f"{negation}IN" if form < 8 or self.large else quantified
        return f"{self.like(inner.values[0], outer).sql} {operator} ({inner.sql})"

    # Queries

    def select(self, depth, outer=(), joins=None, width=None):
        rows, width = self.rows(depth, outer, joins), width or self.rng.randint(2, 4)
        distinct, end = "", ""
        if self.chance(0.3):
            keys = list(dict.fromkeys(self.some(rows.columns, 2))) if self.chance(0.75) else []
            values = [*keys[: self.rng.randint(width > 1, width)]]
            values += [self.aggregate(rows.columns) for _ in range(width - len(values))]
            end = f" GROUP BY {listed(keys)}" if keys else ""
            if self.chance(0.35):
                end += f" HAVING {self.having(rows.columns, keys, depth)}"
        else:
            values = [self.value(rows.columns) for _ in range(width)]
            if depth and self.chance(0.3):
                values[-1] = self.selected_subquery(rows.columns, depth)
            distinct = "DISTINCT " * self.chance(0.12)
        if self.chance(0.15):
            end += f" ORDER BY {self.order_of_all(width)} LIMIT {self.pick(1, 2, 5)}"
            end += self.pick("", "", " OFFSET 1")
        return Select(f"SELECT {distinct}{named(values)} {rows.sql}{end}", values)

    def selected_subquery(self, columns, depth):
        if self.chance(0.6):
            return self.scalar(columns, depth)
        return Value(f"({self.subquery_test(columns, depth)})::BIGINT", "bigint")

    def having(self, columns, keys, depth):
        it = self.aggregate(columns)
        if not depth:
            return f"{it.sql} {self.pick(*COMPARISONS)} {self.literal(it)}"
        if keys and self.chance(0.5):
            return self.subquery_test(keys, depth)
        other = self.like(it, [self.scalar(keys, depth)])
        return f"{it.sql} {self.pick(*COMPARISONS)} {other.sql}"

    def set_operation(self, depth):
        first = self.select(depth, width=self.pick(1, 1, 2, 3))
        sql, values = f"({first.sql})", first.values
        for _ in range(self.pick(1, 1, 2)):
            rows = self.rows(depth)
            others = [self.like(it, rows.columns) for it in values]
            operator = self.pick("UNION", "INTERSECT", "EXCEPT") + self.pick("", " ALL")
            sql += f" {operator} SELECT {listed(others)} {rows.sql}"
            values = [wider(*pair) for pair in zip(values, others, strict=True)]
        if self.chance(0.25):
            sql += f" ORDER BY {self.order_of_all(len(values))} LIMIT {self.pick(3, 10)}"
        return Select(sql, values)

    def nested(self, depth):
        return self.set_operation(depth) if self.chance(0.2) else self.select(depth)

    def joins(self):
        joins = 1 if self.large else self.pick(1, 1, 1, 2, 2, 3)
        if not self.large and self.chance(0.1):
            return Select(f"SELECT * {self.rows(0, joins=joins).sql}", [])
        return self.select(self.pick(0, 0, 1), joins=joins)

    def subqueries(self):
        depth = 1 if self.large else self.pick(1, 1, 2)
        if self.chance(0.2):
            return self.select(depth)
        source, _ = self.source(0, joins=0 if self.large or self.chance(0.8) else 1)
        values = self.some(source.columns, 2)
        if self.chance(0.35):
            values.append(self.selected_subquery(source.columns, depth))
            return Select(f"SELECT {named(values)} FROM {source.sql}", values)
        where = self.condition(source.columns, depth)
        return Select(f"SELECT {named(values)} FROM {source.sql} WHERE {where}", values)

    def set_operations(self):
        return self.set_operation(0 if self.large else self.pick(0, 0, 1))

    def recursive(self):
        table = self.pick("a", "b")
        start = f"SELECT id, 0 FROM {table} WHERE id < {self.pick(1, 3, 6)}"
        edges = f"FROM w0 JOIN {table} e ON e.{self.pick('id', 'k')} = w0.c0"
        target = f"e.{self.pick('k', 'id')}"
        step = self.pick(
            f"UNION ALL SELECT c0 + 2, c1 + 1 FROM w0 WHERE c0 < {self.pick(0, 5, 9)}",
            f"UNION ALL SELECT {target}, c1 + 1 {edges} WHERE c1 < {self.pick(1, 2)}",
            # Only UNION's dropping of known rows ends these.
            f"UNION SELECT {target}, c1 {edges}",
            "UNION SELECT (c0 * 3 + 1) % 7, 1 - c1 FROM w0",
        )
        self.common_tables["w0"] = [Value("", "bigint", True), Value("", "bigint")]
        return f"RECURSIVE w0(c0, c1) AS ({start} {step})"

    def with_clauses(self):
        parts = [self.recursive()] if self.chance(0.3) else []
        while not parts or (len(parts) < 3 and self.chance(0.3)):
            name, inner = f"w{len(parts)}", self.nested(0)
            # The manual lists which types DuckDB gives a bare UNION under RECURSIVE.
            is_bare = "RECURSIVE" in "".join(parts) and inner.sql.startswith("(")
            sql = f"FROM ({inner.sql})" if is_bare else inner.sql
            parts.append(f"{name} AS {self.pick('', '', '', 'MATERIALIZED ')}({sql})")
            self.common_tables[name] = inner.values
        body = self.pick(self.joins, self.joins, self.subqueries, self.set_operations)()
        if f" w{len(parts) - 1} " not in body.sql:
            raise NoSuchColumn
        return replace(body, sql=f"WITH {', '.join(parts)} {body.sql}")

    def changes(self):
        """A DELETE or an UPDATE of `a` or `b`."""
        name = self.pick("a", "b")
        columns = [Value(f"{name}.{it}", KINDS[it], it != "v") for it in self.tables[name][1]]
        where = f" WHERE {self.subquery_test(columns, 1 if self.large else self.pick(1, 1, 2))}"
        if self.chance(0.4):
            return Select(f"DELETE FROM {name}{where}", [])
        value = self.scalar(columns, 1)
        targets = [it for it in self.tables[name][1][1:] if KINDS[it] == value.kind]
        if not targets:
            raise NoSuchColumn
        change = f"{self.rng.choice(targets)} = {value.sql}"
        return Select(f"UPDATE {name} SET {change}{self.pick(where, '')}", [])

    def draw(self, topic):
        """A statement from the method of that name."""
        while True:
            self.aliases, self.common_tables = 0, {}
            try:
                query = getattr(self, topic)()
            except NoSuchColumn:
                continue
            return digest(query) if self.large and query.values else query.sql


class NoSuchColumn(Exception):
    """The draw has come to tables that lack the columns to go on with."""


def wider(left, right):
    kind = max(left.kind, right.kind, key=list(FAMILIES).index)
    return Value("", kind, left.many_values and right.many_values)


def digest(query):
    """A short answer that depends on the values of a long one, and on which share a row."""

    def number(at, value):
        return {
            "number": f"c{at}",
            "text": f"TRY_CAST(substring(c{at}, 2) AS BIGINT)",
            "time": f"date_diff('hour', TIMESTAMP '2024-01-01', c{at})",
        }[value.family]

    numbers = [number(*it) for it in enumerate(query.values)]
    totals = ", ".join(f"count(c{at}), sum({it})" for at, it in enumerate(numbers))
    return f"SELECT {numbers[0]} % 7 AS part, count(*), {totals} FROM ({query.sql}) GROUP BY 1"
