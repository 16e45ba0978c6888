"""Solving a few rows of one factor against the fitted rows at the other ends of their links."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays
from heedful.compute.simd import LANES, larger, load, splat, store, total
from heedful.models.poisson.kernels import HYPER, Prior, exp_digamma, finish_with_rate, gather

End = tuple[RowArrays, Array, Array, Prior]
"""Links, each solved row's row in them, and the means and prior of the factor that they point to.
Links with no values count 1 each."""

STEPS, _FURTHER_STEPS = 20, 3


@inline
def _posterior(means: Array, row: int, prior: Prior, geometric: Array, place: int) -> float:
    """Write the E of the posterior that has a row's means, once t has settled. Returns t."""
    shape, shapes, exposure = prior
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
def _set(means: Array, row: int, new: Array, totals: Array) -> None:
    for k in range(len(new)):
        totals[k] += np.float64(new[k]) - means[row, k]
        means[row, k] = new[k]


@kernel
def fold_rows(
    rows: Array,
    means: Array,
    prior: Prior,
    blank: Array,
    ends: tuple[End, End],
    totals: Array,
    afresh: bool,
) -> None:
    """Refit `means[rows]` in place, and add their changes to `totals`.

    A sparse row sits in a sharp local optimum, which new links seldom pull it out of. So a row
    whose links changed starts `afresh`, from `blank`. Any other takes a few more steps.
    """
    width, room = means.shape[1], 1
    for place in range(len(rows)):
        count = 0
        for (spans, _, _), sources, _, _ in ends:
            if len(sources):
                count += spans[sources[place], 1] - spans[sources[place], 0]
        room = max(room, count)
    others, work = np.empty((room, width), np.float32), np.zeros((4, width), np.float32)
    link = np.zeros(2, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    factor, shares, sums = (work[0:1], np.empty(1, np.float32), work[1:2]), work[2], work[3]
    for place, row in enumerate(rows):
        count = 0
        for (spans, indices, values), sources, theirs, their_prior in ends:
            if len(sources):
                for entry in range(spans[sources[place], 0], spans[sources[place], 1]):
                    _posterior(theirs, indices[entry], their_prior, others, count)
                    link[1][count], link[2][count] = count, values[entry] if len(values) else 1
                    count += 1
        if afresh or count == 0:
            _set(means, row, blank, totals)
        if count:
            link[0][1], factor[1][0] = count, _posterior(means, row, prior, factor[0], 0)
            for _ in range(STEPS if afresh else _FURTHER_STEPS):
                gather(link, 0, factor[0], others, shares, None)
                finish_with_rate(0, factor, prior, shares, sums, True)
            _set(means, row, work[1], totals)
