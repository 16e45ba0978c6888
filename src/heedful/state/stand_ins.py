"""The rated items that an unrated item resembles, by its attributes."""

from __future__ import annotations

from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, cut
from heedful.compute.kernel import inline, kernel
from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue
from heedful.models.community import Community

KEPT = 12
_BLOCK = 4096
_CANDIDATES = 2048
_LEAST_WINDOW = 16
_COMPARISONS = 300_000_000
_UNKNOWN = 0.6
_SOFTNESS = 0.1
_STALE_SHARE = 1 / 512
_LEVEL, _NUMBER, _TAGS = range(3)
_TAG_BITS = 52  # As many as a float64 holds exactly. Further tags share bits.


class StandIns:
    """An index of the rated items, sorted by each attribute in turn.

    The distance between two items is a mean over the attributes: 1 for a different category, the
    share of tags not in common, and for numbers twice the share of items between them, up to 1. An
    item is compared only with its neighbours in each order, so its cost is bounded.
    """

    def __init__(self, catalogue: Catalogue, community: Community) -> None:
        self._catalogue, self._community = catalogue, community
        self._names: list[str] = []
        self._rated = np.empty(0, np.int32)
        self._stale = 0

    def note_changes(self, count: int) -> None:
        """Count items whose entries are out of date. The index is rebuilt once there are enough."""
        self._stale += count

    def find(self, items: Array, executor: Executor) -> tuple[Array, Csr]:
        """Those of `items` that are unrated and resemble something, and weights that sum to 1."""
        community, raters = self._community, self._community.raters
        items = items[raters.degrees(items) == 0]
        nothing = items[:0], Csr.empty(0, len(community.items))
        if not len(items) or not self._catalogue.attributes:
            return nothing
        self.build()
        if not len(self._rated):
            return nothing
        table, width = self._coded(items), len(self._names)
        window = max(min(_CANDIDATES, _COMPARISONS // table.size) // width, _LEAST_WINDOW)
        nearest = np.zeros((len(items), KEPT), np.int32)
        distances = np.full(nearest.shape, np.inf, np.float32)
        for place, order in enumerate(self._orders):
            # In the attribute's own order, one item's window is nearly the next one's.
            turns = _known_in_order(table[:, place])
            starts = np.searchsorted(self._sorted[place], table[turns, place])
            starts -= 0 if self._kinds[place] == _LEVEL else window // 2
            windows = turns, starts.clip(0, max(len(order) - window, 0)), order, window
            compare = partial(
                _compare, windows, table, self._table, self._kinds, nearest, distances
            )
            executor.map(compare, cut(np.arange(len(turns) + 1), least=200))

        def weigh(part: slice) -> tuple[Array, Csr]:
            rows, gaps = self._rated[nearest[part]], distances[part]
            gaps[raters.degrees(rows.ravel()).reshape(rows.shape) == 0] = np.inf
            found = (gaps < 1).any(axis=1)
            rows, gaps = rows[found], gaps[found]
            weights = np.exp((gaps.min(axis=1, keepdims=True) - gaps) / _SOFTNESS)
            weights[(weights < 0.01) | (gaps >= 1)] = 0
            weights /= weights.sum(axis=1, keepdims=True)
            pairs, shape = np.nonzero(weights), (len(rows), len(community.items))
            return items[part][found], Csr.from_pairs(pairs[0], rows[pairs], shape, weights[pairs])

        found, weights = zip(*executor.in_blocks(weigh, len(items), _BLOCK), strict=True)
        return np.concatenate(found), Csr.stacked(weights)

    def build(self) -> None:
        """Bring the index up to date, unless it is nearly so."""
        names = list(self._catalogue.attributes)
        if not names or (names == self._names and self._stale <= _STALE_SHARE * len(self._rated)):
            return
        community, attributes = self._community, self._catalogue.attributes
        rated = np.flatnonzero(community.raters.degrees()).astype(np.int32)
        # Between equally near items the hash decides, so that the choice is a fair sample.
        self._rated = rated[np.argsort(community.items.ties[rated], kind="stable")]
        self._names, self._stale = names, 0
        self._values: list[Array] = []
        self._tags: list[dict[str, int]] = []
        self._kinds = np.full(len(names), _LEVEL, np.int8)
        for place, attribute in enumerate(attributes.values()):
            values, tags = attribute.values[self._rated], attribute.tags()
            self._values.append(np.sort(values[~np.isnan(values)]))
            distinct = dict.fromkeys(tag for level in tags for tag in level)
            self._tags.append({tag: 1 << bit % _TAG_BITS for bit, tag in enumerate(distinct)})
            if attribute.kind == "number":
                self._kinds[place] = _NUMBER
            elif any(len(level) > 1 for level in tags):
                self._kinds[place] = _TAGS
        self._table = self._coded(self._rated)
        self._orders = np.argsort(self._table.T, kind="stable").astype(np.int32, order="C")
        self._sorted = np.ascontiguousarray(np.take_along_axis(self._table.T, self._orders, 1))

    def _coded(self, items: Array) -> Array:
        """Items by attributes: a category's level, a number's quantile, tags as bits, or NaN."""
        table = np.empty((len(items), len(self._names)))
        for place, (name, known) in enumerate(zip(self._names, self._values, strict=True)):
            values = self._catalogue.attributes[name].values[items]
            if not len(known) or known[0] == known[-1]:
                values = np.full(len(items), np.nan)
            elif self._kinds[place] == _NUMBER:
                order = _known_in_order(values)
                rising = values[order]  # Searching in order is many times quicker.
                below = np.searchsorted(known, rising) + np.searchsorted(known, rising, "right")
                values[order] = below / (2 * len(known))
            elif self._kinds[place] == _TAGS:
                levels, cells = np.unique(values, return_inverse=True)
                values = np.array([self._bits(place, level) for level in levels.tolist()])[cells]
            table[:, place] = values
        return table

    def _bits(self, place: int, level: float) -> float:
        if np.isnan(level):
            return level
        text = self._catalogue.attributes[self._names[place]].levels[int(level)]
        return sum({self._tags[place].get(tag.strip(), 0) for tag in text.split("|")})


def _known_in_order(values: Array) -> Array:
    """The places of the values that are not NaN, from the lowest value up."""
    return np.argsort(values)[: np.count_nonzero(~np.isnan(values))]


@kernel
def _compare(
    windows: tuple[Array, Array, Array, int],
    table: Array,
    rated: Array,
    kinds: Array,
    nearest: Array,
    distances: Array,
    span: tuple[int, int],
) -> None:
    """Offer each item in a span of turns the rated items in its window of one order."""
    turns, starts, order, window = windows
    for turn in range(span[0], span[1]):
        own, best, gaps = table[turns[turn]], nearest[turns[turn]], distances[turns[turn]]
        for other in order[starts[turn] : starts[turn] + window]:
            total, known = 0.0, 0
            for attribute in range(len(own)):
                if not np.isnan(own[attribute]):
                    total += _gap(own[attribute], rated[other, attribute], kinds[attribute])
                    known += 1
            _offer(best, gaps, other, np.float32(total / known))  # type: ignore[arg-type]


@inline
def _gap(own: float, other: float, kind: int) -> float:
    if np.isnan(other):
        return _UNKNOWN
    if kind == _TAGS:
        return 1 - _ones(int(own) & int(other)) / max(_ones(int(own) | int(other)), 1)
    return min(abs(own - other) * (2 if kind == _NUMBER else 1), 1.0)


@inline
def _ones(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@inline
def _offer(best: Array, gaps: Array, other: int, gap: float) -> None:
    """Insert into a list that is sorted by gap and then by place, unless it is there already."""
    place = len(best)
    while place and (gap < gaps[place - 1] or (gap == gaps[place - 1] and other < best[place - 1])):
        place -= 1
    if place < len(best) and not (place and best[place - 1] == other):
        for later in range(len(best) - 1, place, -1):
            best[later], gaps[later] = best[later - 1], gaps[later - 1]
        best[place], gaps[place] = other, gap
