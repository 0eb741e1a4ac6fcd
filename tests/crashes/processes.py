"""Starts processes whatever signals the test runner ignores, and waits for what they do."""

import os
import signal
import subprocess
import time

from command import ROOT

FATAL = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM]


def start_process(command, ignored=(), **options):
    def set_signals():
        for number in FATAL:
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    return subprocess.Popen(command, preexec_fn=set_signals, **options)


def with_faults(**faults):
    """The environment in which faults.c acts on those variables."""
    return os.environ | faults | {"LD_PRELOAD": str(ROOT / "target" / "faults.so")}


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
