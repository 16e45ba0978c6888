"""A request's arguments, checked: which items it allows, and how many it wants."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data import filters
from heedful.data.catalogue import Catalogue
from heedful.data.vocabulary import Vocabulary, id_text
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS

Where = str | Iterable[str] | None

_CACHED_BYTES = 64 << 20
_CACHED_MASKS = 1024


class Selector:
    """Turns `where`, `among` and `exclude` into what a scorer takes. It caches filters' masks."""

    def __init__(self, items: Vocabulary, catalogue: Catalogue) -> None:
        self._items, self._catalogue = items, catalogue
        self._masks: dict[tuple[str, ...], Array | None] = {}

    def changed(self) -> None:
        """Call after any edit to the catalogue, or any new item."""
        self._masks = {}

    def select(self, where: Where, among: Any, exclude: Any) -> tuple[Array | None, Array]:
        """A mask of allowed items, which must not be written to, and the rising rows to leave out.

        An unknown item in `exclude` is no error: it cannot be listed anyway.
        """
        allowed = None if where is None else self._mask(where)
        if among is not None:
            rows = known_rows(self._items, among, "item", "among")
            listed = np.zeros(len(self._items), np.bool_)
            listed[rows] = True if allowed is None else allowed[rows]
            allowed = listed
        if exclude is None:
            return allowed, NO_ROWS
        excluded = {self._items.row(item) for item in id_list(exclude, "item")} - {-1}
        return allowed, np.array(sorted(excluded), np.int32)

    def without(self, allowed: Array | None, rows: Array) -> Array:
        """A new mask, which also bars these rows."""
        mask = np.ones(len(self._items), np.bool_) if allowed is None else allowed.copy()
        mask[rows] = False
        return mask

    def _mask(self, where: Any) -> Array | None:
        try:
            key = (where,) if isinstance(where, str) else tuple(where)
            return self._masks[key]
        except KeyError:
            valid = not isinstance(where, dict) and all(isinstance(text, str) for text in key)
        except TypeError:
            valid = False
        if not valid:
            raise HeedfulError(f'where takes filters such as ["price<=200"], not {where!r}')
        described = self._catalogue.attributes or self._catalogue.left_out
        mask = filters.mask(key, self._catalogue if described else None)
        if len(self._masks) >= min(_CACHED_MASKS, _CACHED_BYTES // max(len(self._items), 1)):
            self._masks = {}
        self._masks[key] = mask
        return mask


def is_many(value: Any) -> bool:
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


def known_row(vocabulary: Vocabulary, value: Any, noun: str, place: str = "") -> int:
    """An id's row. An unknown one is an error that names it."""
    row = vocabulary.row(value)
    if row < 0:
        raise HeedfulError(f'{place}{": " if place else ""}there is no {noun} "{id_text(value)}"')
    return row


def known_rows(vocabulary: Vocabulary, ids: Any, noun: str, place: str) -> Array:
    ids = id_list(ids, noun)
    rows = vocabulary.rows(ids)
    if len(rows) and rows.min() < 0:
        known_row(vocabulary, ids[rows.argmin()], noun, place)
    return rows


def count(name: str, value: Any) -> int:
    """A list's length or offset."""
    if type(value) is int and value >= 0:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 0:
        raise HeedfulError(f"{name} must be a whole number, 0 or more, not {value!r}")
    return int(value)
