"""Prints measurements, as a table or as JSON lines."""

import json
import os
import platform
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def worst_case(times: dict[str, tuple[float, float]]) -> str:
    return max(times, key=lambda name: times[name][0] / times[name][1])


def mean_ratio(times: dict[str, tuple[float, float]]) -> float:
    return statistics.geometric_mean(theirs / ours for ours, theirs in times.values())


@dataclass
class Report:
    as_json: bool

    def note(self, text: str) -> None:
        print(text, file=sys.stderr if self.as_json else sys.stdout, flush=True)

    def heading(self, versions: dict[str, str]) -> None:
        self.note(", ".join(f"{name} {version}" for name, version in versions.items()))
        self.note(f"{cpu_name()}, {os.cpu_count()} cores; a ratio above 1 means bitsift is better")
        if not self.as_json:
            self.note(f"{'case':<56}{'peer':<17}{'ours':>12}{'theirs':>13} {'unit':<6}{'ratio':>7}")

    def row(self, case: str, peer: str, ours: float, theirs: float, unit: str) -> None:
        """Reports a figure of which less is better."""
        self.pair(case, peer, ours, theirs, unit, theirs / ours if ours else None)

    def rate(self, case: str, peer: str, ours: float, theirs: float) -> None:
        """Reports a number a second, of which more is better."""
        self.pair(case, peer, ours, theirs, "/s", ours / theirs)

    def pair(
        self, case: str, peer: str, ours: float, theirs: float, unit: str, ratio: float | None
    ) -> None:
        if self.as_json:
            row = {"case": case, "peer": peer, "ours": ours, "theirs": theirs, "unit": unit}
            print(json.dumps(row | {"ratio": ratio}), flush=True)
        else:
            shown = "" if ratio is None else f"{ratio:.2f}"
            self.note(f"{case:<56}{peer:<17}{ours:>12.4f} {theirs:>12.4f} {unit:<6}{shown:>7}")

    def figure(self, case: str, ours: float, unit: str) -> None:
        """Reports a figure that has no peer."""
        row = {"case": case, "peer": None, "ours": ours, "theirs": None, "unit": unit}
        text = f"{case:<73}{ours:>12.4f}{'':>13} {unit}"
        print(json.dumps(row | {"ratio": None}) if self.as_json else text, flush=True)

    def mean(self, case: str, peer: str, ours: list[float], theirs: list[float], unit: str) -> None:
        means = [statistics.geometric_mean(figures) for figures in (ours, theirs)]
        self.row(f"{case}: geometric mean", peer, means[0], means[1], unit)

    def cases(
        self, suite: str, peer: str, times: dict[str, tuple[float, float]], unit: str = "ms"
    ) -> None:
        """Reports our and their figures for each case, then the mean and the worst."""
        for name, pair in times.items():
            self.row(f"{suite}: {name}", peer, *pair, unit)
        if len(times) > 1:
            ours, theirs = zip(*times.values(), strict=True)
            self.mean(suite, peer, list(ours), list(theirs), unit)
            worst = worst_case(times)
            self.row(f"{suite}: worst, {worst}", peer, *times[worst], unit)
