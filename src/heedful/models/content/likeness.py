"""Finding the items that the catalogue describes most like an item."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
lazy from heedful.models.community import Community
lazy from heedful.models.content.descriptions import Descriptions
lazy from heedful.models.content.search import Search, against_all, find_nearest

FEW = 16
"""An item with fewer raters than this still needs its description."""

_FOR_ATTRIBUTES, _FOR_WORDS = (32, 2048, 128), (128, 4096, 256)
_STAND_INS, _BACKGROUND, _LEAST_WEIGHT = 32, 0.9, 0.01
_BLOCK = 1024
_FULL_WORTH = 0.25


@dataclass(frozen=True, eq=False)
class StandIns(Csr):
    """Weights that sum to 1, and the tables of `Likeness.nearest` that they were taken from."""

    nearest: tuple[Array, Array]


class Likeness:
    """The items' descriptions and an index from each term to its items, made on first use.

    The index depends on the descriptions and the numbers of raters alone, so it is never saved.
    Readers may race to make either. Each then makes the same, and one is kept.
    If `rewritten` is made a list, it gains the items whose descriptions change.
    """

    def __init__(self, community: Community) -> None:
        self._owner = weakref.ref(community)  # A cycle would delay its freeing.
        self._descriptions: Descriptions | None = None
        self._index: Rows | None = None
        self._spare: list[tuple[Array, Array]] = []
        self.rewritten: list[Array] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_owner": self._community, "_spare": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _owner=weakref.ref(state["_owner"]))

    @property
    def _community(self) -> Community:
        return cast("Community", self._owner())

    def __bool__(self) -> bool:
        catalogue = self._community.catalogue
        return self.detailed or bool(catalogue.attributes)

    @property
    def detailed(self) -> bool:
        """Whether there are words or vectors, which say more of an item than a few attributes."""
        catalogue = self._community.catalogue
        return bool(catalogue.titles is not None or catalogue.texts or catalogue.vectors)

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

    def settle(self) -> None:
        """Call this before any change, so that it never matters whether a read came first."""
        if self._descriptions is None and self:
            self._described()

    def _described(self) -> Descriptions:
        if self._descriptions is None:
            community = self._community
            ratings = community.ratings.matrix(len(community.items))
            likes = ratings.select(community.feedback.liked(ratings.values))
            ties = community.items.ties
            self._descriptions = Descriptions.learned(community.catalogue, likes, ties)
        return self._descriptions

    def prepare(self) -> Rows:
        """The index."""
        if self._index is None:
            self._tiers = _tiers(self._community.raters.degrees())
            self._index = Rows(self._entries(slice(len(self._tiers))).transposed())
        return self._index

    def _entries(self, items: Array | slice) -> Csr:
        """Items by the index's lists."""
        terms, weights, dense, _ = self._described().table
        terms, count = terms[items], 3 * self._described().lexicon.count
        held, lists = terms > 0, 3 * terms + self._tiers[items, None]
        indptr = np.r_[0, np.cumsum(held.sum(1))]
        return Csr(indptr, lists[held], weights[items, dense:][held], count)

    def refresh(self, items: Array, described: bool = False) -> None:
        """Catch up with these items' raters and, if `described`, their rows of the catalogue."""
        descriptions, community = self._descriptions, self._community
        if descriptions is None:
            return
        descriptions.grow()
        if self._index is not None:
            self._tiers = with_room(self._tiers, len(community.items))
            tiers = _tiers(community.raters.degrees(items))
            if len(moving := items[tiers != self._tiers[items]]):
                old = self._entries(moving)
                self._tiers[items] = tiers
                self._move(moving, old)
        if described:
            self._rewrite(descriptions, items)

    def _rewrite(self, descriptions: Descriptions, items: Array) -> None:
        if not descriptions.outgrown:
            old = None if self._index is None else self._entries(items)
            changed = descriptions.rewrite(items)
            items = items[changed]
            if old is not None and not descriptions.outgrown:
                self._move(items, Rows(old).take(np.flatnonzero(changed), old.columns))
        if descriptions.outgrown:
            self._descriptions = self._index = None
        if self.rewritten is not None:
            self.rewritten.append(items)

    def _move(self, items: Array, old: Csr) -> None:
        index, new = self.prepare(), self._entries(items)
        index.remove(old.indices, items[old.entry_rows()])
        index.grow(new.columns)
        index.put(new.indices, items[new.entry_rows()], new.values)

    def to_all(self, items: Array) -> Array:
        """Every item's mean likeness to these, from 0 to 1. It is exact, and needs no index."""
        descriptions = self._described()
        terms, weights, dense, end = table = descriptions.table
        by_term = np.zeros(descriptions.lexicon.count, np.float32)
        np.add.at(by_term, terms[items, : end - dense], weights[items, dense:end] / len(items))
        likeness = np.empty(len(self._community.items), np.float32)
        own = weights[items, :dense].mean(0, keepdims=True)
        against_all(own, by_term, table, descriptions.bounds, likeness)
        return likeness

    def nearest(
        self, items: Array, search: Search, executor: Executor = SERIAL
    ) -> tuple[Array, Array]:
        """Each int32 item's nearest others and their likeness, best first, and then zeros."""
        descriptions, ties = self._described(), self._community.items.ties
        table, best = descriptions.table, np.zeros((len(items), search.kept), np.int32)
        likeness = np.zeros(best.shape, np.float32)
        if len(items) < _BLOCK and not table[0][items].any():
            return best, likeness
        if self._community.catalogue.vectors:  # Sharing a cell says little, so compare more.
            search = search._replace(depth=max(search.steps // 2, search.depth))
        held = table, self.prepare().arrays, search, ties

        def fill(part: slice) -> None:
            scratch = self._scratch(descriptions.lexicon.count)
            find_nearest(items[part], *held, *scratch, best[part], likeness[part])
            self._spare.append(scratch)

        executor.in_blocks(fill, len(items), _BLOCK)
        return best.clip(0, out=best), likeness.clip(0, out=likeness)

    def _scratch(self, terms: int) -> tuple[Array, Array]:
        """Zeros for each term and for each item, which no other thread holds."""
        try:
            by_term, by_item = self._spare.pop()
        except IndexError:
            by_term = by_item = np.empty(0, np.float32)
        return with_room(by_term, terms), with_room(by_item, len(self._community.items))

    def stand_ins(self, items: Array, executor: Executor) -> tuple[Array, Csr]:
        """Those of `items` that are unrated and resemble rated ones, and their `StandIns`."""
        count = len(self._community.items)
        if not self or not len(items := items[self._community.raters.degrees(items) == 0]):
            return items[:0], Csr.empty(0, count)
        search = Search(*_FOR_WORDS if self.detailed else _FOR_ATTRIBUTES).for_many(len(items))
        best, likeness = self.nearest(items, search, executor)
        found = likeness[:, 0] > 0
        best, likeness = best[found], likeness[found]
        weights = likeness[:, :_STAND_INS]
        weights = (weights - _BACKGROUND * weights[:, -1:]) ** 2
        weights[weights < _LEAST_WEIGHT * weights[:, :1]] = 0
        rows = as_rows(best[:, :_STAND_INS], weights / weights.sum(1, keepdims=True), count)
        return items[found], StandIns(*rows.arrays, count, (best, likeness))


def as_rows(best: Array, weights: Array, columns: int) -> Csr:
    """The entries of `Likeness.nearest`'s tables that have a weight."""
    order = np.argsort(best, 1)
    best, weights = (np.take_along_axis(table, order, 1) for table in (best, weights))
    kept = weights > 0
    return Csr(np.r_[0, np.cumsum(kept.sum(1))], best[kept], weights[kept], columns)


def _tiers(raters: Array) -> Array:
    return np.add(raters < FEW, raters == 0, dtype=np.int8)
