"""The cold prior: what Bayes believes of a person before anyone has chosen anything."""

import re
from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.space import Axis

_PEAKS = np.concatenate(((np.arange(20) + 0.5) / 20, [0.0, 1.0]))
_PEAK_MASSES = np.concatenate((np.full(20, 0.02), [0.05, 0.05]))
_MIDDLES, _HALF_WIDTHS = np.tile((np.arange(8) + 0.5) / 8, 2), np.repeat([0.08, 0.18], 8)
_FROM = np.concatenate((_PEAKS, (_MIDDLES - _HALF_WIDTHS).clip(0, 1)))
_TO = np.concatenate((_PEAKS, (_MIDDLES + _HALF_WIDTHS).clip(0, 1)))
"""Each shape is flat between two quantiles, which are the same for a peak, and falls outside."""
_NEARER = 0.8
"""The chance that, of two items, a searcher simply prefers the nearer."""
_ATTENDED = 7
_TAIL, _LONG = 0.02, 0.15
_MONEY, _EMPHASIS = re.compile("price|cost", re.IGNORECASE), 3.0
"""Among many attributes, a price and the distance from a search are the likeliest to matter."""


@dataclass(frozen=True)
class Beliefs:
    """The size of all the numeric attributes' weights together, how far a curve may stray from a
    single peak, the standard deviation of the position's effect, and the chance that a person is
    content with a range of values."""

    scale: float = 12.0
    roughness: float = 0.02
    position: float = 0.35
    ranges: float = 0.3

    def weights(self, numbers: int) -> Array:
        """The two half-normal scales of a curve's weight, over their chances.

        However many attributes there are, people attend to only a few.
        """
        share = min(_ATTENDED / max(numbers, 1), 1.0)
        scales = self.scale / np.sqrt(max(numbers, 1)) * np.array([0.4 * share, 1.6 / share**0.5])
        return np.array([scales, [1 - 0.4 * share, 0.4 * share]])

    def remainder(self, second: Array, numbers: int) -> Array:
        """R, given the second moment of weight · shape."""
        floor = (0.4 * self.roughness * self.scale) ** 2 / numbers
        return self.roughness * second + floor * np.eye(len(second))


@dataclass(frozen=True, eq=False)
class Curve:
    """One numeric attribute: its knots, its mean features, and its shapes, a column for each,
    with their chances."""

    knots: Array
    typical: Array
    shapes: Array
    masses: Array

    @classmethod
    def of(
        cls, axis: Axis, column: Array, most_knots: int, beliefs: Beliefs, numbers: int
    ) -> Curve:
        known = column[~np.isnan(column)]
        knots = np.unique(known)
        if len(knots) > most_knots:
            knots = _knots(known, most_knots)
        below = np.searchsorted(knots[1:-1], known, "right")
        along = (known - knots[below]) / np.diff(knots)[below]
        typical = np.bincount(below, 1 - along, len(knots)) + np.bincount(
            below + 1, along, len(knots)
        )
        span = axis.high - axis.low
        spread = np.sqrt(12) * np.std((known - axis.low) / span)
        by_value = _outside(knots, *np.quantile(known, [_FROM, _TO])) / span / spread
        shapes = -np.hstack((by_value, _outside(np.linspace(0, 1, len(knots)), _FROM, _TO)))
        if numbers > _ATTENDED and (axis.searched or _MONEY.search(axis.name)):
            shapes *= _EMPHASIS
        flat = np.full(len(_MIDDLES), beliefs.ranges / 2 / len(_MIDDLES))
        masses = np.concatenate((_PEAK_MASSES * (1 - beliefs.ranges), flat))
        if axis.searched:
            # With no search, an item's distance adds nothing.
            masses, typical = (1 - _NEARER) * masses + _NEARER / 2 * (_TO == 0), 0 * typical
        return cls(knots, typical / len(known), shapes - shapes.mean(axis=0), np.tile(masses, 2))

    def moments(self, beliefs: Beliefs, numbers: int) -> tuple[Array, Array, Array]:
        """The mean m₀ and covariance C₀ of weight · shape + remainder, and the remainder's R."""
        scales, chances = beliefs.weights(numbers)
        mean = np.sqrt(2 / np.pi) * (scales @ chances) * (self.shapes * self.masses).sum(axis=1)
        outer = np.einsum("is,js,s->ij", self.shapes, self.shapes, self.masses)
        second = (scales**2 @ chances) * outer
        remainder = beliefs.remainder(second, numbers)
        return mean, second - np.outer(mean, mean) + remainder, remainder

    def table(self, beliefs: Beliefs, numbers: int, rows: int) -> Array:
        """What a pull needs, stacked: the shapes' masses, the shapes, and R⁻¹."""
        size = len(self.knots)
        table = np.zeros((rows, len(self.masses)))
        table[0], table[1 : 1 + size] = self.masses, self.shapes
        table[1 + size : 1 + 2 * size, :size] = np.linalg.inv(self.moments(beliefs, numbers)[2])
        return table


def _knots(known: Array, count: int) -> Array:
    """Even quantiles, and one more in a long tail: a few listings at 10,000 a night would otherwise
    leave 300 and 900 looking alike."""
    knots = np.unique(np.quantile(known, np.linspace(0, 1, count)))
    if len(knots) < 3:
        return knots
    tails = np.quantile(known, [_TAIL, 1 - _TAIL])
    along = (tails - knots[[1, -2]]) / (knots[[0, -1]] - knots[[1, -2]])
    return np.union1d(knots, tails[(along > 0) & (along < _LONG)])


def _outside(knots: Array, starts: Array, ends: Array) -> Array:
    return np.maximum(np.maximum(starts - knots[:, None], knots[:, None] - ends), 0)
