"""Samples of pairs of users, and how alike the two are. A sample has shape (2, pairs)."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, find

_PAIRS_A_JOB = 4096


def linked(follows: Csr, count: int, random: np.random.Generator) -> Array:
    """Follower and followee: all such pairs, or `count` of them."""
    pairs = np.stack((follows.entry_rows(), follows.indices))
    return pairs[:, np.sort(random.choice(follows.nnz, min(count, follows.nnz), replace=False))]


def matched(pairs: Array, random: np.random.Generator) -> Array:
    """The same people as in `pairs`, and so just as active, with their partners dealt anew."""
    return _distinct(np.stack((pairs[0], random.permutation(pairs[1]))))


def arbitrary(users: Array, count: int, random: np.random.Generator) -> Array:
    return _distinct(random.choice(users, (2, count)))


def co_followers(followers: Csr, count: int, random: np.random.Generator) -> Array:
    """Pairs who follow the same person. A pair's chance is in proportion to how many they share."""
    degrees = followers.degrees
    weights = degrees * (degrees - 1.0)
    if not weights.any():
        return np.empty((2, 0), np.int32)
    followed = random.choice(len(degrees), count, p=weights / weights.sum())
    places = random.integers(degrees[followed], size=count)
    others = (places + random.integers(1, degrees[followed], size=count)) % degrees[followed]
    return followers.indices[followers.indptr[followed] + np.stack((places, others))]


def overlaps(matrix: Csr, pairs: Array, executor: Executor) -> tuple[Array, Array]:
    """Each pair's number of common columns, and the Pearson correlation of their values there.

    A negative value is a missing one. The correlation is NaN where it is not defined.
    """
    first, second = np.ascontiguousarray(pairs, np.int32)
    common, correlation = np.empty(len(first), np.int64), np.empty(len(first))

    def measure(lo: int) -> None:
        part = slice(lo, lo + _PAIRS_A_JOB)
        _overlaps(*matrix.arrays, first[part], second[part], common[part], correlation[part])

    executor.map(measure, range(0, len(first), _PAIRS_A_JOB))
    return common, correlation


def _distinct(pairs: Array) -> Array:
    return pairs[:, pairs[0] != pairs[1]]


@kernel
def _overlaps(
    indptr: Array,
    indices: Array,
    values: Array,
    first: Array,
    second: Array,
    common: Array,
    correlation: Array,
) -> None:
    for pair in range(len(first)):
        short, long = first[pair], second[pair]
        if indptr[short + 1] - indptr[short] > indptr[long + 1] - indptr[long]:
            short, long = long, short
        place, end = indptr[long], indptr[long + 1]
        shared, valued = 0, 0
        mean_x = mean_y = xx = yy = xy = 0.0
        for entry in range(indptr[short], indptr[short + 1]):
            place = find(indices, place, end, indices[entry])
            if place == end or indices[place] != indices[entry]:
                continue
            shared += 1
            x, y = values[entry], values[place]
            if x >= 0 and y >= 0:  # Welford's updates leave a constant's variance at exactly 0.
                valued += 1
                dx, dy = x - mean_x, y - mean_y
                mean_x += dx / valued
                mean_y += dy / valued
                xx += dx * (x - mean_x)
                yy += dy * (y - mean_y)
                xy += dx * (y - mean_y)
        common[pair] = shared
        correlation[pair] = xy / np.sqrt(xx * yy) if xx > 0 and yy > 0 else np.nan
