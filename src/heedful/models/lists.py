"""The two ways of asking for lists, over one routine that each model supplies."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.executor import Executor
from heedful.models.base import NO_ROWS, Ranked, Scorer
from heedful.models.community import Query

ALLOW_ALL = np.empty(0, np.bool_)
FIRST = np.zeros(1, np.int32)
"""The row of the only person, where a kernel for many people serves one."""

_USERS_A_JOB = 256


def blank_lists(people: int, n: int) -> Ranked:
    return np.full((people, n), -1, np.int32), np.zeros((people, n), np.float32)


def only_list(best: Array, scores: Array) -> Ranked:
    """The first list, without its vacant places."""
    count = best.shape[1] if best.size == 0 or best[0, -1] >= 0 else int(np.argmax(best[0] < 0))
    return best[0, :count], scores[0, :count]


def whole_span(indices: Array) -> Array:
    """The spans of a matrix whose one row is `indices`."""
    return np.array([[0, len(indices), len(indices)]])


class ListScorer(Scorer):
    """A scorer whose kernel fills preallocated lists. An empty `allowed` reaches it as "all"."""

    @abstractmethod
    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        """Fill one list of shape (1, n), leaving out the rising `skipped`."""

    @abstractmethod
    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        """Fill a blank list for each known user, leaving out their own items."""

    def top(
        self, query: Query, n: int, allowed: Array | None = None, exclude: Array = NO_ROWS
    ) -> Ranked:
        return self.one_list(self.fill_one, query, n, allowed, exclude)

    def one_list(
        self,
        fill: Callable[..., None],
        query: Query,
        n: int,
        allowed: Array | None = None,
        exclude: Array = NO_ROWS,
    ) -> Ranked:
        """`top`, through a function like `fill_one`."""
        best, scores = blank_lists(1, min(n, len(self.community.items)))
        if best.size:
            skipped = distinct(query.items, exclude) if len(exclude) else query.items
            fill(query, skipped, ALLOW_ALL if allowed is None else allowed, best, scores)
        return only_list(best, scores)

    def top_for(
        self, users: Array, n: int, executor: Executor, allowed: Array | None = None
    ) -> Ranked:
        users = np.ascontiguousarray(users, np.int32)
        best, scores = blank_lists(len(users), n)
        mask = ALLOW_ALL if allowed is None else allowed

        def fill(part: slice) -> None:
            self.fill_many(users[part], mask, best[part], scores[part])

        if best.size:
            if len(users) > _USERS_A_JOB:
                # A first list builds the indexes, which each thread would otherwise build.
                self.fill_many(users[:1], mask, *blank_lists(1, n))
            executor.in_blocks(fill, len(users), _USERS_A_JOB)
        return best, scores
