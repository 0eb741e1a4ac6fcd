"""The engines of the SQL suite. Each peer has tables of its own, which are kept between runs."""

import os
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import chdb.session
import duckdb
from measure import milliseconds
from sql_check import Expected, check, expect
from sql_data import connect
from sql_session import Answer, Failed, Row, Session
from sql_suites import load_all, made_once

# A peer's query that takes longer is left out, and not counted against the peer.
MOST_SECONDS = 15
# A text column is an ENUM or LowCardinality if it has at most so many values, and they repeat.
MOST_CATEGORIES, ROWS_A_CATEGORY = 100_000, 10

# The order that the rows have in the Parquet file, and so in the index. Any other table is in the
# order of its first column.
SORT_KEYS = {"hits": "CounterID, EventDate, UserID, EventTime"}
CLICKHOUSE_TYPES = {
    "BOOLEAN": "Bool",
    "SMALLINT": "Int16",
    "INTEGER": "Int32",
    "BIGINT": "Int64",
    "DATE": "Date",
    "TIMESTAMP": "DateTime('UTC')",
    "VARCHAR": "String",
}
CLICKHOUSE_SETTINGS = f"""SET max_threads = {os.cpu_count()}, join_use_nulls = 1,
    session_timezone = 'UTC', format_csv_null_representation = '',
    output_format_decimal_trailing_zeros = 1"""
# ClickHouse's quotient of two decimals is a decimal, where DuckDB's is a double.
CLICKHOUSE_TOLERANCE = 0.01


