"""The study: measures the trade-offs of docs/choosing.md, and draws its charts."""

import argparse
import math
import os
import re
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass

import rust
import table_data
from charts import bars, chart, lines
from measure import BITSIFT, bitsift_version, process
from report import Report
from table_queries import EVENTS

STAGES = ["parse", "plan and skip blocks", "bit operations", "row numbers", "fetch rows"]


@dataclass
class Study:
    report: Report
    quick: bool
    cases: list[rust.Case]

    def figures(self, data: str, operation: str) -> dict[str, float]:
        (case,) = (it for it in self.cases if (it.data, it.operation) == (data, operation))
        return case.figures

    def curves(self, data: str, operation: str) -> tuple[list[float], dict[str, list[float]]]:
        """The places of the cases under `data`, and each series' figures there."""
        xs, series = [], defaultdict(list)
        for case in self.cases:
            if case.data.startswith(f"{data}/") and case.operation == operation:
                xs.append(float(case.data.rpartition("/")[2]))
                for name, figure in case.figures.items():
                    series[name].append(figure)
        return xs, series

    def scans(self) -> None:
        kinds = ["list of booleans", "packed words", "Roaring"]
        panels: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for streets in ["uniform", "Zipf"]:
            data, label = f"addresses/{streets}", f"{streets} streets"
            query, build, size = (self.figures(data, it) for it in ["query", "build", "size"])
            saved = {it: query["row scan"] - query[it] for it in kinds}
            repaid = [build[it] / saved[it] if saved[it] > 0 else math.inf for it in kinds]
            for kind, queries in zip(kinds, repaid, strict=True):
                if queries < math.inf:
                    self.report.figure(f"{data}: build repaid after: {kind}", queries, "queries")
            panels["One query, µs"][label] = [query[it] for it in ["row scan", *kinds]]
            panels["Build, ms"][label] = [build[it] / 1000 for it in kinds]
            panels["Size, KB"][label] = [size[it] for it in kinds]
            panels["Queries that repay the build"][label] = repaid
        with chart("scans", self.quick, 2, 2, 3.8) as places:
            for at, (title, series) in enumerate(panels.items()):
                bars(places[at], title, kinds if at else ["row scan", *kinds], series)
            places[0].legend(loc="lower right")

    def layouts(self) -> None:
        names = ["equality", "range", "sliced"]
        panels = [
            ("query", "Query, µs", 1),
            ("update one row", "Update one row, µs", 1),
            ("build", "Build, ms", 1000),
            ("size", "Bytes a row", 1),
            ("size of a unique column", "Bytes a row, unique column", 1),
        ]
        with chart("layouts", self.quick, 2, 3, 2.6) as places:
            for place, (operation, title, unit) in zip(places, panels, strict=False):
                figures = self.figures("layouts", operation)
                bars(place, title, names, {title: [figures[it] / unit for it in names]})
            places[-1].remove()

    def compression(self) -> None:
        def draw(name: str, sizes: list[str], times: list[str]) -> None:
            with chart(name, self.quick, 2, 2, 5.6) as places:
                for at, shape in enumerate(["scattered", "clustered"]):
                    for place, operation, unit, shown in [
                        (places[at], "size", "KB", sizes),
                        (places[2 + at], "AND", "µs", times),
                    ]:
                        xs, series = self.curves(shape, operation)
                        title, percents = f"{shape}: {operation}, {unit}", [100 * x for x in xs]
                        lines(place, title, "% set", percents, {it: series[it] for it in shown})

        forms, widths = ["Roaring", "WAH 32", "dense"], [f"WAH {bits}" for bits in (8, 16, 32, 64)]
        draw("compression", forms, forms)
        draw("wah", widths, [*widths, "32, unpacked"])

    def errors(self) -> None:
        with chart("bloom", self.quick, 1, 2, 3) as (by_bits, by_probes):
            curves = self.curves("bits a key", "false positives")
            lines(by_bits, "False positives, %, at the best k", "bits a key", *curves, log="y")
            curves = self.curves("probes", "false positives")
            lines(by_probes, "False positives, %, at 10 bits a key", "k", *curves, log="")
        with chart("filters", self.quick, 1, 3, 2.2) as places:
            for place, error in zip(places, [0.01, 0.001, 0.0001], strict=True):
                bits = self.figures(f"filters/{error}", "size")
                names = sorted(bits, key=lambda name: self.figures("filters/0.001", "size")[name])
                bars(
                    place,
                    f"Bits a key at {100 * error:g}%",
                    names,
                    {"": [bits[it] for it in names]},
                )
        with chart("sketches", self.quick, 1, 2, 3) as (distinct, counts):
            curves = self.curves("HyperLogLog", "standard error")
            lines(distinct, "HyperLogLog: standard error, %", "bytes", *curves)
            curves = self.curves("Count-Min", "overcount")
            lines(counts, "Count-Min: overcount, % of all counts", "bytes", *curves)

    def stages(self, seed: int) -> None:
        source, _ = table_data.events(1_000_000 if self.quick else 20_000_000, seed)
        index = source.with_suffix(".sift")
        process([BITSIFT, "index", source, "-o", index, "--force"])
        queries = {
            "one user": EVENTS[4].sql,
            "three equalities": EVENTS[0].sql.replace("count(*)", "*"),
        }
        # On one thread, the stages add up to the query's time.
        plans = subprocess.check_output(
            [BITSIFT, "query", index],
            input="".join(f"EXPLAIN ANALYZE {sql};" for sql in [*queries.values()] * 21),
            text=True,
            env=os.environ | {"RAYON_NUM_THREADS": "1"},
        )
        with chart("stages", self.quick, 1, 2, 1.9) as places:
            for at, name in enumerate(queries):
                times = []
                for stage in STAGES:
                    runs = re.findall(rf"  {stage} +([\d.]+) ms", plans)[at :: len(queries)]
                    times.append(1000 * statistics.median(map(float, runs)))
                    self.report.figure(f"stages/{name}: {stage}", times[-1], "us")
                rows = int(re.findall(r"rows returned: (\d+)", plans)[at])
                bars(places[at], f"{name}, {rows:,} rows: µs", STAGES, {name: times})


def run(report: Report, options: argparse.Namespace) -> None:
    report.heading({"bitsift": bitsift_version()})
    tables = [table_data.addresses(), table_data.addresses(zipf_streets=True)]
    study = Study(report, options.quick, [])
    for case in rust.cases(options.quick, "study", str(options.seed), *tables):
        study.cases.append(case)
        for name, figure in case.figures.items():
            report.figure(f"{case.data}: {case.operation}: {name}", figure, case.unit)
    study.scans()
    study.layouts()
    study.compression()
    study.errors()
    study.stages(options.seed)
