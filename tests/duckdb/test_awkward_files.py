"""Files that were reduced from public bug reports are read as their authors meant."""

import subprocess

import pytest
from command import BITSIFT
from oracle import DATA, needs_data

pytestmark = needs_data

# The file, what is asked of it, the answer, and the option that a notice must name.
CASES = [
    ("headerless.csv", "count(*), sum(column3)", "8,40.00", "--header"),
    ("comment-above-header.csv", "count(*), sum(temp)", "2,8.0", "--skip"),
    ("thirty-comment-lines.csv", "count(*)", "60", "--skip"),
    ("world-bank.csv", 'count(*), sum("2022")', "6,24.0", "--skip"),
    ("footer-line.csv", "count(*), sum(id)", "2,3", "--skip-footer"),
    ("total-row.csv", "count(*)", "4", "--skip-footer"),
    ("currency-and-percent.csv", "max(price), max(share)", "1200.00,100", "--type"),
    ("mostly-placeholders.csv", "max(v), count(v)", "120.5,3", "--type"),
    ("versions.csv", "count(DISTINCT version)", "3", "--type"),
    ("header-trailing-comma.csv", "count(*), sum(Amount)", "2,15.50", ""),
    ("backslash-quotes.csv", "max(title)", '"say ""hi"", then go"', "--escape"),
    ("r-row-names.tsv", "sum(treated)", "18", ""),
    ("sep-line-tilde.csv", "item, price", "tea,1.50", ""),
    ("psql-booleans.csv", "count(*) FILTER (WHERE paid)", "2", "--type"),
    ("compact-date.csv --type day=date", "max(day)", "2025-01-02", ""),
    ("stray-quotes.tsv --no-quotes", "count(*)", "5", ""),
    ("packed.csv.bz2", "count(*) > 0", "true", ""),
    ("json-half-emoji.jsonl", "count(*), min(s)", "2,cut \ufffd", ""),
]


def query(arguments, asked):
    file, *options = arguments.split()
    command = [BITSIFT, "query", DATA / "awkward-files" / file, f"SELECT {asked} FROM t", *options]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("arguments, asked, answer, option", CASES, ids=[it[0] for it in CASES])
def test_reading(arguments, asked, answer, option):
    done = query(arguments, asked)
    assert done.stdout.splitlines()[1:] == [answer], done.stderr
    assert option in done.stderr


def test_stray_quotes_are_refused():
    done = query("stray-quotes.tsv", "count(*)")
    assert done.returncode != 0
    assert "--no-quotes" in done.stderr
