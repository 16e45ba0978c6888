"""A study's table, stated once and shown as plain text, as Markdown or in a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import polars as pl

from heedful.terminal import aligned, printable

_TEXT_WIDTH = 100
_MARKDOWN_ESCAPES = str.maketrans({sign: "\\" + sign for sign in "\\|<>[]*`"})


@dataclass(frozen=True, eq=False)
class Table:
    """`formats` gives a column's format specification; other floats get four decimals."""

    title: str
    frame: pl.DataFrame
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)

    @property
    def numeric(self) -> list[bool]:
        return [dtype.is_numeric() for dtype in self.frame.dtypes]

    def cells(self) -> list[list[str]]:
        """The header, then each row, as printable text."""
        specs = [self.formats.get(column) for column in self.frame.columns]
        rows = [list(map(_cell, row, specs, strict=True)) for row in self.frame.iter_rows()]
        return [list(map(printable, self.frame.columns)), *rows]

    def text(self) -> str:
        header, *rows = self.cells()
        grid = aligned(header, rows, self.numeric)
        return "\n".join([printable(self.title), grid, *filter(None, [paragraph(self.note)])])

    def markdown(self) -> str:
        cells = [[cell.translate(_MARKDOWN_ESCAPES) for cell in row] for row in self.cells()]
        cells.insert(1, ["---:" if numeric else "---" for numeric in self.numeric])
        grid = "\n".join(f"| {' | '.join(row)} |" for row in cells)
        return "\n\n".join(filter(None, [f"### {self.title}", grid, paragraph(self.note)]))


def paragraph(text: str) -> str:
    return fill(printable(text), _TEXT_WIDTH, break_on_hyphens=False)


def plain_text(tables: Sequence[Table], conclusion: Sequence[str]) -> str:
    """Tables, then the conclusion, which so ends up next to the prompt."""
    return "\n\n".join([*(table.text() for table in tables), "\n".join(map(paragraph, conclusion))])


def _cell(value: Any, spec: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, spec or (",d" if isinstance(value, int) else ".4f"))
    return printable(str(value))
