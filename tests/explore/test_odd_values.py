"""Names and values that could break the page, its SQL or its histograms."""

import pytest
from screen import name, quoted

MARKUP = "<img src=x onerror=alert(1)>"
TEXTS = [MARKUP, "it's \"so\" \\' --", "", "NULL", "a\r\nb%_ &amp; #=+", "__proto__"]
NUMBERS = {
    "endless": "['nan', 'inf', '-inf', '-0.0', '1e308', '5e-324', '1.5', NULL][i % 8 + 1]::DOUBLE",
    "only_nan": "'nan'::DOUBLE",
    "tenths": "(i % 30 / 10)::REAL",
    "hundredths": "(i % 30 / 100)::DOUBLE",
    "tiny": "i * 1e-30",
    "ids": "9007199254740993 + i % 5",
    "extremes": "[-9223372036854775808, 9223372036854775807, i][i % 3 + 1]",
    "unsigned": "(18446744073709551615 - i)::UBIGINT",
    "money": "(12345678901234567890.01 + i * 0.01)::DECIMAL(30, 2)",
    "long_tail": "(1.1 ** i)::BIGINT",
    "constant": "7",
    "missing": "NULL::BIGINT",
}
TIMES = {
    "days": "DATE '1969-12-20' + i::INT",
    "ages": "['0001-01-01', '9999-12-31', '2025-03-04'][i % 3 + 1]::DATE",
    "instants": "TIMESTAMPTZ '2025-03-30 00:00+00' + i * INTERVAL 17 MINUTE",
    "micros": "TIMESTAMP '1969-12-31 23:59:59.9999' + i * INTERVAL 1 MICROSECOND",
    "sentinel": "if(i = 0, TIMESTAMP '9999-12-31 23:59:59', TIMESTAMP '2025-01-01' + to_hours(i))",
}


def table_of(columns):
    selected = ", ".join(f"{sql} AS {name(column)}" for column, sql in columns.items())
    return f"SELECT {selected} FROM range(200) AS r(i)"


def test_markup_and_quotes_stay_text(show_table):
    column = f"""{MARKUP} "a" 'b' $1"""
    columns = {column: f"[{', '.join(map(quoted, TEXTS))}, NULL][i % 7 + 1]", "select": "i % 3"}
    columns |= {"t": "i % 2 = 0", "a.b": "i % 4", "__proto__": "'x' || i % 8", "u": "['z']"}
    screen = show_table(table_of(columns), table='<b>it\'s "a" table')
    screen.check()
    screen.check_rows()
    for text in TEXTS:
        screen.value(column, text).click()
        screen.filters[column] = f"{name(column)} = {quoted(text)}"
        screen.check()
        screen.value(column, text).click()
    screen.value(column, MARKUP, "exclude").click()
    screen.filters[column] = f"{name(column)} IS DISTINCT FROM {quoted(MARKUP)}"
    screen.card("__proto__").get_by_role("searchbox").fill("%'")
    screen.searches["__proto__"] = "%'"
    screen.page.get_by_label("Measure", exact=True).select_option("distinct")
    screen.measure = f"count(DISTINCT {name(column)})"
    screen.page.locator("#rows th button").first.click()
    screen.page.reload()
    screen.check()
    screen.check_rows(0, column)
    assert screen.page.locator("img[onerror]").count() == 0
    assert screen.page.locator("h1").text_content() == screen.table


def test_a_row_counts_once_for_each_of_its_tags(show_table):
    lists = "[['a', 'b'], ['b', 'it''s'], [], NULL, ['a', 'a'], ['c', NULL]][i % 6 + 1]"
    screen = show_table(table_of({"tags": lists, "numbers": "[i % 3, 5]", "element": "i % 5"}))
    screen.check()
    screen.value("tags", "a").click()
    screen.value("tags", "it's").click()
    screen.bin("element", "1").click()
    screen.filters = {"tags": "'a' IN tags OR 'it''s' IN tags", "element": "element = 1"}
    screen.check()
    screen.having(".chip", "column", "tags").locator(".verb").click()
    screen.value("numbers", "2").click()
    screen.filters["tags"] = "tags IS NULL OR len(list_intersect(tags, ['a', 'it''s'])) = 0"
    screen.filters["numbers"] = "numbers[1] = 2"
    screen.check()


@pytest.mark.parametrize("columns", [NUMBERS, TIMES], ids=["numbers", "times"])
def test_a_bar_selects_the_rows_that_it_counts(show_table, columns):
    screen = show_table(table_of(columns), timezone_id="America/New_York")
    screen.check()
    screen.check_rows()
    for card in screen.cards():
        filled = [it for it in card["marks"] if it["whole"] != "0"]
        chart = screen.card(card["column"]).locator(".chart")
        for bin in filled[:1] + filled[1:][-1:] + filled[1:-1][6:7]:
            chart.locator(".bin").nth(card["marks"].index(bin)).click()
            sql = screen.page.locator("#sql").text_content()
            assert screen.count() == int(bin["whole"]), sql
            assert screen.ask(f"SELECT count(*) FROM ({sql})") == [(screen.count(),)], sql
            chart.press("Escape")


def test_a_measure_may_be_infinite_or_beyond_64_bits(show_table):
    columns = {it: NUMBERS[it] for it in ["unsigned", "only_nan", "money"]}
    screen = show_table(table_of(columns | {"far": "if(i < 9, 'inf', i::TEXT)::DOUBLE"}))
    screen.settle()
    screen.page.get_by_label("Measure", exact=True).select_option("sum")
    for column in ["unsigned", "only_nan", "money", "far"]:
        screen.page.get_by_label("Measured column").select_option(column)
        screen.measure = f"sum({column})"
        screen.check()


def test_a_rare_value_and_a_code_each_have_a_mark_of_their_own(show_table):
    columns = {
        "year": "if(i % 400 = 0, 1900 + i // 40, 2020)",
        "status": "[200, 200, 404][i % 3 + 1]",
    }
    columns |= {"due": "if(i = 0, DATE '9999-12-31', DATE '2024-01-01' + (i % 300)::INT)"}
    screen = show_table(table_of(columns).replace("range(200)", "range(8000)"))
    screen.check()
    year, status, _ = screen.cards()
    assert len([it for it in year["marks"] if it["whole"] != "0"]) >= 20
    assert not status["isHistogram"]
    assert screen.card("due").locator(".range").text_content() == "1 Jan 2024 to 31 Dec 9999"


def test_the_fields_of_objects_have_cards(show, start, duck, tmp_path):
    geo = """{'a, "b".c': 'x' || i % 2, 'zip': i % 7}"""
    duck.execute(
        f"CREATE TABLE nested AS {table_of({'who': f'struct_pack(age := i % 9, geo := {geo})'})}"
    )
    duck.execute(f"COPY nested TO {quoted(str(file := tmp_path / 'nested.jsonl'))}")
    screen = show(start(file), "nested")
    names = [it["column"] for it in screen.cards()]
    assert names == ["who.age", 'who.geo.a, "b".c', "who.geo.zip"]
    screen.value(names[1], "x1").click()
    screen.bin("who.geo.zip", "3").click()
    expected = len([i for i in range(200) if i % 2 == 1 and i % 7 == 3])
    assert screen.count() == expected
    assert screen.ask(f"SELECT count(*) FROM ({screen.page.locator('#sql').text_content()})") == [
        (expected,)
    ]
