"""Data frames as Arrow streams that have all their data, and nothing else."""

import sys
from typing import Any


def as_stream(source: Any) -> Any:
    """Anything that is no frame of pandas or Polars stays as it is."""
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
        typed = {name: _without_null(polars, kind) for name, kind in frame.schema.items()}
        return frame if typed == dict(frame.schema) else frame.cast(typed)
    return source


def _without_null(polars: Any, kind: Any) -> Any:
    """Text in place of the type Null, which Polars exports in a form that Arrow does not allow."""
    if isinstance(kind, polars.List):
        return polars.List(_without_null(polars, kind.inner))
    if isinstance(kind, polars.Array):
        return polars.Array(_without_null(polars, kind.inner), kind.size)
    if isinstance(kind, polars.Struct):
        return polars.Struct({it.name: _without_null(polars, it.dtype) for it in kind.fields})
    return polars.String if kind == polars.Null else kind
