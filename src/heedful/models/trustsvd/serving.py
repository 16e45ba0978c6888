"""Serving TrustSVD's predicted ratings, and folding in what arrives after the fit.

A prediction is one dot product: the user's `(z, 1, μ + b_u)`, scaled to the ratings' own units,
with the item's `(q, b_j, 1)`.
"""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr
from heedful.compute.vectors import dot, pad_rows
from heedful.data.feedback import NO_VALUE, Feedback
from heedful.models.base import NO_ROWS, Fitted, Term
from heedful.models.community import Community, Query
from heedful.models.factors.scorer import EVIDENCE, FactorScorer
from heedful.models.trustsvd.descent import Parameters, inverse_roots

_TOP = 5.0  # The learning rate and the penalties are meant for ratings up to this.


class RatingScale(NamedTuple):
    """The model learns values divided by `unit`. `mean`, `lowest` and `highest` are of those."""

    unit: float
    mean: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Array, feedback: Feedback) -> RatingScale:
        known = cls(1, 0, 0, 0).targets(values[values >= 0], feedback)
        if not len(known):
            return cls(1.0, 0.0, 0.0, 0.0)
        unit = max(1.0, float(known.max()) / _TOP)
        figures = known.mean(dtype=np.float64), known.min(), known.max()
        return cls(unit, *(float(figure) / unit for figure in figures))

    def targets(self, values: Array, feedback: Feedback) -> Array:
        """Stars as they are, and counts damped; negative where there is no value."""
        targets = feedback.strengths(values) if feedback.adds else values
        return np.where(values < 0, NO_VALUE, targets / self.unit).astype(np.float32)


def serving_arrays(
    parameters: Parameters, ratings: Csr, follows: Csr, factors: int, scale: RatingScale
) -> dict[str, Array]:
    """Rows that no data reached lose their random start."""
    preference, traits, implicit, trusted = (table[:, :factors] for table in parameters[:4])
    valued = ratings.select(ratings.values >= 0)
    preference[valued.degrees + follows.degrees == 0] = 0
    traits[valued.column_counts() == 0] = 0
    implicit[ratings.column_counts() == 0] = 0
    trusted[follows.column_counts() == 0] = 0
    taste = preference.copy()
    for link, table in ((ratings, implicit), (follows, trusted)):
        taste += _sums(link.indptr, link.indices, table) * inverse_roots(link.degrees)[:, None]
    return {
        "raters": _user_rows(taste, parameters.user_biases, scale),
        "taste": pad_rows(np.pad(taste, ((0, 0), (0, 2)))),
        "trusted": trusted.copy(),
        "traits": _item_rows(traits, parameters.item_biases),
        "qualities": pad_rows(traits),
        "implicit": implicit.copy(),
    }


