import json
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from . import _native
from ._bitmap import Bitmap
from ._common import ArrowStream, StrPath, budget, paths, tell
from ._frames import as_frame, as_stream, lost_meanings
from ._parameters import Parameters, bind
from ._statements import Statements

if TYPE_CHECKING:
    import polars

Source = StrPath | Iterable[StrPath] | ArrowStream | Mapping[str, Any] | Sequence[Mapping[str, Any]]
_FOR_TEXT = {"nulls", "delimiter", "header", "quotes", "skip", "skip_empty_rows", "encoding"}
_FOR_TEXT |= {"escape", "skip_footer", "comment", "pattern", "skip_bad_lines", "sheet"}


class Options(TypedDict, total=False):
    """The options of `bitsift index`."""

    nulls: Sequence[str]
    types: Mapping[str, str]
    tags: Mapping[str, str | None]
    layouts: Mapping[str, str]
    sort_by: Sequence[str]
    delimiter: str
    header: bool
    quotes: bool
    escape: str
    skip: int
    skip_footer: int
    comment: str
    pattern: str
    skip_bad_lines: bool
    sheet: str
    skip_empty_rows: bool
    encoding: str
    date_order: Literal["dmy", "mdy"]
    decimal: Literal[".", ","]
    memory: int | str
    tmp: StrPath
    force: bool


def builder(options: Options) -> _native.Builder:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r}")

    def listed(names: Sequence[str]) -> list[str]:
        return [names] if isinstance(names, str) else list(names)

    def chosen(option: str, choices: dict[object, str]) -> str | None:
        if (value := options.get(option)) is not None and value not in choices:
            raise ValueError(f"{option} is {' or '.join(map(repr, choices))}")
        return choices.get(value)

    read = {
        "nulls": listed(options.get("nulls", [])),
        "types": list(options.get("types", {}).items()),
        "tags": list(options.get("tags", {}).items()),
        "delimiter": ord(options["delimiter"]) if "delimiter" in options else None,
        "no_header": not options.get("header", True),
        "no_quotes": not options.get("quotes", True),
        "header": bool(options.get("header", False)),
        "escape": ord(options["escape"]) if "escape" in options else None,
        "skip_lines": options.get("skip"),
        "skip_footer": options.get("skip_footer"),
        "comment": options.get("comment"),
        "pattern": options.get("pattern"),
        "skip_bad_lines": options.get("skip_bad_lines", False),
        "sheet": options.get("sheet"),
        "skip_empty_rows": options.get("skip_empty_rows", False),
        "encoding": options.get("encoding"),
        "date_order": chosen("date_order", {"dmy": "day_first", "mdy": "month_first"}),
        "decimal": chosen("decimal", {".": "point", ",": "comma"}),
    }
    return _native.Builder(
        json.dumps(read),
        list(options.get("layouts", {}).items()),
        listed(options.get("sort_by", [])),
        budget(options.get("memory")),
        options.get("tmp"),
        options.get("force", False),
    )


def _input(source: Any, options: Options) -> list[StrPath] | _native.Frame:
    if not hasattr(source, "__arrow_c_stream__"):
        return paths(source)
    if for_text := options.keys() & _FOR_TEXT:
        raise TypeError(f"the option {min(for_text)!r} is for text files, not for a data frame")
    return as_frame(source)


class Index(Statements):
    """An indexed table, called `t` in SQL. Each call sees its latest version."""

    _inner: _native.Index
    path: Path | None

    def __init__(self, inner: _native.Index, path: StrPath | None, paths: bool = True) -> None:
        self._inner, self._paths = inner if paths else inner.without_paths(), paths
        self.path = None if path is None else Path(path).absolute()

    @property
    def columns(self) -> dict[str, str]:
        """Each column's type, by its name."""
        return dict(self._inner.shape()[2])

    def count(self, condition: str = "true", parameters: Parameters = None) -> int:
        """The number of rows that meet an SQL condition."""
        count, notices = self._inner.count(condition, bind(parameters))
        tell(notices)
        return count

    def matching(self, condition: str, parameters: Parameters = None) -> Bitmap:
        """The positions of the rows that meet a condition."""
        return Bitmap(self.sql(f"SELECT rowid FROM t WHERE ({condition}\n)", parameters))

    def lazy(self) -> "polars.LazyFrame":
        """The table for Polars and DuckDB, whose filters and columns then reach the index."""
        from ._lazy import scan

        return scan(self, "t")

    def append(
        self,
        source: Source,
        *,
        key: Sequence[str] | None = None,
        resume: bool = False,
        **options: Unpack[Options],
    ) -> int:
        """Adds rows, all or none, and returns their number. Rows that were taken in already are
        refused, unless `resume` passes over them or `force` repeats them.

        With a `key` of columns, a row replaces the stored rows that have its values there, and
        nothing is refused as a repeat. Of the new rows with one key, only the last counts."""
        columns = None if key is None else [key] if isinstance(key, str) else list(key)
        path, source_rows = self._stored(), _input(as_stream(source, self.columns), options)
        rows, notices = builder(options).append(source_rows, path, columns, resume)
        tell(notices)
        return rows

    def compact(self) -> None:
        """Merges small segments, and erases deleted rows."""
        builder({}).compact(self._stored())

    def info(self) -> dict[str, Any]:
        """What `bitsift info --json` prints."""
        return {"kind": "index", **json.loads(self._inner.info())}

    def verify(self) -> None:
        """Checks every byte."""
        self._inner.verify()

    def _stored(self) -> Path:
        if self.path is None:
            raise _native.Error("this index is temporary; give bitsift.index a path")
        return self.path

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """All rows and columns. A reader's filters reach the index only through `lazy`."""
        return self._batches("FROM t").__arrow_c_stream__()

    def __len__(self) -> int:
        return self._inner.shape()[0]

    def __reduce__(self) -> tuple[object, tuple[Path]]:
        return partial(open, paths=self._paths), (self._stored(),)

    def __repr__(self) -> str:
        return (
            f"<Index {self.path or '(temporary)'}: {len(self):,} rows, {len(self.columns)} columns>"
        )


def index(
    source: Source, path: StrPath | None = None, *, paths: bool = True, **options: Unpack[Options]
) -> Index:
    """Indexes files, a folder, any Arrow stream such as a data frame, a dict of columns or a list
    of dicts. With no `path`, the index lasts as long as the object. Without `paths`, its statements
    reach no file, URL or `COPY`."""
    source = as_stream(source)
    inner, notices = builder(options).build(_input(source, options), path)
    tell([*notices, *lost_meanings(source)])
    return Index(inner, path, paths)


def open(path: StrPath, *, memory: int | str | None = None, paths: bool = True) -> Index:
    """Opens an index, whose queries may take so much `memory`. Without `paths`, its statements
    reach no file, URL or `COPY`."""
    return Index(_native.Index(path, budget(memory)), path, paths)
