"""The redis suite: the module's commands against the same server's own, and its slowest batches."""

import argparse
import random
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import redis
import redis_batches
from measure import ROOT, side_by_side
from report import Report

MODULE = ROOT / "target" / "release" / "libbitsift_redis.so"
SERVERS = ROOT / "target" / "servers"
ITEM = "a random number"
ITEMS = 10_000_000
BATCH = 100


def run(report: Report, options: argparse.Namespace) -> None:
    random.seed(options.seed)
    subprocess.run([ROOT / "scripts" / "install-servers"], check=True)
    subprocess.run(
        ["cargo", "build", "-q", "--release", "-p", "bitsift-redis"], cwd=ROOT, check=True
    )
    programs: list[str | Path] = [SERVERS / "redis/bin/redis-server"]
    if not options.quick:
        programs += ["redis-server", SERVERS / "valkey/bin/valkey-server"]
    for program in programs:
        with serving(program) as port:
            measure(report, port, 100_000 if options.quick else 400_000)
    for layout in [] if options.quick else ["bitsift", "redisbloom"]:
        with serving(programs[0], "layout", layout) as port:
            redis_batches.measure(report, redis.Redis("127.0.0.1", port, protocol=2), layout)


@contextmanager
def serving(program: str | Path, *load: str) -> Iterator[int]:
    """The port of a new server with the module."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command += ["--logfile", "log", "--loadmodule", MODULE, *load]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder) as it:
        try:
            time.sleep(0.5)
            yield port
        finally:
            it.kill()


def measure(report: Report, port: int, requests: int) -> None:
    client: Any = redis.Redis("127.0.0.1", port, protocol=2)
    info = client.info("server")
    version = info.get("valkey_version", info["redis_version"])
    report.heading({info.get("server_name", "redis"): version})

    def nanoseconds(*command: str, count: int = requests) -> float:
        """For one call, of many in one pipeline."""
        template = b"*%d\r\n" % len(command) + b"".join(map(argument, command))
        numbers = [b"%d" % (random.random() * ITEMS) for _ in range(count * command.count(ITEM))]
        payload = template * count % tuple(it for text in numbers for it in (len(text), text))
        # By hand, since redis-cli reads replies more slowly than the server writes them.
        with socket.create_connection(("127.0.0.1", port)) as connection:
            sender = threading.Thread(target=connection.sendall, args=[payload + b"QUIT\r\n"])
            start = time.perf_counter()
            sender.start()
            while replies := connection.recv(1 << 20):
                assert b"-" not in replies, "the server sent an error"
            return (time.perf_counter() - start) * 1e9 / count

    client.execute_command("BF.RESERVE", "bf", 0.01, ITEMS)
    client.setbit("bits", ITEMS, 1)
    cases = [
        (["BF.ADD", "bf", ITEM], ["SETBIT", "bits", ITEM, "1"]),
        (["R.SETBIT", "r", ITEM, "1"], ["SETBIT", "bits", ITEM, "1"]),
        (["BF.EXISTS", "bf", ITEM], ["GETBIT", "bits", ITEM]),
    ]
    for ours, theirs in cases:
        own, other = side_by_side(partial(nanoseconds, *ours), partial(nanoseconds, *theirs), 5)
        report.row(ours[0], theirs[0], own, other, "ns")
    batch = nanoseconds("BF.MEXISTS", "bf", *[ITEM] * BATCH, count=requests // 50) / BATCH
    report.row(f"BF.MEXISTS of {BATCH}, an item", "BF.EXISTS", batch, own, "ns")

    members = client.execute_command("R.BITCOUNT", "r")
    sizes = {key: client.memory_usage(key) for key in ("bf", "r", "bits")}
    report.row(
        "bytes an item: R.SETBIT", "SETBIT", sizes["r"] / members, sizes["bits"] / members, "B"
    )
    report.note(f"bytes an item of the Bloom filter's capacity, at 1%: {sizes['bf'] / ITEMS:.2f}")


def argument(word: str) -> bytes:
    return b"$%d\r\n%s\r\n" if word == ITEM else b"$%d\r\n%s\r\n" % (len(word), word.encode())
