"""The page on a real table, with every number compared with DuckDB's."""

import os
import zipfile
from pathlib import Path

import pytest
from command import bitsift

DATA = os.environ.get("BITSIFT_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="BITSIFT_DATA is not set")


@pytest.fixture(scope="module")
def index(duck, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flights")
    with zipfile.ZipFile(Path(DATA, "nycflights13", "flights.csv.zip")) as archive:
        file = archive.extract("flights.csv", folder)
    duck.execute(f"CREATE TABLE flights AS FROM read_csv('{file}', nullstr = 'NA')")
    bitsift("index", file, "--null", "NA", "-o", folder / "flights.sift")
    return folder / "flights.sift"


@pytest.fixture
def screen(show, start, index):
    return show(start(index), "flights")


def test_by_mouse(screen):
    page, filters = screen.page, screen.filters
    screen.check()
    screen.check_rows()

    screen.value("origin", "JFK").click()
    screen.value("origin", "LGA").click()
    screen.value("carrier", "B6", "exclude").click()
    filters |= {"origin": "origin IN ('JFK', 'LGA')", "carrier": "carrier <> 'B6'"}
    screen.check()

    screen.drag(screen.bin("month", "6"), screen.bin("month", "8"))
    screen.drag(screen.bin("dep_delay", "60"), screen.card("dep_delay").locator(".bin").last)
    filters |= {"month": "month BETWEEN 6 AND 8", "dep_delay": "dep_delay >= 60"}
    screen.card("dest").get_by_role("searchbox").fill("s")
    screen.searches["dest"] = "s"
    screen.check()
    screen.check_rows()

    page.get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert screen.ask(copied) == screen.ask(f"FROM {screen.rows()}")

    page.get_by_label("Measure", exact=True).select_option("mean")
    page.get_by_label("Measured column").select_option("arr_delay")
    screen.measure = "avg(arr_delay)"
    page.locator("#rows th").get_by_role("button", name="air_time").click()
    page.locator("#row-pages").get_by_label("Next page").click()
    screen.check()
    screen.check_rows(1, "air_time")

    page.reload()
    screen.check()
    screen.check_rows(1, "air_time")
    page.go_back()
    screen.check_rows(0, "air_time")


def test_by_keyboard(screen):
    page, keys = screen.page, screen.page.keyboard
    screen.tab_to(screen.card("month").locator(".chart"))
    for key in ["Home", "ArrowRight", "Shift+ArrowRight"]:
        keys.press(key)
    screen.tab_to(screen.value("carrier", "UA"))
    keys.press("Enter")
    screen.tab_to(screen.card("tailnum").get_by_role("button", name="Exclude NULL", exact=True))
    keys.press("Space")
    screen.filters = {
        "month": "month IN (2, 3)",
        "carrier": "carrier = 'UA'",
        "tailnum": "tailnum IS NOT NULL",
    }
    screen.tab_to(page.locator("#rows th").get_by_role("button", name="distance"))
    keys.press("Enter")
    screen.settle()
    keys.press("Enter")
    screen.check()
    screen.check_rows(0, "distance", "DESC")

    page.get_by_label("Measure", exact=True).focus()
    keys.press("End")
    page.get_by_label("Measured column").focus()
    keys.type("dest")
    screen.measure = "count(DISTINCT dest)"
    screen.check()
