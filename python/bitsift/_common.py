"""What the package's classes and functions share."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, Self, SupportsIndex

from . import _native

StrPath = str | os.PathLike[str]
Key = str | bytes | SupportsIndex
_LEAST_BUDGET = 64 << 20


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Keys = Iterable[Key] | ArrowStream | _native.Lines


class Notice(UserWarning):
    """What you should know about how a file or a query was read."""


def tell(notices: Iterable[str]) -> None:
    for notice in notices:
        warnings.warn(notice, Notice, stacklevel=3)


def anchored(path: StrPath) -> StrPath:
    """What means the same from any working directory. A URL does already."""
    return path if _native.is_url(path) else Path(path).absolute()


def paths(files: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def _worker_budget() -> int | None:
    """In a task of a Dask worker that has a memory limit: half of each thread's share of that."""
    try:
        worker = sys.modules["distributed"].get_worker()
    except (KeyError, AttributeError, ValueError):
        return None
    if not (limit := worker.memory_manager.memory_limit):
        return None
    share: int = limit // 2 // worker.state.nthreads
    return max(min(share, _native.default_memory()), _LEAST_BUDGET)


def budget(size: int | str | None) -> int | None:
    """In bytes, or `None` for the default of the process."""
    if size is None:
        return _worker_budget()
    if not isinstance(size, str):
        return size
    if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT]?)I?B?", size.upper())):
        raise ValueError(f"{size!r} is no size, such as '256M'")
    return int(float(parts[1]) * 1024 ** " KMGT".index(parts[2] or " "))


def text(key: bytes) -> str:
    """Bytes that are not UTF-8 become surrogates, and are the same key again when passed back."""
    return key.decode(errors="surrogateescape")


def batch(keys: Any) -> Any:
    """A column of a data frame or of PyArrow as a table, whose Arrow stream can be read."""
    library = type(keys).__module__.partition(".")[0]
    if library == "pandas" and keys.ndim == 1:
        return keys.to_numpy(object) if keys.hasnans else keys.to_numpy()
    if library == "polars" and hasattr(keys, "to_frame"):
        return keys.to_frame()
    if library == "pyarrow" and not hasattr(keys, "schema"):
        return sys.modules["pyarrow"].table({"key": keys})
    return keys


def answers(keys: Any, found: bytes) -> Any:
    """A NumPy array for NumPy, pandas or Arrow keys where NumPy is in use, and else a list."""
    is_array = hasattr(keys, "__array__") or hasattr(keys, "__arrow_c_stream__")
    if is_array and (numpy := sys.modules.get("numpy")):
        return numpy.frombuffer(bytearray(found), dtype=bool)
    return memoryview(found).cast("?").tolist()


class Saved:
    """A structure whose file is the one that the `bitsift` command reads and writes."""

    _inner: Any
    _NATIVE: Any

    @classmethod
    def _of(cls, inner: Any) -> Self:
        made = cls.__new__(cls)
        made._inner = inner
        return made

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls._of(cls._NATIVE.from_bytes(data))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def to_bytes(self) -> bytes:
        saved: bytes = self._inner.to_bytes()
        return saved

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """The file appears whole or not at all, and replaces another only with `force`."""
        _native.write_file(path, self.to_bytes(), force)

    def copy(self) -> Self:
        return self.from_bytes(self.to_bytes())

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        return self.from_bytes, (self.to_bytes(),)
