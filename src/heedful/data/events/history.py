"""Each person's actions, oldest first."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import contains, pair_keys
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr
from heedful.data.events.kinds import RETRACT
from heedful.data.events.merging import bucket_bounds, usual
from heedful.data.tables.numbering import count_codes

NEVER = np.iinfo(np.int64).min

Order = Literal["time", "step", "none"]
"""What a history's `times` hold: microseconds since 1970, each person's own steps, or zeros."""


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
        users, executor = usual(users, np.int32), Executor(None if len(users) > 2**17 else 1)
        given = Events(*(usual(a, b.dtype.type) for a, b in zip(events, NO_EVENTS, strict=True)))
        stretches = list(pairwise(np.linspace(0, len(users), executor.threads + 1, dtype=int)))
        sizes = np.array(executor.map(lambda at: count_codes(users[slice(*at)], count), stretches))
        before = np.pad(np.cumsum(sizes, axis=1), ((0, 0), (1, 0)))
        indptr = before.sum(axis=0)
        # Rows are dealt into buckets of neighbouring users, each small enough to sort in the cache.
        bounds = bucket_bounds(indptr)
        bucket_of = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        held = np.diff(before[:, bounds])
        cursors = indptr[bounds[:-1]] + np.cumsum(held, axis=0) - held
        dealt, owners = Events(*map(np.empty_like, given)), np.empty_like(users)
        executor.map(
            lambda n: _deal(
                *stretches[n], users, given, bucket_of, cursors[n].copy(), dealt, owners
            ),
            range(len(stretches)),
        )
        spans = [slice(*at) for at in pairwise(indptr[bounds].tolist()) if at[1] > at[0] + 1]
        executor.map(lambda span: _sort(owners[span], dealt.take(span)), spans)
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
def _deal(
    start: int,
    end: int,
    users: Array,
    events: Events,
    bucket_of: Array,
    cursors: Array,
    dealt: Events,
    owners: Array,
) -> None:
    for row in range(np.uint64(start), np.uint64(end)):
        bucket = np.uint32(bucket_of[np.uint32(users[row])])
        to = cursors[bucket]
        cursors[bucket] = to + 1
        prefetch(dealt.times, to + 16)
        prefetch(dealt.items, to + 32)
        prefetch(dealt.values, to + 32)
        prefetch(dealt.kinds, to + 64)
        prefetch(owners, to + 32)
        copy_event(events, row, dealt, np.uint64(to))  # type: ignore[arg-type]
        owners[np.uint64(to)] = users[row]


def _sort(owners: Array, events: Events) -> None:
    """Put a bucket in order of user, time and arrival, by one key that holds all three."""
    rows, times = (owners - owners.min()).astype(np.uint64), events.times
    place_bits, row_bits = len(rows).bit_length(), int(rows.max()).bit_length()
    keys = (times - times.min()).view(np.uint64)
    keys >>= max(int(keys.max()).bit_length() + place_bits + row_bits - 63, 0)
    keys <<= place_bits
    keys |= np.arange(len(rows), dtype=np.uint64)
    keys |= rows << 63 - row_bits
    keys.sort()
    order = (keys & (1 << place_bits) - 1).view(np.int64)
    keys >>= place_bits
    tied = np.flatnonzero(keys[1:] == keys[:-1])
    if (times[order[tied]] > times[order[tied + 1]]).any():  # The key dropped bits that matter.
        order = np.lexsort((times, rows))
    for column in events:
        column[:] = column.take(order)
