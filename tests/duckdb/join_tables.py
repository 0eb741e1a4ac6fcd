"""The tables of the random joins.

Keys of different types meet: 2, 2.00 and 2.0, or a date and its midnight. Every number is a
multiple of a half, so sums of doubles are exact in any order.
"""

from sql_data import save, seeded

# `id` is unique and never NULL, and `v` has few values at any size.
KINDS = {
    "id": "bigint",
    "k": "bigint",
    "v": "bigint",
    "d": "decimal",
    "x": "double",
    "s": "text",
    "born": "date",
    "seen": "timestamp",
}
# Each table's number of rows, and its columns.
SMALL = {
    "a": (14, ["id", "k", "v", "x", "s", "born"]),
    "b": (11, ["id", "k", "v", "d", "s", "seen"]),
    "c": (7, ["id", "v", "d", "x", "born", "seen"]),
    "one": (1, ["id", "k", "v", "s"]),
    "blank": (0, ["id", "k", "v", "d", "s", "born"]),
}
LARGE = {
    "a": (150_000, ["id", "k", "v", "x", "s", "born"]),
    "b": (150_000, ["id", "k", "v", "d", "s", "seen"]),
}


def is_large(tables):
    """Whether trying every pair of rows would take too long."""
    return tables["a"][0] > 100


def distinct_keys(tables):
    return tables["a"][0] * 2 // 5 if is_large(tables) else 5


def select(tables, table, start, end):
    """The rows with those ids, for a connection from `seeded`."""

    def column(name):
        key = f"below(n, '{table} {name}', {distinct_keys(tables)})"
        half = f"(below(n, '{table} {name} half', 4) = 0)::INTEGER"
        value = {
            "id": "n",
            "k": f"{key}::BIGINT",
            "v": f"below(n, '{table} v', 9)::BIGINT - 2",
            "d": f"({key} + {half} * 0.5)::DECIMAL(9, 2)",
            "x": f"({key} + {half} * 0.5)::DOUBLE",
            "s": f"if({key} = 0, '', 's' || {key})",
            "born": f"DATE '2024-02-27' + {key}",
            "seen": f"TIMESTAMP '2024-02-27' + to_days({key}) + to_hours(12 * {half})",
        }[name]
        # NULL keys all meet under IS NOT DISTINCT FROM, so large tables have few.
        nulls = 0 if name == "id" else 0.002 if is_large(tables) and name != "v" else 0.2
        return f"if(fraction(n, '{table} {name} null') < {nulls}, NULL, {value}) AS {name}"

    columns = [column(name) for name in tables[table][1]]
    if tables is LARGE:
        # Without it, the table would fit one segment at the least --memory.
        columns.append(f"repeat('x', 100) || n AS padding_{table}")
    return f"SELECT {', '.join(columns)} FROM range({start}, {end}) t(n)"


def write(folder, tables, seed):
    save(seeded(seed), folder, {it: select(tables, it, 0, tables[it][0]) for it in tables})
