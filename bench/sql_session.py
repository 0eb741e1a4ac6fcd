"""One bitsift process that answers statement after statement."""

import contextlib
import re
import signal
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

# Each value as it is printed, or None for NULL.
Row = tuple[str | None, ...]

# Python's reader of CSV cannot tell NULL from the empty text.
FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])')
TIME = re.compile(r"time: ([\d.]+) ms")


class Failed(Exception):
    """A statement was refused, ran too long, or has a wrong answer."""


@dataclass
class Answer:
    csv: str
    milliseconds: float

    @classmethod
    def of_rows(cls, names: list[str], rows: list[Row]) -> "Answer":
        answer = cls("", 0)
        answer.lines = [tuple(names), *rows]
        return answer

    @cached_property
    def lines(self) -> list[Row]:
        lines, line = [], []
        for field in FIELD.finditer(self.csv):
            line.append(field[2] or None if field[1] is None else field[1].replace('""', '"'))
            if field[3] == "\n":
                lines.append(tuple(line))
                line = []
        return lines

    @property
    def names(self) -> Row:
        return self.lines[0]

    @property
    def rows(self) -> list[Row]:
        return self.lines[1:]


class Session:
    """The command ends at a statement that fails, so the next statement starts it again."""

    def __init__(self, bitsift: Path, source: Path, most_seconds: float = 60) -> None:
        self.command = [str(bitsift), "query", str(source), "--format=csv", "--timer"]
        self.most_seconds = most_seconds
        self.process: subprocess.Popen[str] | None = None

    def __enter__(self) -> "Session":
        self.output = tempfile.TemporaryFile("a+b", buffering=0)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.output.close()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def ask(self, sql: str) -> Answer:
        pipe = subprocess.PIPE
        process = self.process = self.process or subprocess.Popen(
            self.command, stdin=pipe, stdout=self.output, stderr=pipe, encoding="utf-8"
        )
        assert process.stdin and process.stderr
        self.output.seek(0)
        self.output.truncate()
        deadline, messages = threading.Timer(self.most_seconds, process.kill), []
        deadline.start()
        try:
            # A command that cannot open its source has ended already, and said why.
            with contextlib.suppress(BrokenPipeError):
                print(f"{sql};", file=process.stdin, flush=True)
            # The time is printed after the last row.
            for line in process.stderr:
                if time := TIME.match(line):
                    self.output.seek(0)
                    return Answer(self.output.read().decode(), float(time[1]))
                messages.append(line)
            if process.wait() == -signal.SIGKILL:
                messages.append(f"killed; a statement may take {self.most_seconds} s")
        finally:
            deadline.cancel()
        self.stop()
        raise Failed("".join(messages).strip() or f"exit status {process.returncode}")
