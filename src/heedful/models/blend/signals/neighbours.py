"""Neighbours: the people who share most of a person's items vote for their own."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.kernel import kernel
from heedful.compute.rows import RowArrays
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import LANES, prefetch
from heedful.compute.sparse import CsrArrays
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, disliked, interest
from heedful.models.blend.signal import Column, Parts, Signal, Votes, among, shares
from heedful.models.blend.walks import MOST_RATINGS, two_steps, vote_ratings_of
from heedful.models.community import Query
from heedful.models.factors.scorer import EVIDENCE

NEAREST = 40
_STEPS = 3000
_FEWEST_TO_CITE = 3


class Neighbours(Signal):
    name = "neighbours"
    columns = (Column("votes", shares(0.8), mix=0.3, damped=True),)
    most_votes = MOST_RATINGS

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        """Where there is an order, the walk through histories does better."""
        return parts.community.order == "none"

    def nearest(self, people: People) -> CsrArrays:
        """Each person's span of neighbours, and their likeness."""
        community = self.community
        links = community.ratings.spans, community.raters.arrays, community.users.ties
        spare = people.sums, people.reached
        return _nearest(people.rows, people.rated, people.weighing, *links, *spare)

    def propose(self, people: People, votes: Votes) -> None:
        vote_ratings_of(*self.nearest(people), self.community.ratings.arrays, 0, votes)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        """Shared items are named only where they cannot single out one neighbour."""
        community, (spans, nearest, _) = self.community, self.nearest(people)
        voters = among(nearest[: spans[0, 1]], community.raters.row(item)[0])
        own = query.items[~disliked(query.values, community.feedback)]
        common = NO_ROWS
        if len(voters) >= _FEWEST_TO_CITE:
            theirs = (community.ratings.row(voter)[0] for voter in voters.tolist())
            shared = np.concatenate([among(*sorted((own, row), key=len)) for row in theirs])
            common = distinct(shared)
            counts = np.bincount(common.searchsorted(shared), minlength=len(common))
            common = common[np.argsort(-counts, kind="stable")[: min(EVIDENCE, (counts > 1).sum())]]
        return self.term("notice", sums, "How often people like you picked it", common)


@kernel
def _nearest(
    rows: Array,
    rated: RowArrays,
    weighing: Weighing,
    ratings: Array,
    raters: RowArrays,
    ties: Array,
    likeness: Array,
    reached: Array,
) -> CsrArrays:
    """Rare items count for more in a likeness, and heavy raters for less."""
    spans, top_n = np.empty((len(rows), 3), np.int64), new_top_n(NEAREST)
    nearest = np.empty(len(rows) * NEAREST, np.int32)
    weights = np.empty(len(rows) * NEAREST, np.float32)
    for person in range(len(rows)):
        start, end, size = rated[0][person, 0], rated[0][person, 1], 0
        own = np.empty(end - start, np.int32)
        for entry in range(start, end):
            own[size] = rated[1][entry]
            size += (
                rated[2][entry] > weighing.liked_above or interest(rated[2][entry], weighing) > 0
            )
        count = two_steps(own[:size], raters, np.int64(0), np.int64(_STEPS), likeness, reached)
        for place in range(count):
            other = reached[place]
            prefetch(ratings, reached[min(place + LANES, count)] * 3)
            activity = ratings[other, 1] - ratings[other, 0]
            weight = likeness[other] / np.sqrt(np.sqrt(np.float32(activity + 4)))
            likeness[other] = 0
            if weight >= floor(top_n) and other != rows[person] and activity > 1:
                offer(top_n, weight, other, ties)
        first, last = person * NEAREST, (person + 1) * NEAREST
        drain(top_n, nearest[first:last], weights[first:last])
        while last > first and nearest[last - 1] < 0:
            last -= 1
        spans[person, 0], spans[person, 1] = first, last
    return spans, nearest, weights
