"""The one update rule behind every Poisson model, as fused passes over rows.

Entry (r, k) of a factor has the posterior Gamma(S, Q), with mean M = S/Q and geometric mean
E = exp(digamma(S))/Q. A prime marks the factor at the other end of a link, whose data is Y:

    S_rk = a + E_rk · Σ_links Σ_c E'_ck · Y_rc / (E_r · E'_c)
    Q_rk = t_r + Σ_links Σ_c M'_ck
    t_r  = (0.3 + K·a) / (0.3 + Σ_k M_rk)

A factor is passed as `(E, t, M)`, and its prior as `(a, K·a, exposure, rest)`. The exposure is Q's
sum over links; it is infinite in the padding lanes, which keeps them at zero. `rest` is the width
past the first vector, or None, which compiles loops that stay in registers. Only E and t carry from
one iteration to the next, so M is written only when `keep_means` asks for it.
"""

from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import LANES, fma, inner, load, splat, store, total
from heedful.compute.sparse import CsrArrays
from heedful.compute.vectors import add_scaled, dot, prefetch_row

Prior = tuple[float, float, Array, int | None]

HYPER = 0.3
"""The shape and the rate of the Gamma prior on each row's t."""

_AHEAD = np.uint64(40)


@inline
def exp_digamma(x: Any) -> Any:
    """x times a minimax polynomial in 1/(x + 0.18). From 0.2 up, it is within 1 in 100,000."""
    u = 1.0 / (x + 0.18)
    square = u * u
    high = fma(fma(u, 0.000113708204, -7.55184743e-05), square, fma(u, -0.00685470587, 0.02434375))
    low = fma(fma(u, 0.0160959675, -0.0474688816), square, fma(u, -0.50010092, 1.0000022))
    return x * fma(high, square * square, low)


@inline
def gather(
    link: CsrArrays, row: int, own: Array, other: Array, shares: Array, extra: Any, rest: int | None
) -> None:
    """Add Σ_c E'_c · Y_rc / (E_r · E'_c + extra_c) to `shares`. `extra` is the row's, or None."""
    indptr, indices, values = link
    width, last = LANES if rest is None else LANES + rest, np.uint64(len(indices) - 1)
    at = row * width
    mine, gathered = load(own, at), load(shares, 0)
    first = np.uint64(indptr[row])
    for entry in range(first, np.uint64(indptr[row + 1])):
        prefetch_row(other, indices[min(entry + _AHEAD, last)] * width)
        other_at = indices[entry] * width
        theirs = load(other, other_at)
        rate = inner(mine, theirs)
        if rest is not None:
            rate += dot(own, at + LANES, other, other_at + LANES, rest)
        if extra is not None:
            rate += extra[entry - first]
        ratio = values[entry] / rate
        gathered = fma(theirs, ratio, gathered)
        if rest is not None:
            add_scaled(shares, LANES, other, other_at + LANES, rest, ratio)
    store(shares, 0, gathered)


@inline
def _gather_both(
    link: CsrArrays,
    row: int,
    own: tuple[Array, Array],
    other: tuple[Array, Array],
    shares: Array,
    rest: int | None,
) -> None:
    """`gather` for the ratings and for their pattern in one walk, into two rows of `shares`."""
    indptr, indices, values = link
    width, last = LANES if rest is None else LANES + rest, np.uint64(len(indices) - 1)
    at = row * width
    rated, noticed = load(shares, 0), load(shares, width)
    for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        soon = indices[min(entry + _AHEAD, last)] * width
        prefetch_row(other[0], soon)
        prefetch_row(other[1], soon)
        other_at = indices[entry] * width
        rating = inner(load(own[0], at), load(other[0], other_at))
        notice = inner(load(own[1], at), load(other[1], other_at))
        if rest is not None:
            rating += dot(own[0], at + LANES, other[0], other_at + LANES, rest)
            notice += dot(own[1], at + LANES, other[1], other_at + LANES, rest)
        rating, notice = values[entry] / rating, np.float32(1) / notice
        rated = fma(load(other[0], other_at), rating, rated)
        noticed = fma(load(other[1], other_at), notice, noticed)
        if rest is not None:
            add_scaled(shares, LANES, other[0], other_at + LANES, rest, rating)
            add_scaled(shares, width + LANES, other[1], other_at + LANES, rest, notice)
    store(shares, 0, rated)
    store(shares, width, noticed)