def categories(connection: duckdb.DuckDBPyConnection, file: Path) -> list[str]:
    """The text columns of a Parquet file that have few values."""
    table = connection.read_parquet(str(file))
    most = min(MOST_CATEGORIES, len(table) // ROWS_A_CATEGORY)
    texts = [
        name for name, kind in zip(table.columns, table.types, strict=True) if kind == "VARCHAR"
    ]
    return [it for it in texts if len(table.select(it).distinct().limit(most + 1)) <= most]


def duckdb_file(parquet: Path) -> Path:
    def load(folder: Path) -> None:
        load_all(connect(folder / "tables.duckdb"), parquet).close()

    return made_once(parquet.with_name("duckdb"), load) / "tables.duckdb"


def enum_file(parquet: Path) -> Path:
    def load(folder: Path) -> None:
        with connect(folder / "tables.duckdb") as connection:
            for file in parquet.glob("*.parquet"):
                load_with_enums(connection, file.stem, f"'{file}'", categories(connection, file))

    return made_once(parquet.with_name("duckdb-enums"), load) / "tables.duckdb"


def load_with_enums(
    connection: duckdb.DuckDBPyConnection, table: str, source: str, columns: list[str]
) -> None:
    """An ENUM's values are sorted, so that they compare as the texts do."""
    for column in columns:
        values = f"SELECT DISTINCT {column} FROM {source} WHERE {column} IS NOT NULL ORDER BY 1"
        connection.execute(f"CREATE TYPE {table}_{column} AS ENUM ({values})")
    casts = ", ".join(f"{it}::{table}_{it} AS {it}" for it in columns)
    selected = f"* REPLACE ({casts})" if columns else "*"
    connection.execute(f"CREATE TABLE {table} AS SELECT {selected} FROM {source}; CHECKPOINT")


def fetch(connection: duckdb.DuckDBPyConnection, sql: str) -> None:
    # As Arrow, since making Python's objects of a long answer is not DuckDB's work.
    connection.sql(sql).to_arrow_table()


def check_peer(
    oracle: duckdb.DuckDBPyConnection, sql: str, rows: list[Row], expected: Expected
) -> None:
    try:
        check(oracle, sql, Answer.of_rows(expected.names, rows), expected)
    except Failed:
        raise Failed("its answer is not that of DuckDB on texts") from None


class Engine(ABC):
    def takes(self, sql: str) -> bool:
        return True

    @abstractmethod
    def time(self, sql: str) -> float:
        """In milliseconds."""

    @abstractmethod
    def check(self, oracle: duckdb.DuckDBPyConnection, sql: str, expected: Expected) -> None:
        """Raises `Failed` unless its answer is right."""


class Bitsift(Engine):
    def __init__(self, session: Session) -> None:
        self.session = session

    def time(self, sql: str) -> float:
        return self.session.ask(sql).milliseconds

    def check(self, oracle: duckdb.DuckDBPyConnection, sql: str, expected: Expected) -> None:
        check(oracle, sql, self.session.ask(sql), expected)


class DuckDB(Engine):
    def __init__(self, file: Path) -> None:
        self.connection = connect(file)
        enums = "SELECT column_name FROM duckdb_columns() WHERE data_type LIKE 'ENUM%'"
        self.enums = {name.lower() for (name,) in self.connection.sql(enums).fetchall()}

    def takes(self, sql: str) -> bool:
        """Whether the query may read an ENUM. Any other is the same as on the table of texts."""
        has_star = re.search(r"^\s*from\b|(select|,|\.)\s*\*", sql, re.I)
        return bool(has_star or self.enums & set(re.findall(r"\w+", sql.lower())))

    @contextmanager
    def deadline(self) -> Iterator[None]:
        timer = threading.Timer(MOST_SECONDS, self.connection.interrupt)
        timer.start()
        try:
            yield
        except duckdb.Error as error:
            raise Failed(str(error)) from None
        finally:
            timer.cancel()

    def check(self, oracle: duckdb.DuckDBPyConnection, sql: str, expected: Expected) -> None:
        with self.deadline():
            own = expect(self.connection, sql)
        check_peer(oracle, sql, own.rows, expected)

    def time(self, sql: str) -> float:
        with self.deadline():
            return milliseconds(partial(fetch, self.connection, sql))

    def close(self) -> None:
        self.connection.close()


def load_clickhouse(parquet: Path, folder: Path) -> None:
    """No column is Nullable, as the public suites' tables have no NULL."""
    with closing(chdb.session.Session(str(folder))) as session, connect() as connection:
        session.query(CLICKHOUSE_SETTINGS)
        for file in parquet.glob("*.parquet"):
            table, few = connection.read_parquet(str(file)), categories(connection, file)
            types = [CLICKHOUSE_TYPES.get(str(it), str(it)) for it in table.types]
            columns = ", ".join(
                f"{name} LowCardinality({kind})" if name in few else f"{name} {kind}"
                for name, kind in zip(table.columns, types, strict=True)
            )
            session.query(f"""CREATE TABLE {file.stem} ({columns}) ENGINE = MergeTree
                ORDER BY ({SORT_KEYS.get(file.stem, table.columns[0])})
                SETTINGS old_parts_lifetime = 0, cleanup_delay_period = 1,
                max_cleanup_delay_period = 1, cleanup_delay_period_random_add = 0
                AS SELECT * FROM file('{file}')""")
            session.query(f"OPTIMIZE TABLE {file.stem} FINAL")
        # The parts that were merged would double the folder, and be removed during the timed runs.
        for _ in range(20):
            if not str(session.query("SELECT name FROM system.parts WHERE NOT active")):
                break
            time.sleep(0.5)


def clickhouse_folder(parquet: Path) -> Path:
    return made_once(parquet.with_name("mergetree"), partial(load_clickhouse, parquet))


class ClickHouse(Engine):
    def __init__(self, folder: Path) -> None:
        self.session = chdb.session.Session(str(folder))
        self.session.query(f"{CLICKHOUSE_SETTINGS}, max_execution_time = {MOST_SECONDS}")

    def ask(self, sql: str) -> Any:
        try:
            return self.session.query(sql.replace("STRLEN(", "length("), "CSV")
        except RuntimeError as error:
            raise Failed(str(error)) from None

    def check(self, oracle: duckdb.DuckDBPyConnection, sql: str, expected: Expected) -> None:
        rows = Answer(str(self.ask(sql)), 0).lines
        tolerances = [it and CLICKHOUSE_TOLERANCE for it in expected.tolerances]
        check_peer(oracle, sql, rows, replace(expected, tolerances=tolerances))

    def time(self, sql: str) -> float:
        return milliseconds(partial(self.ask, sql))

    def close(self) -> None:
        self.session.close()
