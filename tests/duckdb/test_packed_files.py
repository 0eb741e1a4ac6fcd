"""Compressed files and zip archives, as Python's own libraries write them."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest
from formats import MIB, printed, refusal, rows, run

TEXT = b"id,name\n1,a\n2,b\n"
ROWS = [["id", "name"], ["1", "a"], ["2", "b"]]


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def long_zstd(content):
    """One raw block, in a frame that asks for a window of 2 GiB as `zstd --long=31` does."""
    return b"\x28\xb5\x2f\xfd\x00\xa8" + (len(content) << 3 | 1).to_bytes(3, "little") + content


def parquet():
    pyarrow.parquet.write_table(pa.table({"id": [1, 2], "name": ["a", "b"]}), sink := io.BytesIO())
    return sink.getvalue()


PACKED = {
    "t.csv.bz2": bz2.compress(TEXT),
    "two.csv.bz2": bz2.compress(TEXT[:9]) + bz2.compress(TEXT[9:], 1),
    "t.csv.xz": lzma.compress(TEXT),
    "two.csv.xz": lzma.compress(TEXT[:9]) + bytes(4) + lzma.compress(TEXT[9:]),
    "t.csv.zst": long_zstd(TEXT),
    "padded.csv.gz": gzip.compress(TEXT[:9]) + bytes(7) + gzip.compress(TEXT[9:]) + bytes(99_999),
    "t.csv.zip": zipped({"d/": "", "d/t.csv": TEXT, "__MACOSX/d/._t.csv": "x", ".DS_Store": "x"}),
    "stored.csv.zip": zipped({"t.csv": TEXT}, zipfile.ZIP_STORED),
    "bzip2.csv.zip": zipped({"t.csv": TEXT}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_file_is_its_content(tmp_path, name):
    (file := tmp_path / name).write_bytes(packed := PACKED[name])
    assert rows(file) == rows("-", input=packed) == ROWS
    assert rows(tmp_path, sql=f'FROM "{name.split(".")[0]}"') == ROWS
    assert printed("uniq", file) == printed("uniq", input=packed) == TEXT.decode()


@pytest.mark.parametrize("name", [name for name in PACKED if "padded" not in name])
def test_a_file_that_is_cut_short_is_an_error(tmp_path, name):
    (file := tmp_path / name).write_bytes(PACKED[name][:-5])
    assert name in refusal("query", file, "FROM t")
    assert name in refusal("distinct", file)


def test_damage_is_an_error(tmp_path):
    (file := tmp_path / "t.gz").write_bytes(gzip.compress(TEXT) + bytes(3) + b"3,c\n")
    assert "other data follows" in refusal("distinct", file)
    packed = bytearray(zipped({"t.csv": TEXT}))
    packed[packed.index(b"PK\1\2") + 16] ^= 1
    (file := tmp_path / "t.zip").write_bytes(packed)
    assert "checksum" in refusal("query", file, "FROM t")
    assert "checksum" in refusal("distinct", file)


def test_an_archive_is_read_as_a_folder_is(tmp_path):
    members = {
        "x/year=2025/b.jsonl.gz": gzip.compress(b'{"id": 3, "name": "c"}\n'),
        "x/year=2024/a.parquet": parquet(),
        "x/_SUCCESS": "done",
        "x/README.md": "About",
    }
    (file := tmp_path / "t.zip").write_bytes(zipped(members))
    output, messages, _ = run("query", file, "FROM t")
    assert output == "id,name,year\n1,a,2024\n2,b,2024\n3,c,2025\n"
    assert "README.md" in messages and "2 data files" in messages
    assert "--column" in refusal("uniq", file)
    assert printed("uniq", file, "--column", "name") == "a\nb\nc\n"


def test_members_are_known_to_an_append(tmp_path):
    file, index = tmp_path / "t.zip", tmp_path / "t.sift"
    members = {f"{n:04}.csv": f"n\n{n}\n" for n in range(100)}
    file.write_bytes(zipped(members))
    printed("index", file, "-o", index)
    file.write_bytes(zipped(members | {"new.csv": "n\n-1\n"}))
    assert "already taken in" in refusal("append", index, file)
    printed("append", index, file, "--resume")
    assert printed("count", index) == "101\n"


def orc():
    pyarrow.orc.write_table(pa.table({"id": [1]}), sink := io.BytesIO())
    return sink.getvalue()


def tar():
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return sink.getvalue()


def encrypted_zip():
    packed = bytearray(zipped({"t.csv": TEXT}))
    packed[6] |= 1
    packed[packed.index(b"PK\1\2") + 8] |= 1
    return bytes(packed)


UNREAD = {
    "ORC": orc(),
    "Avro": b"Obj\x01\x04\x14avro.codec\x08null",
    "tar": tar(),
    "encrypted zip": encrypted_zip(),
    "encrypted Parquet": b"PARE\x20\0\0\0",
    ".xls": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600),
    ".xlsb": zipped({"[Content_Types].xml": "<a/>", "xl/workbook.bin": "x"}),
    "OpenDocument": zipped({"mimetype": "x", "content.xml": "<a/>"}),
    "Office document": zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<a/>"}),
    "inside an archive": zipped({"t.zip": zipped({"t.csv": TEXT})}),
    "Delta Lake": zipped({"t/_delta_log/0.json": "{}", "t/a.parquet": parquet()}),
    "no data file": zipped({}),
}


@pytest.mark.parametrize("name", UNREAD)
def test_other_formats_are_refused_by_name(tmp_path, name):
    (file := tmp_path / "file").write_bytes(UNREAD[name])
    message = refusal("query", file, "FROM t").replace(str(tmp_path), "")
    assert name in message and "--encoding" not in message


def test_text_may_begin_as_a_signature_does():
    for name in ("BZh9", "ORC", "PARE", "ARROW1", "PK"):
        assert rows("-", input=f"{name},n\na,1\n".encode())[0] == [name, "n"]


def test_what_expands_without_end_is_refused(tmp_path):
    printed("build", "words", "-o", nothing := tmp_path / "nothing")
    line = b"GET /health 200 ok, from the balancer at 10.0.0.1 on port 8080\n"
    frame = pa.compress(line * 512 * 1024, "zstd", asbytes=True)
    (file := tmp_path / "t.zst").write_bytes(frame * 100)
    assert "2000 times" in refusal("match", nothing, file, "-c", cap=200 * MIB)
    # Neither layer passes that limit.
    inner = gzip.compress(line * 256 * 1024) * 1000
    (file := tmp_path / "t.zip").write_bytes(zipped({"t.csv.gz": inner}))
    assert "10 times" in refusal("query", file, "FROM t", cap=200 * MIB)


def test_an_archive_is_refused_by_the_sizes_that_it_lists(tmp_path):
    packed = bytearray(zipped({"t.csv": TEXT}))
    struct.pack_into("<I", packed, packed.index(b"PK\1\2") + 24, 4_000_000_000)
    (file := tmp_path / "t.zip").write_bytes(packed)
    assert "2000 times" in refusal("query", file, "FROM t")
