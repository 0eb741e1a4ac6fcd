"""The tables of id_tables.py, which are made once and which no test changes."""

import pytest
from command import BITSIFT
from id_tables import make_tables
from sql_session import Session


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return make_tables(tmp_path_factory)


@pytest.fixture
def session(tables):
    with Session(BITSIFT, tables[1]) as session:
        yield session
