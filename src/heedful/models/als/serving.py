"""Serving ALS, and solving the rows of people and items that arrive after the fit."""

from collections.abc import Callable
from functools import partial

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.compute.vectors import widened
from heedful.models.als.kernels import replace_rows, solve_rows
from heedful.models.als.links import Graph, column_links, user_links
from heedful.models.als.training import FINE
from heedful.models.als.weighting import Rule, Weighting
from heedful.models.base import NO_ROWS, Fitted, Term
from heedful.models.community import Community, Query
from heedful.models.factors.scorer import FactorScorer
from heedful.models.lists import FIRST, whole_span

_SLOTS = "follows_slots", "followers_slots"
_BROAD_AXES = 4
_ROWS_AT_ONCE = 1024
_NO_LINKS = Csr.empty(_ROWS_AT_ONCE, 0).arrays


class ALSScorer(FactorScorer):
    """`circles` holds the vectors of people as columns, found through each kind's slots.

    Items with very few ratings have no vector, and the model file leaves their rows out.
    The two Gram matrices follow every change of a row. They stand for all the pairs with no link,
    and without their push back, users and items that are solved in turn run away together.
    """

    people = ("taste", "taste")
    user_arrays = ("taste", "follows_slots", "followers_slots", "settled_links")
    item_arrays = ("traits", "settled_raters", "placed")
    passes = 4.0
    compared = 64  # The axes fall in size, and the later ones are mostly noise between two rows.

    def __init__(self, fitted: Fitted, community: Community, factors: int) -> None:
        super().__init__(fitted, community, factors)
        self.weighting = Weighting(**fitted.facts["weighting"])
        placed, vectors = self.arrays["placed"], self.arrays["traits"]
        self.arrays["traits"] = aligned_zeros((len(placed), vectors.shape[1]), vectors.dtype)
        self.arrays["traits"][placed] = vectors
        if "likeness_axes" not in self.arrays:
            self.arrays["likeness_axes"] = _likeness_weights(self.arrays["column_gram"])

    @property
    def reads_follows(self) -> bool:
        return self.weighting.social > 0

    def fitted(self) -> Fitted:
        whole = super().fitted()
        traits = whole.arrays["traits"][whole.arrays["placed"]]
        return Fitted(whole.arrays | {"traits": traits}, whole.facts)

    def fold_in(self, query: Query) -> tuple[Array, Array]:
        ratings = whole_span(query.items), query.items, query.values
        follows = whole_span(query.follows), query.follows, query.values
        nobody = whole_span(NO_ROWS), NO_ROWS, query.values
        taste = widened(self._user_vectors(FIRST, (ratings, follows, nobody)))
        return taste, taste

    def solve_users(self, users: Array) -> None:
        community = self.community
        users = self.due(users, community.ratings, community.follows, community.followers)
        if not (links := self.arrays["settled_links"][users]).all():
            self._drop_columns(users[links == 0])
        self._replace("taste", users, users, self._user_vectors)

    def solve_items(self, items: Array) -> None:
        self._replace("traits", items, items, self._column_vectors)
        self.arrays["placed"][items] = True

    def revisit(self, users: Array, items: Array) -> None:
        self.solve_items(items[self.arrays["placed"][items]])
        for kind, name in enumerate(_SLOTS, 1):
            some = users[self.arrays[name][users] > 0]
            solve = partial(self._column_vectors, kind=kind)
            self._replace("circles", self.arrays[name][some], some, solve)
        self._replace("taste", users, users, self._user_vectors)

    def forget_stand_ins(self, items: Array) -> None:
        self.arrays["traits"][items] = 0

    def _replace(
        self, name: str, rows: Array, whose: Array, solve: Callable[[Array], Array]
    ) -> None:
        gram = self.arrays["user_gram" if name == "taste" else "column_gram"]
        for lo in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(lo, lo + _ROWS_AT_ONCE)
            replace_rows(self.arrays[name], rows[part], solve(whose[part]), gram)

    def _drop_columns(self, users: Array) -> None:
        arrays = self.arrays
        for slots in map(arrays.__getitem__, _SLOTS):
            blank = np.zeros((len(users), arrays["circles"].shape[1]), arrays["circles"].dtype)
            replace_rows(arrays["circles"], slots[users], blank, arrays["column_gram"])
            arrays["circle_degrees"][slots[users]] = slots[users] = 0

    @property
    def _rule(self) -> Rule:
        return self.weighting.rule(self.community.feedback)

    @property
    def _graph(self) -> Graph:
        community = self.community
        return community.ratings.arrays, community.follows.arrays, community.followers.arrays

    def _user_vectors(self, users: Array, guest: Graph | None = None) -> Array:
        arrays, count = self.arrays, len(users)
        graph, selves = guest or self._graph, guest is None
        slots = arrays["follows_slots"], arrays["followers_slots"]
        degrees = arrays["settled_raters"], arrays["circle_degrees"]
        links = user_links(users, selves, graph, arrays["placed"], slots, degrees, self._rule)
        vectors = np.empty((count, arrays["taste"].shape[1]), arrays["taste"].dtype)
        penalties = np.full(count, self.weighting.regularization, np.float32)
        ends = arrays["traits"], arrays["circles"], arrays["column_gram"]
        solve_rows(0, count, *links, vectors, penalties, *ends, FINE)
        return vectors

    def _column_vectors(self, columns: Array, kind: int = 0) -> Array:
        community, taste = self.community, self.arrays["taste"]
        rows = (community.raters, community.followers, community.follows)[kind]
        links, weights = column_links(columns, kind, rows.arrays, self._graph, self._rule)
        vectors = np.empty((len(columns), taste.shape[1]), taste.dtype)
        penalties, ends = self.weighting.regularization / weights, (taste, taste)
        gram = self.arrays["user_gram"]
        solve_rows(0, len(columns), links, _NO_LINKS, vectors, penalties, *ends, gram, FINE)
        return vectors

    def item_vector(self, item: int) -> Array:
        if self.arrays["placed"][item]:
            return super().item_vector(item)
        return widened(self._column_vectors(np.array([item], np.int32))[0])

    def item_support(self, items: Array) -> Array:
        return super().item_support(items) * self.arrays["placed"][items]

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        self.arrays["placed"][items] = True
        super().adopt(items, stand_ins, executor)

    def explain(self, query: Query, item: int) -> list[Term]:
        score = float(self.scores(query, np.array([item], np.int32))[0])
        return [Term("taste", "like", score, NO_ROWS, self.akin(query.items, item))]


def _likeness_weights(gram: Array) -> Array:
    """The leading axes tell fame and era, which make all hits alike. The rest count about alike."""
    spectrum = gram.diagonal().clip(0)
    weights = (
        spectrum + 0.05 * spectrum[: 8 * _BROAD_AXES].min() + 1e-3 * spectrum[0] + 1e-12
    ) ** -0.5
    weights[:_BROAD_AXES] = 0
    return (weights / weights.max()).astype(np.float32)
