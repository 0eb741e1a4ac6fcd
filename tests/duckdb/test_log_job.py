"""The daily job of docs/logs.md, run as it is written, beside a list of its requests."""

import gzip
import os
import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from random import Random

from command import BITSIFT, bitsift
from manual import blocks

FIRST_DAY, EVERY_DAY, ERASE = blocks("docs/logs.md", "sh")[-3:]
BLOCKLIST = ["10.1.0.0/16", "10.2.3.4", "2001:db8:1::/48"]
ADDRESSES = ["10.1.7.7", "10.2.3.4", "10.2.3.5", "2001:db8:1::9", "2001:db8:2::9"]
USERS = ["-", "ann.lee", "bo"]


def test_daily_job(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (tmp_path / "blocklist.txt").write_text("\n".join(BLOCKLIST))
    live, index, rng, kept = logs / "access.log", tmp_path / "requests.sift", Random(1), []

    def run(script):
        path = f"{BITSIFT.parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path}
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)

    def serve(days_ago):
        with live.open("a") as log:
            for _ in range(200):
                time = datetime.now(UTC) - timedelta(days_ago, rng.randrange(80_000))
                ip, user = rng.choice(ADDRESSES), rng.choice(USERS)
                log.write(f'{ip} - {user} [{time:%d/%b/%Y:%T %z}] "GET / HTTP/1.1" 200 5 "-" "x"\n')
                kept.extend([(ip, user)] * (days_ago < 30))

    def check():
        assert int(bitsift("count", index, "true")) == len(kept)
        networks = [ip_network(it) for it in BLOCKLIST]
        counts = Counter(ip for ip, _ in kept if any(ip_address(ip) in it for it in networks))
        rows = sorted(counts.items(), key=lambda it: (-it[1], it[0]))
        report = (tmp_path / "blocked.csv").read_text().splitlines()
        assert report[1:] == [f"{ip},{count}" for ip, count in rows]

    serve(40)
    run(FIRST_DAY)
    for number, days_ago in enumerate([31, 28, 1]):
        serve(days_ago + 1)
        (logs / f"access.log.{number}.gz").write_bytes(gzip.compress(live.read_bytes()))
        live.write_text("")
        serve(days_ago)
        for _ in range(2):
            run(EVERY_DAY)
            check()

    def is_stored(text):
        return any(text in file.read_bytes() for file in index.iterdir())

    assert is_stored(b"ann.lee")
    run(ERASE)
    kept[:] = [it for it in kept if it[1] != "ann.lee"]
    run(EVERY_DAY)
    check()
    assert not is_stored(b"ann.lee")
