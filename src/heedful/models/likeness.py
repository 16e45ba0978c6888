"""Cosines between factor rows: the nearest items or people, and the evidence for a reason."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.lanes import LANES, fma, load, splat, total
from heedful.compute.selection import drain, floor, new_podium, offer
from heedful.compute.vectors import dot
from heedful.models.base import Ranked

_SUPPORT = 3.0


@inline
def _cosine(vector: Array, size: float, table: Array, row: int) -> float:
    width = table.shape[1]
    product, square = splat(0), splat(0)
    for k in range(0, width, LANES):
        part = load(table, row * width + k)
        product, square = fma(part, load(vector, k), product), fma(part, part, square)
    sizes = size * np.sqrt(total(square))
    return total(product) / sizes if sizes > 0 else np.float32(0)  # type: ignore[return-value]


@kernel
def nearest(
    vector: Array, table: Array, eligible: Array, support: Array, ties: Array, n: int
) -> Ranked:
    """By cosine, shrunk where a row rests on so few links that its direction is mostly chance."""
    size = np.sqrt(dot(vector, 0, vector, 0, table.shape[1]))
    n = min(n, int(np.count_nonzero(eligible)))
    best, scores = np.empty(n, np.int32), np.empty(n, np.float32)
    if n > 0:
        podium = new_podium(n)
        for row in range(len(eligible)):
            trust = np.float32(support[row] / (support[row] + _SUPPORT))
            if eligible[row] and trust >= floor(podium):
                likeness = trust * _cosine(vector, size, table, row) if trust else trust
                offer(podium, likeness, row, ties)  # type: ignore[arg-type]
        drain(podium, best, scores)
    return best, scores


@kernel
def cosines_of(vector: Array, table: Array, rows: Array) -> Array:
    size = np.sqrt(dot(vector, 0, vector, 0, table.shape[1]))
    cosines = np.empty(len(rows), np.float32)
    for place in range(len(rows)):
        cosines[place] = _cosine(vector, size, table, rows[place])
    return cosines
