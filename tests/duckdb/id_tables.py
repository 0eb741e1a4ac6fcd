"""Events and users with every kind of id, several segments, NULLs and deleted rows."""

from command import bitsift
from oracle import SEED
from sql_data import save, seeded

ROWS, USERS = 160_000, 40_000
# Each kind of id, from the user's number.
KEYS = {
    "dense": "u - 1000",
    "stepped": "5 * u + 1099511627776",
    "born": "DATE '1950-01-01' + u",
    "uuid": "md5(u::VARCHAR)",
    "scattered": "2 * (bits(u, 'id') - 4611686018427387904)",
    "unsigned": "hash(u)",
}
KEY_COLUMNS = ", ".join(f"if(u IS NULL, NULL, {it}) AS {name}" for name, it in KEYS.items())
DEVICE = "one_of(n, 'device', ['ios', 'android', 'web', 'tv', NULL])"


def events(start, end, users=USERS):
    """The rows with those numbers. Four times `users` of them span three months."""
    return f"""SELECT n, {KEY_COLUMNS}, {DEVICE} AS device, nullif(below(n, 'step', 6), 5) AS step,
        below(n, 'amount', 100) AS amount,
        TIMESTAMP '2025-01-01' + to_hours(n * {USERS // users} // 75 + below(n, 'late', 3)) AS ts
        FROM (SELECT n,
                if(below(n, 'null', {min(users, 3000)}) > 0, below(n, 'user', {users}), NULL) AS u
            FROM range({start}, {end}) t(n))"""


def users(start, end, users=USERS):
    """The first 80th of those who have events are not among them."""
    return f"""SELECT n AS m, {KEY_COLUMNS}, {DEVICE} AS phone,
        one_of(n, 'plan', ['free', 'pro', NULL]) AS plan,
        18 + below(n, 'age', 50) AS age, 'city ' || below(n, 'city', 40) AS city
        FROM (SELECT n, nullif(n::INTEGER, {users // 200}) + {users // 80} AS u
            FROM range({start}, {end}) t(n))"""


def make_tables(tmp_path_factory):
    """DuckDB's connection, the folder of indexes, and the events that are left as a file."""
    folder, indexes = (tmp_path_factory.mktemp(it) for it in ["parquet", "indexes"])
    connection = seeded(SEED)
    for name, rows, n, cuts in [
        ("events", events(0, ROWS), "n", [0, 70_000, 90_000, ROWS]),
        ("users", users(0, USERS), "m", [0, 30_000, USERS]),
    ]:
        connection.sql(rows).create(name)
        index = indexes / f"{name}.sift"
        for start, end in zip(cuts, cuts[1:], strict=False):
            save(connection, folder, {"part": f"FROM {name} WHERE {n} >= {start} AND {n} < {end}"})
            part = (folder / "part.parquet").rename(folder / f"{name}{start}.parquet")
            bitsift(*(["append", index, part] if start else ["index", part, "-o", index]))
        delete = f"DELETE FROM {name} WHERE {n} % 11 = 3 AND {n} > 20000"
        connection.execute(delete)
        bitsift("query", indexes, delete)
    save(connection, folder, {"left": "FROM events"})
    return connection, indexes, folder / "left.parquet"


def plan(session, sql):
    return "\n".join(line for (line,) in session.ask(f"EXPLAIN {sql}").rows)
