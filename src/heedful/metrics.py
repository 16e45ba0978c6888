"""Ranking metrics, one value for each user. Relevance is binary."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.sparse import Csr, find
from heedful.errors import HeedfulError

AT_K = ("Pre", "precision", "recall", "NDCG", "MAP", "MRR", "hit rate")

_CHUNK = 4096  # Scores that stay in the first-level cache while each relevant item is compared.


def at_k(lists: Array, users: Array, relevant: Csr, k: int) -> dict[str, Array]:
    """Each metric of `AT_K`, named as in `Pre@20`, for users who have a relevant item.

    Row j of `lists` holds the distinct items shown to `users[j]`, best first; a negative item is
    an empty place. With r relevant items, Pre is hits / min(k, r), and so is MAP's denominator.
    """
    values = _at_k(lists, users, relevant.indptr, relevant.indices, k)
    return {f"{name}@{k}": column for name, column in zip(AT_K, values, strict=True)}


def whole_ndcg(scores: Array, users: Array, relevant: Csr, seen: Csr) -> Array:
    """NDCG over the ranking of every unseen item, where ties share their mean rank.

    `scores` has a row for each of `users`, or one row that they all share. A relevant item past
    its last column was not ranked, and earns nothing.
    """
    values = _whole_ndcg(
        np.ascontiguousarray(scores, np.float32),
        users,
        relevant.indptr,
        relevant.indices,
        seen.indptr,
        seen.indices,
    )
    require_finite(values)
    return values


def require_finite(scores: Array) -> None:
    if not np.isfinite(scores).all():
        raise HeedfulError("the model gave a score that is not finite, so it cannot be ranked")


@inline
def _discount(rank: float) -> float:
    return 1.0 / np.log2(1.0 + rank)


@kernel
def _at_k(lists: Array, users: Array, indptr: Array, indices: Array, k: int) -> Array:
    values = np.zeros((7, len(users)))
    for row in range(len(users)):
        start, end = indptr[users[row]], indptr[users[row] + 1]
        possible = min(k, end - start)
        hits, gain, precisions, first = 0, 0.0, 0.0, 0.0
        for place in range(min(k, lists.shape[1])):
            entry = find(indices, start, end, lists[row, place])
            if entry < end and indices[entry] == lists[row, place]:
                hits += 1
                gain += _discount(place + 1)
                precisions += hits / (place + 1)
                first = max(first, 1 / (place + 1))
        if hits:
            values[0, row] = hits / possible
            values[1, row] = hits / k
            values[2, row] = hits / (end - start)
            values[3, row] = gain / _ideal_gain(possible)
            values[4, row] = precisions / possible
            values[5, row] = first
            values[6, row] = 1.0
    return values


@routine
def _ideal_gain(count: int) -> float:
    gain = 0.0
    for rank in range(1, count + 1):
        gain += _discount(rank)
    return gain


@kernel
def _whole_ndcg(
    block: Array,
    users: Array,
    indptr: Array,
    indices: Array,
    seen_indptr: Array,
    seen_indices: Array,
) -> Array:
    """NaN marks a user with a score that is not finite."""
    values = np.empty(len(users))
    for row in range(len(users)):
        user, scores = users[row], block[min(row, len(block) - 1)]
        start, end = indptr[user], indptr[user + 1]
        targets = _take(scores, indices[start : find(indices, start, end, len(scores))])
        seen = _take(scores, seen_indices[seen_indptr[user] : seen_indptr[user + 1]])
        lead, finite = _lead(scores, targets)
        seen_lead, _ = _lead(seen, targets)
        gain = 0.0
        for target in range(len(targets)):
            # Among n items, the mean rank is (n + 1 + better - worse) / 2.
            gain += _discount((len(scores) - len(seen) + 1 + lead[target] - seen_lead[target]) / 2)
        values[row] = gain / _ideal_gain(end - start) if finite else np.nan
    return values


@routine
def _take(scores: Array, items: Array) -> Array:
    taken = np.empty(len(items), np.float32)
    for place in range(len(items)):
        taken[place] = scores[items[place]]
    return taken


@routine
def _lead(scores: Array, targets: Array) -> tuple[Array, bool]:
    """For each target, the scores above it less the scores below it; and whether all are finite."""
    lead = np.zeros(len(targets), np.int64)
    finite = True
    for start in range(0, len(scores), _CHUNK):
        chunk = scores[start : start + _CHUNK]
        finite &= _all_finite(chunk)
        for target in range(len(targets)):
            lead[target] += _lead_over(chunk, targets[target])
    return lead, finite


@routine
def _all_finite(chunk: Array) -> bool:
    count = np.int32(0)
    for place in range(len(chunk)):
        count = np.int32(count + np.int32(abs(chunk[place]) < np.float32(np.inf)))
    return count == len(chunk)


@routine
def _lead_over(chunk: Array, target: float) -> np.int32:
    lead = np.int32(0)  # Kept at 32 bits, so that a vector holds as many counts as scores.
    for place in range(len(chunk)):
        lead = np.int32(lead + np.int32(chunk[place] > target) - np.int32(chunk[place] < target))
    return lead
