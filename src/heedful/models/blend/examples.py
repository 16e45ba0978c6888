"""Holding out the end of a log, and replaying it for examples of what people took and passed over.

An example's features are those that a list would have had just before its event. The shortlist
enters as a sample that favours its best. The rest of the catalogue enters as a smaller one, and
counts for less, so that the weights serve the top of a list first and still order what is beyond.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.executor import Executor
from heedful.compute.rows import pair_keys, places_of
from heedful.data.dataset import Dataset
from heedful.data.events.history import Events, History
from heedful.models.blend.serving import BlendScorer
from heedful.models.blend.shortlist import BEYOND, BLOCK, OWN, SHORTLIST
from heedful.models.blend.table import SEEN, UNSEEN
from heedful.models.blend.view import View
from heedful.models.blend.weights import Examples
from heedful.models.holdout import hold_out

_HELD_SHARE = 0.1
_MOST_EXAMPLES, _MOST_PEOPLE = 5000, 3000
"""With no order, an example is a person, who has many targets."""
_MOST_HELD, _MOST_REPLAYED = 1_000_000, 40_000
_SLICES, _LEAST_SLICE = 64, 16
_TARGETS, _LATER, _TIED, _AT_RANDOM = 32, 0.2, 0.3, 3.0
"""An example's most targets, and the weight of each by how it relates to the example's event."""
_LISTED, _LIKES_BEYOND, _DRAWN, _OWN = 48, 4, 12, 96
_OPENING = 0.3
_BEYOND = 0.02
_FEWEST_REPEATS = 30


class Held(NamedTuple):
    """Actions that the parts were not fitted on, by person and then in order.

    `slices` says when each is replayed. It is None for data with no order, which has no replay.
    """

    users: Array
    events: Events
    slices: Array | None


def split(data: Dataset, seed: int) -> tuple[Dataset, Held]:
    """Hold out the latest events; or with steps, people's last rows; or else ratings at random."""
    history = data.actions
    if history is not None and history.order != "none" and len(history):
        users = history.entry_rows()
        choose = _latest if history.order == "time" else _last_rows
        rows, slices = choose(history, users, np.random.default_rng(seed))
        if 0 < len(rows) < len(history):
            kept = np.ones(len(history), np.bool_)
            kept[rows] = False
            held = Held(users[rows], history.events.take(rows), slices)
            del users
            return replace(data.with_history(history.select(kept)), times=None), held
    share = min(_HELD_SHARE, _MOST_HELD / max(data.ratings.nnz, 1))
    ratings, rest = hold_out(data.ratings, share, seed)
    events = Events.zeros(rest.nnz)._replace(items=rest.indices, values=rest.values)
    history = None if history is None else history.within(ratings)
    kept_data = replace(data, ratings=ratings, times=None, history=history)
    return kept_data, Held(rest.entry_rows(), events, None)


