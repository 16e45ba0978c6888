"""Serving SPF's Poisson rate, and folding in what arrives after the fit."""

from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import SERIAL
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr
from heedful.models.base import NO_ROWS, Fitted, Term
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.norm_index import score_rows, top_rows
from heedful.models.factors.scorer import EVIDENCE, FactorScorer, extract, renumbered, single_row
from heedful.models.lists import FIRST, whole_span
from heedful.models.poisson.engine import Factor, as_counts
from heedful.models.poisson.kernels import to_geometric
from heedful.models.spf import kernels
from heedful.models.spf.followee_ratings import find_followee_ratings, fixed_followee_ratings
from heedful.models.spf.inference import PRIOR, Influence, influence_rates, plan_factor

_FOLD_IN_STEPS = 20
_INFLUENCE = ("influence_indptr", "influence_targets", "influence_shapes")
_FAR_END = {"preference": "traits", "traits": "preference"}

SocialTerms = tuple[RowArrays, Array, RowArrays]


def influence_arrays(shapes: Csr) -> dict[str, Array]:
    return dict(zip(_INFLUENCE, shapes.arrays, strict=True))


class SocialScorer(FactorScorer):
    """τ is kept as each follow's shape and each followee's rate, so that a new rating by someone
    with a million followers changes one number."""

    people = ("preference", "preference")
    user_arrays = ("preference",)

    def __init__(
        self, fitted: Fitted, community: Community, factors: int, prior: tuple[float, float]
    ) -> None:
        super().__init__(fitted, community, factors)
        self.prior = prior
        indptr, targets, shapes = (self.arrays.pop(name) for name in _INFLUENCE)
        self.shapes = Rows(Csr(indptr, targets, shapes, len(indptr) - 1))
        for name in _FAR_END:  # They stay as at the fit, so all rows with no data are equal.
            self.arrays.setdefault(f"{name}_blank", np.float32(PRIOR) / self._full_rates(name, 1))

    @cached_property
    def friends(self) -> Rows:
        """Everyone's ratings, as strengths."""
        return Rows(self._strengths(self.community.ratings.matrix(len(self.community.items))))

    @cached_property
    def rates(self) -> Array:
        return influence_rates(self.friends.matrix(len(self.community.items)), self.prior[1])

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        preference, _ = self._person(query)
        return preference, preference

    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        preference, terms = self._person(query)
        self._fill(FIRST, preference, (whole_span(skipped), skipped, allowed), terms, best, scores)

    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        limits = self.community.ratings.spans, self.community.ratings.indices, allowed
        self._fill(users, self.arrays["preference"], limits, self._terms(), best, scores)

    def scores(self, query: Query, items: Array) -> Array:
        preference, terms = self._person(query)
        own = score_rows(preference, preference, self.w, self.arrays["traits"], items)
        return own + self._social(0, terms)[items]

    def score_block(self, users: Array) -> Array:
        block = super().score_block(users)
        for scores, user in zip(block, users.tolist(), strict=True):
            if self.shapes.degree(user):
                scores += self._social(user, self._terms())
        return block

    def explain(self, query: Query, item: int) -> list[Term]:
        preference, terms = self._person(query)
        liked = query.items[self.community.feedback.liked(query.values)]
        own = float(preference[0] @ self.arrays["traits"][item])
        reasons = [Term("preference", "like", own, NO_ROWS, self.akin(liked, item))]
        parts = kernels.social_parts(*terms, 0, item)
        if (raters := parts > 0).any():
            ties = self.community.users.ties
            people, _ = best_of(query.follows[raters], parts[raters], ties, EVIDENCE)
            reasons.append(Term("followees", "notice", float(parts.sum()), people))
        return reasons

    def seed_rows(self, users: Array, items: Array) -> None:
        count = len(self.community.users)
        self.shapes.grow(count)
        self.friends.grow(count)
        self.rates = with_room(self.rates, count)
        self._replace("preference", users, self._blank("preference", len(users)))
        self._replace("traits", items, self._blank("traits", len(items)))

    def _replace(self, name: str, rows: Array, means: Array) -> None:
        """The totals hold back the rows at the far end, which would otherwise outgrow the rest."""
        self.arrays[f"{name}_totals"] += means.sum(0, float) - self.arrays[name][rows].sum(0, float)
        self.arrays[name][rows] = means

    def forget_stand_ins(self, items: Array) -> None:
        self.arrays["traits"][items] = self._blank("traits", 1)

    def solve_users(self, users: Array) -> None:
        if not len(users):
            return
        ratings = self._strengths(self.community.ratings.take(users, len(self.community.items)))
        self.friends.replace(users, ratings)
        self.rates[users] = influence_rates(ratings, self.prior[1])
        follows = self.community.follows.take(users, len(self.community.users))
        means = self._blank("preference", len(users))
        self.shapes.replace(users, self._solve_people(means, ratings, follows))
        means[ratings.degrees == 0] = self._blank("preference", 1)
        self._replace("preference", users, means)

    def solve_items(self, items: Array) -> None:
        raters, users = extract(self.community.raters, items)
        pairs = zip(
            users[raters.indices].tolist(), items[raters.entry_rows()].tolist(), strict=True
        )
        terms = self._terms()
        social = np.array([kernels.social_parts(*terms, *pair).sum() for pair in pairs], np.float32)
        traits = self._factor("traits", self._blank("traits", len(items)))
        people = self._factor("preference", self.arrays["preference"][users])
        update = plan_factor(
            traits, people, self._strengths(raters), fixed_followee_ratings(raters), SERIAL
        )
        for _ in range(_FOLD_IN_STEPS):
            update(social, True)
        self._replace("traits", items, traits.means)

    def fitted(self) -> Fitted:
        fitted = super().fitted()
        shapes = self.shapes.matrix(len(self.community.users))
        return Fitted(fitted.arrays | influence_arrays(shapes), fitted.facts)

    def _fill(
        self,
        people: Array,
        preference: Array,
        limits: tuple[Array, Array, Array],
        terms: SocialTerms,
        *lists: Array,
    ) -> None:
        traits, ties = self.arrays["traits"], self.community.items.ties
        vectors, own = preference[people], (limits[0][people], *limits[1:])
        top_rows(vectors, vectors, self.w, *own, traits, self.norm_index.arrays, ties, *lists)
        kernels.merge_social(people, preference, *limits, terms, traits, ties, *lists)

    def _terms(self) -> SocialTerms:
        return self.shapes.arrays, self.rates, self.friends.arrays

    def _person(self, query: Query) -> tuple[Array, SocialTerms]:
        """One person's θ, and social terms in which they are row 0."""
        if query.row == GUEST:
            preference = self._blank("preference", 1)
            ratings = self._strengths(single_row(query.values, query.items))
            follows = single_row(np.ones(len(query.follows)), query.follows)
            _, targets, shapes = self._solve_people(preference, ratings, follows).arrays
        else:
            preference = self.arrays["preference"][query.row : query.row + 1]
            targets, shapes = self.shapes.row(query.row)
        return preference, ((whole_span(targets), targets, shapes), self.rates, self.friends.arrays)

    def _social(self, person: int, terms: SocialTerms) -> Array:
        social = np.zeros(len(self.community.items), np.float32)
        kernels.add_social(person, *terms, social, np.empty(len(social) + 1, np.int32))
        return social

    def _solve_people(self, means: Array, ratings: Csr, follows: Csr) -> Csr:
        """Refit these people's θ in place, and return their follows' shapes."""
        influence = Influence(follows, self.rates, self.prior[0])
        link, items = renumbered(ratings)
        people = self._factor("preference", means)
        traits = self._factor("traits", self.arrays["traits"][items])
        inputs = people, traits, link, self._followee_ratings(link, items, follows), SERIAL
        updates = plan_factor(*inputs), influence.plan(*inputs)
        for _ in range(_FOLD_IN_STEPS):
            geometric = influence.geometric()
            for update in updates:
                update(geometric, True)
        return influence.shapes

    def _followee_ratings(self, link: Csr, items: Array, follows: Csr) -> Csr:
        """Found in a small site of these people, their followees and their items."""
        follows, followees = renumbered(follows)
        theirs = Csr(*kernels.only_columns(self.friends.arrays, followees, items), len(items))
        ratings = Csr.stacked([theirs, link])
        follows = Csr.stacked([Csr.empty(len(followees), ratings.shape[0]), follows])
        by_user, _ = find_followee_ratings(ratings, ratings.transposed(), follows, SERIAL)
        return by_user.rows(len(followees), ratings.shape[0])

    def _strengths(self, ratings: Csr) -> Csr:
        return as_counts(self.community.feedback, ratings)

    def _full_rates(self, name: str, rows: int) -> Array:
        rates = (PRIOR + self.arrays[f"{_FAR_END[name]}_totals"]).astype(np.float32)
        rates[self.factors :] = np.inf
        return np.tile(rates, (rows, 1))

    def _blank(self, name: str, rows: int) -> Array:
        """The means of rows with no data."""
        return self.arrays[f"{name}_blank"].repeat(rows, 0)

    def _factor(self, name: str, means: Array) -> Factor:
        """The posterior that has these means. It takes over `means`."""
        rates, shapes = self._full_rates(name, len(means)), np.full_like(means, PRIOR)
        shapes[:, : self.factors] = means[:, : self.factors] * rates[:, : self.factors]
        to_geometric(np.maximum(shapes, PRIOR, out=shapes), rates)
        priors = np.full(len(means), PRIOR, np.float32)
        totals = self.arrays[f"{name}_totals"].copy()
        return Factor(PRIOR, self.factors, shapes, priors, means, totals)
