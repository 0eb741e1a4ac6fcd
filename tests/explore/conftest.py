import pytest
from chromium import chromium
from explorer import Explorer
from screen import Screen, name, quoted
from warehouses import as_indexes, in_duckdb

TABLES = {
    "events": """
        SELECT i AS id, ['NO', 'SE', 'DK', 'FI', 'IS'][i % 5 + 1] AS country,
            (i * 37 % 1000 / 4)::DOUBLE AS amount, nullif(i % 7, 0) AS day,
            TIMESTAMP '2025-01-01' + i * INTERVAL 1 MINUTE AS ts
        FROM range(20000) AS r(i)""",
    "kinds": """
        SELECT true AS flag, -9007199254740993 AS whole, 18446744073709551615::UBIGINT AS unsigned,
            12.50::DECIMAL(10, 2) AS price, 'nan'::DOUBLE AS wide, 'blå "b"\n\\<b>' AS word,
            DATE '2025-03-04' AS day, TIMESTAMP '2025-03-04 05:06:07.5' AS moment,
            TIMESTAMPTZ '2025-03-04 05:06:07+00' AS instant, ['a', 'b'] AS tags
        UNION ALL BY NAME SELECT NULL AS flag""",
}


@pytest.fixture(scope="session")
def duck():
    """DuckDB with the same tables."""
    return in_duckdb(TABLES)


@pytest.fixture(scope="session")
def warehouse(duck, tmp_path_factory):
    """A folder with an index for each of TABLES."""
    return as_indexes(duck, TABLES, tmp_path_factory)


@pytest.fixture(scope="session")
def explorer(warehouse):
    """One with the default options, which the tests share."""
    explorer = Explorer(warehouse)
    yield explorer
    explorer.stop()
    assert "panicked" not in explorer.log(), explorer.log()


@pytest.fixture
def start():
    """`start(source, *options)` starts an explorer, which ends after the test."""
    started = []

    def start(*arguments, **settings):
        started.append(Explorer(*arguments, **settings))
        return started[-1]

    yield start
    for explorer in started:
        explorer.stop()
    for explorer in started:
        assert "panicked" not in explorer.log(), explorer.log()


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, duck, start):
    """`show(explorer, table)` opens a tab, which must call no other host and log nothing.

    It takes `start` so that tabs close before their servers end.
    """
    screens = []

    def show(explorer, table, address="", **settings):
        screens.append(Screen(browser, explorer, duck, table, address, **settings))
        return screens[-1]

    yield show
    for screen in screens:
        screen.close()


@pytest.fixture
def show_table(show, start, duck, tmp_path):
    """`show_table(sql)` opens a tab on a file with the rows of a query."""

    def show_table(sql, table="made", **settings):
        duck.execute(f"CREATE OR REPLACE TABLE {name(table)} AS {sql}")
        file = tmp_path / f"{table}.parquet"
        duck.execute(f"COPY {name(table)} TO {quoted(str(file))}")
        return show(start(file), table, **settings)

    return show_table
