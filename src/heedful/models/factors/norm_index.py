"""Exact top n under a factor model, without scoring every item.

A score is a dot product p·x, or for the Poisson models w·ln(p·x) + (1 − w)·ln(q·x). Either way
Cauchy-Schwarz bounds it by the norms. Rows are kept in falling norm, in tiles of `LANES`
stored factor by factor, and the walk stops at the first tile whose bound cannot reach the list.
A tile's vector product only screens rows; those that pass get the score that `score_rows` gives.
"""

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.kernel import inline, kernel
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.compute.simd import LANES, fma, load, lowest_bit, reaching, rough_log2, splat
from heedful.compute.vectors import dot

LINEAR = -1.0
"""In place of w: the score is the plain dot product with the first vector."""

_LN2 = np.float32(np.log(2))
_ROUGH_ERROR = 0.087
ROUNDING = 1e-4


class NormIndex:
    """An index over the first `count` rows of a table of padded factors."""

    def __init__(self, table: Array, count: int, factors: int) -> None:
        norms = row_norms(table[:count])
        tiles = -(-count // LANES)
        self.count = count
        self.slots = np.empty(count, np.int32)
        self.rows = np.full((tiles, LANES), -1, np.int32)
        self.tiles = aligned_zeros((tiles, factors, LANES))
        self.bounds = np.zeros(tiles, np.float32)
        order = np.argsort(-norms).astype(np.int32)
        self.slots[order] = np.arange(count)
        _place_rows(order, table, self.slots, self.rows, self.tiles, self.bounds)

    @property
    def arrays(self) -> tuple[Array, Array, Array, int]:
        return self.rows, self.tiles, self.bounds, self.count

    def refresh(self, table: Array, count: int, changed: Array) -> None:
        """Take in new and changed rows. They keep their places, and raise the bounds if need be."""
        added = np.arange(self.count, count, dtype=np.int32)
        tiles = -(-count // LANES)
        self.slots = with_room(self.slots, count)
        self.slots[added] = added
        self.rows, self.tiles, self.bounds = (with_room(a, tiles) for a in self.arrays[:3])
        self.count = count
        rows = np.concatenate((changed, added)).astype(np.int32)
        _place_rows(rows, table, self.slots, self.rows, self.tiles, self.bounds)


def row_norms(table: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", table, table))


@kernel
def _place_rows(
    changed: Array, table: Array, slots: Array, rows: Array, tiles: Array, bounds: Array
) -> None:
    width = table.shape[1]
    for row in changed:
        tile, lane = divmod(slots[row], LANES)
        rows[tile, lane] = row
        for k in range(tiles.shape[1]):
            tiles[tile, k, lane] = table[row, k]
        norm = np.sqrt(dot(table, row * width, table, row * width, width))
        while tile >= 0 and bounds[tile] < norm:  # A bound covers its tile and all later ones.
            bounds[tile] = norm
            tile -= 1


@inline
def _score(first: Array, second: Array, at: int, w: float, table: Array, row: int) -> float:
    width = table.shape[1]
    score = dot(first, at, table, row * width, width)
    if w == LINEAR:
        return score
    other = dot(second, at, table, row * width, width)
    return np.float32(w * np.log(score) + (1 - w) * np.log(other))  # type: ignore[return-value]


@kernel
def score_rows(first: Array, second: Array, w: float, table: Array, rows: Array) -> Array:
    """One person's scores for some rows."""
    scores = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        scores[place] = _score(first, second, 0, w, table, rows[place])
    return scores


@kernel
def top_rows(
    people: Array,
    first: Array,
    second: Array,
    w: float,
    seen_spans: Array,
    seen: Array,
    allowed: Array,
    table: Array,
    norm_index: tuple[Array, Array, Array, int],
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    """Fill `best` and `scores` with a list for each person. An empty `allowed` allows all."""
    rows, tiles, bounds, count = norm_index
    width, factors = table.shape[1], tiles.shape[1]
    top_n = new_top_n(best.shape[1])
    for place, person in enumerate(people):
        at = person * width
        size = np.sqrt(dot(first, at, first, at, width))
        if w != LINEAR:
            size = size**w * np.sqrt(dot(second, at, second, at, width)) ** (1 - w)
        start, end = seen_spans[person, 0], seen_spans[person, 1]
        needed = -np.inf
        for tile in range(-(-count // LANES)):
            bound = size * bounds[tile]
            if bound * (1 + ROUNDING) < needed:
                break
            product, other = splat(0), splat(0)
            if w == LINEAR:
                for k in range(factors):
                    product = fma(
                        load(tiles, (tile * factors + k) * LANES), first[person, k], product
                    )
                screen = product + bound * ROUNDING
            else:
                for k in range(factors):
                    column = load(tiles, (tile * factors + k) * LANES)
                    product = fma(column, first[person, k], product)
                    other = fma(column, second[person, k], other)
                screen = (
                    rough_log2(product) * w + rough_log2(other) * (1 - w) + _ROUGH_ERROR
                ) * _LN2
            passing = reaching(screen, floor(top_n))
            if passing == 0:
                continue
            passing &= (1 << min(count - tile * LANES, LANES)) - 1
            while passing:
                row = rows[tile, lowest_bit(passing)]
                passing &= passing - 1
                if len(allowed) == 0 or allowed[row]:
                    score = _score(first, second, at, w, table, row)
                    if score >= floor(top_n) and not holds(seen, start, end, row):
                        offer(top_n, score, row, ties)
                        passing &= reaching(screen, floor(top_n))
            needed = floor(top_n) if w == LINEAR else np.exp(floor(top_n))
        drain(top_n, best[place], scores[place])
