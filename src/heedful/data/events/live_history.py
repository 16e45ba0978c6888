"""Histories that take new actions, at a cost that does not depend on the size of the site."""

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.data.events.history import Events, History, copy_event


class LiveHistory:
    """User u's actions are `spans[u, 0]:spans[u, 1]` of `events`, oldest first.

    Rows move and grow as those of a `Rows` do. The arrays of the `History` that it starts from are
    shared until the first edit.
    """

    def __init__(self, history: History) -> None:
        indptr = history.indptr
        self.order, self.events, self.count = history.order, history.events, len(indptr) - 1
        self.spans = np.column_stack((indptr[:-1], indptr[1:], indptr[1:]))
        self._used = len(history)
        self._unedited: History | None = history

    def row(self, user: int) -> Events:
        """Views of a user's actions, valid until the next edit."""
        start, end, _ = self.spans[user].tolist()
        return self.events.take(slice(start, end))

    def grow(self, count: int) -> None:
        self.spans, self.count = with_room(self.spans, count), max(self.count, count)

    def add(self, users: Array, events: Events) -> None:
        """Put each action after those of its user that are no later."""
        self._own()
        done = 0
        while done < len(users):
            done, self._used, needed = _add(
                self.spans, self.events, self._used, users, events, done
            )
            if needed > len(self.events.items):
                self._make_room(needed)

    def remove(self, users: Array, items: Array, until: Array) -> None:
        """Delete each pair's actions up to a time, that time included."""
        self._own()
        _remove(self.spans, self.events, users, items, until)

    def frozen(self, users: Array | None = None) -> History:
        """A compact copy of everyone's actions, or of these users', that later edits spare."""
        whole = self._unedited
        if users is None and whole is not None and len(whole.indptr) == self.count + 1:
            return whole
        spans = self.spans[: self.count] if users is None else self.spans[users]
        sizes = spans[:, 1] - spans[:, 0]
        indptr = np.concatenate(([0], np.cumsum(sizes)))
        places = np.arange(indptr[-1]) + np.repeat(spans[:, 0] - indptr[:-1], sizes)
        return History(indptr, self.events.take(places), self.order)

    def _own(self) -> None:
        if self._unedited is not None:
            self._make_room(len(self.events.items) + 1)
            self._unedited = None

    def _make_room(self, size: int) -> None:
        self.events = Events(*(with_room(column, size) for column in self.events))


@kernel
def _add(
    spans: Array, held: Events, used: int, users: Array, events: Events, first: int
) -> tuple[int, int, int]:
    """Returns the actions added, the heap used, and the heap needed before it can go on."""
    for action in range(first, len(users)):
        user = users[action]
        start, end = spans[user, 0], spans[user, 1]
        if end == spans[user, 2]:
            limit = used + (end - start) * 3 // 2 + 4
            if limit > len(held.items):
                return action, used, limit
            for at in range(start, end):
                copy_event(held, at, held, used + at - start)
            start, end = used, used + end - start
            spans[user, 0], spans[user, 2], used = start, limit, limit
        spans[user, 1] = end + 1
        while end > start and held.times[end - 1] > events.times[action]:
            copy_event(held, end - 1, held, end)
            end -= 1
        copy_event(events, action, held, end)
    return len(users), used, used


@kernel
def _remove(spans: Array, held: Events, users: Array, items: Array, until: Array) -> None:
    for pair, user in enumerate(users):
        kept = spans[user, 0]
        for at in range(spans[user, 0], spans[user, 1]):
            copy_event(held, at, held, kept)
            kept += held.items[at] != items[pair] or held.times[at] > until[pair]
        spans[user, 1] = kept
