"""Exact jobs on the lines of files, in bounded memory. Each returns what the command prints."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict, Unpack

from . import _native
from ._common import StrPath, budget, paths, tell, text

Files = StrPath | Iterable[StrPath]


class LineOptions(TypedDict, total=False):
    field: int
    """The key is this field, from 1, and not the whole line."""
    column: str
    """The keys are this column of data files or indexes, without its NULLs."""
    sheet: str
    nulls: Sequence[str]
    delimiter: str
    raw: bool
    """Splits quoted fields as `cut` does, and keeps a CR and a byte-order mark."""
    memory: int | str
    tmp: StrPath


class ListOptions(LineOptions, total=False):
    output: StrPath
    """Writes the result there, and returns an empty list."""
    force: bool


def lines(
    files: Files,
    *,
    field: int | None = None,
    column: str | None = None,
    sheet: str | None = None,
    nulls: Sequence[str] = (),
    delimiter: str | None = None,
    raw: bool = False,
    memory: int | str | None = None,
    tmp: StrPath | None = None,
) -> _native.Lines:
    """The keys in files, for the `update` of any structure."""
    if not (named := paths(files)):
        raise ValueError("there is no file to read")
    if column is not None:
        if field is not None or raw:
            raise ValueError("column goes with neither field nor raw")
        read = {
            "sheet": sheet,
            "nulls": [nulls] if isinstance(nulls, str) else list(nulls),
            "delimiter": None if delimiter is None else ord(delimiter),
        }
        table = (column, json.dumps(read))
        return _native.Lines(named, None, None, False, budget(memory), tmp, table)
    if sheet is not None or nulls:
        raise ValueError("sheet and nulls go with column")
    if field is not None and field < 1 or delimiter is not None and not (field and delimiter):
        raise ValueError("a field counts from 1, and a delimiter needs one")
    separator = None if delimiter is None else delimiter.encode()
    return _native.Lines(named, field, separator, raw, budget(memory), tmp, None)


def _run(
    job: str, files: Files, k: int, options: ListOptions | LineOptions
) -> tuple[list[str], int]:
    reading: ListOptions = {**options}
    output, force = reading.pop("output", None), reading.pop("force", False)
    printed, distinct, skipped = lines(files, **reading).run(job, k, output, force)  # type: ignore[misc]
    tell([f"skipped {skipped:,} lines that lack the field"] if skipped else [])
    return text(printed).split("\n")[:-1], distinct


def _counted(printed: list[str]) -> list[tuple[str, int]]:
    return [(key, int(count)) for count, key in (line.split("\t", 1) for line in printed)]


def uniq(
    files: Files, keep: Literal["all", "once", "repeated"] = "all", **options: Unpack[ListOptions]
) -> list[str]:
    """Each key once, in first-seen order."""
    if keep not in ("all", "once", "repeated"):
        raise ValueError("keep is 'all', 'once' or 'repeated'")
    return _run(keep, files, 0, options)[0]


def counts(files: Files, **options: Unpack[ListOptions]) -> list[tuple[str, int]]:
    """Each key with its count, in first-seen order."""
    return _counted(_run("counts", files, 0, options)[0])


def distinct(files: Files, **options: Unpack[LineOptions]) -> int:
    """The number of distinct keys."""
    return _run("distinct", files, 0, options)[1]


def top(files: Files, k: int = 10, **options: Unpack[ListOptions]) -> list[tuple[str, int]]:
    """The most frequent keys with their counts; ties go by their bytes."""
    return _counted(_run("top", files, k, options)[0])


def largest(files: Files, k: int = 10, **options: Unpack[ListOptions]) -> list[str]:
    """The keys with the highest values as numbers."""
    return _run("largest", files, k, options)[0]


def smallest(files: Files, k: int = 10, **options: Unpack[ListOptions]) -> list[str]:
    """The keys with the lowest values as numbers."""
    return _run("smallest", files, k, options)[0]


def intersect(files: Files, **options: Unpack[ListOptions]) -> list[str]:
    """The keys that are in every file."""
    return _run("intersect", files, 0, options)[0]


def union(files: Files, **options: Unpack[ListOptions]) -> list[str]:
    """The keys that are in any file."""
    return _run("all", files, 0, options)[0]


def diff(files: Files, **options: Unpack[ListOptions]) -> list[str]:
    """The keys that are in the first file and no other."""
    return _run("diff", files, 0, options)[0]
