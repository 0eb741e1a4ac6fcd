"""Random queries between random changes, compared with DuckDB.

A round draws its tables, their layouts and order, a memory budget and a number of threads.
"""

import json
import random
from collections import Counter

from command import bitsift
from pair import EMPTY, EQUAL, OracleBroke, Pair
from rounds import listed, run_rounds, until
from sql_session import Failed
from worlds import WORLDS, Functions

LAYOUTS = ["equality", "range", "sliced", "packed", "wah"]
CHANGES = ["append", "upsert", "INSERT", "UPDATE", "DELETE", "compact", "widening"]
CHANGES_IN_A_ROUND, MOST_FINDINGS_IN_A_ROUND = 10, 5


class QueryRound:
    def __init__(self, ledger, name):
        self.ledger, self.name, self.rng = ledger, name, random.Random(name)
        choices = [(world, size) for world, sizes in WORLDS.items() for size in sizes]
        ((world, self.size),) = self.rng.choices(choices, [WORLDS[a][b][0] for a, b in choices])
        self.world, self.length = world(self.rng, self.size), WORLDS[world][self.size][1]
        self.pair, self.steps, self.counts, self.findings = Pair(), [], Counter(), 0
        self.segments, self.parts = {}, 0

    def do(self, *step):
        self.steps.append(step)
        return getattr(self.pair, step[0])(*step[1:])

    def run(self, most):
        length = min(self.length, most)
        try:
            self.start()
            for at in range(length):
                if at * CHANGES_IN_A_ROUND // length != (at + 1) * CHANGES_IN_A_ROUND // length:
                    self.change(self.rng.choice(CHANGES))
                self.ask()
                if self.findings == MOST_FINDINGS_IN_A_ROUND:
                    break
        except Failed as failure:
            self.save(failure, is_alone=True)
        except OracleBroke:
            self.counts["apart: DuckDB gave an error"] += 1
        return self.counts

    def start(self):
        rng = self.rng
        options = [f"--threads={rng.choice([1, 2, 2, 4])}"]
        budgets = {"small": ["1M"], "medium": ["1M", "2M"], "large": ["4M", "16M", "64M"]}
        self.has_budget = rng.random() < (0.1 if self.size == "small" else 0.4)
        options += [f"--memory={rng.choice(budgets[self.size])}"] * self.has_budget
        # On few rows, DuckDB's optimizer takes more time than it saves.
        optimizes = self.size != "small" or isinstance(self.world, Functions)
        self.do("start", rng.randrange(1 << 30), self.world.zone, options, optimizes)
        for table in self.world.tables:
            self.create(table)
        self.world.look(self.pair.duck)

    def create(self, table):
        """Each part is smaller than the one before, so that appends do not merge them."""
        rng, rows = self.rng, table.rows
        layouts = rng.choice([[], LAYOUTS, LAYOUTS, [rng.choice(LAYOUTS)]])
        options = [f"--layout={it}={rng.choice(layouts)}" for it in table.plain if layouts]
        if rng.random() < 0.35:
            options.append(f"--sort-by={','.join(rng.sample(table.plain, rng.randint(1, 2)))}")
        cuts = rng.choice([[1], [0.6, 1], [0.55, 0.85, 1], [0.55, 0.85, 1]]) if rows > 5 else [1]
        table.rows = 0
        for cut in cuts:
            is_first, part = not table.rows, self.part(table, int(rows * cut) - table.rows)
            if is_first:
                self.do("duckdb", f"CREATE TABLE {table.name} AS FROM '{part}'")
                self.do("command", "index", part, "-o", index_of(table), *options)
            else:
                self.append(table, part)
        self.compare(table)

    def part(self, table, rows, replaced=None):
        """Writes a file of rows that are new, and returns its name."""
        self.parts += 1
        name, select = f"part{self.parts}.parquet", table.select(table.rows, table.rows + rows)
        select = f"SELECT * REPLACE ({replaced}) FROM ({select})" if replaced else select
        self.do("duckdb", f"COPY ({select}) TO '{name}'")
        table.rows += rows
        return name

    def append(self, table, part):
        self.do("duckdb", f"INSERT INTO {table.name} FROM '{part}'")
        self.do("command", "append", index_of(table), part)

    def change(self, kind):
        rng, outcome = self.rng, EQUAL
        table = rng.choice([it for it in self.world.tables if it.rows > 5])
        rows = rng.randint(1, max(3, table.rows // rng.choice([8, 100])))
        if kind == "append":
            self.append(table, self.part(table, rows))
        elif kind == "upsert":
            key = table.key
            part = self.part(table, rows, f"(hash({key}) % {table.rows + rows})::BIGINT AS {key}")
            self.do(
                "duckdb",
                f"""DELETE FROM {table.name} WHERE {key} IN (SELECT {key} FROM '{part}');
                INSERT INTO {table.name} SELECT * EXCLUDE (file_row_number)
                FROM read_parquet('{part}', file_row_number = true)
                QUALIFY file_row_number = max(file_row_number) OVER (PARTITION BY {key})""",
            )
            self.do("command", "append", index_of(table), part, f"--key={key}")
        elif kind == "INSERT":
            part = self.part(table, rows)
            outcome = self.do("change", f"INSERT INTO {table.name} SELECT * FROM '{part}'")
        elif kind == "compact":
            self.do("command", "compact", index_of(table))
        elif kind == "widening":
            if not table.widenings:
                return
            column, wider, value = table.widenings.pop(rng.randrange(len(table.widenings)))
            part = self.part(table, rows, f"({value})::{wider} AS {column}")
            self.do("duckdb", f"ALTER TABLE {table.name} ALTER {column} TYPE {wider}")
            self.append(table, part)
        else:
            sql = self.world.edit(kind)
            table = next(it for it in self.world.tables if it.name in sql.split()[1:3])
            outcome = self.do("change", sql)
        self.counts[f"change: {kind}"] += outcome == EQUAL
        self.compare(table)
        self.world.look(self.pair.duck)

    def compare(self, table):
        self.do("table", table.name, table.key, table.compared)
        info = json.loads(bitsift("info", index_of(table), "--json"))
        self.segments[table.name] = info["segments"]

    def ask(self):
        topic, step = self.world.draw()
        try:
            outcome = self.do(*step)
        except Failed as failure:
            return self.save(failure, self.fails_in_a_new_process(step))
        if outcome not in (EQUAL, EMPTY):
            self.counts[f"apart: {outcome}"] += 1
            return
        self.counts.update(["compared", f"topic: {topic}", f"size: {self.size}"])
        self.counts["with rows"] += outcome == EQUAL
        self.counts["with a budget"] += self.has_budget
        self.counts["with segments"] += max(self.segments.values()) > 1

    def fails_in_a_new_process(self, step):
        self.pair.session.stop()
        try:
            getattr(self.pair, step[0])(*step[1:])
        except Failed:
            return True
        return False

    def save(self, failure, is_alone):
        """Earlier queries are kept only if the fault needs what they left in the process."""
        *earlier, last = self.steps
        steps = [it for it in earlier if not is_alone or it[0] not in ("query", "value")]
        self.findings += 1
        fault = f"{' '.join(map(str, last[1:2] if last[0] != 'command' else last[1:]))}\n{failure}"
        self.ledger.save_finding(f"{self.name}-{self.findings}", fault, steps=[*steps, last])


def index_of(table):
    return f"tables/{table.name}.sift"


def run(ledger, options):
    def work(ledger, name, most):
        return QueryRound(ledger, name).run(max(most, 50))

    run_rounds(ledger, options.processes, until(ledger, "compared", options.queries, work))


def replay(finding):
    pair, steps = Pair(), finding["steps"]
    for at, (name, *arguments) in enumerate(steps, 1):
        try:
            getattr(pair, name)(*arguments)
        except Failed as failure:
            if at == len(steps) or name not in ("query", "value"):
                pair.session.stop()
                return f"{arguments[0]}\n{failure}"
    pair.session.stop()


def summary(ledger, options):
    counts = ledger.counts
    changes = ledger.under("change: ")
    return [
        f"{counts['compared']:,} answers equal to DuckDB's,"
        f" {counts['with rows']:,} of them with rows",
        f"by topic: {listed(ledger.under('topic: '))}",
        f"by size of the tables: {listed(ledger.under('size: '))}",
        f"{counts['with segments']:,} with several segments,"
        f" and {counts['with a budget']:,} under a small memory budget",
        f"between {sum(changes.values()):,} changes: {listed(changes)}",
        f"not counted: {listed(ledger.under('apart: '))}",
    ], counts["compared"] >= options.queries
