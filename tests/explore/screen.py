"""Drives the page in a browser, and compares what it shows with DuckDB's answers."""

import math
from decimal import Decimal

from playwright.sync_api import expect

TOP_VALUES, ROWS_A_PAGE = 6, 20
# In milliseconds, for an unoptimised build on a busy machine.
TIMEOUT = 60_000

READ_CARDS = """() => [...document.querySelectorAll(".card")].map((card) => ({
    column: card.dataset.column,
    title: card.querySelector("h2").textContent,
    trouble: card.querySelector(".trouble").textContent,
    nulls: card.querySelector(".nulls").dataset.nulls,
    isHistogram: Boolean(card.querySelector(".chart")),
    marks: [...card.querySelectorAll(".bin, .values li")].map((it) => ({ ...it.dataset })),
}))"""
READ_GRID = """(grid) => ({
    names: [...grid.querySelectorAll("th bdi")].map((it) => it.textContent),
    rows: [...grid.querySelectorAll("tbody tr")].map((row) => [...row.cells].map((cell) =>
        cell.querySelector("bdi")?.textContent ?? (cell.textContent === "NULL" ? null : ""))),
})"""
expect.set_options(timeout=TIMEOUT)


def name(text):
    return '"' + text.replace('"', '""') + '"'


def quoted(text):
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def is_same(shown, expected):
    """Floats may have been added in another order; all else is exact."""
    if expected is None or shown == "":
        return expected is None and shown == ""
    if isinstance(expected, float):
        both_nan = math.isnan(expected) and math.isnan(float(shown))
        return both_nan or math.isclose(float(shown), expected, rel_tol=1e-9, abs_tol=1e-9)
    return Decimal(shown) == expected


