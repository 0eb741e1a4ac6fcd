from collections.abc import Iterator
from html import escape
from importlib import import_module
from typing import Any

from . import _native
from ._pandas import to_pandas

_ROWS_AT_ONCE = 1 << 14
_SHOWN_ROWS = 20
_SHOWN_CHARACTERS = 60


class Columns:
    """What is known of a result beside its rows."""

    _heading: _native.Heading

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._heading.columns]

    @property
    def types(self) -> list[str]:
        return [kind for _, kind in self._heading.columns]

    @property
    def is_nothing(self) -> bool:
        """Whether the statement gives no result, as `SET` does."""
        return self._heading.is_nothing


class Result(Columns):
    """A query's rows, in memory. pandas, Polars, PyArrow and DuckDB read it as an Arrow stream."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows, self._heading = rows, rows.heading

    @property
    def changed(self) -> int | None:
        """The number of rows that `INSERT`, `UPDATE`, `DELETE` or `COPY` has written."""
        return self.rows()[0][0] if self._heading.is_count and len(self) else None

    def rows(self, start: int = 0, stop: int | None = None) -> list[tuple[Any, ...]]:
        """All rows, or those of the slice from `start` to `stop`."""
        return self._rows.tuples(*slice(start, stop).indices(len(self))[:2])

    def to_arrow(self) -> Any:
        return import_module("pyarrow").table(self)

    def to_pandas(self, *, coerce_float: bool = False) -> Any:
        """Whole numbers stay exact, also sums and those beside a NULL. Numbers with decimals are
        `Decimal` objects, or with `coerce_float` floats. It needs PyArrow too."""
        return to_pandas(self.to_arrow(), coerce_float)

    def to_polars(self) -> Any:
        return import_module("polars").DataFrame(self)

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, if there is one."""
        return next(iter(self.rows(0, 1)), None)

    # As DuckDB calls them.
    fetchall, df, pl = rows, to_pandas, to_polars

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __len__(self) -> int:
        return self._rows.count()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self.rows(start, start + _ROWS_AT_ONCE)

    def _cells(self) -> list[list[str]]:
        """The heading and the first rows: short, and with no control character."""

        def shown(cell: str) -> str:
            start = (it if it.isprintable() else repr(it)[1:-1] for it in cell[:_SHOWN_CHARACTERS])
            return "".join(start) + "..." * (len(cell) > _SHOWN_CHARACTERS)

        return [list(map(shown, row)) for row in [self.columns, *self._rows.head(_SHOWN_ROWS)]]

    def _footer(self) -> str:
        return f"{len(self):,} row" + "s" * (len(self) != 1)

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([*lines, f"({self._footer()})"])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        heading, *body = self._cells()
        rows = "".join(row("td", cells) for cells in body)
        # The class keeps notebooks from typesetting what stands between two dollar signs.
        table = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{table}<thead>{row('th', heading)}</thead>{rows}</table><p>{self._footer()}</p>"
