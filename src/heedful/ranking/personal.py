"""One person's order of the items: the model's score, plus their profile's if they have one."""

from __future__ import annotations

from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.shown import Entries
from heedful.errors import HeedfulError
from heedful.models.base import Ranked
from heedful.models.community import Query
from heedful.profiles.learner import CHOICES
from heedful.profiles.people.scale import Batch
from heedful.ranking.eligible import Eligible
from heedful.ranking.request import Request
from heedful.state.state import HISTORY, State


class Personal:
    """`profile` is the person's own after any trial choices, else the population's, else None."""

    def __init__(self, state: State, user: str | None, query: Query, request: Request) -> None:
        self.state, self.query, self.repeats = state, query, request.repeats
        self.scorer, self.basis = state.serving(query)
        self.profile = None if state.profiles is None else state.profiles.state(user)
        for row, shown in enumerate(request.trying):
            try:
                store = state.require_profiles()
                store.require_attributes()
                self.profile = store.learn(self.profile, store.table.choice(shown), self.batch)
            except HeedfulError as error:
                error.field, error.row = "trying", row
                raise
        if not state.rated and self.profile is not None and self.profile[CHOICES]:
            self.basis = HISTORY

    @property
    def batch(self) -> Batch:
        """The model's scores, unless nobody has rated anything."""
        return partial(self.scorer.scores, self.query) if self.state.rated else None

    def top(self, n: int, eligible: Eligible) -> Ranked:
        state, query = self.state, self.query
        if self.profile is None and not self.repeats:
            return self.scorer.top(query, n, *eligible)
        with self.scorer.outlook(query) as outlook:
            batch = outlook.scores if state.rated else None
            if self.repeats == "only":
                rows, scores = query.items[:0], np.empty(0, np.float32)
            elif self.profile is None:
                rows, scores = outlook.top(n, *eligible)
            else:
                unseen = eligible.less(query.items).mask(len(state.items))
                leaders = partial(outlook.top, allowed=eligible.allowed, exclude=eligible.excluded)
                rows, scores = state.require_profiles().top(self.profile, n, unseen, batch, leaders)
            if not self.repeats:
                return rows, scores
            own = query.items[eligible.holds(query.items)]
            rows = np.concatenate((rows, own))
            scores = np.concatenate((scores, self._scores(own, {}, batch)))
        return in_order(state, rows, scores, n)

    def scores(self, rows: Array, shown: Entries | None = None) -> Array:
        """The served scores of int32 rows, with any attributes that they are `shown` with."""
        return self._scores(rows, {} if shown is None else shown[1], self.batch)

    def _scores(self, rows: Array, given: dict, batch: Batch) -> Array:
        store = self.state.profiles
        if store is None:
            return np.zeros(len(rows), np.float32) if batch is None else batch(rows)
        return store.scores(self.profile, store.table.showing(rows, given), batch)


def in_order(state: State, rows: Array, scores: Array, n: int) -> Ranked:
    """The best n of a few scored rows."""
    order = np.lexsort((state.items.ties[rows], -scores))[:n]
    return rows[order], scores[order]
