"""Python's values as the parameters of a statement. They are values, and never SQL."""

import datetime as dt
import numbers
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from . import _native
from ._bitmap import Bitmap
from ._common import batch
from ._frames import as_stream

Parameters = Sequence[object] | Mapping[str, object] | None
_NO_LISTS = (Mapping, bytes, bytearray)
_spelled = _native.Typed.spelled


def _simplified(value: Any) -> object:
    """Something nearer to what `_native.Parameters` takes."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__.startswith("numpy.ma"):
        return value.tolist()
    if type(value).__module__ == "numpy":
        return _from_numpy(value)
    match value:
        case Bitmap():
            return value._inner
        case numbers.Integral():
            return int(value)
        case Decimal() if value.is_finite():
            return _spelled(f"{value:f}", "decimal(38,0)")
        case numbers.Real() | Decimal():
            return float(value)
        case dt.datetime():
            kind = "timestamp" if value.utcoffset() is None else "timestamptz"
            return _spelled(value.isoformat(" "), kind)
        case dt.date():
            return _spelled(value.isoformat(), "date")
        case dt.timedelta():
            micros = value // dt.timedelta(microseconds=1)
            return _native.Typed.duration(micros * 1000 + getattr(value, "nanoseconds", 0))
        case UUID():
            return str(value)
    if hasattr(value, "as_py"):
        return value.as_py()
    if not isinstance(value, _NO_LISTS):
        if (column := _as_column(value)) is not None:
            return column
        if isinstance(value, Collection | Iterator):
            return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be a parameter")


def _as_column(value: Any) -> object:
    """An array of pandas, Polars or PyArrow, or any Arrow stream, as a list."""
    library = type(value).__module__.partition(".")[0]
    if library == "pandas" and getattr(value, "ndim", 0) == 1:
        if value.dtype.kind in "iu" and not value.isna().any():
            return value.to_numpy()
        # pandas marks what is missing as NaN too.
        return [
            None if is_missing else it for it, is_missing in zip(value, value.isna(), strict=True)
        ]
    stream = batch(value) if library == "pyarrow" else as_stream(value)
    return _native.Typed.column(stream) if hasattr(stream, "__arrow_c_stream__") else None


def _from_numpy(value: Any) -> object:
    numpy, kind = sys.modules["numpy"], value.dtype.kind
    if value.ndim == 1 and kind in "iu" and numpy.can_cast(value.dtype, numpy.int64):
        return _native.Typed.integers(numpy.ascontiguousarray(value, numpy.int64))
    if kind not in "mM":
        return float(value) if kind == "f" and not value.ndim else value.tolist()
    if value.ndim:
        return list(value)
    # In nanoseconds it comes as an integer.
    if not isinstance(exact := value.item(), int):
        return exact
    if kind == "M":
        return _spelled(str(value), "timestamp")
    return _native.Typed.duration(value.astype("m8[ns]", casting="same_kind").item())


def bind(parameters: Parameters) -> _native.Parameters:
    """For `?` and `$1` from a sequence, or for `$name` from a mapping."""
    if isinstance(parameters, Mapping):
        return _native.Parameters(list(parameters.items()), _simplified)
    if isinstance(parameters, str | bytes | set | Bitmap) or not (
        parameters is None or isinstance(parameters, Collection)
    ):
        raise TypeError("parameters are a list or a dict; put a single one in a list, as [value]")
    values = [] if parameters is None else [(None, value) for value in parameters]
    return _native.Parameters(values, _simplified)
