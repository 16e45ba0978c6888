"""A typed column that describes items."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, get_args

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.data.tables.cells import BLANKS, cell_text, truth
from heedful.data.tables.column import quoted
from heedful.data.tables.limits import MAX_ATTRIBUTES, MAX_LEVELS
from heedful.data.tables.numbers import reading
from heedful.data.tables.schemas import plain
from heedful.errors import HeedfulError

AttributeKind = Literal["number", "boolean", "category", "date", "code", "latitude", "longitude"]
KINDS: tuple[AttributeKind, ...] = get_args(AttributeKind)
DESCRIPTIVE = KINDS[:3]
"""The kinds that a taste can be about. The others are for filters, and for their own rules."""


def level_key(level: str) -> str:
    """What two spellings of one level share: `Old Town` and `old  town` are the same."""
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split())


class Attribute:
    """`values` is float64, or NaN for none.

    A boolean's are 0 or 1, a date's are microseconds since 1970, and a category's or a code's
    index `levels`.
    """

    __slots__ = ("_rows", "_store", "_tagged", "kind", "levels", "name", "values")

    def __init__(
        self, name: str, kind: AttributeKind, values: Array, levels: Sequence[str] = ()
    ) -> None:
        self.name, self.kind, self.levels = name, kind, list(levels)
        self.values = self._store = np.asarray(values, np.float64)
        self._tagged: tuple[int, dict[str, list[int]]] = (0, {})
        self._rows: dict[str, int] | None = None

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "code")

    @property
    def _level_rows(self) -> dict[str, int]:
        if self._rows is None:
            self._rows = {level_key(level): row for row, level in enumerate(self.levels)}
        return self._rows

    def __repr__(self) -> str:
        return f"<Attribute {self}>"

    def __str__(self) -> str:
        kind = f"category of {len(self.levels):,}" if self.kind == "category" else self.kind
        return f"{quoted(self.name)[1:-1]} ({kind})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Attribute, (self.name, self.kind, self.values, self.levels)

    def value(self, row: int) -> float | bool | str | None:
        """A row's value as the user would write it."""
        number = float(self.values[row])
        if math.isnan(number):
            return None
        if self.kind == "date":
            return str(np.datetime64(int(number // 1e6), "s")).removesuffix("T00:00:00")
        if self.has_levels:
            return self.levels[int(number)]
        return bool(number) if self.kind == "boolean" else number

    def number(self, cell: Any) -> float:
        """One raw cell as it would stand in `values`. An unknown level is NaN."""
        if self.has_levels:
            text = cell_text(cell)
            key = "" if text.lower() in BLANKS else level_key(text)
            return self._level_rows.get(key, math.nan)
        if self.kind == "boolean":
            value, wanted = truth(cell), "true or false"
        else:
            found, wanted = reading(cell), "a finite number"
            value = found and (found.comma if found.point is None else found.point)
        if value is None or math.isinf(value):
            raise HeedfulError(
                f"{self.name} {quoted(cell)} is not {wanted}", field=self.name, value=cell
            )
        return value

    def coded_like(self, other: Attribute) -> Array:
        """`values`, with levels numbered as `other`'s are, and NaN for those that it lacks."""
        if not self.has_levels:
            return self.values
        rows = [other._level_rows.get(key, math.nan) for key in map(level_key, self.levels)]
        return np.array([*rows, math.nan])[np.nan_to_num(self.values, nan=-1).astype(np.intp)]

    def tags(self) -> list[list[str]]:
        """Each level's parts: a cell such as `Action|Comedy`, or a JSON list, has several."""
        return [[part.strip() for part in level.split("|")] for level in self.levels]

    def levels_with(self, tag: str) -> list[int]:
        """The numbers of the levels that have `tag` as a part, or whose parts it lists."""
        (indexed, index), count = self._tagged, len(self.levels)
        for row in range(indexed, count):
            tags = [part.strip() for part in self.levels[row].split("|")]
            for part in {*tags, ",".join(tags)}:
                index.setdefault(level_key(part), []).append(row)
        self._tagged = (count, index)
        return index.get(level_key(tag)) or index.get(
            level_key(re.sub(" ?[,;] ?| / ", ",", tag)), []
        )

    def new_levels(self, levels: Iterable[str]) -> list[str]:
        return [level for level in levels if level_key(level) not in self._level_rows]

    def take(self, rows: Array) -> Attribute:
        """A copy of some rows."""
        return Attribute(self.name, self.kind, self.values[rows], self.levels)

    def pruned(self) -> Attribute:
        """The same values, with only the levels that some row has."""
        if not self.has_levels:
            return self
        used = np.unique(self.values[~np.isnan(self.values)])
        values = np.where(np.isnan(self.values), np.nan, np.searchsorted(used, self.values))
        return Attribute(self.name, self.kind, values, [self.levels[int(at)] for at in used])

    def grow(self, count: int) -> None:
        held = len(self.values)
        if count > held:
            self._store = with_room(self._store, count)
            self._store[held:count] = math.nan
            self.values = self._store[:count]

    def put(self, rows: Array, source: Attribute, given: Array) -> None:
        """Copy `source`'s values where `given` holds, taking on any new levels."""
        for level in self.new_levels(source.levels):
            self._level_rows[level_key(level)] = len(self.levels)
            self.levels.append(level)
        self.values[rows[given]] = source.coded_like(self)[given]


def find(names: Collection[str], name: str) -> str | None:
    """This name, or else the only one that differs in case or spacing."""
    alike = [name] if name in names else [other for other in names if plain(other) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def check_count(count: int, label: str) -> None:
    if count > MAX_ATTRIBUTES:
        problem = (
            f"there are over {MAX_ATTRIBUTES} attributes; name those that matter with --attributes"
        )
        raise HeedfulError(problem, field="attributes", source=label)


def check_levels(name: str, count: int, label: str) -> None:
    if count > MAX_LEVELS:
        raise HeedfulError(
            f"{quoted(name)} has over {MAX_LEVELS:,} different values, too many for a "
            "category; group them, or leave the column out",
            field=name,
            source=label,
        )
