"""Statements that may reach only their tables."""

import pickle
from pathlib import Path

import bitsift
import pytest


def test_without_paths_no_file_is_reached(tmp_path: Path) -> None:
    csv, sift = tmp_path / "a.csv", tmp_path / "a.sift"
    csv.write_text("id\n1\n")
    built = bitsift.index(csv, sift, paths=False)
    built.sql("INSERT INTO t VALUES (2)")
    for confined in [
        built,
        bitsift.open(sift, paths=False),
        pickle.loads(pickle.dumps(built)),
        bitsift.connect(sift, paths=False),
        bitsift.connect({"t": bitsift.open(sift)}, paths=False),
    ]:
        assert confined.sql("SELECT count(*) FROM t").rows() == [(2,)]
        with pytest.raises(bitsift.Error, match="may read only its tables"):
            confined.sql(f"FROM t WHERE id IN (FROM '{csv}')")
        with pytest.raises(bitsift.Error, match="COPY is not allowed"):
            confined.sql(f"COPY t TO '{tmp_path / 'b.csv'}'")
    assert bitsift.open(sift).count(f"id IN (FROM '{csv}')") == 1
