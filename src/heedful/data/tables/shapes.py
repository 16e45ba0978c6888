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
from heedful.data.tables.look import Look
from heedful.data.tables.nested import is_bracketed, parts_of
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import CHOICES, RATINGS, Schema, bare
from heedful.errors import HeedfulError

_SAMPLE = 300
_MARKS = re.compile(r"[,;|\s]+")
_PLURAL = re.compile(r"(?!series|news).*[^su]s|.*list|following|basket|sequence|history")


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
        owners = [row[0].rstrip(":") for row in rows for _ in row[1:]]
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
    odd = len(rows) - max(widths.values(), default=0)
    uneven = odd >= max(2, len(rows) / 4) and max(widths) > (3 if len(widths) > 2 else 4)
    alike = len(set(map(is_number, cells))) == 1 and re.fullmatch(r"[\w-]+", "".join(cells))
    return uneven and bool(alike) and len({row[0] for row in rows}) == len(rows)


def one_in_a_cell(roles: dict[str, Column], role: str, heading: str) -> dict[str, Column]:
    """The columns with a row for each id, if the role's cells hold lists of them."""
    column = roles[role]
    if isinstance(column.cells, np.ndarray) or not _are_lists(column.cells, heading):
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
    plural = _PLURAL.fullmatch(bare(heading))
    cells = cells if plural else cells[:_SAMPLE]
    if any(isinstance(cell, list | np.ndarray) for cell in cells):
        return True
    texts = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in MISSING]
    if texts and all(text[:1] + text[-1:] == "[]" for text in texts):
        return True
    if not any(_MARKS.search(text.strip()) for text in texts):
        return bool(plural and texts) and len(texts) < len(cells)
    lists = list(map(_ids, set(texts)))
    ids, later = set(chain(*lists)), {part for parts in lists for part in parts[1:]}
    firsts = {parts[0] for parts in lists if len(parts) > 1}
    coded = all(re.search(r"\d", part) for part in ids)
    spaced = any(re.search(r"[^,;|\s]\s+[^,;|\s]", text) for text in texts)
    # Ids turn up both first and later, in lists of several lengths.
    mixing, lengths = 4 * len(firsts & later) > len(firsts), len(set(map(len, lists)))
    if plural:
        return coded or not spaced or (mixing and len(ids) <= len(lists))
    return coded and mixing and lengths > 1 + spaced


def refuse_shapes(source: Source, schema: Schema, options: Options) -> None:
    """Name a form that would otherwise be misread, or be refused for a missing column."""
    if schema is RATINGS and source.symmetric:
        raise HeedfulError("a symmetric matrix joins users to users; give it as --follows")
    if schema not in (RATINGS, CHOICES) or "item" in options.names(schema):
        return
    if schema is RATINGS and len(source.names) > 2 and _is_grid(source):
        raise HeedfulError(
            "this looks like a grid of users and items; make it long, with one row of "
            "user, item and rating for each cell that is filled (unpivot or melt)"
        )
    if schema is RATINGS or any(bare(name) in CHOICES.roles[2].tier_of for name in source.names):
        return
    ends = Counter(re.sub(r"[._ ][^._ ]+$|\d+$", "", name) for name in source.names)
    if source.headed and max(ends.values()) > 1:
        raise HeedfulError(
            f"the choices are in wide form, with a {quoted(ends.most_common()[0][0])} column "
            "for each alternative; unpivot or melt them, to one row for each item shown"
        )


def _is_grid(source: Source) -> bool:
    """Whether one id starts each row, and the rest are numbers under names that have no role."""
    if any(bare(name) in role.tier_of for name in source.names[1:] for role in RATINGS.roles):
        return False
    ids = Look(source, 0)
    if not len(set(ids.cells)) == len(ids.cells) > 1:
        return False
    rest = [Look(source, at) for at in range(1, min(len(source.names), 20))]
    corner = source.names[0] if source.headed else ids.cells[0]
    named = source.headed or all(one.cells[0] and not is_number(one.cells[0]) for one in rest)
    gaps = any(one.filled < len(one.cells) for one in rest)
    usual = bare(corner) in (*RATINGS.roles[0].tier_of, "id", "name")
    numeric = all(is_number(c) or c not in one.counts for one in rest for c in one.cells[1:])
    return numeric and (usual or (len(rest) > 2 and (not corner or (named and gaps))))
