"""Public sample files give their published values, or DuckDB's."""

import json

import pyarrow.parquet
import pytest
from command import bitsift
from oracle import DATA, assert_agree, connect, needs_data, our_rows

pytestmark = needs_data

FLAT_PARQUET = """
    alltypes_dictionary alltypes_plain alltypes_tiny_pages binary binary_truncated_min_max
    byte_array_decimal column_chunk_key_value_metadata data_index_bloom_encoding_stats
    datapage_v1-snappy-compressed-checksum datapage_v1-uncompressed-checksum
    datapage_v2_empty_datapage.snappy delta_binary_packed delta_byte_array
    delta_encoding_optional_column delta_encoding_required_column
    fixed_length_byte_array fixed_length_decimal float16_nonzeros_and_nans float16_zeros_and_nans
    int32_decimal int32_with_null_pages lz4_raw_compressed nan_in_stats overflow_i16_page_cnt
    plain-dict-uncompressed-checksum rle-dict-snappy-checksum
"""


def parquet_file(name):
    return DATA / "parquet-testing" / "data" / f"{name}.parquet"


@pytest.mark.parametrize("name", FLAT_PARQUET.split())
def test_parquet(name):
    connection = connect()
    connection.read_parquet(str(parquet_file(name))).create("t")
    assert_agree(parquet_file(name), connection, "SELECT * FROM t")


NESTED_PARQUET = """
    datapage_v2.snappy list_columns nested_lists.snappy nested_maps.snappy nonnullable.impala
    null_list nullable.impala nulls.snappy old_list_structure repeated_primitive_no_list
"""


@pytest.mark.parametrize("name", NESTED_PARQUET.split())
def test_nested_parquet(name):
    rows = connect().read_parquet(str(parquet_file(name))).set_alias("t").project("to_json(t)")
    printed = bitsift("query", parquet_file(name), "FROM t", "--format", "jsonl").splitlines()
    for line, (expected,) in zip(printed, rows.fetchall(), strict=True):
        for ours, theirs in zip(
            json.loads(line).values(), json.loads(expected).values(), strict=True
        ):
            is_json = isinstance(ours, str) and not isinstance(theirs, str)
            assert (json.loads(ours) if is_json else ours) == theirs


def test_the_other_parquet_samples_are_read_whole():
    samples = set((DATA / "parquet-testing" / "data").glob("*.parquet"))
    # The library refuses this one, whose footer has a private field where Parquet now has its own.
    samples.remove(parquet_file("dict-page-offset-zero"))
    for sample in samples - set(map(parquet_file, (FLAT_PARQUET + NESTED_PARQUET).split())):
        footer = pyarrow.parquet.read_metadata(sample)
        rows = sum(footer.row_group(at).num_rows for at in range(footer.num_row_groups))
        assert int(bitsift("count", sample)) == rows, sample


def test_int96_timestamps_reach_beyond_64_bits_of_nanoseconds():
    values = [row[0] for row in our_rows(parquet_file("int96_from_spark"), "FROM t")]
    assert values[:3] == [
        "2024-01-01 20:34:56.123456",
        "2024-01-01 01:00:00",
        "9999-12-31 03:00:00",
    ]


def test_csv_spectrum():
    sources = sorted((DATA / "csv-spectrum" / "csvs").glob("*.csv"))
    assert sources
    for source in sources:
        expected = json.loads((source.parent.parent / "json" / f"{source.stem}.json").read_text())
        as_text = [f"--type={name}=text" for name in expected[0]]
        found = bitsift("query", source, "FROM t", "--format", "jsonl", *as_text)
        assert [json.loads(line) for line in found.splitlines()] == expected, source.name