def _latest(history: History, users: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Within a moment each person's rows stay in order, and are spread among other people's."""
    times, size = history.events.times, min(int(_HELD_SHARE * len(history)), _MOST_REPLAYED)
    rows = np.flatnonzero(times >= np.partition(times, -size - 1)[-size - 1])
    starts = np.r_[True, (np.diff(users[rows]) != 0) | (np.diff(times[rows]) != 0)]
    turns = rng.random(len(rows))
    turns = turns[np.lexsort((turns, np.cumsum(starts)))]
    rows = rows[np.lexsort((turns, times[rows]))[len(rows) - size :]]
    visits = len(np.unique(pair_keys(users[rows], np.arange(size) * _SLICES // max(size, 1))))
    if visits > _MOST_EXAMPLES:
        rows = rows[-max(size * _MOST_EXAMPLES // visits, min(size, len(history) // 100)) :]
    count = min(len(rows) // _LEAST_SLICE + 1, _SLICES)
    order = np.argsort(rows)
    return rows[order], order * count // max(len(rows), 1)


def _last_rows(history: History, users: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    sizes = np.diff(history.indptr)
    people = rng.permutation(np.flatnonzero(sizes > 1))[: min(_MOST_EXAMPLES, len(history) // 5)]
    depths = np.zeros(len(sizes), np.int64)
    most = min(_MOST_EXAMPLES // max(len(people), 1), _SLICES)
    depths[people] = np.clip(sizes[people] * _HELD_SHARE, 1, most)
    ends = np.repeat(history.indptr[1:], depths)
    left = np.repeat(np.cumsum(depths), depths) - np.arange(depths.sum())
    return ends - left, most - left


class Gatherer:
    """Collects examples from a scorer that was fitted without `held`, and moves it through them."""

    def __init__(self, scorer: BlendScorer, data: Dataset, held: Held, seed: int) -> None:
        self.scorer, self.community, self.held, self.seed = scorer, scorer.community, held, seed
        users, events, ratings = held.users, held.events, data.ratings
        entries = places_of(
            ratings.indptr, ratings.indptr[1:], ratings.indices, users, events.items
        )
        worths = data.feedback.liked(ratings.values[entries]).astype(np.float32)
        if held.slices is not None:
            worths *= scorer.parts.weighing.worths[events.kinds]
        self.worths = worths
        repeats = 0 if held.slices is None else len(users) - ratings.nnz + self._pairs()
        self.repeats = repeats >= max(_FEWEST_REPEATS, len(users) / 100)
        shares = self.community.raters.degrees() + 1.0
        self.shares = shares / shares.sum()
        self.running = np.cumsum(self.shares)[:-1]

    def _pairs(self) -> int:
        return int(self.community.ratings.degrees().sum())

    def gather(self, executor: Executor) -> tuple[list[Examples], list[Examples]]:
        """Examples for the weights of new items, and for those of the person's own."""
        found = self._at_once(executor) if self.held.slices is None else self._replay(executor)
        return [pair[UNSEEN] for pair in found], [pair[SEEN] for pair in found if len(pair) > 1]

    def _at_once(self, executor: Executor) -> list[list[Examples]]:
        rng = np.random.default_rng(self.seed)
        liked = np.flatnonzero(self.worths)
        liked = liked[np.lexsort((rng.random(len(liked)), self.held.users[liked]))]
        people, firsts, counts = np.unique(self.held.users[liked], True, return_counts=True)
        some = rng.permutation(np.flatnonzero(self._known(people)))[:_MOST_PEOPLE]
        firsts, counts = firsts[some, None], counts[some, None]
        rows = liked[firsts + np.arange(_TARGETS).clip(max=counts - 1)]
        # A heavy rater's likes count for less each, as they do in a list's precision.
        weights = _AT_RANDOM * (np.arange(_TARGETS) < counts) / np.sqrt(counts.clip(max=20))
        return self._examples(rows, weights, np.zeros(len(rows), np.int64), 0, executor)

    def _replay(self, executor: Executor) -> list[list[Examples]]:
        """In each slice, each person is asked about one event, once their earlier ones are in."""
        (users, events, slices), rng = self.held, np.random.default_rng(self.seed)
        assert slices is not None
        starts = np.flatnonzero(np.r_[True, (np.diff(users) != 0) | (np.diff(slices) != 0)])
        sizes = np.diff(np.r_[starts, len(users)])
        opening = rng.random(len(starts)) < _OPENING
        pivots = starts + np.where(opening, 0, rng.integers(sizes))
        turns = slices + (np.arange(len(users)) >= np.repeat(pivots, sizes))
        asked = np.sort(rng.permutation(len(pivots))[:_MOST_EXAMPLES])
        pivots = pivots[asked, None]
        ahead = pivots + np.arange(_TARGETS)
        rows = ahead.clip(max=len(users) - 1)
        tied = events.times[rows] == events.times[pivots]
        weights = np.where(tied, _TIED, _LATER * 0.7 ** np.arange(_TARGETS))
        weights *= (users[rows] == users[pivots]) & (ahead == rows)
        weights[:, 0] = 1
        weights /= np.sqrt(weights.sum(1, keepdims=True))
        # A list may be asked for at its own time, or at that of the site's latest event.
        at, moments = events.times[pivots[:, 0]], np.sort(events.times)
        before = moments[(moments.searchsorted(at, "right") - 2).clip(0)]
        at = np.where(rng.random(len(at)) < 0.5, at, before)
        found, timed = [], self.community.order == "time"
        for turn in np.unique(slices).tolist():
            if len(due := np.flatnonzero((turns <= turn) & (turns >= 0))):
                due = due[np.argsort(events.times[due], kind="stable")]
                self._apply(users[due], events.take(due), timed)
                turns[due] = -1
            now = np.flatnonzero(slices[pivots[:, 0]] == turn)
            now = now[self._known(users[pivots[now, 0]])]
            found += self._examples(rows[now], weights[now], at[now], turn, executor)
        return found

    def _apply(self, users: Array, events: Events, timed: bool) -> None:
        if timed:
            self.community.clock.advance(events.times)
        self.community.add(users, events)
        self.scorer.record(users, events)
        self.scorer.refresh(distinct(users), distinct(events.items))

    def _known(self, users: Array) -> Array:
        return self.community.ratings.degrees(users) + self.community.follows.degrees(users) > 0

    def _examples(
        self, rows: Array, weights: Array, at: Array, turn: int, executor: Executor
    ) -> list[list[Examples]]:
        """Row p of `rows` holds one person's targets among the held actions."""

        def job(part: slice) -> list[list[Examples]]:
            rng, found = np.random.default_rng([self.seed, turn, part.start]), []
            for block, view in self.scorer.views(self.held.users[rows[part, 0]], at[part]):
                mine, weight = rows[part][block], weights[part][block]
                width = int(weight.any(0).nonzero()[0][-1]) + 1
                found.append(self._block(view, mine[:, :width], weight[:, :width], rng))
            return found

        jobs = executor.in_blocks(job, len(rows), BLOCK)
        return [pair for found in jobs for pair in found]

    def _block(
        self, view: View, rows: Array, weights: Array, rng: np.random.Generator
    ) -> list[Examples]:
        targets, people = self.held.events.items[rows], view.count
        spans, own, _ = view.people.rated
        owners = np.arange(people, dtype=np.int32).repeat(rows.shape[1])
        starts, ends = spans[:, 0].copy(), spans[:, 1].copy()
        seen = places_of(starts, ends, own, owners, targets.ravel()).reshape(rows.shape) >= 0
        weights = weights * self.worths[rows]
        new, again = weights * ~seen, weights * seen
        found = [self._among_new(view, targets, new, rng)]
        if self.repeats:
            listed = (targets[:, :, None] == _listed(view)[:, None]).any(2)
            found.append(self._among_own(view, targets, again, (new * listed).sum(1), rng))
        return found

    def _among_new(
        self, view: View, targets: Array, weights: Array, rng: np.random.Generator
    ) -> Examples:
        people, items = view.count, _listed(view)
        listed = items >= 0
        scores = np.where(listed, view.shortlists.scores[:people], -1e4)
        chances = np.exp(0.6 * (scores - scores.max(1, keepdims=True))) * listed
        chances += listed * chances.mean(1, keepdims=True) / 4
        items, counts, hits = _sample(items, chances, targets, weights, _LISTED, rng)
        missed = weights * ~(targets[:, :, None] == items[:, None]).any(2)
        first = np.argsort(missed == 0, 1, kind="stable")[:, :_LIKES_BEYOND]
        beyond, missed = (np.take_along_axis(a, first, 1) for a in (targets, missed))
        drawn = np.searchsorted(self.running, rng.random((people, _DRAWN)))
        items = np.hstack((items.clip(0), beyond, drawn))
        sheet = view.sheet(items, items.shape[1])
        spread = _BEYOND / (_DRAWN * self.shares[drawn])
        spread *= sheet.status[:, items.shape[1] - _DRAWN : items.shape[1]] == BEYOND
        counts = np.hstack((counts, _BEYOND * (missed > 0), spread))
        hits = np.hstack((hits, _BEYOND * missed, 0 * spread))
        return self._kept(view, view.features(sheet), UNSEEN, counts, hits)

    def _among_own(
        self, view: View, targets: Array, weights: Array, new: Array, rng: np.random.Generator
    ) -> Examples:
        """The last place stands for the whole shortlist, and has no features."""
        spans, own, _ = view.people.rated
        places = spans[:, :1] + np.arange(min(max((spans[:, 1] - spans[:, 0]).max(), 1), 4096))
        items = np.where(places < spans[:, 1:2], own[places.clip(max=len(own) - 1)], -1)
        latest = items[:, :, None] == view.people.recent.items[: view.count, None]
        chances = (items >= 0) * (1.0 + 5 * latest.any(2))
        items, counts, hits = _sample(items, chances, targets, weights, _OWN - 1, rng)
        sheet = view.sheet(np.hstack((items.clip(0), 0 * items[:, :1])), items.shape[1], True)
        features = view.features(sheet)
        features[:, :, items.shape[1]] = 0
        counts *= sheet.status[:, : items.shape[1]] == OWN
        counts, hits = np.c_[counts, np.ones(view.count)], np.c_[hits, new]
        return self._kept(view, features, SEEN, counts, hits)

    def _kept(self, view: View, features: Array, side: int, counts: Array, hits: Array) -> Examples:
        useful, rows = (
            np.flatnonzero(hits.any(1)),
            np.zeros((2, view.count, features.shape[2]), np.float32),
        )
        rows[:, :, : counts.shape[1]] = counts, hits
        kept = features[useful[:, None], np.flatnonzero(view.table.learned[side])]
        return Examples(kept, rows[0, useful], rows[1, useful], view.people.contexts[useful])


def _listed(view: View) -> Array:
    """The shortlists, with −1 in vacant places."""
    items, counts = view.shortlists.items[: view.count], view.shortlists.counts[: view.count]
    return np.where(np.arange(SHORTLIST) < counts[:, None], items, -1)


def _sample(
    items: Array,
    chances: Array,
    targets: Array,
    weights: Array,
    size: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """A priority sample of each row with all its targets: the items, how many each stands for, and
    each one's weight as a target."""
    hits = np.einsum("pit,pt->pi", items[:, :, None] == targets[:, None], weights)
    chances = np.where(hits > 0, 1e30, chances)
    if items.shape[1] <= size:
        return items, 1.0 * (chances > 0), hits
    priorities = chances / (1 - rng.random(chances.shape))
    order = np.argsort(-priorities, 1, kind="stable")[:, : size + 1]
    rows, cut = np.arange(len(items))[:, None], order[:, size:]
    chosen = rows, order[:, :size]
    counts = np.maximum(priorities[rows, cut] / chances[chosen].clip(1e-30), 1)
    return items[chosen], np.where(chances[chosen] > 0, counts, 0), hits[chosen]
