"""Tables that are not one row for each pair: lists of ids, which are read, and grids."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from heedful.data.tables.cells import MISSING, cell_text
from heedful.data.tables.column import Column, Source, numbered, quoted
from heedful.data.tables.content import line_at, not_text
from heedful.data.tables.delimited import Delimited
from heedful.data.tables.frames import Frame
from heedful.data.tables.header import filled, is_number
from heedful.data.tables.nested import is_bracketed, parts_of
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import CHOICES, RATINGS, Schema, bare
from heedful.errors import HeedfulError

_SAMPLE = 300
_MARKS = re.compile(r"[,;|\s]+")
_CORNER = re.compile(r"user\w*|uid|(customer|member|person)?id")
_PLURAL = re.compile(r".*[^su]s|.*list|following|basket|sequence|history")


class Adjacency(Frame):
    """Lines that hold an id, and then the ids that go with it."""

    def __init__(self, text: Delimited) -> None:
        try:
            lines = text.content[text.start :].decode().splitlines()
        except UnicodeDecodeError as error:
            raise not_text(text.label, error) from None
        mark = None if text.separator == " " else text.separator
        rows = [[cell for cell in line.split(mark) if cell.strip()] for line in lines]
        self.lines = np.repeat(np.arange(len(rows)), [max(len(row) - 1, 0) for row in rows])
        self.lines += line_at(text.content, text.start)
        owners = [row[0] for row in rows for _ in row[1:]]
        super().__init__([(0, owners), (1, [cell for row in rows for cell in row[1:]])], text.label)
        self.notes = ("each line was taken as a user, and then a list of ids",)

    def place(self, row: int) -> str:
        return f"{self.label}, line {self.lines[row]}"


def is_adjacency(text: Delimited) -> bool:
    """Whether lines are of many lengths, each starts with a new id, and the rest look alike."""
    if not text.names or text.headed:
        return False
    rows = [row[: filled(row)] for row in text.first_rows]
    widths, cells = Counter(map(len, rows)), [cell for row in rows for cell in row[1:]]
    uneven = len(widths) > 2 and 3 * max(widths.values()) <= 2 * len(rows) and max(widths) > 3
    alike = len(set(map(is_number, cells))) == 1 and all(
        map(re.compile(r"[\w-]+").fullmatch, cells)
    )
    return uneven and alike and len({row[0] for row in rows}) == len(rows)


def one_in_a_cell(roles: dict[str, Column], role: str, heading: str) -> dict[str, Column]:
    """The columns with a row for each id, if the role's cells hold lists of them."""
    column = roles[role]
    if isinstance(column.cells, np.ndarray) or not _are_lists(column.cells[:_SAMPLE], heading):
        return roles
    lists = list(map(_ids, column.cells))
    each = lists if column.codes is None else [lists[code] for code in column.codes.tolist()]
    rows = np.repeat(np.arange(len(each)), list(map(len, each)))
    cells, codes = numbered(list(chain.from_iterable(each)))
    ids = replace(column, cells=cells, codes=codes, origins=rows)
    return {name: ids if name == role else other.take(rows) for name, other in roles.items()}


def _ids(cell: Any) -> list[str]:
    text = cell_text(cell)
    if not isinstance(cell, str) or is_bracketed(text):
        return parts_of(cell) or []
    return [] if text.lower() in MISSING else list(filter(None, _MARKS.split(text)))


def _are_lists(cells: list[Any], heading: str) -> bool:
    """Ids with blanks or commas in them, such as titles, are not lists."""
    if any(isinstance(cell, list | np.ndarray) for cell in cells):
        return True
    texts = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in MISSING]
    if texts and all(text[:1] + text[-1:] == "[]" for text in texts):
        return True
    several = [text for text in texts if _MARKS.search(text.strip())]
    if not several:
        return False
    lists = list(map(_ids, texts))
    coded = all(re.search(r"\d", part) for parts in lists for part in parts)
    if _PLURAL.fullmatch(bare(heading)):
        return coded or not any(re.search(r"[^,;|\s]\s+[^,;|\s]", text) for text in several)
    # Under any other name, ids must turn up both first and later in lists of several lengths.
    firsts, later = (
        {parts[0] for parts in lists if parts},
        {p for parts in lists for p in parts[1:]},
    )
    return coded and len(set(map(len, lists))) > 2 and 4 * len(firsts & later) > len(firsts)


def refuse_shapes(source: Source, schema: Schema, options: Options) -> None:
    """Name a form that would otherwise be misread, or be refused for a missing column."""
    item = next((role for role in schema.roles if role.name == "item"), None)
    if schema is RATINGS and source.symmetric:
        raise HeedfulError("a symmetric matrix joins users to users; give it as --follows")
    if (
        item is None
        or "item" in options.names(schema)
        or any(bare(n) in item.tier_of for n in source.names)
    ):
        return
    if schema is RATINGS and len(source.names) > 2 and _is_grid(source):
        raise HeedfulError(
            "this looks like a grid, with a column for each item; make it long, with one row of "
            "user, item and rating for each cell that is filled (unpivot or melt)"
        )
    ends = Counter(re.sub(r"[._ ][^._ ]+$|\d+$", "", name) for name in source.names)
    if schema is CHOICES and source.headed and max(ends.values()) > 1:
        raise HeedfulError(
            f"the choices are in wide form, with a {quoted(ends.most_common()[0][0])} column "
            "for each alternative; unpivot or melt them, to one row for each item shown"
        )


def _is_grid(source: Source) -> bool:
    users = list(map(cell_text, source.head(0)))
    corner = source.names[0] if source.headed else users[0]
    if not (_CORNER.fullmatch(bare(corner)) or (not corner and len(source.names) > 3)):
        return False
    if len(set(users)) < len(users) or (not source.headed and re.search(r"\d", corner)):
        return False
    cells = (c for at in range(1, min(len(source.names), 20)) for c in source.head(at)[1:])
    return len(users) > 1 and all(is_number(c) or cell_text(c).lower() in MISSING for c in cells)
