"""bitsift and DuckDB side by side, on the same tables in the current folder.

Each public method is a step, whose arguments are plain data, so a finding can list its steps.
"""

import re
import signal
import subprocess
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
from command import BITSIFT
from known_differences import reason_for
from sql_check import check, expect, same_names, same_row, shown
from sql_data import seeded
from sql_session import Failed, Session
from sql_text import Clauses
from sweep import Outcome, Refusal, unsigned_nan

MOST_SECONDS, MOST_SECONDS_IN_DUCKDB = 60, 4
EQUAL, EMPTY = "equal", "equal and empty"
LISTED = "a difference that the manual lists"
REFUSAL = re.compile("is not supported|are not supported")
SHORTAGE = re.compile("--memory")


class OracleBroke(Exception):
    """DuckDB has failed so that it answers nothing more."""


class Crashed(Failed):
    """A panic, a signal or a hang, which no error of DuckDB's excuses."""


class ZonedSession(Session):
    zone = "UTC"

    def ask(self, sql):
        if not self.process:
            super().ask(f"SET TimeZone = '{self.zone}'")
        process = self.process
        try:
            return super().ask(sql)
        except Failed as failure:
            if process.returncode != 1 or "panicked" in str(failure):
                raise Crashed(f"exit status {process.returncode}: {failure}") from None
            raise


