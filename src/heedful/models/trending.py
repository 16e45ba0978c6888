"""What is popular now and well liked: the list for people of whom nothing is known."""

from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.rows import pair_keys
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.clock import DAY, Clock
from heedful.data.events.fold import refold
from heedful.data.events.history import Events
from heedful.data.events.rule import ABSENT
from heedful.models.base import Fitted, Model, Term
from heedful.models.community import Community, Query
from heedful.models.popular import PopularScorer

_SEEN, _TURNED_DOWN = 0.5, -0.5
_OF_ALL_TIME = 1e-8
_SHARES = 2.0 ** np.arange(-9, 0)
"""The half-lives to try, as shares of the log's span."""
_USUAL_SHARE = 1 / 16
_LATEST, _LEAST_TO_LEARN, _SLICES, _DEPTH = 200_000, 2000, 16, 50
_NO_TIMES = np.empty(0, np.int64)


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
        dated = data.actions if data.times is not None else None
        return self.fit_at(data, 0 if dated is None else Clock.of(dated.events.times).now)

    def fit_at(self, data: Dataset, now: int) -> Fitted:
        ratings, sums = data.ratings, np.zeros((data.ratings.columns, 2))
        scale = 0.0 if data.feedback.adds else float(data.feedback.scale)
        times, half_life, ahead = _NO_TIMES, None, np.empty((0, 2), np.int64)
        if data.times is not None:
            late = np.flatnonzero(data.times > now)
            users = np.searchsorted(ratings.indptr, late, "right") - 1
            ahead = np.column_stack(
                (pair_keys(users, ratings.indices[late]), np.full(len(late), now))
            )
            times = np.minimum(data.times, now)
            half_life = _half_life(ratings, times, now, scale)
        _add(sums, ratings.indices, ratings.values, times, 1.0, scale, now, half_life or 1)
        return Fitted({"sums": sums, "ahead": ahead}, {"half_life": half_life, "origin": now})

    def scorer(self, fitted: Fitted, community: Community) -> TrendingScorer:
        return TrendingScorer(fitted, community)


class TrendingScorer(PopularScorer):
    """A person counts once for an item, at the time of their last word on it.

    `sums` has each item's aged approval as of `origin`, which follows the clock in strides, and its
    approval of all time, which orders the items that nobody has touched for long. `ahead` has the
    moment at which a pair was counted, where its own time was later than that.
    """

    def __init__(self, fitted: Fitted, community: Community) -> None:
        self.sums = fitted.arrays["sums"]
        self.half_life, self.origin = fitted.facts["half_life"], fitted.facts["origin"]
        self.ahead: dict[int, int] = dict(fitted.arrays["ahead"].tolist())
        super().__init__(_scores(self.sums), community)

    def withdraw(self, users: Array, items: Array) -> None:
        self._count(users, items, -1)

    expect = withdraw

    def record(self, users: Array, events: Events) -> None:
        clock = self.community.clock
        if self.half_life and clock.now - self.origin > self.half_life / 4:
            self.sums[:, 0] *= 0.5 ** ((clock.now - self.origin) / self.half_life)
            self.origin = clock.now
            self.arrange(_scores(self.sums[: self.size]))
        self._count(users, events.items, 1)

    def recount(self, items: Array) -> Array:
        self.sums = with_room(self.sums, self.size)
        self.sums[items[self.community.raters.degrees(items) == 0]] = 0
        return _scores(self.sums[items])

    def explain(self, query: Query, item: int) -> list[Term]:
        measure = f"How popular and well liked it is{' lately' if self.half_life else ''}"
        return [Term("popularity", "notice", float(self.counts[item]), measure=measure)]

    def fitted(self) -> Fitted:
        facts = {"half_life": self.half_life, "origin": self.origin}
        ahead = np.array(sorted(self.ahead.items()), np.int64).reshape(-1, 2)
        return Fitted({"sums": self.sums[: self.size], "ahead": ahead}, facts)

    def _count(self, users: Array, items: Array, sign: int) -> None:
        community = self.community
        if len(users) > 1:
            firsts = np.unique(pair_keys(users, items), return_index=True)[1]
            users, items = users[firsts], items[firsts]
        if self.half_life and community.history is not None:
            values, times = refold(community.history, users, items, community.feedback)
            if self.ahead or (len(times) and times.max() > community.clock.now):
                self._hold_back(pair_keys(users, items), times, sign)
        else:
            values, times = community.values(users, items), _NO_TIMES
        self.sums = with_room(self.sums, len(community.items))
        scale = 0.0 if community.feedback.adds else float(community.feedback.scale)
        _add(self.sums, items, values, times, float(sign), scale, self.origin, self.half_life or 1)

    def _hold_back(self, pairs: Array, times: Array, sign: int) -> None:
        """A pair that is dated ahead counts as of now, and is uncounted as of that same moment."""
        now = self.community.clock.now
        for place, pair in enumerate(pairs.tolist()):
            if sign < 0:
                times[place] = min(self.ahead.pop(pair, times[place]), now)
            elif times[place] > now:
                self.ahead[pair] = times[place] = now


def _scores(sums: Array) -> Array:
    return (sums[:, 0] + _OF_ALL_TIME * sums[:, 1]).astype(np.float32)


@kernel
def _add(
    sums: Array,
    items: Array,
    values: Array,
    times: Array,
    sign: float,
    scale: float,
    origin: int,
    half_life: int,
) -> None:
    """Add each rating's approval: from 1 for a like to −1 for the fewest stars, and ½ if only seen.

    `scale` is 0 for counts.
    """
    for at, value in enumerate(values):
        if value != ABSENT:
            worth = 1.0 if value > 0 else _TURNED_DOWN
            if value < 0:
                worth = _SEEN
            elif scale:
                worth = min(max((value / scale - 0.5) / 0.3, -1.0), 1.0)
            age = origin - times[at] if len(times) else 0
            sums[items[at], 0] += sign * worth * np.exp2(-age / half_life)
            sums[items[at], 1] += sign * worth


def _half_life(ratings: Csr, times: Array, now: int, scale: float) -> int:
    """Each candidate ranks the items before each of some slices of the latest tenth of the log."""
    if not len(times):
        return 7 * DAY
    sample = np.sort(times[:: len(times) // 10_000 + 1])
    span = max(now - int(sample[len(sample) // 20]), DAY // 24)
    if len(times) < _LEAST_TO_LEARN:
        return int(span * _USUAL_SHARE)
    latest = np.flatnonzero(times >= sample[int(len(sample) * max(1 - _LATEST / len(times), 0))])
    latest = latest[np.argsort(times[latest], kind="stable")]
    used, items = np.unique(ratings.indices[latest], return_inverse=True)
    worths, ages = np.zeros((len(latest), 2)), now - times[latest]
    each = np.arange(len(latest), dtype=np.int32)
    _add(worths, each, ratings.values[latest], _NO_TIMES, 1.0, scale, 0, 1)
    worths = worths[:, 0]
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
