"""A Polars expression as plain dicts and lists.

Polars serializes expressions as JSON or MessagePack. Its JSON writes NaN and both infinities as
null, and the bytes of a list of constants as one number each, so this reads the MessagePack."""

import struct
from typing import Any

import polars as pl

_SINGLETONS = {0xC0: None, 0xC2: False, 0xC3: True}
_NUMBERS = {0xCA + at: struct.Struct(f">{code}") for at, code in enumerate("fdBHIQbhiq")}
# The kind of value that each of these bytes starts, and how many bytes its length has.
_SIZED: dict[int, tuple[type, int]] = {
    **{0xC4 + at: (bytes, 1 << at) for at in range(3)},
    **{0xD9 + at: (str, 1 << at) for at in range(3)},
    **{0xDC + at: (list, 2 << at) for at in range(2)},
    **{0xDE + at: (dict, 2 << at) for at in range(2)},
}


class Untranslatable(Exception):
    """No SQL is known to mean exactly what an expression means in Polars."""


class Node(dict[str, Any]):
    """A map in the tree. An expression is one with a single key, which is its kind."""

    serialized: memoryview

    def expression(self) -> pl.Expr:
        return pl.Expr.deserialize(bytes(self.serialized))


def parse(expression: pl.Expr) -> Any:
    """It does not recurse, since a chain of ORs is as deep as it is long."""
    try:
        data = memoryview(expression.meta.serialize())
    except pl.exceptions.PolarsError as cause:  # It has a function that cannot be pickled.
        raise Untranslatable from cause
    # The lists and maps that are open: each one's kind, start, length and items so far.
    open_ones: list[tuple[type, int, int, list[Any]]] = []
    at = 0
    try:
        while True:
            start = at
            kind, value, at = _token(data, at)
            if kind is not None:
                open_ones.append((kind, start, value * (2 if kind is dict else 1), []))
            elif open_ones:
                open_ones[-1][3].append(value)
            else:
                raise Untranslatable
            while len(open_ones[-1][3]) == open_ones[-1][2]:
                kind, start, _, value = open_ones.pop()
                if kind is dict:
                    value = Node(zip(value[::2], value[1::2], strict=True))
                    value.serialized = data[start:at]
                if not open_ones:
                    if at != len(data):
                        raise Untranslatable
                    return value
                open_ones[-1][3].append(value)
    except (LookupError, TypeError, ValueError, struct.error) as cause:
        raise Untranslatable from cause


def _token(data: memoryview, at: int) -> tuple[type | None, Any, int]:
    """`None` and a plain value, or `list` or `dict` and its length; then where the next one is."""
    first, at = data[at], at + 1
    kind: type
    if 0xA0 <= first < 0xC0:
        kind, length = str, first & 31
    elif 0x80 <= first < 0xA0:
        kind, length = dict if first < 0x90 else list, first & 15
    elif first < 0x80 or first >= 0xE0:
        return None, first - 256 * (first >= 0xE0), at
    elif first in _SINGLETONS:
        return None, _SINGLETONS[first], at
    elif number := _NUMBERS.get(first):
        return None, number.unpack_from(data, at)[0], at + number.size
    else:
        kind, width = _SIZED[first]
        length, at = int.from_bytes(data[at : at + width]), at + width
    if kind is str:
        return None, str(data[at : at + length], "utf-8"), at + length
    if kind is bytes:
        return None, data[at : at + length], at + length
    return kind, length, at


def operands(node: Any, operators: tuple[str, ...]) -> list[Any]:
    """The operands of a chain of those operators, from the left."""
    found, pending = [], [node]
    while pending:
        match pending.pop():
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op in operators:
                pending += [right, left]
            case other:
                found.append(other)
    return found


def data_type(node: Any) -> pl.DataType:
    """The type that a cast names."""
    match node:
        case {"Literal": str(name)} if name in _PLAIN_TYPES:
            return _PLAIN_TYPES[name]
        case {"Literal": {"Decimal": [int(precision), int(scale)]}}:
            return pl.Decimal(precision, scale)
        case {"Literal": {"Datetime": [unit, zone]}}:
            return datetime_type(unit, zone)
    raise Untranslatable


def datetime_type(unit: Any, zone: Any) -> pl.Datetime:
    match unit, zone:
        case "Microseconds" | "Nanoseconds", None | {"inner": str()}:
            return pl.Datetime("us" if unit == "Microseconds" else "ns", zone and zone["inner"])
    raise Untranslatable


_PLAIN_TYPES: dict[str, pl.DataType] = {
    name: getattr(pl, name)()
    for name in [
        *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
        *("Int128", "Float32", "Float64", "Boolean", "String", "Date"),
    ]
}