class Pair:
    def start(self, seed, zone, options, optimizes):
        Path("tables").mkdir()
        self.duck = seeded(seed).execute(f"SET threads = 1; SET TimeZone = '{zone}'")
        self.duck.execute("SET memory_limit = '2GB'; SET max_temp_directory_size = '1GB'")
        self.session = ZonedSession(BITSIFT, "tables", MOST_SECONDS).__enter__()
        self.session.zone, self.session.command = zone, self.session.command + options
        self.is_short_of_memory = any(it.startswith("--memory") for it in options)
        self._optimize(optimizes)
        signal.signal(signal.SIGALRM, lambda *_: self.duck.interrupt())

    def duckdb(self, sql):
        self.duck.execute(sql)

    def command(self, *arguments):
        try:
            done = subprocess.run([BITSIFT, *arguments], capture_output=True, timeout=MOST_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise Crashed(str(error)) from None
        if done.returncode:
            raise Failed(f"exit status {done.returncode}: {done.stderr.decode()}")

    def change(self, sql):
        """INSERT, UPDATE or DELETE. Neither makes one that the other does not."""
        self.duck.begin()
        outcome = self._compare(sql, sql, self._same_count)
        self.duck.execute("COMMIT" if outcome == EQUAL else "ROLLBACK")
        return outcome

    def table(self, name, key, columns):
        """Compares all rows. DuckDB's then take our order, since it updates rows in place."""
        Path("seen.parquet").unlink(missing_ok=True)
        self.command("query", "tables", f"COPY (SELECT {columns} FROM {name}) TO 'seen.parquet'")
        run, place = self.duck.execute, "file_row_number"
        rows = run(f"SELECT count(*) FROM {name}").fetchone()
        places = f"SELECT {key}, {place} FROM read_parquet('seen.parquet', {place} = true)"
        ordered = f"SELECT {name}.* FROM {name} LEFT JOIN ({places}) USING ({key}) ORDER BY {place}"
        if run(f"CREATE OR REPLACE TABLE {name} AS {ordered}").fetchone() != rows:
            raise Failed(f"{name} has a key twice in bitsift")
        # The values of all rows, and how the first ones print, which shows their types.
        for values, limit in [("*", ""), ("COLUMNS(*)::VARCHAR", "LIMIT 1000")]:
            ours, theirs = (
                f"SELECT row(*COLUMNS(*)) FROM (SELECT {values} FROM (FROM {it} {limit}))"
                for it in ["'seen.parquet'", f"(SELECT {columns} FROM {name})"]
            )
            pairs = f"FROM ({ours}) a(ours) POSITIONAL JOIN ({theirs}) b(theirs)"
            differing = f"{pairs} WHERE ours IS DISTINCT FROM theirs LIMIT 1"
            if found := run(f"SELECT COLUMNS(*)::VARCHAR {differing}").fetchone():
                raise Failed(f"{name} has {found[0]} in bitsift, and {found[1]} in DuckDB")

    def query(self, sql, is_ordered):
        """With `is_ordered`, even ties and rows without ORDER BY must come in DuckDB's order."""

        def judge(ours, theirs):
            names = [it[0] for it in self.duck.description]
            if not (same_names(ours.names, names) and is_plainly(ours.rows, theirs)):
                try:
                    closely(ours)
                except Failed:
                    if self._differs_in_wide_scales(sql, ours.rows, theirs):
                        return LISTED
                    if self._holds_by_another_plan(lambda: closely(ours)):
                        return "DuckDB disagrees with itself"
                    raise
            return EQUAL if theirs else EMPTY

        def is_plainly(ours, theirs):
            if ours == theirs or is_ordered:
                return ours == theirs
            return Counter(ours) == Counter(theirs) and not Clauses.of(sql).order

        def closely(ours):
            theirs = expect(self.duck, sql)
            for our, their in zip(ours.rows, theirs.rows, strict=False) if is_ordered else ():
                if not same_row(our, their, theirs.tolerances):
                    answers = shown("bitsift", ours.rows), shown("DuckDB", theirs.rows)
                    raise Failed("\n".join([f"{our} is not {their}", *answers]))
            check(self.duck, sql, ours, theirs)

        return self._compare(sql, f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})", judge)

    def value(self, sql, written_out):
        """One text. `written_out` is its expression with constants only, by which a known
        difference is recognised."""

        def excuse(ours, theirs):
            reason = reason_for(Outcome(written_out, ours, unsigned_nan(theirs[0][0])))
            return reason and LISTED

        def judge(ours, theirs):
            if ours.rows == [(unsigned_nan(it),) for (it,) in theirs]:
                return EQUAL
            if len(ours.rows) == 1 and (known := excuse(ours.rows[0][0], theirs)):
                return known
            raise Failed(f"{written_out} is {ours.rows}, and in DuckDB {theirs}")

        return self._compare(sql, sql, judge, lambda it, theirs: excuse(Refusal(it), theirs))

    def _compare(self, sql, their_sql, judge, excuse=lambda *_: None):
        """Returns how the statement ended, or raises `Failed` for a finding."""
        signal.alarm(MOST_SECONDS_IN_DUCKDB)
        try:
            theirs = self.duck.execute(their_sql).fetchall()
        except duckdb.FatalException as error:
            raise OracleBroke from error
        except duckdb.Error as error:
            theirs, is_slow = None, isinstance(error, duckdb.InterruptException)
            if is_slow or sql.startswith(("INSERT", "UPDATE", "DELETE")):
                return "DuckDB took too long" if is_slow else "DuckDB gave an error"
        finally:
            signal.alarm(0)
        try:
            ours = self.session.ask(sql)
        except Crashed:
            raise
        except Failed as failure:
            message = str(failure)
            if theirs is None:
                return "both gave an error"
            if REFUSAL.search(message):
                return "refused by name"
            if self.is_short_of_memory and SHORTAGE.search(message):
                return "refused under a small budget"
            if known := excuse(message, theirs):
                return known
            raise
        return "DuckDB gave an error" if theirs is None else judge(ours, theirs)

    def _differs_in_wide_scales(self, sql, ours, theirs):
        """Whether only trailing zeros differ, in columns where DuckDB has used up all 38 digits."""
        are_wide = [str(it).startswith("DECIMAL(38,") for it in self.duck.sql(sql).types]

        def values(row):
            cells = zip(row, are_wide, strict=True)
            return tuple(Decimal(it) if it and is_wide else it for it, is_wide in cells)

        is_reordered = Counter(ours) == Counter(theirs)
        return not is_reordered and Counter(map(values, ours)) == Counter(map(values, theirs))

    def _same_count(self, ours, theirs):
        if ours.rows != [(str(theirs[0][0]),)]:
            raise Failed(f"bitsift changed {ours.rows} rows, and DuckDB {theirs}")
        return EQUAL

    def _optimize(self, optimizes):
        self.optimizes = optimizes
        self.duck.execute(f"PRAGMA {'enable' if optimizes else 'disable'}_optimizer")

    def _holds_by_another_plan(self, assertion):
        self._optimize(not self.optimizes)
        signal.alarm(MOST_SECONDS_IN_DUCKDB)
        try:
            assertion()
            return True
        except (Failed, duckdb.Error):
            return False
        finally:
            signal.alarm(0)
            self._optimize(not self.optimizes)
