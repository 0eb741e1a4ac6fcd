"""The page's controls and states, on small tables."""

import json
from urllib.parse import urlencode

import openpyxl
import pytest
from command import bitsift
from explorer import ENDLESS, wait_until
from playwright.sync_api import expect
from pyroaring import BitMap

SMALL = """SELECT i AS id, ['NO', 'SE', 'DK', NULL][i % 4 + 1] AS country, nullif(i % 9, 0) AS day,
    'user' || (i * i % 311) AS visitor, (i * 37 % 100 / 4 - 5)::DECIMAL(6, 2) AS amount
    FROM range(1000) AS r(i)"""


@pytest.fixture
def screen(show_table):
    return show_table(SMALL)


def test_each_step_is_one_for_back_and_forward(screen):
    page, steps = screen.page, [{}]

    def expect_filters(**filters):
        screen.filters = {column: it for column, it in (steps[-1] | filters).items() if it}
        steps.append(screen.filters)
        screen.check()

    screen.value("country", "NO", "exclude").click()
    expect_filters(country="country IS DISTINCT FROM 'NO'")
    screen.drag(screen.bin("day", "2"), screen.bin("day", "4"))
    expect_filters(day="day BETWEEN 2 AND 4")
    screen.drag(screen.bin("day", "3"), screen.bin("day", "6"))
    expect_filters(day="day BETWEEN 5 AND 7")
    screen.having(".chip", "column", "day").locator(".verb").click()
    expect_filters(day="(day BETWEEN 5 AND 7) IS NOT TRUE")
    page.get_by_label("Remove the filter on country").click()
    expect_filters(country=None)
    screen.card("country").locator(".nulls").click()
    expect_filters(country="country IS NULL")
    for filters in reversed(steps[:-1]):
        page.go_back()
        screen.filters = filters
        screen.check()
    page.go_forward()
    screen.filters = steps[1]
    screen.check()
    screen.check_rows()


def test_each_measure(screen):
    screen.value("country", "SE").click()
    screen.filters["country"] = "country = 'SE'"
    for kind, column, measure in [
        ("sum", "amount", "sum(amount)"),
        ("mean", "day", "avg(day)"),
        ("distinct", "visitor", "count(DISTINCT visitor)"),
    ]:
        screen.page.get_by_label("Measure", exact=True).select_option(kind)
        screen.page.get_by_label("Measured column").select_option(column)
        screen.measure = measure
        screen.check()


def test_pages_of_sorted_rows_hold_each_row_once(screen):
    screen.bin("day", "3").click()
    screen.filters["day"] = "day = 3"
    screen.page.locator("#rows th").get_by_role("button", name="country").click()
    following, ids = screen.page.locator("#row-pages").get_by_label("Next page"), []
    for page in range(6):
        if page > 0:
            following.click()
        screen.check_rows(page, "country")
        ids += [(int(row[0]),) for row in screen.grid()["rows"]]
    assert following.is_disabled()
    assert sorted(ids) == screen.ask(f"SELECT id FROM {screen.rows()} ORDER BY id")


def test_a_late_answer_never_replaces_a_newer_one(screen):
    first, second, held = screen.value("country", "NO"), screen.value("country", "SE"), []
    screen.page.route("**/api/query", lambda route: held.append(route), times=1)
    first.click()
    with screen.page.expect_event("requestfailed"):
        second.click()
    screen.filters["country"] = "country IN ('NO', 'SE')"
    held[0].continue_()
    screen.check()


def test_an_empty_selection(show_table):
    screen = show_table(f"SELECT *, id % 2 = 1 AS odd FROM ({SMALL})")
    screen.value("country", "DK").click()
    screen.value("odd", "true").click()
    screen.filters = {"country": "country = 'DK'", "odd": "odd"}
    screen.check()
    assert screen.count() == 0
    expect(screen.page.locator("#rows")).to_contain_text("No row meets all the filters")
    screen.page.get_by_role("button", name="Clear all").click()
    assert screen.count() == 1000


