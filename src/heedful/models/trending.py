"""What is popular now and well liked: the list for people of whom nothing is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import Executor
from heedful.compute.rows import pair_keys
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.data.events.fold import refold
from heedful.data.events.history import Events
from heedful.data.events.rule import ABSENT
from heedful.data.feedback import Feedback
from heedful.models.base import Fitted, Model, Term
from heedful.models.community import Community, Query
from heedful.models.popular import PopularScorer

_SEEN, _TURNED_DOWN = 0.5, -0.5
_SHARES = 2.0 ** np.arange(-9, 0)
"""The half-lives to try, as shares of the log's span."""
_USUAL_SHARE = 1 / 16
_LATEST, _LEAST_TO_LEARN, _SLICES, _DEPTH = 200_000, 2000, 16, 50
_HOUR = 3_600_000_000


@dataclass(frozen=True)
class Trending(Model):
    """Ranks items by their likes less their dislikes, each halved for every half-life of its age.

    The half-life is the one that best foretold the log's latest likes. With no times, all count.
    """

    name = "trending"
    label = "Recently popular"
    personal = False
    own_history_only = True

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        ratings, worths = data.ratings, approval(data.feedback, data.ratings.values)
        if data.times is None:
            sums = np.bincount(ratings.indices, worths, ratings.columns)
            return Fitted({"sums": sums.astype(np.float64)}, {"half_life": None, "origin": 0})
        dated = data.times if data.history is None else data.history.events.times
        now = Clock.of(dated).now
        ages = np.maximum(now - data.times, 0)
        half_life = _half_life(ratings.indices, worths, ages)
        sums = np.bincount(ratings.indices, worths * 0.5 ** (ages / half_life), ratings.columns)
        return Fitted({"sums": sums.astype(np.float64)}, {"half_life": half_life, "origin": now})

    def scorer(self, fitted: Fitted, community: Community) -> TrendingScorer:
        return TrendingScorer(fitted, community)


class TrendingScorer(PopularScorer):
    """A person counts once for an item, at the time of their last word on it.

    `sums` is as of `origin`, which follows the community's clock in strides.
    """

    def __init__(self, fitted: Fitted, community: Community) -> None:
        self.sums = fitted.arrays["sums"]
        self.half_life, self.origin = fitted.facts["half_life"], fitted.facts["origin"]
        super().__init__(self.sums.astype(np.float32), community)

    def withdraw(self, users: Array, items: Array) -> None:
        self._count(users, items, -1)

    expect = withdraw

    def record(self, users: Array, events: Events) -> None:
        clock = self.community.clock
        if self.half_life and clock.now - self.origin > self.half_life / 4:
            self.sums *= 0.5 ** ((clock.now - self.origin) / self.half_life)
            self.origin = clock.now
            self.arrange(self.sums[: self.size].astype(np.float32))
        self._count(users, events.items, 1)

    def recount(self, items: Array) -> Array:
        self.sums = with_room(self.sums, self.size)
        self.sums[items[self.community.raters.degrees(items) == 0]] = 0
        return self.sums[items]

    def explain(self, query: Query, item: int) -> list[Term]:
        measure = f"How popular and well liked it is{' lately' if self.half_life else ''}"
        return [Term("popularity", "notice", float(self.counts[item]), measure=measure)]

    def fitted(self) -> Fitted:
        facts = {"half_life": self.half_life, "origin": self.origin}
        return Fitted({"sums": self.sums[: self.size]}, facts)

    def _count(self, users: Array, items: Array, sign: int) -> None:
        community = self.community
        if len(users) > 1:
            firsts = np.unique(pair_keys(users, items), return_index=True)[1]
            users, items = users[firsts], items[firsts]
        if self.half_life and community.history is not None:
            values, times = refold(community.history, users, items, community.feedback)
            moments = np.clip(times, self.origin - 64 * self.half_life, community.clock.now)
            weights = sign * np.exp2((moments - self.origin) / self.half_life)
        else:
            values, weights = community.values(users, items), np.float64(sign)
        self.sums = with_room(self.sums, len(community.items))
        np.add.at(self.sums, items, approval(community.feedback, values) * weights)


def approval(feedback: Feedback, values: Array) -> Array:
    """From 1 for a like to −1 for the fewest stars. Seen with no value is ½, and no pair 0."""
    if feedback.adds:
        worths = np.where(values > 0, 1.0, _TURNED_DOWN)
    else:
        worths = np.clip((values / feedback.scale - 0.5) / 0.3, -1, 1)
    return np.where(values >= 0, worths, _SEEN * (values != ABSENT))


def _half_life(items: Array, worths: Array, ages: Array) -> int:
    """Each candidate ranks the items before each of some slices of the latest tenth of the log."""
    span = max(
        float(np.quantile(ages[:: len(ages) // 10_000 + 1], 0.95)) if len(ages) else 0, _HOUR
    )
    if len(ages) < _LEAST_TO_LEARN:
        return int(span * _USUAL_SHARE) if len(ages) else 7 * 24 * _HOUR
    latest = np.argpartition(ages, min(_LATEST, len(ages) - 1))[:_LATEST]
    latest = latest[np.argsort(-ages[latest], kind="stable")]
    used, items = np.unique(items[latest], return_inverse=True)
    worths, ages = worths[latest], ages[latest]
    marks = np.linspace(0.9 * len(ages), len(ages) - 1, _SLICES + 1).astype(int)
    bounds = np.unique(np.searchsorted(-ages, -ages[marks])).tolist()
    depth, half_lives = min(_DEPTH, len(used)), span * _SHARES
    gains, found = 1 / np.log2(np.arange(depth) + 2), np.zeros(len(half_lives))
    for place, half_life in enumerate(half_lives):
        sums = np.zeros(len(used))
        for start, end, after in zip([0, *bounds], bounds, [*bounds[1:], len(ages)], strict=False):
            sums *= 0.5 ** ((ages[start] - ages[end]) / half_life)
            decay = 0.5 ** ((ages[start:end] - ages[end]) / half_life)
            np.add.at(sums, items[start:end], worths[start:end] * decay)
            best = np.argpartition(-sums, depth - 1)[:depth]
            likes = np.bincount(items[end:after], worths[end:after] > _SEEN, len(used))
            found[place] += gains @ likes[best[np.argsort(-sums[best])]]
    return int(half_lives[len(found) - 1 - found[::-1].argmax()])
