"""From rows in any order, with repeats, to a sparse matrix.

Entries are dealt into buckets of neighbouring rows, small enough to sort in the cache. A sort key
holds an entry's row within its bucket, its column, and its place, which keeps repeats in order.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr
from heedful.data.events.rule import ABSENT, decides, step

_BUCKET_ENTRIES = 2**15
_NO_TIMES = np.empty(0, np.int64)


class Axis(NamedTuple):
    """Entry e lies at `translation[codes[e]]`, which is below `size`."""

    codes: Array
    translation: Array
    size: int


def merge(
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
    row_codes, column_codes = usual(rows.codes, np.int32), usual(columns.codes, np.int32)
    sizes = np.array(
        executor.map(
            lambda at: _bucket_sizes(row_codes[slice(*at)], rows.translation, row_bits, buckets),
            stretches,
        )
    )
    bounds = np.concatenate(([0], np.cumsum(sizes.sum(axis=0))))
    cursors = bounds[:-1] + np.cumsum(sizes, axis=0) - sizes
    given = (usual(values, np.float32), _NO_TIMES if times is None else usual(times, np.int64))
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
    return _packed(indptr, [indices, *held], bounds, kept, columns.size, times is not None)


def bucket_bounds(indptr: Array) -> Array:
    """The first row of each run of rows that is small enough to sort in the cache, and the end."""
    firsts = np.searchsorted(indptr, np.arange(0, indptr[-1], _BUCKET_ENTRIES))
    return np.unique(np.concatenate((firsts, np.arange(0, len(indptr), 2**16), [len(indptr) - 1])))


def merge_rows(
    starts: Array,
    columns: Array,
    width: int,
    effects: Callable[[slice], Array],
    times: Array | None,
    adding: bool,
) -> tuple[Csr, Array | None]:
    """`merge` for entries that are in rows already. `effects` gives those of a span of entries."""
    count, firsts = len(columns), bucket_bounds(starts).tolist()
    stamps = _NO_TIMES if times is None else usual(times, np.int64)
    indptr = np.zeros_like(starts)
    arrays = [np.empty(count, np.int32), np.empty(count, np.float32), np.empty_like(stamps)]

    def settle(rows: tuple[int, int]) -> int:
        (lo, hi), span = rows, slice(*starts[list(rows)].tolist())
        bits = (0, width.bit_length(), int(span.stop - span.start).bit_length())
        keys = np.repeat(np.arange(hi - lo) << bits[1], np.diff(starts[lo : hi + 1]))
        keys |= columns[span]
        keys <<= bits[2]
        keys |= np.arange(len(keys))
        keys.sort()
        outs = [array[span] for array in arrays]
        return _collapse(
            keys, effects(span), stamps[span], 0, bits, adding, indptr[1 + lo :], *outs
        )

    kept = Executor(None if count > 4 * _BUCKET_ENTRIES else 1).map(settle, list(pairwise(firsts)))
    return _packed(np.cumsum(indptr), arrays, starts[firsts], kept, width, times is not None)


def _packed(
    indptr: Array, arrays: list[Array], bounds: Array, kept: list[int], width: int, timed: bool
) -> tuple[Csr, Array | None]:
    """The matrix, from buckets that each use the first `kept` of their places."""
    if indptr[-1] < len(arrays[0]):
        spans = [slice(start, start + size) for start, size in zip(bounds, kept, strict=False)]
        arrays = [np.concatenate([array[span] for span in spans]) for array in arrays]
    return Csr(indptr, arrays[0], arrays[1], width), arrays[2] if timed else None


def usual(array: Array, dtype: type) -> Array:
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
        if timed and decides(total, value, adding):
            times[out] = dealt_times[place]
        values[out] = total = step(total, value, adding)
    return kept
