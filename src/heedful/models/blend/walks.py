"""Short walks over the ratings, at a bounded cost however heavy a user or an item is.

A long row is read through a window whose place depends on the walk's start, and what is read is
scaled up to stand for the whole row.
"""

import numpy as np

from heedful.compute.arrays import Array, Whole
from heedful.compute.kernel import inline, leaf
from heedful.compute.rows import RowArrays
from heedful.compute.simd import prefetch
from heedful.models.blend.signal import Votes
from heedful.models.holdout import uniform

MOST_RATINGS = 4064
"""The `most_votes` of a signal that uses `vote_ratings_of`."""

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


@leaf
def two_steps(
    first: Array, back: RowArrays, salt: Whole, steps: Whole, sums: Array, reached: Array
) -> int:
    """Walk to each of `first`, then along its row of `back` with the weight 1/√(row's length).

    Adds the weights to `sums`, lists where they landed in `reached`, and returns how many did.
    """
    spans, indices, _ = back
    stride, size = spread(len(first), int(steps))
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


@leaf
def vote_ratings_of(
    spans: Array, voters: Array, weights: Array, ratings: RowArrays, salt: int, votes: Votes
) -> None:
    """Row p of `spans` holds person p's voters. Each votes for their own items, with their weight
    (1 if there are none) over the root of their number of ratings."""
    rows, items, _ = ratings
    most = votes.items.shape[1]
    for person in range(len(spans)):
        own, count = voters[spans[person, 0] : spans[person, 1]], 0
        stride, size = spread(len(own), most - 2 * _LEAST_WINDOW)
        for place in range(0, len(own), stride):
            look_ahead(ratings, own, place, stride, size, salt)
            begin, length, end, _ = window(rows, own[place], min(size, most - count), salt)
            start = rows[own[place], 0]
            weight = weights[spans[person, 0] + place] if len(weights) else np.float32(1)
            weight /= np.sqrt(np.float32(end - start + 1))
            for k in range(length):
                to = np.uint64(count + k)
                votes.items[person, to] = items[np.uint64(wrapped(begin + k, start, end))]
                votes.values[person, to, 0] = weight
            count += length
        votes.counts[person] = count
