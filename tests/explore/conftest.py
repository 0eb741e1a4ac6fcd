import shutil

import duckdb
import pytest
from command import bitsift
from explorer import Explorer
from playwright.sync_api import sync_playwright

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
# Without these, Chromium calls its makers' hosts.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def duck():
    """DuckDB with the same tables."""
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    for name, sql in TABLES.items():
        connection.execute(f"CREATE TABLE {name} AS {sql}")
    return connection


@pytest.fixture(scope="session")
def warehouse(duck, tmp_path_factory):
    """A folder with an index for each of TABLES."""
    files, folder = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("warehouse")
    for name in TABLES:
        duck.execute(f"COPY {name} TO '{files / name}.parquet'")
        bitsift("index", files / f"{name}.parquet", "-o", folder / f"{name}.sift")
    return folder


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
    chromium = shutil.which("chromium")
    assert chromium, "no chromium is on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
