"""The attributes that a profile is about, and their values as one matrix of numbers."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute, level_key

DISTANCE = "distance"

MAX_LEVELS = 24
"""The commonest levels of one category that a profile tells apart."""

_ALL_LEVELS = 96
_LEAST_RANGE = 1e-200
_BOOLEAN = ("false", "true")


@dataclass(frozen=True)
class Axis:
    """One attribute. A number has a range. Any other kind has levels, and a value is a set of
    them, as bits: a film has several genres, and a rare genre sets no bit.

    The kind `item` is the item's own id, for a few products that are compared again and again.
    A `searched` number is the distance from the place searched for, which no item has by itself.
    """

    name: str
    kind: str
    low: float = 0.0
    high: float = 1.0
    levels: tuple[str, ...] = ()
    searched: bool = False

    @property
    def numeric(self) -> bool:
        return self.kind == "number"

    def coded(self, attribute: Attribute, rows: Array | slice = slice(None)) -> Array:
        """An attribute's values on this axis, with NaN for a missing one."""
        values = attribute.values[rows]
        if self.numeric:
            return values
        names, known = _level_names(attribute), ~np.isnan(values)
        present, places = np.unique(values[known].astype(np.int64), return_inverse=True)
        coded = np.full(len(values), np.nan)
        coded[known] = np.array([self.code(names[level]) for level in present.tolist()])[places]
        return coded

    def code(self, text: str) -> int:
        if self.kind == "item":
            return 1 << self.levels.index(text) if text in self.levels else 0
        bits = self._bits
        return sum({bits.get(part) or bits.get(level_key(part), 0) for part in text.split("|")})

    def frequencies(self, column: Array) -> Array:
        """The share of the known values that have each level."""
        known = column[~np.isnan(column)].astype(np.int64)
        counts = [np.count_nonzero(known >> level & 1) for level in range(len(self.levels))]
        return np.array(counts) / max(len(known), 1)

    def indicators(self, column: Array) -> Array:
        """A float32 column for each level, or for each quarter of these numbers."""
        if not self.numeric:
            bits = np.nan_to_num(column).astype(np.int64)[:, None] >> np.arange(len(self.levels))
            return (bits & 1).astype(np.float32)
        known = ~np.isnan(column)
        cuts = np.quantile(column[known] if known.any() else [0.0], [0.25, 0.5, 0.75])
        quarters = np.where(known, np.searchsorted(cuts, column), -1)
        return (quarters[:, None] == np.arange(4)).astype(np.float32)

    def said(self, value: float) -> str:
        """A value in words."""
        if math.isnan(value):
            return "not given"
        if self.numeric:
            return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
        names = [name for level, name in enumerate(self.levels) if int(value) >> level & 1]
        return ", ".join(names) or "a rare kind"

    @cached_property
    def _bits(self) -> dict[str, int]:
        """By a level's key, and by its own spelling."""
        levels = enumerate(self.levels)
        return {key: 1 << level for level, name in levels for key in (name, level_key(name))}


Space = tuple[Axis, ...]


def space_of(columns: Mapping[str, Sequence[Attribute]]) -> Space:
    """An axis for each attribute that varies. An attribute may come in several pieces."""
    categories = sum(pieces[0].kind == "category" for pieces in columns.values())
    most = max(min(MAX_LEVELS, _ALL_LEVELS // max(categories, 1)), 4)
    return tuple(axis for name, pieces in columns.items() if (axis := _axis(name, pieces, most)))


def space_facts(space: Space) -> list[dict[str, Any]]:
    return [asdict(axis) for axis in space]


def restore_space(facts: Sequence[Mapping[str, Any]]) -> Space:
    return tuple(Axis(**{**axis, "levels": tuple(axis["levels"])}) for axis in facts)


def _axis(name: str, pieces: Sequence[Attribute], most_levels: int) -> Axis | None:
    known = [piece.values[~np.isnan(piece.values)] for piece in pieces]
    if pieces[0].kind == "number":
        values = np.concatenate(known)
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        return Axis(name, "number", low, high) if _LEAST_RANGE < high - low < math.inf else None
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for piece, values in zip(pieces, known, strict=True):
        sizes = np.bincount(values.astype(np.int64)).tolist()
        for text, size in zip(_level_names(piece), sizes, strict=False):
            for part in filter(None, map(str.strip, text.split("|") if size else ())):
                counts[spellings.setdefault(level_key(part), part)] += size
    commonest = sorted(counts, key=lambda level: (-counts[level], level))[:most_levels]
    return Axis(name, pieces[0].kind, levels=tuple(sorted(commonest))) if len(counts) > 1 else None


def _level_names(attribute: Attribute) -> Sequence[str]:
    return _BOOLEAN if attribute.kind == "boolean" else attribute.levels
