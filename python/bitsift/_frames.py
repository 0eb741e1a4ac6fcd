"""Data frames as Arrow streams that have all their data, and nothing else."""

import sys
from collections.abc import Mapping
from importlib import import_module
from itertools import accumulate
from typing import Any

from . import _native

_LEAST_CHUNK_ROWS = 16_384
_IN_MEMORY = {
    "pandas": ["DataFrame"],
    "polars": ["DataFrame"],
    "pyarrow": ["Table", "RecordBatch", "ChunkedArray"],
}


def as_frame(stream: Any) -> _native.Frame:
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(stream, pyarrow.RecordBatchReader):
        # Arrow's C stream would keep only the text of an exception that the reader raises.
        empty = pyarrow.RecordBatchReader.from_batches(stream.schema, [])
        return _native.Frame(empty, (batch for batch in stream), False)
    polars = sys.modules.get("polars")
    if polars and isinstance(stream, polars.DataFrame) and (lengths := _chunks(polars, stream)):
        chunks = map(stream.slice, accumulate(lengths, initial=0), lengths)
        return _native.Frame(next(chunks), chunks, True)
    loaded = [(sys.modules.get(library), names) for library, names in _IN_MEMORY.items()]
    held = tuple(getattr(module, it) for module, names in loaded if module for it in names)
    return _native.Frame(stream, None, isinstance(stream, held))


def _chunks(polars: Any, frame: Any) -> list[int]:
    """The lengths of the chunks to export one by one, since Polars would first copy all into one.
    That is better for small chunks, and where each might bring all of a column's categories."""
    if any(it.is_nested() or it in (polars.Categorical, polars.Enum) for it in frame.dtypes):
        return []
    lengths: list[int] = frame.to_series().chunk_lengths() if frame.width else []
    return lengths if len(lengths) * _LEAST_CHUNK_ROWS <= len(frame) else []


def as_stream(source: Any) -> Any:
    """Frames of pandas and Polars, and dicts of columns or rows. Anything else stays as it is."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(source, pandas.Series | pandas.DataFrame):
        frame = pandas.DataFrame(source)
        # A named index is data, which Arrow would drop if it is a range. An unnamed one is not.
        named = [name for name in frame.index.names if name is not None and name not in frame]
        frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
        for name, kind in frame.dtypes.items():
            if isinstance(kind, pandas.PeriodDtype):
                frame[name] = frame[name].dt.to_timestamp()
        return frame
    if polars and isinstance(source, polars.Series | polars.DataFrame | polars.LazyFrame):
        frame = (
            source.collect() if isinstance(source, polars.LazyFrame) else polars.DataFrame(source)
        )
        kinds = [_without_null(polars, kind) for kind in frame.dtypes]
        # By position, since Polars passes over the name "" and reads others as patterns.
        casts = (polars.nth(at).cast(kind) for at, kind in enumerate(kinds))
        return frame if kinds == frame.dtypes else frame.select(casts)
    if isinstance(source, Mapping):
        return _pyarrow().table(dict(source))
    if isinstance(source, list | tuple) and source and isinstance(source[0], dict):
        # As structs they have the keys of all rows, where a table would have those of the first.
        return _pyarrow().chunked_array([source])
    return source


def _pyarrow() -> Any:
    try:
        return import_module("pyarrow")
    except ImportError as error:
        raise ImportError("a dict of columns or a list of dicts needs pyarrow") from error


def _without_null(polars: Any, kind: Any) -> Any:
    """Text in place of the type Null, which Polars exports in a form that Arrow does not allow."""
    if isinstance(kind, polars.List):
        return polars.List(_without_null(polars, kind.inner))
    if isinstance(kind, polars.Array):
        return polars.Array(_without_null(polars, kind.inner), kind.size)
    if isinstance(kind, polars.Struct):
        return polars.Struct({it.name: _without_null(polars, it.dtype) for it in kind.fields})
    return polars.String if kind == polars.Null else kind
