"""Reading a curve as an ideal value and a weight, with how sure the ideal is."""

from functools import cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.learner import Trait
from heedful.profiles.space import Axis

_DRAWS = 200
_STEPS = 101
_NEAR = 0.15
"""An ideal counts as about right within this share of the catalogue."""


def read_trait(axis: Axis, knots: Array, mean: Array, covariance: Array | None) -> Trait:
    """The trait of one block. Its weight is the utility at stake, not yet a share.

    With a covariance, draws from the posterior say how sure the ideal is.
    """
    curves = mean[None]
    if covariance is not None:
        sizes, directions = np.linalg.eigh(covariance)
        root = (directions * np.sqrt(np.maximum(sizes, 0))) @ directions.T
        curves = np.vstack((mean, mean + _normals(len(mean)) @ root))
    if not axis.numeric:
        best = curves.argmax(axis=1)
        sure = None if covariance is None else float(np.mean(best[1:] == best[0]))
        return Trait(axis, float(1 << int(best[0])), float(np.ptp(mean)), confidence=sure)
    peaks, slopes = _fit_peaks(knots, curves)
    ideals = np.interp(peaks, np.linspace(0, 1, len(knots)), knots)
    ideal, weight = float(ideals[0]), float(slopes[0])
    if covariance is None:
        return Trait(axis, ideal, weight)
    low, high = np.quantile(ideals[1:], [0.1, 0.9]).tolist()
    sure = float(np.mean(np.abs(peaks[1:] - peaks[0]) <= _NEAR))
    return Trait(axis, ideal, weight, min(low, ideal), max(high, ideal), sure)


def _fit_peaks(knots: Array, curves: Array) -> tuple[Array, Array]:
    """Least squares for c - s |knot - ideal| with s ≥ 0: each curve's ideal, as a rank, and s.

    Distance runs along the values or along the ranks, whichever fits better, so that one outlying
    price does not decide the fit.
    """
    ranks, peaks = np.linspace(0, 1, len(knots)), np.linspace(0, 1, _STEPS)
    values = (knots - knots[0]) / (knots[-1] - knots[0])
    by_value = np.abs(values[:, None] - np.interp(peaks, ranks, values))
    shapes = -np.hstack((by_value, np.abs(ranks[:, None] - peaks)))
    shapes -= shapes.mean(axis=0)
    lengths = np.maximum(np.linalg.norm(shapes, axis=0), 1e-9)
    # Between two knots, many peaks can fit alike. The longest shape is the one at the knot.
    fits = curves @ (shapes / lengths)
    best = (fits * (1 + 1e-6 * lengths)).argmax(axis=1)
    slopes = np.maximum(fits[np.arange(len(curves)), best], 0) / lengths[best]
    return peaks[best % _STEPS], slopes


@cache
def _normals(size: int) -> Array:
    return np.random.default_rng(0).standard_normal((_DRAWS, size))
