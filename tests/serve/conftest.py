import shutil
import tempfile
from pathlib import Path

import pytest
from command import BITSIFT
from serve_processes import Postgres, Server
from warehouses import as_indexes, in_duckdb

TABLES = {
    "events": """
        SELECT i AS id, ['NO', 'SE', 'DK', 'FI', 'IS'][i % 5 + 1] AS country,
            (i * 37 % 1000 / 4)::DOUBLE AS amount,
            TIMESTAMP '2025-01-01' + i * INTERVAL 1 MINUTE AS ts
        FROM range(10000) AS r(i)""",
    "countries": """
        FROM (VALUES ('NO', 'Norway'), ('SE', 'Sweden'), ('DK', 'Denmark')) AS v(code, name)""",
    "kinds": """
        SELECT true AS flag, -7::BIGINT AS whole, 18446744073709551615::UBIGINT AS unsigned,
            12.50::DECIMAL(10, 2) AS price, 1.5::REAL AS single, 0.1::DOUBLE AS wide,
            'blåbær' AS word, DATE '2025-03-04' AS day, TIMESTAMP '2025-03-04 05:06:07.5' AS moment,
            TIMESTAMPTZ '2025-03-04 05:06:07+00' AS instant, ['a', 'b c'] AS tags
        UNION ALL BY NAME SELECT NULL AS flag""",
}


@pytest.fixture(scope="session")
def duck():
    """DuckDB with the same tables."""
    return in_duckdb(TABLES)


@pytest.fixture(scope="session")
def warehouse(duck, tmp_path_factory):
    """A folder with an index for each of TABLES. No test changes it."""
    return as_indexes(duck, TABLES, tmp_path_factory)


@pytest.fixture
def folder(warehouse, tmp_path):
    """A copy of the warehouse, to change."""
    return shutil.copytree(warehouse, tmp_path / "warehouse")


def end(server):
    server.stop()
    assert "panicked" not in server.log(), server.log()


@pytest.fixture(scope="session")
def server(warehouse):
    """A server with the default options, which the tests share."""
    server = Server(BITSIFT, warehouse)
    yield server
    end(server)


@pytest.fixture
def start():
    """`start(source, *options)` starts a server, which ends after the test."""
    started = []

    def start(source, *options, **settings):
        started.append(Server(BITSIFT, source, *options, **settings))
        return started[-1]

    yield start
    for server in started:
        server.stop()
    for server in started:
        end(server)


@pytest.fixture
def connection(server):
    """psycopg 3, with autocommit."""
    with server.connect() as connection:
        yield connection


@pytest.fixture(scope="session")
def postgres(duck):
    """A real PostgreSQL with the same tables."""
    types = {"UBIGINT": "numeric(20)", "DOUBLE": "float8", "VARCHAR": "text", "VARCHAR[]": "text[]"}
    types |= {"FLOAT": "float4"}
    # Its user may not enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), fsync="off") as postgres:
        with postgres.connect() as connection:
            for name in TABLES:
                described = duck.execute(f"DESCRIBE {name}").fetchall()
                columns = ", ".join(f'"{it[0]}" {types.get(it[1], it[1])}' for it in described)
                connection.execute(f"CREATE TABLE {name} ({columns})")
                with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                    for row in duck.table(name).to_arrow_table().to_pylist():
                        copy.write_row([*row.values()])
        yield postgres


@pytest.fixture(params=["postgres", "server"])
def either(request):
    """PostgreSQL first, which shows that the test asks for the right thing."""
    return request.getfixturevalue(request.param)
