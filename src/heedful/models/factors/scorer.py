"""What all factor models share when serving: lists, likeness, reasons and upkeep."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import Executor, cut
from heedful.compute.kernel import kernel
from heedful.compute.rows import Rows
from heedful.compute.selection import best_of
from heedful.compute.simd import LANES, load, store
from heedful.compute.sparse import Csr, CsrArrays
from heedful.compute.vectors import add_scaled, prefetch_row, widened
from heedful.models.base import MAX_FACTORS, NO_ROWS, Fitted, Ranked
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.block_scores import log_scores
from heedful.models.factors.cosine_index import ABOVE_ZERO, CosineIndex, cosines_of
from heedful.models.factors.norm_index import LINEAR, NormIndex, score_rows, top_rows
from heedful.models.factors.upkeep import drifted, due, in_turn, next_turn
from heedful.models.lists import ListScorer, whole_span

EVIDENCE = 3
"""How many people or items a reason names."""


class FactorScorer(ListScorer):
    """Scores from the padded tables `arrays[name]` of users' vectors and `arrays["traits"]`.

    `people` names the user tables that `norm_index` takes as its first and second vectors. Every
    array named in `user_arrays` or `item_arrays` has a row for each user or item, and grows.
    `likeness` names the item table in which items are compared.
    """

    people: tuple[str, str]
    user_arrays: tuple[str, ...]
    item_arrays: tuple[str, ...] = ("traits", "settled_raters")
    likeness = "traits"
    compared = MAX_FACTORS
    """How many of the first factors say which items or users are alike."""
    w = LINEAR
    passes = 0.0
    """How often all rows are solved again while the links grow e-fold."""
    borrowed = 0.5
    """The share of its stand-ins' vector that an unrated item gets from words or vectors. Those can
    single out one hit, whose whole vector would put a namesake beside it in every list."""
    solved_items = NO_ROWS
    """The items whose rows the last `refresh` changed."""

    def __init__(self, fitted: Fitted, community: Community, factors: int) -> None:
        self.arrays, self.facts = dict(fitted.arrays), fitted.facts
        self.community, self.factors = community, factors
        if self.passes and "rotation" not in self.arrays:
            self.arrays["rotation"] = np.array([0, self.arrays["settled_links"].sum(), 0], float)

    @abstractmethod
    def fold_in(self, query: Query) -> tuple[Array, Array]:
        """A guest's first and second vectors, each of shape (1, width)."""

    @abstractmethod
    def solve_users(self, users: Array) -> None:
        """Refit these users' rows to their present ratings and follows."""

    @abstractmethod
    def solve_items(self, items: Array) -> None:
        """Refit these items' rows to their present raters."""

    def revisit(self, users: Array, items: Array) -> None:
        """Refit rows whose turn has come, though their links may not have changed."""

    def forget_stand_ins(self, items: Array) -> None:
        """These items have their first rating, and what they borrowed was never counted."""

    @cached_property
    def norm_index(self) -> NormIndex:
        return NormIndex(self.arrays["traits"], len(self.community.items), self.factors)

    def vectors(self, query: Query) -> tuple[Array, Array]:
        if query.row == GUEST:
            return self.fold_in(query)
        row = slice(query.row, query.row + 1)
        return self._vectors_of(row)

    def _vectors_of(self, users: Array | slice) -> tuple[Array, Array]:
        one, other = self.people
        first = widened(self.arrays[one][users])
        return first, first if one == other else widened(self.arrays[other][users])

    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        self._walk_index(self.vectors(query), whole_span(skipped), skipped, allowed, best, scores)

    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        spans, seen, _ = self.community.ratings.arrays
        self._walk_index(self._vectors_of(users), spans[users], seen, allowed, best, scores)

    def _walk_index(
        self,
        vectors: tuple[Array, Array],
        spans: Array,
        seen: Array,
        allowed: Array,
        best: Array,
        scores: Array,
    ) -> None:
        first, second = vectors[0], vectors[self.w != LINEAR]
        traits, index, ties = self.arrays["traits"], self.norm_index, self.community.items.ties
        top_rows(
            first, second, self.w, spans, seen, allowed, traits, index.arrays, ties, best, scores
        )

    def scores(self, query: Query, items: Array) -> Array:
        return score_rows(*self.vectors(query), self.w, self.arrays["traits"], items)

    def score_block(self, users: Array) -> Array:
        traits = widened(self.arrays["traits"][: len(self.community.items)])
        first, second = self._vectors_of(users)
        if self.w == LINEAR or self.people[0] == self.people[1]:
            return first @ traits.T
        return log_scores(first, second, self.w, traits, self.factors)

    def item_vector(self, item: int) -> Array:
        return widened(self.arrays[self.likeness][item])

    def item_vectors(self, items: Array) -> Array:
        return widened(self.arrays[self.likeness][items])

    def item_support(self, items: Array) -> Array:
        """How many ratings each item's vector rests on, plus one; 0 if it has no vector."""
        return self.arrays["settled_raters"][items] + np.int64(1)

    def user_support(self, users: Array) -> Array:
        return self.community.ratings.degrees(users) + self.community.follows.degrees(users)

    @cached_property
    def _item_cosines(self) -> CosineIndex:
        table, count = self.arrays[self.likeness], len(self.community.items)
        weights = self.arrays.get("likeness_axes")
        return CosineIndex(table, count, self.compared, self.item_support, weights)

    @cached_property
    def _user_cosines(self) -> CosineIndex:
        table, count = self.arrays[self.people[1]], len(self.community.users)
        return CosineIndex(table, count, self.compared, self.user_support)

    def akin(self, history: Array, item: int) -> Array:
        """The items of a history that are most like `item`."""
        traits = self.arrays[self.likeness]
        likeness = cosines_of(self.item_vector(item), traits, history)
        close = likeness > 0
        return best_of(history[close], likeness[close], self.community.items.ties, EVIDENCE)[0]

    def similar_items(self, items: Array, n: int, allowed: Array | None = None) -> Ranked:
        table, ties = self.arrays[self.likeness], self.community.items.ties
        first, *others = np.atleast_1d(items).tolist()
        vector, limits = self.item_vector(first), (allowed, ties, n + len(others), ABOVE_ZERO)
        if not others:
            return self._item_cosines.nearest(vector, table, first, *limits)
        vectors = np.stack([vector, *map(self.item_vector, others)])
        sizes = np.linalg.norm(vectors[:, : self.compared], axis=1, keepdims=True)
        vector = (vectors / sizes.clip(1e-30)).sum(0)
        best, scores = self._item_cosines.nearest(vector, table, first, *limits)
        kept = ~np.isin(best, others)
        return best[kept][:n], scores[kept][:n]

    def similar_users(self, query: Query, n: int) -> Ranked:
        table, ties = self.arrays[self.people[1]], self.community.users.ties
        return self._user_cosines.nearest(
            self.vectors(query)[1][0], table, query.row, None, ties, n
        )

    def refresh(self, users: Array, items: Array) -> None:
        community, new_items = self.community, NO_ROWS
        sizes = {"users": len(community.users), "items": len(community.items)}
        if sizes["users"] > self.facts["users"] or sizes["items"] > self.facts["items"]:
            new_users, new_items = (
                np.arange(self.facts[name], size, dtype=np.int32) for name, size in sizes.items()
            )
            for names, count in self._sizes():
                for name in names:
                    self.arrays[name] = with_room(self.arrays[name], count)
            self.facts = self.facts | sizes
            self.seed_rows(new_users, new_items)
            users = distinct(users, new_users)
        raters = self.arrays["settled_raters"]
        unrated = items[raters[items] == 0]
        stale = drifted(community.raters, raters, items)
        self.solve_users(users)
        if len(unrated):
            self.forget_stand_ins(unrated[raters[unrated] > 0])
        if len(stale):
            self.solve_items(stale)
        if self.passes and (turn := next_turn(self.arrays["rotation"], self.passes)):
            people = in_turn(turn, sizes["users"], self.arrays["settled_links"])
            things = in_turn(turn, sizes["items"], raters)
            self.revisit(people, things)
            users, stale = distinct(users, people), distinct(stale, things)
        self.solved_items = distinct(stale, new_items) if len(new_items) else stale
        self.reindex(users, self.solved_items)

    def due(self, users: Array, *links: Rows) -> Array:
        """Which of these users to solve again now, by the number of their `links`."""
        users, gained = due(links, self.arrays["settled_links"], users)
        self.arrays["rotation"][2] += gained
        return users

    def seed_rows(self, users: Array, items: Array) -> None:
        """Give new rows the values of a row with no data, where those are not zeros."""

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        share = self.borrowed if self.community.likeness.detailed else 1.0
        borrow(self.arrays["traits"], items, stand_ins, executor, share)
        self.reindex(NO_ROWS, items)

    def reindex(self, users: Array, items: Array) -> None:
        """Tell the indexes that have been built so far about these new or changed rows."""
        built = vars(self)
        if "norm_index" in built and len(items):
            self.norm_index.refresh(self.arrays["traits"], len(self.community.items), items)
        if "_item_cosines" in built and len(items):
            self._item_cosines.refresh(self.arrays[self.likeness], items, self.item_support(items))
        if "_user_cosines" in built and len(users):
            self._user_cosines.refresh(self.arrays[self.people[1]], users, self.user_support(users))

    def _sizes(self) -> list[tuple[tuple[str, ...], int]]:
        return [
            (self.user_arrays, len(self.community.users)),
            (self.item_arrays, len(self.community.items)),
        ]

    def fitted(self) -> Fitted:
        used = {name: self.arrays[name][:count] for names, count in self._sizes() for name in names}
        return Fitted(self.arrays | used, self.facts)


