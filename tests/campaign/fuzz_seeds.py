"""Sound inputs for the fuzz targets to start from, and words for their dictionaries.

The bytes before a file's content are the choices that its target reads first.
"""

import io
import json
import random
import re
import struct

import join_tables
import pyarrow as pa
import random_fields
from command import ROOT
from edge_values import AGGREGATES, FORMS, VALUES
from pyroaring import BitMap, BitMap64
from random_analytics import RandomAnalytics
from sql_data import seeded
from sweep import HOLE, expand, fill, listed
from worlds import Joins

PINNED = ROOT / "crates/cli/tests/pinned/1"
CSV = [
    'id,name,price,day,ok,tags\n1,"Lee, Ann",1.50,2025-03-04,true,a|b\n2,"a ""b""\nc",NA,,false,\n',
    "Report\n\nday;sum;share\n04.03.2025;1.234,50;7 %\n25.03.2025;-0,5;\nTotal: 2 rows\n",
    "ts\tn\r\n2025-03-04T15:06:00+01:00\t18446744073709551615\r\n2025-03-04 15:06\t1e-7\r\n",
    'sep=|\n# note\na|b\n03/04/2025 10:30 PM|\'x\'\n13/04/2025 01:00 AM|"y\\"z"\n',
    '1,2,"{""a"": [1]}"\n007,$1200,[]\n,,\n',
]
JSON = [
    {"id": 1, "s": "é\n", "x": 1.5, "ok": True, "day": "2025-03-04", "tags": ["a", None]},
    {"id": 2**63, "s": None, "x": 1e300, "http": {"status": 200, "geo": {"city": "Köln"}}},
    {"id": -3, "ts": "2025-03-04T15:06:00Z", "items": [{"n": 1}, []], "http": {"status": "late"}},
]
REQUEST = '192.0.2.7 - ann [04/Mar/2025:15:06:00 +0100] "GET /shop?q=tea HTTP/1.1" 200 2326'
AGENT = ' "https://example.org/" "curl/8.5 \\"x\\" \\x22"'


def csv():
    files = [it.encode() for it in CSV] + [CSV[0].encode("utf-16"), CSV[0].encode("utf-8-sig")]
    files.append((PINNED / "table.csv").read_bytes())
    cells = 'a\0b "c"\0\0001,5\0x\r\ny\0 é \0'.encode()
    return [b"\0\0" + it for it in files] + [bytes([it, 0]) + cells for it in (1, 3, 5)]


def json_texts():
    lines = [json.dumps(it) + "\n" for it in JSON]
    return [it.encode() for it in [*lines, "".join(lines), json.dumps(JSON, indent=1)]]


def logs():
    bad = '::1 - - [31/Dec/1999:23:59:59 -0830] "\\x16\\x03" 400 -'
    files = [[REQUEST, bad], [REQUEST + AGENT] * 2, [f"example.org:443 {REQUEST}{AGENT} 0.003"]]
    pattern = r"^(?<ts>\S+ \S+) (?<level>[A-Z]+) (?<message>.*?)( in (?<ms>\d+)ms)?$"
    return [
        *(choices + "\n".join([*it, ""]).encode() for it in files for choices in (b"\0", b"\4")),
        b'\1/a"b\nhttp://x/\\\nan "agent"',
        f"\2{pattern}\n2025-03-04 15:06:00 INFO up in 5ms\n2025-03-04 15:06:01 WARN é\n".encode(),
    ]


