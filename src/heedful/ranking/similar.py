"""The order of the items that are like a basket, or that go with it."""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.selection import best_of
from heedful.data.ids import known_row, noted_rows
from heedful.models.base import NO_ROWS, Ranked, Scorer
from heedful.ranking.eligible import Eligible
from heedful.ranking.personal import Personal, in_order
from heedful.ranking.request import Request
from heedful.state.state import POPULAR

_HEAD = 50
_TASTE = 0.3
"""Of the nearest items before any filter, the one that suits the person best gains this share."""
_AT_FIRST, _LASTING, _HALF_WAY = 0.8, 0.33, 4
"""The description's share of a likeness with no raters, with many, and the raters half way."""
_CONFIRMS = 0.2
"""The lasting share counts in full only where behaviour finds this much likeness too."""
_NOTHING = NO_ROWS, np.empty(0, np.float32)


class _Mix(NamedTuple):
    """The description's two shares of a score. Behaviour's cosine has the rest."""

    early: float
    lasting: float

    def scores(self, cosines: Array, described: Array) -> Array:
        says = self.early + self.lasting * np.minimum(cosines / _CONFIRMS, 1)
        return np.add((1 - self.early - self.lasting) * cosines, says * described)

    def least(self, cosine: float, score: float) -> float:
        """Just under the description's likeness that lifts this cosine to this score."""
        without, whole = self.scores(np.full(2, cosine), np.arange(2))
        return float((score - 1e-6 - without) / (whole - without))


class Similar:
    def __init__(self, person: Personal, request: Request, notes: list[str]) -> None:
        self.state, self.person, self.together = person.state, person, request.order == "together"
        if len(request.like) == 1:
            self.basket = np.array([known_row(self.state.items, request.like[0], "item")], np.int32)
        else:
            rows = noted_rows(self.state.items, request.like, "item", notes)
            self.basket = distinct(rows[rows >= 0])

    def top(self, n: int, eligible: Eligible) -> Ranked:
        state, person = self.state, self.person
        unfiltered = Eligible(None) if person.repeats else Eligible(None, person.query.items)
        allowed = eligible.less(unfiltered.excluded).merged(len(state.items))
        if person.basis == POPULAR:
            return self._nearest(n, allowed)
        rows, scores = self._nearest(max(n, _HEAD), allowed)
        head = rows[:_HEAD]
        if eligible.allowed is not None or len(eligible.excluded):
            head = self._nearest(_HEAD, unfiltered.merged(len(state.items)))[0]
        if len(head) > 1:
            places = np.argsort(np.argsort(person.scores(head), kind="stable"))
            _, listed, known = np.intersect1d(rows, head, assume_unique=True, return_indices=True)
            scores[listed] *= 1 + _TASTE * places[known] / places.max()
        return in_order(state, rows, scores, n)

    def _nearest(self, n: int, allowed: Array | None) -> Ranked:
        state, basket, n = self.state, self.basket, min(n, len(self.state.items))
        if not len(basket):
            return _NOTHING
        if self.together:
            return state.scorer.items_together(basket, n, allowed)
        if state.community.likeness:
            return self._mixed(n, allowed)
        found = state.scorer.similar_items(basket, n, allowed)
        return found if any(map(state.community.raters.degree, basket.tolist())) else _NOTHING

    def _mixed(self, n: int, allowed: Array | None) -> Ranked:
        """The exact best by a score that depends on the basket and the item alone.

        Behaviour is asked for its nearest, and then about the others whose descriptions could
        make up the difference.
        """
        state, basket, likeness = self.state, self.basket, self.state.community.likeness
        raters, alike = state.community.raters.degrees(basket), likeness.to_all(basket)
        alike[basket] = 0
        if allowed is not None:
            alike *= allowed
        if type(state.scorer).similar_items is Scorer.similar_items:
            others = np.flatnonzero(alike).astype(np.int32)
            return best_of(others, alike[others], state.items.ties, n)
        lasting, youth = _LASTING * likeness.worth, np.mean(_HALF_WAY / (_HALF_WAY + raters))
        mix, depth = _Mix((_AT_FIRST - lasting) * float(youth), lasting), n + _HEAD
        rows, cosines = state.scorer.similar_items(
            basket, depth, allowed if raters.any() else alike > 0
        )
        scores, alike[rows] = mix.scores(cosines, alike[rows]), 0
        most = float(cosines[-1]) if len(rows) == depth else 0.0
        needed = np.sort(scores)[-n] if 0 < n <= len(scores) else 0
        others = np.flatnonzero(alike > max(mix.least(most, needed), 0)).astype(np.int32)
        if len(others) > n:
            needed = mix.early * best_of(others, alike[others], state.items.ties, n)[1].min(
                initial=1
            )
            others = others[alike[others] > mix.least(most, needed)]
        cosines = np.zeros(len(others), np.float32)
        if most and len(others):
            within = np.zeros(len(state.items), np.bool_)
            within[others] = True
            found, values = state.scorer.similar_items(basket, len(others), within)
            cosines[others.searchsorted(found)] = values
        scores = np.concatenate((scores, mix.scores(cosines, alike[others])))
        return best_of(np.concatenate((rows, others)), scores, state.items.ties, n)
