"""Polars expressions as SQL that has the same value, or NULL, in every row.

Polars has made its casts explicit before a filter gets here. Both sides order NaN above all
numbers, take -0.0 for 0.0, compare text by its bytes, and have three-valued logic."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import polars as pl

from .constants import constant, float_edges, is_constant, list_parameter, members
from .sql import Sql, all_of, any_of, fill, listed, name, parameter
from .tree import Untranslatable, data_type, datetime_type, operands

AND, OR = ("And", "LogicalAnd"), ("Or", "LogicalOr")
# Well within the nesting that SQL takes, and that Python can recurse into.
MOST_DEPTH = 32

_BOOLEAN = pl.Boolean()
_COMPARISONS = {
    **{"Eq": "=", "NotEq": "<>", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="},
    **{"EqValidity": "IS NOT DISTINCT FROM", "NotEqValidity": "IS DISTINCT FROM"},
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ENDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_FLOAT_TESTS = {
    "IsNan": "isnan({})",
    "IsNotNan": "(NOT isnan({}))",
    "IsFinite": "isfinite({})",
    "IsInfinite": "isinf({})",
}
_TEXT_LENGTHS = {"LenChars": "length({})", "LenBytes": "strlen({})"}
_DATE_PARTS: dict[str, tuple[str, pl.DataType]] = {
    "Year": ("year({})", pl.Int32()),
    "IsoYear": ("isoyear({})", pl.Int32()),
    "Quarter": ("quarter({})", pl.Int8()),
    "Month": ("month({})", pl.Int8()),
    "Week": ("week({})", pl.Int8()),
    "Day": ("day({})", pl.Int8()),
    "WeekDay": ("isodow({})", pl.Int8()),
    "OrdinalDay": ("dayofyear({})", pl.Int16()),
    "Date": ("CAST({} AS DATE)", pl.Date()),
}
_TIME_PARTS = {"Hour": "hour({})", "Minute": "minute({})", "Second": "second({})"}
_UNITS = {"1y": "year", "1q": "quarter", "1mo": "month", "1w": "week", "1d": "day"}
_UNITS |= {"1h": "hour", "1m": "minute", "1s": "second"}
# What Polars and SQL read alike. They differ on \d, \w, \s, \b and sets within brackets.
_COMMON_PATTERN = re.compile(
    r"""(?:\(\?i\))?(?:
        [^\\\[\]{}(] | \((?!\?) | \(\?: | \\[-.*+?()\[\]{}|^$/\\] | \{[0-9]{1,2}(?:,[0-9]{0,2})?\}
        | \[\^?(?:[A-Za-z0-9]-[A-Za-z0-9]|[A-Za-z0-9_.,/@+ ])++-?\]
    )*+""",
    re.VERBOSE,
)
_LONGEST_PATTERN = 1000


class Value(NamedTuple):
    sql: Sql
    dtype: pl.DataType
    # Its type in SQL, if a cast that changes no value has been left out.
    uncast: pl.DataType | None = None


def comparisons(node: Any) -> list[tuple[Any, str, Any]]:
    """The one comparison that it is, or the two of an `is_between`, or none."""
    match node:
        case {"BinaryExpr": {"left": left, "op": str(op), "right": right}} if op in _COMPARISONS:
            return [(left, _COMPARISONS[op], right)]
        case {
            "Function": {
                "input": [tested, low, high],
                "function": {"Boolean": {"IsBetween": {"closed": str(closed)} as options}},
            }
        } if closed in _ENDS and len(options) == 1:
            return [(tested, _ENDS[closed][0], low), (tested, _ENDS[closed][1], high)]
    return []


class Values:
    """Each method raises `Untranslatable` unless its SQL is exact."""

    def __init__(self, schema: Mapping[str, pl.DataType], is_ordinary: Callable[[str], bool]):
        """`is_ordinary` tells whether a column's dates are all such as both calendars have."""
        self._schema, self._is_ordinary = schema, is_ordinary
        self._depth = 0
        self._read: list[str] = []

    def of(self, node: Any) -> Value:
        self._depth += 1
        try:
            if self._depth > MOST_DEPTH:
                raise Untranslatable
            return self._of(node)
        finally:
            self._depth -= 1

    def truth(self, node: Any) -> Sql:
        return self._typed(node, _BOOLEAN)

    def _typed(self, node: Any, dtype: pl.DataType) -> Sql:
        if (value := self.of(node)).dtype != dtype:
            raise Untranslatable
        return value.sql

    def _of(self, node: Any) -> Value:
        match node:
            case {"Column": str(column)} if column in self._schema:
                self._read.append(column)
                return Value(name(column), self._schema[column])
            case {"Literal": {"Scalar": {"Null": "Boolean"}}}:
                return Value(Sql("CAST(NULL AS BOOLEAN)"), _BOOLEAN)
            case _ if is_constant(node):
                known = constant(node)
                return Value(known.sql(), known.dtype)
            case _ if tests := comparisons(node):
                return Value(all_of([self.comparison(*test) for test in tests]), _BOOLEAN)
            case {"Alias": [inner, _]}:
                return self.of(inner)
            case {"Cast": {"expr": inner, "dtype": dtype}}:
                return self._cast(inner, data_type(dtype))
            case {"BinaryExpr": {"op": op}} if op in AND + OR:
                join, chain = (all_of, AND) if op in AND else (any_of, OR)
                return Value(join([self.truth(it) for it in operands(node, chain)]), _BOOLEAN)
            case {"BinaryExpr": {"left": left, "op": "Xor", "right": right}}:
                return Value(fill("({} <> {})", self.truth(left), self.truth(right)), _BOOLEAN)
            case {"BinaryExpr": {"left": left, "op": "Modulus", "right": right}}:
                return self._modulus(self.of(left), right)
            case {"Ternary": {"predicate": test, "truthy": then, "falsy": otherwise}}:
                parts = self.truth(test), self.truth(then), self.truth(otherwise)
                return Value(fill("(CASE WHEN {} THEN {} ELSE {} END)", *parts), _BOOLEAN)
            case {"Function": {"input": list(inputs), "function": function}}:
                return self._call(function, inputs)
        raise Untranslatable

    def comparison(self, left: Any, operator: str, right: Any) -> Sql:
        if is_constant(left):
            left, operator, right = right, _MIRRORED.get(operator, operator), left
        template = f"({{}} {operator} {{}})"
        if not is_constant(right):
            one, other = self.of(left), self.of(right)
            if not _are_comparable(one.dtype, other.dtype) or _may_overflow(one, other):
                raise Untranslatable
            return fill(template, one.sql, other.sql)
        known = constant(right)
        match left:
            case {"Cast": {"expr": inner, "dtype": {"Literal": "Float64"}}}:
                if _is_exact((uncast := self.of(inner)).dtype) and known.dtype == pl.Float64:
                    edges = float_edges(known.value, uncast.dtype)
                    return _against_edges(uncast.sql, operator, *edges)
        if known.dtype == pl.String and operator in ("=", "<>"):
            return fill(template, self._text(left, known.value.isascii()), known.sql())
        if not _are_comparable((value := self.of(left)).dtype, known.dtype):
            raise Untranslatable
        return fill(template, value.sql, known.sql())

    def _cast(self, node: Any, to: pl.DataType) -> Value:
        """Only casts that cannot fail, so that it is all one whether they are strict."""
        sql, dtype, uncast = self.of(node)
        if dtype == to or _holds(to, dtype):
            return Value(sql, to, uncast or dtype)
        if (dtype.is_integer() or dtype == pl.Float32) and to == pl.Float64:
            return Value(fill("CAST({} AS DOUBLE)", sql), to)
        if dtype == pl.Date and to == pl.Datetime("us"):
            return Value(fill("CAST({} AS TIMESTAMP)", self._local(node).sql), to)
        if dtype == pl.Datetime and to == pl.Date:
            return Value(fill("CAST({} AS DATE)", self._local(node).sql), to)
        raise Untranslatable

    def _modulus(self, value: Value, divisor: Any) -> Value:
        known = constant(divisor)
        if value.dtype != pl.Int64 or known.dtype != pl.Int64 or not 0 < known.value < 2**62:
            raise Untranslatable
        # SQL's remainder has the sign of the dividend, and Polars' that of the divisor.
        return Value(fill("(({} % {} + {}) % {})", value.sql, *[known.sql()] * 3), value.dtype)

    def _call(self, function: Any, inputs: list[Any]) -> Value:
        match function, inputs:
            case {"Boolean": test}, _:
                return Value(self._test(test, inputs), _BOOLEAN)
            case {"StringExpr": str(length)}, [text] if length in _TEXT_LENGTHS:
                sql = fill(_TEXT_LENGTHS[length], self._typed(text, pl.String()))
                return Value(sql, pl.UInt32())
            case {"StringExpr": search}, [text, sought]:
                return Value(self._search(search, text, sought), _BOOLEAN)
            case {"TemporalExpr": part}, _:
                return self._temporal(part, inputs)
            case {"ListExpr": "Length"}, [items] if (value := self.of(items)).dtype == pl.List:
                return Value(fill("array_length({})", value.sql), pl.UInt32())
            case {"ListExpr": {"Contains": {"nulls_equal": bool()}}}, [items, element]:
                return Value(self._contains(items, element), _BOOLEAN)
            case "FillNull" | "Coalesce", [first, *others]:
                value = self.of(first)
                # A parameter has a type of its own, which could round other numbers.
                if value.dtype in (pl.Boolean, pl.Int64, pl.Float64, pl.String, pl.Date):
                    parts = [value.sql, *(self._typed(it, value.dtype) for it in others)]
                    return Value(fill("coalesce({})", listed(parts)), value.dtype)
        raise Untranslatable

    def _test(self, test: Any, inputs: list[Any]) -> Sql:
        match test, inputs:
            case "Not", [operand]:
                return fill("(NOT {})", self.truth(operand))
            case "IsNull", [operand]:
                return fill("({} IS NULL)", self.of(operand).sql)
            case "IsNotNull", [operand]:
                return fill("({} IS NOT NULL)", self.of(operand).sql)
            case "AllHorizontal" | "AnyHorizontal", [_, *_]:
                join = all_of if test == "AllHorizontal" else any_of
                return join([self.truth(it) for it in inputs])
            case str(), [operand] if test in _FLOAT_TESTS:
                if (value := self.of(operand)).dtype.is_float():
                    return fill(_FLOAT_TESTS[test], value.sql)
            case {"IsIn": {"nulls_equal": bool(nulls_equal)} as options}, [element, items]:
                if len(options) == 1 and is_constant(items):
                    return self._membership(element, members(items), nulls_equal)
                if len(options) == 1:
                    return self._contains(items, element)
        raise Untranslatable

    def _membership(self, node: Any, items: pl.Series, nulls_equal: bool) -> Sql:
        """Unlike in SQL, a null among the items leaves the answer for other values known."""
        known = items.drop_nulls()
        if known.dtype == pl.String:
            sql = self._text(node, known.str.len_bytes().equals(known.str.len_chars()))
        else:
            sql, dtype, _ = self.of(node)
            is_whole = dtype.is_integer() and known.dtype.is_integer()
            is_alike = dtype.is_decimal() and _scale(dtype) == _scale(known.dtype)
            is_alike &= known.dtype.is_decimal()
            if dtype.is_nested() or not (is_whole or is_alike or dtype == known.dtype):
                raise Untranslatable
        if known.is_empty():
            found = fill("({} IS NULL AND CAST(NULL AS BOOLEAN))", sql)
        else:
            found = fill("({} IN {})", sql, list_parameter(known))
        if not nulls_equal:
            return found
        if items.has_nulls():
            return fill("({} IS NOT FALSE)", found)
        return fill("({} IS TRUE)", found)

    def _contains(self, items: Any, element: Any) -> Sql:
        known, (sql, dtype, _) = constant(element), self.of(items)
        if not isinstance(dtype, pl.List) or dtype.inner != known.dtype:
            raise Untranslatable
        return fill("list_contains({}, {})", sql, known.sql())

    def _text(self, node: Any, is_against_ascii: bool) -> Sql:
        match node:
            case {"Function": {"input": [text], "function": {"StringExpr": "Lowercase"}}} if (
                is_against_ascii
            ):
                # Only for İ do the two differ on whether the small letter is ASCII.
                return fill("lower(replace({}, 'İ', 'i\u0307'))", self._typed(text, pl.String()))
        return self._typed(node, pl.String())

    def _search(self, search: Any, text: Any, sought: Any) -> Sql:
        if search == {"ContainsAny": {"ascii_case_insensitive": False}}:
            parts = members(sought)
            if parts.dtype != pl.String or parts.has_nulls() or not 0 < len(parts) <= 16:
                raise Untranslatable
            sql = self._text(text, all(part.isascii() for part in parts))
            return any_of([fill("contains({}, {})", sql, parameter(part)) for part in parts])
        part, dtype = constant(sought)
        if dtype != pl.String:
            raise Untranslatable
        match search:
            case "StartsWith":
                template = "starts_with({}, {})"
            case "EndsWith":
                template = "ends_with({}, {})"
            case {"Contains": {"literal": bool(literal), "strict": _} as how} if len(how) == 2:
                if not literal and any(it in part for it in r"\.+*?()|[]{}^$"):
                    sql = self._typed(text, pl.String())
                    return fill("regexp_matches({}, {})", sql, _pattern(part))
                template = "contains({}, {})"
            case _:
                raise Untranslatable
        return fill(template, self._text(text, part.isascii()), parameter(part))

    def _temporal(self, function: Any, inputs: list[Any]) -> Value:
        match function, inputs:
            case str(), [moment] if function in _DATE_PARTS:
                template, dtype = _DATE_PARTS[function]
                return Value(fill(template, self._local(moment).sql), dtype)
            case str(), [moment] if function in _TIME_PARTS:
                if (value := self._local(moment)).dtype == pl.Datetime:
                    return Value(fill(_TIME_PARTS[function], value.sql), pl.Int8())
            case "Truncate", [moment, every] if unit := _UNITS.get(constant(every).value):
                sql, dtype, _ = self._local(moment)
                sql = fill(f"date_trunc('{unit}', {{}})", sql)
                if dtype == pl.Date and unit not in ("hour", "minute", "second"):
                    return Value(fill("CAST({} AS DATE)", sql), dtype)
                if dtype in (pl.Datetime("us"), pl.Datetime("ns")):
                    return Value(sql, dtype)
                if dtype == pl.Datetime:
                    return Value(fill("timezone('UTC', {})", sql), dtype)
            case {"CastTimeUnit": unit}, [moment]:
                value = self.of(moment)
                if getattr(value.dtype, "time_unit", None) == datetime_type(unit, None).time_unit:
                    return value
            case {"ConvertTimeZone": {"inner": str(zone)}}, [moment]:
                sql, dtype, _ = self.of(moment)
                if isinstance(dtype, pl.Datetime) and dtype.time_zone:
                    return Value(sql, pl.Datetime(dtype.time_unit, zone))
        raise Untranslatable

    def _local(self, node: Any) -> Value:
        """A date, or a time as its clock shows it, whatever the statement's zone is. Zones other
        than UTC are left out, since Polars has its own edition of their rules."""
        before = len(self._read)
        sql, dtype, _ = self.of(node)
        zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
        if dtype not in (pl.Date, pl.Datetime) or zone not in (None, "UTC"):
            raise Untranslatable
        if not all(map(self._is_ordinary, self._read[before:])):
            raise Untranslatable
        return Value(fill("timezone('UTC', {})", sql) if zone else sql, dtype)


def _pattern(pattern: str) -> Sql:
    if len(pattern) > _LONGEST_PATTERN or not _COMMON_PATTERN.fullmatch(pattern):
        raise Untranslatable
    # Which other letters have cases depends on the edition of Unicode.
    if pattern.startswith("(?i)") and not pattern.isascii():
        raise Untranslatable
    if pl.Series([""]).str.contains(pattern, strict=False).has_nulls():
        raise Untranslatable
    return parameter(pattern)


def _against_edges(value: Sql, operator: str, reaching: Sql, passing: Sql) -> Sql:
    if edge := {">=": reaching, "<": reaching, ">": passing, "<=": passing}.get(operator):
        return fill("({} >= {})" if operator[0] == ">" else "({} < {})", value, edge)
    equal = fill("({} >= {} AND {} < {})", value, reaching, value, passing)
    template = {"=": "{}", "<>": "(NOT {})", "IS DISTINCT FROM": "({} IS NOT TRUE)"}
    return fill(template.get(operator, "({} IS TRUE)"), equal)


def _is_exact(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype.is_decimal()


def _scale(dtype: pl.DataType) -> int:
    return dtype.scale if isinstance(dtype, pl.Decimal) else 0


def _bounds(dtype: pl.DataType) -> tuple[int, int]:
    """The whole parts of an exact type's least and greatest values."""
    if isinstance(dtype, pl.Decimal):
        most = 10 ** ((dtype.precision or 38) - dtype.scale) - 1
        return -most, most
    bits = int(str(dtype).rpartition("Int")[2])
    return (
        (0, 2**bits - 1)
        if dtype.is_unsigned_integer()
        else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    )


def _holds(wide: pl.DataType, narrow: pl.DataType) -> bool:
    """Whether one exact type has all the values of another."""
    if not (_is_exact(wide) and _is_exact(narrow)) or _scale(wide) < _scale(narrow):
        return False
    (low, high), (least, greatest) = _bounds(wide), _bounds(narrow)
    return low <= least and greatest <= high


def _are_comparable(one: pl.DataType, other: pl.DataType) -> bool:
    """Whether Polars compares them with no cast of its own."""
    return (one == other and not one.is_nested()) or (one.is_decimal() and other.is_decimal())


def _may_overflow(*compared: Value) -> bool:
    """SQL compares two columns of exact numbers in one type, which has at most 38 digits."""
    types = [it.uncast or it.dtype for it in compared]
    if not all(map(_is_exact, types)):
        return False
    return bool(max(_bounds(it)[1] for it in types) * 10 ** max(map(_scale, types)) >= 10**38)
