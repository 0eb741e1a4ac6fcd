"""Random queries agree with DuckDB. BITSIFT_SEED picks others."""

import zipfile

import pytest
from command import ROOT, bitsift
from oracle import DATA, SEED, assert_agree, column_types, connect, needs_data
from random_sql import RandomSql


def load(source, index, *options):
    bitsift("index", source, "-o", index, *options)
    statement = "CREATE TABLE t AS FROM read_csv($1, columns = $2, nullstr = ['', 'NA'])"
    return connect().execute(statement, [str(source), column_types(index)])


def compare(index, connection, seed, count):
    queries = RandomSql(1000 * SEED + seed, column_types(index), connection)
    for _ in range(count):
        assert_agree(index, connection, queries.query())


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    with zipfile.ZipFile(DATA / "nycflights13" / "flights.csv.zip") as archive:
        return archive.extract("flights.csv", tmp_path_factory.mktemp("flights"))


def test_the_example_table(tmp_path):
    index = tmp_path / "orders.sift"
    compare(index, load(ROOT / "examples" / "orders.csv", index), 0, 300)


@needs_data
@pytest.mark.parametrize("layout", [None, "equality", "range", "sliced", "packed", "wah"])
def test_flights(flights, tmp_path, layout):
    index, options = tmp_path / "flights.sift", ["--null", "NA"]
    if layout:
        with open(flights) as file:
            options += [f"--layout={name}={layout}" for name in next(file).strip().split(",")]
        options += ["--memory", "96M"]
    compare(index, load(flights, index, *options), len(layout or ""), 100 if layout else 400)


@needs_data
def test_flights_with_no_options(flights, tmp_path):
    index = tmp_path / "flights.sift"
    connection = load(flights, index)
    conditions = ["true", "dep_delay IS NULL", "dep_delay > 60", "tailnum = 'NA'"]
    counts = [int(bitsift("count", index, condition)) for condition in conditions]
    assert counts == [336_776, 8_255, 26_581, 2_512]
    assert_agree(
        index,
        connection,
        "SELECT carrier, count(*) AS n, avg(arr_delay) FROM t WHERE origin IN ('JFK','LGA')"
        " AND dep_delay > 60 GROUP BY carrier ORDER BY n DESC LIMIT 5",
    )
