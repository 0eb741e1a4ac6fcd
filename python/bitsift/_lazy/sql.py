"""Pieces of a statement, whose values stay apart from their text."""

from collections.abc import Sequence
from typing import NamedTuple


class Sql(NamedTuple):
    """Text with a `?` for each of the parameters. It can be an operand as it is."""

    text: str
    parameters: tuple[object, ...] = ()


TRUE, FALSE = Sql("TRUE"), Sql("FALSE")


def name(identifier: str) -> Sql:
    return Sql('"' + identifier.replace('"', '""') + '"')


def parameter(value: object) -> Sql:
    return Sql("?", (value,))


def fill(template: str, *parts: Sql) -> Sql:
    """The template has a `{}` for each part, in order."""
    parameters = tuple(value for part in parts for value in part.parameters)
    return Sql(template.format(*(part.text for part in parts)), parameters)


def listed(parts: Sequence[Sql], separator: str = ", ") -> Sql:
    return fill(separator.join(["{}"] * len(parts)), *parts)


def all_of(conditions: Sequence[Sql]) -> Sql:
    return _joined(conditions, " AND ", TRUE, FALSE)


def any_of(conditions: Sequence[Sql]) -> Sql:
    return _joined(conditions, " OR ", FALSE, TRUE)


def _joined(conditions: Sequence[Sql], operator: str, neutral: Sql, decisive: Sql) -> Sql:
    if any(it is decisive for it in conditions):
        return decisive
    kept = [it for it in conditions if it is not neutral] or [neutral]
    return kept[0] if len(kept) == 1 else fill("({})", listed(kept, operator))