def fitted_factors(arrays: dict[str, Array], ratings: Csr, **facts: object) -> Fitted:
    """A factor model's arrays, with the bookkeeping that `FactorScorer` needs."""
    users, items = ratings.shape
    settled = {"settled_raters": ratings.column_counts().astype(np.int32)}
    return Fitted(arrays | settled, facts | {"users": users, "items": items})


def borrow(
    table: Array, items: Array, stand_ins: Csr, executor: Executor, share: float = 1.0
) -> None:
    """Set each item's row to a share of the weighted mean of its stand-ins' rows."""
    links, ranges = stand_ins.arrays, cut(stand_ins.indptr)
    executor.map(lambda rows: _borrow(*rows, table, items, links, share), ranges)


@kernel
def _borrow(
    lo: int, hi: int, table: Array, items: Array, stand_ins: CsrArrays, share: float
) -> None:
    indptr, others, weights = stand_ins
    width = table.shape[1]
    sums = np.zeros(width, np.float32)
    whole_vectors = width // LANES * LANES  # Only float32 rows may be ragged.
    for place in range(lo, hi):
        whole, item = np.float32(0), items[place]
        for entry in range(indptr[place], indptr[place + 1]):
            prefetch_row(table, others[min(entry + 8, len(others) - 1)] * width)
            whole += weights[entry]
            add_scaled(sums, 0, table, others[entry] * width, whole_vectors, weights[entry])
            for k in range(whole_vectors, width):
                sums[k] += weights[entry] * table[others[entry], k]
        if whole > 0:
            whole /= np.float32(share)
            for k in range(0, whole_vectors, LANES):
                store(table, item * width + k, load(sums, k) / whole)
            for k in range(whole_vectors, width):
                table[item, k] = sums[k] / whole
            sums[:] = 0


def renumbered(part: Csr) -> tuple[Csr, Array]:
    """The same rows with the columns in use numbered from 0, and those columns' numbers."""
    columns = distinct(part.indices)
    indices = np.searchsorted(columns, part.indices).astype(np.int32)
    return Csr(part.indptr, indices, part.values, len(columns)), columns


def extract(links: Rows, rows: Array) -> tuple[Csr, Array]:
    return renumbered(links.take(rows, 0))


def single_row(values: Array, columns: Array | None = None) -> Csr:
    """A matrix of one row, whose columns count from 0 unless they are given."""
    count = len(values)
    indices = np.arange(count, dtype=np.int32) if columns is None else columns
    return Csr(np.array([0, count]), indices, values.astype(np.float32), count)
