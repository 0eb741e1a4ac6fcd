"""Opens the explorer on any source."""

import os
from typing import Unpack

from ._database import Database, Source, connect
from ._explorer import Explorer, Serving
from ._index import Index, Options, builder


def explore(
    source: Source | Database,
    *,
    port: int = 0,
    open_browser: bool = True,
    statement_timeout: float | None = 300,
    **options: Unpack[Options],
) -> Explorer:
    """Shows a `Database`, or whatever `connect` takes, in the browser. `options` are for its data
    files. A script that ends with the explorer open waits for Ctrl-C, unless `open_browser` is off.
    """
    serving = Serving(port=port, open_browser=open_browser, statement_timeout=statement_timeout)
    if isinstance(source, Database | Index):
        if options:
            raise TypeError(f"the option {min(options)!r} is for a source that is not yet open")
        return source.explore(**serving)
    database = connect(source, **options)
    path = database.path
    if path and os.path.exists(path) and not os.path.isdir(path):
        # What is wrong with one data file is raised here, and not left to the page.
        database.sql("FROM t LIMIT 0")
        return Explorer(database._inner, path, None, **serving)
    return Explorer(database._inner, path, builder(options), **serving)
