"""Times the explorer's page in headless Chromium, by the browser's own clock."""

import statistics
from collections import defaultdict

from chromium import chromium
from playwright.sync_api import Page
from report import Report

GOAL_MS, FIRST_VIEW_GOAL_MS = 100, 1000
# Each adds to the filter. The page keeps answers, so each round has a new tab.
CLICKS = ["ios", "web", "pending", "C002"]
# `drawn` is the time from the last click, or else from the page's start, to the end of the frame
# that has the last card.
STOPWATCH = """
    window.start = 0;
    addEventListener("click", (it) => { start = it.timeStamp; window.drawn = undefined }, true);
    new MutationObserver(() => {
        if (document.body.dataset.busy !== "false") return;
        requestAnimationFrame(() => setTimeout(() => window.drawn ??= performance.now() - start));
    }).observe(document, { subtree: true, attributeFilter: ["data-busy"] });
"""
WAITED = """performance.getEntriesByType("resource")
    .filter((it) => it.name.endsWith("/api/query") && it.startTime >= start)
    .reduce((sum, it) => sum + it.duration, 0)"""


def drawn(page: Page) -> float:
    # Each look takes a little of the two cores, so they are seldom.
    while (time := page.evaluate("window.drawn")) is None:
        page.wait_for_timeout(250)
    return float(time)


def run(report: Report, url: str, rounds: int) -> None:
    """The explorer at `url` must not have answered any query yet."""
    views, clicks, waits = [], defaultdict(list), defaultdict(list)
    with chromium() as browser:
        for _ in range(rounds):
            page = browser.new_page(viewport={"width": 1440, "height": 1100})
            page.add_init_script(STOPWATCH)
            page.goto(url)
            views.append(drawn(page))
            for value in CLICKS:
                page.click(f'li[data-value="{value}"] .keep')
                page.wait_for_timeout(250)
                clicks[value].append(drawn(page))
                waits[value].append(page.evaluate(WAITED))
            page.close()
    report.row("page: first view, of a new server", "the goal", views[0], FIRST_VIEW_GOAL_MS, "ms")
    later = statistics.median(views[1:])
    report.row("page: first view, in later tabs", "the goal", later, FIRST_VIEW_GOAL_MS, "ms")
    for value, times in clicks.items():
        case = f"page: from a click on {value} to the last card"
        report.row(case, "the goal", statistics.median(times), GOAL_MS, "ms")
        report.figure("page: of that, waiting for answers", statistics.median(waits[value]), "ms")
