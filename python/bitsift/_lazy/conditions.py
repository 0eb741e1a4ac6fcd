"""A Polars filter as an SQL condition that keeps its rows, and as few others as it can."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from .sql import FALSE, TRUE, Sql, all_of, any_of, fill
from .tree import Untranslatable, operands, parse
from .values import AND, MOST_DEPTH, OR, Values, comparisons


class Condition(NamedTuple):
    sql: Sql
    # If not, it is true in some other rows too.
    is_exact: bool


_UNKNOWN = Condition(TRUE, False)


def condition(predicate: pl.Expr, values: Values) -> Condition:
    try:
        tree = parse(predicate)
    except Untranslatable:
        return _UNKNOWN
    return _rows(tree, True, values, 0)


def _rows(node: Any, truth: bool, values: Values, depth: int) -> Condition:
    """The rows where a boolean is `truth`, and so not null. NOT sinks to the single tests, where
    taking one that is unknown as true can only add rows."""
    if depth > MOST_DEPTH:
        return _UNKNOWN
    rows = partial(_rows, values=values, depth=depth + 1)

    def test(translate: Callable[[], Sql]) -> Condition:
        return _attempt(lambda: translate() if truth else fill("(NOT {})", translate()))

    match node:
        case {"Literal": {"Scalar": {"Boolean": bool(value)}}}:
            return Condition(TRUE if value == truth else FALSE, True)
        case {"Literal": {"Scalar": {"Null": _}}}:
            return Condition(FALSE, True)
        case {"Function": {"input": [operand], "function": {"Boolean": "Not"}}}:
            return rows(operand, not truth)
        case {"BinaryExpr": {"op": op}} if op in AND + OR:
            # & and | also work on the bits of integers, but then give no boolean.
            parts = [rows(it, truth) for it in operands(node, AND if op in AND else OR)]
            return _joined(parts, needs_all=(op in AND) == truth)
        case {"Ternary": {"predicate": choice, "truthy": then, "falsy": otherwise}}:
            chosen, passed = rows(choice, True), _not_true(choice, values, depth)
            branches = [chosen, rows(then, truth)], [passed, rows(otherwise, truth)]
            return _joined([_joined(it, needs_all=True) for it in branches], needs_all=False)
        case _ if tests := comparisons(node):
            return _joined([test(partial(values.comparison, *it)) for it in tests], truth)
    return test(lambda: values.truth(node))


def _not_true(node: Any, values: Values, depth: int) -> Condition:
    match node:
        case {"Function": {"function": {"Boolean": "IsNull" | "IsNotNull"}}}:
            return _rows(node, False, values, depth + 1)
    return _attempt(lambda: fill("({} IS NOT TRUE)", values.truth(node)))


def _attempt(translate: Callable[[], Sql]) -> Condition:
    try:
        return Condition(translate(), True)
    except Untranslatable:
        return _UNKNOWN


def _joined(parts: Sequence[Condition], needs_all: bool) -> Condition:
    sql = (all_of if needs_all else any_of)([it.sql for it in parts])
    return Condition(sql, all(it.is_exact for it in parts))