def arrow_files():
    rows = seeded(0).sql(random_fields.select(0, 5)).to_arrow_table()
    columns = [*(it.combine_chunks() for it in rows.columns)]
    columns += [
        pa.array(["a", "b", None, "a"]).dictionary_encode(),
        pa.array(["short", "longer than twelve bytes"], pa.string_view()),
        pa.array([b"0123456789abcdef"], pa.binary(16)),
        pa.array([[1, 2], None], pa.list_(pa.int8(), 2)),
        pa.array([[1], []], pa.large_list_view(pa.uint64())),
        pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int32())),
        pa.array([1, None], pa.duration("ms")),
        pa.array([1, None], pa.time64("ns")),
        pa.RunEndEncodedArray.from_arrays([2, 5], ["x", None]),
        pa.nulls(3),
    ]
    for at, column in enumerate(columns):
        for new in (pa.ipc.new_file, pa.ipc.new_stream):
            table, file = pa.table({"c": column}), pa.BufferOutputStream()
            options = pa.ipc.IpcWriteOptions(compression=[None, None, None, "lz4", "zstd"][at % 5])
            with new(file, table.schema, options=options) as writer:
                writer.write_table(table, max_chunksize=3)
            yield file.getvalue().to_pybytes()


def sql():
    rng, queries = random.Random(0), RandomAnalytics(0, join_tables.SMALL)
    texts = [queries.draw(topic) for topic in [*Joins.TOPICS, "changes"] for _ in range(30)]
    columns = {"int": "k", "few": "v", "decimal": "d", "double": "x", "text": "s", "date": "born"}
    columns |= {"time": "seen", "instant": "tz", "bool": "flag", "tags": "tags"}
    for form in (rng.choice(expand(it)) for it in listed(FORMS) + listed(AGGREGATES)):
        values = [columns.get(it) or rng.choice(VALUES[it]) for it in HOLE.findall(form)]
        texts.append(f"SELECT {fill(form, values)} FROM t")
    texts += (ROOT / "tests/duckdb/statements.sql").read_text().split(";")
    texts += ["SELECT http.status, http->>'status', items[1].n FROM t", "EXPLAIN ANALYZE FROM t"]
    return [it.encode() for it in texts if len(it) < 600]


def sql_words():
    """The functions and keywords of the manual."""
    pages = "".join((ROOT / "docs" / it).read_text() for it in ["sql.md", "functions.md"])
    words = set(re.findall(r"\b[a-z_0-9]+\(|\b[A-Z]{2,}(?: [A-Z]{2,}){0,2}\b", pages))
    edges = {it for kind in ["int", "wide", "double", "date", "span"] for it in VALUES[kind]}
    return [f" {it} " for it in sorted(words | edges) if len(it) < 60]


DAMAGED_V1 = [
    # More codes than texts.
    "c0fafafafafafafb01fafafafa005bfdfd02000000fdfdfdf6245d807a897a892e37f4fffd006e756d7269",
    # A malformed bitmap of the rows that are not NULL, which shares more than all deleted rows.
    "65ae6d618aaa9212482f21752c",
]


def segments():
    """No damage, for each column of each segment."""
    return [bytes([at, column, at + column] + [0] * 5) for at in range(7) for column in range(23)]


def payloads(*names):
    """What is inside the envelopes of pinned files."""
    return [(PINNED / it).read_bytes()[16:-4] for it in names]


def roaring(kind, step):
    sets = [kind(), kind([1, 5, step]), kind(range(0, 9000, 2)), kind(range(step - 9, step + 99))]
    sets[-1].run_optimize()
    return [it.serialize() for it in sets]


def unpacked(lzf):
    """The bytes of a string that Redis has compressed."""
    plain, source = bytearray(), io.BytesIO(lzf)
    while control := source.read(1):
        length, high = divmod(control[0], 32)
        if not length:
            plain += source.read(high + 1)
            continue
        length += source.read(1)[0] if length == 7 else 0
        distance = 256 * high + source.read(1)[0] + 1
        for _ in range(length + 2):
            plain.append(plain[-distance])
    return bytes(plain)


