"""Times queries whose files are not in the page cache."""

import os
import subprocess
from pathlib import Path

from measure import BITSIFT, milliseconds
from sql_data import connect
from sql_engines import fetch


def evict(folder: Path) -> None:
    """The system keeps pages that are not yet on the disk, or that a process has mapped."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def ours(indexes: Path, sql: str) -> float:
    """Of a whole process."""
    evict(indexes)
    command = [str(BITSIFT), "query", str(indexes), sql]
    return milliseconds(lambda: subprocess.run(command, capture_output=True, check=True))


def theirs(database: Path, sql: str) -> float:
    """Of opening the file and asking. No other connection may have it open."""
    evict(database.parent)
    opened = []
    opening = milliseconds(lambda: opened.append(connect(database)))
    with opened[0] as connection:
        return opening + milliseconds(lambda: fetch(connection, sql))
