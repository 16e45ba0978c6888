"""Judging one model's lists against one split's test ratings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from heedful import metrics
from heedful.compute.arrays import Array
from heedful.compute.executor import SERIAL, Executor, Progress, serial_blas
from heedful.compute.rows import contains
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr
from heedful.data.splits import Split
from heedful.ranking.ranker import rank
from heedful.ranking.request import Request
from heedful.state.state import POPULAR, State

WHOLE_NDCG = "NDCG"
HEAD = 0.01
"""The share of the items that count as bestsellers."""

_BLOCK_SCORES = 4_000_000


@runtime_checkable
class RatingPredictor(Protocol):
    """A scorer that also predicts stars, and so gets an MAE and an RMSE."""

    def predict(self, users: Array, items: Array) -> Array: ...


@dataclass(frozen=True)
class Depth:
    """The list lengths to judge, and how many users get the whole-ranking NDCG (None: all).

    With `repeats`, seen items compete, and count when they come again.
    """

    ks: tuple[int, ...] = (20,)
    ndcg_users: int | None = 0
    seed: int = 0
    repeats: bool = False


class Judge:
    """Scores lists for `users`: those with a relevant test item, in rising order."""

    def __init__(self, split: Split, depth: Depth) -> None:
        self.split, self.depth = split, depth
        self.relevant = split.relevant(depth.repeats)
        self.users = np.flatnonzero(self.relevant.degrees).astype(np.int32)
        self.seen = self._to_test_shape(split.train.ratings)
        self.activity = self.seen.degrees[self.users]
        if depth.repeats:
            self.seen = self.seen.without_entries()
        self.progress: Progress = SERIAL.progress
        self.length = min(max(depth.ks), self.seen.columns)

    @cached_property
    def popularity(self) -> Array:
        return self.split.train.ratings.column_counts().astype(np.float32)

    def lists(self, state: State) -> Array:
        """The lists as they would be served. A user who is new in the test table is a stranger."""
        texts = state.users.texts
        people = [texts[user] if user < len(texts) else None for user in self.users.tolist()]
        best, scores, *_ = rank(state, people, Request(self.length, repeats=self.depth.repeats))
        metrics.require_finite(scores[best >= 0])
        return np.pad(best, ((0, 0), (0, self.length - best.shape[1])), constant_values=-1)

    def outside_lists(self, users: Array, items: Array) -> Array:
        """Lists from rows in order of user, then rank. Seen items are dropped before the cut."""
        keep = np.isin(users, self.users) & ~contains(self.seen, users, items)
        users, items = users[keep], items[keep]
        places = np.arange(len(users)) - np.searchsorted(users, users)
        lists = np.full((len(self.users), max(self.depth.ks)), -1, np.int32)
        cut = places < lists.shape[1]
        lists[np.searchsorted(self.users, users[cut]), places[cut]] = items[cut]
        return lists

    def at_k(self, lists: Array) -> dict[str, Array]:
        found = (metrics.at_k(lists, self.users, self.relevant, k) for k in self.depth.ks)
        return {name: values for part in found for name, values in part.items()}

    def whole_ndcg(self, state: State, executor: Executor) -> Array:
        """NaN for the users outside the sample, which is the same for every model."""
        follows = self._to_test_shape(self.split.train.follows).degrees[self.users]
        strangers, scorer = state.basis(self.activity, follows) == POPULAR, state.scorer
        popular = state.popular.score_block(self.users[:1])
        sampled = np.zeros(len(self.users), bool)
        order = np.random.default_rng(self.depth.seed).permutation(len(self.users))
        sampled[order[: self.depth.ndcg_users]] = True
        values = np.full(len(self.users), np.nan)
        size = max(1, _BLOCK_SCORES // len(self.popularity))
        groups = np.flatnonzero(sampled & ~strangers), np.flatnonzero(sampled & strangers)
        blocks = [group[lo : lo + size] for group in groups for lo in range(0, len(group), size)]

        def count(block: Array) -> None:
            users = self.users[block]
            scores = popular if strangers[block[0]] else scorer.score_block(users)
            values[block] = metrics.whole_ndcg(scores, users, self.relevant, self.seen)

        with serial_blas():
            executor.map(count, blocks)
        return values

    def spread(self, lists: Array) -> dict[str, float]:
        """How much of the catalogue the lists reach, and how they lean towards bestsellers."""
        return self._spread(lists[:, : self.depth.ks[0]].ravel())

    def spread_of_likes(self) -> dict[str, float]:
        """The same for the relevant items themselves: what a list without bias would match."""
        return self._spread(self.relevant.indices)

    def rating_errors(self, predictor: RatingPredictor) -> dict[str, float]:
        """Over every test rating that has a value, liked or not."""
        train, test = self.split.train, self.split.test
        test = test.select(test.values >= 0)
        if train.feedback.kind != "stars" or not test.nnz:
            return {}
        users, items = test.entry_rows(), test.indices
        users = np.where(users < len(train.users), users, -1)
        items = np.where(items < len(train.items), items, -1)
        errors = predictor.predict(users, items).astype(np.float64) - test.values
        metrics.require_finite(errors)
        return {"MAE": float(np.abs(errors).mean()), "RMSE": float(np.sqrt((errors**2).mean()))}

    def _spread(self, items: Array) -> dict[str, float]:
        counts = np.bincount(items[items >= 0], minlength=self.seen.columns)
        places, counts = max(int(counts.sum()), 1), counts[: len(self.popularity)]
        return {
            "coverage": float((counts > 0).mean()),
            "bestseller share": float(counts[self._bestsellers].sum() / places),
            "mean popularity": float(counts @ self.popularity.astype(np.float64) / places),
        }

    @cached_property
    def _bestsellers(self) -> Array:
        return self._most_popular(int(np.ceil(HEAD * len(self.popularity))))

    def _most_popular(self, n: int) -> Array:
        items = np.arange(len(self.popularity), dtype=np.int32)
        return best_of(items, self.popularity, self.split.train.items.ties, n)[0]

    def _to_test_shape(self, matrix: Csr) -> Csr:
        users, items = self.split.test.shape
        indptr = np.pad(matrix.indptr, (0, users - matrix.shape[0]), "edge")
        return Csr(indptr, matrix.indices, matrix.values, items)
