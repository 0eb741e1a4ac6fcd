"""Real clients ask real questions. What they print of bitsift is what they print of PostgreSQL."""

import asyncio
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import asyncpg
import psycopg
import psycopg2
import pytest
from clients import java, node, psql

KINDS = "SELECT * FROM kinds ORDER BY flag"
TOTALS = """SELECT name, count(*) AS n, sum(amount) AS total, max(ts) AS latest
    FROM events JOIN countries ON country = code WHERE id >= {} GROUP BY name ORDER BY name"""
ROW = {
    "flag": True,
    "whole": -7,
    "unsigned": Decimal(2**64 - 1),
    "price": Decimal("12.50"),
    "single": 1.5,
    "wide": 0.1,
    "word": "blåbær",
    "day": date(2025, 3, 4),
    "moment": datetime(2025, 3, 4, 5, 6, 7, 500_000),
    "instant": datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC),
    "tags": ["a", "b c"],
}
ROWS = [tuple(ROW.values()), (None,) * len(ROW)]


def test_psql(server, postgres):
    script = f"""{KINDS}; {TOTALS.format(100)};
        \\set FETCH_COUNT 7
        SELECT id FROM events WHERE id < 20 ORDER BY id;
        \\unset FETCH_COUNT
        SELECT count(*) AS n FROM events \\gset
        \\echo there are :n
        BEGIN; SET TimeZone = 'Europe/Oslo'; SELECT instant FROM kinds WHERE flag; COMMIT;
    """
    printed = psql(server, script)
    assert "there are 10000" in printed
    assert printed == psql(postgres, script)


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg_reads_and_sends_every_type(either, binary):
    hole = "%b" if binary else "%t"
    with either.connect() as connection:
        assert connection.execute(KINDS, binary=binary).fetchall() == ROWS
        for name, value in ROW.items():
            sql = f"SELECT count(*) FROM kinds WHERE {name} = {hole}"
            assert connection.execute(sql, [value]).fetchone() == (1,), name
        for value in [timedelta(days=-3, microseconds=5), [1, None, 2**40], 2**70, float("inf")]:
            assert connection.execute(f"SELECT {hole}", [value], binary=binary).fetchone() == (
                value,
            )


def test_psycopg_prepares_what_it_repeats(either, duck):
    with either.connect(autocommit=False) as connection:
        for least in [*range(8), 300, 9_990, 70_000]:
            rows = connection.execute(TOTALS.format("%s"), [least]).fetchall()
            assert rows == duck.execute(TOTALS.format(least)).fetchall()
        connection.rollback()
        sql = "SELECT count(*) FROM events WHERE country = ANY(%s) AND id = ANY(%s) AND ts >= %s"
        values = [["NO", "SE"], [0, 1, 2, 5], "2025-01-01 00:01"]
        assert connection.execute(sql, values).fetchone() == (2,)


def test_psycopg_streams_and_fetches_from_a_cursor(either):
    sql, expected = "SELECT id FROM events WHERE id >= %s ORDER BY id", [*range(5, 10_000)]
    with either.connect(autocommit=False) as connection:
        assert [it for (it,) in connection.cursor().stream(sql, [5])] == expected
        with connection.cursor("named") as cursor:
            cursor.itersize = 999
            assert [it for (it,) in cursor.execute(sql, [5])] == expected


def test_psycopg_pipelines_and_nests_transactions(either):
    sql = "SELECT count(*) FROM events WHERE id < %s"
    with either.connect() as connection:
        with connection.pipeline():
            cursors = [connection.execute(sql, [n]) for n in range(100)]
        assert [it.fetchone()[0] for it in cursors] == [*range(100)]
        with connection.transaction():
            with pytest.raises(psycopg.errors.UndefinedColumn), connection.transaction():
                connection.execute("SELECT nothing FROM events")
            assert connection.execute(sql, [3]).fetchone() == (3,)


def test_psycopg2_writes_its_parameters_into_the_text(either):
    connection = psycopg2.connect(**either.login)
    with connection, connection.cursor() as cursor:
        cursor.execute(KINDS)
        assert cursor.fetchall() == ROWS
        for name, value in ROW.items():
            cursor.execute(f"SELECT count(*) FROM kinds WHERE {name} = %s", [value])
            assert cursor.fetchone() == (1,), name
        values = ("a\\b'c", timedelta(days=1, seconds=2), float("inf"))
        cursor.execute("SELECT %s, %s, %s", values)
        assert cursor.fetchone() == values
    connection.close()


def test_asyncpg_is_told_the_types_of_parameters(either, duck):
    async def ask():
        connection = await asyncpg.connect(either.url())
        assert [tuple(it) for it in await connection.fetch(KINDS.replace("*", scalars))] == [
            it[:-1] for it in ROWS
        ]
        assert await connection.fetchval("SELECT tags FROM kinds WHERE flag") == ROW["tags"]
        for name, value in ROW.items():
            sql = f"SELECT count(*) FROM kinds WHERE {name} = $1"
            assert await connection.fetchval(sql, value) == 1, name
        rows = await connection.fetch(TOTALS.format("$1") + " LIMIT $2", 50, 2)
        assert [tuple(it) for it in rows] == duck.execute(TOTALS.format(50)).fetchall()[:2]
        sql = "SELECT $1::bigint + 1, upper($2), $3::interval"
        assert tuple(await connection.fetchrow(sql, 1, "a", hour)) == (2, "A", hour)
        async with connection.transaction():
            cursor = connection.cursor("SELECT id FROM events ORDER BY id", prefetch=777)
            assert [it["id"] async for it in cursor] == [*range(10_000)]
        await connection.close()

    scalars, hour = ", ".join([*ROW][:-1]), timedelta(hours=1)
    asyncio.run(ask())


