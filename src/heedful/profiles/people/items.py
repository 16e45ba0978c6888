"""The catalogue as a profile sees it: one matrix of values, and the lists that callers show."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.events.batch import Shown
from heedful.data.tables.cells import BLANKS, cell_text
from heedful.data.tables.column import quoted
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import Ids, Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.space import Axis, Space

_SHORTEST_TO_CORRECT = 5
_NO_CODES = np.empty(0, np.int32)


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

    def showing(self, rows: Array, given: Mapping[str, Mapping[str, object]]) -> Showing:
        """Known items' values, with those of the records `given` in place of the catalogue's."""
        values = self.values.take(rows, 0)
        if given:
            for place, row in enumerate(rows.tolist()):
                if (item := self.items.texts[row]) in given:
                    self._override(values[place], given[item], item)
        return Showing(rows, values)

    def choice(self, shown: Shown) -> Choice:
        """A list less its unknown items."""
        rows = self.items.translation(Ids(list(shown.items), _NO_CODES))
        flags = np.array([item in shown.chosen for item in shown.items], np.bool_)
        if len(rows) and rows.min() < 0:
            rows, flags = rows[rows >= 0], flags[rows >= 0]
        return Choice(*self.showing(rows, shown.values), flags if flags.any() else None)

    def check(self, given: Mapping[str, Mapping[str, object]]) -> None:
        """Raise what `showing` would for these records, whose items may be yet to come."""
        for item, record in given.items():
            row = self.items.row(item)
            values = self.values[row].copy() if row >= 0 else np.full(len(self.space), math.nan)
            self._override(values, record, item)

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
                problem = f'item "{item}": {error}'
                raise HeedfulError(problem, field="shown", value=cell, source="shown") from None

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
