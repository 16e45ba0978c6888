"""Reading a table's further columns as attributes, texts and vectors."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import (
    DESCRIPTIVE,
    KINDS,
    Attribute,
    AttributeKind,
    check_count,
    check_levels,
    find,
    level_key,
)
from heedful.data.catalogue import Catalogue, Items, Texts
from heedful.data.io.guessing import Unusable, cell_counts, guess, tag_separator
from heedful.data.tables.cells import BLANKS, cell_text, read_truths
from heedful.data.tables.column import ABSENT, NO_TIME, Column, listed, quoted
from heedful.data.tables.limits import MAX_LEVELS
from heedful.data.tables.nested import read_vectors, tag_text
from heedful.data.tables.numbers import read_numbers
from heedful.data.tables.options import Wanted
from heedful.data.tables.records import Records
from heedful.data.tables.schemas import plain, words_of
from heedful.data.tables.table import Table
from heedful.data.tables.times import read_times
from heedful.data.vocabulary import whole_text
from heedful.errors import HeedfulError

_KINDS = (*KINDS, "text", "tags", "vector")
_COORDINATES = {"latitude": r"(.* )?lat(itude)?", "longitude": r"(.* )?(lon|lng|long|longitude)"}
_DEGREES = {"latitude": 90, "longitude": 180}
_DIMENSION = re.compile(r"(emb(?:ed(?:ding)?)?|vec(?:tor)?|dim)[ _.]?\d+", re.IGNORECASE)
_STAYS_OUT = ("links", "row numbers", "codes", "not named", "numbers mixed")


def pick(
    table: Table, items: Items, wanted: Wanted, like: Catalogue | None, shown: bool = False
) -> None:
    """Fill in `items` from the columns with no role, saying why any is left out.

    Columns that `like` has keep their names and kinds. Of a list as `shown`, only attributes count.
    """
    stated, like = wanted_kinds(wanted), Catalogue() if like is None else like
    known, seen, columns = like.kinds, set(), _with_vectors_joined(table.others)
    coordinates = _coordinates(columns)
    for column in columns:
        heading = cell_text(column.name)
        name = find(known, heading) or re.sub(":(token|float)_seq$", "", heading)
        kind = known.get(name) or (stated and stated.get(plain(name)))
        kind = kind or ("text" if like.left_out.get(name) == "free text" else None)
        try:
            if not kind and stated is not None and plain(name) not in stated:
                raise Unusable("not named")
            if not kind and stated is None and like.left_out.get(name, "").startswith(_STAYS_OUT):
                raise Unusable(like.left_out[name])
            if name == "item":
                raise Unusable("other ids")
            if name in seen:
                problem = f"two columns are called {quoted(name)}; rename one"
                raise HeedfulError(problem, field=name, source=items.label)
            column = column if name.isprintable() else replace(column, name=quoted(name)[1:-1])
            sure = kind or coordinates.get(heading) or guess(column, heading, stated is not None)
            if shown and sure not in (*DESCRIPTIVE, "tags"):
                raise Unusable(f"a {sure}, which does not describe a showing")
            _take(items, column, name, sure, like, guessed=not kind)
        except Unusable as reason:
            items.left_out[name] = str(reason)
            continue
        seen.add(name)
        check_count(max(len(items.attributes), len(seen) - len(items.attributes)), items.label)


def wanted_kinds(wanted: Wanted) -> dict[str, str | None] | None:
    """The kind, or None, for each wanted attribute's plain name."""
    if wanted is None:
        return None
    if not isinstance(wanted, Mapping):
        texts = wanted.split(",") if isinstance(wanted, str) else map(str, wanted)
        parts = [(text, *text.rpartition(":")[::2]) for text in texts]
        wanted = dict(
            (name, kind) if kind in _KINDS and name else (text, None) for text, name, kind in parts
        )
    for name, kind in wanted.items():
        if kind is not None and kind not in _KINDS:
            problem = f"attribute {name}: the kinds are {listed(_KINDS)}, not {kind!r}"
            raise HeedfulError(problem, field="attributes", value=kind)
    return {plain(str(name)): kind for name, kind in wanted.items()}


def check_found(wanted: Wanted, names: Sequence[str], label: str) -> None:
    """Refuse a wanted attribute that none of the columns supplied."""
    present = set(map(plain, names))
    for name in wanted_kinds(wanted) or ():
        if name not in present:
            raise HeedfulError(
                f"there is no attribute {quoted(name)}; "
                f"the columns that could be are {listed(names) or 'none'}",
                field="attributes",
                value=name,
                source=label,
            )


