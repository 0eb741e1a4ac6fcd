"""Results and the prompt, under a pseudo-terminal."""

import os
import pty
import re
import select
import termios
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from command import BITSIFT, bitsift
from processes import start_process

# The editor asks for bracketed paste for as long as it reads a line.
READING, READ = "\x1b[?2004h", "\x1b[?2004l"
TONE = re.compile("\x1b\\[[012]m")
WIDTHS = [40, 41, 57, 80, 133, 200]
LONG = "SELECT range AS n FROM range(100000)"


class Terminal:
    def __init__(self, folder: Path, *arguments: str, **variables: str) -> None:
        self.screen, inner = pty.openpty()
        self.resize(80)
        self.history, self.unread = folder / ".history", b""
        own = {"BITSIFT_HISTORY": str(self.history), "TERM": "xterm", "NO_COLOR": ""}
        self.process = start_process(
            ["setsid", "--ctty", BITSIFT, "query", *arguments],
            env=os.environ | own | variables,
            cwd=folder,
            **dict.fromkeys(["stdin", "stdout", "stderr"], inner),
        )
        os.close(inner)

    def resize(self, width: int, height: int = 50) -> None:
        termios.tcsetwinsize(self.screen, (height, width))

    def type(self, text: str) -> None:
        os.write(self.screen, text.encode())

    def until(self, text: str) -> str:
        while text.encode() not in self.unread:
            assert select.select([self.screen], [], [], 60)[0], self.unread[-300:]
            self.unread += os.read(self.screen, 1 << 16)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def enter(self, keys: str) -> str:
        """What is printed between this line and the next prompt."""
        self.type(keys + "\r")
        self.until(READ)
        return self.until(READING).replace("\r\n", "\n")

    def show(self, sql: str) -> list[str]:
        shown = TONE.sub("", self.enter(sql + ";"))
        return shown[shown.index("┌") :].splitlines()

    def completed(self, keys: str) -> str:
        """The last line of the statement that `keys` make. ‹ is the left arrow."""
        *earlier, last = keys.replace("‹", "\x1b[D").split("\n")
        for line in earlier:
            self.enter(line)
        self.enter(last + "\x05;")
        return self.history.read_text().splitlines()[-1].split("\\n")[-1].removesuffix(";")


@contextmanager
def prompt(folder: Path, *arguments: str, **variables: str) -> Iterator[Terminal]:
    terminal = Terminal(folder, *arguments, **variables)
    try:
        terminal.until(READING)
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.screen)


@pytest.fixture
def terminal(tmp_path: Path) -> Iterator[Terminal]:
    (tmp_path / "Flights.csv").write_text("carrier,Origin,dep_delay,order id\nUA,JFK,5,1\n")
    (tmp_path / "air lines.csv").write_text("carrier,name\nUA,United\n")
    (tmp_path / "p.txt").write_text("tailnum,seats\nN1,55\n")
    bitsift("index", tmp_path / "p.txt", "-o", tmp_path / "planes.sift")
    with prompt(tmp_path, ".") as terminal:
        yield terminal


def places(text: str) -> int:
    letters = (it for it in text if not unicodedata.combining(it))
    return sum(2 if unicodedata.east_asian_width(it) in "WF" else 1 for it in letters)


def cells(lines: list[str], width: int) -> list[list[str]]:
    """Checks that the box is straight and fits."""
    assert max(map(places, lines)) <= width
    assert len({places(line) for line in lines if line[0] in "┌│╞└"}) == 1
    return [[it.strip() for it in line[1:-1].split("┆")] for line in lines if line[0] == "│"]


def test_a_wide_result_keeps_whole_numbers_from_both_sides(terminal: Terminal) -> None:
    values = {f"c{at}": str((-7) ** (at % 13)) for at in range(2000)}
    rows = ",".join(values) + "\n" + ",".join(values.values()) + "\n"
    terminal.history.with_name("wide.csv").write_text(rows)
    for width in WIDTHS:
        terminal.resize(width)
        lines = terminal.show("FROM wide")
        names, row = cells(lines, width)
        assert (names[0], names[-1], names.count("…")) == ("c0", "c1999", 1)
        assert row == [values.get(name, "…") for name in names]
        assert f"1 row, 2,000 columns ({len(names) - 1} shown)" in lines[5]


def test_a_long_result_shows_its_ends_and_its_size(terminal: Terminal) -> None:
    for height, end in [(60, 20), (24, 7)]:
        terminal.resize(80, height)
        lines = terminal.show(LONG)
        expected = ["n", *range(end), "⋮", *range(100_000 - end, 100_000)]
        assert cells(lines, 80) == [[str(it)] for it in expected]
        assert lines[3] == "│     0 │" and len(lines) < height
        assert lines[-1] == f"100,000 rows ({2 * end} shown), 1 column. .all shows everything"
    for count in [0, 1, 21, 40]:
        assert cells(terminal.show(f"FROM range({count})"), 80)[1:] == [
            [str(it)] for it in range(count)
        ]


def test_texts_are_cut_at_any_width_and_never_steer_the_terminal(terminal: Terminal) -> None:
    texts = ["東京都" * 90, "e\u0301" * 300, "a\nb\r\tc", "\x1b[2J\x9b\x07\u202e", "\u0301x"]
    rows = "".join(f'"{text}",123456789012\n' for text in texts)
    terminal.history.with_name("texts.csv").write_text('"a\x1b[2J",n\n' + rows)
    for width in WIDTHS:
        terminal.resize(width)
        lines = terminal.show("FROM texts")
        assert all(line.isprintable() for line in lines)
        shown, numbers = zip(*cells(lines, width)[1:], strict=True)
        assert set(numbers) == {"123456789012"}
        assert re.fullmatch("(東京都)+(東京?)?…", shown[0])
        assert re.fullmatch("(e\u0301)+…", shown[1])
        assert (shown[2], shown[4]) == (r"a\nb\r\tc", r"\u{301}x")
    terminal.history.with_name("u\x1b[2J.csv").write_text("price\n$1\n$2\n")
    assert r"u\u{1b}[2J.csv" in terminal.enter("FROM 'u*.csv';")
    for sql in [
        "EXPLAIN SELECT * FROM texts ORDER BY 1",
        "DESCRIBE texts",
        "SELECT missing FROM texts",
        "SELECT CAST(a AS BIGINT) FROM texts AS x(a, n) WHERE a LIKE '%2J%'",
    ]:
        assert "\x1b[2J" not in terminal.enter(sql + ";")


