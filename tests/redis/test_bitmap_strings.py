"""Bitmap strings go both ways between bitsift and the server."""

import random

from command import bitsift

rng = random.Random(1)
MEMBERS = sorted({0, 7, 8, 65_535, 65_536, *range(70_000, 71_000), *rng.sample(range(10**7), 500)})


def lines(members):
    return "".join(f"{member}\n" for member in members)


def set_bits(server, key, members):
    pipeline = server.pipeline()
    for member in members:
        pipeline.setbit(key, member, 1)
    pipeline.execute()


def test_the_server_reads_our_string(server, tmp_path):
    path = tmp_path / "bits"
    bitsift("build", "bitmap", "-o", path, "--format", "redis", input=lines(MEMBERS))
    server.set("ours", path.read_bytes())
    set_bits(server, "theirs", MEMBERS)
    assert server.bitcount("ours") == len(MEMBERS)
    assert server.get("ours") == server.get("theirs")


def test_we_read_and_change_the_servers_string(server, tmp_path):
    path = tmp_path / "bits"
    set_bits(server, "theirs", MEMBERS)
    path.write_bytes(server.get("theirs"))
    assert bitsift("list", path, "--from", "redis") == lines(MEMBERS)

    bitsift("add", path, "--from", "redis", input=lines([3, 20_000_001]))
    set_bits(server, "theirs", [3, 20_000_001])
    assert path.read_bytes() == server.get("theirs")
