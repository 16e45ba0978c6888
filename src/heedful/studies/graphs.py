"""Changed copies of the follow graph: shuffled for a control, or with follows held out."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import contains, pair_keys
from heedful.compute.sparse import Csr
from heedful.data.splits import random_part

_ROUNDS = 12  # Each round offers every follow one swap.


def is_mutual(follows: Csr) -> bool:
    """Whether there are follows, and every one is returned."""
    return follows.nnz > 0 and bool(contains(follows, follows.indices, follows.entry_rows()).all())


def shuffled(follows: Csr, seed: int) -> Csr:
    """A random graph in which everyone has as many followees and followers as before.

    Pairs of follows swap their targets, unless that makes a repeat or a self-follow. A graph of
    mutual friends stays one.
    """
    random = np.random.default_rng(seed)
    mutual = is_mutual(follows)
    edges = np.stack((follows.entry_rows(), follows.indices))
    if mutual:
        edges = edges[:, edges[0] < edges[1]]
    half = edges.shape[1] // 2

    def keys(pairs: Array) -> Array:
        return pair_keys(pairs.min(0), pairs.max(0)) if mutual else pair_keys(*pairs)

    for _ in range(_ROUNDS):
        edges = edges[:, random.permutation(edges.shape[1])]
        if mutual:
            edges = np.where(random.random(edges.shape[1]) < 0.5, edges, edges[::-1])
        offered = np.stack((edges[0, : 2 * half], np.roll(edges[1, : 2 * half], half)))
        _, which, counts = np.unique(
            np.concatenate((keys(offered), keys(edges))), return_inverse=True, return_counts=True
        )
        free = (counts[which[: 2 * half]] == 1) & (offered[0] != offered[1])
        swapped = np.flatnonzero(free & np.roll(free, half))
        edges[1, swapped] = offered[1, swapped]
    if mutual:
        edges = np.hstack((edges, edges[::-1]))
    return Csr.from_pairs(edges[0], edges[1], follows.shape)


def held_follows(follows: Csr, share: float, seed: int, fold: int) -> Array:
    """A mask of follows to test on. Both directions of a pair go together, as one gives away the
    other."""
    users, targets = follows.entry_rows(), follows.indices
    keys = pair_keys(np.minimum(users, targets), np.maximum(users, targets))
    pairs, which = np.unique(keys, return_inverse=True)
    return random_part(len(pairs), share, seed, fold)[which]
