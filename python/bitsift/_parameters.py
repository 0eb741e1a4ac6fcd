"""Python's values as SQL constants, which stay values whatever they hold."""

import datetime as dt
import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from . import _native

Parameters = Sequence[object] | Mapping[str, object] | None


def _quoted(text: str) -> str:
    return "'" + str.replace(text, "'", "''") + "'"


def _constant(value: Any) -> str:
    if type(value).__name__ in ("NAType", "NaTType"):
        return "NULL"
    if type(value).__name__ == "timedelta64":
        value = value.astype("m8[us]").item()
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value)
        case str():
            return _quoted(value)
        case numbers.Integral():
            return f"({int(value)})"
        case Decimal() if value.is_finite():
            return f"({value:f})"
        case numbers.Real() | Decimal() if abs(number := float(value)) < float("inf"):
            return f"({number!r})"
        case numbers.Real() | Decimal():
            return f"('{float(value)}'::double)"
        case dt.datetime():
            kind = "timestamp" if value.utcoffset() is None else "timestamptz"
            return f"({_quoted(value.isoformat(' '))}::{kind})"
        case dt.date():
            return f"({_quoted(value.isoformat())}::date)"
        case dt.timedelta():
            return f"(INTERVAL '{value // dt.timedelta(microseconds=1)} microseconds')"
        case UUID():
            return _quoted(str(value))
        case list() | tuple():
            return f"[{', '.join(map(_constant, value))}]"
    if type(value).__name__ == "datetime64":
        # In nanoseconds it would come as an integer.
        exact = value.item()
        return f"('{value}'::timestamp)" if isinstance(exact, int) else _constant(exact)
    if type(value).__module__ == "numpy":
        return _constant(value.tolist())
    raise TypeError(f"a {type(value).__name__} cannot be a parameter")


def bind(sql: str, parameters: Parameters) -> str:
    """Fills `?` and `$1` from a sequence, or `$name` from a mapping. All must be used."""
    if parameters is None:
        return sql
    if isinstance(parameters, str | bytes):
        raise TypeError("parameters are a list or a dict")
    if not isinstance(parameters, Mapping):
        parameters = {str(number): value for number, value in enumerate(parameters, 1)}
    used: list[str] = []

    def fill(placeholder: str) -> str:
        used.append(placeholder[1:] or str(len(used) + 1))
        if used[-1] not in parameters:
            raise _native.Error(f"there is no value for parameter {used[-1]}")
        return _constant(parameters[used[-1]])

    filled = _native.fill_placeholders(sql, fill)
    if unused := parameters.keys() - used:
        raise _native.Error(f"the statement does not use parameter {min(unused)}")
    return filled
