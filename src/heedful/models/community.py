"""Who did what and who follows whom, as it stands now."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.executor import Executor
from heedful.compute.rows import Rows, places_of
from heedful.data.catalogue import Catalogue
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.data.events.fold import fold_onto, refold
from heedful.data.events.history import NO_EVENTS, Events, History, Order
from heedful.data.events.live_history import LiveHistory
from heedful.data.events.rule import ABSENT
from heedful.models.content.likeness import Likeness

GUEST = -1


class Query(NamedTuple):
    """One person, as a model sees them: their row or `GUEST`, what they did, whom they follow.

    `items` and `follows` are int32 and rising. `values` is float32: each item's fold of `history`,
    which is oldest first, and empty for a user if the community keeps none. `at` is the moment
    that the list is for, in microseconds, or None for the community's present.
    """

    row: int
    items: Array
    values: Array
    follows: Array
    history: Events = NO_EVENTS
    at: int | None = None


class Community:
    """The live ratings and follows in both directions, the histories, and the catalogue.

    Edits never reach the `Dataset`. It has no lock of its own: the recommender lets in one writer
    or many readers. To add a user or an item, add its id to `users` or `items`, then call `grow`.
    """

    def __init__(self, data: Dataset, threads: int = 1, clock: Clock | None = None) -> None:
        self.users, self.items = data.users.copy(), data.items.copy()
        self.feedback, self._threads = data.feedback, threads
        self.ratings, self.follows = Rows(data.ratings), Rows(data.follows)
        self.catalogue = data.catalogue.copy() if data.catalogue else Catalogue(len(self.items))
        self.likeness = Likeness(self)
        history = data.actions
        self.history = None if history is None else LiveHistory(history)
        self.order: Order = "none" if history is None else history.order
        dated = history is not None and history.order == "time"
        self.clock = clock or (Clock.of(history.events.times) if history and dated else Clock())

    @cached_property
    def raters(self) -> Rows:
        """Items by users."""
        return Rows(self.ratings.matrix(len(self.items)).transposed(Executor(self._threads)))

    @cached_property
    def followers(self) -> Rows:
        return Rows(self.follows.matrix(len(self.users)).transposed(Executor(self._threads)))

    def query(self, user: int, at: int | None = None) -> Query:
        history = NO_EVENTS if self.history is None else self.history.row(user)
        return Query(user, *self.ratings.row(user), self.follows.row(user)[0], history, at)

    def grow(self) -> None:
        for rows in (self.ratings, self.follows, self.followers, self.history):
            if rows is not None:
                rows.grow(len(self.users))
        self.raters.grow(len(self.items))
        self.catalogue.grow(len(self.items))

    def prepare(self) -> None:
        """Build both directions' rows, with arrays that can grow, ahead of the first edit."""
        none = np.empty(0, np.int32)
        self.rate(none, none, none)
        self.follow(none, none)
        if self.history is not None:
            self.history.add(none, NO_EVENTS)

    def values(self, users: Array, items: Array) -> Array:
        """Each int32 pair's rating, or `ABSENT`."""
        places = _places(self.ratings, users, items)
        values = np.full(len(places), ABSENT, np.float32)
        values[places >= 0] = self.ratings.values[places[places >= 0]]
        return values

    def holds(self, users: Array, items: Array) -> Array:
        return _places(self.ratings, users, items) >= 0

    def follows_already(self, users: Array, targets: Array) -> Array:
        return _places(self.follows, users, targets) >= 0

    def keep_history(self) -> None:
        """From now on, so that kinds are kept. Each rating so far becomes one plain action."""
        if self.history is None:
            held = self.ratings.matrix(len(self.items))
            events = Events.zeros(held.nnz)._replace(items=held.indices, values=held.values)
            self.history = LiveHistory(History(held.indptr, events, "none"))

    def add(self, users: Array, events: Events) -> None:
        """Take in actions, in order of arrival. None of them is a retraction."""
        if self.history is None:
            values = fold_onto(self.ratings, users, events, self.feedback)
        else:
            self.history.add(users, events)
            values = refold(self.history, users, events.items, self.feedback)[0]
        self.rate(users, events.items, values)

    def withdraw(self, users: Array, items: Array, until: Array | None = None) -> None:
        """Take back int32 pairs' actions: all of them, or those up to a time for each."""
        values = np.full(len(users), ABSENT, np.float32)
        if self.history is not None:
            last = np.full(len(users), np.iinfo(np.int64).max) if until is None else until
            self.history.remove(users, items, last)
            values = refold(self.history, users, items, self.feedback)[0]
        gone = values == ABSENT
        self.raters.remove(items[gone], users[gone])
        self.ratings.remove(users[gone], items[gone])
        self.rate(users[~gone], items[~gone], values[~gone])

    def rate(self, users: Array, items: Array, values: Array) -> None:
        """Set entries of the ratings to these folded values, in the order given."""
        self.raters.put(items, users, values)
        self.ratings.put(users, items, values)

    def follow(self, users: Array, targets: Array) -> None:
        self.followers.put(targets, users, np.ones(len(users)))
        self.follows.put(users, targets, np.ones(len(users)))

    def unfollow(self, users: Array, targets: Array) -> None:
        self.followers.remove(targets, users)
        self.follows.remove(users, targets)

    def isolate(self, user: int) -> Array:
        """End a user's follows in both directions. Returns the users affected."""
        followed, followers = self.follows.row(user)[0].copy(), self.followers.row(user)[0].copy()
        self.unfollow(np.full(len(followed), user), followed)
        self.unfollow(followers, np.full(len(followers), user))
        return distinct(np.array([user]), followed, followers)


def _places(rows: Rows, first: Array, second: Array) -> Array:
    return places_of(rows.spans[:, 0], rows.spans[:, 1], rows.indices, first, second)
