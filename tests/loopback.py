"""An HTTP server on loopback that answers, or fails, as a test tells it to."""

import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: dict

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # What tells where the body ends: "length", "chunks" or "close".
    framing: str = "length"
    # The connection breaks after so many bytes of the body, or falls silent if it `stalls`.
    cut: int | None = None
    stalls: bool = False


def part_of(body, request, headers):
    """`body`, or the range of it that `request` asks for."""
    etag = headers.get("ETag")
    if "range" not in request.headers or request.headers.get("if-range", etag) != etag:
        return Reply(body, headers=headers)
    first, last = request.headers["range"].removeprefix("bytes=").split("-")
    first, last = int(first), min(int(last or len(body)), len(body) - 1)
    headers = headers | {"Content-Range": f"bytes {first}-{last}/{len(body)}"}
    return Reply(body[first : last + 1], 206, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(request := Request(self.command, self.path, headers))
        if (reply := self.server.answer(request)) is None:
            self.close_connection = True
            return
        self.send_response(reply.status)
        framing = {
            "length": {"Content-Length": len(reply.body)},
            "chunks": {"Transfer-Encoding": "chunked"},
            "close": {"Connection": "close"},
        }
        for name, value in (framing[reply.framing] | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        body = reply.body
        if reply.framing == "chunks":
            body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        self.wfile.write(body[: reply.cut])
        if reply.stalls:
            self.server.ended.wait()
        if reply.cut is not None and reply.cut < len(body):
            self.close_connection = True

    do_HEAD = do_PUT = do_POST = do_GET

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`answer` makes a `Reply` of a `Request`, or `None` to hang up."""

    request_queue_size = 64

    def __init__(self, answer=None, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests, self.ended = answer, [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        """A client may hang up at any time."""

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()
