"""One person's order of the items: the model's score, plus their profile's if they have one."""

from functools import cached_property, partial
from itertools import compress

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.batch import Shown
from heedful.data.events.shown import Entries
from heedful.data.ids import noted_rows
from heedful.errors import HeedfulError
from heedful.models.base import Ranked
from heedful.models.community import Query
from heedful.profiles.learner import CHOICES
from heedful.profiles.people.items import Given, picks_of, placed
from heedful.profiles.people.scale import ModelScores
from heedful.profiles.people.scoring import Scoring
from heedful.profiles.people.words import Reason
from heedful.ranking.eligible import Eligible
from heedful.ranking.request import Request
from heedful.state.state import HISTORY, State


class Personal:
    """`profile` is the person's own after any trial choices, else the population's, else None.

    A `plain` order is the model's own. `notes` gains what was passed over.
    """

    def __init__(
        self,
        state: State,
        user: str | None,
        query: Query,
        request: Request,
        notes: list[str] | None = None,
    ) -> None:
        self.state, self.query, self.repeats = state, query, request.repeats
        self.near, self.notes = request.near, [] if notes is None else notes
        self.scorer, self.basis = state.serving(query)
        self.profile = None if state.profiles is None else state.profiles.state(user)
        for row, shown in enumerate(request.trying):
            try:
                self._try(shown)
            except HeedfulError as error:
                error.field, error.row = "trying", row
                raise
        if not state.rated and self.profile is not None and self.profile[CHOICES]:
            self.basis = HISTORY
        store, self._ranks_by = state.profiles, self.profile
        # With nothing else to go on, a search lists the nearest first.
        searching = self.near is not None and self.profile is None and not state.rated
        if searching and store is not None and store.table.distance >= 0:
            self._ranks_by = store.engine.wanting_least(store.table.distance)
        self.plain = self._ranks_by is None and (store is None or not store.clicks)

    @property
    def batch(self) -> ModelScores:
        """The model's scores, unless nobody has rated anything."""
        return partial(self.scorer.scores, self.query) if self.state.rated else None

    def top(self, n: int, eligible: Eligible) -> Ranked:
        state, query = self.state, self.query
        if self.plain and not self.repeats:
            return self.scorer.top(query, n, *eligible)
        with self.scorer.outlook(query) as outlook:
            model = outlook.scores if state.rated else None
            if self.repeats == "only":
                rows, scores = query.items[:0], np.empty(0, np.float32)
            elif self.plain:
                rows, scores = outlook.top(n, *eligible)
            else:
                unseen = eligible.mask(len(state.items))
                unseen[query.items] = False
                rows, scores = self._scoring(model).top(n, unseen, outlook.leaders)
            if not self.repeats:
                return rows, scores
            own = query.items[eligible.holds(query.items)]
            rows = np.concatenate((rows, own))
            scores = np.concatenate((scores, self._scores(own, {}, model)))
        return in_order(state, rows, scores, n)

    def scores(self, rows: Array, shown: Entries | None = None) -> Array:
        """The served scores of int32 rows, with any attributes that they are `shown` with."""
        return self._scores(rows, {} if shown is None else shown[1], self.batch)

    def unknown_scores(self, shown: Entries) -> dict[str, float]:
        """The scores of the unknown items that a profile can place by the attributes given."""
        items = [item for item in shown[1] if self.state.items.row(item) < 0]
        if self.profile is None or not items:
            return {}
        scoring = self._own_scoring
        showing = scoring.showing(items, shown[1], self.notes)
        scores = zip(items, scoring.scores(showing).tolist(), strict=True)
        return dict(compress(scores, placed(showing)))

    def probabilities(self, shown: Entries) -> Array:
        """An unknown item that has no attributes counts as an average one."""
        scoring = self._own_scoring
        showing = scoring.showing(*shown, self.notes)
        noted_rows(self.state.items, compress(shown[0], ~placed(showing)), "shown", self.notes)
        return scoring.probabilities(showing)

    def reasons(self, item: int) -> list[Reason]:
        """What the click rate and the profile add to the model's score."""
        return [] if self.plain else self._own_scoring.reasons(item)

    def _try(self, shown: Shown) -> None:
        store = self.state.require_profiles()
        store.require_attributes()
        scoring = Scoring(store, None, self.batch, shown.near)
        showing = scoring.showing(shown.items, shown.values, self.notes)
        noted_rows(self.state.items, compress(shown.items, ~placed(showing)), "shown", self.notes)
        if choice := scoring.choice(showing, picks_of(shown)):
            before = store.engine.start if self.profile is None else self.profile
            self.profile = choice.taught(store.engine, before)

    @cached_property
    def _own_scoring(self) -> Scoring:
        return self._scoring(self.batch)

    def _scoring(self, model: ModelScores) -> Scoring:
        return Scoring(self.state.require_profiles(), self._ranks_by, model, self.near)

    def _scores(self, rows: Array, given: Given, model: ModelScores) -> Array:
        if (store := self.state.profiles) is not None:
            showing = store.table.showing(rows, given, self.near, (), self.notes)
            if not self.plain:
                return self._scoring(model).scores(showing)
        elif any(len(record) > 1 for record in given.values()):
            self.notes.append("the items' values were passed over, since no attribute varies here")
        return np.zeros(len(rows), np.float32) if model is None else model(rows)


def in_order(state: State, rows: Array, scores: Array, n: int) -> Ranked:
    """The best n of a few scored rows."""
    order = np.lexsort((state.items.ties[rows], -scores))[:n]
    return rows[order], scores[order]
