"""Which of a table's further columns are usable attributes, and of what kind."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import KINDS, Attribute, AttributeKind, find, level_key
from heedful.data.tables.cells import BLANKS, MISSING, TRUTHS, cell_text, read_truths
from heedful.data.tables.column import NO_TIME, Column, listed, quoted
from heedful.data.tables.limits import MAX_ATTRIBUTES, MAX_LEVELS
from heedful.data.tables.numbers import read_numbers, reading
from heedful.data.tables.options import Wanted
from heedful.data.tables.schemas import plain
from heedful.data.tables.table import Table
from heedful.data.tables.times import moments
from heedful.errors import HeedfulError

_SAMPLE = 1000
_MANY_LEVELS = 30
_FEW_SLIPS = 5
_CODE_WORDS = re.compile(
    "ids?|[gu]uid|(zip|post)?code|zip|phone|sku|isbn|ean|upc|asin|licen[cs]e|ref"
)
_INDEX = re.compile(r"unnamed\d*|index|row(id|num|number|no)?|level0|indexlevel0|#")
_LINK = re.compile(r"(https?:)?//|www\.|\S+\.(jpe?g|png|gif|webp|html?)$|\S+@\S+\.\w+$")
_ZERO_LED = re.compile(r"0\d+")


class _Unusable(Exception):
    """Says what a column holds, if it cannot be an attribute."""


def pick(
    table: Table,
    wanted: Wanted = None,
    known: Mapping[str, Attribute] | None = None,
    ignored: Mapping[str, str] | None = None,
) -> tuple[dict[str, tuple[Attribute, Column]], dict[str, str]]:
    """The attributes with their columns, and why each other column was left out.

    `known` attributes keep their names and kinds, and `ignored` columns stay left out.
    """
    kinds = wanted_kinds(wanted)
    picked: dict[str, tuple[Attribute, Column]] = {}
    left_out: dict[str, str] = {}
    for column in table.others:
        name = cell_text(column.name)
        match = find(known, name) if known else None
        try:
            if match is not None:
                attribute = _read(column, match.name, match.kind)
            elif kinds is not None and plain(name) not in kinds:
                raise _Unusable("not named")
            elif ignored and kinds is None and ignored.get(name, "empty") != "empty":
                raise _Unusable(ignored[name])
            else:
                attribute = _inferred(column, name, kinds)
        except _Unusable as reason:
            left_out[name] = str(reason)
            continue
        if attribute.name in picked:
            raise HeedfulError(
                f"two columns are called {quoted(name)}; rename one", source=table.source.label
            )
        picked[attribute.name] = attribute, column
        if len(picked) > MAX_ATTRIBUTES:
            raise too_many_attributes(table.source.label)
    return picked, left_out


def too_many_attributes(label: str) -> HeedfulError:
    return HeedfulError(
        f"there are over {MAX_ATTRIBUTES} attributes; name those that matter with --attributes",
        source=label,
    )


def wanted_kinds(wanted: Wanted) -> dict[str, Any] | None:
    """The kind, or None, for each wanted attribute's plain name."""
    if wanted is None:
        return None
    if not isinstance(wanted, Mapping):
        texts = wanted.split(",") if isinstance(wanted, str) else map(str, wanted)
        parts = [(text, *text.rpartition(":")[::2]) for text in texts]
        wanted = dict(
            (name, kind) if kind in KINDS and name else (text, None) for text, name, kind in parts
        )
    for name, kind in wanted.items():
        if kind is not None and kind not in KINDS:
            raise HeedfulError(f"attribute {name}: the kinds are {listed(KINDS)}, not {kind!r}")
    return {plain(str(name)): kind for name, kind in wanted.items()}


def check_found(wanted: Wanted, names: Sequence[str], label: str) -> None:
    """Refuse a wanted attribute that none of the columns supplied."""
    present = set(map(plain, names))
    for name in wanted_kinds(wanted) or ():
        if name not in present:
            raise HeedfulError(
                f"there is no attribute {quoted(name)}; "
                f"the columns that could be are {listed(names) or 'none'}",
                source=label,
            )


def _inferred(column: Column, name: str, kinds: dict[str, Any] | None) -> Attribute:
    kind = (kinds and kinds[plain(name)]) or _kind(column, name, kinds is not None)
    try:
        return _read(column, name, kind)
    except HeedfulError as error:
        if kinds and kinds[plain(name)]:
            raise
        error.problem += (
            ", or list the columns to use with --attributes, where NAME:category takes any text"
        )
        raise


