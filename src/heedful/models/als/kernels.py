"""One side of an alternating least squares step, by conjugate gradients.

With c the extra confidence of each link and Y the other side's rows, a row x solves

    (YᵀY + λI + Σ c·y yᵀ) x = Σ (1 + c)·y.

The caller turns Y so that YᵀY is diagonal. A step then costs one walk over the row's links, with
no K-by-K product, and the diagonal is a preconditioner good enough for one to three steps.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import LANES, fma, load, splat, store
from heedful.compute.sparse import CsrArrays
from heedful.compute.vectors import add_scaled, dot, prefetch_row

_MOST_STEPS = 30
_AHEAD = 4


@inline
def _add_targets(link: CsrArrays, row: int, other: Array, out: Array) -> None:
    indptr, indices, confidence = link
    width, last = other.shape[1], len(indices) - 1
    for entry in range(indptr[row], indptr[row + 1]):
        prefetch_row(other, indices[min(entry + _AHEAD, last)] * width)
        add_scaled(out, 0, other, indices[entry] * width, width, np.float32(1) + confidence[entry])


@inline
def _add_pulls(link: CsrArrays, row: int, other: Array, direction: Array, out: Array) -> None:
    indptr, indices, confidence = link
    width = other.shape[1]
    for entry in range(indptr[row], indptr[row + 1]):
        at = indices[entry] * width
        add_scaled(
            out, 0, other, at, width, confidence[entry] * dot(direction, 0, other, at, width)
        )


@kernel
def solve_rows(
    lo: int,
    hi: int,
    first: CsrArrays,
    second: CsrArrays,
    third: CsrArrays,
    own: Array,
    penalties: Array,
    first_end: Array,
    second_end: Array,
    third_end: Array,
    spectrum: Array,
    tolerance: float,
) -> int:
    """Solve each row of `own` from three sets of links, to a relative `tolerance`.

    Each set of links points into a table of its own.
    """
    sets = (first, first_end), (second, second_end), (third, third_end)
    width = own.shape[1]
    work = np.zeros((4, width), np.float32)
    residual, direction, product, eased = work[0], work[1], work[2], work[3]
    for row in range(lo, hi):
        for k in range(0, width, LANES):
            store(own, row * width + k, splat(0))
            store(residual, k, splat(0))
            store(direction, k, splat(0))
        for link, other in sets:
            _add_targets(link, row, other, residual)
        size, enough = np.float32(1), 1e-30
        for step in range(_MOST_STEPS):
            for k in range(0, width, LANES):
                store(eased, k, load(residual, k) / (load(spectrum, k) + penalties[row]))
            last_size, size = size, dot(residual, 0, eased, 0, width)  # type: ignore[assignment]
            if size <= enough:
                break
            if step == 0:
                enough = max(enough, size * tolerance**2)  # type: ignore[assignment]
            for k in range(0, width, LANES):
                turned = fma(load(direction, k), size / last_size, load(eased, k))
                store(direction, k, turned)
                store(product, k, turned * (load(spectrum, k) + penalties[row]))
            for link, other in sets:
                _add_pulls(link, row, other, direction, product)
            length = size / dot(direction, 0, product, 0, width)
            add_scaled(own, row * width, direction, 0, width, length)
            add_scaled(residual, 0, product, 0, width, -length)
    return hi - lo
