"""The catalogue as a profile sees it: one matrix of values, and the lists that callers show."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.selection import id_list, is_many, known_rows
from heedful.data.tables.cells import BLANKS, cell_text
from heedful.data.tables.column import quoted
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import Ids, Vocabulary, id_text
from heedful.errors import HeedfulError
from heedful.profiles.space import Axis, Space

MAX_SHOWN = 1000

_SHORTEST_TO_CORRECT = 5
_NO_CODES = np.empty(0, np.int32)
_LIST_COLUMNS = {"rank", "item", "score", "basis"}


class Showing(NamedTuple):
    """A checked list: its items' int32 rows, and their values as shown."""

    rows: Array
    values: Array


class Choice(NamedTuple):
    """A checked list, with a flag for each item that was chosen, or None if none was."""

    rows: Array
    values: Array
    chosen: Array | None


class ItemValues:
    """A column for each axis, and a row for each item. It follows the catalogue by `refresh`."""

    def __init__(self, space: Space, items: Vocabulary, catalogue: Catalogue) -> None:
        self.space, self.items, self.catalogue = space, items, catalogue
        self._columns = {
            key: column
            for column, axis in enumerate(space)
            if axis.kind != "item"
            for key in (plain(axis.name), axis.name)
        }
        self._readers = [
            Attribute(axis.name, "number" if axis.numeric else "boolean", np.empty(0))
            for axis in space
        ]
        self._store = self.values = np.empty((0, len(space)))
        self.refresh(np.empty(0, np.int32))

    def refresh(self, rows: Array) -> None:
        """Read these rows again, and any that are new."""
        count = len(self.items)
        rows = np.concatenate((rows, np.arange(len(self.values), count)))
        self._store = with_room(self._store, count)
        self.values = self._store[:count]
        self.values[rows] = math.nan
        described = rows[rows < len(self.catalogue)]
        for column, axis in enumerate(self.space):
            attribute = self.catalogue.attributes.get(axis.name)
            if axis.kind == "item":
                self.values[rows, column] = 0
                for level in axis.levels:
                    if (row := self.items.row(level)) >= 0:
                        self.values[row, column] = axis.code(level)
            elif attribute is not None and attribute.kind == axis.kind:
                self.values[described, column] = axis.coded(attribute, described)

    def as_shown(self, rows: Array, attributes: Mapping[str, Attribute]) -> Array:
        """Items' values, with those of a log's showings in place of the catalogue's."""
        values = self.values[rows]
        for column, axis in enumerate(self.space):
            if axis.name in attributes and attributes[axis.name].kind == axis.kind:
                shown = axis.coded(attributes[axis.name])
                np.copyto(values[:, column], shown, where=~np.isnan(shown))
        return values

    def showing(self, shown: Any) -> Showing:
        """Check a list of ids, a list of records or a frame."""
        if type(shown) is list:
            # The usual list, of ids that are canonical already, needs no look at each one.
            with suppress(TypeError, ValueError):
                whole = shown and type(shown[0]) is int and set(map(type, shown)) == {int}
                rows = self.items.translation(
                    Ids([*map(str, shown)] if whole else shown, _NO_CODES)
                )
                if -1 not in rows.tolist():
                    return Showing(rows, self.values.take(rows, 0))
        entries = _entries(shown)
        ids = [_id_of(entry) if isinstance(entry, Mapping) else entry for entry in entries]
        rows = known_rows(self.items, ids, "item", "shown")
        values = self.values.take(rows, 0)
        for place, entry in enumerate(entries):
            if isinstance(entry, Mapping):
                self._override(values[place], entry, ids[place])
        return Showing(rows, values)

    def choice(self, shown: Any, chosen: Any) -> Choice:
        """Check a list and what was chosen from it: an id, several, or None."""
        rows, values = self.showing(shown)
        listed = self.distinct(rows)
        picks = [chosen] if type(chosen) is str else [] if chosen is None else _entries(chosen)
        if not picks:
            return Choice(rows, values, None)
        flags = np.zeros(len(rows), np.bool_)
        for pick in picks:
            item = _id_of(pick) if type(pick) is not str and isinstance(pick, Mapping) else pick
            try:
                flags[listed.index(self.items.row(item))] = True
            except ValueError:
                raise HeedfulError(
                    f'item "{id_text(item)}" was chosen, but is not among the items shown'
                ) from None
        return Choice(rows, values, flags)

    def distinct(self, rows: Array) -> list[int]:
        """The rows of a list that one person can choose from."""
        listed = rows.tolist()
        if len(listed) > MAX_SHOWN:
            raise too_long("shown", len(listed))
        if len(set(listed)) < len(listed):
            twice = next(row for row in listed if listed.count(row) > 1)
            raise HeedfulError(f'shown: item "{self.items.texts[twice]}" is listed twice')
        return listed

    def _override(self, values: Array, record: Mapping[Any, Any], item: Any) -> None:
        for key, cell in record.items():
            if cell is None or key == "item":
                continue
            column = self._columns.get(key)
            try:
                if column is None and (column := self._columns.get(plain(str(key)))) is None:
                    self._refuse_slip(str(key), record)
                    continue
                value = self._value(self.space[column], column, cell)
                if not math.isnan(value):
                    values[column] = value
                elif str(cell).strip().lower() == "nan" and not math.isnan(values[column]):
                    raise HeedfulError(f"{key} is NaN; give a value, or None for the catalogue's")
            except HeedfulError as error:
                raise HeedfulError(f'shown: item "{id_text(item)}": {error}') from None

    def _refuse_slip(self, key: str, record: Mapping[Any, Any]) -> None:
        """Other fields are passed over, but a mistyped price would leave the catalogue's in use."""
        meant = _near_miss(key, tuple(self._columns))
        if meant is None or self.catalogue.find(key) or key in self.catalogue.left_out:
            return
        if not any(plain(str(other)) == plain(meant) for other in record):
            name = self.space[self._columns[meant]].name
            raise HeedfulError(
                f"there is no attribute {quoted(key)}; write {quoted(name)}, or leave it out"
            )

    def _value(self, axis: Axis, column: int, cell: Any) -> float:
        if axis.numeric:
            simple = type(cell) is float and math.isfinite(cell)
            return cell if simple else self._readers[column].number(cell)
        if axis.kind == "boolean":
            return self._readers[column].number(cell) + 1
        text = cell_text(cell)
        return math.nan if text.lower() in BLANKS else axis.code(text)


