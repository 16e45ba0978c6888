"""What is true of an item whoever asks: how popular it is, how well rated, and by whom."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.kernel import leaf
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr, CsrArrays
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.shortlist import SHORTLIST
from heedful.models.blend.signal import Column, Parts, Signal, Votes, leaders
from heedful.models.community import Community, Query
from heedful.models.factors.scorer import borrow, drifted

RATERS, LIKES, STRENGTH, ACTIVITY, FAME, GOALS, DAMPER, RATERS_SQUARED = range(8)
NAMES = ("raters", "likes", "strength", "activity", "fame", "goals", "damper", "raters_squared")
"""The columns, each of about unit size. `goals` counts raters with a goal event's worth or more."""

_PRIORS = {"likes": 0.7, "strength": 0.5, "activity": -0.3}
_BLOCK = 4096
_IMAGINED_RATINGS = 3
_BORROWED = 0.5


class Popularity(Signal):
    name = "popularity"
    columns = (
        Column("leading", mix=0.02),
        *(Column(name, {"plain": _PRIORS.get(name, 0)}) for name in NAMES),
    )
    most_votes = SHORTLIST

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        self.count = len(self.community.items)
        if saved:
            self.usual, self.stats, self.settled = saved["usual"], saved["stats"], saved["settled"]
        else:
            self.usual = _usual_rating(self.community)
            self.stats = self._work_out(np.arange(self.count, dtype=np.int32), executor)
            self.settled = self.community.raters.degrees().astype(np.int32)
        self._lead(
            saved["leading"] if "leading" in saved else np.arange(self.count, dtype=np.int32)
        )

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order != "time"

    def _lead(self, items: Array) -> None:
        ties = self.community.items.ties
        self.leading = leaders(self.stats[items, RATERS], ties, SHORTLIST, items)
        self.votes = self.stats[self.leading, RATERS, None]

    def _work_out(self, items: Array, executor: Executor) -> Array:
        community, stats = self.community, np.empty((len(items), 8), np.float32)
        feedback, spans = community.feedback, (community.ratings.spans, community.followers.spans)
        goal = float(feedback.events.worths[self.parts.scales.goal])
        levels = float(np.float32(feedback.liked_above)), goal if goal > 1 else np.inf

        def fill(part: slice) -> None:
            raters = community.raters.take(items[part], 0)
            strengths = feedback.strengths(raters.values)
            _stats(raters.arrays, strengths, *levels, *spans, self.usual, stats[part])

        executor.in_blocks(fill, len(items), _BLOCK)
        return stats

    def arrays(self) -> dict[str, Array]:
        rows = {"stats": self.stats[: self.count], "settled": self.settled[: self.count]}
        return rows | {"usual": self.usual, "leading": self.leading}

    def propose(self, people: People, votes: Votes) -> None:
        votes.cast_alike(len(people.rows), self.leading, self.votes)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        gather(len(people.rows), self.stats, items, counts, out)

    def refresh(self, users: Array, items: Array) -> None:
        known, self.count = self.count, len(self.community.items)
        self.stats, self.settled = (with_room(a, self.count) for a in (self.stats, self.settled))
        stale = drifted(self.community.raters, self.settled, items)
        if known < self.count:
            stale = distinct(stale, np.arange(known, self.count))
        if len(stale):
            before = self.stats[stale, RATERS].max()
            self.stats[stale] = stats = self._work_out(stale, SERIAL)
            least = self.votes[-1, 0] if len(self.leading) == SHORTLIST else 0
            if max(before, stats[:, RATERS].max()) >= least:
                self._lead(distinct(self.leading, stale))

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        """An unrated item takes a part of its stand-ins' figures."""
        borrow(self.stats, items, stand_ins, executor)
        own = self._work_out(items, executor)
        self.stats[items] = own + _BORROWED * (self.stats[items] - own)
        self._lead(distinct(self.leading, items))

    def typical(self) -> dict[str, float]:
        sample = self.stats[: self.count : self.count // 256 + 1]
        return dict(zip(NAMES, sample.mean(0).tolist(), strict=True))

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        quality = sums["strength"]
        return [
            Term("popularity", "notice", sum(sums.values()) - quality),
            Term("quality", "like", quality),
        ]


def _usual_rating(community: Community) -> Array:
    """The mean strength of a rating, and its author's mean log activity and log followers."""
    ratings = community.ratings.matrix(len(community.items))
    if not ratings.nnz:
        return np.array([1.0, 0.0, 0.0])
    strength = community.feedback.strengths(ratings.values[:: ratings.nnz // 100_000 + 1]).mean()
    logs = np.log1p(ratings.degrees), np.log1p(community.followers.degrees())
    return np.array([max(strength, 0.1), *(np.average(x, weights=ratings.degrees) for x in logs)])


@leaf
def _stats(
    raters: CsrArrays,
    strengths: Array,
    liked_above: float,
    goal: float,
    ratings: Array,
    followers: Array,
    usual: Array,
    stats: Array,
) -> None:
    indptr, users, values = raters
    for item in range(len(stats)):
        likes = goals = strength = activity = fame = 0.0
        for entry in range(indptr[item], indptr[item + 1]):
            user = users[entry]
            likes += values[entry] > liked_above
            goals += values[entry] >= goal
            strength += strengths[entry] - usual[0]
            activity += np.log(np.float32(1 + ratings[user, 1] - ratings[user, 0])) - usual[1]
            fame += np.log(np.float32(1 + followers[user, 1] - followers[user, 0])) - usual[2]
        count = float(indptr[item + 1] - indptr[item])
        stats[item, RATERS], stats[item, LIKES] = np.log(1 + count) / 3, np.log(1 + likes) / 3
        stats[item, STRENGTH] = 3 * strength / usual[0] / (count + _IMAGINED_RATINGS)
        stats[item, ACTIVITY] = activity / (count + _IMAGINED_RATINGS)
        stats[item, FAME] = fame / (count + _IMAGINED_RATINGS)
        stats[item, GOALS], stats[item, DAMPER] = np.log(1 + goals) / 3, (1 + count) ** -0.15
        stats[item, RATERS_SQUARED] = stats[item, RATERS] ** 2 / 2


@leaf
def gather(people: int, table: Array, items: Array, counts: Array, out: Array) -> None:
    """`Signal.fill` from a float32 table with a row for each item."""
    for person in range(people):
        for place in range(counts[person]):
            prefetch(table, items[person, min(place + 16, counts[person] - 1)] * table.shape[1])
            item = np.uint32(items[person, place])
            for column in range(len(out)):
                out[column, person, place] = table[item, column]
