"""The graph: the people whom a person follows, and their followers, vote for their own items."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.signal import Column, Parts, Signal, Votes, among, shares
from heedful.models.blend.walks import MOST_RATINGS, vote_ratings_of
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.scorer import EVIDENCE

_EQUAL = np.empty(0, np.float32)


class Followees(Signal):
    name = "followees"
    columns = (Column("votes", shares(0.6), mix=0.5, damped=True),)
    most_votes = MOST_RATINGS

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.taste.reads_follows

    def propose(self, people: People, votes: Votes) -> None:
        vote_ratings_of(*people.follows, _EQUAL, self.community.ratings.arrays, 2, votes)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        named = _who_liked(self.community, query.follows, item)
        measure = "How often the people you follow picked it"
        return [Term(self.name, "notice", sums["votes"], named, NO_ROWS, measure)]


class Followers(Followees):
    name = "followers"
    columns = (Column("votes", shares(0.4), mix=0.5, damped=True),)

    def propose(self, people: People, votes: Votes) -> None:
        followers = self.community.followers
        if people.rows[0] == GUEST:
            votes.counts[0] = 0
        else:
            fans = followers.spans.take(people.rows, 0), followers.indices
            vote_ratings_of(*fans, _EQUAL, self.community.ratings.arrays, 3, votes)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        """Only those whom the person follows back are named."""
        mutual = among(query.follows, self.community.followers.row(query.row)[0])
        named = _who_liked(self.community, mutual, item)
        measure = "How often your followers picked it"
        return [Term(self.name, "notice", sums["votes"], named, NO_ROWS, measure)]


def _who_liked(community: Community, people: Array, item: int) -> Array:
    """The most selective first, as they count for most."""
    raters, values = community.raters.row(item)
    people = among(people, raters)
    people = people[community.feedback.liked(values[raters.searchsorted(people)])]
    return people[np.argsort(community.ratings.degrees(people), kind="stable")[:EVIDENCE]]