def test_null_is_told_from_text_and_points_are_aligned(tmp_path: Path) -> None:
    sql = "FROM (VALUES (NULL, 1.5::DOUBLE), ('NULL', 10.125), ('', NULL)) AS v(a, b);"
    with prompt(tmp_path, NO_COLOR="1") as terminal:
        assert terminal.enter(sql).splitlines()[-4:-1] == [
            "│ NULL   ┆  1.5   │",
            '│ "NULL" ┆ 10.125 │',
            "│        ┆   NULL │",
        ]


def test_all_shows_everything_within_the_width(terminal: Terminal) -> None:
    terminal.resize(40)
    terminal.enter(".all")
    lines = terminal.show("FROM range(2500)")
    numbers = [it for line in lines for it in re.findall(r"│ +(\d+) │", line)]
    assert numbers == [str(it) for it in range(2500)]
    _, *parts = cells(terminal.show("SELECT repeat('東京x', 99) AS a"), 40)
    assert "".join(it[0].removesuffix("»") for it in parts) == "東京x" * 99
    wide = "SELECT " + ", ".join(f"{at} AS c{at}" for at in range(30))
    assert cells(terminal.show(wide), 40)[1:] == [[f"c{at}", str(at)] for at in range(30)]
    terminal.enter(".all")
    assert "shown" in terminal.show(LONG)[-2]


def test_describe_and_explain_are_whole(terminal: Terminal) -> None:
    names = [f"c{at}" for at in range(60)]
    select = "SELECT " + ", ".join(f"1 AS {name}" for name in names)
    for width in [40, 80]:
        terminal.resize(width)
        shown = cells(terminal.show("DESCRIBE " + select), width)
        assert [it for row in shown for it in row if it in names] == names
    terminal.resize(40)
    plan = bitsift("query", terminal.history.parent, sql := "EXPLAIN FROM planes WHERE seats > 9;")
    assert max(map(len, plan.splitlines())) > 40 and plan in terminal.enter(sql)


def test_a_pipe_and_a_file_get_everything(tmp_path: Path) -> None:
    sql = "SELECT range, repeat('x', 300) FROM range(100)"
    piped = bitsift("query", sql, "--format", "table")
    assert piped.count("x" * 300) == 100
    terminal = Terminal(tmp_path, sql, "--format", "table", "-o", "out")
    assert terminal.process.wait(60) == 0
    os.close(terminal.screen)
    assert (tmp_path / "out").read_text() == piped


def test_ctrl_c_stops_the_counting_of_rows(terminal: Terminal) -> None:
    terminal.type("FROM range(200000000000);\r")
    terminal.until("rows so far")
    terminal.type("\x03")
    assert "interrupted" in terminal.until(READING)
    assert terminal.completed("FROM flights WHERE ori\t") == "FROM flights WHERE Origin"


def test_tab_completes_what_the_place_asks_for(terminal: Terminal) -> None:
    for keys, line in {
        "sel\t * fr\t fl\t": "select * from Flights",
        "DESCR\t PL\t": "DESCRIBE planes",
        "FROM planes, ai\t": 'FROM planes, "air lines"',
        'FROM planes JOIN "AIR l\t': 'FROM planes JOIN "air lines"',
        "FROM flights or\t": "FROM flights or",
        "FROM flights ord\t by ord\t": 'FROM flights order by "order id"',
        "FROM planes WHERE dep\t": "FROM planes WHERE dep",
        "SELECT tail\t": "SELECT tailnum",
        "SELECT DEP FROM flights" + "‹" * 13 + "\t": "SELECT dep_delay FROM flights",
        "FROM flights f, planes AS P WHERE p.t\t": "FROM flights f, planes AS P WHERE p.tailnum",
        "FROM flights f, planes p WHERE f.t\t": "FROM flights f, planes p WHERE f.t",
        'FROM "air lines" WHERE "air lines".n\t': 'FROM "air lines" WHERE "air lines".name',
        "FROM 'Flights.csv' WHERE dep\t": "FROM 'Flights.csv' WHERE dep_delay",
        "FROM flights\nWHERE\ndep\t": "dep_delay",
        "FROM planes SELECT extract(day FROM sea\t": "FROM planes SELECT extract(day FROM seats",
        "WITH recent AS (FROM planes) FROM rec\t": "WITH recent AS (FROM planes) FROM recent",
        "SELECT date_tru\t, STRING_A\t, row_n\t": "SELECT date_trunc, STRING_AGG, row_number",
        "FROM planes WHERE 'sea\t'": "FROM planes WHERE 'sea'",
    }.items():
        assert terminal.completed(keys) == line


def test_tab_knows_tables_that_appear_later(terminal: Terminal) -> None:
    terminal.enter("COPY (SELECT 1 AS zebra) TO 'later.sift';")
    assert terminal.completed("FROM lat\t WHERE ze\t") == "FROM later WHERE zebra"
    terminal.history.with_name("newest.csv").write_text("a\n1\n")
    assert terminal.completed("FROM new\t") == "FROM newest"
