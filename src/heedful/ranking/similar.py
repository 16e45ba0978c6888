"""The order of the items that are like a basket, or that go with it."""

from __future__ import annotations

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.data.ids import known_row, noted_rows
from heedful.models.base import Ranked
from heedful.ranking.eligible import Eligible
from heedful.ranking.personal import Personal, in_order
from heedful.ranking.request import Request
from heedful.state.state import POPULAR

_HEAD = 50
_TASTE = 0.3
"""Among the nearest items, the one that suits the person best gains this share of its score."""


class Similar:
    def __init__(self, person: Personal, request: Request, notes: list[str]) -> None:
        self.state, self.person, self.together = person.state, person, request.order == "together"
        if len(request.like) == 1:
            known_row(self.state.items, request.like[0], "item")
        rows = noted_rows(self.state.items, request.like, "item", notes)
        self.basket = distinct(rows[rows >= 0])

    def top(self, n: int, eligible: Eligible) -> Ranked:
        state, person = self.state, self.person
        if not person.repeats:
            eligible = eligible.less(person.query.items)
        elif person.repeats == "only":
            eligible = eligible.within(~Eligible(None, person.query.items).mask(len(state.items)))
        suited = person.basis != POPULAR
        rows, scores = self._nearest(max(n, _HEAD * suited), eligible.merged(len(state.items)))
        if suited and len(rows) > 1:
            places = np.argsort(np.argsort(person.scores(rows[:_HEAD]), kind="stable"))
            scores[:_HEAD] *= 1 + _TASTE * places / places.max()
            return in_order(state, rows, scores, n)
        return rows[:n], scores[:n]

    def _nearest(self, n: int, allowed: Array | None) -> Ranked:
        scorer = self.state.scorer
        if not len(self.basket):
            return self.basket, np.empty(0, np.float32)
        find = scorer.items_together if self.together else scorer.similar_items
        return find(self.basket, min(n, len(self.state.items)), allowed)
