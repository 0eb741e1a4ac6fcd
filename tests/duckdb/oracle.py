"""Runs bitsift and DuckDB on the same table, and compares what they print."""

import csv
import io
import json
import math
import os
import re
from pathlib import Path

import duckdb
import pytest
from command import bitsift

DATA = Path(os.environ.get("BITSIFT_DATA", ""))
FIELD, EMPTY = re.compile(r'"(?:[^"]|"")*"'), "\ue000"
SEED = int(os.environ.get("BITSIFT_SEED", "0"))
needs_data = pytest.mark.skipif("BITSIFT_DATA" not in os.environ, reason="BITSIFT_DATA is not set")


def column_types(index):
    columns = json.loads(bitsift("info", index, "--json"))["columns"]
    return {column["name"]: column["type"] for column in columns}


def connect():
    return duckdb.connect().execute("SET TimeZone = 'UTC'")


def our_rows(source, sql):
    """Each value as it is printed, or None."""
    text = bitsift("query", source, sql, "--format", "csv")
    # The reader cannot tell NULL from the empty text, so that one is marked.
    marked = FIELD.sub(lambda field: EMPTY if field[0] == '""' else field[0], text)
    rows = list(csv.reader(io.StringIO(marked, newline="")))[1:]
    return [[{"": None, EMPTY: ""}.get(it, it) for it in row or [""]] for row in rows]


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
