"""The rule that a list holds only so many items for each value of an attribute."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.selection import holds
from heedful.data.attributes import Attribute, level_key
from heedful.data.tables.column import listed, quoted
from heedful.errors import HeedfulError
from heedful.state.state import State

Groups = tuple[Array, Array, Array]
"""Each item's level of each attribute or -1, and each level's groups as compressed rows."""

_NO_GROUPS = np.empty((0, 0), np.int32), np.zeros(1, np.int64), np.empty(0, np.int32)


class Limits:
    """`room` has the places left for each group: a value, or one of the tags of a value."""

    def __init__(self, state: State, limit: tuple[tuple[str, int], ...]) -> None:
        self.groups, room = _NO_GROUPS, np.empty(0, np.int32)
        if limit:
            self.groups, room = state.cached(("limit", limit), lambda: _grouped(state, limit))
        self.room = room.copy()

    def take(
        self, rows: Array, most: int, placed: Array, limited: bool = True
    ) -> tuple[Array, int]:
        """The places of up to `most` of these rows that fit, and how many rows were looked at.

        Those taken are counted. Rows among the rising `placed` are passed over.
        """
        return _take(rows, most, placed, self.groups, self.room, limited)

    def fitting(self, count: int) -> Array:
        """A mask of the items that still fit."""
        return _fitting(count, self.groups, self.room)


def _grouped(state: State, limit: tuple[tuple[str, int], ...]) -> tuple[Groups, Array]:
    levels = np.empty((len(state.items), len(limit)), np.int32)
    sizes, groups = [0], []
    room: list[int] = []
    for column, (name, most) in enumerate(limit):
        if (attribute := state.catalogue.find(name)) is None:
            known = listed(list(state.catalogue.columns), 30) or "none"
            problem = f"there is no attribute {quoted(name)}; the items have {known}"
            raise HeedfulError(problem, field="limit", value=name, source="limit")
        codes, tags = _levels(attribute)
        levels[:, column] = np.where(np.isnan(attribute.values), -1, codes + len(sizes) - 1)
        numbers: dict[object, int] = {}
        groups += [len(room) + numbers.setdefault(tag, len(numbers)) for own in tags for tag in own]
        sizes += map(len, tags)
        room += [most] * len(numbers)
    return (levels, np.cumsum(sizes), np.array(groups, np.int32)), np.array(room, np.int32)


def _levels(attribute: Attribute) -> tuple[Array, list[list[object]]]:
    if attribute.has_levels:
        tags = [list(dict.fromkeys(map(level_key, own))) for own in attribute.tags()]
        return np.nan_to_num(attribute.values), tags  # type: ignore[return-value]
    values, codes = np.unique(attribute.values, return_inverse=True)
    return codes, [[number] for number in range(len(values))]


@inline
def _level_fits(level: int, groups: Groups, room: Array) -> bool:
    fits = True
    for at in range(groups[1][level], groups[1][level + 1]):
        fits &= room[groups[2][at]] > 0
    return fits


@kernel
def _take(
    rows: Array, most: int, placed: Array, groups: Groups, room: Array, limited: bool
) -> tuple[Array, int]:
    levels, bounds, members = groups
    taken, count, seen = np.empty(most, np.int64), 0, 0
    while count < most and seen < len(rows):
        row, seen = rows[seen], seen + 1
        fits = not holds(placed, 0, len(placed), row)
        for column in range(levels.shape[1] if limited else 0):
            fits &= levels[row, column] < 0 or _level_fits(levels[row, column], groups, room)
        if fits:
            taken[count], count = seen - 1, count + 1
            for column in range(levels.shape[1]):
                level = levels[row, column]
                if level >= 0:
                    for at in range(bounds[level], bounds[level + 1]):
                        room[members[at]] -= 1
    return taken[:count], seen


@kernel
def _fitting(count: int, groups: Groups, room: Array) -> Array:
    levels = groups[0]
    open_levels = np.ones(len(groups[1]), np.bool_)  # The last is that of no value.
    for level in range(len(open_levels) - 1):
        open_levels[level] = _level_fits(level, groups, room)
    fits = np.ones(count, np.bool_)
    for column in range(levels.shape[1]):
        for item in range(count):
            fits[item] &= open_levels[levels[item, column]]
    return fits
