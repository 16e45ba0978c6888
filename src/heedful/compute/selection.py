"""Keeping the best n of a stream of scored rows, in one total order.

A top n is a min-heap of `(keys, rows)`. A key holds a float32 score above its row's tie hash, so
one comparison settles nearly every contest. It starts full of vacancies that anything beats.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.sparse import find

TopN = tuple[Array, Array]

_VACANT = -(0x7F800001 << 32)  # The key of −∞.


@routine
def new_top_n(n: int) -> TopN:
    return np.full(n, _VACANT, np.int64), np.full(n, -1, np.int32)


@inline
def _ordered(bits: int) -> int:
    """Float bits to integers of the same order, and back again."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@inline
def _score(key: int) -> float:
    return np.int32(_ordered(key >> 32)).view(np.float32)  # type: ignore[return-value]


@inline
def floor(top_n: TopN) -> float:
    """The lowest score that can still enter."""
    return _score(top_n[0][0])


@inline
def _beats(key: int, row: int, other_key: int, other_row: int) -> bool:
    return (key > other_key) | ((key == other_key) & (row < other_row))


@inline
def _replace_worst(keys: Array, rows: Array, size: int, key: int, row: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        sibling = min(child + 1, size - 1)
        child += _beats(keys[child], rows[child], keys[sibling], rows[sibling])
        if not _beats(key, row, keys[child], rows[child]):
            break
        keys[place], rows[place] = keys[child], rows[child]
        place = child
    keys[place], rows[place] = key, row


@inline
def offer(top_n: TopN, score: float, row: int, ties: Array) -> None:
    keys, rows = top_n
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))  # Adding 0 turns −0 into 0.
    key = (_ordered(bits) << 32) | (0xFFFFFFFF - np.int64(ties[row]))  # type: ignore[arg-type]
    if _beats(key, row, keys[0], rows[0]):  # type: ignore[arg-type]
        _replace_worst(keys, rows, len(keys), key, row)  # type: ignore[arg-type]


@inline
def drain(top_n: TopN, best: Array, scores: Array) -> None:
    """Write the rows and scores best first, with row −1 in vacant places, and empty the heap."""
    keys, rows = top_n
    for place in range(len(keys) - 1, -1, -1):
        best[place], scores[place] = rows[0], _score(keys[0])
        _replace_worst(keys, rows, place, keys[place], rows[place])
        keys[place], rows[place] = _VACANT, -1


@inline
def holds(indices: Array, start: int, end: int, column: int) -> bool:
    """Whether the sorted `indices[start:end]` holds `column`."""
    place = find(indices, start, end, column)
    return place < end and indices[place] == column


@kernel
def best_of(rows: Array, scores: Array, ties: Array, n: int) -> tuple[Array, Array]:
    """The best min(n, len(rows)) of some scored rows."""
    n = min(n, len(rows))
    best, best_scores = np.empty(n, np.int32), np.empty(n, np.float32)
    if n > 0:
        top_n = new_top_n(n)
        for place in range(len(rows)):
            if scores[place] >= floor(top_n):
                offer(top_n, scores[place], rows[place], ties)
        drain(top_n, best, best_scores)
    return best, best_scores
