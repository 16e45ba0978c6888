"""From attribute values to features, and to utilities.

`grid` has two rows over the features: each curve's knots, and the catalogue's mean features,
which stand in for a missing value.
"""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.profiles.bayes.state import (
    BATCH,
    COUNT,
    FIRST,
    LAST,
    LATELY,
    MEAN,
    POSITION,
    RECENT,
    RECENT_COUNT,
    SITE,
)

_FADE = 0.7


@inline
def _between(grid: Array, first: int, count: int, value: float) -> tuple[int, float]:
    """The knot at or below a value, and the interpolation weight of the next one."""
    knot = first
    for other in range(first + 1, first + count - 1):
        knot += grid[0, other] <= value
    along = (value - grid[0, knot]) / (grid[0, knot + 1] - grid[0, knot])
    return knot, min(max(along, 0.0), 1.0)


@inline
def _repeats(state: Array, row: int) -> tuple[float, float]:
    """Whether an item was the last chosen, and its fading share of the choices before that."""
    lately, weight = 0.0, 1 - _FADE
    for slot in range(RECENT + 1, RECENT + RECENT_COUNT):
        lately += weight if state[slot] == row else 0.0
        weight *= _FADE
    return 1.0 if state[RECENT] == row else 0.0, lately


@kernel
def encode(
    state: Array, layout: Array, grid: Array, values: Array, rows: Array, batch: Array, slope: float
) -> Array:
    """A column of features for each item of a list. `slope` is 1 to use the position, else 0."""
    features = np.zeros((grid.shape[1], len(values)))
    for item in range(len(values)):
        out = features[:, item]
        for axis in range(len(layout)):
            first, count, value = layout[axis, FIRST], layout[axis, COUNT], values[item, axis]
            if math.isnan(value):
                for knot in range(first, first + count):
                    out[knot] = grid[1, knot]
            elif layout[axis, SITE] >= 0:
                knot, along = _between(grid, first, count, value)
                out[knot], out[knot + 1] = 1 - along, along
            else:
                for level in range(count):
                    out[first + level] = int(value) >> level & 1
        out[BATCH], out[POSITION] = batch[item], -slope * math.log(1 + item)
        out[LAST], out[LATELY] = _repeats(state, rows[item])
    return features


@kernel
def utilities(state: Array, layout: Array, grid: Array, values: Array, rows: Array) -> Array:
    """features · μ, without the batch score and the position."""
    mean = state[MEAN : MEAN + grid.shape[1]]
    missing = np.zeros(len(layout))
    for axis in range(len(layout)):
        for knot in range(layout[axis, FIRST], layout[axis, FIRST] + layout[axis, COUNT]):
            missing[axis] += grid[1, knot] * mean[knot]
    scores = np.empty(len(values))
    for item in range(len(values)):
        last, lately = _repeats(state, rows[item])
        score = last * mean[LAST] + lately * mean[LATELY]
        for axis in range(len(layout)):
            first, value = layout[axis, FIRST], values[item, axis]
            if math.isnan(value):
                score += missing[axis]
            elif layout[axis, SITE] >= 0:
                knot, along = _between(grid, first, layout[axis, COUNT], value)
                score += (1 - along) * mean[knot] + along * mean[knot + 1]
            else:
                bits, level = int(value), first
                while bits:
                    score += (bits & 1) * mean[level]
                    bits, level = bits >> 1, level + 1
        scores[item] = score
    return scores
