"""Starts `bitsift explore`, and speaks HTTP to it."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from command import BITSIFT

# It would run for hours on the table `events`.
ENDLESS = "SELECT count(*) FROM events a, events b, events c WHERE (a.id * b.id + c.id) % 7 = 3"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body)

    def refusal(self, status):
        assert self.status == status, self.body
        assert list(self.json()) == ["error"]
        return self.json()["error"]


class Explorer:
    def __init__(self, *arguments, opens=False, stdin=subprocess.DEVNULL, env=None):
        self.errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [BITSIFT, "explore", *arguments, *([] if opens else ["--no-open"])],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=env,
            text=True,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:"), self.log()
        parts = urlsplit(self.url)
        self.port, self.origin = parts.port, f"http://{parts.netloc}"
        [self.token] = parse_qs(parts.query)["token"]

    def send(self, method, path, body=None, headers=None):
        """A connection on which the request is under way. A header that is `None` is left out."""
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
        return connection

    def request(self, *request, **named):
        with closing(self.send(*request, **named)) as connection:
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def query(self, *statements, rows=1000):
        reply = self.request("POST", "/api/query", {"statements": statements, "rows": rows})
        assert reply.status == 200, reply.body
        return reply.json()["results"]

    def rows(self, sql):
        [result] = self.query(sql)
        assert "error" not in result, result
        return result["rows"]

    def begin(self, sql):
        return self.send("POST", "/api/query", {"statements": [sql], "rows": 1})

    def export(self, sql, format, name="rows"):
        return self.request("POST", "/api/export", {"sql": sql, "format": format, "name": name})

    def download(self, *export):
        made = self.export(*export)
        assert made.status == 200, made.body
        reply = self.get(made.json()["url"], {"Authorization": None})
        assert reply.status == 200, reply.body
        return reply

    def is_working(self):
        """Whether some thread runs at most of a few looks."""
        return sum(time.sleep(0.01) or self.has_running_thread() for _ in range(10)) > 7

    def has_running_thread(self):
        for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(OSError):
                if (thread / "stat").read_text().rpartition(") ")[2].startswith("R"):
                    return True
        return False

    def files_in(self, folder):
        """Those that it has open, with or without a name."""
        files = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with suppress(OSError):
                files.append(os.readlink(link))
        return [it for it in files if it.startswith(f"{folder}/")]

    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
