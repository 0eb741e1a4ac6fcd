"""Starts `bitsift serve` and PostgreSQL on loopback, for the benchmarks and the tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

import psycopg

HOST, USER, DATABASE = "127.0.0.1", "reader", "postgres"
PASSWORD = "correct-horse-battery"


def postgres_program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


class Listener:
    """A process that speaks the protocol."""

    process: "subprocess.Popen[str]"
    port: int
    password = PASSWORD

    @property
    def login(self) -> dict[str, Any]:
        """The keyword arguments of psycopg and psycopg2."""
        place = {"host": HOST, "port": self.port, "dbname": DATABASE}
        return place | {"user": USER, "password": self.password}

    @property
    def environment(self) -> dict[str, str]:
        """What leads psql, pgbench and node-postgres here, and nowhere else."""
        own = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        names = ["PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD"]
        return own | dict(zip(names, map(str, self.login.values()), strict=True))

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{USER}:{self.password}@{HOST}:{self.port}/{DATABASE}"

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        options.setdefault("autocommit", True)
        return psycopg.connect(**(self.login | options))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Server(Listener):
    """`bitsift serve` on a free port. With no `password`, it makes one."""

    def __init__(
        self, command: Path, source: Path, *options: str | Path, password: str | None = PASSWORD
    ) -> None:
        variables = {name: it for name, it in os.environ.items() if name != "BITSIFT_PASSWORD"}
        self.errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [command, "serve", source, "--port", "0", *options],
            env=variables | ({"BITSIFT_PASSWORD": password} if password else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        assert self.process.stdout
        self.greeting = self.process.stdout.readline()
        assert self.greeting.startswith(f"listening on {HOST}:"), self.log()
        self.port = int(self.greeting.rpartition(":")[2])
        self.password = password or self.process.stdout.readline().split("password: ")[1].strip()

    def log(self) -> str:
        """Its standard error so far."""
        self.errors.seek(0)
        return self.errors.read()

    def usage(self) -> dict[str, float]:
        """What it holds now. Mapped pages of an index are not its own, so they do not count."""
        own = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (own / "status").read_text().splitlines())
        return {
            "memory": int(status["RssAnon"].split()[0]) / 1024,
            "descriptors": len(os.listdir(own / "fd")),
            "threads": int(status["Threads"]),
            "mappings": len((own / "maps").read_text().splitlines()),
        }


class Postgres(Listener):
    """A cluster in `folder`, which is made if it is not there."""

    def __init__(self, folder: Path, **settings: str | int) -> None:
        # PostgreSQL does not run as root.
        owner = "postgres" if os.getuid() == 0 else None
        if not (folder / "PG_VERSION").exists():
            folder.mkdir(parents=True, exist_ok=True)
            if owner:
                shutil.chown(folder, owner)
            with tempfile.NamedTemporaryFile("w") as file:
                print(PASSWORD, file=file, flush=True)
                os.chmod(file.name, 0o644)
                make = [str(postgres_program("initdb")), str(folder), f"--username={USER}"]
                make += ["--auth=scram-sha-256", f"--pwfile={file.name}", "--no-sync"]
                make += ["--locale=C", "--encoding=UTF8"]
                subprocess.run(make, user=owner, cwd="/", check=True, stdout=subprocess.DEVNULL)
        with socket.create_server((HOST, 0)) as listener:
            self.port = listener.getsockname()[1]
        settings |= {"listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        settings |= {"timezone": "UTC"}
        start = [str(postgres_program("postgres")), "-D", str(folder)]
        start += [f"--{name}={value}" for name, value in settings.items()]
        with open(log := folder / "server.log", "w") as output:
            self.process = subprocess.Popen(start, user=owner, cwd="/", stderr=output, text=True)
        while "ready to accept connections" not in log.read_text():
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.02)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
