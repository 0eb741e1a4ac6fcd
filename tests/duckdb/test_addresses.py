"""Addresses in SQL, against Python's ipaddress."""

import ipaddress
import random
import subprocess

import pytest
from command import BITSIFT, bitsift
from oracle import SEED, our_rows

NO_ADDRESSES = ["-", "example.com", "010.0.0.1", "10.0.0", "10.0.0.256", "1-2", "::g", "é"]
EDGES = ["0.0.0.0/0", "::/0", "255.255.255.255/32", "::ffff:10.0.0.0/104", "10.1.2.3/8"]


def network(text):
    """What a text stands for, or None. What is IPv4-mapped is IPv4."""
    try:
        found = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    if mapped := found.version == 6 and found.network_address.ipv4_mapped:
        return ipaddress.ip_network((mapped, found.prefixlen - 96))
    return found


def is_within(inner, outer):
    inner, outer = network(inner), network(outer)
    return bool(inner and outer) and inner.version == outer.version and inner.subnet_of(outer)


def draw_address(rng):
    v4 = ipaddress.IPv4Address(rng.choice([0, 10 << 24, 2**32 - 512]) + rng.getrandbits(9))
    v6 = ipaddress.IPv6Address(rng.choice([0x20010DB8 << 96, 2**128 - 512]) + rng.getrandbits(9))
    return rng.choice([str(v4), str(v4), f"::ffff:{v4}", str(v6), v6.exploded.upper()])


def draw_network(rng):
    address = draw_address(rng)
    return f"{address}/{(128 if ':' in address else 32) - rng.randrange(9)}"


def run(*arguments):
    return subprocess.run([BITSIFT, *arguments], capture_output=True, text=True)


@pytest.fixture
def log(tmp_path):
    """Its texts, and their index of two segments."""
    rng = random.Random(SEED)
    texts = [draw_address(rng) for _ in range(1500)] + NO_ADDRESSES + [None] * 5
    rng.shuffle(texts)
    lines = [f"{n},{text or ''}\n" for n, text in enumerate(texts)]
    bitsift("index", "-", "-o", index := tmp_path / "t.sift", input="n,ip\n" + "".join(lines[:900]))
    bitsift("append", index, "-", input="n,ip\n" + "".join(lines[900:]))
    return texts, index


def assert_condition(log, condition, holds):
    texts, index = log
    truths = [text and str(holds(text)).lower() for text in texts]
    assert our_rows(index, f"SELECT {condition} FROM t ORDER BY n") == [[it] for it in truths]
    for prefix, truth in [("", "true"), ("NOT", "false")]:
        count = bitsift("count", index, f"{prefix} ({condition})")
        assert int(count) == truths.count(truth), condition


def test_operators(log):
    rng = random.Random(SEED)
    for outer in EDGES + [draw_network(rng) for _ in range(6)]:
        for form in ["ip <<= '{}'", "'{}'>>=ip", "ip::INET <<= '{}'::inet", "ip <<= INET '{}'"]:
            assert_condition(log, form.format(outer), lambda it, outer=outer: is_within(it, outer))


def test_networks_on_both_sides(tmp_path):
    rng = random.Random(SEED)
    texts = EDGES + NO_ADDRESSES + [f(rng) for f in (draw_network, draw_address) for _ in range(30)]
    (source := tmp_path / "t.csv").write_text("a\n" + "\n".join(texts))
    within = [(a, b) for a in texts for b in texts if is_within(a, b)]
    strictly = [(a, b) for a, b in within if network(a) != network(b)]
    for condition, pairs in [
        ("x.a <<= y.a", within),
        ("y.a >>= x.a", within),
        ("x.a << y.a", strictly),
        ("y.a >> x.a", strictly),
    ]:
        found = our_rows(source, f"SELECT x.a, y.a FROM t x JOIN t y ON {condition}")
        assert sorted(map(tuple, found)) == sorted(pairs), condition


def test_saved_networks_in_queries_and_deletes(log, tmp_path):
    (texts, index), rng, saved = log, random.Random(SEED + 1), tmp_path / "drop.nets"
    listed = [draw_network(rng) for _ in range(12)]
    bitsift("build", "networks", "-o", saved, input="\n".join(listed))

    def is_listed(text):
        return any(is_within(text, it) for it in listed)

    assert_condition(log, f"ip IN (FROM '{saved}')", is_listed)
    assert_condition(log, f"ip NOT IN (FROM '{saved}')", lambda it: not is_listed(it))
    assert "not a bigint" in run("count", index, f"n IN (FROM '{saved}')").stderr
    bitsift("query", index, f"DELETE FROM t WHERE ip IN (FROM '{saved}') OR ip <<= '10.0.1.0/24'")
    kept = [[it] for it in texts if not (it and (is_listed(it) or is_within(it, "10.0.1.0/24")))]
    assert 0 < len(kept) < len(texts)
    assert our_rows(index, "SELECT ip FROM t ORDER BY n") == kept
    saved.write_bytes(saved.read_bytes()[:-1])
    assert "damaged" in run("count", index, f"ip IN (FROM '{saved}')").stderr


def test_spellings_and_shifts(log):
    for expression, value in [
        ("'10.0.0.1:443' <<= '10.0.0.0/255.0.0.0'", "true"),
        ("'[fe80::1%eth0]' <<= 'fe80::/10'", "true"),
        ("'10.0.0.7' <<= '10.0.0.3 - 10.0.0.7'", "true"),
        ("'10.0.0.8' <<= '10.0.0.3 - 10.0.0.7'", "false"),
        ("'10.0.0.1' <<= NULL", None),
        ("'10.0.0.1' <<= '10.0.0.0/8' = true AND 1 << 3 = 8 AND 8 >> 1 >= 4", "true"),
    ]:
        assert our_rows(log[1], f"SELECT {expression}") == [[value]], expression


def test_slips_are_told(log, tmp_path):
    (listed := tmp_path / "drop.txt").write_text("; a list\n192.0.2.1\n10.0.0.0/8 ; SBL1\n")
    (table := tmp_path / "drop.csv").write_text("cidr\n10.0.0.0/8\n")
    for keys in [f"FROM '{listed}'", "'192.0.2.1', '10.0.0.0/8'", f"FROM '{table}'"]:
        told = run("count", log[1], f"ip IN ({keys})").stderr
        assert told.count("<<= '10.0.0.0/8'") == 1 and "build networks" in told, keys
    assert run("count", log[1], "ip IN ('192.0.2.1', '1/2', '2025-01-01')").stderr == ""
    for condition, problem in [
        ("ip <<= '10.0.0.0/33'", "no network"),
        ("ip <<= '010.0.0.0/8'", "zeros"),
        ("n <<= '10.0.0.0/8'", "not a bigint"),
    ]:
        done = run("count", log[1], condition)
        assert done.returncode != 0 and problem in done.stderr
    listed.write_text("192.000.002.010\n")
    done = run("build", "networks", listed, "-o", tmp_path / "padded.nets")
    assert done.returncode != 0 and "leading zeros" in done.stderr
