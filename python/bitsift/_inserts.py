"""Many runs of an `INSERT` as one statement, which commits once."""

from collections.abc import Collection, Mapping, Sequence, Set

from ._native import ProgrammingError, insert_parts
from ._parameters import Parameters


def as_one_insert(statement: str, runs: Sequence[Parameters]) -> tuple[str, list[object]] | None:
    """A statement with the `VALUES` of every run, and its parameters. It has no text but the
    caller's, since the values stay parameters."""
    if not runs or not (parts := insert_parts(statement)):
        return None
    head, texts, placeholders = parts[0], parts[1][::2], parts[1][1::2]
    if "?" in placeholders and set(placeholders) != {"?"}:
        return None
    names = [it[1:] or str(number) for number, it in enumerate(placeholders, 1)]
    wanted, values = set(names), list[object]()
    is_numbered = wanted == {str(number + 1) for number in range(len(wanted))}
    places = [int(name) - 1 for name in names] if is_numbered else None
    for number, run in enumerate(runs, 1):
        run = () if run is None else run
        if isinstance(run, Mapping):
            taken = [run[name] for name in names] if run.keys() == wanted else None
        elif (
            isinstance(run, str | bytes | Set) or not isinstance(run, Collection) or places is None
        ):
            taken = None
        else:
            given = tuple(run)
            taken = [given[at] for at in places] if len(given) == len(wanted) else None
        if taken is None:
            listed = ", ".join(placeholders) or "no placeholder"
            raise ProgrammingError(f"the parameters of run {number} do not match {listed}")
        values += taken
    return head + ", ".join([" ? ".join(texts)] * len(runs)), values
