"""Line jobs on bitmaps, other stored data, quoted fields and private files."""

import bitsift
import pytest


def test_a_bitmap_gives_its_members_and_an_index_is_refused(tmp_path):
    bitsift.Bitmap([3, 1 << 40]).save(saved := tmp_path / "x.roaring")
    assert bitsift.uniq(saved) == ["3", str(1 << 40)]
    (table := tmp_path / "t.csv").write_text("n\n1\n")
    bitsift.index(table, index := tmp_path / "t.sift")
    with pytest.raises(OSError, match="is an index"):
        bitsift.distinct(index)


def test_quoting_is_an_error_unless_raw(tmp_path):
    (table := tmp_path / "t.csv").write_text('"Doe, J",7\n')
    with pytest.raises(bitsift.Error, match="quoted.*raw=True"):
        bitsift.uniq(table, field=2, delimiter=",")
    with pytest.raises(bitsift.Error, match="quoted"):
        bitsift.Bitmap().update(bitsift.lines(table, field=2, delimiter=","))
    assert bitsift.uniq(table, field=2, delimiter=",", raw=True) == [' J"']


def test_what_comes_from_a_private_file_is_private(tmp_path):
    (table := tmp_path / "t.csv").write_text("n\n1\n")
    table.chmod(0o600)
    bitsift.uniq(table, output=tmp_path / "keys")
    bitsift.index(table, tmp_path / "t.sift")
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077]
