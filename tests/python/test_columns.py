"""A table's column as keys, and workbooks."""

import bitsift
import openpyxl
import pytest


def test_a_column_gives_keys_to_jobs_and_structures(tmp_path):
    (table := tmp_path / "t.csv").write_text('name,n\n"Doe, J",10\nAda,NA\n"Doe, J",9\n')
    assert bitsift.counts(table, column="name") == [("Doe, J", 2), ("Ada", 1)]
    with pytest.warns(bitsift.Notice, match="NULLs in column n"):
        assert bitsift.largest(table, 1, column="n") == ["10"]
    members = bitsift.Bitmap()
    with pytest.warns(bitsift.Notice, match="1 in all"):
        members.update(bitsift.lines(table, column="n", nulls=["NA"]))
    assert list(members) == [9, 10]
    with pytest.raises(bitsift.Error, match="column="):
        bitsift.uniq(table, field=2, delimiter=",")


def test_copy_writes_a_workbook(tmp_path):
    (table := tmp_path / "t.csv").write_text("name\n=1+1\n")
    bitsift.index(table).sql(f"COPY t TO '{(file := tmp_path / 't.xlsx')}'")
    cell = openpyxl.load_workbook(file).active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert bitsift.uniq(file, column="name", sheet="Sheet1") == ["=1+1"]
