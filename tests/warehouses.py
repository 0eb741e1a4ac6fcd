"""The same tables in DuckDB and in a folder of indexes, for the suites of both servers."""

import duckdb
from command import bitsift


def in_duckdb(tables):
    """`tables` has the query for each name."""
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    for name, sql in tables.items():
        connection.execute(f"CREATE TABLE {name} AS {sql}")
    return connection


def as_indexes(duck, names, tmp_path_factory):
    """A new folder with an index for each of these tables of `duck`."""
    files, folder = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("warehouse")
    for name in names:
        duck.execute(f"COPY {name} TO '{files / name}.parquet'")
        bitsift("index", files / f"{name}.parquet", "-o", folder / f"{name}.sift")
    return folder
