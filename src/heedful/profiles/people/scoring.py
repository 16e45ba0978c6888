"""One person's scores in one request.

A served score is the batch score, plus the item's click rate and its attributes' utility in the
batch score's units. With no batch model, the units are the utility's.
"""

from collections.abc import Callable, Sequence

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.kernel import kernel
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.data.events.batch import Shown
from heedful.profiles.learner import CHOICES
from heedful.profiles.people.items import Choice, Given, Point, Showing
from heedful.profiles.people.scale import ModelScores, with_scale
from heedful.profiles.people.store import ProfileStore
from heedful.profiles.people.words import CLICKS, REPEAT, Reason, reason_text

MAX_CLICKS = 16
"""A list with more teaches a profile through this many, evenly spread."""

Leaders = Callable[[int], tuple[Array, Array]]
"""The batch model's best eligible items to a given depth, and their scores."""

_SCORE_ALL_UP_TO = 400
_LEADERS = 40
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

    def choice(self, shown: Shown, notes: list[str]) -> Choice | None:
        """What a list teaches, if anything. An unknown item takes part if it has attributes."""
        rows, values = self.showing(shown.items, shown.values, notes)
        picked = set(shown.chosen)
        chosen = np.array([item in picked for item in shown.items], np.bool_)
        if len(picked) > MAX_CLICKS or rows.min(initial=0) < 0:
            kept = placed(Showing(rows, values))
            picks = np.flatnonzero(chosen & kept)
            if len(picks) > MAX_CLICKS:
                kept[picks] = False
                kept[picks[np.arange(MAX_CLICKS) * len(picks) // MAX_CLICKS]] = True
            rows, values, chosen = rows[kept], values[kept], chosen[kept]
        return Choice(rows, values, self._mixed(rows), chosen) if chosen.any() else None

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
            Reason(trait.axis.name, part, reason_text(trait, value, *known))
            for trait, value, part in zip(self.engine.traits(state), values, parts, strict=False)
            if part or not trait.axis.searched
        ]
        if parts[-1]:
            reasons.append(Reason(REPEAT, parts[-1], "You chose it recently."))
        return reasons

    def top(self, n: int, eligible: Array, leaders: Leaders) -> tuple[Array, Array]:
        """The best of the items for which `eligible` holds, and their scores. It is written to."""
        if np.count_nonzero(eligible) > max(_SCORE_ALL_UP_TO, 2 * n) and n:
            rows, scores = self._contenders(n, eligible, leaders)
        else:
            rows = np.flatnonzero(eligible).astype(np.int32)
            scores = self.scores(self.table.showing(rows, {}, self.near))
        if 0 < 8 * n < len(rows):
            best = np.flatnonzero(scores >= np.partition(scores, -n)[-n])
            rows, scores = rows[best], scores[best]
        order = np.lexsort((self.table.items.ties[rows], -scores))[:n]
        return rows[order], scores[order]

    def _contenders(self, n: int, eligible: Array, leaders: Leaders) -> tuple[Array, Array]:
        """Scored items among which are the best n.

        The model's leaders and the items with the highest bounds set a score to beat. No other
        item has a higher batch score than the last leader, so few of them can beat it.
        """
        lifts, ties = self.store.clicks.lifts, self.table.items.ties
        ceilings = lifts if self.state is None else self.store.ceilings(self.state, self.near)
        bounds = ceilings, self._per_utility, lifts, self._per_lift, eligible
        depth = max(n, _LEADERS, int(len(eligible) ** 0.5) // 2)
        rows, most = _highest(*bounds, ties, depth), 0.0
        if self.model is not None:
            leading, theirs = leaders(depth)
            rows, most = distinct(rows[rows >= 0], leading), float(theirs[-1])
        rows = rows[rows >= 0]
        scores = self.scores(self.table.showing(rows, {}, self.near))
        needed, spread = np.partition(scores, -n)[-n], self._centre_and_spread()[1]
        needed -= 1e-4 * (abs(needed) + abs(most) + spread)  # The bounds are float32.
        eligible[rows] = False
        others, reach = _reaching(*bounds, (needed - most) / spread)
        modelled = self._modelled(others)
        kept = np.flatnonzero(modelled + spread * reach >= needed)
        if not len(kept):
            return rows, scores
        more = self._served(self.table.showing(others[kept], {}, self.near), modelled[kept])
        return np.concatenate((rows, others[kept])), np.concatenate((scores, more))

    def _served(self, showing: Showing, modelled: Array) -> Array:
        (rows, values), spread = showing, self._centre_and_spread()[1]
        if self.state is not None:
            utilities = self.engine.utilities(self.state, values, rows)
            modelled = modelled + spread * self._per_utility * utilities
        return modelled + spread * self._per_lift * self._lifts(rows) if self._clicked else modelled

    def _modelled(self, rows: Array) -> Array:
        """The batch scores. An unknown item has the average one."""
        if self.model is None or (self._scale and not len(rows)):
            return np.zeros(len(rows))
        if len(rows) and rows.min() < 0:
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

    def _lifts(self, rows: Array) -> Array:
        if not self._clicked:
            return np.zeros(len(rows))
        return self.store.clicks.lifts.take(rows, mode="clip").astype(np.float64) * (rows >= 0)

    def _mixed(self, rows: Array) -> Array:
        scores, (centre, spread) = self._modelled(rows), self._centre_and_spread()
        return self.store.mix.of((scores - centre) / spread, self._lifts(rows))


def placed(showing: Showing) -> Array:
    """Whether each item is known, or else came with an attribute."""
    return (showing.rows >= 0) | ~np.isnan(showing.values).all(axis=1)


@kernel
def _highest(
    ceilings: Array,
    per_utility: float,
    lifts: Array,
    per_lift: float,
    eligible: Array,
    ties: Array,
    n: int,
) -> Array:
    top_n, rows = new_top_n(n), np.empty(n, np.int32)
    least = floor(top_n)
    for row in range(len(eligible)):
        bound = np.float32(per_utility) * ceilings[row] + np.float32(per_lift) * lifts[row]
        if (bound > least) & eligible[row]:
            offer(top_n, bound, row, ties)
            least = floor(top_n)
    drain(top_n, rows, np.empty(n, np.float32))
    return rows


@kernel
def _reaching(
    ceilings: Array,
    per_utility: float,
    lifts: Array,
    per_lift: float,
    eligible: Array,
    least: float,
) -> tuple[Array, Array]:
    rows, bounds = np.empty(len(eligible) + 1, np.int32), np.empty(len(eligible) + 1, np.float32)
    count = 0
    for row in range(len(eligible)):
        bound = np.float32(per_utility) * ceilings[row] + np.float32(per_lift) * lifts[row]
        rows[count], bounds[count] = row, bound
        count += (bound >= least) & eligible[row]
    return rows[:count], bounds[:count]