@lru_cache(maxsize=1024)
def _near_miss(key: str, names: tuple[str, ...]) -> str | None:
    """The name that a key is, but for an inner letter dropped, doubled or swapped with the next.

    Slips at either end, and in short names, too often give another word, as `room` is to `rooms`.
    """
    key = plain(key)
    for name in names:
        places = range(1, len(name) - 1) if len(name) >= _SHORTEST_TO_CORRECT else ()
        for head, letter, tail in ((name[:at], name[at], name[at + 1 :]) for at in places):
            slips = [head + 2 * letter + tail, head + tail[0] + letter + tail[1:]]
            slips += [head + tail] * (len(name) > _SHORTEST_TO_CORRECT)
            if letter.isalpha() and key in slips:
                return name
    return None


def too_long(place: str, length: int) -> HeedfulError:
    return HeedfulError(
        f"{place}: a list of {length:,} items is over the limit of {MAX_SHOWN:,}; "
        "give only the items that the person saw"
    )


def _entries(shown: Any) -> list[Any]:
    """Ids or records, from any collection or frame."""
    if isinstance(shown, Mapping):
        if not is_many(_id_of(shown)):
            return [shown]
        try:
            return [dict(zip(shown, row, strict=True)) for row in zip(*shown.values(), strict=True)]
        except (TypeError, ValueError):
            raise HeedfulError("shown: a dict must hold columns of one length") from None
    if hasattr(shown, "to_pylist"):
        return shown.to_pylist()
    if not hasattr(shown, "columns") or _LIST_COLUMNS.issubset(shown.columns):
        # A list that heedful made has a score, which is not the item's attribute of that name.
        return id_list(shown, "item")
    if hasattr(shown, "to_dicts"):
        return shown.to_dicts()
    # pandas writes a missing number as NaN.
    return shown.astype(object).where(shown.notna(), None).to_dict("records")


def _id_of(record: Mapping[Any, Any]) -> Any:
    if "item" in record:
        return record["item"]
    for key, cell in record.items():
        if plain(str(key)) in ("item", "itemid", "id"):
            return cell
    raise HeedfulError(f'shown: a record needs an "item"; this one has {list(record)[:8]}')