@inline
def finish(
    row: int,
    factor: tuple[Array, Array, Array],
    prior: Prior,
    shares: Array,
    sums: Array,
    keep_means: bool,
) -> float:
    """Turn a row's `shares` into its E and M, add M to `sums`, and zero `shares`. Returns Σ_k M."""
    geometric, rates, means = factor
    shape, _, exposure, _ = prior
    width = geometric.shape[1]
    size = splat(0)
    for k in range(0, width, LANES):
        at = row * width + k
        posterior_shape = fma(load(geometric, at), load(shares, k), shape)
        scale = 1.0 / (load(exposure, k) + rates[row])
        mean = posterior_shape * scale
        store(geometric, at, exp_digamma(posterior_shape) * scale)
        if keep_means:
            store(means, at, mean)
        store(sums, k, load(sums, k) + mean)
        store(shares, k, splat(0))
        size = size + mean
    return total(size)


@inline
def finish_with_rate(
    row: int,
    factor: tuple[Array, Array, Array],
    prior: Prior,
    shares: Array,
    sums: Array,
    keep_means: bool,
) -> None:
    size = finish(row, factor, prior, shares, sums, keep_means)
    factor[1][row] = (HYPER + prior[1]) / (HYPER + size)


@kernel
def update_factor(
    lo: int,
    hi: int,
    link: CsrArrays,
    second_link: CsrArrays,
    geometric: Array,
    rates: Array,
    means: Array,
    other: Array,
    second_other: Array,
    prior: Prior,
    keep_means: bool,
) -> Array:
    """Update a factor from one link, or from two. Returns M's column sums."""
    factor = (geometric, rates, means)
    width = geometric.shape[1]
    shares, sums = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for row in range(lo, hi):
        gather(link, row, geometric, other, shares, None, prior[3])
        if len(second_link[1]) > 0:
            gather(second_link, row, geometric, second_other, shares, None, prior[3])
        finish_with_rate(row, factor, prior, shares, sums, keep_means)
    return sums.astype(np.float64)


@kernel
def update_people(
    lo: int,
    hi: int,
    ratings: CsrArrays,
    follows: CsrArrays,
    preference: Array,
    preference_rates: Array,
    preference_means: Array,
    attention: Array,
    attention_rates: Array,
    attention_means: Array,
    traits: Array,
    influence: Array,
    preference_prior: Prior,
    attention_prior: Prior,
    keep_means: bool,
) -> Array:
    """Update HTPF's preference and attention, which do not depend on each other."""
    liking = (preference, preference_rates, preference_means)
    noticing, rest = (attention, attention_rates, attention_means), attention_prior[3]
    shares = np.zeros((2, traits.shape[1]), np.float32)
    sums = np.zeros((2, traits.shape[1]), np.float32)
    rated, noticed, rated_sums, noticed_sums = shares[0], shares[1], sums[0], sums[1]
    for row in range(lo, hi):
        _gather_both(ratings, row, (preference, attention), (traits, traits), shares, rest)
        gather(follows, row, attention, influence, noticed, None, rest)
        finish_with_rate(row, liking, preference_prior, rated, rated_sums, keep_means)
        finish_with_rate(row, noticing, attention_prior, noticed, noticed_sums, keep_means)
    return sums.astype(np.float64)


@kernel
def update_traits(
    lo: int,
    hi: int,
    raters: CsrArrays,
    traits: Array,
    rates: Array,
    means: Array,
    preference: Array,
    attention: Array,
    prior: Prior,
    keep_means: bool,
) -> Array:
    """Update HTPF's item traits from the ratings and from their pattern."""
    factor, width = (traits, rates, means), traits.shape[1]
    shares, sums = np.zeros((2, width), np.float32), np.zeros(width, np.float32)
    both = shares[0]
    for row in range(lo, hi):
        _gather_both(raters, row, (traits, traits), (preference, attention), shares, prior[3])
        for k in range(0, width, LANES):
            store(shares, k, load(shares, k) + load(shares, width + k))
            store(shares, width + k, splat(0))
        finish_with_rate(row, factor, prior, both, sums, keep_means)
    return sums.astype(np.float64)


@kernel
def to_geometric(shapes: Array, rates: Array) -> None:
    """Replace each S by exp(digamma(S))/Q."""
    for at in range(0, shapes.size, LANES):
        store(shapes, at, exp_digamma(load(shapes, at)) / load(rates, at))
