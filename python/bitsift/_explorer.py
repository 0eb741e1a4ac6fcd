"""A running explorer, as a script or a notebook sees it."""

import atexit
import os
import sys
import threading
import warnings
from contextlib import suppress
from datetime import timedelta
from typing import Self, TypedDict

from . import _native
from ._common import Notice, StrPath


class Serving(TypedDict, total=False):
    """The options of `bitsift explore`."""

    port: int
    open_browser: bool
    statement_timeout: float | None


def _is_interactive() -> bool:
    """At Python's prompt, or in IPython, which sets that prompt too."""
    return hasattr(sys, "ps1") or bool(sys.flags.interactive)


class Explorer:
    """Charts of every column, served to this machine's browser until it is closed.

    What it shows of itself leaves out the token, since a notebook saves that for others to read."""

    def __init__(
        self,
        tables: _native.Database | _native.Index,
        source: StrPath | None,
        reader: _native.Builder | None,
        *,
        port: int = 0,
        open_browser: bool = True,
        statement_timeout: float | None = 300,
    ) -> None:
        if not 0 <= port < 1 << 16:
            raise ValueError("a port is a number from 0 to 65535")
        if statement_timeout and statement_timeout < 0:
            raise ValueError("statement_timeout is a number of seconds, or 0 for no limit")
        limit = timedelta(seconds=statement_timeout) if statement_timeout else None
        self._inner = _native.Explorer(tables, source, reader, port, limit)
        self._closed, self._process = threading.Event(), os.getpid()
        self._outlasts_script = open_browser and not _is_interactive()
        atexit.register(self._at_exit)
        if open_browser:
            self.open()

    @property
    def url(self) -> str:
        """The page's address, with the token. Whoever has it can read the tables."""
        return self._inner.url

    @property
    def closed(self) -> bool:
        """It is so in a forked child too, which has no part in its parent's explorer."""
        return self._closed.is_set() or os.getpid() != self._process

    def open(self) -> None:
        """Shows the page in the browser."""
        if self.closed:
            raise _native.Error("this explorer is closed")
        if not self._inner.open_browser():
            warnings.warn("no browser could be started; open the explorer's url in one", Notice, 2)

    def wait(self) -> None:
        """Serves until Ctrl-C, or until another thread closes it. A script prints the address."""
        if self.closed:
            return
        with suppress(KeyboardInterrupt):
            if not _is_interactive():
                # One write, so that Ctrl-C cannot cut it short.
                sys.stderr.write(f"{self.url}\nCtrl-C ends the explorer.\n")
                sys.stderr.flush()
            self._closed.wait()
        self.close()

    def close(self) -> None:
        """Cancels what the page is asking, and frees the port."""
        if not self.closed:
            self._inner.close()
            self._closed.set()
            atexit.unregister(self._at_exit)

    def _at_exit(self) -> None:
        has_failed = hasattr(sys, "last_value")
        if self._outlasts_script and not has_failed:
            self.wait()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self.closed:
            return "<Explorer: closed>"
        return f"<Explorer at {self._inner.address}: .url has the page's address>"

    def _repr_html_(self) -> str:
        if self.closed:
            return "<p>The explorer is closed.</p>"
        link = f'<a href="{self._inner.one_time_link()}" target="_blank" rel="noreferrer">'
        return (
            f"<p>{link}Open the explorer</a> at {self._inner.address}. This link works once, "
            "within two minutes; <code>.url</code> has the lasting address.</p>"
        )
