"""The catalogue as a profile sees it: one matrix of values, and the lists that callers show."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.events.batch import Shown
from heedful.data.tables.cells import BLANKS, cell_text
from heedful.data.tables.column import listed, quoted
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import Ids, Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.learner import UNKNOWN, Engine
from heedful.profiles.space import DISTANCE, Axis, Space

_NO_ROWS = np.empty(0, np.int32)
_SHORTEST_TO_CORRECT = 5
_LABELS = ("id", "itemid", "title", "name")

Given = Mapping[str, Mapping[str, object]]
Point = tuple[float, float] | None


class Showing(NamedTuple):
    """A checked list: its items' int32 rows, and their values as shown."""

    rows: Array
    values: Array


class Choice(NamedTuple):
    """The same with each item's standardised score, and a flag for each that was chosen."""

    rows: Array
    values: Array
    scores: Array
    chosen: Array

    def taught(self, engine: Engine, state: Array) -> Array:
        return engine.learn(state, self.values, self.rows, self.scores, self.chosen)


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
        numbers = [axis.name if axis.numeric else None for axis in space]
        self.distance = numbers.index(DISTANCE) if DISTANCE in numbers else -1
        self._store = self.values = np.empty((0, len(space)))
        self.refresh(_NO_ROWS)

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

    def of(self, rows: Array) -> Array:
        """A copy of these rows' values. An `UNKNOWN` one has none."""
        return _gathered(self.values, rows)

    def put(self, values: Array, cells: Array, axis: Axis, column: Array) -> None:
        """Set some cells of `values` from another layout's axis, if this one has its like."""
        for number, own in enumerate(self.space):
            if (own.name, own.kind) == (axis.name, axis.kind):
                if own.levels != axis.levels:
                    codes = axis.indicators(column) @ [own.code(level) for level in axis.levels]
                    column = np.where(np.isnan(column), math.nan, codes)
                values[cells, number] = column

    def distances(self, near: Point, rows: Array | None = None) -> Array | None:
        """float32 km from the place searched for, if a profile can use them."""
        if near is None or self.distance < 0 or self.catalogue.place is None:
            return None
        return self.catalogue.place.distances(near, rows)

    def rows(self, items: Sequence[str]) -> Array:
        """The rows of canonical ids."""
        rows = self.items.translation(Ids(list(items), _NO_ROWS))
        rows[rows < 0] = UNKNOWN
        return rows

    def showing(
        self,
        rows: Array,
        given: Given,
        near: Point = None,
        items: Sequence[str] = (),
        notes: list[str] | None = None,
    ) -> Showing:
        """Items' values in a search, with those of the records `given` in place of their own.

        `items` has the ids, if any row is `UNKNOWN`.
        """
        values = self.of(rows)
        if near is not None and (distances := self.distances(near, rows[rows >= 0])) is not None:
            values[rows >= 0, self.distance] = distances
        unused: dict[str, None] = {}
        for place, row in enumerate(rows.tolist() if given else ()):
            if (item := self.items.texts[row] if row >= 0 else items[place]) in given:
                for key in self._override(values[place], given[item], item):
                    if key not in unused and self._is_news(key, given[item][key], row):
                        unused[key] = None
        if unused and notes is not None:
            notes.append(
                f"profiles do not use {listed([*map(str, unused)], 5)}, which came with the items; "
                "they learn the attributes that vary in the items table or in fitted choices"
            )
        return Showing(rows, values)

    def check(self, given: Given) -> None:
        """Raise what `showing` would for these records, whose items may be yet to come."""
        items = list(given)
        self.showing(self.rows(items), given, items=items)

    def _override(self, values: Array, record: Mapping[Any, Any], item: str) -> list[Any]:
        """Returns the keys that no axis takes."""
        others = []
        for key, cell in record.items():
            if cell is None or key == "item":
                continue
            column = self._columns.get(key)
            try:
                if column is None and (column := self._columns.get(plain(str(key)))) is None:
                    self._refuse_slip(str(key), record)
                    others.append(key)
                    continue
                value = self._value(self.space[column], column, cell)
                if not math.isnan(value):
                    values[column] = value
                elif str(cell).strip().lower() == "nan" and not math.isnan(values[column]):
                    raise HeedfulError(f"{key} is NaN; give a value, or None for the catalogue's")
            except HeedfulError as error:
                problem = f'item "{item}": {error}'
                raise HeedfulError(problem, field="shown", value=cell, source="shown") from None
        return others

    def _is_news(self, key: object, cell: object, row: int) -> bool:
        """Whether a value might matter, and is not just what the items table has."""
        catalogue, name = self.catalogue, str(key)
        if (held := catalogue.find(name)) is None:
            left_out = catalogue.left_out.get(name, "empty") != "empty"
            return not (left_out or plain(name) in _LABELS or name in catalogue.kinds)
        with suppress(HeedfulError):
            return row < 0 or held.number(cell) != held.values[row]
        return True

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
            simple = type(cell) in (float, int) and abs(cell) < 1e300
            return cell if simple else self._readers[column].number(cell)
        if axis.kind == "boolean":
            return (cell if type(cell) is bool else self._readers[column].number(cell)) + 1
        text = cell_text(cell)
        return math.nan if text.lower() in BLANKS else axis.code(text)


def picks_of(shown: Shown) -> Array:
    """Whether each item of a list was chosen."""
    return np.fromiter(map(set(shown.chosen).__contains__, shown.items), np.bool_, len(shown.items))


def placed(showing: Showing) -> Array:
    """Whether each item is known, or else came with an attribute."""
    return (showing.rows >= 0) | ~np.isnan(showing.values).all(axis=1)


@kernel
def _gathered(values: Array, rows: Array) -> Array:
    found = np.empty((len(rows), values.shape[1]))
    for place in range(len(rows)):
        for column in range(values.shape[1]):
            found[place, column] = values[rows[place], column] if rows[place] >= 0 else math.nan
    return found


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
