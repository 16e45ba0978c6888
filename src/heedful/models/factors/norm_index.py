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
from heedful.compute.vectors import dot, widened

LINEAR = -1.0
"""In place of w: the score is the plain dot product with the first vector, given twice."""

_LN2 = np.float32(np.log(2))
_ROUGH_ERROR = 0.087
ROUNDING = 1e-4
_BLOCK = 1024


class NormIndex:
    """An index over the first `count` rows of a table of padded factors."""

    def __init__(self, table: Array, count: int, factors: int) -> None:
        norms = _squared_norms(table[:count])
        tiles = -(-count // LANES)
        self.count = count
        self.slots = np.empty(count, np.int32)
        self.rows = np.full((tiles, LANES), -1, np.int32)
        self.tiles = aligned_zeros((tiles, factors, LANES), table.dtype)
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


def _squared_norms(table: Array) -> Array:
    blocks = map(widened, np.array_split(table, len(table) // _BLOCK + 1))
    return np.concatenate([np.einsum("ij,ij->i", block, block) for block in blocks])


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
    """Fill `best` and `scores` with a list for each row of `first`. An empty `allowed` allows all.

    People walk together, so a tile is fetched once for all who still need it. A pass over it makes
    two products: one person's two under a Poisson model, and otherwise two people's.
    """
    rows, tiles, bounds, count = norm_index
    width, factors, n, walking = table.shape[1], tiles.shape[1], best.shape[1], len(first)
    keys, places = new_top_n(walking * n)
    state, walkers = np.empty((3, walking), np.float32), np.empty(walking, np.int64)
    sizes, floors, reaches, pace = state[0], state[1], state[2], 1 + (w == LINEAR)
    for person in range(walking):
        at = person * width
        sizes[person] = np.sqrt(dot(first, at, first, at, width))
        if w != LINEAR:
            sizes[person] = sizes[person] ** w * dot(second, at, second, at, width) ** (0.5 - w / 2)
        floors[person], reaches[person], walkers[person] = -np.inf, -np.inf, person

    for tile in range(-(-count // LANES)):
        still, bound = 0, bounds[tile] * np.float32(1 + ROUNDING)
        for turn in range(walking):
            person = walkers[still] = walkers[turn]
            still += sizes[person] * bound >= reaches[person]
        walking = still
        if walking == 0:
            break
        present = (1 << min(count - tile * LANES, LANES)) - 1
        for turn in range(0, walking, pace):
            left, right = walkers[turn], walkers[min(turn + pace - 1, walking - 1)]
            one, other = splat(0), splat(0)
            for k in range(np.uint64(factors)):
                column = load(tiles, (tile * factors + np.int64(k)) * LANES)
                one = fma(column, first[np.uint64(left), k], one)
                other = fma(column, second[np.uint64(right), k], other)
            if w == LINEAR:
                slack = bound * np.float32(ROUNDING)
                one, other = one + sizes[left] * slack, other + sizes[right] * slack
            else:
                one = (rough_log2(one) * w + rough_log2(other) * (1 - w) + _ROUGH_ERROR) * _LN2
            for side in range(min(pace, walking - turn)):
                person, screen = (right, other) if side else (left, one)
                passing = reaching(screen, floors[person]) & present
                if passing == 0:
                    continue
                own = slice(person * n, person * n + n)
                top_n = keys[own], places[own]
                start, end = seen_spans[person, 0], seen_spans[person, 1]
                while passing:
                    row = rows[tile, lowest_bit(passing)]
                    passing &= passing - 1
                    if len(allowed) == 0 or allowed[row]:
                        score = _score(first, second, person * width, w, table, row)
                        if score >= floor(top_n) and not holds(seen, start, end, row):
                            offer(top_n, score, row, ties)
                            passing &= reaching(screen, floor(top_n))
                floors[person] = floor(top_n)
                reaches[person] = floors[person] if w == LINEAR else np.exp(floors[person])

    for person in range(len(first)):
        own = slice(person * n, person * n + n)
        drain((keys[own], places[own]), best[person], scores[person])
