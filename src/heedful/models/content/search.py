"""Comparing one description with all the others, or through the index with the likeliest."""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, leaf
from heedful.compute.rows import RowArrays
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import LANES
from heedful.compute.vectors import dot
lazy from heedful.models.content.descriptions import Table

KNOWN, YOUNG, UNRATED = range(3)
"""The index has a list of each term's items for each of these tiers."""

_AFFORDABLE, _LEAST_EFFORT = 10_000, 0.125
_LEAST_KEPT, _LEAST_STEPS = 12, 256


class Search(NamedTuple):
    """Walk `steps` entries of some tiers, compare `depth` items in full, and return `kept`."""

    kept: int
    steps: int
    depth: int
    first_tier: int = KNOWN
    last_tier: int = YOUNG

    def for_many(self, items: int) -> Search:
        """Very many items share the effort of fewer, down to an eighth of it for each."""
        share = min(max(_AFFORDABLE / max(items, 1), _LEAST_EFFORT), 1)
        kept, steps, depth = (int(size * share) for size in self[:3])
        kept = max(kept, min(self.kept, _LEAST_KEPT))
        steps = max(steps, min(self.steps, _LEAST_STEPS))
        return self._replace(kept=kept, steps=steps, depth=max(depth, kept))


@inline
def _dense_product(own: Array, row: int, table: Table, item: int) -> float:
    _, weights, dense, _ = table
    whole, total = dense // LANES * LANES, np.float32(0)
    if whole:
        first, second = np.int64(row) * own.shape[1], np.int64(item) * weights.shape[1]
        total += dot(own, first, weights, second, whole)
    for place in range(np.uint64(whole), np.uint64(dense)):
        total += own[row, place] * weights[item, place]
    return total  # type: ignore[return-value]


@leaf
def against_all(own: Array, by_term: Array, table: Table, bounds: Array, out: Array) -> None:
    """Each item's product with one row, whose dense parts are `own[0]`.

    `bounds` parts a row's terms by column. Each column's padding comes last, and is skipped.
    """
    terms, weights, dense, _ = table
    for item in range(np.uint64(len(out))):
        total = _dense_product(own, 0, table, item)
        for column in range(1, len(bounds)):
            for place in range(bounds[np.uint64(column - 1)], bounds[np.uint64(column)]):
                term = np.uint32(terms[item, place])
                if term == 0:
                    break
                total += by_term[term] * weights[item, np.uint32(dense + place)]
        out[item] = max(total, np.float32(0))


@inline
def _spread(table: Table, item: int, scale: float, by_term: Array) -> None:
    terms, weights, dense, _ = table
    for place in range(terms.shape[1]):
        by_term[terms[item, place]] = scale * weights[item, dense + place]


@inline
def _product(table: Table, item: int, by_term: Array, other: int) -> float:
    terms, weights, dense, end = table
    total = _dense_product(weights, item, table, other)
    for place in range(end - dense):
        total += by_term[np.uint32(terms[other, place])] * weights[other, np.uint32(dense + place)]
    return total


@kernel
def find_nearest(
    items: Array,
    table: Table,
    index: RowArrays,
    search: Search,
    ties: Array,
    by_term: Array,
    sums: Array,
    best: Array,
    likeness: Array,
) -> None:
    """Each term gets its weight's share of the steps left, and a long list is read from its end."""
    (terms, weights, dense, _), (spans, listed, values) = table, index
    rough, exact = new_top_n(search.depth), new_top_n(search.kept)
    reached = np.empty(search.steps + 1, np.int32)
    for row, item in enumerate(items):
        steps, count, whole = search.steps, 0, 0.0
        for place in range(terms.shape[1]):
            whole += weights[item, dense + place]
        for place in range(terms.shape[1]):
            weight = weights[item, dense + place]
            share = int(steps * weight / max(whole, weight + 1e-9))
            for tier in range(search.first_tier, search.last_tier + 1):
                at = 3 * terms[item, place] + tier
                size = min(spans[at, 1] - spans[at, 0], share)
                for entry in range(spans[at, 1] - size, spans[at, 1]):
                    reached[count] = other = np.uint32(listed[np.uint64(entry)])
                    count += sums[other] == 0
                    sums[other] += weight * values[np.uint64(entry)] + np.float32(1e-30)
                steps, share = steps - size, share - size
            whole -= weight
        for other in reached[:count]:
            if sums[other] >= floor(rough) and other != item:
                offer(rough, sums[other], other, ties)
            sums[other] = 0
        _spread(table, item, 1, by_term)
        for other in rough[1]:
            if other >= 0:
                offer(exact, _product(table, item, by_term, other), other, ties)
        _spread(table, item, 0, by_term)
        rough = new_top_n(search.depth)
        drain(exact, best[row], likeness[row])
