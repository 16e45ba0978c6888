"""Short walks over the ratings, at a bounded cost however heavy a user or an item is.

A long row is read through a window whose place depends on the walk's start, and what is read is
scaled up to stand for the whole row.
"""

import numpy as np

from heedful.compute.arrays import Array, Whole
from heedful.compute.executor import Executor, cut
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import prefetch
from heedful.compute.sparse import Csr
from heedful.models.holdout import uniform

RELATED = 32
"""How many related items each item keeps."""

_ITEM_STEPS = 40_000
_LEAST_WINDOW = 32
_AHEAD, _LINE = 128, 16


@inline
def window(spans: Array, row: int, size: int, salt: Whole) -> tuple[int, int, int, float]:
    """Where to begin in a row, how many entries to read, the row's end, and the scale.

    Reading goes on from the row's start once it reaches the end: see `wrapped`.
    """
    start, end = spans[row, 0], spans[row, 1]
    length = end - start
    if length <= size:
        return start, length, end, 1.0
    return start + int(uniform(row, salt, 0) * length), size, end, length / size


@inline
def look_ahead(
    links: RowArrays, rows: Array, place: int, stride: int, size: int, salt: Whole
) -> None:
    """Ask for the window that is two turns on, and for the span of the one after that."""
    spans, indices, _ = links
    prefetch(spans, rows[min(place + 4 * stride, len(rows) - 1)] * 3)
    if place + 2 * stride < len(rows):
        begin, length, _, _ = window(spans, rows[place + 2 * stride], size, salt)
        for entry in range(begin, begin + min(length, _AHEAD) + _LINE - 1, _LINE):
            prefetch(indices, entry)


@inline
def wrapped(entry: int, start: int, end: int) -> int:
    return entry if entry < end else entry - end + start


@inline
def spread(count: int, steps: int) -> tuple[int, int]:
    """The stride over `count` rows and the window in each, for about `steps` entries in all."""
    stride = count * _LEAST_WINDOW // steps + 1
    return stride, steps * stride // max(count, 1)


@kernel
def two_steps(
    first: Array, back: RowArrays, salt: int, steps: int, sums: Array, reached: Array
) -> int:
    """Walk to each of `first`, then along its row of `back` with the weight 1/√(row's length).

    Adds the weights to `sums`, lists where they landed in `reached`, and returns how many did.
    """
    spans, indices, _ = back
    stride, size = spread(len(first), steps)
    count = 0
    for place in range(0, len(first), stride):
        look_ahead(back, first, place, stride, size, salt)
        middle = first[place]
        begin, length, end, scale = window(spans, middle, size, salt)
        start = spans[middle, 0]
        weight = np.float32(stride * scale / np.sqrt(end - start + 1))
        for entry in range(begin, begin + length):
            target = np.uint32(indices[wrapped(entry, start, end)])
            reached[count] = target
            count += sums[target] == 0
            sums[target] += weight
    return count


def related_items(
    items: Array, ratings: Rows, raters: Rows, ties: Array, executor: Executor
) -> Csr:
    """For each of `items`, those most often rated with it, as one row."""
    work = np.concatenate(([0], np.cumsum(np.minimum(raters.degrees(items), 200) + 1)))

    def part(span: tuple[int, int]) -> tuple[Array, Array, Array]:
        return _related(items[span[0] : span[1]], ratings.arrays, raters.arrays, ties)

    parts = executor.map(part, cut(work, 10_000) or [(0, 0)])
    counts, indices, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Csr(np.concatenate(([0], np.cumsum(counts))), indices, values, raters.count)


@kernel
def _related(
    items: Array, ratings: RowArrays, raters: RowArrays, ties: Array
) -> tuple[Array, Array, Array]:
    """Item j's weight for i is (Σ 1/√d over their common raters)² / (p_j · √p_i), smoothed."""
    spans, users, _ = raters
    sums, reached = np.zeros(len(ties), np.float32), np.empty(len(ties) + 1, np.int32)
    top_n, best, weights = (
        new_top_n(RELATED),
        np.empty(RELATED, np.int32),
        np.empty(RELATED, np.float32),
    )
    counts, used = np.zeros(len(items), np.int64), 0
    indices = np.empty(len(items) * RELATED, np.int32)
    values = np.empty(len(items) * RELATED, np.float32)
    for place, item in enumerate(items):
        own = users[spans[item, 0] : spans[item, 1]]
        if len(own) < 2:
            continue
        for other in reached[: two_steps(own, ratings, item, _ITEM_STEPS, sums, reached)]:
            popularity = spans[other, 1] - spans[other, 0]
            weight = sums[other] ** 2 / (
                np.sqrt(np.float32(popularity + 2)) * np.float32(len(own) + 2)
            )
            sums[other] = 0
            if weight >= floor(top_n) and other != item and popularity > 1:
                offer(top_n, weight, other, ties)
        drain(top_n, best, weights)
        found = 0
        while found < RELATED and best[found] >= 0:
            at = used + found  # Insertion keeps the row in rising order.
            while at > used and indices[at - 1] > best[found]:
                indices[at], values[at] = indices[at - 1], values[at - 1]
                at -= 1
            indices[at], values[at] = best[found], weights[found]
            found += 1
        counts[place] = found
        used += found
    return counts, indices[:used], values[:used]
