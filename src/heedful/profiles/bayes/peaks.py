"""Pulling one curve towards the shapes that have a single peak.

The true prior of a curve is a mixture: a shape f, times a half-normal weight, plus a Gaussian
remainder R. The state holds a Gaussian stand-in for it, the site (T, ν). One step of expectation
propagation takes the site out, puts the mixture in, and matches the moments.
"""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import routine
from heedful.profiles.bayes.algebra import (
    FLOOR,
    add_product,
    combine,
    invert,
    normal_tail,
    product,
)
from heedful.profiles.bayes.state import mirror

_DAMPING = 0.7


@routine
def _shape_moments(
    precision: Array, evidence: Array, shapes: Array, masses: Array, weights: Array
) -> tuple[Array, Array]:
    """The mean E and covariance Q of weight · shape, given a Gaussian likelihood of the curve.

    `shapes` has a column for each shape, and `weights` is two scales and their chances.
    """
    size, count = shapes.shape
    bent, fits = product(precision, shapes), combine(evidence, shapes)
    curvatures = np.zeros(count)
    for knot in range(size):
        for shape in range(count):
            curvatures[shape] += bent[knot, shape] * shapes[knot, shape]
    widths, highest = np.empty((2, count)), 0.0
    for kind in range(2):
        prior = 1 / weights[kind] ** 2
        for shape in range(count):
            widths[kind, shape] = 1 / math.sqrt(max(curvatures[shape], 0.0) + prior)
            highest = max(highest, widths[kind, shape] * fits[shape])
    first, second, total = np.zeros(count), np.zeros(count), 0.0
    for kind in range(2):
        for shape in range(count):
            width = widths[kind, shape]
            t = max(width * fits[shape], FLOOR)
            mass, ratio = normal_tail(t)
            weight = masses[shape] * weights[2 + kind] * width / weights[kind]
            weight *= mass * math.exp(0.5 * (t * t - highest * highest))
            total += weight
            first[shape] += weight * width * (t + ratio)
            second[shape] += weight * width * width * (1 + t * (t + ratio))
    rows, scaled = np.empty((count, size)), np.empty((count, size))
    for shape in range(count):
        first[shape] /= total
        for knot in range(size):
            rows[shape, knot] = shapes[knot, shape]
            scaled[shape, knot] = shapes[knot, shape] * (second[shape] / total)
    centre, spread = combine(first, rows), product(rows, scaled)
    for row in range(size):
        for column in range(size):
            spread[row, column] -= centre[row] * centre[column]
    return centre, spread


@routine
def pull(
    mean: Array,
    covariance: Array,
    first: int,
    site: Array,
    stiffness: Array,
    shapes: Array,
    masses: Array,
    weights: Array,
) -> None:
    """Update the curve whose knots start at `first`, in place. `stiffness` is R⁻¹.

    `site` is T with ν as a last row. With the block's mean b and covariance C, the likelihood has
    precision L = C⁻¹ - T and evidence e = C⁻¹b - ν. With W = (R⁻¹ + L)⁻¹ and J = R⁻¹W, the
    matched mean is JᵀE + We and the matched covariance is W + JᵀQJ.
    """
    size = len(stiffness)
    block, inverse, likelihood = np.empty((size, size)), np.empty((size, size)), site[:size].copy()
    for row in range(size):
        for column in range(size):
            block[row, column] = inverse[row, column] = covariance[first + row, first + column]
    if not invert(inverse):
        return
    curve = mean[first : first + size].copy()
    evidence, matched = combine(curve, inverse), np.empty((size, size))
    for row in range(size):
        evidence[row] -= site[size, row]
        for column in range(size):
            likelihood[row, column] = inverse[row, column] - likelihood[row, column]
            matched[row, column] = stiffness[row, column] + likelihood[row, column]
    if not invert(matched):
        return
    through, back = product(stiffness, matched), product(matched, stiffness)
    centre, spread = _shape_moments(
        product(back, likelihood), combine(evidence, back), shapes, masses, weights
    )
    step, remainder = combine(centre, through), combine(evidence, matched)
    add_product(matched, through, product(spread, through), size < 0)
    change = np.empty((size, size))
    for row in range(size):
        step[row] = _DAMPING * (step[row] + remainder[row] - curve[row])
        curve[row] += step[row]
        for column in range(size):
            target = 0.5 * (matched[row, column] + matched[column, row])
            change[row, column] = _DAMPING * (target - block[row, column])
            block[row, column] += change[row, column]
    if not invert(block):
        return
    natural = combine(curve, block)
    for row in range(size):
        site[size, row] = natural[row] - evidence[row]
        for column in range(size):
            site[row, column] = block[row, column] - likelihood[row, column]
    gains = product(inverse, covariance[first : first + size])
    moved = combine(step, gains)
    for feature in range(len(mean)):
        mean[feature] += moved[feature]
    add_product(covariance, gains, product(change, gains), size > 0)
    mirror(covariance)
