"""One person's scores in one request.

A served score is the batch score, plus the item's click rate and its attributes' utility in the
batch score's units. With no batch model, the units are the utility's.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.selection import best_of
from heedful.profiles.learner import CHOICES, UNKNOWN, Trait
from heedful.profiles.people.items import Choice, Given, Point, Showing, placed
from heedful.profiles.people.scale import ModelScores, with_scale
from heedful.profiles.people.store import ProfileStore
from heedful.profiles.people.words import CLICKS, REPEAT, Reason, reason_text, repeat_text

MAX_CLICKS = 16
"""A list with more teaches a profile through this many, evenly spread."""

Leaders = Callable[[int], tuple[Array, float]]
"""Some of the batch model's best unseen items, and a score that no other exceeds."""

_SCORE_ALL_UP_TO = 400
_LEADERS, _NEAREST_AREAS = 32, 8
_NO_ROWS = np.empty(0, np.int32)


class Scoring:
    """`state` is the person's profile, if they have one, and `near` the place searched for."""

    def __init__(
        self, store: ProfileStore, state: Array | None, model: ModelScores, near: Point = None
    ) -> None:
        self.store, self.state, self.model, self.near = store, state, model, near
        self.table, self.engine = store.table, store.engine
        self._scale = (0.0, 1.0) if model is None else None
        self._clicked = bool(store.clicks) and (model is not None or store.learner.takes_clicks)
        weight = self.engine.batch_weight(self.engine.start if state is None else state)
        unit = 1.0 if model is None else weight * store.mix.model
        self._per_utility = (state is not None) / unit
        self._per_lift = self._clicked * weight * store.mix.clicks / unit

    def showing(self, items: Sequence[str], given: Given, notes: list[str]) -> Showing:
        return self.table.showing(self.table.rows(items), given, self.near, items, notes)

    def choice(self, showing: Showing, chosen: Array) -> Choice | None:
        """What a list teaches, if anything. An unknown item takes part if it has attributes."""
        (rows, values), clicks = showing, int(np.count_nonzero(chosen))
        if clicks > MAX_CLICKS or UNKNOWN in rows.tolist():
            kept = placed(showing)
            picks = np.flatnonzero(chosen & kept)
            if (clicks := len(picks)) > MAX_CLICKS:
                kept[picks] = False
                kept[picks[np.arange(MAX_CLICKS) * clicks // MAX_CLICKS]] = True
            rows, values, chosen = rows[kept], values[kept], chosen[kept]
        return Choice(rows, values, self._mixed(rows), chosen) if clicks else None

    def scores(self, showing: Showing) -> Array:
        return self._served(showing, self._modelled(showing.rows))

    def probabilities(self, showing: Showing) -> Array:
        rows, values = showing
        if len(rows) < 2:
            return np.ones(len(rows))
        state = self.engine.start if self.state is None else self.state
        return self.engine.probabilities(state, values, rows, self._mixed(rows))

    def reasons(self, row: int) -> list[Reason]:
        """What the click rate and each attribute add to an item's batch score."""
        state, rows, reasons = self.state, np.array([row], np.int32), []
        spread = self._centre_and_spread()[1]
        if lift := self._per_lift * float(self.store.clicks.lifts[row]):
            text = f"People who are shown it choose it {'more' if lift > 0 else 'less'} than most."
            reasons.append(Reason(CLICKS, spread * lift, text))
        if state is None:
            return reasons
        values = self.table.showing(rows, {}, self.near).values[0]
        parts = (self.engine.parts(state, values, row) * spread * self._per_utility).tolist()
        known = bool(state[CHOICES]), self.engine.informed
        reasons += [
            Reason(trait.axis.name, part, reason_text(trait, value, part, *known))
            for trait, value, part in zip(self._traits, values, parts, strict=False)
            if part or (known[0] and not trait.axis.searched)
        ]
        if parts[-1]:
            reasons.append(Reason(REPEAT, parts[-1], repeat_text(parts[-1])))
        return reasons

    def top(self, n: int, eligible: Array, leaders: Leaders) -> tuple[Array, Array]:
        """The best of the items for which `eligible` holds, and their scores. It is written to."""
        if np.count_nonzero(eligible) > max(_SCORE_ALL_UP_TO, 2 * n) and n:
            rows, scores = self._contenders(n, eligible, leaders)
        else:
            rows = np.flatnonzero(eligible).astype(np.int32)
            scores = self._exact(rows, self._modelled(rows))
        if 0 < 8 * n < len(rows):
            best = (scores >= np.partition(scores, -n)[-n]).nonzero()[0]
            rows, scores = rows[best], scores[best]
        order = np.lexsort((self.table.items.ties.take(rows), -scores))[:n]
        return rows[order], scores[order]

    @cached_property
    def _traits(self) -> list[Trait]:
        return [] if self.state is None else self.engine.traits(self.state)

    def _contenders(self, n: int, eligible: Array, leaders: Leaders) -> tuple[Array, Array]:
        """Scored items among which are the best n.

        The model's leaders and the items with the highest bounds set a score to beat. No other
        item has a batch score above `most`, so few of them can beat it. In a search
        of a large catalogue, the first are sought in the nearest areas, and the rest in those that
        are near enough.
        """
        rows, most, state = _NO_ROWS, 0.0, self.state
        if self.model is not None:
            rows, most = leaders(max(2 * n, _LEADERS))
            rows = rows[eligible.take(rows)]
            eligible[rows] = False
        search = None if state is None else self.store.ceilings.by_area(state, self.near)
        if search is not None:
            areas, gaps, beyond = search
            field = areas.items(gaps.argpartition(_NEAREST_AREAS)[:_NEAREST_AREAS])
            if np.count_nonzero(eligible.take(field)) < n:
                search = None
        field, reach = self._reach(field if search else None, eligible)
        if state is not None or len(rows) < n:
            depth = max(n, _LEADERS, math.isqrt(len(field)) // 2)
            best, bounds = best_of(field, reach, self.table.items.ties, depth)
            rows = np.concatenate((rows, best[bounds > -math.inf]))
            eligible[rows] = False
        scores = self._exact(rows, self._modelled(rows))
        needed, spread = float(np.partition(scores, -n)[-n]), self._centre_and_spread()[1]
        needed -= 1e-4 * (abs(needed) + abs(most) + spread)  # The bounds are float32.
        least = (needed - most) / spread
        if search is not None:
            lift = self._per_lift and self._per_lift * float(self.store.clicks.lifts.max(initial=0))
            field = areas.items(self._per_utility * beyond + lift >= least)
            field, reach = self._reach(field, eligible)
        places = (reach >= least).nonzero()[0]
        places = places[eligible.take(field.take(places))]
        others = field.take(places)
        modelled = self._modelled(others)
        kept = (modelled + spread * reach.take(places) >= needed).nonzero()[0]
        if not len(kept):
            return rows, scores
        more = self._exact(others[kept], modelled[kept])
        return np.concatenate((rows, others[kept])), np.concatenate((scores, more))

    def _reach(self, rows: Array | None, eligible: Array) -> tuple[Array, Array]:
        """These rows or all, and the most that each can gain, in standard deviations of the
        batch score. It is −∞ for an item that is not eligible."""
        lifts = self.store.clicks.lifts
        if rows is not None:
            lifts, eligible = lifts.take(rows), eligible.take(rows)
        state = self.state
        ceilings = lifts if state is None else self.store.ceilings.of(state, self.near, rows)
        reach = _summed(ceilings, self._per_utility, lifts, self._per_lift, eligible)
        return _every_row(len(eligible)) if rows is None else rows, reach

    def _exact(self, rows: Array, modelled: Array) -> Array:
        return self._served(self.table.showing(rows, {}, self.near), modelled)

    def _served(self, showing: Showing, modelled: Array) -> Array:
        (rows, values), spread = showing, self._centre_and_spread()[1]
        if self.state is not None:
            utilities = self.engine.utilities(self.state, values, rows)
            modelled = modelled + spread * self._per_utility * utilities
        if self._clicked:
            modelled = modelled + spread * self._per_lift * self.store.clicks.of_items(rows)
        return modelled

    def _modelled(self, rows: Array) -> Array:
        """The batch scores. An unknown item has the average one."""
        if self.model is None or (self._scale and not len(rows)):
            return np.zeros(len(rows))
        if len(rows) and rows[rows.argmin()] < 0:
            known = self._modelled(rows[rows >= 0])
            scores = np.full(len(rows), self._centre_and_spread()[0])
            scores[rows >= 0] = known
            return scores
        if self._scale:
            return self.model(rows).astype(np.float64)
        scores, centre, spread = with_scale(self.model, rows, self.store.reference)
        self._scale = centre, spread
        return scores

    def _centre_and_spread(self) -> tuple[float, float]:
        if self._scale is None:
            self._modelled(_NO_ROWS)
        return self._scale  # type: ignore[return-value]

    def _mixed(self, rows: Array) -> Array:
        scores = self._modelled(rows)
        if self.model is not None:
            centre, spread = self._centre_and_spread()
            scores = (scores - centre) / spread
        elif not self._clicked:
            return scores
        return self.store.mix.of(scores, self.store.clicks.of_items(rows) if self._clicked else 0.0)


@lru_cache(maxsize=2)
def _every_row(count: int) -> Array:
    return np.arange(count, dtype=np.int32)


@kernel
def _summed(
    ceilings: Array, per_utility: float, lifts: Array, per_lift: float, eligible: Array
) -> Array:
    reach = np.empty(len(eligible), np.float32)
    for row in range(len(reach)):
        bound = np.float32(per_utility) * ceilings[row] + np.float32(per_lift) * lifts[row]
        reach[row] = bound if eligible[row] else np.float32(-np.inf)
    return reach
