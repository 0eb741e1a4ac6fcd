"""The constants of a Polars expression, as parameters."""

import datetime as dt
import math
from decimal import Decimal
from typing import Any, NamedTuple

import polars as pl

from .sql import Sql, fill, parameter
from .tree import Node, Untranslatable, data_type, datetime_type

_EPOCH = dt.datetime(1970, 1, 1)
_MOST_DIGITS = 38
# Arrow has no infinite times, so they arrive as the largest 64-bit counts.
_ENDLESS = 2**63 - 1


class Constant(NamedTuple):
    """A value that is not null. Dates and times are counts of their unit since 1970."""

    value: Any
    dtype: pl.DataType

    def sql(self) -> Sql:
        value, dtype = self
        try:
            if isinstance(dtype, pl.Datetime):
                return _moment(value, dtype)
            if dtype == pl.Date:
                return parameter(_EPOCH.date() + dt.timedelta(days=value))
        except OverflowError as cause:
            raise Untranslatable from cause
        if dtype.is_integer() and abs(value) >= 10**_MOST_DIGITS:
            raise Untranslatable
        return parameter(value)


def _moment(count: int, dtype: pl.Datetime) -> Sql:
    micros, nanos = divmod(count, 1000) if dtype.time_unit == "ns" else (count, 0)
    if abs(count) >= _ENDLESS:
        raise Untranslatable
    moment = _EPOCH + dt.timedelta(microseconds=micros)
    if not nanos:
        return parameter(moment.replace(tzinfo=dt.UTC if dtype.time_zone else None))
    # Python's own times end at microseconds.
    spelled = f"{moment.isoformat(' ', 'microseconds')}{nanos:03}"
    if dtype.time_zone:
        return fill("CAST({} AS TIMESTAMPTZ)", parameter(spelled + "Z"))
    return fill("CAST({} AS TIMESTAMP)", parameter(spelled))


def is_constant(node: Any) -> bool:
    """Whether it is made of literals, by operations that give the same value each time."""
    pending = [node]
    while pending:
        match pending.pop():
            case {"Literal": {"Scalar": _} | {"Series": _}}:
                pass
            case {"Alias": [inner, _]} | {"Cast": {"expr": inner}}:
                pending.append(inner)
            case {"BinaryExpr": {"left": left, "right": right}}:
                pending += [right, left]
            case {
                "Function": {
                    "input": [_, *_] as inputs,
                    "function": {"TemporalExpr": _} | {"StringExpr": {"Strptime": _}},
                }
            }:
                pending += inputs
            case _:
                return False
    return True


def constant(node: Any) -> Constant:
    match node:
        case {"Literal": {"Scalar": {"Datetime": [int(count), unit, zone]}}}:
            return Constant(count, datetime_type(unit, zone))
        case {"Literal": {"Scalar": Node() as scalar}} if len(scalar) == 1:
            [(kind, value)] = scalar.items()
            if isinstance(value, int | float | str) and kind != "Null":
                return Constant(value, data_type({"Literal": kind}))
    series = _computed(node)
    dtype = series.dtype
    is_moment = dtype == pl.Date or (isinstance(dtype, pl.Datetime) and dtype.time_unit != "ms")
    if series.has_nulls() or not (is_moment or dtype.is_numeric() or dtype == pl.String):
        raise Untranslatable
    return Constant((series.to_physical() if is_moment else series).item(), dtype)


def members(node: Any) -> pl.Series:
    """The elements of a constant list."""
    series = _computed(node)
    if not isinstance(series.dtype, pl.List) or series.has_nulls():
        raise Untranslatable
    elements: pl.Series = series[0]
    return elements


def list_parameter(values: pl.Series) -> Sql:
    """Of some values that are not null."""
    dtype = values.dtype
    if dtype.is_temporal() or dtype == pl.Int128:
        counts = values.to_physical()
        for extreme in (counts.min(), counts.max()):
            Constant(extreme, dtype).sql()  # It raises if they are out of range.
        if isinstance(dtype, pl.Datetime):
            if dtype.time_unit == "ns" and (counts % 1000 != 0).any():
                raise Untranslatable
            if dtype.time_zone:
                values = values.dt.convert_time_zone("UTC")
    return parameter(values.to_list())


def _computed(node: Any) -> pl.Series:
    """Its one value, as Polars itself computes it."""
    if not is_constant(node):
        raise Untranslatable
    try:
        series = pl.select(node.expression()).to_series()
    except pl.exceptions.PolarsError as cause:  # Polars reports it when it applies the filter.
        raise Untranslatable from cause
    if len(series) != 1:
        raise Untranslatable
    return series


def float_edges(number: float, dtype: pl.DataType) -> tuple[Sql, Sql]:
    """Of an integer or decimal type, the least value that Polars casts to a Float64 of at least
    `number`, and the least that it casts to more. The cast keeps order, so they stand for it."""
    scale = dtype.scale if isinstance(dtype, pl.Decimal) else 0
    if not abs(number) * 10**scale < 2**52:
        raise Untranslatable
    middle = math.floor(number * 10**scale)
    near: list[Any] = list(range(middle - 2, middle + 4))
    if isinstance(dtype, pl.Decimal):
        near = [Decimal(f"{units}e-{scale}") for units in near]
        floats = pl.Series(near, dtype=pl.Decimal(_MOST_DIGITS, scale)).cast(pl.Float64).to_list()
    else:
        floats = near
    if not floats[0] < number < floats[-1]:
        raise Untranslatable
    below, up_to = sum(it < number for it in floats), sum(it <= number for it in floats)
    return parameter(near[below]), parameter(near[up_to])
