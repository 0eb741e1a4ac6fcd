"""What an index and a database share: running statements."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any, Unpack

from . import _native
from ._common import StrPath, tell
from ._explorer import Explorer, Serving
from ._parameters import Parameters, bind
from ._result import Columns, Result

# Threads turn these into Arrow side by side.
_BATCHES_AT_ONCE = 4


class Batches(Columns):
    """A statement's rows, which are computed as they are read, and can be read once."""

    def __init__(self, inner: _native.Batches) -> None:
        self._inner, self._heading = inner, inner.heading
        self.notices = self._heading.notices
        self._count = Result(inner.take(None)) if self._heading.is_count else None
        self.changed = None if self._count is None else self._count.changed

    def _take(self, batches: int | None) -> Result:
        count, self._count = self._count, None
        return Result(self._inner.take(batches)) if count is None else count

    def next_rows(self) -> list[tuple[Any, ...]] | None:
        """The next batch, or None at the end."""
        return self._take(1).rows() or None

    def next_result(self) -> Result:
        """All rows that are left."""
        return self._take(None)

    def to_reader(self, batch_size: int | None) -> Any:
        """All rows that are left, as a `pyarrow.RecordBatchReader`. It reads through Python, so
        that errors and Ctrl-C keep their class."""
        if batch_size is not None and batch_size < 1:
            raise _native.ProgrammingError("a batch has at least one row")
        reader = import_module("pyarrow").RecordBatchReader

        def batches() -> Iterator[Any]:
            while result := self._take(_BATCHES_AT_ONCE):
                yield from reader.from_stream(result)

        cut = batches() if batch_size is None else _recut(batches(), batch_size)
        return reader.from_batches(reader.from_stream(self).schema, cut)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return (self._count._rows if self._count else self._inner).stream()


class Statements:
    _inner: _native.Index | _native.Database
    path: StrPath | None

    def sql(self, statement: str, parameters: Parameters = None) -> Result:
        """Runs one statement of any kind. `parameters` are the values of `?`, `$1` or `$name`."""
        rows = self._inner.execute(statement, bind(parameters))
        self._note_change((result := Result(rows)).changed)
        tell(rows.heading.notices)
        return result

    def stream(
        self, statement: str, parameters: Parameters = None, *, batch_size: int | None = None
    ) -> Any:
        """The same rows as a `pyarrow.RecordBatchReader`, which computes them as they are read.
        With a `batch_size`, each batch but the last has so many rows."""
        batches = self._batches(statement, parameters)
        tell(batches.notices)
        return batches.to_reader(batch_size)

    def interrupt(self) -> None:
        """From another thread, stops this object's running statements and open streams. They
        raise `bitsift.Error`, and later ones run as usual."""
        self._inner.interrupt()

    def explore(self, **serving: Unpack[Serving]) -> Explorer:
        """Shows the tables in the browser, as `bitsift.explore` does."""
        return Explorer(self._inner, self.path, None, **serving)

    def _note_change(self, rows: int | None) -> None:
        """Is told how many rows each statement has changed."""

    def _batches(self, statement: str, parameters: Parameters = None) -> Batches:
        batches = Batches(self._inner.start(statement, bind(parameters)))
        self._note_change(batches.changed)
        return batches


def _recut(batches: Iterable[Any], size: int) -> Iterator[Any]:
    joined = import_module("pyarrow").concat_batches
    parts, lacking = list[Any](), size
    for batch in batches:
        while len(batch) >= lacking:
            yield joined([*parts, batch[:lacking]]) if parts else batch[:lacking]
            batch, parts, lacking = batch[lacking:], [], size
        if len(batch):
            parts.append(batch)
            lacking -= len(batch)
    if parts:
        yield joined(parts)