class Screen:
    """A tab, and what its test expects it to show. Each test writes its conditions itself."""

    def __init__(self, browser, explorer, duck, table, address="", **settings):
        permissions = ["clipboard-read", "clipboard-write"]
        self.context = browser.new_context(permissions=permissions, **settings)
        self.context.set_default_timeout(TIMEOUT)
        self.page, self.explorer, self.duck = self.context.new_page(), explorer, duck
        self.table, self.measure, self.filters, self.searches = table, "count(*)", {}, {}
        self.complaints, self.requests, self.known = [], [], {}
        # Chromium reports each violation of the security policy on the console.
        self.page.on("console", lambda it: self.complaints.append(it.text))
        self.page.on("pageerror", lambda it: self.complaints.append(str(it)))
        self.page.on("dialog", lambda it: self.complaints.append(it.message) or it.dismiss())
        self.context.on("request", lambda it: self.requests.append(it.url))
        self.page.goto(explorer.url + address)

    def close(self):
        self.context.close()
        assert self.complaints == [], self.complaints
        assert [it for it in self.requests if not it.startswith(f"{self.explorer.origin}/")] == []

    def forgive_failed_requests(self):
        self.settle()
        self.complaints = [it for it in self.complaints if "Failed to load resource" not in it]

    def settle(self):
        # Back and Forward reach the page a moment after they return.
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.page.locator("body")).to_have_attribute("data-busy", "false")

    def having(self, selector, key, value, within=None):
        """The element whose `data-key` is `value`, which may hold what no selector can."""
        self.settle()
        elements = (within or self.page).locator(selector)
        values = elements.evaluate_all("(all, key) => all.map((it) => it.dataset[key])", key)
        return elements.nth(values.index(value))

    def card(self, column):
        return self.having(".card", "column", column)

    def value(self, column, value, button="keep"):
        return self.having("li", "value", value, self.card(column)).locator(f".{button}")

    def bin(self, column, start):
        return self.having(".bin", "from", start, self.card(column))

    def drag(self, first, last):
        first.evaluate("(it) => it.scrollIntoView({ block: 'center' })")
        start, end = [
            (it["x"] + it["width"] / 2, it["y"] + it["height"] / 2)
            for it in (first.bounding_box(), last.bounding_box())
        ]
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=5)
        self.page.mouse.up()

    def tab_to(self, target):
        for _ in range(200):
            if target.evaluate("(it) => it === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def count(self):
        self.settle()
        return int(self.page.locator("#count").get_attribute("data-count"))

    def grid(self, selector="#rows-table"):
        self.settle()
        return self.page.locator(selector).evaluate(READ_GRID)

    def cards(self):
        self.settle()
        return self.page.evaluate(READ_CARDS)

    def ask(self, sql):
        if sql not in self.known:
            self.known[sql] = self.duck.execute(sql).fetchall()
        return self.known[sql]

    def rows(self, without=None):
        conditions = [f"({it})" for column, it in self.filters.items() if column != without]
        return f"(FROM {name(self.table)} WHERE {' AND '.join(conditions) or 'true'})"

    def check(self):
        """The count, every card, and the SQL of the selection."""
        cards = self.cards()
        assert self.page.locator("main").is_visible(), self.page.locator("#splash").text_content()
        assert self.page.locator("#trouble").text_content() == ""
        [(count, measure)] = self.ask(f"SELECT count(*), {self.measure} FROM {self.rows()}")
        line = self.page.locator("#count")
        assert self.count() == count and line.text_content().startswith(f"{count:,} ")
        assert is_same(line.get_attribute("data-measure"), measure)
        sql = self.page.locator("#sql").text_content()
        assert self.ask(f"SELECT count(*) FROM ({sql})") == [(count,)], sql
        assert cards
        for card in cards:
            column = card["column"]
            assert (card["title"], card["trouble"]) == (column, "")
            nulls = f"SELECT count(*) - count({name(column)}) FROM {self.rows(column)}"
            assert self.ask(nulls) == [(int(card["nulls"]),)], column
            check = self.check_bins if card["isHistogram"] else self.check_values
            check(column, card["marks"])

    def check_bins(self, column, bins):
        tests = [self.range_of(column, it) for it in bins]
        counts = " + ".join([f"count(*) FILTER ({it})" for it in tests] or ["0"])
        covers = f"SELECT {counts} = count({name(column)}) FROM {name(self.table)}"
        assert self.ask(covers) == [(True,)], f"each value of {column} is in one bin"
        for key, rows in [("measure", self.rows(column)), ("whole", name(self.table))]:
            measures = "".join(f", {self.measure} FILTER ({it})" for it in tests)
            [(_, *expected)] = self.ask(f"SELECT count(*){measures} FROM {rows}")
            for bin, measure in zip(bins, expected, strict=True):
                assert self.is_measure(bin[key], measure), (column, key, bin, measure)

    def range_of(self, column, bin):
        kind = self.type_of(column)
        # An edge may lie just past what the column's own type holds.
        wider = {"BIGINT": "HUGEINT", "UBIGINT": "HUGEINT"}.get(kind, kind)
        wider = "DECIMAL(38, 10)" if kind.startswith("DECIMAL") else wider
        ends = [(">=", bin["from"]), ("<", bin["below"])]
        return " AND ".join(f"{name(column)} {sign} '{it}'::{wider}" for sign, it in ends if it)

    def type_of(self, column):
        table = self.duck.sql(f"FROM {name(self.table)}")
        return str(table.types[table.columns.index(column)])

    def is_measure(self, shown, expected):
        """The sum of no rows is drawn as 0."""
        is_empty_sum = expected is None and self.measure.startswith("sum")
        return is_same(shown, expected) or (is_empty_sum and shown == "0")

    def check_values(self, column, items):
        is_list = self.type_of(column).endswith("[]")
        value = f"unnest(list_distinct({name(column)}))" if is_list else name(column)

        def top(rows):
            sql = f"""SELECT _value::TEXT, {self.measure}
                FROM (SELECT *, {value} AS _value FROM {rows})
                WHERE _value IS NOT NULL GROUP BY _value ORDER BY 2 DESC, _value"""
            return dict(self.ask(sql))

        own, whole = top(self.rows(column)), top(name(self.table))
        nothing = 0 if self.measure.startswith("count") else None
        for item in items:
            for key, measures in [("measure", own), ("whole", whole)]:
                expected = measures.get(item["value"], nothing)
                assert self.is_measure(item[key], expected), (column, key, item, expected)
        search = self.searches.get(column, "")
        # A column of a few values shows them all, in the same order under any filter.
        ranked = whole if len(whole) <= TOP_VALUES and not search else own
        leaders = [it for it in ranked if search.lower() in it.lower()][:TOP_VALUES]
        assert [it["value"] for it in items][: len(leaders)] == leaders, column

    def check_rows(self, page=0, sort=None, direction=""):
        """Rows that tie may come in any order, so those are looked up in the selection."""
        grid = self.grid()
        texts = ", ".join(f"{name(it)}::TEXT" for it in grid["names"])
        shown = [tuple(it) for it in grid["rows"]]
        window = f"LIMIT {ROWS_A_PAGE} OFFSET {page * ROWS_A_PAGE}"
        if sort is None:
            assert shown == self.ask(f"SELECT {texts} FROM (FROM {self.rows()} {window})")
            return
        at, order = grid["names"].index(sort), f"ORDER BY {name(sort)} {direction}"
        expected = self.ask(f"SELECT {texts} FROM (FROM {self.rows()} {order} {window})")
        assert [it[at] for it in shown] == [it[at] for it in expected]
        keys = ", ".join(quoted(it[at]) for it in shown if it[at] is not None) or "NULL"
        tied = f"coalesce({name(sort)}::TEXT IN ({keys}), true)"
        assert set(shown) <= set(self.ask(f"SELECT {texts} FROM {self.rows()} WHERE {tied}"))
