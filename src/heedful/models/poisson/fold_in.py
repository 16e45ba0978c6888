"""Solving a few rows of one factor against the fitted rows at the other ends of their links."""

from typing import Any

import numpy as np

from heedful.compute.arrays import Array, Real, Whole
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays
from heedful.compute.simd import LANES, larger, load, splat, store, total
from heedful.compute.sparse import CsrArrays
from heedful.models.poisson.kernels import HYPER, Prior, exp_digamma, finish_with_rate, gather

End = tuple[RowArrays, Array, Array, Prior]
"""Links, each solved row's row in them, and the means and prior of the factor that they point to.
Links with no values count 1 each."""

STEPS, _FURTHER_STEPS = 20, 3


@inline
def _posterior(means: Array, row: Whole, prior: Prior, geometric: Array, place: Whole) -> Real:
    """Write the E of the posterior that has a row's means, once t has settled. Returns t."""
    shape, shapes, exposure, _ = prior
    width, size = means.shape[1], splat(0)
    for k in range(0, width, LANES):
        size = size + load(means, row * width + k)
    own_rate = np.float32((HYPER + shapes) / (HYPER + total(size)))
    for k in range(0, width, LANES):
        rate = load(exposure, k) + own_rate
        posterior_shape = larger(load(means, row * width + k) * rate, shape)
        store(geometric, place * width + k, exp_digamma(posterior_shape) / rate)
    return own_rate


@inline
def _set(means: Array, row: Whole, new: Array, totals: Array) -> None:
    for k in range(len(new)):
        totals[k] += np.float64(new[k]) - means[row, k]
        means[row, k] = new[k]


@inline
def _degree(end: End, place: int) -> int:
    spans, sources = end[0][0], end[1]
    return spans[sources[place], 1] - spans[sources[place], 0] if len(sources) else 0


@inline
def _fetch(end: End, place: int, link: CsrArrays, others: Array) -> None:
    """Add a row's links to the one row of `link`, and the E that they point to to `others`."""
    (spans, indices, values), sources, theirs, their_prior = end
    for step in range(_degree(end, place)):
        entry, count = spans[sources[place], 0] + step, link[0][1]
        _posterior(theirs, np.int64(indices[entry]), their_prior, others, count)
        link[0][1], link[1][count] = count + 1, count
        link[2][count] = values[entry] if len(values) else 1


@kernel
def fold_rows(
    rows: Array,
    means: Array,
    prior: Prior,
    blank: Array,
    first: End,
    second: End,
    totals: Array,
    afresh: bool,
) -> None:
    """Refit `means[rows]` in place, and add their changes to `totals`.

    A sparse row sits in a sharp local optimum, which new links seldom pull it out of. So a row
    whose links changed starts `afresh`, from `blank`. Any other takes a few more steps.
    """
    width, room = means.shape[1], 1
    only: Any = np.int64(0)  # Literals would compile the routines a second time.
    keep_means: Any = np.bool_(True)
    for place in range(len(rows)):
        room = max(room, _degree(first, place) + _degree(second, place))
    others, shares = np.empty((room, width), np.float32), np.zeros(width, np.float32)
    link = np.zeros(2, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    geometric, new = np.empty((1, width), np.float32), np.empty((1, width), np.float32)
    factor, sums = (geometric, np.empty(1, np.float32), new), np.zeros(width, np.float32)
    for place in range(len(rows)):
        row, link[0][1] = np.int64(rows[place]), 0
        _fetch(first, place, link, others)
        _fetch(second, place, link, others)
        if afresh or link[0][1] == 0:
            _set(means, row, blank, totals)
        if link[0][1]:
            factor[1][0] = _posterior(means, row, prior, geometric, only)
            for _ in range(STEPS if afresh else _FURTHER_STEPS):
                gather(link, only, geometric, others, shares, None, prior[3])
                finish_with_rate(only, factor, prior, shares, sums, keep_means)
            _set(means, row, new[0], totals)