def _read(column: Column, name: str, kind: AttributeKind) -> Attribute:
    column = replace(column, name=quoted(name)[1:-1]) if not name.isprintable() else column
    if kind != "category":
        values = read_numbers(column) if kind == "number" else read_truths(column)
        return Attribute(name, kind, column.spread(_as_written(values)))
    counts = _counts(column)
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        if text.lower() not in BLANKS:
            spellings.setdefault(level_key(text), text)
    if len(spellings) > MAX_LEVELS:
        raise too_many_levels(column.source.label, name)
    coder = Attribute(name, kind, np.empty(0), sorted(spellings.values()))
    values = np.array(list(map(coder.number, column.cells)), np.float64)
    return Attribute(name, kind, column.spread(values), coder.levels)


def _as_written(values: Array) -> Array:
    """A float64 copy in which float32's 4.1 is 4.1, so that a filter on it holds."""
    return (values.astype(str) if values.dtype == np.float32 else values).astype(np.float64)


def too_many_levels(label: str, name: str) -> HeedfulError:
    return HeedfulError(
        f"{quoted(name)} has over {MAX_LEVELS:,} different values, too many for a "
        "category; group them, or leave the column out",
        source=label,
    )


def _kind(column: Column, name: str, named: bool) -> AttributeKind:
    """Judged from a column's distinct values and their counts, not from its first rows."""
    lists = [cell for cell in column.cells[:_SAMPLE] if isinstance(cell, list | np.ndarray)]
    if any(isinstance(part, float | list | dict) for cell in lists for part in cell[:1]):
        raise _Unusable("nested data")
    counts = _counts(column, 2 * MAX_LEVELS)
    filled = {text: rows for text, rows in counts.items() if text.lower() not in MISSING}
    if not filled:
        if named:
            return "number"
        raise _Unusable("empty")
    if not named and _INDEX.fullmatch(plain(name)):
        raise _Unusable("row numbers")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split()
    coded = bool(words) and bool(_CODE_WORDS.fullmatch(words[-1]))
    if not coded and all(text.lower() in TRUTHS for text in filled):
        return "boolean"
    sample = sorted(filled)[:: len(filled) // _SAMPLE + 1]
    rows = sum(filled[text] for text in sample)
    coded = coded or any(map(_ZERO_LED.fullmatch, sample))
    worded = [text for text in sample if not reading(text)]
    word_rows = sum(filled[text] for text in worded)
    if not coded and 2 * word_rows < rows:
        # A few words among numbers are slips to be pointed out. Many are how the column is kept.
        if named or word_rows <= max(_FEW_SLIPS, rows // 10):
            return "number"
        if len(filled) > _MANY_LEVELS:
            raise _Unusable(f"numbers mixed with text such as {quoted(worded[0])}")
    if named:
        return "category"
    if 2 * sum(bool(_LINK.match(text)) for text in sample) > len(sample):
        raise _Unusable("links")
    if all(text[0] in "{[" and text[-1] in "}]" for text in sample):
        raise _Unusable("nested data")
    if not coded and all(set(moments(text)) - {None, NO_TIME} for text in sample):
        raise _Unusable("dates")
    unique = 2 * len(filled) > sum(filled.values())
    wordy = sum(text.count(" ") + len(text) / 20 for text in sample) > 5 * len(sample)
    if coded and unique and len(filled) > 1:
        raise _Unusable("codes")
    tagged = 2 * sum("|" in text for text in sample) > len(sample)
    if not tagged and (
        (unique and len(filled) > _MANY_LEVELS) or (wordy and (unique or len(filled) == 1))
    ):
        raise _Unusable("free text")
    if len(counts) > MAX_LEVELS:
        raise _Unusable(f"over {MAX_LEVELS:,} different values")
    return "category"


def _counts(column: Column, enough: int | None = None) -> dict[str, int]:
    """The number of rows that hold each text. Of very many distinct texts, `enough` will do."""
    cells, codes = column.cells, column.codes
    if isinstance(cells, np.ndarray):
        cells, sizes = np.unique(cells, return_counts=True)
    else:
        sizes = np.ones(len(cells), int) if codes is None else np.bincount(codes, None, len(cells))
    distinct = codes is not None or isinstance(cells, np.ndarray)
    step = max(len(cells) // enough, 1) if enough and distinct else 1
    counts: dict[str, int] = {}
    for text, size in zip(map(cell_text, cells[::step]), sizes[::step].tolist(), strict=True):
        counts[text] = counts.get(text, 0) + size
    return counts