def module_values():
    """The module's own values from a pinned RDB file, and a small one of each of RedisBloom's."""

    def fields(*values):
        forms = {int: struct.Struct("<Q").pack, float: struct.Struct("<d").pack}
        forms[bytes] = lambda it: forms[int](len(it)) + it
        return b"".join(forms[type(it)](it) for it in values)

    yield b"\3" + fields(1, 1, 5, 2, 6, 0.01, 7, 9.585, 64, 0, b"\x7f" + bytes(7), 1)
    yield b"\4" + fields(1, 4, 1, 0, 2, 20, 1, 4, b"\7" + bytes(7))
    yield b"\5" + fields(2, 2, 0, bytes(16))
    yield b"\7" + fields(1, 2, 2, 0.9, bytes(32), bytes(24), b"\0")
    tags = [b"RBLM", b"RCUC", b"RCUD", b"CMIN", b"HEVY", b"RB64", b"RSUG"]
    # A string's opcode and its length. LZF has a mark before that, and the plain length after it.
    length = rb"[\0-\x3f]|[\x40-\x7f]."
    string = re.compile(rb"\x05(\xc3)?(%b)(?(1)(?:%b|\x80....))" % (length, length), re.S)
    saved = (ROOT / "tests/redis/pinned/2.rdb").read_bytes()
    for first in re.finditer(string.pattern + rb"(?=.?bitsift\0)", saved, re.S):
        at, sealed = first.start(), b""
        while found := string.match(saved, at):
            at = found.end() + int.from_bytes(found[2]) % (1 << 14)
            stored = saved[found.end() : at]
            sealed += unpacked(stored) if found[1] else stored
        if sealed[8:12] in tags:
            yield bytes([8 + tags.index(sealed[8:12])]) + sealed[16:-4]


SKETCHES = ["blocked", "bloom", "count-min", "counting", "cuckoo", "fuse", "hll", "scalable"]
NETWORKS = (
    b"10.0.0.0/8\n10.1.0.0 - 10.1.2.255\n10.1.2.3/255.255.0.0\n::ffff:10.1.2.3\n2001:db8::/32"
)
SEEDS = {
    "arrow_file": arrow_files,
    "csv": csv,
    "envelope": lambda: [(PINNED / "bitmap").read_bytes()],
    "json": json_texts,
    "json_file": json_texts,
    "lines": lambda: [b"\0a 1\nb 10.0.0.1\r\n", b"\0" + "a 1\nb 2\n".encode("utf-16")],
    "logs": logs,
    "module_values": module_values,
    "networks": lambda: [NETWORKS, b"::1-::2:5", *payloads("networks")],
    "roaring32": lambda: roaring(BitMap, 1 << 16),
    "roaring64": lambda: roaring(BitMap64, 1 << 32),
    "saved_words": lambda: payloads("words"),
    "segment_v1": lambda: [*segments(), *map(bytes.fromhex, DAMAGED_V1)],
    "segment_v2": segments,
    "sketches": lambda: payloads(*SKETCHES, "top-k"),
    "sql": sql,
    "wah": lambda: [struct.pack("<QII", 93, 0x8000_0002, 5)],
    "words": lambda: ["tia\n5tea\n7teal\n7té\n3日本\n-tea\n1team".encode()],
}
VALUE_WORDS = ["true", "null", "NaN", "-Infinity", "1e308", "9223372036854775808", "2024-02-29"]
VALUE_WORDS += ["T23:59:60", "+05:30", ".123456789"]
JSON_WORDS = [*VALUE_WORDS, '{"a":', '"":', "[[", "]}", "\\u0000", "\\ud83d", "\\ude00", "}\n{"]
WORDS = {
    "csv": lambda: [*VALUE_WORDS, '""', '","', "\r\n", "NA", "1,234.5", "31/12/99", "\ufeff"],
    "json": lambda: JSON_WORDS,
    "json_file": lambda: JSON_WORDS,
    "logs": lambda: ['\\"', "\\\\", ' "-"', " HTTP/2.0", "29/Feb/", " +2400]", "(?<a>", ".*)"],
    "networks": lambda: ["::ffff:", "255.255.255.255", "0.0.0.0", "/0", "/128", "/96", "ffff:"],
    "sql": sql_words,
}
