from pathlib import Path

import bitsift
import pandas as pd
import pytest

JOIN = "SELECT name, sound FROM pets JOIN kinds USING (kind) WHERE kind >= ? ORDER BY name"
HOUR = "SELECT hour(TIMESTAMPTZ '2024-01-01 00:00:00Z')"


@pytest.fixture
def pets():
    Path("zoo").mkdir()
    Path("zoo/kinds.csv").write_text("kind,sound\n1,meow\n2,-\n")
    return bitsift.index(pd.DataFrame({"name": ["Tom", "Rex"], "kind": [1, 2]}), "zoo/pets.sift")


def test_a_folder(pets, monkeypatch):
    db = bitsift.connect("zoo", nulls=["-"])
    monkeypatch.chdir("zoo")
    assert db.tables == ["kinds", "pets"]
    assert db.sql(JOIN, [1]).rows() == [("Rex", None), ("Tom", "meow")]
    assert db.sql("INSERT INTO pets VALUES (?, 1)", ["Kit"]).rows() == [(1,)]
    assert len(pets) == 3
    with pytest.raises(bitsift.Error, match="did you mean kinds"):
        db.sql("FROM kind")


def test_paths_indexes_and_frames_by_name(pets):
    frame = pd.DataFrame({"kind": [1], "sound": ["meow"]})
    for kinds in [frame, Path("zoo/kinds.csv"), "zoo/*.csv", bitsift.index(frame)]:
        db = bitsift.connect({"pets": pets, "kinds": kinds})
        assert db.sql(JOIN, [1]).rows()[-1] == ("Tom", "meow")
    pets.sql("DELETE FROM t WHERE name = 'Tom'")
    assert db.sql(JOIN, [1]).rows() == []
    with pytest.raises(FileNotFoundError):
        bitsift.connect({"x": "missing.csv"})


def test_a_time_zone_stays_with_its_object(pets):
    for one, other in [(bitsift.connect(), bitsift.connect()), (pets, bitsift.open(pets.path))]:
        one.sql("SET TimeZone = 'Asia/Tokyo'")
        assert (one.sql(HOUR).rows(), other.sql(HOUR).rows()) == ([(9,)], [(0,)])


def test_copy_replaces_only_by_force(pets):
    assert pets.sql("COPY t TO 'out.csv'").rows() == [(2,)]
    with pytest.raises(FileExistsError):
        bitsift.connect().sql("COPY (SELECT 1 AS n) TO 'out.csv'")
    bitsift.connect(force=True).sql("COPY (SELECT 1 AS n) TO 'out.csv'")
    assert Path("out.csv").read_text() == "n\n1\n"
