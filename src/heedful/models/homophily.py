"""Whether the follow graph says anything about what people rate."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import contains
from heedful.compute.selection import holds
from heedful.compute.sparse import Csr
from heedful.models.holdout import only_rows

_PAIRS = 4_000
_ITEMS_A_PAIR = 256
_DOUBTFUL = 0.1
_MUTUAL = 0.95
_FULL_LIFT = 0.5


def follow_worth(ratings: Csr, follows: Csr, seed: int) -> tuple[float, bool]:
    """From 0 to 1: how far to trust the graph, and whether nearly all follows are returned.

    Followed pairs' overlap in rated items is set against that of the same people paired at
    random. The worth is the probability that the excess is half the usual overlap and not nothing,
    from even odds; so a graph too small to judge gets the benefit of the doubt.
    """
    follows, rng = follows.collect(), np.random.default_rng(seed)
    rated, fans = ratings.degrees > 0, follows.entry_rows()
    usable = np.flatnonzero(rated[fans] & rated[follows.indices])
    if len(usable) < 2:
        return (0.5 if follows.nnz else 0.0), False
    edges = rng.choice(usable, min(len(usable), _PAIRS), replace=False)
    users, targets = fans[edges], follows.indices[edges]
    wanted = np.zeros(len(rated), np.bool_)
    wanted[users] = wanted[targets] = True
    sample = only_rows(ratings, wanted)
    rarity = (ratings.column_counts() + 1.0) ** -0.5
    others = rng.permutation(targets)
    linked = _overlaps(sample.indptr, sample.indices, rarity, users, targets)
    random = _overlaps(sample.indptr, sample.indices, rarity, users, others) * (others != users)
    excess = linked - random
    variance = (excess.var() + linked.mean() ** 2 / 4) / len(excess) + 1e-12
    hoped = _FULL_LIFT * (linked.mean() + random.mean()) / 2
    worth = (1 + np.tanh(hoped * (excess.mean() - hoped / 2) / variance / 2)) / 2
    returned = contains(follows, targets, users).mean()
    return (round(float(worth), 2) if worth > _DOUBTFUL else 0.0), bool(returned >= _MUTUAL)


@kernel
def _overlaps(indptr: Array, indices: Array, rarity: Array, users: Array, others: Array) -> Array:
    """The root of a cosine in which rare items count more; the root tames its long tail."""
    overlaps = np.zeros(len(users))
    for pair in range(len(users)):
        first, last = indptr[users[pair]], indptr[users[pair] + 1]
        start, end = indptr[others[pair]], indptr[others[pair] + 1]
        stride, shared = (last - first) // _ITEMS_A_PAIR + 1, 0.0
        for entry in range(first, last, stride):
            if holds(indices, start, end, indices[entry]):
                shared += stride * rarity[indices[entry]]
        overlaps[pair] = np.sqrt(shared / np.sqrt((last - first) * (end - start)))
    return overlaps
