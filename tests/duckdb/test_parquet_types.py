"""Every codec, and the types that have no column type of their own."""

import decimal

import pyarrow
import pyarrow.parquet
import pytest
from oracle import assert_agree, connect, our_rows

RARE_TYPES = """
CREATE TABLE t AS SELECT
    INTERVAL '14 months 3 days 100 hours' AS span, [INTERVAL 1 SECOND, NULL] AS spans,
    '0194e3d2-7b1c-7000-8000-00000000abcd'::UUID AS id, [id] AS ids, TIME '23:59:01.5' AS time,
    'b'::ENUM('a', 'b') AS choice, '\\x00a'::BLOB AS bytes, '{"a": 1}'::JSON AS json,
    [1.5, NULL]::DECIMAL(30, 2)[] AS amounts, [TIMESTAMP '0001-01-01 01:00:00'] AS times
"""


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4_raw"])
def test_rare_types_under_every_codec(tmp_path, codec):
    file, connection = tmp_path / "t.parquet", connect().execute(RARE_TYPES)
    connection.execute(f"COPY t TO '{file}' (COMPRESSION {codec})")
    assert_agree(file, connection, "FROM t")


def test_a_decimal_of_over_38_digits_keeps_them(tmp_path):
    number = decimal.Decimal("-" + "9" * 50 + ".25")
    pyarrow.parquet.write_table(pyarrow.table({"n": [number]}), tmp_path / "t.parquet")
    assert our_rows(tmp_path / "t.parquet", "FROM t") == [[str(number)]]
