"""Data frames as Arrow streams that have all their data, and nothing else."""

import sys
from collections.abc import Iterator, Mapping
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


def as_stream(source: Any, stored: Mapping[str, str] | None = None) -> Any:
    """Frames of pandas and Polars, and dicts of columns or rows. Anything else stays as it is.
    `stored` has the types of the table that the rows are for."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(source, pandas.Series | pandas.DataFrame):
        return _from_pandas(pandas, pandas.DataFrame(source), stored or {})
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


def _from_pandas(pandas: Any, frame: Any, stored: Mapping[str, str]) -> Any:
    # An index is data, unless it has no name and only numbers the rows.
    data = [name for name in frame.index.names if name is not None and name not in frame]
    if frame.index.names == [None] and frame.index.dtype.kind not in "iu" and len(frame):
        frame = frame.reset_index()
    frame = (frame.reset_index(data) if data else frame).reset_index(drop=True)
    stored = {name.lower(): kind for name, kind in stored.items()}
    for at, (name, kind) in enumerate(frame.dtypes.items()):
        if isinstance(kind, pandas.PeriodDtype):
            frame.isetitem(at, frame.iloc[:, at].dt.to_timestamp())
        elif kind == "float64" and (own := stored.get(str(name).lower(), "double")) != "double":
            frame.isetitem(at, _as_meant(frame.iloc[:, at], own))
    return frame


def _as_meant(floats: Any, stored: str) -> Any:
    """pandas makes floats of integers beside a missing one, and of nothing but missing values."""
    known = floats.dropna()
    if known.empty:
        return floats.astype(object).where(floats.notna(), None)
    are_whole = ((known % 1 == 0) & (known.abs() <= 2**53)).all()
    return floats.astype("Int64") if are_whole and stored != "real" else floats


def lost_meanings(frame: Any) -> Iterator[str]:
    """Notices of what a frame's types mean, and an index's do not."""
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas":
        kinds = list(frame.dtypes.items())
    elif library == "polars":
        kinds = list(frame.schema.items())
    elif library == "pyarrow" and hasattr(frame, "schema"):
        kinds = [(it.name, it.type) for it in frame.schema]
    else:
        return
    for name, kind in kinds:
        zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
        if zone and str(zone) not in ("UTC", "Etc/UTC", "+00:00"):
            yield (
                f"column {name} keeps its moments, and not the zone {zone}; its hours and days "
                "are those of UTC until SET TimeZone, or dt.convert_time_zone in lazy()"
            )
        if getattr(kind, "ordered", False) or type(kind).__name__ == "Enum":
            yield f"column {name} sorts by its values, and not in the order of its categories"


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
