"""Workbooks in and out, against openpyxl."""

import datetime as dt
import io
import random
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from formats import MIB, printed, refusal, rows, run, types
from openpyxl.utils.datetime import CALENDAR_MAC_1904

SHEET = "xl/worksheets/sheet1.xml"


def save(path, epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(path)
    return path


def with_parts(path, parts):
    """A workbook in which these parts are made of these pieces."""
    save(plain := io.BytesIO(), s=[["a"]])
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in {*old.namelist(), *parts}:
            with new.open(name, "w") as part:
                for piece in parts[name] if name in parts else [old.read(name)]:
                    part.write(piece)
    return path


def sheet_of(*pieces):
    return {SHEET: [b"<worksheet><sheetData>", *pieces, b"</sheetData></worksheet>"]}


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_cells_keep_their_values(tmp_path, epoch):
    header = ["code", "n", "price", "ratio", "ok", "day", "at", "time", "span", "note"]
    at = dt.datetime(2025, 3, 24, 15, 6, 7, 123_000)
    first = ["007", 10**15, 1.234, 1 / 3, True, at.date(), at, at.time(), dt.timedelta(hours=36)]
    second = ["010", -2, 5.678, 1e-9, False, dt.date(1904, 1, 2), dt.datetime(9999, 12, 31)]
    file = save(tmp_path / "t.xlsx", epoch, s=[header, [*first, ' "a",\nb\\'], second])
    assert rows(file)[1:] == [
        ["007", "1000000000000000", "1.234", "0.3333333333333333", "true", "2025-03-24"]
        + ["2025-03-24 15:06:07.123", "15:06:07.123", "36:00:00", ' "a",\nb\\'],
        ["010", "-2", "5.678", "1e-09", "false", "1904-01-02", "9999-12-31 00:00:00", "", "", ""],
    ]
    assert rows("-", input=file.read_bytes()) == rows(file)
    assert [it.lower() for it in types(file)[4:7]] == ["boolean", "date", "timestamp"]


def test_days_around_the_false_leap_day(tmp_path):
    days = [dt.date(1900, 1, 1), dt.date(1900, 2, 28), dt.date(1900, 3, 1)]
    file = save(tmp_path / "t.xlsx", s=[["day"], *([day] for day in days)])
    assert rows(file)[1:] == [[str(day)] for day in days]


def test_formulas_give_their_values_and_errors_are_null(tmp_path):
    cells = [
        b'<c t="inlineStr"><is><t>n</t></is></c>',
        b"<c><f>1+1</f><v>2</v></c>",
        b'<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
        b"<c><f>2+2</f><v></v></c>",
        b"<c><v>5</v></c>",
    ]
    file = with_parts(tmp_path / "t.xlsx", sheet_of(*(b"<row>%s</row>" % it for it in cells)))
    output, messages, _ = run("query", file, "SELECT count(*), count(n), sum(n) FROM t")
    assert output.endswith("\n4,2,7\n")
    assert "#DIV/0! in A3" in messages and "from A4" in messages


def test_a_table_is_found_below_a_title_and_lines_are_rows(tmp_path):
    table = [[None, "item", "n", "m"], [None, "a", 1, 2], [], [None, "b", "many", 3]]
    file = save(tmp_path / "t.xlsx", s=[["Report"], [], *[row[1:] for row in table]])
    assert rows(file) == [["item", "n", "m"], ["a", "1", "2"], ["b", "many", "3"]]
    assert "line 6" in refusal("query", file, "FROM t", "--type", "n=bigint")
    assert rows(save(tmp_path / "indented.xlsx", s=[[], *table])) == rows(file)
    file = save(tmp_path / "noted.xlsx", s=[["a", "b"], [1, 2], ["# later", 9], [3, 4]])
    assert rows(file, "--comment", "#") == [["a", "b"], ["1", "2"], ["3", "4"]]


def test_no_sheet_is_left_out_silently(tmp_path):
    file = save(tmp_path / "t.xlsx", Empty=[], Jan=[["n"], [1]], Feb=[["n"], [2]])
    output, messages, _ = run("query", file, "FROM t")
    assert output == "n\n1\n" and '"Feb"' in messages and "--sheet" in messages
    assert "Empty" not in messages
    assert run("query", file, "FROM t", "--sheet", "feb") == ("n\n2\n", "", 0)
    assert '"Jan", "Feb"' in refusal("query", file, "FROM t", "--sheet", "Mar")
    assert "is empty" in refusal("query", file, "FROM t", "--sheet", "Empty")
    printed("index", file, "--sheet", "Feb", "-o", index := tmp_path / "t.sift")
    printed("append", index, save(file, Jan=[["n"], [3]], Feb=[["n"], [4]]))
    assert rows(index) == [["n"], ["2"], ["4"]]


@pytest.mark.parametrize("header", [["x"], ["x", "word"]])
@pytest.mark.parametrize("options", [[], ["--decimal", ",", "--delimiter", ";", "--no-quotes"]])
def test_what_an_index_knows_of_text_does_not_mislead(tmp_path, header, options):
    width, index = len(header), tmp_path / "t.sift"
    (first := tmp_path / "a.csv").write_text("x;word\n1,5;a\n")
    printed("index", first, "-o", index, *options, "--encoding", "windows-1252")
    printed("append", index, save(tmp_path / "b.xlsx", s=[header, [1.234, "é"][:width]]))
    assert rows(index)[1:] == [["1.500", "a"], ["1.234", "é" if width > 1 else ""]]


def test_far_cells_take_no_room(tmp_path):
    far = b'<row r="1048576"><c r="XFD1048576"><v>7</v></c></row>'
    near = b'<row r="1"><c r="A1"><v>1</v></c></row>'
    file = with_parts(tmp_path / "t.xlsx", sheet_of(near, far))
    assert printed("count", file, "--no-header", "--skip", "0", cap=300 * MIB) == "2\n"


LONG = [b"a" * MIB]
BOMBS = {
    "an element": lambda: sheet_of(b'<row><c t="str"><v>', *LONG * 20, b"</v></c></row>"),
    "64 levels": lambda: sheet_of(*[b"<a>" * MIB] * 2),
    "250 times": lambda: {
        "xl/sharedStrings.xml": [b"<sst><si><t>", *LONG * 70, b"</t></si></sst>"]
    },
    "over 64 MiB": lambda: {
        "xl/styles.xml": [b"<s><cellXfs>", b"<xf/>" * 300_000, b"</cellXfs></s>"]
    },
    "over 256 MiB": lambda: {
        "xl/sharedStrings.xml": [b"<sst><si><t>", *LONG, b"</t></si></sst>"],
        **sheet_of(b'<row><c t="s"><v>0</v></c></row>' * 100_000),
    },
    "beyond a sheet's": lambda: sheet_of(b'<row r="1048576"/><row><c><v>1</v></c></row>'),
    "out of order": lambda: sheet_of(b'<row><c r="A1"><v>1</v></c></row>' * 2),
}


@pytest.mark.parametrize("limit", BOMBS)
def test_a_workbook_without_end_is_refused(tmp_path, limit):
    file = with_parts(tmp_path / "t.xlsx", BOMBS[limit]())
    assert limit in refusal("query", file, "FROM t", cap=100 * MIB)


def test_damage_is_never_a_panic(tmp_path):
    save(plain := io.BytesIO(), s=[["a", "b"], [1.5, dt.date(2025, 1, 1)], ["x", True]])
    parts, chance, refused = zipfile.ZipFile(plain), random.Random(1), 0
    for _ in range(60):
        name = chance.choice([it for it in parts.namelist() if it.startswith("xl/")])
        content = bytearray(parts.read(name))
        for _ in range(3):
            content[chance.randrange(len(content))] = chance.choice(b'019-<>"/eA\xff')
        status = run("query", with_parts(tmp_path / "t.xlsx", {name: [content]}), "FROM t")[2]
        assert status in (0, 1)
        refused += status
    assert refused > 10


WRITTEN = {
    "'=1+1'": "=1+1",
    "'007'": "007",
    "' <a> & b '": " <a> & b ",
    "'https://example.com'": "https://example.com",
    "true": True,
    "NULL": None,
    "999999999999999": 999_999_999_999_999,
    "9007199254740993": "9007199254740993",
    "12.50": 12.5,
    "0.12345678901234567890": "0.12345678901234567890",
    "0.1::DOUBLE + 0.2::DOUBLE": 0.1 + 0.2,
    "0.1::REAL": 0.1,
    "'nan'::DOUBLE": "nan",
    "DATE '1900-03-01'": dt.datetime(1900, 3, 1),
    "DATE '9999-12-31'": dt.datetime(9999, 12, 31),
    "DATE '1899-12-31'": "1899-12-31",
    "TIMESTAMP '2025-03-24 15:06:07.123'": dt.datetime(2025, 3, 24, 15, 6, 7, 123_000),
    "TIMESTAMP '2025-03-24 15:06:07.123456'": "2025-03-24 15:06:07.123456",
    "TIMESTAMPTZ '2025-03-24 15:06:07+01'": dt.datetime(2025, 3, 24, 14, 6, 7),
    "INTERVAL 36 HOUR": "36:00:00",
    "['a', 'b']": "[a, b]",
}


def test_a_written_workbook_loses_nothing(tmp_path):
    columns = ", ".join(f'{sql} AS "={at}"' for at, sql in enumerate(WRITTEN))
    printed("query", f"SELECT {columns}", "-o", first := tmp_path / "a.xlsx")
    printed("query", f"COPY (SELECT {columns}) TO '{(second := tmp_path / 'b.xlsx')}'")
    for file in (first, second):
        header, cells = openpyxl.load_workbook(file).active.rows
        assert [cell.value for cell in header] == [f"={at}" for at in range(len(WRITTEN))]
        assert [cell.value for cell in cells] == list(WRITTEN.values())
        assert all(cell.data_type != "f" and not cell.hyperlink for cell in header + cells)


def test_a_table_comes_back_as_it_was(tmp_path):
    chance, lines = random.Random(2), ["id,price,at,text"]
    for n in range(2000):
        at = dt.datetime(1850, 1, 1) + dt.timedelta(milliseconds=chance.randrange(10**13))
        price = Decimal(chance.randrange(10 ** chance.randrange(1, 18))).scaleb(-2)
        text = "".join(chance.choices(["_x000D_", "\x01", "\r", " ", "é", "😀", "<", '""'], k=3))
        lines.append(f'{chance.getrandbits(n % 63 + 1)},{price},{at},"{text}"')
    (source := tmp_path / "t.csv").write_text("\n".join(lines), newline="")
    source.chmod(0o600)
    printed("query", source, "FROM t", "-o", file := tmp_path / "t.xlsx")
    assert rows(file) == rows(source)
    assert file.stat().st_mode & 0o777 == 0o600


def test_a_result_past_a_sheet_leaves_no_file(tmp_path):
    (source := tmp_path / "t.csv").write_text("n\n" + "1\n" * (1 << 20))
    (folder := tmp_path / "out").mkdir()
    write = ["-o", folder / "t.xlsx"]
    assert "1048575 rows" in refusal("query", source, "SELECT NULL FROM t", *write)
    assert "32767 characters" in refusal("query", "SELECT repeat('😀', 16384)", *write)
    assert "16384 columns" in refusal("query", "SELECT " + "1," * 16384 + "1", *write)
    assert not list(folder.iterdir())
    printed("query", "SELECT repeat('é', 32767)", *write)
    assert openpyxl.load_workbook(folder / "t.xlsx").active["A2"].value == "é" * 32767
