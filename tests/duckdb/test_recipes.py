"""The queries of docs/recipes.md print what the page shows, and a peer agrees."""

import chdb
import pytest
from command import BITSIFT, ROOT, bitsift
from manual import blocks
from oracle import connect
from sql_check import check, expect
from sql_session import Session

EVENTS = ROOT / "examples" / "events.csv"
RECIPES = list(zip(blocks("docs/recipes.md", "sql"), blocks("docs/recipes.md", "csv"), strict=True))


@pytest.mark.parametrize("sql, shown", RECIPES, ids=range(len(RECIPES)))
def test_recipe(tmp_path, sql, shown):
    bitsift("index", EVENTS, "-o", tmp_path / "events.sift")
    with Session(BITSIFT, tmp_path / "events.sift") as session:
        answer = session.ask(sql)
    assert answer.csv == shown
    if "window_funnel" in sql:
        theirs = sql.replace(
            "window_funnel(INTERVAL 7 DAY, ts", "windowFunnel(604800)(ts::DateTime"
        )
        theirs = theirs.replace("FROM events", f"FROM file('{EVENTS}')")
        assert str(chdb.query(theirs)) == shown.partition("\n")[2]
    else:
        connection = connect()
        connection.read_csv(str(EVENTS)).create("events")
        check(connection, sql, answer, expect(connection, sql))
