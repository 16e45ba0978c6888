"""Bounds on items' utilities, which spare a list from scoring most of the catalogue."""

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.profiles.learner import Engine
from heedful.profiles.people.areas import Areas
from heedful.profiles.people.items import ItemValues, Point

_NO_DISTANCES = np.empty(0, np.float32)
_FEW_ITEMS = 30_000
_ITEMS_FOR_EACH_LOOSE = 128


class Ceilings:
    """Each part is built when it is first needed. Readers may race to, and get equal results."""

    def __init__(self, table: ItemValues, engine: Engine) -> None:
        self.table, self.engine = table, engine
        self._cells: Array | None = None
        self._newcomers: Array | None = None
        self._areas: tuple[Areas, Array] | None = None

    def of(self, state: Array, near: Point, rows: Array | None = None) -> Array:
        """For these items, or for all. Those of the state that newcomers share are kept."""
        table, distances = self.table, self.table.distances(near, rows)
        if self._cells is None:
            self._cells = self.engine.cells(table.values)
        cells = self._cells[: len(table.values)] if rows is None else self._cells.take(rows, 0)
        if distances is not None:
            return self.engine.ceilings(state, cells, rows, table.distance, distances)
        if state is not self.engine.start or rows is not None:
            return self.engine.ceilings(state, cells, rows, -1, _NO_DISTANCES)
        if self._newcomers is None:
            self._newcomers = self.engine.ceilings(state, cells, None, -1, _NO_DISTANCES)
        return self._newcomers

    def around(self, near: tuple[float, float], km: float) -> tuple[Array, Array] | None:
        """In a large catalogue, the items that may be within `km`, and their distances."""
        if (cut := self._cut()) is None or (place := self.table.catalogue.place) is None:
            return None
        rows = cut[0].items(cut[0].gaps(near) <= km)
        return rows, place.distances(near, rows)

    def by_area(self, state: Array, near: Point) -> tuple[Areas, Array, Array] | None:
        """For a search of a large catalogue: its areas, their distances, and a bound for each."""
        axis = self.table.distance
        if near is None or axis < 0 or (cut := self._cut()) is None:
            return None
        gaps = cut[0].gaps(near)
        return cut[0], gaps, self.engine.ceilings_beyond(state, cut[1], axis, gaps)

    def refresh(self, rows: Array) -> None:
        """Follow the table, in which these rows are changed or new."""
        values, self._newcomers = self.table.values, None
        if self._cells is not None:
            self._cells = with_room(self._cells, len(values))
            self._cells[rows] = self.engine.cells(values[rows])
        if self._areas is not None:
            areas = self._areas[0]
            areas.loose = distinct(areas.loose, rows)
            if len(areas.loose) * _ITEMS_FOR_EACH_LOOSE > len(values):
                self._areas = None

    def _cut(self) -> tuple[Areas, Array] | None:
        """A large catalogue's areas, and the most levels that an item has on each axis."""
        table, place = self.table, self.table.catalogue.place
        if self._areas is None and place is not None and len(table.values) >= _FEW_ITEMS:
            most_levels = [
                0 if axis.numeric else np.bitwise_count(np.nan_to_num(column).astype(int)).max()
                for axis, column in zip(table.space, table.values.T, strict=True)
            ]
            self._areas = Areas(place, len(table.values)), np.array(most_levels, np.int64)
        return self._areas
