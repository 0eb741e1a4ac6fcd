"""SeaweedFS as an S3 server on loopback, which checks signatures."""

import hashlib
import hmac
import http.client
import json
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from urllib.parse import quote, urlencode

from command import ROOT
from loopback import Reply

PROGRAM = ROOT / "target" / "servers" / "seaweedfs" / "bin" / "weed"
# Every secret of these tests has this word, so one search finds any leak.
SECRET = "hush"
KEY_ID, KEY = f"AKIA{SECRET}", f"key/{SECRET}+1"
IDENTITIES = [
    {
        "name": "owner",
        "credentials": [{"accessKey": KEY_ID, "secretKey": KEY}],
        "actions": ["Admin", "Read", "List", "Write"],
    },
    {
        "name": "reader",
        "credentials": [{"accessKey": "reader", "secretKey": KEY}],
        "actions": ["Read"],
    },
    {"name": "anonymous", "actions": ["Read:public", "List:public"]},
]


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


class Seaweed:
    def __init__(self, folder):
        (folder / "s3.json").write_text(json.dumps({"identities": IDENTITIES}))
        parts = ["s3", "master", "volume", "filer"]
        names = [f"{part}.port{kind}" for part in parts for kind in ["", ".grpc"]]
        options = dict(zip(names, free_ports(len(names)), strict=True))
        self.host = f"127.0.0.1:{options['s3.port']}"
        self.url = f"http://{self.host}"
        options |= {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 64,
            "volume.minFreeSpace": 0,
            "dir": folder,
            "s3": "true",
            "s3.config": "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": "s3.sock",
            "filer.localSocket": "filer.sock",
        }
        command = [PROGRAM, "server", *(f"-{name}={value}" for name, value in options.items())]
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env={"HOME": folder, "TMPDIR": folder}, stdout=log, stderr=log
            )

    def wait_until_ready(self):
        deadline = time.monotonic() + 90
        for path in ["private", "public", "private/ready"]:
            while True:
                try:
                    if self.request("PUT", path, b"1" * ("/" in path)).status in (200, 409):
                        break
                except OSError:
                    pass
                is_waiting = self.process.poll() is None and time.monotonic() < deadline
                assert is_waiting, self.log.read_text()
                time.sleep(0.1)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def signed(self, method, path):
        """The target of a request, with version 4 of the signature in its query string."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope, path = f"{now[:8]}/us-east-1/s3/aws4_request", quote(f"/{path}")
        query = urlencode(
            {
                "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
                "X-Amz-Credential": f"{KEY_ID}/{scope}",
                "X-Amz-Date": now,
                "X-Amz-Expires": 600,
                "X-Amz-SignedHeaders": "host",
            }
        )
        request = f"{method}\n{path}\n{query}\nhost:{self.host}\n\nhost\nUNSIGNED-PAYLOAD"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = f"AWS4{KEY}".encode()
        for part in [*scope.split("/"), text]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        return f"{path}?{query}&X-Amz-Signature={signature.hex()}"

    def send(self, method, target, body=None, headers=None):
        with closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, target, body, headers or {})
            answer = connection.getresponse()
            kept = ["Content-Length", "Content-Range", "ETag", "Last-Modified"]
            headers = {name: answer.headers[name] for name in kept if name in answer.headers}
            return Reply(answer.read(), answer.status, headers)

    def request(self, method, path, body=None):
        return self.send(method, self.signed(method, path), body)

    def forward(self, request):
        """What a proxy calls."""
        return self.send(request.method, request.target, headers=request.headers)

    def put(self, folder, files):
        """Stores `files`, a dict from names to texts or bytes, in `folder`, and returns its URL."""
        for name, body in files.items():
            body = body.encode() if isinstance(body, str) else body
            # Soon after its start, its parts may connect to one another anew.
            for _ in range(5):
                if (reply := self.request("PUT", f"{folder}/{name}", body)).status != 500:
                    break
            assert reply.status == 200, reply
        return f"s3://{folder}"
