"""TPC-H's queries on lineitem run as written."""

import tpch
from command import bitsift
from oracle import assert_agree, connect


def test_lineitem(tmp_path):
    file, index, connection = tpch.lineitem(0.02, tmp_path), tmp_path / "lineitem.sift", connect()
    connection.read_parquet(str(file)).create("lineitem")
    bitsift("index", file, "-o", index)
    counts = [f"select count(*) from lineitem where {it}" for it in tpch.FILTERS.values()]
    for sql in [tpch.Q1, tpch.Q6, *counts]:
        assert_agree(index, connection, sql)
