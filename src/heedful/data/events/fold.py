"""From actions to ratings: the one rule for what a pair's rows come to.

Stars: the latest with a value stands. Counts add up, each weighed by its kind, and never fall below
0. A kind that repels leaves the pair at 0, which is seen and not liked.

A table's entries are dealt into buckets of neighbouring rows, small enough to sort in the cache. A
key holds an entry's row within its bucket, its column, and its place, which keeps repeats in order.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays, Rows, pair_keys
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr, find
from heedful.data.events.history import Events, History, Order
from heedful.data.events.kinds import RATING, SUBTRACT
from heedful.data.events.live_history import LiveHistory
from heedful.data.feedback import NO_VALUE, Feedback

ABSENT = -2.0
"""The value of a pair that has no actions."""

_BUCKET_ENTRIES = 2**15
_NO_KINDS = np.empty(0, np.uint8)
_NO_TIMES = np.empty(0, np.int64)


class Axis(NamedTuple):
    """Entry e lies at `translation[codes[e]]`, which is below `size`."""

    codes: Array
    translation: Array
    size: int


class Folded(NamedTuple):
    """The ratings, the time of the action that decided each, and the actions."""

    ratings: Csr
    times: Array | None
    history: History | None


def fold(
    rows: Axis,
    columns: Axis,
    values: Array,
    feedback: Feedback,
    times: Array | None = None,
    kinds: Array | None = None,
    steps: Array | None = None,
) -> Folded:
    """Fold rows that are in order of arrival. Only times, steps or kinds give them a history."""
    if times is None and steps is None and kinds is None:
        matrix, _ = _merge(rows, columns, effects(feedback, None, values), None, feedback.adds)
        return Folded(matrix, None, None)
    order: Order = "time" if times is not None else "none" if steps is None else "step"
    moments = times if times is not None else steps
    events = Events(
        columns.translation[columns.codes],
        np.zeros(len(values), np.uint8) if kinds is None else kinds,
        values,
        np.zeros(len(values), np.int64) if moments is None else moments,
    )
    history = History.of(rows.translation[rows.codes], events, rows.size, order)
    del events
    return fold_history(history, columns.size, feedback)


def fold_history(history: History, width: int, feedback: Feedback) -> Folded:
    items, kinds, values, times = history.events
    height = len(history.indptr) - 1
    rows = Axis(history.entry_rows(), np.arange(height, dtype=np.int32), height)
    columns = Axis(items, np.arange(width, dtype=np.int32), width)
    dates = times if history.order == "time" else None
    changes = effects(feedback, kinds, values)
    return Folded(*_merge(rows, columns, changes, dates, feedback.adds), history)


def fold_onto(ratings: Rows, users: Array, events: Events, feedback: Feedback) -> Array:
    """Each action's pair's value once the actions up to it are folded onto `ratings`."""
    changes = effects(feedback, events.kinds, events.values)
    order = np.argsort(pair_keys(users, events.items), kind="stable")
    return _fold_onto(ratings.arrays, users, events.items, changes, order, feedback.adds)


def refold(history: LiveHistory, users: Array, items: Array, feedback: Feedback) -> Array:
    """Each pair's value from its whole history, or `ABSENT` if it has none."""
    return _refold(history.spans, history.events, users, items, _rule(feedback))


def effects(feedback: Feedback, kinds: Array | None, values: Array) -> Array:
    """What each action does to its pair: the stars that it sets or the count that it adds.

    NaN changes nothing, and −∞ takes a count back to 0.
    """
    codes = _NO_KINDS if kinds is None else _usual(kinds, np.uint8)
    return _effects(codes, _usual(values, np.float32), _rule(feedback))


Rule = tuple[bool, Array, Array, float]


def _rule(feedback: Feedback) -> Rule:
    return feedback.adds, feedback.events.worths, feedback.events.approving, float(feedback.scale)


@inline
def _effect(kind: int, value: float, rule: Rule) -> float:
    adds, worths, approving, scale = rule
    if worths[kind] < 0:
        return (-max(value, 0) if kind == SUBTRACT else -np.inf) if adds else 0.0
    if value >= 0:
        return value * worths[kind] if adds else value
    if adds:
        return np.nan if kind == RATING else worths[kind]
    return scale if approving[kind] else np.nan


@inline
def _step(held: float, effect: float, adds: bool) -> float:
    if np.isnan(effect):
        return max(held, NO_VALUE)
    return max(max(held, 0.0) + effect, 0.0) if adds else effect


@kernel
def _effects(kinds: Array, values: Array, rule: Rule) -> Array:
    changes = np.empty_like(values)
    for row, value in enumerate(values):
        changes[row] = _effect(kinds[row] if len(kinds) else RATING, value, rule)
    return changes


@kernel
def _fold_onto(
    ratings: RowArrays, users: Array, items: Array, changes: Array, order: Array, adds: bool
) -> Array:
    spans, indices, held = ratings
    values, value, before = np.empty(len(users), np.float32), ABSENT, -1
    for row in order:
        user, item = users[row], items[row]
        if before < 0 or users[before] != user or items[before] != item:
            place = find(indices, spans[user, 0], spans[user, 1], item)
            value = held[place] if place < spans[user, 1] and indices[place] == item else ABSENT
        values[row] = value = _step(value, changes[row], adds)
        before = row
    return values


@kernel
def _refold(spans: Array, held: Events, users: Array, items: Array, rule: Rule) -> Array:
    values = np.empty(len(users), np.float32)
    for pair, user in enumerate(users):
        value = ABSENT
        for at in range(spans[user, 0], spans[user, 1]):
            if held.items[at] == items[pair]:
                change = np.float32(_effect(held.kinds[at], held.values[at], rule))
                value = _step(value, change, rule[0])  # type: ignore[arg-type]
        values[pair] = value
    return values


