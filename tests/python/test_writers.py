"""Saving takes turns with the command's writers, and the command leaves ignored signals alone."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import bitsift
import pytest


def start_adding(**options):
    """The command, once it holds the lock of `s.bits` and has begun its draft."""
    bitsift.Bitmap([1]).save("s.bits")
    command = [sys.executable, "-m", "bitsift", "add", "s.bits"]
    writer = subprocess.Popen(command, stdin=subprocess.PIPE, **options)
    while len(list(Path().glob(".bitsift-*"))) < 2:
        assert writer.poll() is None
        time.sleep(0.002)
    return writer


@pytest.mark.parametrize(
    "replace",
    [
        lambda: bitsift.Bitmap([2]).save("s.bits", force=True),
        lambda: bitsift.uniq("/dev/null", output="s.bits", force=True),
    ],
)
def test_a_replacement_waits_until_a_signal_and_clears_what_a_crash_left(replace):
    with start_adding() as writer:
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                replace()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, before)
            writer.kill()
    assert list(bitsift.Bitmap.load("s.bits")) == [1]
    replace()
    assert list(Path().iterdir()) == [Path("s.bits")]


def test_an_ignored_ctrl_c_stays_ignored():
    with start_adding(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN)) as writer:
        writer.send_signal(signal.SIGINT)
        writer.stdin.write(b"2\n")
    assert list(bitsift.Bitmap.load("s.bits")) == [1, 2]
