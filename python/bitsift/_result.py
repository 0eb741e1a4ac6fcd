from collections.abc import Iterator
from html import escape
from importlib import import_module
from typing import Any

from . import _native

_SHOWN_ROWS = 20
_SHOWN_CHARACTERS = 60


class Result:
    """A query's rows, in memory. pandas, Polars, PyArrow and DuckDB read it as an Arrow stream."""

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._rows.columns]

    @property
    def types(self) -> list[str]:
        return [kind for _, kind in self._rows.columns]

    def rows(self) -> list[tuple[Any, ...]]:
        return self._rows.tuples()

    def to_arrow(self) -> Any:
        return import_module("pyarrow").table(self)

    def to_pandas(self) -> Any:
        """Needs PyArrow too."""
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        return import_module("polars").DataFrame(self)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __len__(self) -> int:
        return self._rows.count()

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows())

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
