"""A value of every type."""

import struct

KEYS = ["bf", "cf", "cms", "topk", "r", "r64", "sug"]


def fill(run, first, count=400):
    """Returns every reply."""
    if not run("EXISTS", "cms"):
        run("CMS.INITBYDIM", "cms", 50, 3)
        run("TOPK.RESERVE", "topk", 5)
        run("CF.RESERVE", "cf", 20)
    items = [n * n % 1009 for n in range(first, first + count)]
    return [
        run("BF.MADD", "bf", *items),
        run("CF.INSERT", "cf", "ITEMS", *items),
        run("CF.DEL", "cf", items[0]),
        run("CMS.INCRBY", "cms", *items),
        run("TOPK.ADD", "topk", *items),
        run("R.APPENDINTARRAY", "r", *items),
        run("R64.APPENDINTARRAY", "r64", *(item << 30 for item in items)),
        run("FT.SUGADD", "sug", f"Word{first}", first, "PAYLOAD", "p"),
    ]


def state(server):
    return {key: server.client.dump(key) for key in server.client.scan_iter()}


def stored_bytes(dump):
    """Joins the strings of a `DUMP` that is uncompressed and under 16 KiB."""
    joined, rest = b"", dump[10:]
    while rest[0] == 5:
        start, length = (3, int.from_bytes(rest[1:3]) & 0x3FFF) if rest[1] >= 64 else (2, rest[1])
        joined, rest = joined + rest[start : start + length], rest[start + length :]
    return joined


def crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ 0x95AC9329AC4BC9B5 * (crc & 1)
    return crc


CRCS = [crc_of_byte(byte) for byte in range(256)]


def with_crc64(payload):
    crc = 0
    for byte in payload:
        crc = crc >> 8 ^ CRCS[crc & 255 ^ byte]
    return payload + struct.pack("<Q", crc)
