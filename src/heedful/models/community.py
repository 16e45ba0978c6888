"""Who rated what and who follows whom, as it stands now."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.executor import Executor
from heedful.compute.rows import Rows
from heedful.data.dataset import Dataset

GUEST = -1


@dataclass(frozen=True, eq=False, slots=True)
class Query:
    """One person, as a model sees them: their row or `GUEST`, their history, whom they follow.

    `items` and `follows` are int32 and rising; `values` is float32, on the ratings' own scale.
    """

    row: int
    items: Array
    values: Array
    follows: Array


class Community:
    """The live ratings and follows, in both directions. Edits never reach the `Dataset`.

    It has no lock of its own: the recommender lets in one writer or many readers. To add a user
    or an item, add its id to `users` or `items`, then call `grow`.
    """

    def __init__(self, data: Dataset, threads: int = 1) -> None:
        self.users, self.items = data.users.copy(), data.items.copy()
        self.feedback, self._threads = data.feedback, threads
        self.ratings, self.follows = Rows(data.ratings), Rows(data.follows)

    @cached_property
    def raters(self) -> Rows:
        """Items by users."""
        return Rows(self.ratings.matrix(len(self.items)).transposed(Executor(self._threads)))

    @cached_property
    def followers(self) -> Rows:
        return Rows(self.follows.matrix(len(self.users)).transposed(Executor(self._threads)))

    def query(self, user: int) -> Query:
        return Query(user, *self.ratings.row(user), self.follows.row(user)[0])

    def grow(self) -> None:
        for rows in (self.ratings, self.follows, self.followers):
            rows.grow(len(self.users))
        self.raters.grow(len(self.items))

    def rate(self, users: Array, items: Array, values: Array) -> None:
        """Set ratings to these values. The caller has already added up repeated counts."""
        self.raters.put(items, users, values)
        self.ratings.put(users, items, values)

    def follow(self, users: Array, targets: Array) -> None:
        self.followers.put(targets, users, np.ones(len(users)))
        self.follows.put(users, targets, np.ones(len(users)))

    def unfollow(self, users: Array, targets: Array) -> None:
        self.followers.remove(targets, users)
        self.follows.remove(users, targets)

    def erase(self, user: int) -> tuple[Array, Array]:
        """Remove a user's ratings and follows, both ways. Returns the users and items affected."""
        items = self.ratings.row(user)[0].copy()
        followed, followers = self.follows.row(user)[0].copy(), self.followers.row(user)[0].copy()
        self.raters.remove(items, np.full(len(items), user))
        self.ratings.remove(np.full(len(items), user), items)
        self.unfollow(np.full(len(followed), user), followed)
        self.unfollow(followers, np.full(len(followers), user))
        return distinct(np.array([user]), followed, followers), items
