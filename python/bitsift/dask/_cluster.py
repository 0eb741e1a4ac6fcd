from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import distributed

from .._common import StrPath, anchored, paths

Options = TypeVar("Options", bound=Mapping[str, Any])
_started: list[Any] = []


def connect(client: Any) -> Any:
    """A local cluster is started once, listens on loopback, and ends with the program."""
    try:
        return client or distributed.default_client()
    except ValueError:
        _started.append(distributed.Client(host="127.0.0.1", dashboard_address=None))
        return _started[-1]


def gather(client: Any, futures: list[Any]) -> list[Any]:
    """After a failure or an interrupt, the tasks that have not started never do."""
    try:
        return list(client.gather(futures))
    except BaseException:
        client.cancel(futures)
        raise


def absolute(files: StrPath | Iterable[StrPath]) -> list[StrPath]:
    """Workers have other working directories."""
    if not (named := [anchored(file) for file in paths(files)]):
        raise ValueError("there is no file to read")
    return named


def portable(options: Options) -> Options:
    """With an absolute path for `tmp`."""
    tmp = options.get("tmp")
    return options if tmp is None else cast(Options, {**options, "tmp": Path(tmp).absolute()})
