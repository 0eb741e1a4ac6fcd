"""`--column`, against DuckDB's reading of the same files."""

import duckdb
import pytest
from formats import printed, refusal, run

USERS = """SELECT i AS id, 'Doe, "' || (i * i % 977) || '"' AS name,
    CASE WHEN i % 7 > 0 THEN '10.0.' || (i % 200) || '.1' END AS ip FROM range(5000) r(i)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("users")
    for name in ("t.csv", "t.parquet", "t.json"):
        duckdb.sql(f"COPY ({USERS}) TO '{folder / name}'")
    printed("index", folder / "t.csv", "-o", folder / "t.sift")
    printed("query", folder / "t.csv", "FROM t", "-o", folder / "t.xlsx")
    return folder


def lines(sql):
    found = duckdb.sql(f"WITH t AS ({USERS}) {sql}").fetchall()
    return "".join("\t".join(map(str, row)) + "\n" for row in found)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.json", "t.sift", "t.xlsx"])
def test_line_jobs_read_a_column(folder, name):
    file = folder / name
    counts = lines("SELECT count(*), name FROM t GROUP BY name ORDER BY min(id)")
    assert printed("uniq", "-c", file, "--column", "NAME", "--threads", "1") == counts
    output, messages, _ = run("distinct", file, "--column", "ip", "--memory", "64M")
    assert output == lines("SELECT count(DISTINCT ip) FROM t")
    assert f"{lines('SELECT count(*) - count(ip) FROM t').strip()} in all" in messages
    assert printed("diff", folder / "t.csv", file, "--column", "id") == ""
    assert 'did you mean "name"' in refusal("uniq", file, "--column", "nme")


def test_saved_structures_read_a_column(folder, tmp_path):
    table, saved = folder / "t.parquet", tmp_path / "saved"
    (few := tmp_path / "few.csv").write_text("ip;id\n10.0.3.1;3\n10.9.9.9;-4\n")
    for kind in ("bitmap", "bloom", "words", "networks"):
        printed("build", kind, table, "--column", "ip", "-o", saved, "--force")
        assert printed("match", saved, few, "--column", "ip") == "10.0.3.1\n"
        printed("add", saved, few, "--column", "ip", "-d", ";", "--column-type", "id=text")
        assert printed("match", saved, few, "--column", "ip", "-c") == "2\n"
    printed("remove", saved, few, "--column", "ip")
    assert printed("lookup", saved, few, "--column", "ip") == "10.0.3.1\t\n10.9.9.9\t\n"
    assert "column id of" in refusal("build", "bitmap", few, "--column", "id", "-o", tmp_path / "x")


def test_keys_stay_as_written_and_other_columns_are_not_judged():
    table = b'version,day,price\n1.1,03/04/2025,"1,200.50"\n1.10,04/03/2025,NA\n007,,9.5\n'
    assert run("uniq", "--column", "version", input=table) == ("1.1\n1.10\n007\n", "", 0)
    assert printed("largest", "--column", "price", input=table) == "1200.5\n9.5\n"
    assert printed("uniq", "--column", "price", "--null", "NA", input=table) == "1,200.50\n9.5\n"
    typed = ["--type", "day=date", "--date-order", "dmy"]
    assert printed("uniq", "--column", "day", *typed, input=table) == "2025-04-03\n2025-03-04\n"


def test_a_field_of_nested_json_is_a_column(tmp_path):
    (file := tmp_path / "t.jsonl").write_text('{"a": {"v": 1.5}}\n{"a": {"v": 2}}\n')
    printed("index", file, "-o", index := tmp_path / "t.sift")
    assert printed("uniq", file, "--column", "a.v") == "1.5\n2\n"
    assert printed("uniq", index, "--column", "a.v") == "1.5\n2\n"


def test_a_value_is_never_split():
    table = b'id,text\n1,"a\nb"\n2,"c\r"\n3,""\n'
    assert "-z" in refusal("distinct", "--column", "text", input=table)
    assert printed("uniq", "--column", "text", "-z", input=table) == "a\nb\0c\r\0\0"
    assert printed("uniq", "--column", "a", input=b'a,b\n"c\r",1\nc,2\n') == "c\r\nc\n"


def test_refusals_name_the_option(folder):
    for name in ("t.parquet", "t.sift", "t.xlsx"):
        assert "--column" in refusal("uniq", folder / name)
    assert "--column" in refusal("uniq", folder / "t.csv", "-d", ",", "-f", "2")
    assert "--column" in refusal("uniq", folder / "t.csv", "--no-header")
    assert "--column" in refusal("uniq", folder / "t.csv", "--column", "id", "-f", "1")


def test_a_structure_is_no_more_readable_than_a_folder_of_tables(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    (parts / "a.csv").write_text("id\n1\n")
    (parts / "a.csv").chmod(0o600)
    printed("build", "bitmap", parts, "--column", "id", "-o", saved := tmp_path / "x.bits")
    assert saved.stat().st_mode & 0o777 == 0o600


def test_equal_numbers_of_any_type_are_one_key(tmp_path):
    numbers = ["0", "-3", "1.5", "100", "0.00001", "10000000000000000", "1152921504606846976"]
    files = {kind: tmp_path / f"{kind[:3]}.parquet" for kind in ("DOUBLE", "DECIMAL(30,6)")}
    for kind, file in files.items():
        duckdb.sql(f"COPY (SELECT unnest({numbers})::{kind} AS n) TO '{file}'")
    (text := tmp_path / "t.csv").write_text("\n".join(["n", *numbers, ""]))
    found = run("intersect", text, *files.values(), "--column", "n")
    assert found == ("\n".join([*numbers, ""]), "", 0)
    duckdb.sql(f"COPY (SELECT unnest(['-0.0', '0.1', '3'])::FLOAT AS n) TO '{files['DOUBLE']}'")
    assert printed("uniq", files["DOUBLE"], "--column", "n") == "0\n0.1\n3\n"
    text.write_text("p\n1.5\n1.25\n")
    printed("index", text, "-o", index := tmp_path / "t.sift")
    assert run("diff", text, index, "--column", "p") == ("", "", 0)


def test_numbers_that_are_written_otherwise_get_a_notice(tmp_path):
    (ids := tmp_path / "ids.csv").write_text("id,code\n1,ab\n3,1e5\n4,cd\n")
    (floats := tmp_path / "floats.csv").write_text("id,code\n1.0,ab\n3.0,ef\n")
    output, messages, _ = run("intersect", ids, floats, "--column", "id")
    assert output == "" and "1.0" in messages and "--type" in messages and "ids.csv" not in messages
    for kind in ("double", "bigint"):
        found = run("intersect", ids, floats, "--column", "id", "--type", f"id={kind}")
        assert found == ("1\n3\n", "", 0)
    assert run("intersect", ids, floats, "--column", "code") == ("ab\n", "", 0)


def test_a_workbook_has_a_table_function(folder):
    count = f"SELECT count(*) AS n FROM read_xlsx('{folder / 't.xlsx'}'{{}})"
    assert printed("query", folder / "t.sift", count.format("")) == "n\n5000\n"
    for option in (", sheet = 'a'", ", sheet := 'a'"):
        assert "--sheet" in refusal("query", folder / "t.sift", count.format(option))
