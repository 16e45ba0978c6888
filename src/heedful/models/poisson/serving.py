"""Serving a fitted Poisson model, and folding in what arrives after the fit."""

from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import SERIAL
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr
from heedful.models.base import NO_ROWS, Fitted, Ranked, Term
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.norm_index import LINEAR, NormIndex, top_rows
from heedful.models.factors.scorer import EVIDENCE, FactorScorer, drifted, extract, single_row
from heedful.models.lists import FIRST, blank_lists, only_list, whole_span
from heedful.models.poisson.engine import Factor, Structure, Sweep, Updates, prior_of
from heedful.models.poisson.kernels import HYPER, settled

_FOLD_IN_STEPS = 20


class PoissonScorer(FactorScorer):
    """Serves w·ln(θ·β) + (1 − w)·ln(g·β): the log of the paper's score, so that its terms add."""

    def __init__(
        self, fitted: Fitted, community: Community, structure: Structure, factors: int
    ) -> None:
        super().__init__(fitted, community, factors)
        self.structure = structure
        self.people = structure.people[0], structure.people[-1]
        self.w = float(fitted.facts.get("w", 1.0))
        social = ("influence", "settled_followers") if structure.attention else ()
        self.user_arrays = (*structure.people, *social, "settled_links")
        self.totals = {name: self.arrays[f"{name}_totals"] for name in structure.shapes}
        self._exposures = {name: structure.exposure(name, self.totals) for name in structure.shapes}
        self._priors = {
            name: prior_of(shape, factors, self._exposures[name])
            for name, shape in structure.shapes.items()
        }
        self._blanks = {name: self._blank(name) for name in structure.shapes}

    def _blank(self, name: str) -> Array:
        """The means of a row with no data."""
        shape, live = self.structure.shapes[name], slice(self.factors)
        exposure = self._exposures[name]
        means = np.zeros(len(exposure), np.float32)
        for _ in range(_FOLD_IN_STEPS):
            rate = (HYPER + self.factors * shape) / (HYPER + means.sum())
            means[live] = shape / (rate + exposure[live])
        return means

    def _factor(self, name: str, means: Array) -> Factor:
        """The posterior that has these means. It takes over `means`."""
        prior = self._priors[name]
        return Factor(prior[0], self.factors, *settled(means, prior), means, self.totals[name])

    def _updates(self, own: dict[str, Array], others: dict[str, Array]) -> Updates:
        """Updates of the `own` means, in place, against the `others` rows of the fitted factors."""
        return Updates(
            self.structure,
            {name: self._factor(name, means) for name, means in own.items()},
            {name: self._factor(name, self.arrays[name][rows]) for name, rows in others.items()},
            self.totals,
            SERIAL,
        )

    def _solve_people(
        self, own: dict[str, Array], ratings: Csr, items: Array, follows: Csr, followed: Array
    ) -> None:
        others = {"traits": items} | ({"influence": followed} if self.structure.attention else {})
        counts = self.structure.counts(ratings, self.community.feedback)
        _settle(self._updates(own, others).people(counts, follows))

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        own = {name: self._blanks[name][None].copy() for name in self.structure.people}
        follows = single_row(np.ones(len(query.follows)))
        self._solve_people(own, single_row(query.values), query.items, follows, query.follows)
        return own[self.people[0]], own[self.people[1]]

    def seed_rows(self, users: Array, items: Array) -> None:
        for name, blank in self._blanks.items():
            self.arrays[name][items if name == "traits" else users] = blank

    def solve_users(self, users: Array) -> None:
        community = self.community
        links = community.ratings.degrees(users) + community.follows.degrees(users)
        due = self.due(users, links)
        idle, active = users[links == 0], users[due & (links > 0)]
        for name in self.structure.people:
            self.arrays[name][idle] = self._blanks[name]
        if len(active):
            own = {name: self.arrays[name][active] for name in self.structure.people}
            rows = *extract(community.ratings, active), *extract(community.follows, active)
            self._solve_people(own, *rows)
            for name, means in own.items():
                self.arrays[name][active] = means
        if self.structure.attention:
            self._solve_influence(
                drifted(community.followers, self.arrays["settled_followers"], users)
            )

    def _solve_influence(self, users: Array) -> None:
        if len(users):
            followers, fans = extract(self.community.followers, users)
            means = self.arrays["influence"][users]
            _settle(self._updates({"influence": means}, {"attention": fans}).influence(followers))
            means[followers.degrees == 0] = self._blanks["influence"]
            self.arrays["influence"][users] = means

    def solve_items(self, items: Array) -> None:
        if len(items):
            raters, users = extract(self.community.raters, items)
            means = self.arrays["traits"][items]
            updates = self._updates({"traits": means}, dict.fromkeys(self.structure.people, users))
            _settle(updates.traits(self.structure.counts(raters, self.community.feedback)))
            self.arrays["traits"][items] = means

    def explain(self, query: Query, item: int) -> list[Term]:
        traits = self.arrays["traits"][item]
        liking, noticing = (float(np.log(vector[0] @ traits)) for vector in self.vectors(query))
        share = self.w if self.structure.preference else 0.0
        terms = []
        if self.structure.attention:
            people, items = self.leaders(query, item), self.akin(query.items, item)
            terms.append(Term("attention", "notice", (1 - share) * noticing, people, items))
        if self.structure.preference:
            liked = query.items[self.community.feedback.liked(query.values)]
            terms.append(
                Term("preference", "like", share * liking, NO_ROWS, self.akin(liked, item))
            )
        return terms

    def leaders(self, query: Query, item: int) -> Array:
        """The followed people whose share of this person's attention points most to the item."""
        attention, traits = self.vectors(query)[1][0], self.arrays["traits"][item]
        shares = self.arrays["influence"][query.follows] * attention
        exposure = self._exposures["attention"] + 1
        pull = (shares @ (traits / exposure) / shares.sum(1)).astype(np.float32)
        return best_of(query.follows, pull, self.community.users.ties, EVIDENCE)[0]

    def suggest_follows(self, query: Query, n: int) -> Ranked:
        community = self.community
        if not (self.structure.attention and self.facts["follows"]):
            return super().suggest_follows(query, n)
        norm_index, present = self._followable
        best, scores = blank_lists(1, min(n, len(community.users)))
        if best.size:
            own = NO_ROWS if query.row == GUEST else np.array([query.row])
            skipped, attention = distinct(query.follows, own), self.vectors(query)[1]
            asked = FIRST, attention, attention, LINEAR, whole_span(skipped), skipped, present
            people = self.arrays["influence"], norm_index.arrays, community.users.ties
            top_rows(*asked, *people, best, scores)
        return only_list(best, scores)

    @cached_property
    def _followable(self) -> tuple[NormIndex, Array]:
        """An index of everyone's influence, and who may be suggested."""
        count = len(self.community.users)
        return NormIndex(self.arrays["influence"], count, self.factors), self._present(
            np.arange(count)
        )

    def _present(self, users: Array) -> Array:
        return self.user_support(users) + self.arrays["settled_followers"][users] > 0

    def reindex(self, users: Array, items: Array) -> None:
        super().reindex(users, items)
        if "_followable" in vars(self):
            (norm_index, present), count = self._followable, len(self.community.users)
            norm_index.refresh(self.arrays["influence"], count, users)
            present = with_room(present, count)
            present[users] = self._present(users)
            self._followable = norm_index, present


def _settle(update: Sweep) -> None:
    update(True, _FOLD_IN_STEPS)
