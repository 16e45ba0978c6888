"""Reading a column as ids, as text, or as true and false."""

import re
import unicodedata
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.tables.column import ABSENT, Column
from heedful.data.vocabulary import MAX_ID_LENGTH, Ids, id_text, whole_ids
from heedful.errors import HeedfulError

BLANKS = frozenset(["", "nan", "null", "n/a", "#n/a", "<na>", "\\n", "nat", "-", "–", "—"])
"""Cells that hold nothing, in any column but one of ids or titles."""

MISSING = BLANKS | {"na", "none", "nil", "?", "--", "n.a.", "."}
"""Cells that hold nothing where a number is due. Elsewhere, `NA` may be North America."""

TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "on", "wahr", "ja", "vrai", "oui"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "off", "falsch", "nein", "faux"], 0.0),
    "non": 0.0,
}

_THUMBS = {"up": 1.0, "good": 1.0, "positive": 1.0, "down": 0.0, "bad": 0.0, "negative": 0.0}
_THUMBS |= {"like": 1.0, "liked": 1.0, "dislike": 0.0, "disliked": 0.0, "neutral": np.nan}
_FLOATS = float, np.floating
_ROUNDED = re.compile(r"[0-9][.,][0-9]{1,14}E\+[1-9][0-9]")


def is_empty(cell: Any) -> bool:
    return cell is None or cell is ABSENT or (isinstance(cell, _FLOATS) and cell != cell)


def cell_text(cell: Any) -> str:
    """A cell as trimmed, normalised text. A list's parts are joined by bars."""
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip())
        return text if text.isascii() else text.encode(errors="replace").decode()
    if type(cell) is int:
        return str(cell)
    if is_empty(cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, list | tuple | np.ndarray):
        return "|".join(cell_text(str(part)) for part in cell)
    return str(cell).removesuffix(".0")


def read_ids(column: Column, empty_ok: bool = False) -> Ids:
    """With `empty_ok`, an empty cell has the id ""."""
    column = column.distinct()
    cells, codes = column.cells, column.codes
    if integer := isinstance(cells, np.ndarray) and cells.dtype.kind in "iuO":
        cells = list(map(str, cells.tolist()))
    if codes is None or not _canonical(cells):
        cells = [_id(column, at, cell, empty_ok) for at, cell in enumerate(cells)]
    elif integer or whole_ids(cells) is cells:
        return Ids(cells, codes, integer)
    distinct: dict[str, int] = {}
    recode = [distinct.setdefault(text, len(distinct)) for text in whole_ids(cells)]
    return Ids(list(distinct), column.spread(np.array(recode, np.int32)), integer)


def _canonical(cells: Any) -> bool:
    """Whether distinct cells are all ids just as they stand, checked without a Python loop."""
    if not len(cells) or not isinstance(cells[0], str):
        return False
    joined = "".join(cells)
    return (
        joined.isprintable()
        and "E+" not in joined
        and "\\N" not in joined
        and unicodedata.is_normalized("NFC", joined)
        and all(cells)
        and (not any(mark in joined for mark in '=+-@"') or len(set(cells)) == len(cells))
        and max(map(len, cells)) <= MAX_ID_LENGTH
        and (" " not in joined or list(map(str.strip, cells)) == cells)
    )


def _id(column: Column, at: int, cell: Any, empty_ok: bool) -> str:
    try:
        text = "" if not isinstance(cell, str) and is_empty(cell) else id_text(cell)
    except HeedfulError as error:
        raise column.error(column.row_of(at), f"{column.name} {error}") from None
    text = "" if text == "\\N" else text  # A database's dump of NULL.
    if not text and not empty_ok:
        raise column.empty(column.row_of(at))
    separator = column.source.separator
    if separator and separator in text and ("\n" in text or "\r" in text):
        raise column.fault(at, "runs over several lines; close the quote on this one, or remove it")
    if "E+" in text and _ROUNDED.fullmatch(text):
        raise column.fault(at, "is an id that a spreadsheet has rounded; export the column as text")
    return text


def truth(cell: Any) -> float | None:
    """1.0, 0.0, NaN for an empty cell, or None for anything else."""
    text = cell_text(cell).lower()
    return np.nan if text in MISSING else TRUTHS.get(text)


def thumb(cell: Any) -> float | None:
    """`truth`, with words such as up and down as well."""
    return _THUMBS.get(cell_text(cell).lower(), truth(cell))


def read_truths(column: Column) -> Array:
    """1.0, 0.0 or NaN for each of the column's `cells`."""
    if isinstance(column.cells, np.ndarray) and np.isin(column.cells, (0, 1)).all():
        return column.cells.astype(np.float64)
    truths = list(map(truth, column.cells))
    if None in truths:
        raise column.fault(truths.index(None), "is not true or false; write 1 or 0, yes or no")
    return np.array(truths, np.float64)
