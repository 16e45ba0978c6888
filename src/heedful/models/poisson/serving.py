"""Serving a fitted Poisson model, and folding in what arrives after the fit."""

from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.selection import best_of
from heedful.models.base import NO_ROWS, Fitted, Ranked, Term
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.norm_index import LINEAR, NormIndex, top_rows
from heedful.models.factors.scorer import EVIDENCE, FactorScorer
from heedful.models.factors.upkeep import drifted, light
from heedful.models.lists import FIRST, blank_lists, only_list, whole_span
from heedful.models.poisson.engine import Structure, prior_of
from heedful.models.poisson.fold_in import STEPS, fold_rows
from heedful.models.poisson.kernels import HYPER, Prior

_Links = tuple[RowArrays, Array]
"""Sparse rows, and which of them to read."""

_ONES = np.empty(0, np.float32)
_NO_LINKS: _Links = (whole_span(NO_ROWS), NO_ROWS, _ONES), NO_ROWS


class PoissonScorer(FactorScorer):
    """Serves w·ln(θ·β) + (1 − w)·ln(g·β): the log of the paper's score, so that its terms add."""

    passes = 20.0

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
        self._priors = {name: self._prior(name) for name in structure.shapes}
        for name in structure.shapes:
            if f"{name}_blank" not in self.arrays:
                self.arrays[f"{name}_blank"] = self._blank(name)

    def _prior(self, name: str) -> Prior:
        exposure = self.structure.exposure(name, self.totals)
        return prior_of(self.structure.shapes[name], self.factors, exposure)

    def _blank(self, name: str) -> Array:
        """The means of a row with no data. They stay as at the fit, so all such rows are equal."""
        shape, shapes, exposure, _ = self._priors[name]
        means = np.zeros(len(exposure), np.float32)
        for _ in range(STEPS):
            means = np.float32(shape) / ((HYPER + shapes) / (HYPER + means.sum()) + exposure)
        return means

    def _fold(
        self, name: str, rows: Array, means: Array, totals: Array, afresh: bool, *links: _Links
    ) -> None:
        """`links` has the links to each of the factor's ends, and the rows to read in them."""
        first, last = self.structure.ends[name][0], self.structure.ends[name][-1]
        arrays, priors = self.arrays, self._priors
        more = _NO_LINKS if first == last else links[1]
        ends = (*links[0], arrays[first], priors[first]), (*more, arrays[last], priors[last])
        fold_rows(rows, means, priors[name], arrays[f"{name}_blank"], *ends, totals, afresh)

    def _solve(self, name: str, rows: Array, afresh: bool, *links: _Links) -> None:
        self._fold(name, rows, self.arrays[name], self.totals[name], afresh, *links)
        self._totals_moved(name)

    def _totals_moved(self, name: str) -> None:
        """Totals hold back the rows at the far ends, which would otherwise outgrow the others."""
        for end in self.structure.ends[name]:
            self._priors[end] = self._prior(end)

    def _by_people(self, links: Rows, rows: Array) -> list[_Links]:
        """Rows of ratings as each of `structure.people` sees them: strengths, or ones."""
        seen = [_pattern(links, rows)] * self.structure.attention
        if not self.structure.preference:
            return seen
        some = links.take(rows, 0)
        spans = np.empty((len(rows), 3), np.int64)
        spans[:, 0], spans[:, 1] = some.indptr[:-1], some.indptr[1:]
        valued = spans, some.indices, self.community.feedback.strengths(some.values)
        return [(valued, np.arange(len(rows), dtype=np.int32)), *seen]

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        follows = (whole_span(query.follows), query.follows, _ONES), FIRST
        spans, vectors = whole_span(query.items), []
        for name in self.structure.people:
            valued = name == "preference"
            counts = self.community.feedback.strengths(query.values) if valued else _ONES
            ratings, unused = ((spans, query.items, counts), FIRST), self.totals[name].copy()
            vectors.append(self.arrays[f"{name}_blank"][None].copy())
            self._fold(name, FIRST, vectors[-1], unused, True, ratings, follows)
        return vectors[0], vectors[-1]

    def seed_rows(self, users: Array, items: Array) -> None:
        for name in self.structure.shapes:
            rows, blank = items if name == "traits" else users, self.arrays[f"{name}_blank"]
            if len(rows):
                self.arrays[name][rows] = blank
                self.totals[name] += len(rows) * blank.astype(float)
                self._totals_moved(name)

    def solve_users(self, users: Array) -> None:
        community = self.community
        self._solve_people(self.due(users, community.ratings, community.follows), True)
        if self.structure.attention:
            followed = drifted(community.followers, self.arrays["settled_followers"], users)
            if len(followed):
                self._solve("influence", followed, True, _pattern(community.followers, followed))

    def _solve_people(self, users: Array, afresh: bool) -> None:
        ratings = self._by_people(self.community.ratings, users)
        for name, rated in zip(self.structure.people, ratings, strict=True):
            self._solve(name, users, afresh, rated, _pattern(self.community.follows, users))

    def solve_items(self, items: Array, afresh: bool = True) -> None:
        self._solve("traits", items, afresh, *self._by_people(self.community.raters, items))

    def revisit(self, users: Array, items: Array) -> None:
        self.solve_items(items, False)
        if self.structure.attention:
            followed = light(users, self.arrays["settled_followers"])
            fans = _pattern(self.community.followers, followed)
            self._solve("influence", followed, False, fans)
        self._solve_people(users, False)

    def forget_stand_ins(self, items: Array) -> None:
        self.arrays["traits"][items] = self.arrays["traits_blank"]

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
        exposure = self._priors["attention"][2] + 1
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
            asked = attention, attention, LINEAR, whole_span(skipped), skipped, present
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


def _pattern(links: Rows, rows: Array) -> _Links:
    return (links.spans, links.indices, _ONES), rows