def test_asyncpg_takes_a_connection_back_into_its_pool(either):
    async def ask():
        async with asyncpg.create_pool(either.url(), min_size=1, max_size=2) as pool:
            sql = "SELECT count(*) FROM events WHERE id < $1"
            return await asyncio.gather(*(pool.fetchval(sql, n) for n in range(6)))

    assert asyncio.run(ask()) == [*range(6)]


def test_node_postgres(server, postgres):
    script = f"""
        print((await client.query(`{KINDS}`)).rows);
        for (const least of [1, 5000]) {{
            const text = `{TOTALS.format("$1")}`;
            print((await client.query({{name: "totals", text, values: [least]}})).rows);
        }}
        const values = [true, 12.5, "blåbær", new Date("2025-03-04T05:06:07Z"), ["a", "b c"], null];
        print((await client.query(`SELECT whole FROM kinds WHERE flag = $1 AND price = $2
            AND word = $3 AND instant = $4 AND tags = $5
            AND whole IS DISTINCT FROM $6`, values)).rows);
        print((await client.query("SELECT count(*) AS n FROM events WHERE id = ANY($1) AND ts < $2",
            [[1, 2, 70], new Date("2025-01-01T01:00:00Z")])).rows);
        print((await client.query({{text: "SELECT id FROM events", rows: 3000}})).rows.length);
        print((await client.query("SELECT INTERVAL '-1 month 2 days 3.5 seconds' AS a")).rows);
        print(await client.query("SELECT id FROM nowhere").catch((error) => error.code));
        print((await client.query("BEGIN; SELECT 1; COMMIT")).map((it) => it.command));
    """
    ours, theirs = ([*map(json.loads, node(it, script).splitlines())] for it in (server, postgres))
    assert theirs[3:6] == [[{"whole": "-7"}], [{"n": "2"}], 10_000]
    assert ours == theirs


JDBC = """
    // After five runs the driver names the statement, and asks for binary results.
    PreparedStatement kinds = connection.prepareStatement(
        "SELECT * FROM kinds WHERE flag = ? AND whole = ? AND price = ? AND single = ? AND wide = ?"
        + " AND word = ? AND day = ? AND moment = ? AND instant = ? AND tags = ?");
    for (int run = 0; run < 8; run++) {
        kinds.setBoolean(1, true);
        kinds.setInt(2, -7);
        kinds.setBigDecimal(3, new BigDecimal("12.5"));
        kinds.setFloat(4, 1.5f);
        kinds.setDouble(5, 0.1);
        kinds.setString(6, "bl\\u00e5b\\u00e6r");
        kinds.setDate(7, java.sql.Date.valueOf("2025-03-04"));
        kinds.setTimestamp(8, Timestamp.valueOf("2025-03-04 05:06:07.5"));
        kinds.setObject(9, OffsetDateTime.parse("2025-03-04T06:06:07+01:00"));
        kinds.setArray(10, connection.createArrayOf("text", new String[] {"a", "b c"}));
        ResultSet row = kinds.executeQuery();
        row.next();
        for (int at = 1; at <= 10; at++)
            print(row.getObject(at), row.getMetaData().getColumnType(at));
        print((Object[]) row.getArray(11).getArray());
    }

    connection.setAutoCommit(false);
    connection.setReadOnly(true);
    PreparedStatement many = connection.prepareStatement("SELECT id FROM events WHERE id >= ?");
    print(many.getParameterMetaData().getParameterTypeName(1));
    print(many.getMetaData().getColumnLabel(1));
    many.setFetchSize(300);
    many.setLong(1, 10);
    long sum = 0;
    for (ResultSet rows = many.executeQuery(); rows.next();) sum += rows.getLong(1);
    print("sum", sum);
    many.setMaxRows(4);
    int count = 0;
    for (ResultSet rows = many.executeQuery(); rows.next();) count++;
    print("rows", count);
    try {
        connection.createStatement().executeQuery("SELECT id FROM nowhere");
    } catch (SQLException error) {
        print(error.getSQLState());
    }
    connection.rollback();
    print(connection.isValid(30), connection.getTransactionIsolation());
"""


def test_jdbc(server, postgres):
    expected = java(postgres, JDBC)
    assert f"sum|{sum(range(10, 10_000))}\nrows|4\n42P01\ntrue" in expected
    assert java(server, JDBC) == expected


def test_what_programs_for_postgres_take_for_granted(either):
    async def above(limit):
        login = {"database" if name == "dbname" else name: it for name, it in either.login.items()}
        connection = await asyncpg.connect(**login)
        sql = "SELECT count(*) FROM (VALUES (0.05), (0.1), (0.15)) v(x) WHERE x > $1"
        row = await connection.fetchrow(sql, limit)
        await connection.close()
        return row["count"]

    assert asyncio.run(above(0.1)) == 1
    with either.connect() as connection:
        day = "SELECT date_trunc('day', %s::timestamptz, 'America/New_York')::text"
        assert connection.execute(day, ["2025-06-01 02:00+00"]).fetchone() == (
            "2025-05-31 04:00:00+00",
        )
        assert connection.execute("SELECT $t$'$t$ -- '; SELECT 2").fetchone() == ("'",)
