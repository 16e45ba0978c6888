"""Finding the items that the catalogue describes most like an item, at a bounded cost."""

import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.sparse import Csr
from heedful.models.content.descriptions import Descriptions, Table, columns_of
lazy from heedful.models.community import Community

FEW = 16
"""An item with fewer raters than this still needs its description."""

KNOWN, YOUNG, UNRATED = range(3)
"""The index has a list of each term's items for each of these tiers."""

_STAND_INS, _BACKGROUND, _LEAST_WEIGHT = 32, 0.9, 0.01
_BLOCK = 1024
_FULL_WORTH = 0.25
_AFFORDABLE = 30_000
_ANY = np.empty(0, np.bool_)


class Search(NamedTuple):
    """Walk `steps` entries of some tiers, compare `depth` items in full, and keep `count`."""

    count: int
    steps: int
    depth: int
    first_tier: int = KNOWN
    last_tier: int = YOUNG

    def for_many(self, items: int) -> Search:
        """Each of very many items gets down to a quarter of the effort."""
        share = min(max(_AFFORDABLE / max(items, 1), 0.25), 1)
        count, steps, depth = (int(size * share) for size in self[:3])
        return (
            self._replace(count=max(count, min(self.count, 12)), steps=steps // 2, depth=depth)
            if share < 1
            else self
        )


class Likeness:
    """The items' descriptions and an index from each term to its items, made on first use.

    The index depends on the descriptions and the numbers of raters alone, so it is never saved.
    Readers may race to make either. Each then makes the same, and one is kept.
    """

    def __init__(self, community: Community) -> None:
        self._owner = weakref.ref(community)  # A cycle would delay its freeing.
        self._descriptions: Descriptions | None = None
        self._index: Rows | None = None
        self._spare: list[tuple[Array, Array]] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_owner": self._community, "_spare": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _owner=weakref.ref(state["_owner"]))

    @property
    def _community(self) -> Community:
        return cast("Community", self._owner())

    def __bool__(self) -> bool:
        return bool(columns_of(self._community.catalogue))

    @property
    def worth(self) -> float:
        """From 0 to 1: how well the descriptions tell which items one person will like together."""
        return min(float(self._described().arrays["says"].sum()) / _FULL_WORTH, 1)

    def arrays(self) -> dict[str, Array]:
        return self._described().saved() if self else {}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        if arrays:
            if not len(arrays["terms"]) == len(arrays["weights"]) == len(self._community.items):
                raise ValueError("the descriptions do not fit the items")
            self._descriptions = Descriptions(self._community.catalogue, arrays)

    def _described(self) -> Descriptions:
        if self._descriptions is None:
            community = self._community
            ratings = community.ratings.matrix(len(community.items))
            likes = ratings.select(community.feedback.liked(ratings.values))
            ties = community.items.ties
            self._descriptions = Descriptions.learned(community.catalogue, likes, ties)
        return self._descriptions

    def prepare(self) -> tuple[Descriptions, Rows]:
        descriptions = self._described()
        if self._index is None:
            self._tiers = _tiers(self._community.raters.degrees())
            self._index = Rows(self._entries(slice(len(self._tiers))).transposed())
        return descriptions, self._index

    def _entries(self, items: Array | slice) -> Csr:
        """Items by the index's lists."""
        assert self._descriptions is not None
        terms, weights, dense, _ = self._descriptions.table
        terms = terms[items]
        held, lists = terms > 0, 3 * terms + self._tiers[items, None]
        indptr = np.r_[0, np.cumsum(held.sum(1))]
        return Csr(
            indptr, lists[held], weights[items, dense:][held], 3 * self._descriptions.lexicon.count
        )

    def refresh(self, items: Array, described: bool = False) -> None:
        """Catch up with these items' raters and, if `described`, their rows of the catalogue."""
        descriptions, index, count = self._descriptions, self._index, len(self._community.items)
        if descriptions is None:
            return
        if described and descriptions.outgrown(len(items)):
            self._descriptions = self._index = None
        elif index is None:
            descriptions.describe(items if described else items[:0])
        else:
            self._tiers, tiers = (
                with_room(self._tiers, count),
                _tiers(self._community.raters.degrees(items)),
            )
            descriptions.describe(items[:0])
            moving = described | (tiers != self._tiers[items])
            if len(items := items[moving]):
                old = self._entries(items)
                index.remove(old.indices, items[old.entry_rows()])
                descriptions.describe(items if described else items[:0])
                self._tiers[items] = tiers[moving]
                new = self._entries(items)
                index.grow(new.columns)
                index.put(new.indices, items[new.entry_rows()], new.values)

    def nearest(
        self,
        items: Array,
        search: Search,
        executor: Executor = SERIAL,
        allowed: Array | None = None,
    ) -> tuple[Array, Array]:
        """Each int32 item's nearest others and their likeness, best first, and then zeros."""
        descriptions, index = self.prepare()
        table, ties = descriptions.table, self._community.items.ties
        best = np.empty((len(items), search.count), np.int32)
        likeness = np.empty(best.shape, np.float32)
        limits = search, _ANY if allowed is None else allowed, ties

        def fill(part: slice) -> None:
            scratch = self._scratch(descriptions)
            _nearest(
                items[part], table, index.arrays, *limits, *scratch, best[part], likeness[part]
            )
            self._spare.append(scratch)

        executor.in_blocks(fill, len(items), _BLOCK)
        return best.clip(0, out=best), likeness.clip(0, out=likeness)

    def between(self, items: Array, others: Array) -> Array:
        """The likeness, from 0 to 1, of each of some int32 items to each of the others."""
        descriptions = self._described()
        scratch = self._scratch(descriptions)
        likeness = _between(items, others, descriptions.table, scratch[0])
        self._spare.append(scratch)
        return likeness

    def _scratch(self, descriptions: Descriptions) -> tuple[Array, Array]:
        """Zeros for each term and for each item, which no other thread holds."""
        try:
            terms, items = self._spare.pop()
        except IndexError:
            terms = items = np.empty(0, np.float32)
        return with_room(terms, descriptions.lexicon.count), with_room(
            items, len(self._community.items)
        )

    def stand_ins(self, items: Array, executor: Executor) -> tuple[Array, Csr]:
        """Those of `items` that are unrated and resemble rated ones, and weights that sum to 1."""
        raters, count = self._community.raters, len(self._community.items)
        items = items[raters.degrees(items) == 0]
        if not len(items) or not self:
            return items[:0], Csr.empty(0, count)
        search = Search(_STAND_INS, 4096, 192).for_many(len(items))
        best, weights = self.nearest(items, search, executor)
        found = weights[:, 0] > 0
        best, weights = best[found], (weights[found] - _BACKGROUND * weights[found, -1:]) ** 2
        weights[weights < _LEAST_WEIGHT * weights[:, :1]] = 0
        return items[found], as_rows(best, weights / weights.sum(1, keepdims=True), count)


def as_rows(best: Array, weights: Array, columns: int) -> Csr:
    """The entries of `Likeness.nearest`'s tables that have a weight."""
    order = np.argsort(best, 1)
    best, weights = (np.take_along_axis(table, order, 1) for table in (best, weights))
    kept = weights > 0
    return Csr(np.r_[0, np.cumsum(kept.sum(1))], best[kept], weights[kept], columns)


def _tiers(raters: Array) -> Array:
    return np.add(raters < FEW, raters == 0, dtype=np.int8)


@inline
def _spread(table: Table, item: int, scale: float, by_term: Array) -> None:
    terms, weights, dense, _ = table
    for place in range(terms.shape[1]):
        by_term[terms[item, place]] = scale * weights[item, dense + place]


@inline
def _product(table: Table, item: int, by_term: Array, other: int) -> float:
    terms, weights, dense, end = table
    total = np.float32(0)
    for place in range(dense):
        total += weights[item, place] * weights[other, place]
    for place in range(end - dense):
        total += by_term[np.uint32(terms[other, place])] * weights[other, np.uint32(dense + place)]
    return total  # type: ignore[return-value]


@kernel
def _between(items: Array, others: Array, table: Table, by_term: Array) -> Array:
    likeness = np.empty((len(items), len(others)), np.float32)
    for row, item in enumerate(items):
        _spread(table, item, 1, by_term)
        for place, other in enumerate(others):
            likeness[row, place] = max(_product(table, item, by_term, other), 0)
        _spread(table, item, 0, by_term)
    return likeness


@kernel
def _nearest(
    items: Array,
    table: Table,
    index: RowArrays,
    search: Search,
    allowed: Array,
    ties: Array,
    by_term: Array,
    sums: Array,
    best: Array,
    likeness: Array,
) -> None:
    """Each term gets its weight's share of the steps left, and a long list is read from its end."""
    (terms, weights, dense, _), (spans, listed, values) = table, index
    rough, exact = new_top_n(search.depth), new_top_n(search.count)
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
            if (
                sums[other] >= floor(rough)
                and other != item
                and (not len(allowed) or allowed[other])
            ):
                offer(rough, sums[other], other, ties)
            sums[other] = 0
        _spread(table, item, 1, by_term)
        for other in rough[1]:
            if other >= 0:
                offer(exact, _product(table, item, by_term, other), other, ties)
        _spread(table, item, 0, by_term)
        rough = new_top_n(search.depth)
        drain(exact, best[row], likeness[row])
