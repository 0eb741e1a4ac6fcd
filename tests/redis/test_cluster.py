"""Values that move between the nodes of a cluster."""

import subprocess
import threading

import pytest
import redis
from samples import fill, state
from servers import cluster_options, until


def test_no_replicated_item_is_lost(start):
    """Three primaries with replicas, resharded under writes and then failed over."""
    options = ["--cluster-node-timeout", "1000"]
    options += ["--repl-ping-replica-period", "1", "--cluster-replica-validity-factor", "0"]
    nodes = [start(*options, *cluster_options()) for _ in range(6)]
    addresses = [f"127.0.0.1:{node.port}" for node in nodes]

    def manage(*arguments):
        command = ["redis-cli", "--cluster", *arguments, "--cluster-yes"]
        subprocess.run(command, check=True, capture_output=True, timeout=60)

    def is_ready(node):
        info = node.client.info("replication")
        is_linked = info.get("master_link_status") == "up" or info["connected_slaves"] == 1
        return is_linked and node.is_cluster_up()

    def follow(node, *command):
        """Follows the cluster's redirections."""
        while True:
            try:
                return node.run(*command)
            except redis.exceptions.AskError as moved:
                node = next(it for it in nodes if it.port == moved.port)
                if not isinstance(moved, redis.exceptions.MovedError):
                    pipeline = node.client.pipeline(transaction=False).execute_command("ASKING")
                    reply = pipeline.execute_command(*command).execute(raise_on_error=False)[1]
                    if not isinstance(reply, Exception):
                        return reply

    manage("create", *addresses, "--cluster-replicas", "1")
    until(lambda: all(map(is_ready, nodes)))
    # Resharding takes the lowest slots of the first node.
    tags = [tag for tag in range(4000) if redis.crc.key_slot(str(tag).encode()) < 50][:8]
    tags += ["b", "c", "d"]
    written, stop = [], threading.Event()

    def write():
        while not stop.is_set():
            item, tag = len(written), tags[len(written) % len(tags)]
            follow(nodes[1], "BF.ADD", f"bf{{{tag}}}", item)
            follow(nodes[1], "CF.ADD", f"cf{{{tag}}}", item)
            follow(nodes[1], "R.SETBIT", f"r{{{tag}}}", item, 1)
            written.append((tag, item))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        until(lambda: len(written) > 100)
        source, target = (node.run(b"CLUSTER", "myid").decode() for node in nodes[:2])
        move = ["--cluster-from", source, "--cluster-to", target, "--cluster-slots", "50"]
        manage("reshard", addresses[0], *move)
        assert writer.is_alive()
    finally:
        stop.set()
        writer.join()
    assert nodes[1].client.exists(f"bf{{{tags[0]}}}")

    sent = nodes[1].client.info("replication")["master_repl_offset"]
    ports = [node.client.info("replication").get("master_port") for node in nodes]
    heir = nodes[ports.index(nodes[1].port)]
    until(lambda: heir.client.info("replication")["slave_repl_offset"] >= sent)
    nodes[1].kill()
    until(lambda: heir.client.info("replication")["role"] == "master")
    alive = [node for node in nodes if node is not nodes[1]]
    until(lambda: all(node.is_cluster_up() for node in alive))
    for tag, item in written:
        for command, key in [("BF.EXISTS", "bf"), ("CF.EXISTS", "cf"), ("R.GETBIT", "r")]:
            assert follow(heir, command, f"{key}{{{tag}}}", item) == 1


def migrate_atomically(start, **target_settings):
    """Starts to move a slot that has every type. Returns both nodes, and the values."""
    source, target = start(*cluster_options()), start(*cluster_options(), **target_settings)
    if source.client.info("server")["redis_version"].startswith("7.0."):
        pytest.skip("Redis 7.0 moves a slot only key by key")
    source.run("CLUSTER", "ADDSLOTSRANGE", 1, 16383)
    target.run("CLUSTER", "ADDSLOTSRANGE", 0, 0)
    bus_port = target.client.config_get("cluster-port")["cluster-port"]
    source.run("CLUSTER", "MEET", "127.0.0.1", target.port, bus_port)
    until(lambda: source.is_cluster_up() and target.is_cluster_up())

    fill(lambda name, key, *rest: source.run(name, "{slot}" + key, *rest), 0)
    source.run("BF.RESERVE", "{slot}large", 0.01, 2_000_000)
    source.client.pexpireat("{slot}r", 2**42)
    values, slot = state(source), redis.crc.key_slot(b"slot")
    if "valkey_version" in source.client.info("server"):
        node = target.run(b"CLUSTER", "myid")
        source.run("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", node)
    else:
        target.run("CLUSTER", "MIGRATION", "IMPORT", slot, slot)
    return source, target, values


@pytest.mark.parametrize("load", ["", "max-value-bytes 100000", "families roaring"])
def test_a_slot_moves_atomically_whatever_the_load_arguments(start, load):
    source, target, values = migrate_atomically(start, load=load.split())
    until(lambda: source.client.dbsize() == 0)
    assert state(target) == values and target.client.pexpiretime("{slot}r") == 2**42