def test_an_empty_table(show_table):
    screen = show_table(f"{SMALL} LIMIT 0")
    screen.check()
    expect(screen.page.locator("#rows")).to_contain_text("no rows")


def test_two_thousand_columns(show_table):
    columns = ", ".join(f"(i * {at} % 7) AS c{at}" for at in range(2000))
    screen = show_table(f"SELECT {columns} FROM range(30) AS r(i)")
    screen.bin("c1", "3").click()
    screen.filters["c1"] = "c1 = 3"
    screen.page.locator("#column-pages").get_by_label("Last page").click()
    assert screen.cards()[-1]["column"] == "c1999"
    screen.page.get_by_label("Find a column").fill("c1234")
    assert [it["column"] for it in screen.cards()] == ["c1234"]
    screen.check()
    screen.check_rows()


def test_several_tables(show, explorer):
    screen = show(explorer, "events")
    screen.value("country", "NO").click()
    screen.settle()
    screen.page.get_by_label("Table", exact=True).select_option("kinds")
    screen.table = "kinds"
    screen.check()
    screen.page.go_back()
    screen.table, screen.filters = "events", {"country": "country = 'NO'"}
    screen.check()


@pytest.mark.parametrize("is_indexed", [False, True], ids=["file", "index"])
def test_a_table_stays_as_it_was_until_a_reload(show, start, duck, tmp_path, is_indexed):
    """The change keeps the number of rows, and the file's size."""
    source = file = tmp_path / "edited.csv"
    file.write_text("a,b\nx,p\ny,p\ny,q\n")
    duck.execute(f"CREATE OR REPLACE TABLE edited AS FROM read_csv('{file}', header = true)")
    if is_indexed:
        bitsift("index", file, "-o", source := tmp_path / "edited.sift")
    screen, change = show(start(source), "edited"), "UPDATE edited SET b = 'q' WHERE a = 'y'"
    screen.settle()
    if is_indexed:
        bitsift("query", source, change)
    file.write_text("a,b\nx,p\ny,q\ny,q\n")
    screen.value("a", "y").click()
    screen.filters["a"] = "a = 'y'"
    screen.check()
    screen.page.get_by_role("button", name="Export", exact=True).click()
    with screen.page.expect_download() as download:
        screen.page.locator("[data-format=csv]").click()
    assert download.value.path().read_text() == "a,b\ny,p\ny,q\n"
    duck.execute(change)
    screen.known.clear()
    screen.page.reload()
    screen.check()


def test_the_box_runs_and_stops_any_query(show, explorer):
    screen = show(explorer, "events")
    page, sql = screen.page, "SELECT country, sum(id)::TEXT FROM events GROUP BY 1 ORDER BY 1"
    box, result = page.get_by_role("textbox", name="Any query"), page.locator("#result")
    box.fill(sql)
    box.press("Control+Enter")
    expect(result).to_contain_text("5 rows in")
    assert screen.grid("#result")["rows"] == [list(it) for it in screen.ask(sql)]
    box.fill("DELETE FROM events")
    box.press("Control+Enter")
    expect(result).to_contain_text("only reads")
    box.fill(ENDLESS)
    page.get_by_role("button", name="Run").click()
    screen.settle()
    wait_until(explorer.is_working)
    page.get_by_role("button", name="Stop").click()
    wait_until(lambda: not explorer.is_working())


def test_the_selection_is_exported(screen, tmp_path):
    screen.value("country", "DK").click()
    screen.filters["country"] = "country = 'DK'"
    expected = screen.ask(f"SELECT id FROM {screen.rows()}")

    def save(format):
        screen.page.get_by_role("button", name="Export", exact=True).click()
        with screen.page.expect_download() as download:
            screen.page.locator(f"[data-format={format}]").click()
        assert download.value.suggested_filename == f"made.{format}"
        download.value.save_as(file := tmp_path / f"saved.{format}")
        return file

    assert screen.ask(f"SELECT id FROM '{save('csv')}'") == expected
    assert screen.ask(f"FROM '{save('parquet')}'") == screen.ask(f"FROM {screen.rows()}")
    assert [it[:1] for it in openpyxl.load_workbook(save("xlsx")).active.values][1:] == expected
    assert [(it,) for it in BitMap.deserialize(save("roaring").read_bytes())] == expected


