"""Signals leave no draft, and Ctrl-C at the prompt cancels only the statement."""

import os
import pty
import select
import signal
import subprocess

import pytest
from command import BITSIFT, bitsift
from processes import FATAL, start_process, wait_until

WRITERS = {
    "query": ["query", "-", "FROM t", "-o", "out"],
    "index": ["index", "-", "-o", "out"],
    "build": ["build", "bitmap", "-o", "out"],
}


def start_writer(name, folder, ignored=()):
    command = ["prlimit", "--core=0", BITSIFT, *WRITERS[name]]
    writer = start_process(command, ignored, cwd=folder, stdin=subprocess.PIPE)
    writer.stdin.write(b"1\n2\n")
    writer.stdin.flush()
    wait_until(lambda: any(folder.iterdir()))
    return writer


@pytest.mark.parametrize("number", FATAL)
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("input_ends", [False, True])
def test_a_signal_leaves_nothing(tmp_path, name, number, input_ends):
    with start_writer(name, tmp_path) as writer:
        writer.send_signal(number)
        if input_ends:
            writer.stdin.close()
        status = writer.wait(60)
    assert status == (130 if (name, number) == ("index", signal.SIGINT) else -number)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", FATAL)
@pytest.mark.parametrize("name", WRITERS)
def test_an_ignored_signal_stays_ignored(tmp_path, name, number):
    with start_writer(name, tmp_path, [number]) as writer:
        writer.send_signal(number)
    assert writer.returncode == 0 and os.listdir(tmp_path) == ["out"]


class Terminal:
    def __init__(self, *arguments, history=""):
        self.screen, inner = pty.openpty()
        streams = {"stdin": inner, "stdout": inner, "stderr": inner}
        environment = os.environ | {"BITSIFT_HISTORY": str(history), "TERM": "xterm"}
        command = ["setsid", "--ctty", BITSIFT, "query", *arguments]
        self.process, self.unread = start_process(command, env=environment, **streams), b""
        os.close(inner)
        self.expect("bitsift> ")

    def type(self, text):
        os.write(self.screen, text.encode())

    def expect(self, text):
        while text.encode() not in self.unread:
            assert select.select([self.screen], [], [], 60)[0], self.unread[-300:]
            self.unread = self.unread[-200:] + os.read(self.screen, 1 << 16)
        self.unread = self.unread.partition(text.encode())[2]

    def cancel(self):
        self.type("\x03")
        self.expect("interrupted")
        self.expect("bitsift> ")

    def leave(self):
        self.type("\x04")
        assert self.process.wait(60) == 0
        os.close(self.screen)


@pytest.fixture
def index(tmp_path):
    rows = "".join(f"{n}\n" for n in range(1_000_000))
    bitsift("index", "-", "-o", tmp_path / "t.sift", input="n\n" + rows)
    return tmp_path / "t.sift"


def test_ctrl_c_cancels_the_statements_of_one_line(index):
    terminal = Terminal(index, "--all", history=(history := index.with_name("history")))
    for _ in range(2):
        # The result cannot end while nobody reads the screen.
        terminal.type("FROM t; DELETE FROM t;\r")
        terminal.expect("999")
        terminal.cancel()
    terminal.type("SELECT count(*) + 7 FROM t;\r")
    terminal.expect("1000007")
    terminal.expect("bitsift> ")
    terminal.leave()
    assert history.stat().st_mode & 0o777 == 0o600


def test_ctrl_c_ends_the_wait_for_another_writer(index):
    endless = "DELETE FROM t WHERE n = (SELECT max(a.n * b.n % 1000003) FROM t a, t b)"
    other = subprocess.Popen([BITSIFT, "query", index, endless, "--threads=1"])
    try:
        wait_until(lambda: any(index.glob(".bitsift-*.lock")))
        terminal = Terminal(index)
        terminal.type("DELETE FROM t;\r")
        terminal.expect("waiting")
        terminal.cancel()
        terminal.leave()
    finally:
        other.kill()
        other.wait()
    assert bitsift("count", index) == "1000000\n"


def test_a_statement_that_fails_midway_leaves_no_rows_in_the_file(index):
    terminal = Terminal(index, "-o", output := index.with_name("out.csv"))
    terminal.type("SELECT CAST(CASE WHEN n < 999999 THEN '1' ELSE 'x' END AS BIGINT) FROM t;\r")
    terminal.expect("error")
    terminal.expect("bitsift> ")
    terminal.type("SELECT max(n) AS m FROM t;\r")
    wait_until(lambda: any(it.stat().st_size for it in index.parent.glob(".bitsift-*")))
    terminal.expect("\n")
    terminal.expect("bitsift> ")
    terminal.leave()
    assert output.read_text() == "m\n999999\n"