def read_texts(column: Column) -> Texts:
    """Each row's text, or None where a record lacks the key."""
    texts = [None if cell is ABSENT else cell_text(cell) for cell in column.cells]
    return texts if column.codes is None else [texts[code] for code in column.codes.tolist()]


def _with_vectors_joined(columns: list[Column]) -> list[Column]:
    """Columns such as `emb_0` to `emb_383` as one column of vectors."""
    groups: dict[str, list[Column]] = defaultdict(list)
    others: list[Column] = []
    for column in columns:
        match = _DIMENSION.fullmatch(column.name)
        (groups[match[1]] if match else others).append(column)
    for name, group in groups.items():
        if len(group) < 8:
            others += group
            continue
        group.sort(key=lambda column: int(re.sub(r"\D", "", column.name)))
        table = np.column_stack([c.spread(read_numbers(c)).astype(np.float32) for c in group])
        others.append(replace(group[0], name=name, cells=list(np.nan_to_num(table)), codes=None))
    return others


def _coordinates(columns: list[Column]) -> dict[str, str]:
    """The kinds of the first columns named as a latitude and a longitude, if there are both."""
    headings = [cell_text(column.name) for column in columns]
    found = {
        next((name for name in headings if re.fullmatch(pattern, words_of(name))), ""): kind
        for kind, pattern in _COORDINATES.items()
    }
    return {} if "" in found else found


def _take(
    items: Items, column: Column, name: str, kind: str, like: Catalogue, guessed: bool
) -> None:
    given = np.ones(len(column), bool)
    if isinstance(column.source, Records):
        given = column.spread(np.array([cell is not ABSENT for cell in column.cells], bool))
    if kind == "tags":
        mark = items.separators[name] = like.separators.get(name) or tag_separator(column)
        cells = [cell if cell is ABSENT else tag_text(cell, mark) for cell in column.cells]
        column, held = replace(column, cells=cells), like.columns.get(name)
        kind = held.kind if held else "code" if len(set(cells)) > MAX_LEVELS else "category"
    if kind == "text" or name in items.separators:
        texts = read_texts(column)
        items.texts[name] = ["" if t and len(t) < 5 and t.lower() in BLANKS else t for t in texts]
    try:
        if kind == "vector":
            width = like.vectors[name].shape[1] if name in like.vectors else None
            if not (vectors := read_vectors(column, width)).shape[1]:
                raise Unusable("empty")
            items.vectors[name] = vectors
        elif kind != "text":
            attribute = _attribute(column, name, cast(AttributeKind, kind))
            if kind == "category" and name not in items.separators:
                check_levels(name, len(attribute.levels), items.label)
            (items.attributes if kind in DESCRIPTIVE else items.extras)[name] = attribute
    except HeedfulError as error:
        if guessed and kind == "date":
            raise Unusable(error.problem) from None
        if guessed and error.row is not None:
            error.problem += (
                ", or list the columns to use with --attributes, where NAME:category takes any text"
            )
        raise
    items.given[name] = given


def _attribute(column: Column, name: str, kind: AttributeKind) -> Attribute:
    if kind == "date":
        times = read_times(column)
        return Attribute(name, kind, np.where(times == NO_TIME, np.nan, times))
    if kind not in ("category", "code"):
        values = read_truths(column) if kind == "boolean" else read_numbers(column)
        if (wrong := np.abs(values) > _DEGREES.get(kind, np.inf)).any():
            problem = f"is not a {kind}, which is at most {_DEGREES[kind]} degrees; correct it"
            raise column.fault(int(wrong.argmax()), problem)
        return Attribute(name, kind, column.spread(_as_written(values)))
    column = column.distinct()
    if kind == "code" and isinstance(column.cells, list):
        column = replace(column, cells=[whole_text(t) or t for t in map(cell_text, column.cells)])
    counts = cell_counts(column)
    spellings: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        if text.lower() not in BLANKS:
            spellings.setdefault(level_key(text), text)
    coder = Attribute(name, kind, np.empty(0), sorted(spellings.values()))
    values = np.array(list(map(coder.number, column.cells)), np.float64)
    return Attribute(name, kind, column.spread(values), coder.levels)


def _as_written(values: Array) -> Array:
    """A float64 copy in which float32's 4.1 is 4.1, so that a filter on it holds."""
    return (values.astype(str) if values.dtype == np.float32 else values).astype(np.float64)