def _merge(
    rows: Axis, columns: Axis, values: Array, times: Array | None, adding: bool
) -> tuple[Csr, Array | None]:
    """The matrix and its entries' times, from effects that are in order within each pair."""
    count = len(values)
    executor = Executor(None if count > 4 * _BUCKET_ENTRIES else 1)
    place_bits, column_bits = count.bit_length(), columns.size.bit_length()
    wanted_bits = (rows.size * _BUCKET_ENTRIES // max(count, 1)).bit_length()
    row_bits = min(wanted_bits, rows.size.bit_length(), 63 - place_bits - column_bits)
    bits = (row_bits, column_bits, place_bits)
    buckets = (rows.size >> row_bits) + 1

    stretches = list(pairwise(np.linspace(0, count, executor.threads + 1).astype(int).tolist()))
    row_codes, column_codes = _usual(rows.codes, np.int32), _usual(columns.codes, np.int32)
    sizes = np.array(
        executor.map(
            lambda at: _bucket_sizes(row_codes[slice(*at)], rows.translation, row_bits, buckets),
            stretches,
        )
    )
    bounds = np.concatenate(([0], np.cumsum(sizes.sum(axis=0))))
    cursors = bounds[:-1] + np.cumsum(sizes, axis=0) - sizes
    given = (_usual(values, np.float32), _NO_TIMES if times is None else _usual(times, np.int64))
    keys, held = np.empty(count, np.int64), (np.empty_like(given[0]), np.empty_like(given[1]))
    axes = (row_codes, rows.translation, column_codes, columns.translation)
    executor.map(
        lambda at: _deal(*stretches[at], *axes, *given, bits, cursors[at].copy(), keys, *held),
        range(len(stretches)),
    )

    indptr, indices = np.zeros(rows.size + 1, np.int64), np.empty(count, np.int32)

    def settle(bucket: int) -> int:
        start, end = bounds[bucket : bucket + 2].tolist()
        own = keys[start:end]
        if (own[1:] < own[:-1]).any():
            own.sort()
        dealt = (held[0][start:end].copy(), held[1][start:end].copy())
        degrees = indptr[1 + (bucket << row_bits) :]
        return _collapse(own, *dealt, start, bits, adding, degrees, indices, *held)

    kept = executor.map(settle, range(buckets))
    np.cumsum(indptr, out=indptr)
    keys = _NO_TIMES  # Let the keys go before the copies below.
    arrays = [indices, *held]
    if indptr[-1] < count:
        spans = [slice(start, start + size) for start, size in zip(bounds, kept, strict=False)]
        arrays = [np.concatenate([array[span] for span in spans]) for array in arrays]
    return Csr(indptr, arrays[0], arrays[1], columns.size), None if times is None else arrays[2]


def _usual(array: Array, dtype: type) -> Array:
    """The one form of array that the kernels are compiled for."""
    return np.require(array, dtype, ["C", "W"])


@kernel
def _bucket_sizes(codes: Array, translation: Array, row_bits: int, buckets: int) -> Array:
    sizes = np.zeros(buckets, np.int64)
    for code in codes:
        sizes[np.uint32(translation[np.uint32(code)] >> row_bits)] += 1
    return sizes


@kernel
def _deal(
    start: int,
    end: int,
    row_codes: Array,
    row_of: Array,
    column_codes: Array,
    column_of: Array,
    values: Array,
    times: Array,
    bits: tuple[int, int, int],
    cursors: Array,
    keys: Array,
    dealt_values: Array,
    dealt_times: Array,
) -> None:
    row_bits, column_bits, place_bits = bits
    for entry in range(np.uint64(start), np.uint64(end)):
        row = np.int64(row_of[np.uint32(row_codes[entry])])
        bucket = np.uint64(row >> row_bits)
        place = cursors[bucket]
        cursors[bucket] = place + 1
        pair = (row & ((1 << row_bits) - 1)) << column_bits | column_of[
            np.uint32(column_codes[entry])
        ]
        prefetch(keys, place + 16)
        prefetch(dealt_values, place + 32)
        keys[np.uint64(place)] = pair << place_bits | place
        dealt_values[np.uint64(place)] = values[entry]
        if len(times):
            prefetch(dealt_times, place + 16)
            dealt_times[np.uint64(place)] = times[entry]


@kernel
def _collapse(
    keys: Array,
    dealt_values: Array,
    dealt_times: Array,
    start: int,
    bits: tuple[int, int, int],
    adding: bool,
    degrees: Array,
    indices: Array,
    values: Array,
    times: Array,
) -> int:
    """Write a sorted bucket's distinct pairs from `start` on, and return how many there are."""
    _, column_bits, place_bits = bits
    timed, previous, kept, total = len(times) > 0, -1, 0, 0.0
    for key in keys:
        pair, place = key >> place_bits, np.uint64((key & ((1 << place_bits) - 1)) - start)
        value = dealt_values[place]
        fresh = pair != previous
        kept += fresh
        out = np.uint64(start + kept - 1)
        if fresh:
            previous, total = pair, ABSENT
            indices[out] = pair & ((1 << column_bits) - 1)
            degrees[np.uint64(pair >> column_bits)] += 1
        if timed and (adding or total < 0 or not np.isnan(value)):
            times[out] = dealt_times[place]
        values[out] = total = _step(total, value, adding)
    return kept
