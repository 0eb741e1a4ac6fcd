"""Runs bitsift and DuckDB on the same table, and compares what they print."""

import json
import math
import os
from pathlib import Path

import duckdb
import pytest
from command import bitsift

DATA = Path(os.environ.get("BITSIFT_DATA", ""))
needs_data = pytest.mark.skipif("BITSIFT_DATA" not in os.environ, reason="BITSIFT_DATA is not set")


def column_types(index):
    columns = json.loads(bitsift("info", index, "--json"))["columns"]
    return {column["name"]: column["type"] for column in columns}


def connect():
    return duckdb.connect().execute("SET TimeZone = 'UTC'")


def our_rows(source, sql):
    lines = bitsift("query", source, sql, "--format", "jsonl").split("\n")[:-1]
    rows = [json.loads(line, parse_float=str, parse_int=str).values() for line in lines]
    return [[json.dumps(it) if isinstance(it, bool) else it for it in row] for row in rows]


def assert_agree(source, connection, sql):
    """The query must order its rows fully."""
    relation = connection.sql(sql)
    is_float = [str(kind) in ("DOUBLE", "FLOAT") for kind in relation.types]
    as_text = ", ".join(f"#{at + 1}::VARCHAR" for at in range(len(is_float)))
    ours, theirs = our_rows(source, sql), relation.project(as_text).fetchall()
    assert len(ours) == len(theirs), sql
    for our_row, their_row in zip(ours, theirs, strict=True):
        for our, their, loosely in zip(our_row, their_row, is_float, strict=True):
            if loosely and our and their and our != their.replace("-nan", "nan"):
                assert math.isclose(float(our), float(their), rel_tol=1e-9, abs_tol=1e-9), sql
            else:
                assert our == (their.replace("-nan", "nan") if loosely and their else their), sql
