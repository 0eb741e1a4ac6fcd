"""The sets of tables that rounds of queries run on, each with its generators from tests/duckdb."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import id_tables
import join_tables
import random_fields
from edge_values import FORMS, VALUES, ZONED, ZONES
from random_analytics import RandomAnalytics
from random_audiences import CONDITIONS, RandomAudiences
from random_expressions import RandomExpressions
from random_sql import RandomSql
from sweep import HOLE, expand, fill, listed


@dataclass
class Table:
    name: str
    # A column that is unique and never NULL.
    key: str
    # How many keys have been given out.
    rows: int
    # The query for the rows with the keys of a range.
    select: Callable[[int, int], str]
    # Each a column, a wider type, and a value of that type made from the column.
    widenings: list[tuple[str, str, str]] = field(default_factory=list)
    # The columns that can take a layout and sort the table.
    plain: list[str] = field(default_factory=list)
    compared: str = "*"


class World:
    """`draw` gives a topic and a step of `Pair`, and `edit` an UPDATE or a DELETE."""

    zone = "UTC"

    def look(self, duck):
        """Is called when the tables have changed."""

    def where(self, table, condition):
        """So that a table never loses most of its rows."""
        return f"WHERE ({condition}) AND {table}.{self.key_of(table)} % 4 = {self.rng.randrange(4)}"

    def key_of(self, name):
        return next(it.key for it in self.tables if it.name == name)


class Joins(World):
    TOPICS = {
        "joins": 25,
        "subqueries": 20,
        "with_clauses": 8,
        "set_operations": 10,
        "windows": 20,
        "grouping_sets": 6,
        "ordered_aggregates": 6,
        "distinct_on": 4,
        "pivots": 1,
        "compositions": 30,
    }
    WIDENINGS = [
        ("d", "DECIMAL(14, 3)", "d"),
        ("v", "DECIMAL(21, 1)", "v + 0.5"),
        ("k", "DOUBLE", "k + 0.5"),
        ("born", "TIMESTAMP", "born + INTERVAL 12 HOUR"),
    ]
    CHAINED_USING = re.compile(r"USING \([\w, ]+\) [A-Z ]*JOIN \w+ \w+ USING")

    def __init__(self, rng, size):
        medium = {name: (2000, columns) for name, (_, columns) in join_tables.LARGE.items()}
        shapes = {"small": join_tables.SMALL, "medium": medium, "large": join_tables.LARGE}[size]
        self.rng, self.queries = rng, RandomAnalytics(rng.random(), shapes)
        # A pivot has a column for each key, and stacked joins multiply their rows.
        self.topics = self.TOPICS | ({} if size == "small" else {"pivots": 0, "compositions": 0})
        self.tables = [
            Table(
                name,
                "id",
                rows,
                partial(join_tables.select, shapes, name),
                [it for it in self.WIDENINGS if it[0] in columns],
                columns,
            )
            for name, (rows, columns) in shapes.items()
        ]

    def look(self, duck):
        rows = " UNION ALL BY NAME ".join(f"FROM {it.name}" for it in self.tables)
        whole = f"SELECT typeof(max(k) + max(v)) FROM ({rows})"
        self.are_whole = duck.execute(whole).fetchone() == ("BIGINT",)

    def draw(self):
        (topic,) = self.rng.choices(list(self.topics), list(self.topics.values()))
        sql = self.queries.draw(topic)
        # The manual lists how DuckDB differs in these, once a key has fractions.
        if topic == "pivots" and not self.are_whole:
            sql = sql.replace(" IN (1, 3, 9)", "")
        while not self.are_whole and self.CHAINED_USING.search(sql) and "FULL" in sql:
            sql = self.queries.draw(topic)
        return topic.replace("_", " "), ("query", sql, False)

    def edit(self, verb):
        while not (sql := self.queries.draw("changes")).startswith(verb):
            pass
        if verb == "DELETE":
            start, condition = sql.split(" WHERE ", 1)
            return f"{start} {self.where(start.split()[-1], condition)}"
        return sql


class Expressions(World):
    SCALARS = "id i small d f s url day ts flag tz code wide far".split()  # noqa: SIM905
    SETTINGS = [
        ("i", "int", "({}) % 1000"),
        ("d", "decimal", "round({}, 2) % 1000"),
        ("s", "text", "left({}, 12)"),
        ("flag", "bool", "{}"),
        ("tags", "tags", "list_slice({}, 1, 4)"),
        ("tz", "instant", "{}"),
    ]

    def __init__(self, rng, size):
        self.rng, self.zone = rng, rng.choice(random_fields.ZONES)
        self.queries = RandomExpressions(rng.random(), random_fields.GRAMMAR)
        rows = {"small": rng.choice([40, 200]), "medium": 3000, "large": 140_000}[size]
        widenings = [
            ("d", "DECIMAL(20, 3)", "d + 0.125"),
            ("code", "VARCHAR", "if(row_number() OVER () % 9 = 1, 'timeout', code::VARCHAR)"),
            rng.choice([("wide", "DECIMAL(22, 2)", "wide + 0.25"), ("wide", "DOUBLE", "wide / 8")]),
        ]
        compared = ", ".join([*self.SCALARS, "tags, numbers", random_fields.FIELDS])
        self.tables = [
            Table("t", "id", rows, random_fields.select, widenings, self.SCALARS, compared)
        ]

    def look(self, duck):
        types = {it[0]: it[1].lower() for it in duck.execute("DESCRIBE t").fetchall()}
        types = {it: types[it].replace("varchar", "text") for it in self.SCALARS}
        self.filters = RandomSql(self.rng.random(), types, duck)

    def draw(self):
        if self.rng.random() < 0.6:
            return "expressions, lists, fields and zones", ("query", self.queries.query(), True)
        sql = self.filters.query().replace("SELECT *", f"SELECT {', '.join(self.SCALARS)}")
        return "filters and groups", ("query", sql, True)

    def edit(self, verb):
        where = self.where("t", self.queries.make("bool"))
        if verb == "DELETE":
            return f"DELETE FROM t {where}"
        column, kind, form = self.rng.choice(self.SETTINGS)
        return f"UPDATE t SET {column} = {form.format(self.queries.make(kind))} {where}"


class Audiences(World):
    def __init__(self, rng, size):
        self.rng, users = rng, {"small": 200, "medium": 2000, "large": id_tables.USERS}[size]
        self.queries = [RandomAudiences(rng.random(), key) for key in id_tables.KEYS]
        widenings = [
            ("born", "TIMESTAMP", "born"),
            ("amount", "DECIMAL(21, 1)", "amount + 0.5"),
            ("stepped", "DECIMAL(21, 1)", "stepped"),
        ]
        of_events = [*id_tables.KEYS, "device", "step", "amount", "ts"]
        of_users = [*id_tables.KEYS, "phone", "plan", "age", "city"]
        self.tables = [
            Table(
                "events",
                "n",
                4 * users,
                partial(id_tables.events, users=users),
                widenings,
                of_events,
            ),
            Table("users", "m", users, partial(id_tables.users, users=users), [], of_users),
        ]

    def draw(self):
        topic = self.rng.choice(["sets", "flags", "members", "states", "stars"])
        return "audiences", ("query", getattr(self.rng.choice(self.queries), topic)(), False)

    def edit(self, verb):
        queries = self.rng.choice(self.queries)
        members = f"{queries.key} IN ({queries.listed()})"
        where = self.where("events", self.rng.choice([members, self.rng.choice(CONDITIONS)]))
        setting = self.rng.choice(["step = step + 1", "device = 'tv'", f"{queries.key} = NULL"])
        return (
            f"DELETE FROM events {where}"
            if verb == "DELETE"
            else f"UPDATE events SET {setting} {where}"
        )


class Functions(World):
    """Every function on edge values, each of which is a column or a constant."""

    # Each kind has three columns. A row's value in one comes from its `draw`, modulo one of these.
    PRIMES = [1_000_003, 999_983, 999_979]

    def __init__(self, rng, size):
        self.rng, self.zone = rng, rng.choice(["UTC"] * 6 + ZONES)
        forms = listed(FORMS if self.zone == "UTC" else ZONED)
        self.forms = [expand(it) for it in rng.sample(forms, 25)]
        kinds = {kind for forms in self.forms for it in forms for kind in HOLE.findall(it)}
        self.values = {
            (kind, at): rng.sample(VALUES[kind], min(len(VALUES[kind]), 30))
            for kind in sorted(kinds)
            for at in range(len(self.PRIMES))
        }
        plain = [f"{kind}{at}" for kind, at in self.values if not VALUES[kind][0].endswith("[]")]
        self.tables = [Table("t", "id", 300, self.select, [], plain, "id, draw, note")]

    def select(self, start, end):
        def column(kind, at, values):
            # Files hold no intervals, so those are cast from text.
            stored = ", ".join(it.replace("::INTERVAL", "::VARCHAR") for it in values)
            return f"[{stored}][1 + draw % {self.PRIMES[at]} % {len(values)}] AS {kind}{at}"

        columns = ", ".join(column(*key, values) for key, values in self.values.items())
        return f"""SELECT n AS id, bits(n, 'draw') AS draw, 0 AS note, {columns}
            FROM range({start}, {end}) t(n)"""

    def look(self, duck):
        self.rows = duck.execute("SELECT id, draw FROM t").fetchall()

    def draw(self):
        form, (row, draw) = self.rng.choice(self.rng.choice(self.forms)), self.rng.choice(self.rows)
        constants, arguments = [], []
        for place, kind in enumerate(HOLE.findall(form)):
            values = self.values[kind, at := place % len(self.PRIMES)]
            constants.append(values[draw % self.PRIMES[at] % len(values)])
            column = f"{kind}{at}" + "::INTERVAL" * (kind in ("span", "width"))
            arguments.append(column if self.rng.random() < 0.6 else constants[-1])
        sql = f"SELECT ({fill(form, arguments)})::VARCHAR FROM t WHERE id = {row}"
        return "functions on edge values", ("value", sql, fill(form, constants))

    def edit(self, verb):
        start = "DELETE FROM t" if verb == "DELETE" else "UPDATE t SET note = note + 1"
        return f"{start} {self.where('t', f'draw % 3 = {self.rng.randrange(3)}')}"


# Each with the sizes of its tables: how often a round has that size, and how many queries it asks.
WORLDS = {
    Joins: {"small": (25, 2500), "medium": (8, 800), "large": (1, 60)},
    Expressions: {"small": (19, 2500), "medium": (9, 800), "large": (2, 150)},
    Audiences: {"small": (8, 1500), "medium": (3, 500), "large": (1, 150)},
    Functions: {"small": (20, 800)},
}
