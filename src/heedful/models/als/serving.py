"""Serving ALS, and solving the rows of people and items that arrive after the fit."""

from collections.abc import Callable

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor, serial_blas
from heedful.compute.sparse import Csr
from heedful.models.als.kernels import solve_rows
from heedful.models.als.links import into_slots, with_selves
from heedful.models.als.training import FINE
from heedful.models.als.weighting import KINDS, Weighting
from heedful.models.base import NO_ROWS, Fitted, Term
from heedful.models.community import Community, Query
from heedful.models.factors.scorer import FactorScorer, renumbered, single_row

_USERS_AT_ONCE = 1024


class ALSScorer(FactorScorer):
    """`circles` holds the vectors of people as columns, found through each kind's slots.

    Items with very few ratings have no vector, and the model file leaves their rows out.
    """

    people = ("taste", "taste")
    user_arrays = ("taste", "follows_slots", "followers_slots", "settled_links")
    item_arrays = ("traits", "settled_raters", "placed")

    def __init__(self, fitted: Fitted, community: Community, factors: int) -> None:
        super().__init__(fitted, community, factors)
        self.weighting = Weighting(**fitted.facts["weighting"])
        placed, vectors = self.arrays["placed"], self.arrays["traits"]
        self.arrays["traits"] = aligned_zeros((len(placed), vectors.shape[1]))
        self.arrays["traits"][placed] = vectors

    @property
    def reads_follows(self) -> bool:
        return self.weighting.social > 0

    def fitted(self) -> Fitted:
        whole = super().fitted()
        traits = whole.arrays["traits"][whole.arrays["placed"]]
        return Fitted(whole.arrays | {"traits": traits}, whole.facts)

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        ratings = single_row(query.values, query.items)
        follows = single_row(np.ones(len(query.follows)), query.follows)
        taste = self._solve_people(ratings, follows, follows.without_entries())
        return taste, taste

    def solve_users(self, users: Array) -> None:
        community = self.community
        links = community.ratings, community.follows, community.followers
        counts = np.add.reduce([rows.degrees(users) for rows in links])
        if not counts.all():
            self._drop_columns(users[counts == 0])
        users = users[self.due(users, counts)]
        for lo in range(0, len(users), _USERS_AT_ONCE):
            some = users[lo : lo + _USERS_AT_ONCE]
            graph = community.follows, community.followers
            social = (with_selves(rows.take(some, len(community.users)), some) for rows in graph)
            self.arrays["taste"][some] = self._solve_people(
                community.ratings.take(some, 0), *social
            )

    def _drop_columns(self, users: Array) -> None:
        for slots in self.arrays["follows_slots"], self.arrays["followers_slots"]:
            self.arrays["circles"][slots[users]] = self.arrays["circle_degrees"][slots[users]] = 0
            slots[users] = 0

    def _solve_people(self, ratings: Csr, follows: Csr, followers: Csr) -> Array:
        arrays, feedback = self.arrays, self.community.feedback
        links = [
            ratings.select(arrays["placed"][ratings.indices]),
            into_slots(arrays["follows_slots"], 0, follows),
            into_slots(arrays["followers_slots"], 0, followers),
        ]
        degrees = arrays["settled_raters"], arrays["circle_degrees"], arrays["circle_degrees"]
        activity = np.add.reduce([link.degrees for link in links])
        links = [
            self.weighting.confident(kind, link, activity, popularity, feedback)
            for kind, link, popularity in zip(KINDS, links, degrees, strict=True)
        ]
        tables = [arrays["traits"], arrays["circles"], arrays["circles"]]
        return _solved(
            links, self.weighting.user_penalties(len(activity)), tables, arrays["spectrum"]
        )

    def solve_items(self, items: Array) -> None:
        if len(items):
            self.arrays["traits"][items] = self._item_vectors(items)
            self.arrays["placed"][items] = True

    def _item_vectors(self, items: Array) -> Array:
        community, turn = self.community, self.arrays["user_axes"]
        raters, users = renumbered(community.raters.take(items, 0))
        activity = community.ratings.degrees(users)
        if self.weighting.social:
            activity = (
                activity + community.follows.degrees(users) + community.followers.degrees(users)
            )
        raters = self.weighting.confident(
            "ratings", raters, raters.degrees, activity, community.feedback
        )
        links = [raters, raters.without_entries(), raters.without_entries()]
        penalties = self.weighting.column_penalties(raters.degrees)
        with serial_blas():
            people = [self.arrays["taste"][users] @ turn] * len(links)
            return _solved(links, penalties, people, self.arrays["user_spectrum"]) @ turn.T

    def item_vector(self, item: int) -> Array:
        if self.arrays["placed"][item]:
            return super().item_vector(item)
        return self._item_vectors(np.array([item]))[0]

    def item_support(self, items: Array) -> Array:
        return super().item_support(items) * self.arrays["placed"][items]

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        self.arrays["placed"][items] = True
        super().adopt(items, stand_ins, executor)

    def explain(self, query: Query, item: int) -> list[Term]:
        score = float(self.scores(query, np.array([item], np.int32))[0])
        return [Term("taste", "like", score, NO_ROWS, self.akin(query.items, item))]


def _solved(links: list[Csr], penalties: Array, tables: list[Array], spectrum: Array) -> Array:
    rows = np.empty((len(penalties), len(spectrum)), np.float32)
    solve: Callable[..., int] = solve_rows
    solve(0, len(rows), *(link.arrays for link in links), rows, penalties, *tables, spectrum, FINE)
    return rows
