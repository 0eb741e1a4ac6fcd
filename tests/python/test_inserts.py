"""Each value of an INSERT is cast to its column's type, whatever the other rows have."""

import bitsift
import duckdb
import pytest

START = """SELECT 1::bigint AS n, 'a' AS s, 1.25::decimal(18, 2) AS price, 0.5::double AS x,
    DATE '2025-01-01' AS day"""


@pytest.mark.parametrize(
    "rows",
    [
        "(s) VALUES ('007'), (7), (1.5), (1.25), (DATE '2025-02-03'), (NULL)",
        "(n) VALUES (9007199254740993), (1e0), ('12'), (true)",
        "(price, x) VALUES ('1.5', '1.5'), (2, 2), (3.75, 2.5)",
        "(price) VALUES (1234567890123456.78), (1.5e0)",
        "(day, s) VALUES ('2025-02-03', true), (TIMESTAMP '2025-02-04 05:00:00', 5)",
    ],
)
def test_rows_of_several_types_agree_with_duckdb(rows):
    duck = duckdb.connect()
    duck.execute(f"CREATE TABLE t AS {START}")
    ours = bitsift.index(duck.sql("FROM t"), "t.sift")
    for each in [duck, ours]:
        each.sql(f"INSERT INTO t {rows}")
    assert ours.sql("FROM t").rows() == duck.sql("FROM t").fetchall()