class RatingScorer(FactorScorer):
    """Scores are predicted ratings, not clipped, so that the best items stay apart."""

    people = ("raters", "taste")
    likeness = "qualities"  # q alone: the constant in `traits` would make all items alike.
    user_arrays = ("raters", "taste", "trusted")
    item_arrays = (*FactorScorer.item_arrays, "qualities", "implicit")

    def __init__(
        self,
        fitted: Fitted,
        community: Community,
        factors: int,
        penalty: float,
        trust_weight: float,
    ) -> None:
        super().__init__(fitted, community, factors + 2)
        self.count, self.penalty, self.trust_weight = factors, penalty, trust_weight
        self.scale = RatingScale(*(fitted.facts[name] for name in RatingScale._fields))

    def predict(self, users: Array, items: Array) -> Array:
        """Each pair's rating, clipped to the range seen in training. Row −1 is a newcomer."""
        nothing, scale = np.zeros((1, self.count)), self.scale
        people = self.arrays["raters"], _user_rows(nothing, np.zeros(1), scale)
        things = self.arrays["traits"], _item_rows(nothing, np.zeros(1))
        ratings = _predict(users, items, people, things)
        return ratings.clip(scale.lowest * scale.unit, scale.highest * scale.unit)

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        """The p_u and b_u that minimise the loss, with all else as it is."""
        targets = self.scale.targets(query.values, self.community.feedback)
        items, count = self.arrays["traits"][query.items[targets >= 0]].astype(float), self.count
        context = self._pooled("implicit", query.items) + self._pooled("trusted", query.follows)
        residuals = (
            targets[targets >= 0] - self.scale.mean - items[:, count] - items[:, :count] @ context
        )
        friends = np.pad(self.arrays["trusted"][query.follows], ((0, 0), (0, 1)))
        weight = np.sqrt(self.trust_weight)
        penalties = np.full(
            count + 1, self.penalty * max(len(items), 1) / max(len(targets), 1) ** 0.5
        )
        penalties[:count] += self.trust_weight * np.sqrt(len(friends))
        solved = _ridge(
            np.vstack((items[:, [*range(count), count + 1]], weight * friends)),
            np.append(residuals, np.full(len(friends), weight)),
            penalties,
        )
        taste = (solved[:count] + context)[None]
        return _user_rows(taste, solved[count:], self.scale), pad_rows(
            np.pad(taste, ((0, 0), (0, 2)))
        )

    def seed_rows(self, users: Array, items: Array) -> None:
        self.arrays["traits"][items, self.count + 1] = 1

    def solve_users(self, users: Array) -> None:
        self.arrays["trusted"][users[self.community.followers.degrees(users) == 0]] = 0
        for user in users.tolist():
            rater, taste = self.fold_in(self.community.query(user))
            self.arrays["raters"][user], self.arrays["taste"][user] = rater[0], taste[0]

    def solve_items(self, items: Array) -> None:
        count = self.count
        for item in items.tolist():
            users, values = self.community.raters.row(item)
            targets = self.scale.targets(values, self.community.feedback)
            raters = self.arrays["raters"][users[targets >= 0]].astype(float) / self.scale.unit
            penalty = self.penalty * max(len(raters), 1) / max(len(users), 1) ** 0.5
            residuals = targets[targets >= 0] - raters[:, count + 1]
            solved = _ridge(raters[:, : count + 1], residuals, np.full(count + 1, penalty))
            self.arrays["traits"][item, : count + 1] = solved
            self.arrays["qualities"][item, :count] = solved[:count]
            if not len(users):
                self.arrays["implicit"][item] = 0

    def explain(self, query: Query, item: int) -> list[Term]:
        count, traits = self.count, self.arrays["traits"][item]
        parts = (self.vectors(query)[0][0] * traits).astype(float)
        social = self.scale.unit * float(self._pooled("trusted", query.follows) @ traits[:count])
        liked = query.items[self.community.feedback.liked(query.values)]
        terms = [
            Term("baseline", "baseline", parts[count + 1]),
            Term("quality", "like", parts[count]),
            Term(
                "preference", "like", parts[:count].sum() - social, NO_ROWS, self.akin(liked, item)
            ),
        ]
        if len(query.follows):
            pulls = self.arrays["trusted"][query.follows] @ traits[:count]
            ties = self.community.users.ties
            people, _ = best_of(query.follows[pulls > 0], pulls[pulls > 0], ties, EVIDENCE)
            terms.append(Term("attention", "notice", social, people))
        return terms

    def _pooled(self, name: str, rows: Array) -> Array:
        return self.arrays[name][rows].sum(0, float) / np.sqrt(max(len(rows), 1))


def _user_rows(taste: Array, biases: Array, scale: RatingScale) -> Array:
    return pad_rows(
        scale.unit * np.column_stack((taste, np.ones_like(biases), scale.mean + biases))
    )


def _item_rows(traits: Array, biases: Array) -> Array:
    return pad_rows(np.column_stack((traits, biases, np.ones_like(biases))))


def _ridge(inputs: Array, targets: Array, penalties: Array) -> Array:
    return np.linalg.solve(inputs.T @ inputs + np.diag(penalties), inputs.T @ targets)


@kernel
def _sums(indptr: Array, indices: Array, table: Array) -> Array:
    sums = np.zeros((len(indptr) - 1, table.shape[1]), np.float32)
    for row in range(len(sums)):
        for column in indices[indptr[row] : indptr[row + 1]]:
            for k in range(table.shape[1]):
                sums[row, k] += table[column, k]
    return sums


@kernel
def _predict(
    users: Array, items: Array, people: tuple[Array, Array], things: tuple[Array, Array]
) -> Array:
    """The second table of each pair holds the one row of a newcomer."""
    width, ratings = people[0].shape[1], np.empty(len(users), np.float32)
    for place in range(len(users)):
        user, item = users[place], items[place]
        person, thing = people[int(user < 0)], things[int(item < 0)]
        ratings[place] = dot(person, max(user, 0) * width, thing, max(item, 0) * width, width)
    return ratings
