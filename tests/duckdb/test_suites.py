"""The queries of TPC-H, TPC-DS, SSB and ClickBench, and a DuckDB user's, agree with DuckDB."""

import os

import pytest
import sql_suites
from command import BITSIFT
from oracle import DATA, SEED, connect, needs_data
from sql_check import check, expect
from sql_session import Failed, Session

pytestmark = needs_data

TEXTS = DATA / "queries"
SUITES = sql_suites.SUITES if "BITSIFT_DATA" in os.environ else []
QUERIES = {suite: sql_suites.queries(suite, TEXTS) for suite in SUITES}


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    """Gives both engines with a suite's tables, which are loaded at the first call."""
    loaded = {}

    def load(suite):
        if suite not in loaded:
            parquet = sql_suites.tables(suite, "test", SEED + 1, TEXTS)
            indexes = tmp_path_factory.mktemp(suite)
            sql_suites.index_all(BITSIFT, parquet, indexes)
            loaded[suite] = indexes, sql_suites.load_all(connect(), parquet)
        return loaded[suite]

    return load


@pytest.mark.parametrize("suite, name", [(suite, it) for suite in SUITES for it in QUERIES[suite]])
def test_query(engines, suite, name):
    (indexes, connection), sql = engines(suite), QUERIES[suite][name]
    try:
        with Session(BITSIFT, indexes) as session:
            check(connection, sql, session.ask(sql), expect(connection, sql))
    except Failed as failure:
        raise pytest.fail.Exception(f"{sql}\n{failure}", pytrace=False) from None


@pytest.mark.parametrize("suite", SUITES)
def test_most_answers_have_values(engines, suite):
    _, connection = engines(suite)
    answers = [expect(connection, sql).rows for sql in QUERIES[suite].values()]
    assert sum(any(map(any, rows)) for rows in answers) > 0.7 * len(answers)
