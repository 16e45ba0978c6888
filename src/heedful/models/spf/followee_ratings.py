"""Finding followee ratings: each rating (u, i) with a follow (u, v) where v rated i too.

They are kept as a matrix with the rows of the ratings, or of their transpose. An entry's column is
its rating's place in that row, so it may repeat, and its value is a `FOLLOWEE_RATING`.
"""

from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, CsrArrays, find

FOLLOWEE_RATING = np.dtype([("follow", np.int32), ("strength", np.float32)], align=True)
"""The follow's entry among all follows, and R_vi."""

_STEPS_A_SEARCH = 16


def no_followee_ratings(rows: int) -> Csr:
    return Csr(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, FOLLOWEE_RATING), 0)


def fixed_followee_ratings(link: Csr) -> Csr:
    """One for each rating, which makes its social rate the influence with its own number."""
    values = np.ones(link.nnz, FOLLOWEE_RATING)
    values["follow"] = np.arange(link.nnz)
    places = values["follow"] - np.repeat(link.indptr[:-1], link.degrees)
    return Csr(link.indptr, places.astype(np.int32), values, 0)


def find_followee_ratings(
    ratings: Csr, raters: Csr, follows: Csr, executor: Executor
) -> tuple[Csr, Csr]:
    """By user and by item. An item's raters lie together, so no shard needs another's ratings."""
    by_item = raters.map(partial(_among_raters, follows.indptr, follows.indices), executor)
    by_user = by_item.transposed(executor)
    return by_user.joined(ratings, _placed), by_item.joined(raters, _placed)


def _among_raters(starts: Array, targets: Array, raters: Csr, first_row: int) -> Csr:
    indptr, followers, follows, strengths = _find(raters.arrays, starts, targets)
    values = np.empty(len(follows), FOLLOWEE_RATING)
    values["follow"], values["strength"] = follows, strengths
    return Csr(indptr, followers.copy(), values, raters.columns)


def _placed(followee_ratings: Csr, ratings: Csr) -> Csr:
    return Csr(
        followee_ratings.indptr,
        _places(followee_ratings.arrays, ratings.arrays),
        followee_ratings.values,
        0,
    )


@kernel
def _find(raters: CsrArrays, starts: Array, targets: Array) -> tuple[Array, Array, Array, Array]:
    """Where each item's followee ratings start; then each one's follower, follow and strength."""
    indptr, users, values = raters
    ends, followers = np.zeros_like(indptr), np.empty(0, np.int32)
    follows, theirs = np.empty(0, np.int32), np.empty(0, np.float32)
    strengths, used = np.zeros(len(starts) - 1, np.float32), 0
    for item in range(len(indptr) - 1):
        first, end = indptr[item], indptr[item + 1]
        for entry in range(first, end):
            strengths[users[entry]] = values[entry]
        for entry in range(first, end):
            user = users[entry]
            lo, hi = starts[user], starts[user + 1]
            if values[entry] == 0:
                continue
            if used + hi - lo > len(follows):
                followers = np.concatenate((followers, np.empty(used + hi - lo, np.int32)))
                follows = np.concatenate((follows, np.empty(used + hi - lo, np.int32)))
                theirs = np.concatenate((theirs, np.empty(used + hi - lo, np.float32)))
            searching = _STEPS_A_SEARCH * (end - first) < hi - lo
            for step in range(end - first if searching else hi - lo):
                follow = lo + step
                if searching:
                    follow = find(targets, lo, hi, users[first + step])
                    if follow == hi or targets[follow] != users[first + step]:
                        continue
                strength = strengths[targets[follow]]
                if strength > 0:
                    followers[used], follows[used], theirs[used] = user, follow, strength
                    used += 1
        for entry in range(first, end):
            strengths[users[entry]] = 0
        ends[item + 1] = used
    return ends, followers[:used], follows[:used], theirs[:used]


@kernel
def _places(followee_ratings: CsrArrays, ratings: CsrArrays) -> Array:
    places = np.empty_like(followee_ratings[1])
    for row in range(len(ratings[0]) - 1):
        first = entry = ratings[0][row]
        for match in range(followee_ratings[0][row], followee_ratings[0][row + 1]):
            while ratings[1][entry] != followee_ratings[1][match]:
                entry += 1
            places[match] = entry - first
    return places
