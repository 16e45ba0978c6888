"""Reading a curve as an ideal value, a range and a weight, with how sure the ideal is.

Lists are ordered by the mean curve, so the ideal is read off its top, and not off a shape fitted
to the whole of it.
"""

from functools import cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.learner import Trait
from heedful.profiles.space import Axis

_DRAWS = 200
_RANKS = np.linspace(0, 1, 241)
_NEAR = 0.15
"""An ideal counts as about right within this share of the catalogue."""
_SOFTNESS, _HILL = 0.03, 0.25
_END = 0.125
"""A top this near an end, and hardly higher, is read as that end: few items lie between them."""
_FINE = 0.4
"""A loss of utility that hardly shows in a person's choices."""
_SURE, _KNOWN = 3.0, 0.8
_FLAT, _WIDE = 0.5, 0.15
"""The top of a peak is a third as wide as the part within three times that loss. A range
is wider than that, or else wide in itself."""


def read_trait(axis: Axis, knots: Array, mean: Array, covariance: Array, doubt: bool) -> Trait:
    """The trait of one block. Its weight is the utility at stake, not yet a share.

    With `doubt`, draws from the posterior say how sure the ideal is.
    """
    curves, weight = mean[None], float(np.ptp(mean))
    if doubt:
        sizes, directions = np.linalg.eigh(covariance)
        root = (directions * np.sqrt(np.maximum(sizes, 0))) @ directions.T
        curves = np.vstack((mean, mean + _normals(len(mean)) @ root))
    if not axis.numeric:
        best = curves.argmax(axis=1)
        sure = float(np.mean(best[1:] == best[0])) if doubt else None
        return Trait(axis, float(1 << int(best[0])), weight, confidence=sure)
    weights = _interpolation(len(knots))
    heights, values = curves @ weights, knots @ weights
    peaks = _peaks(heights)
    ideals = np.interp(peaks, _RANKS, values)
    ideal, top = float(ideals[0]), int(heights[0].argmax())
    (first, last), wider = (_span(heights[0], top, loss) for loss in (_FINE, 3 * _FINE))
    fine = min(float(values[first]), ideal), max(float(values[last]), ideal)
    # A curve is also flat where little is known of it, which is not a range.
    gaps = weights[:, [first, last, heights[0].argmin()]] - weights[:, [top]]
    *edges, depth = np.sqrt(np.maximum((gaps * (covariance @ gaps)).sum(axis=0), 0)).tolist()
    known = weight > max(3 * _FINE, _SURE * depth) and max(edges) < _KNOWN
    flat = known and last - first > min(_FLAT * (wider[1] - wider[0]), _WIDE * len(_RANKS))
    weight = _stake(mean, peaks[0])
    if not doubt:
        return Trait(axis, ideal, weight, fine=fine, flat=flat)
    low, high = np.quantile(ideals[1:], [0.1, 0.9]).tolist()
    sure = float(np.mean(np.abs(peaks[1:] - peaks[0]) <= _NEAR))
    return Trait(axis, ideal, weight, min(low, ideal), max(high, ideal), sure, fine, flat)


def is_own(mean: Array, covariance: Array, start: Array, start_covariance: Array) -> bool:
    """Whether a person's choices have halved the doubt about a block, or outweigh its start."""
    doubt, before = (
        each.diagonal().mean() - each.mean() for each in (covariance, start_covariance)
    )
    return bool(doubt < before / 2 or np.var(mean - start) > max(np.var(start), before / 50))


def _peaks(heights: Array) -> Array:
    """The rank of the middle of each curve's highest hill, so that it moves with every choice."""
    tops = _RANKS[heights.argmax(axis=1), None]
    drops = (heights - heights.max(axis=1, keepdims=True)) / (
        np.ptp(heights, axis=1)[:, None] + 1e-12
    )
    masses = np.exp(drops / _SOFTNESS) * (np.abs(_RANKS - tops) <= _HILL)
    peaks = masses @ _RANKS / masses.sum(axis=1)
    losses = heights.max(axis=1) - np.where(peaks < 0.5, heights[:, 0], heights[:, -1])
    return np.where((np.abs(peaks - 0.5) > 0.5 - _END) & (losses < _FINE / 2), peaks.round(), peaks)


def _span(heights: Array, top: int, loss: float) -> tuple[int, int]:
    """The first and last places around the top that are within `loss` of it."""
    low = np.flatnonzero(heights < heights[top] - loss)
    return int(low[low < top].max(initial=-1)) + 1, int(
        low[low > top].min(initial=len(heights))
    ) - 1


def _stake(mean: Array, peak: float) -> float:
    """The s ≥ 0 for which c - s |rank - peak| fits a curve best."""
    shape = np.abs(np.linspace(0, 1, len(mean)) - peak)
    shape -= shape.mean()
    return max(-float(shape @ mean) / max(float(shape @ shape), 1e-9), 0.0)


@cache
def _interpolation(knots: int) -> Array:
    """From heights at the knots to heights at `_RANKS`."""
    return np.maximum(1 - np.abs(np.arange(knots)[:, None] - _RANKS * (knots - 1)), 0)


@cache
def _normals(size: int) -> Array:
    return np.random.default_rng(0).standard_normal((_DRAWS, size))
