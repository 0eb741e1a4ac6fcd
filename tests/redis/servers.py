"""Starts servers with the module, on loopback."""

import os
import socket
import subprocess
import time
from pathlib import Path

import redis

ROOT = Path(__file__).resolve().parents[2]
MODULE = ROOT / "target" / "debug" / "libbitsift_redis.so"
PROGRAMS = {
    "redis-7": "redis-server",
    "redis-8": ROOT / "target" / "servers" / "redis" / "bin" / "redis-server",
    "valkey-9": ROOT / "target" / "servers" / "valkey" / "bin" / "valkey-server",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def cluster_options():
    return ["--cluster-enabled", "yes", "--cluster-port", str(free_port())]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except (redis.ConnectionError, redis.BusyLoadingError):
            pass
        assert time.monotonic() < deadline, "the wait has timed out"
        time.sleep(0.02)


class Server:
    def __init__(self, program, folder, *options, load=()):
        os.makedirs(folder)
        self.port, self.folder = free_port(), folder
        self.command = [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.command += ["--logfile", "log", "--repl-diskless-sync-delay", "0", *options]
        self.command += ["--loadmodule", MODULE, *load]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, cwd=self.folder)
        self.client = self.connect()
        self.run = self.client.execute_command
        until(lambda: self.process.poll() is not None or self.client.ping())
        assert self.process.poll() is None, self.log()

    def connect(self, protocol=2, **options):
        return redis.Redis("127.0.0.1", self.port, protocol=protocol, retry=None, **options)

    def commands(self):
        """The names of the module's commands."""
        return {it.decode() for it in self.run(b"COMMAND", "list", "filterby", "module", "bitsift")}

    def is_cluster_up(self):
        return b"cluster_state:ok" in self.run(b"CLUSTER", "info")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()
