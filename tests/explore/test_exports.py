"""Each format, read back by another program."""

import io
from urllib.parse import unquote

import openpyxl
import pytest
from explorer import wait_until
from pyroaring import BitMap, BitMap64

SELECTION = "SELECT * FROM events WHERE country <> 'SE' ORDER BY id"


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_duckdb_reads_the_selection(explorer, duck, tmp_path, format):
    file = tmp_path / f"rows.{format}"
    file.write_bytes(explorer.download(SELECTION, format).body)
    assert duck.execute(f"FROM '{file}'").fetchall() == duck.execute(SELECTION).fetchall()


def test_openpyxl_reads_the_selection(explorer, duck):
    sql = f"{SELECTION} LIMIT 500"
    sheet = openpyxl.load_workbook(io.BytesIO(explorer.download(sql, "xlsx").body)).active
    assert list(sheet.values) == [tuple(duck.sql(sql).columns), *duck.execute(sql).fetchall()]


def test_text_is_no_formula_in_a_workbook(explorer):
    reply = explorer.download("""SELECT '=1+1' AS "=2+2", 9007199254740993 AS id""", "xlsx")
    cells = [cell for row in openpyxl.load_workbook(io.BytesIO(reply.body)).active for cell in row]
    assert [it.value for it in cells] == ["=2+2", "id", "=1+1", "9007199254740993"]
    assert {it.data_type for it in cells} == {"s"}


@pytest.mark.parametrize(("kind", "ids"), [(BitMap, "id * 7"), (BitMap64, "id * 900719925474")])
def test_pyroaring_reads_the_audience(explorer, duck, kind, ids):
    sql = f"SELECT {ids} FROM ({SELECTION})"
    members = kind.deserialize(explorer.download(sql, "roaring").body)
    assert list(members) == sorted(it for (it,) in duck.execute(sql).fetchall())


def test_an_audience_says_what_it_leaves_out(explorer):
    made = explorer.export("SELECT day FROM events WHERE id < 14", "roaring").json()
    assert made["notices"] == ["the bitmap leaves out 2 NULLs"]
    assert list(BitMap.deserialize(explorer.get(made["url"]).body)) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("sql", "format", "problem"),
    [
        ("FROM events", "roaring", "one column"),
        ("SELECT country FROM events", "roaring", "is text"),
        ("SELECT id - 1 FROM events", "roaring", "-1 is not one"),
        ("SELECT repeat('x', 40000)", "xlsx", "the most that a sheet holds"),
        ("SELECT 9223372036854765807 + id FROM events", "csv", "overflow"),
        ("FROM events", "exe", "the formats are"),
    ],
)
def test_what_cannot_be_written_whole_gives_no_file(explorer, sql, format, problem):
    assert problem in explorer.export(sql, format).refusal(400)


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        ("blåbær 2025", "blåbær 2025.csv"),
        ('a"; filename="b.exe\r\nSet-Cookie: c', "a__ filename__b.exe__Set-Cookie_ c.csv"),
        ("../../.profile", "_.._.profile.csv"),
        ("a\u202eexe", "a_exe.csv"),
        ("..", "export.csv"),
        ("x" * 1000, "x" * 60 + ".csv"),
    ],
    ids=range(6),
)
def test_a_name_stays_a_name(explorer, stem, name):
    headers = explorer.download("SELECT 1", "csv", stem).headers
    kind, plain, encoded = headers["Content-Disposition"].split("; ")
    assert kind == "attachment" and plain.isascii() and plain.count('"') == 2
    assert unquote(encoded.removeprefix("filename*=UTF-8''")) == name
    assert "Set-Cookie" not in headers


def test_a_file_has_no_name_and_is_sent_once(start, warehouse, tmp_path):
    explorer = start(warehouse, "--tmp", tmp_path)
    urls = [explorer.export("FROM kinds", "xlsx").json()["url"] for _ in range(10)]
    assert len(explorer.files_in(tmp_path)) == 8 and list(tmp_path.iterdir()) == []
    assert [explorer.get(url).status for url in urls] == [404] * 2 + [200] * 8
    assert "export it again" in explorer.get(urls[-1]).refusal(404)
    wait_until(lambda: explorer.files_in(tmp_path) == [])
