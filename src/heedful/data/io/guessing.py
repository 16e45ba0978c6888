"""What kind of thing a column of an items table holds, judged by its name and its cells."""

import re
from collections import Counter
from typing import Any

import numpy as np

from heedful.data.tables.cells import MISSING, TRUTHS, cell_text
from heedful.data.tables.column import Column, quoted
from heedful.data.tables.limits import MAX_LEVELS
from heedful.data.tables.nested import is_bracketed, parts_of, vector_of
from heedful.data.tables.numbers import reading
from heedful.data.tables.schemas import plain, words_of
from heedful.data.tables.times import is_date, is_epoch
from heedful.data.vocabulary import whole_ids

_SAMPLE = 1000
_MANY_LEVELS = 30
_FEW_SLIPS = 5
_MOST_SERIALS = 100_000
_CODES = re.compile(
    r"(.* )?(ids?|[gu]uid|(zip|post)? ?code|zip|phone|sku|isbn|ean|upc|asin|licen[cs]e|ref)"
)
_NUMBERED = re.compile(
    r"\w{3,}(?<!pa)(?<!b)id|.* (no|key)|(serial|part|model|account|item|product) number"
    r"|host|owner|seller|vendor|supplier|author|user"
)
_GROUPS = re.compile(r"categor|brand|genre|type|class|department|colou?r|style|group|aisle|tag")
_PROSE = re.compile(r"desc(ription)?|summary|abstract|overview|synopsis|plot|body|text|blurb|bio")
_TAGS = re.compile(r"tags?|keywords|genres|categories|amenities|labels|topics|authors|artists")
_VECTORS = re.compile(r"emb(ed(ding)?)?s?|vec(tor)?s?")
_DATED = re.compile(r".*\b(date|time|timestamp|at|on|added|created|published|released|updated)")
_DAY = re.compile(r"[34]\d{4}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d")
_INDEX = re.compile(r"unnamed\d*|index|row(id|num|number|no)?|level0|indexlevel0|#")
_LINK = re.compile(r"(https?:)?//|www\.|\S+\.(jpe?g|png|gif|webp|html?)$|\S+@\S+\.\w+$")
_FRACTION = re.compile(r"-?\d*\.\d{2,}(e-?\d+)?")
_ZERO_LED = re.compile(r"0\d+")


class Unusable(Exception):
    """Says what a column holds, if it is of no use."""


