"""Each person's actions, oldest first."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, cut
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import contains, pair_keys
from heedful.compute.sparse import Csr
from heedful.data.events.kinds import RETRACT

NEVER = np.iinfo(np.int64).min

Order = Literal["time", "step", "none"]
"""What a history's `times` hold: microseconds since 1970, each person's own steps, or zeros."""

_RUN = 8


class Events(NamedTuple):
    """Columns of actions: int32 items, uint8 kinds, float32 values as given, and int64 times."""

    items: Array
    kinds: Array
    values: Array
    times: Array

    def take(self, rows: Array | slice) -> Events:
        return Events(self.items[rows], self.kinds[rows], self.values[rows], self.times[rows])

    @classmethod
    def zeros(cls, count: int) -> Events:
        return cls(*(np.zeros(count, kind) for kind in (np.int32, np.uint8, np.float32, np.int64)))


NO_EVENTS = Events.zeros(0)


@dataclass(frozen=True, eq=False)
class History:
    """User u's actions are `indptr[u]:indptr[u + 1]` of `events`, by time and then by arrival.

    A pair may repeat. What was retracted is not here, and neither is the retraction.
    """

    indptr: Array
    events: Events
    order: Order

    @classmethod
    def of(cls, users: Array, events: Events, count: int, order: Order) -> History:
        """From rows in order of arrival, for `count` users."""
        if (events.kinds == RETRACT).any():
            kept = ~retracted(users, events) & (events.kinds != RETRACT)
            users, events = users[kept], events.take(kept)
        indptr = np.zeros(count + 1, np.int64)
        np.cumsum(np.bincount(users, minlength=count), out=indptr[1:])
        dealt = Events(*(np.empty(len(users), column.dtype) for column in NO_EVENTS))
        given = Events(
            *(np.require(a, b.dtype, ["C", "W"]) for a, b in zip(events, dealt, strict=True))
        )
        _deal(np.require(users, np.int32, ["C", "W"]), given, indptr[:-1].copy(), dealt)
        if order != "none":
            Executor().map(lambda rows: _sort_rows(*rows, indptr, dealt), cut(indptr, 200_000))
        return cls(indptr, dealt, order)

    @classmethod
    def of_ratings(cls, ratings: Csr, times: Array, ties: Array) -> History:
        """One action for each pair. Within a moment the items' hashes decide, since ids leak."""
        order = np.argsort(ties[ratings.indices], kind="stable")
        plain = Events(ratings.indices, np.zeros(ratings.nnz, np.uint8), ratings.values, times)
        return cls.of(ratings.entry_rows()[order], plain.take(order), ratings.shape[0], "time")

    def __len__(self) -> int:
        return len(self.events.items)

    def entry_rows(self) -> Array:
        """The user of each action."""
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), np.diff(self.indptr))

    def select(self, keep: Array) -> History:
        """The actions for which the boolean `keep` holds."""
        indptr = np.concatenate(([0], np.cumsum(keep)))[self.indptr]
        return replace(self, indptr=indptr, events=self.events.take(keep))

    def within(self, ratings: Csr) -> History:
        """The actions of the pairs that `ratings` holds."""
        return self.select(contains(ratings, self.entry_rows(), self.events.items))


def retracted(users: Array, events: Events) -> Array:
    """Whether each row, of some in order of arrival, comes before a retraction of its pair."""
    pairs = pair_keys(users, events.items)
    order = np.lexsort((events.times, pairs))
    marks = np.append(np.flatnonzero(events.kinds[order] == RETRACT), len(order))
    following = marks[
        np.searchsorted(marks, np.arange(len(order)), "right").clip(max=len(marks) - 1)
    ]
    undone = np.empty(len(order), np.bool_)
    undone[order] = np.append(pairs[order], -1)[following] == pairs[order]
    return undone


@inline
def copy_event(source: Events, at: int, target: Events, to: int) -> None:
    target.items[to], target.kinds[to] = source.items[at], source.kinds[at]
    target.values[to], target.times[to] = source.values[at], source.times[at]


@kernel
def _deal(users: Array, events: Events, cursors: Array, dealt: Events) -> None:
    for row, user in enumerate(users):
        copy_event(events, row, dealt, cursors[user])
        cursors[user] += 1


@kernel
def _sort_rows(lo: int, hi: int, indptr: Array, events: Events) -> None:
    """A stable merge sort of each row by time, which passes over a row that is in order."""
    items, kinds, values, times = events
    most = 0
    for user in range(lo, hi):
        most = max(most, indptr[user + 1] - indptr[user])
    order, merged = np.empty(most, np.int64), np.empty(most, np.int64)
    spare = Events(
        np.empty(most, items.dtype),
        np.empty(most, kinds.dtype),
        np.empty(most, values.dtype),
        np.empty(most, times.dtype),
    )
    for user in range(lo, hi):
        start, size, rising = indptr[user], indptr[user + 1] - indptr[user], True
        for at in range(start + 1, start + size):
            rising &= times[at - 1] <= times[at]
        if rising:
            continue
        for at in range(size):
            copy_event(events, start + at, spare, at)
            to = at
            while to % _RUN and spare.times[order[to - 1]] > spare.times[at]:
                order[to], to = order[to - 1], to - 1
            order[to] = at
        width = _RUN
        while width < size:
            for first in range(0, size, 2 * width):
                middle, end = min(first + width, size), min(first + 2 * width, size)
                _merge(spare.times, order, first, middle, end, merged)
            order, merged, width = merged, order, 2 * width
        for at in range(size):
            copy_event(spare, order[at], events, start + at)


@inline
def _merge(keys: Array, order: Array, first: int, middle: int, end: int, merged: Array) -> None:
    left, right = first, middle
    for to in range(first, end):
        from_right = left == middle or (right < end and keys[order[right]] < keys[order[left]])
        merged[to] = order[right if from_right else left]
        right, left = right + from_right, left + 1 - from_right
