"""Computes a form over all combinations of its values, in bitsift and in DuckDB."""

import functools
import itertools
import json
import random
import re
import subprocess
from typing import NamedTuple

import duckdb
from command import BITSIFT, bitsift
from edge_values import VALUES, WORDS
from oracle import connect

HOLE = re.compile(r"\{([a-z_]+)\}")
MOST_CONSTANTS = 150


class Refusal(NamedTuple):
    message: str


class Outcome(NamedTuple):
    """`sql` has the values in place, as constants."""

    sql: str
    ours: object
    theirs: object


def listed(forms):
    return [form.strip() for form in re.split("[;\n]", forms) if form.strip()]


def expand(form):
    """Every way to replace the words in angle brackets."""
    word = re.search(f"<({'|'.join(WORDS)})>", form)
    if not word:
        return [form]
    return [it for text in WORDS[word[1]] for it in expand(form.replace(word[0], text, 1))]


def fill(form, values):
    values = iter(values)
    return HOLE.sub(lambda _: f"({next(values)})", form)


def unsigned_nan(text):
    """The sign of a NaN depends on the CPU."""
    return text and text.replace("-nan", "nan")


class Sweep:
    def __init__(self, folder, zone="UTC"):
        self.folder, self.set_zone = folder, f"SET TimeZone = '{zone}';"
        self.oracle = connect().execute(f"SET threads = 1; {self.set_zone}")
        self.table = functools.cache(self.table)

    def table(self, kinds):
        """The name of a table of all combinations, its columns, and each row's constants."""
        name = "_".join(kinds)
        # Files hold no intervals, so those are cast from text.
        stored = [[it.removesuffix("::INTERVAL") for it in VALUES[kind]] for kind in kinds]
        rows = (f"({at}, {', '.join(row)})" for at, row in enumerate(itertools.product(*stored)))
        names = [f"v{at}" for at in range(len(kinds))]
        rows = f"FROM (VALUES {', '.join(rows)}) t(id, {', '.join(names)})"
        self.oracle.execute(f"CREATE TABLE {name} AS {rows}")
        self.oracle.execute(f"COPY {name} TO '{self.folder / name}.parquet'")
        bitsift("index", self.folder / f"{name}.parquet", "-o", self.folder / f"{name}.sift")
        columns = [
            it + "::INTERVAL" * (kind in ("span", "width"))
            for it, kind in zip(names, kinds, strict=True)
        ]
        return name, columns, list(itertools.product(*(VALUES[kind] for kind in kinds)))

    def ours(self, table, query, cases):
        """The values of `query(cases)`. Halving finds the cases that fail."""
        command = [BITSIFT, "query", self.folder / f"{table}.sift", "--format", "jsonl"]
        script = self.set_zone + query(cases)
        done = subprocess.run(command, input=script, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        if done.returncode == 0:
            return [it for line in done.stdout.split("\n")[:-1] for it in json.loads(line).values()]
        if len(cases) == 1 or "is not supported" in done.stderr:
            return [Refusal(done.stderr.strip())] * len(cases)
        halves = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        return [value for half in halves for value in self.ours(table, query, half)]

    def theirs(self, sql):
        try:
            return self.oracle.execute(sql).fetchall()
        except duckdb.Error:
            return []

    def scalar(self, form):
        """Outcomes where DuckDB has an answer: on stored values, and on constants."""
        table, columns, rows = self.table(tuple(HOLE.findall(form)))
        value = f"({fill(form, columns)})::VARCHAR"
        answers = self.theirs(f"SELECT id, TRY([{value}]) FROM {table} ORDER BY id")
        answers = {row: unsigned_nan(answer[0]) for row, answer in answers if answer}
        if not answers:
            return

        def stored(ids):
            return f"SELECT {value} FROM t WHERE id IN ({', '.join(map(str, ids))})"

        def constant(ids):
            return "SELECT " + ", ".join(
                f"({fill(form, rows[it])})::VARCHAR AS v{it}" for it in ids
            )

        some = random.Random(form).sample(list(answers), min(len(answers), MOST_CONSTANTS))
        for query, ids in [(stored, list(answers)), (constant, some)]:
            for row, ours in zip(ids, self.ours(table, query, ids), strict=True):
                yield Outcome(fill(form, rows[row]), ours, answers[row])

    def aggregate(self, form):
        table, columns, rows = self.table(tuple(HOLE.findall(form)))
        value = f"({fill(form, columns)})::VARCHAR"
        spans = [(0, len(rows) - 1), *itertools.pairwise(range(len(rows)))]

        def query(spans, table="t"):
            return ";".join(
                f"SELECT {value} FROM {table} WHERE id BETWEEN {a} AND {b}" for a, b in spans
            )

        answers = {span: answer for span in spans if (answer := self.theirs(query([span], table)))}
        found = self.ours(table, query, list(answers)) if answers else []
        for ((first, last), answer), ours in zip(answers.items(), found, strict=True):
            values = ", ".join(row[0] for row in rows[first : last + 1])
            yield Outcome(fill(form, [values]), ours, unsigned_nan(answer[0][0]))
