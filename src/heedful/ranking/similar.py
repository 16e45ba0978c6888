"""The order of the items that are like a basket, or that go with it."""

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.data.ids import known_row, noted_rows
from heedful.models.base import NO_ROWS, Ranked, Scorer
from heedful.models.content.likeness import UNRATED, Search
from heedful.ranking.eligible import Eligible
from heedful.ranking.personal import Personal, in_order
from heedful.ranking.request import Request
from heedful.state.state import POPULAR

_HEAD = 50
_TASTE = 0.3
"""Of the nearest items before any filter, the one that suits the person best gains this share."""
_AT_FIRST, _LASTING, _HALF_WAY = 0.8, 0.33, 4
"""The description's share of a likeness with no raters, with many, and the raters half way."""
_MOST_READ = 16
_SEARCH = Search(200, 8192, 200, last_tier=UNRATED)
_NOTHING = NO_ROWS, np.empty(0, np.float32)


class Similar:
    def __init__(self, person: Personal, request: Request, notes: list[str]) -> None:
        self.state, self.person, self.together = person.state, person, request.order == "together"
        if len(request.like) == 1:
            known_row(self.state.items, request.like[0], "item")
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
        rows, scores = state.scorer.similar_items(basket, n, allowed)
        return (rows, scores) if state.community.raters.degrees(basket).any() else _NOTHING

    def _mixed(self, n: int, allowed: Array | None) -> Ranked:
        """Descriptions count for a fixed set of candidates, so any n gives one order."""
        state, likeness = self.state, self.state.community.likeness
        some = self.basket[:: len(self.basket) // _MOST_READ + 1]
        raters = state.community.raters.degrees(some)
        says = _LASTING * likeness.worth
        says += (_AT_FIRST - says) * _HALF_WAY / (_HALF_WAY + raters)
        rows, scores = self._by_behaviour(max(n, _HEAD), allowed) if raters.any() else _NOTHING
        if allowed is None or np.count_nonzero(allowed) > _SEARCH.steps // 4:
            found, near = likeness.nearest(some, _SEARCH, allowed=allowed)
            found = found[near > 0]
        else:
            found = np.flatnonzero(allowed)
        head = np.setdiff1d(distinct(found, rows[:_HEAD]), self.basket, assume_unique=True)
        mixed = (says[:, None] * likeness.between(some, head)).mean(0, dtype=np.float32)
        if not raters.any():
            head, mixed = head[mixed > 0], mixed[mixed > 0]
        within, rest = np.zeros(len(state.items), np.bool_), np.float32(1 - says.mean())
        within[head] = True
        alike, cosines = self._by_behaviour(len(head), within)
        mixed[head.searchsorted(alike)] += rest * cosines
        beyond = ~within[rows]
        rows, scores = np.r_[head, rows[beyond]], np.r_[mixed, rest * scores[beyond]]
        return in_order(state, rows[scores > 0], scores[scores > 0], n)

    def _by_behaviour(self, n: int, allowed: Array | None) -> Ranked:
        scorer = self.state.scorer
        if type(scorer).similar_items is Scorer.similar_items:
            return _NOTHING
        return scorer.similar_items(self.basket, n, allowed)
