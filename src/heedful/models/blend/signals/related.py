"""Related items: each of a person's items votes for those most often rated with it."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import SERIAL, Executor, cut
from heedful.compute.kernel import kernel, leaf
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, disliked, interest
from heedful.models.blend.signal import Column, Parts, Signal, Votes, shares
from heedful.models.blend.walks import two_steps
from heedful.models.community import Query
from heedful.models.factors.scorer import EVIDENCE, drifted

RELATED = 64
"""How many related items each item keeps."""

_ITEM_STEPS = 40_000
_MOST_HISTORY = 512
_SAVED = ("indptr", "items", "weights")


class Related(Signal):
    name = "related"
    columns = (Column("votes", shares(1.0), mix=0.6, damped=True, together=True),)
    most_votes = _MOST_HISTORY * RELATED

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        """Where there is an order, the walk through histories does better."""
        return parts.community.order == "none"

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        count = len(self.community.items)
        if saved:
            indptr, items, weights = (saved[name] for name in _SAVED)
            self.rows, self.settled = Rows(Csr(indptr, items, weights, count)), saved["settled"]
        else:
            self.rows = Rows(self._work_out(np.arange(count, dtype=np.int32), executor))
            self.settled = self.community.raters.degrees().astype(np.int32)

    def _work_out(self, items: Array, executor: Executor) -> Csr:
        community = self.community
        links = community.ratings.arrays, community.raters.arrays, community.items.ties
        spans = [(0, len(items))]
        if len(items) > 100:
            spans = cut(np.r_[0, np.cumsum(community.raters.degrees(items).clip(1, 200))], 10_000)
        parts = executor.map(lambda span: _related(items[slice(*span)], *links), spans)
        return Csr.stacked([Csr(*part, len(community.items)) for part in parts])

    def arrays(self) -> dict[str, Array]:
        count = len(self.community.items)
        matrix = dict(zip(_SAVED, self.rows.matrix(count).arrays, strict=True))
        return matrix | {"settled": self.settled[:count]}

    def propose(self, people: People, votes: Votes) -> None:
        _vote(people.rated, people.weighing, self.rows.arrays, votes)

    def refresh(self, users: Array, items: Array) -> None:
        self.rows.grow(len(self.community.items))
        self.settled = with_room(self.settled, self.rows.count)
        if len(stale := drifted(self.community.raters, self.settled, items)):
            self.rows.replace(stale, self._work_out(stale, SERIAL))

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        own = query.items[~disliked(query.values, self.community.feedback)]
        votes = self.rows.take(own, 0)
        found = np.flatnonzero(votes.indices == item)
        found = found[np.argsort(-votes.values[found], kind="stable")[:EVIDENCE]]
        measure = "How often it is picked together with your own items"
        return self.term("notice", sums, measure, own[votes.entry_rows()[found]])


@leaf
def _vote(rated: RowArrays, weighing: Weighing, related: RowArrays, votes: Votes) -> None:
    (own_spans, own, values), (spans, others, weights) = rated, related
    for person in range(len(own_spans)):
        start, end, count = own_spans[person, 0], own_spans[person, 1], 0
        stride = (end - start) // _MOST_HISTORY + 1
        for entry in range(start, end, stride):
            soon = spans[own[min(entry + 2 * stride, end - 1)], 0]
            for at in range(soon, soon + RELATED + 1, 16):
                prefetch(others, at)
                prefetch(weights, at)
            weight, first = np.float32(interest(values[entry], weighing)), spans[own[entry], 0]
            size = min(spans[own[entry], 1] - first, RELATED) if weight > 0 else 0
            for k in range(size):
                to, link = np.uint64(count + k), np.uint64(first + k)
                votes.items[person, to] = others[link]
                votes.values[person, to, 0] = weight * weights[link]
            count += size
        votes.counts[person] = count


@kernel
def _related(
    items: Array, ratings: RowArrays, raters: RowArrays, ties: Array
) -> tuple[Array, Array, Array]:
    """Item j's weight for i is (Σ 1/√d over their common raters)² / (p_j · √p_i), smoothed."""
    spans, users, _ = raters
    sums, reached = np.zeros(len(ties), np.float32), np.empty(len(ties) + 1, np.int32)
    top_n, best, weights = (
        new_top_n(RELATED),
        np.empty(RELATED, np.int32),
        np.empty(RELATED, np.float32),
    )
    indptr, used = np.zeros(len(items) + 1, np.int64), 0
    indices = np.empty(len(items) * RELATED, np.int32)
    values = np.empty(len(items) * RELATED, np.float32)
    for place, item in enumerate(items):
        own = users[spans[item, 0] : spans[item, 1]]
        indptr[place + 1] = used
        if len(own) < 2:
            continue
        scale, least = np.float32(1 / (len(own) + 2)), np.float32(0)
        for other in reached[
            : two_steps(own, ratings, np.int64(item), np.int64(_ITEM_STEPS), sums, reached)
        ]:
            weight = sums[np.uint32(other)] ** 2 * scale
            sums[np.uint32(other)] = 0
            if weight < least:
                continue
            popularity = spans[other, 1] - spans[other, 0]
            weight /= np.sqrt(np.float32(popularity + 2))
            if weight >= floor(top_n) and other != item and popularity > 1:
                offer(top_n, weight, other, ties)
                least = np.float32(2) * floor(top_n)  # No item that is kept divides by less.
        drain(top_n, best, weights)
        found = 0
        while found < RELATED and best[found] >= 0:
            at = used + found  # Insertion keeps the row in rising order.
            while at > used and indices[at - 1] > best[found]:
                indices[at], values[at] = indices[at - 1], values[at - 1]
                at -= 1
            indices[at], values[at] = best[found], weights[found]
            found += 1
        indptr[place + 1] = used = used + found
    return indptr, indices[:used], values[:used]
