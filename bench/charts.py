"""Draws the manual's charts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter
from measure import DATA, ROOT

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555"]
STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "bitsift",
}


def short(number: float, _: object = None) -> str:
    return (
        f"{number:,.0f}" if number >= 100 else f"{number:.0f}" if number >= 10 else f"{number:.2g}"
    )


@contextmanager
def chart(name: str, quick: bool, rows: int, columns: int, height: float) -> Iterator[list[Any]]:
    """Yields its panels. A quick run's chart does not replace the manual's."""
    folder = DATA / "charts" if quick else ROOT / "docs" / "charts"
    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(9, height), layout="constrained")
        yield list(figure.subplots(rows, columns, squeeze=False).flat)
        figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})


def bars(
    panel: Any, title: str, names: Sequence[str], series: Mapping[str, Sequence[float]]
) -> None:
    """For each name, a labelled bar of each series."""
    height = 0.8 / len(series)
    for at, (label, values) in enumerate(series.items()):
        places = [row - 0.4 + height * (at + 0.5) for row in range(len(names))]
        drawn = panel.barh(places, [it if it < inf else 0 for it in values], height, label=label)
        labels = [short(it) if it < inf else "never" for it in values]
        panel.bar_label(drawn, labels, padding=2, fontsize=8)
    panel.set_yticks(range(len(names)), names)
    panel.set(title=title, ylim=(len(names) - 0.5, -0.5))
    panel.margins(x=0.2)
    panel.xaxis.set_visible(False)
    panel.spines["bottom"].set_visible(False)


def lines(
    panel: Any,
    title: str,
    x_label: str,
    xs: Sequence[float],
    series: Mapping[str, Sequence[float]],
    log: str = "xy",
) -> None:
    """`log` names the axes that are logarithmic."""
    for label, values in series.items():
        is_measured = label not in ("theory", "promised bound", "the least possible")
        panel.plot(xs, values, "o-" if is_measured else "--", label=label, markersize=4)
    for name, axis in [("x", panel.xaxis), ("y", panel.yaxis)]:
        if name in log:
            panel.set(**{f"{name}scale": "log"})
            axis.set_minor_formatter(NullFormatter())
        axis.set_major_formatter(FuncFormatter(short))
    if "x" not in log:
        panel.set_xticks(xs)
    panel.set(title=title, xlabel=x_label)
    panel.grid(alpha=0.25)
    panel.legend(fontsize=8)
