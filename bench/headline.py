"""The headline suite: the parts of the other suites whose figures the README states."""

import argparse
from collections.abc import Callable
from functools import partial

import chdb
import duckdb
import export
import lines
import polars as pl
import sql
import table
from measure import bitsift_version
from report import Report
from sql_cases import KINDS

PARTS: dict[str, Callable[[Report, argparse.Namespace], object]] = {
    "public": partial(sql.run_suites, suites=sql.PUBLIC),
    **{kind: partial(sql.run_suites, suites=[kind]) for kind in KINDS},
    "export": partial(export.run_formats, formats=export.FILE_FORMATS),
    "index": table.run_indexing,
    "lines": lines.run_defaults,
}


def run(report: Report, options: argparse.Namespace) -> None:
    peers = {"DuckDB": duckdb.__version__, "chdb": chdb.__version__, "Polars": pl.__version__}
    report.heading({"bitsift": bitsift_version(), **peers})
    for part in options.only.split(",") if options.only else PARTS:
        PARTS[part](report, options)