def guess(column: Column, name: str, named: bool) -> str:
    """Judged from a column's distinct values and their counts, not from its first rows."""
    words = words_of(name)
    if _is_vector(column, words):
        return "vector"
    counts = cell_counts(column, 2 * MAX_LEVELS)
    filled = {text: rows for text, rows in counts.items() if text.lower() not in MISSING}
    if not filled:
        if named:
            return "number"
        raise Unusable("empty")
    if not named and _INDEX.fullmatch(plain(name)):
        raise Unusable("row numbers")
    sample = sorted(filled)[:: len(filled) // _SAMPLE + 1]
    coded = bool(_CODES.fullmatch(words))
    if not coded and all(text.lower() in TRUTHS for text in filled):
        return "boolean"
    if not named and 2 * sum(bool(_LINK.match(text)) for text in sample) > len(sample):
        raise Unusable("links")
    if any(isinstance(cell, list | tuple | np.ndarray) for cell in _spread(column)):
        return _tags_unless_nested(_spread(column))
    if name.endswith(":token_seq"):
        return "tags"
    coded |= any(map(_ZERO_LED.fullmatch, sample))
    if not named and _NUMBERED.fullmatch(words):
        coded |= all(map(str.isdigit, whole_ids(sample)))
    worded = [text for text in sample if not reading(text)]
    rows, word_rows = (sum(filled[text] for text in some) for some in (sample, worded))
    if not coded and 2 * word_rows < rows:
        days = words.endswith(("date", "added")) and all(map(_DAY.fullmatch, sample))
        if days or (_DATED.fullmatch(words) and all(map(is_epoch, sample))):
            return "date"
        # A few words among numbers are slips to be pointed out. Many are how the column is kept.
        if named or word_rows <= max(_FEW_SLIPS, rows // 10):
            return "number"
        if len(filled) > _MANY_LEVELS:
            raise Unusable(f"numbers mixed with text such as {quoted(worded[0])}")
    if all(map(is_bracketed, sample)):
        return _tags_unless_nested(sample)
    if not coded and all(map(is_date, sample)):
        return "date"
    unique = 2 * len(filled) > sum(filled.values())
    if coded and not named and (not _GROUPS.search(words) or len(counts) > MAX_LEVELS):
        serial = sum(filled.values()) == len(filled) and len(column) > _MOST_SERIALS
        if serial or "phone" in words:
            raise Unusable("codes")
        return "code"
    last = words.rpartition(" ")[2]
    wordy = sum(text.count(" ") + len(text) / 20 for text in sample) > 5 * len(sample)
    if _PROSE.fullmatch(last) and (wordy or (last == words and (unique or len(filled) == 1))):
        return "text"
    many = (unique and len(filled) > _MANY_LEVELS) or len(counts) > MAX_LEVELS
    barred = sum("|" in text for text in sample)
    listing = bool(_TAGS.fullmatch(last))
    if barred > len(sample) / 2 * (wordy or many) or _are_comma_tags(sample, listing):
        return "tags"
    if (many and not named) or (wordy and (unique or len(filled) == 1)):
        return "text"
    return "tags" if listing else "category"


def tag_separator(column: Column) -> str:
    """What parts the tags in a column's text, where there are no bars or brackets."""
    if column.name.endswith(":token_seq"):
        return " "
    texts = [cell for cell in _spread(column) if isinstance(cell, str) and not is_bracketed(cell)]
    return next((mark for mark in ("|", ";", " / ") if any(mark in text for text in texts)), ",")


def _spread(column: Column) -> Any:
    return column.cells[:: len(column.cells) // _SAMPLE + 1]


def _tags_unless_nested(cells: Any) -> str:
    lists = list(map(parts_of, cells))
    if any(parts is None or any(map(_FRACTION.fullmatch, parts[:1])) for parts in lists):
        raise Unusable("nested data")
    return "tags"


def _are_comma_tags(texts: list[str], named: bool) -> bool:
    """Tags are short, and turn up in any place in a cell. `Portland, OR` and prose do not."""
    lists = [[part.strip() for part in re.split("[,;]| / ", text)] for text in texts]
    parts = Counter(part for each in lists for part in each)
    firsts, later = {each[0] for each in lists}, {part for each in lists for part in each[1:]}
    if not later or sum(part.count(" ") for part in parts) > 3 * len(parts):
        return False
    return named or 5 * len(firsts & later) > min(len(firsts), len(later)) >= 2


def _is_vector(column: Column, words: str) -> bool:
    if isinstance(column.cells, np.ndarray):
        return False
    named, vectors = any(map(_VECTORS.fullmatch, words.split())), []
    for cell in (cell for cell in column.cells if cell is not None):
        if (vector := vector_of(cell)) is None or (len(vector) and reading(cell)):
            return False
        vectors += [vector] * (len(vector) > 0)
        if len(vectors) == _MANY_LEVELS:
            break
    if not vectors or named:
        return bool(vectors)
    size, count = Counter(map(len, vectors)).most_common(1)[0]
    return size > 2 and count > 0.7 * len(vectors) and any((v != np.rint(v)).any() for v in vectors)


def cell_counts(column: Column, enough: int | None = None) -> dict[str, int]:
    """The number of rows that hold each text. Of very many distinct texts, `enough` will do."""
    column = column.distinct()
    cells, sizes = column.cells, column.sizes()
    step = max(len(cells) // enough, 1) if enough and column.codes is not None else 1
    counts: dict[str, int] = {}
    for text, size in zip(map(cell_text, cells[::step]), sizes[::step].tolist(), strict=True):
        counts[text] = counts.get(text, 0) + size
    return counts
