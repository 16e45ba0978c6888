"""Where things lie in a state, in the feature vector and in the settings.

A state is one float64 vector: a header, the mean μ, the lower triangle of the covariance Σ by
rows, and for each curve its site (T, then ν). The features are each axis's knots or levels, and
then the four extras.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine

UPDATES, ALARM, NEXT_CURVE = 1, 2, 3
"""The updates since a start or a reset; the evidence for a change of taste; the curve to pull."""

NOISES = (0.2, 0.6, 1.8)
STRAYS = (0.02, 0.25)
HABITS = 4
"""The chance of each pair of a noise level and a rate of stray clicks starts here."""

RECENT, RECENT_COUNT = HABITS + len(NOISES) * len(STRAYS), 8
"""The rows of the items chosen last, newest first, with -1 for none."""

MEAN = RECENT + RECENT_COUNT

BATCH, LAST, LATELY, POSITION = -4, -3, -2, -1
EXTRAS = 4

FIRST, COUNT, SITE = range(3)
"""The columns of the layout, which has a row for each axis. A category's site is -1."""

USE_POSITION, DRIFT, PULLED_UPDATES, WEIGHTS = range(4)
"""The settings. The prior of a curve's weight comes last: its two scales, then their chances."""


@inline
def triangle_start(features: int) -> int:
    return MEAN + features


@kernel
def unpack(state: Array, features: int) -> Array:
    """A state's covariance, as a full matrix."""
    covariance = np.empty((features, features))
    at = triangle_start(features)
    for row in range(features):
        packed, target = state[at : at + row + 1], covariance[row]
        for column in range(row + 1):
            target[column] = packed[column]
        at += row + 1
    mirror(covariance)
    return covariance


@kernel
def pack(covariance: Array, state: Array, prior: Array, drift: float) -> None:
    """Store Σ + drift (Σ₀ - Σ)."""
    at = triangle_start(len(covariance))
    for row in range(len(covariance)):
        packed, start, source = state[at : at + row + 1], prior[at : at + row + 1], covariance[row]
        for column in range(row + 1):
            packed[column] = source[column] + drift * (start[column] - source[column])
        at += row + 1


@routine
def mirror(matrix: Array) -> None:
    """Copy the lower triangle over the upper."""
    for row in range(len(matrix)):
        source = matrix[row]
        for column in range(row):
            matrix[column, row] = source[column]
