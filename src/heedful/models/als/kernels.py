"""One side of an alternating least squares step, by conjugate gradients.

With c the extra confidence of each link and Y the other side's rows, a row x solves

    (YᵀY + λI + Σ c·y yᵀ) x = Σ (1 + c)·y.

A fit turns Y so that YᵀY is diagonal. A step then costs one walk over the row's links, with no
K-by-K product, and the diagonal is a preconditioner good enough for one to three steps. An update
cannot turn every row, so it keeps the whole of YᵀY, which stays near to diagonal.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import LANES, fma, load, prefetch, splat, store, total
from heedful.compute.sparse import CsrArrays
from heedful.compute.vectors import add_scaled, dot

_MOST_STEPS = 100
_AHEAD = 8


@inline
def _walk(link: CsrArrays, row: int, other: Array, direction: Array, out: Array, step: int) -> None:
    """Add Σ (1 + c)·y at step 0, and Σ c·(direction·y)·y after it. Four links share each load."""
    indptr, indices, confidence = link
    width, last, zero = other.shape[1], indptr[row + 1] - 1, np.float32(0)
    for entry in range(indptr[row], last + 1, 4):
        second, third, fourth = min(entry + 1, last), min(entry + 2, last), min(entry + 3, last)
        a, b = indices[entry] * width, indices[second] * width
        c, d = indices[third] * width, indices[fourth] * width
        p, q, r, s = confidence[entry], confidence[second], confidence[third], confidence[fourth]
        if step:
            pa = pb = pc = pd = splat(0)
            for k in range(0, width, LANES):
                part = load(direction, k)
                pa, pb = fma(load(other, a + k), part, pa), fma(load(other, b + k), part, pb)
                pc, pd = fma(load(other, c + k), part, pc), fma(load(other, d + k), part, pd)
            p, q, r, s = p * total(pa), q * total(pb), r * total(pc), s * total(pd)
        else:
            one = np.float32(1)
            p, q, r, s = p + one, q + one, r + one, s + one
            for soon in range(entry + _AHEAD, min(entry + _AHEAD + 4, len(indices))):
                for k in range(0, width, LANES):
                    prefetch(other, indices[soon] * width + k)
        q, r = q if second > entry else zero, r if third > second else zero
        s = s if fourth > third else zero
        for k in range(0, width, LANES):
            part = fma(load(other, a + k), p, fma(load(other, b + k), q, load(out, k)))
            store(out, k, fma(load(other, c + k), r, fma(load(other, d + k), s, part)))


@inline
def _multiply(gram: Array, vector: Array, penalty: float, out: Array) -> None:
    """out = (gram + penalty·I)·vector, where a `gram` of one row is a diagonal."""
    width = gram.shape[1]
    for k in range(0, width, LANES):
        even, odd = load(vector, k) * penalty, splat(0)
        if len(gram) == 1:
            odd = load(vector, k) * load(gram, k)
        for row in range(0, len(gram) - 1, 2):
            even = fma(load(gram, row * width + k), vector[row], even)
            odd = fma(load(gram, row * width + width + k), vector[row + 1], odd)
        store(out, k, even + odd)


@kernel
def solve_rows(
    lo: int,
    hi: int,
    first: CsrArrays,
    second: CsrArrays,
    own: Array,
    penalties: Array,
    first_end: Array,
    second_end: Array,
    gram: Array,
    tolerance: float,
) -> int:
    """Solve each row of `own` from two sets of links, to a relative `tolerance`.

    Each set points into a table of its own. `gram` is YᵀY over both, or one row: its diagonal.
    """
    width = own.shape[1]
    work = np.empty((6, width), np.float32)
    solution, residual, direction = work[0], work[1], work[2]
    product, eased, diagonal = work[3], work[4], work[5]
    for k in range(width):
        diagonal[k] = gram[k % len(gram), k]
    for row in range(lo, hi):
        for k in range(0, 4 * width, LANES):
            store(work, k, splat(0))
        size, enough = np.float32(1), np.float32(1e-30)
        for step in range(_MOST_STEPS):
            _walk(first, row, first_end, direction, product, step)
            _walk(second, row, second_end, direction, product, step)
            length = np.float32(-1)  # Step 0 finds the right-hand side, which is the residual of 0.
            if step:
                length = size / dot(direction, 0, product, 0, width)
            add_scaled(solution, 0, direction, 0, width, length)
            for k in range(0, width, LANES):
                left = fma(load(product, k), -length, load(residual, k))
                store(residual, k, left)
                store(eased, k, left / (load(diagonal, k) + penalties[row]))
            last_size, size = size, dot(residual, 0, eased, 0, width)  # type: ignore[assignment]
            if size <= enough:
                break
            if step == 0:
                enough = max(enough, np.float32(size * tolerance * tolerance))
            for k in range(0, width, LANES):
                store(direction, k, fma(load(direction, k), size / last_size, load(eased, k)))
            _multiply(gram, direction, penalties[row], product)
        for k in range(0, width, LANES):
            store(own, row * width + k, load(solution, k))
    return hi - lo


@kernel
def replace_rows(table: Array, rows: Array, new: Array, gram: Array) -> None:
    """Set `table[rows] = new`, and keep `gram` equal to tableᵀtable."""
    width = table.shape[1]
    pair = np.empty((2, width), np.float32)
    for place in range(len(rows)):
        at = rows[place] * width
        for k in range(0, width, LANES):
            store(pair, k, load(table, at + k))
            store(table, at + k, load(new, place * width + k))
            store(pair, width + k, load(table, at + k))
        for row in range(width):
            before, after = pair[0, row], pair[1, row]
            for k in range(0, width, LANES):
                change = fma(load(pair, width + k), after, load(pair, k) * -before)
                store(gram, row * width + k, load(gram, row * width + k) + change)
