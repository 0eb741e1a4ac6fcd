"""A client of the bare protocol, for what no driver would send or show."""

import base64
import hashlib
import hmac
import socket
import struct
import time

from serve_processes import DATABASE, HOST, USER

TEXT, BINARY = 0, 1
VERSION = 3 << 16
# Only a test that fails waits so long.
PATIENCE = 30


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the wait has timed out"
        time.sleep(0.02)
    return result


def message(kind, *parts):
    """A `str` among the parts ends with a zero byte."""
    body = b"".join(it.encode() + b"\0" if isinstance(it, str) else it for it in parts)
    return kind.encode() + struct.pack("!i", len(body) + 4) + body


def counted(code, values):
    return struct.pack(f"!H{len(values)}{code}", len(values), *values)


def startup(version=VERSION, **settings):
    pairs = ({"user": USER, "database": DATABASE} | settings).items()
    return message("", struct.pack("!i", version), *(it for pair in pairs for it in pair), "")


def query(sql):
    return message("Q", sql)


def parse(sql, name="", types=()):
    return message("P", name, sql, counted("I", types))


def bind(*values, statement="", portal="", formats=(), results=()):
    sized = [struct.pack("!i", -1 if it is None else len(it)) + (it or b"") for it in values]
    parameters = [counted("h", formats), struct.pack("!H", len(values)), *sized]
    return message("B", portal, statement, *parameters, counted("h", results))


def describe(kind, name=""):
    return message("D", kind.encode(), name)


def execute(portal="", rows=0):
    return message("E", portal, struct.pack("!i", rows))


def close(kind, name=""):
    return message("C", kind.encode(), name)


SYNC, FLUSH, TERMINATE = message("S"), message("H"), message("X")


def values_of(body):
    values, at = [], 2
    for _ in range(int.from_bytes(body[:2])):
        size, at = int.from_bytes(body[at : at + 4], signed=True), at + 4
        values.append(None if size < 0 else body[at : at + size])
        at += max(size, 0)
    assert at == len(body)
    return values


def columns_of(body):
    """Each one's name, type, size and format."""
    columns, rest = [], body[2:]
    for _ in range(int.from_bytes(body[:2])):
        name, _, rest = rest.partition(b"\0")
        _, _, oid, size, _, form = struct.unpack_from("!IhIhih", rest)
        columns.append((name.decode(), oid, size, form))
        rest = rest[18:]
    assert not rest
    return columns


class Wire:
    """A connection that has sent nothing yet."""

    def __init__(self, server):
        self.server, self.settings, self.error = server, {}, None
        self.socket = socket.create_connection((HOST, server.port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def read(self):
        """A message's letter, and what two servers must agree on in it. None at the end."""
        try:
            if not (head := self.input.read(5)):
                return None
            kind, body = chr(head[0]), self.input.read(int.from_bytes(head[1:]) - 4)
        except ConnectionResetError:
            return None
        match kind:
            case "D":
                return kind, values_of(body)
            case "T":
                return kind, columns_of(body)
            case "t":
                return kind, [oid for (oid,) in struct.iter_unpack("!I", body[2:])]
            case "E" | "N":
                self.error = {chr(it[0]): it[1:].decode() for it in body.split(b"\0") if it}
                assert self.error["S"] and self.error["M"]
                return kind, self.error["C"]
            case "S":
                name, value, _ = body.decode().split("\0")
                self.settings[name] = value
            case "K":
                self.key = body
            case "C" | "Z":
                return kind, body.rstrip(b"\0").decode()
        return kind, body

    def replies(self, last="Z"):
        """Up to a message of that kind or the end, without notices and reports of settings."""
        found = []
        while reply := self.read():
            found += [reply] * (reply[0] not in "NS")
            if reply[0] == last:
                break
        return found

    def rest(self):
        return self.replies(last=None)

    def ask(self, *messages):
        self.send(*messages)
        return self.replies()

    def rows(self, *messages):
        replies = self.ask(*messages)
        assert replies[-1][0] == "Z" and "E" not in dict(replies), self.error
        return [values for kind, values in replies if kind == "D"]

    def offer(self, first=None):
        """Starts SCRAM, and returns the part of the exchange that the proof signs."""
        self.send(first or startup())
        kind, mechanisms = self.read()
        assert kind == "R" and b"SCRAM-SHA-256\0" in mechanisms, self.error
        own = b"n=,r=abcdefghijklmnopqrstuvwx"
        self.send(message("p", "SCRAM-SHA-256", struct.pack("!i", len(own) + 3), b"n,," + own))
        return own, self.read()[1][4:]

    def proof(self, own, challenge):
        """The client's last message, and the signature that the server must answer with."""
        fields = dict(it.split(b"=", 1) for it in challenge.split(b","))
        salt, rounds = base64.b64decode(fields[b"s"]), int(fields[b"i"])
        assert rounds >= 4096 and len(salt) >= 16
        salted = hashlib.pbkdf2_hmac("sha256", self.server.password.encode(), salt, rounds)
        final = b"c=biws,r=" + fields[b"r"]
        signed = b",".join([own, challenge, final])
        key = hmac.digest(salted, b"Client Key", "sha256")
        mask = hmac.digest(hashlib.sha256(key).digest(), signed, "sha256")
        proof = base64.b64encode(bytes(a ^ b for a, b in zip(key, mask, strict=True)))
        signature = hmac.digest(hmac.digest(salted, b"Server Key", "sha256"), signed, "sha256")
        return message("p", final + b",p=" + proof), b"v=" + base64.b64encode(signature)

    def log_in(self, **settings):
        proof, signature = self.proof(*self.offer(startup(**settings)))
        replies = self.ask(proof)
        assert replies[0][1][4:] == signature and replies[-1] == ("Z", "I"), self.error
        return self


def transcript(server, *messages):
    """All that a new connection is told in answer to the messages."""
    with Wire(server).log_in() as wire:
        wire.send(*messages, TERMINATE)
        return wire.rest()


def is_alive(server):
    with Wire(server).log_in() as wire:
        return wire.rows(query("SELECT count(*) FROM events")) == [[b"10000"]]
