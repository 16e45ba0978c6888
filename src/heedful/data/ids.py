"""Ids as callers pass them: one, a collection, or a frame's column."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

from heedful.compute.arrays import Array
from heedful.data.tables.column import listed
from heedful.data.tables.options import ArrowTable, Id
from heedful.data.vocabulary import Vocabulary, id_text
from heedful.errors import HeedfulError, concerning

ManyIds = Id | Iterable[Id] | ArrowTable
"""One id, any collection of them, or a frame with a column of them."""

ItemList = ManyIds | Iterable[Id | Mapping[str, object]] | Mapping[str, object]
"""The same, where an item may be a record with the attributes that it is shown with."""

Json = Union[None, bool, int, float, str, Sequence["Json"], Mapping[str, "Json"]]  # noqa: UP007


def is_many(value: object) -> bool:
    """Whether an argument is a collection of ids, rather than one."""
    single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return not single and (isinstance(value, Iterable) or hasattr(value, "columns"))


def id_list(ids: Any, column: str) -> list[Any]:
    """Ids from one id, any collection of them, or a frame with this column."""
    if isinstance(ids, list):
        return ids
    if hasattr(ids, "columns"):
        if column not in ids.columns:
            raise HeedfulError(f'the frame needs a column named "{column}"')
        ids = ids[column]
    if not is_many(ids):
        return [ids]
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def id_texts(ids: object, column: str, field: str) -> tuple[str, ...]:
    """The same as canonical texts. An error is put down to `field`."""
    with concerning(field, field):
        return tuple(map(id_text, id_list(ids, column)))


def known_row(vocabulary: Vocabulary, value: object, noun: str, field: str = "") -> int:
    """An id's row. An unknown one is an error that names it."""
    row = vocabulary.row(value)
    if row < 0:
        problem = f'there is no {noun} "{id_text(value)}"'
        raise HeedfulError(problem, field=field or noun, value=value, source=field or None)
    return row


def known_rows(vocabulary: Vocabulary, ids: object, noun: str, field: str) -> Array:
    values = id_list(ids, noun)
    rows = vocabulary.rows(values)
    if len(rows) and rows.min() < 0:
        known_row(vocabulary, values[rows.argmin()], noun, field)
    return rows


def noted_rows(items: Vocabulary, texts: Iterable[str], field: str, notes: list[str]) -> Array:
    """The row, or -1, of each canonical item id. The unknown ones get a note."""
    texts = list(texts)
    rows = items.rows(texts)
    if len(rows) and rows.min() < 0:
        unknown = list(dict.fromkeys(t for t, row in zip(texts, rows, strict=True) if row < 0))
        noun = "item" if len(unknown) == 1 else "items"
        notes.append(f"{field}: passed over the unknown {noun} {listed(unknown, 5)}")
    return rows