def test_a_lost_server_and_a_new_one(screen, start, tmp_path):
    value, old = screen.value("country", "NO"), screen.explorer
    old.stop()
    value.click()
    expect(screen.page.get_by_role("alert")).to_contain_text("does not answer")
    start(tmp_path / "made.parquet", "--port", str(old.port))
    expect(screen.page.locator("#splash")).to_contain_text("no longer valid")
    assert not screen.page.locator("main").is_visible()
    screen.forgive_failed_requests()


def test_indexing_shows_its_progress(show, start, duck, tmp_path):
    """The file is a small one, so the test holds its query up and answers for the status."""
    (tmp_path / "slow.csv").write_text("a\n1\n")
    screen, held = show(start(tmp_path / "slow.csv"), "slow"), []
    screen.settle()
    page, status = screen.page, {"source": "slow.csv", "indexing": {"done": 1, "total": 4}}

    def hold(route):
        is_first = not held and "SHOW TABLES" not in route.request.post_data
        return held.append(route) if is_first else route.continue_()

    page.route("**/api/query", hold)
    page.route("**/api/status", lambda route: route.fulfill(json=status))
    page.reload()
    expect(page.get_by_role("progressbar", name="Indexing")).to_have_js_property("value", 0.25)
    held[0].continue_()
    assert screen.count() == 1


def test_a_bad_file_and_an_empty_folder(show, start, tmp_path):
    screen = show(start(tmp_path), "bad")
    expect(screen.page.locator("#splash")).to_contain_text("no tables")
    (tmp_path / "bad.csv").write_text('a,b\n1,2\n3,"4\n')
    screen.page.reload()
    expect(screen.page.locator("#splash")).to_contain_text("bad.csv, line 3")
    screen.forgive_failed_requests()


def test_an_address_cannot_add_to_the_sql(show, explorer):
    filters = [{"column": "id", "from": "0 OR true"}, {"column": 'x" OR true --', "values": ["1"]}]
    state = {"filters": json.dumps(filters), "sort": "1; --", "measure": "x", "rowPage": "1 --"}
    screen = show(explorer, "events", "#" + urlencode(state))
    expect(screen.page.locator("#splash")).to_contain_text("0 OR true")
    screen.page.get_by_role("link", name="Start without filters").click()
    screen.check()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone(show_table, scheme):
    size = {"width": 360, "height": 740}
    screen = show_table(SMALL, viewport=size, has_touch=True, color_scheme=scheme)
    screen.value("country", "NO").tap()
    screen.bin("day", "4").tap()
    screen.filters = {"country": "country = 'NO'", "day": "day = 4"}
    screen.check()
    assert screen.page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_a_filter_on_a_column_that_is_gone_says_so(show, explorer):
    state = {"filters": json.dumps([{"column": "gone", "values": ["1"]}])}
    screen = show(explorer, "events", "#" + urlencode(state))
    expect(screen.page.locator(".chip")).to_contain_text("is no column here")


def test_a_measure_keeps_its_own_name_while_the_next_is_awaited(screen):
    screen.settle()
    page, held = screen.page, []
    # The first answer is let through only once the next measure has been chosen.
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    page.route("**/api/query", lambda route: held.append(route))
    with page.expect_request("**/api/query"):
        page.get_by_label("Measure", exact=True).select_option("sum")
    page.get_by_label("Measure", exact=True).select_option("mean")
    with page.expect_request("**/api/query"):
        held[0].continue_()
    expect(page.locator("#count")).to_contain_text("sum of")
