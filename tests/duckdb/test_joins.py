"""Random statements over several tables agree with DuckDB. BITSIFT_SEED picks others."""

import json
import re
import shutil
from pathlib import Path

import duckdb
import join_tables
import pytest
from command import BITSIFT, bitsift
from oracle import SEED, connect
from random_analytics import RandomAnalytics
from sql_check import check, expect
from sql_session import Failed, Session
from sql_suites import index_all, load_all

# How many queries each topic gets on the small tables, and on the large ones.
TOPICS = {
    "joins": (350, 10),
    "subqueries": (400, 10),
    "with_clauses": (120, 3),
    "set_operations": (120, 4),
    "windows": (280, 8),
    "grouping_sets": (80, 2),
    "ordered_aggregates": (90, 3),
    "distinct_on": (40, 2),
    "pivots": (20, 0),
    "compositions": (250, 0),
}
SIZES = {"small": join_tables.SMALL, "large": join_tables.LARGE}
SHOWN_FAILURES = 5


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """For each size, the folder of Parquet files and that of indexes."""
    made = {}
    for size, tables in SIZES.items():
        made[size] = parquet, indexes = [tmp_path_factory.mktemp(size) for _ in range(2)]
        join_tables.write(parquet, tables, SEED)
        index_all(BITSIFT, parquet, indexes, "--memory=64M")
    return made


def assert_none(failures, count):
    if failures:
        shortest = sorted(failures, key=lambda it: len(it[0]))[:SHOWN_FAILURES]
        reports = [f"{sql};\n{failure}" for sql, failure in shortest]
        pytest.fail("\n\n".join([f"{len(failures)} of {count} failed", *reports]), pytrace=False)


def test_the_large_tables_have_several_segments(folders):
    _, indexes = folders["large"]
    for name in join_tables.LARGE:
        assert json.loads(bitsift("info", indexes / f"{name}.sift", "--json"))["segments"] > 1


@pytest.mark.parametrize(
    "size, topic, count",
    [
        pytest.param(size, topic, count, id=f"{size}-{topic}")
        for topic, counts in TOPICS.items()
        for size, count in zip(SIZES, counts, strict=True)
        if count
    ],
)
def test_queries(folders, size, topic, count):
    parquet, indexes = folders[size]
    connection = load_all(connect(), parquet)
    queries = RandomAnalytics(f"{SEED} {topic}", SIZES[size])
    failures, refused, asked = [], [], 0
    with Session(BITSIFT, indexes, most_seconds=20) as session:
        while asked < count:
            sql = queries.draw(topic)
            try:
                expected = expect(connection, sql)
            except duckdb.Error as error:
                refused.append(f"{sql}\n{error}")
                assert len(refused) <= 2 + count // 10, "\n\n".join(refused[:SHOWN_FAILURES])
                continue
            # An empty answer shows little.
            if not expected.rows and queries.chance(0.7):
                continue
            asked += 1
            try:
                check(connection, sql, session.ask(sql), expected)
            except Failed as failure:
                failures.append((sql, failure))
    assert_none(failures, count)


def test_written_statements(folders):
    parquet, indexes = folders["small"]
    text = Path(__file__).with_name("statements.sql").read_text()
    statements = [it.strip() for it in re.sub(r"(?m)^--.*", "", text).split(";")[:-1]]
    connection, failures = load_all(connect(), parquet), []
    with Session(BITSIFT, indexes) as session:
        for sql in statements:
            try:
                check(connection, sql, session.ask(sql), expect(connection, sql))
            except Failed as failure:
                failures.append((sql, failure))
    assert_none(failures, len(statements))


@pytest.mark.parametrize("size, rounds", [("small", 25), ("large", 1)])
def test_changes(folders, tmp_path, size, rounds):
    """Each round makes three changes to fresh tables."""
    parquet, indexes = folders[size]
    statements = RandomAnalytics(f"{SEED} changes", SIZES[size])
    failures, refused = [], []
    for at in range(rounds):
        connection, done = load_all(connect(), parquet), []
        with Session(BITSIFT, shutil.copytree(indexes, tmp_path / str(at))) as session:
            while len(done) < 3:
                sql = statements.draw("changes")
                try:
                    (count,) = connection.execute(sql).fetchone()
                except duckdb.Error as error:
                    refused.append(f"{sql}\n{error}")
                    assert len(refused) <= 2 + rounds // 3, "\n\n".join(refused[:SHOWN_FAILURES])
                    continue
                done.append(sql)
                name = sql.removeprefix("DELETE ").split()[1]
                table = f"SELECT {', '.join(SIZES[size][name][1])} FROM {name}"
                try:
                    if (ours := session.ask(sql).rows) != [(str(count),)]:
                        raise Failed(f"bitsift changed {ours} rows, and DuckDB {count}")
                    check(connection, table, session.ask(table), expect(connection, table))
                except Failed as failure:
                    failures.append((";\n".join(done), failure))
                    break
    assert_none(failures, rounds)
