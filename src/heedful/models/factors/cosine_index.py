"""Cosines between factor rows: the nearest items or people, and the evidence for a reason."""

from collections.abc import Callable

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import LANES, byte_dot, fma, load, prefetch, splat, store, total
from heedful.compute.vectors import dot
from heedful.models.base import Ranked
from heedful.models.lists import ALLOW_ALL, blank_lists, only_list

_SUPPORT = 3.0
_BARRED = -4.0
"""The trust of a row that is never listed, which is far below any likeness."""
_PLAIN_SHARE, _FADES_BELOW = 0.15, 0.35
_FLOAT_ERROR = 1e-4
_ROW_LEVELS, _QUERY_LEVELS = 127, 4_095


class CosineIndex:
    """Each row's direction in a byte a factor, which screens rows at a quarter of the cost.

    Likeness is the cosine, times a trust that is low where a row rests on so few links that its
    direction is mostly chance. Rows with less `support` than `least` are never listed. The screen
    allows for its own rounding, so the lists are exact.

    With `weights`, likeness rests mostly on the cosine of the rows times those. It fades where the
    plain cosine is low, since on data with a few broad tastes the weighted one is all chance.
    """

    def __init__(
        self,
        table: Array,
        count: int,
        support: Callable[[Array], Array],
        least: int,
        weights: Array | None = None,
    ) -> None:
        self._weights = np.ones(table.shape[1], np.float32) if weights is None else weights
        self._plain_share = 1.0 if weights is None else _PLAIN_SHARE
        supports = support(np.arange(count, dtype=np.int32))
        self._least, self._count = least, count
        # The most trusted first, so that a search reads one stretch of memory and skips the rest.
        self._rows = np.argsort(-supports).astype(np.int32)
        self._places = np.empty(count, np.int32)
        self._places[self._rows] = np.arange(count)
        self._codes = aligned_zeros((count, table.shape[1]), np.int8)
        self._grains, self._trusts = np.zeros((count, 2), np.float32), np.zeros(count, np.float32)
        self.refresh(table, self._rows, supports[self._rows])

    def refresh(self, table: Array, rows: Array, support: Array) -> None:
        """Take in these changed rows, and among them all the new ones."""
        added = rows[rows >= self._count]
        if len(added):
            self._count += len(added)
            self._places, self._rows, self._codes, self._grains, self._trusts = (
                with_room(array, self._count) for array in (self._places, *self._arrays)
            )
            self._rows[added] = self._places[added] = added
        places = self._places[rows]
        coded = places[(support > 0) | (self._trusts[places] > 0)]
        self._trusts[places] = np.where(
            support < self._least, _BARRED, support / (support + _SUPPORT)
        )
        _take_in(table, self._weights, coded, self._rows, self._codes, self._grains)

    def nearest(
        self, vector: Array, table: Array, skipped: int, allowed: Array | None, ties: Array, n: int
    ) -> Ranked:
        best, scores = blank_lists(1, min(n, len(ties)))
        if best.size:
            limits = skipped, ALLOW_ALL if allowed is None else allowed
            asked = vector, self._weights, self._plain_share
            _nearest(*asked, table, self._arrays, *limits, ties, best[0], scores[0])
        return only_list(best, scores)

    @property
    def _arrays(self) -> tuple[Array, Array, Array, Array]:
        return self._rows, self._codes, self._grains, self._trusts


@inline
def _cosine(vector: Array, size: float, table: Array, row: int) -> float:
    width = table.shape[1]
    product, square = splat(0), splat(0)
    for k in range(0, width, LANES):
        part = load(table, row * width + k)
        product, square = fma(part, load(vector, k), product), fma(part, part, square)
    sizes = size * np.sqrt(total(square))
    return total(product) / sizes if sizes > 0 else np.float32(0)  # type: ignore[return-value]


@routine
def _round(vector: Array, levels: int, codes: Array) -> tuple[float, float]:
    """Write a vector's direction in whole steps. Returns the step, and the length of the error."""
    width, peak = len(vector), np.float32(0)
    size = np.sqrt(np.float64(dot(vector, 0, vector, 0, width)))
    for k in range(width):
        peak = max(peak, abs(vector[k]))
    scale = np.float32(levels / peak if size > 0 else 0)
    for k in range(width):
        codes[k] = np.int32(np.rint(vector[k] * scale))
    step = peak / levels / size if size > 0 else 0.0
    return step, step * np.sqrt(width) / 2


@kernel
def _take_in(
    table: Array, weights: Array, places: Array, rows: Array, codes: Array, grains: Array
) -> None:
    vector = np.empty(table.shape[1], np.float32)
    for place in places:
        for k in range(0, len(vector), LANES):
            store(vector, k, load(table, rows[place] * len(vector) + k) * load(weights, k))
        grains[place, 0], grains[place, 1] = _round(vector, _ROW_LEVELS, codes[place])


@kernel
def _nearest(
    vector: Array,
    weights: Array,
    plain_share: float,
    table: Array,
    cosines: tuple[Array, Array, Array, Array],
    skipped: int,
    allowed: Array,
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    rows, codes, grains, trusts = cosines
    width, top_n = table.shape[1], new_top_n(len(best))
    size, own = np.sqrt(dot(vector, 0, vector, 0, width)), np.empty(width, np.int16)
    weighted, other = np.empty(width, np.float32), np.empty((1, width), np.float32)
    for k in range(width):
        weighted[k] = vector[k] * weights[k]
    weighted_size = np.sqrt(dot(weighted, 0, weighted, 0, width))
    step, error = _round(weighted, _QUERY_LEVELS, own)
    needed = _BARRED / 2
    for place in range(np.uint64(len(ties))):
        trust = trusts[place]
        if trust < needed or (len(allowed) > 0 and not allowed[rows[place]]):
            continue
        at = np.int64(place) * width
        prefetch(codes, at + 8 * width)
        rough = byte_dot(codes, at, own, 0, width) * step * grains[place, 0]
        most = rough + grains[place, 1] * (1 + error) + error + _FLOAT_ERROR
        if plain_share < 1:
            most = plain_share + (1 - plain_share) * max(most, 0)
        row = rows[place]
        if trust * most >= needed and row != skipped:
            likeness = _cosine(vector, size, table, row)
            if plain_share < 1:
                for k in range(0, width, LANES):
                    store(other, k, load(table, row * width + k) * load(weights, k))
                finer = max(_cosine(weighted, weighted_size, other, 0), 0)
                fade = min(max(likeness / _FADES_BELOW, 0), 1) ** 2
                likeness = fade * (plain_share * likeness + (1 - plain_share) * finer)
            offer(top_n, trust * likeness, row, ties)
            needed = max(needed, floor(top_n))
    drain(top_n, best, scores)


@kernel
def cosines_of(vector: Array, table: Array, rows: Array) -> Array:
    size = np.sqrt(dot(vector, 0, vector, 0, table.shape[1]))
    cosines = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        cosines[place] = _cosine(vector, size, table, rows[place])
    return cosines
