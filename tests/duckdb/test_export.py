"""Many rows leave as CSV or Parquet with their values and order, on any threads and memory."""

import pyarrow.parquet
import pytest
from command import bitsift
from oracle import connect

# Several blocks, with texts of few, of many and of unique values, some of which need quotes.
TABLE = """CREATE TABLE t AS SELECT n, (hash(n) >> 1)::BIGINT - (1::BIGINT << 62) AS wide,
    if(n % 11 = 0, NULL, n % 13 - 2) AS small, (n * 37 % 100003 / 100 - 5)::DECIMAL(9, 2) AS price,
    if(n % 17 = 0, NULL, n / 7 * 10 ** (n % 40 - 20)) AS ratio, n % 3 = 0 AS flag,
    DATE '0990-01-01' + (n * 7 % 700000)::INTEGER AS day,
    if(n % 19 = 0, NULL, TIMESTAMP '1969-12-30' + to_microseconds(n * 1250000)) AS moment,
    ['ios', 'web', 'tv'][n % 3 + 1] AS plain,
    ['', ' a', 'b,', 'say "c"', '"', 'd' || chr(10) || 'e', NULL, 'é']
        [(hash(n) % 8)::INTEGER + 1] AS odd,
    'page ' || hash(n) % 70000 AS page,
    if(n % 23 = 0, NULL, repeat('x', n % 41) || if(n % 5 = 0, ',', '') || repeat('я', n % 9) || n)
        AS own,
    if(n < 200000, NULL, repeat('long', if(n % 1000 = 0, 2000, 1))) AS late
    FROM range(300000) r(n)"""
CONDITIONS = ["true", "n BETWEEN 60000 AND 140000", "small = 3", "n % 9973 = 0", "n < 0"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, connection = tmp_path_factory.mktemp("export"), connect().execute(TABLE)
    connection.table("t").write_parquet(str(folder / "t.parquet"))
    bitsift("index", folder / "t.parquet", "-o", folder / "t.sift")
    return folder / "t.sift", connection


def assert_holds(connection, file, sql):
    expected = connection.sql(sql)
    if file.suffix == ".csv":
        columns = dict(zip(expected.columns, map(str, expected.types), strict=True))
        options = {"auto_detect": False, "header": True, "allow_quoted_nulls": False}
        found = connection.read_csv(file, columns=columns, quotechar='"', escapechar='"', **options)
    else:
        found = connection.read_parquet(str(file))
    assert found.to_arrow_table().equals(expected.to_arrow_table())


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("condition", CONDITIONS)
def test_rows(table, tmp_path, ending, condition):
    (index, connection), sql = table, f"FROM t WHERE {condition}"
    one, many, small = (tmp_path / f"{it}.{ending}" for it in ("one", "many", "small"))
    bitsift("query", index, sql, "-o", one, "--threads", "1")
    bitsift("query", index, f"COPY ({sql}) TO '{many}'", "--threads", "5")
    bitsift("query", index, sql, "-o", small, "--memory", "16M")
    assert one.read_bytes() == many.read_bytes()
    assert_holds(connection, many, sql)
    assert_holds(connection, small, sql)


def test_row_groups_fit_the_memory(table, tmp_path):
    bitsift("query", table[0], "FROM t", "-o", tmp_path / "t.parquet", "--memory", "16M")
    footer = pyarrow.parquet.read_metadata(tmp_path / "t.parquet")
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    sizes = [
        sum(it.column(at).total_compressed_size for at in range(it.num_columns)) for it in groups
    ]
    assert len(sizes) > 1 and max(sizes) < 4 << 20


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_offset_and_limit(table, tmp_path, ending):
    sql, file = "FROM t WHERE flag LIMIT 70000 OFFSET 21000", tmp_path / f"t.{ending}"
    bitsift("query", table[0], sql, "-o", file)
    assert_holds(table[1], file, sql)
