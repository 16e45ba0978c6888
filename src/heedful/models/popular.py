"""The papers' baseline: the most rated items."""

from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.data.dataset import Dataset
from heedful.models.base import Fitted, Model, Term
from heedful.models.community import Community, Query
from heedful.models.lists import FIRST, ListScorer, whole_span


@dataclass(frozen=True)
class Popular(Model):
    """Ranks items by their number of ratings."""

    name = "popular"
    label = "Popular"
    personal = False
    fits_on_shards = own_history_only = True

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        return Fitted({"counts": data.ratings.column_counts().astype(np.float32)})

    def scorer(self, fitted: Fitted, community: Community) -> PopularScorer:
        return PopularScorer(fitted.arrays["counts"], community)


class PopularScorer(ListScorer):
    """Walks the items in their first order of popularity. `bounds` covers each place onwards."""

    def __init__(self, counts: Array, community: Community) -> None:
        self.community = community
        self.arrange(counts)

    def arrange(self, counts: Array) -> None:
        self.counts, self.size = counts, len(counts)
        self.order = np.argsort(-counts).astype(np.int32)
        self.places = np.empty_like(self.order)
        self.places[self.order] = np.arange(self.size)
        self.bounds = counts[self.order]

    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        self._fill(FIRST, whole_span(skipped), skipped, allowed, best, scores)

    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        self._fill(users, *self.community.ratings.arrays[:2], allowed, best, scores)

    def _fill(self, *request: Array) -> None:
        order = self.order[: self.size]
        _most_rated(order, self.bounds, self.counts, self.community.items.ties, *request)

    def scores(self, query: Query, items: Array) -> Array:
        return self.counts[items]

    def score_block(self, users: Array) -> Array:
        return np.tile(self.counts[: self.size], (len(users), 1))

    def explain(self, query: Query, item: int) -> list[Term]:
        return [Term("popularity", "notice", float(self.counts[item]))]

    def refresh(self, users: Array, items: Array) -> None:
        if self.size < len(self.community.items):
            added = np.arange(self.size, len(self.community.items), dtype=np.int32)
            self.size += len(added)
            self.counts, self.order, self.places, self.bounds = (
                with_room(array, self.size)
                for array in (self.counts, self.order, self.places, self.bounds)
            )
            self.order[added] = self.places[added] = added
            self.bounds[added], items = -np.inf, np.concatenate((items, added))
        self.counts[items] = self.recount(items)
        _raise_bounds(self.bounds, self.places[items], self.counts[items])

    def recount(self, items: Array) -> Array:
        return self.community.raters.degrees(items)

    def fitted(self) -> Fitted:
        return Fitted({"counts": self.counts[: self.size]})


@kernel
def _raise_bounds(bounds: Array, places: Array, counts: Array) -> None:
    for change in range(len(places)):
        place = places[change]
        while place >= 0 and bounds[place] < counts[change]:
            bounds[place] = counts[change]
            place -= 1


@kernel
def _most_rated(
    order: Array,
    bounds: Array,
    counts: Array,
    ties: Array,
    people: Array,
    seen_spans: Array,
    seen: Array,
    allowed: Array,
    best: Array,
    scores: Array,
) -> None:
    top_n = new_top_n(best.shape[1])
    for place, person in enumerate(people):
        start, end = seen_spans[person, 0], seen_spans[person, 1]
        for rank, item in enumerate(order):
            if bounds[rank] < floor(top_n):
                break
            if (len(allowed) == 0 or allowed[item]) and not holds(seen, start, end, item):
                offer(top_n, counts[item], item, ties)
        drain(top_n, best[place], scores[place])
