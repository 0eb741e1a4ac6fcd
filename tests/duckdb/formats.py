"""What the tests of file formats share."""

import csv
import io
import resource
import subprocess

from command import BITSIFT

MIB = 1 << 20


def run(*arguments, input=b"", cap=None):
    """Its output, its messages and its status. `cap` limits its data, in bytes."""

    def limit():
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    command = [BITSIFT, *arguments]
    done = subprocess.run(command, input=input, capture_output=True, preexec_fn=limit, timeout=60)
    assert b"panicked" not in done.stderr, done.stderr
    return done.stdout.decode(errors="replace"), done.stderr.decode(), done.returncode


def printed(*arguments, **options):
    output, messages, status = run(*arguments, **options)
    assert status == 0, messages
    return output


def refusal(*arguments, **options):
    _, messages, status = run(*arguments, **options)
    assert status in (1, 2), messages
    return messages


def rows(source, *options, sql="FROM t", input=b""):
    """With the header."""
    return list(csv.reader(io.StringIO(printed("query", source, sql, *options, input=input), "")))


def types(source, *options):
    return [row[1] for row in rows(source, *options, sql="DESCRIBE t")[1:]]
