"""From attribute values to features, and to utilities.

`grid` has two rows over the features: each curve's knots, and the catalogue's mean features,
which stand in for a missing value.
"""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import lowest_bit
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
BLOCK = 512


@inline
def _between(grid: Array, first: int, count: int, value: float) -> tuple[int, float]:
    """The knot at or below a value, and the interpolation weight of the next one."""
    knot = first
    for other in range(first + 1, first + count - 1):
        knot += grid[0, other] <= value
    along = (value - grid[0, knot]) / (grid[0, knot + 1] - grid[0, knot])
    return knot, min(max(along, 0.0), 1.0)


@inline
def repeats(state: Array, row: int) -> tuple[float, float]:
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
        out[LAST], out[LATELY] = repeats(state, rows[item])
    return features


@inline
def add_curve(knots: Array, heights: Array, values: Array, scores: Array) -> None:
    """Segment by segment, with no search, so that each loop runs on vectors. NaN adds nothing."""
    for knot in range(len(knots) - 1):
        low, width = knots[knot], knots[knot + 1] - knots[knot]
        slope = (heights[knot + 1] - heights[knot]) / width
        for item in range(len(values)):
            along = values[item] - low
            along = along if along > 0 else low - low
            scores[item] += slope * (along if along < width else width)


@kernel
def utilities(state: Array, layout: Array, grid: Array, values: Array, rows: Array) -> Array:
    """features · μ, without the batch score and the position."""
    mean = state[MEAN : MEAN + grid.shape[1]]
    everything, column = np.zeros(len(values)), np.empty(min(len(values), BLOCK))
    for start in range(0, len(values), BLOCK):
        block, scores = values[start : start + BLOCK], everything[start : start + BLOCK]
        for axis in range(len(layout)):
            first, end = layout[axis, FIRST], layout[axis, FIRST] + layout[axis, COUNT]
            missing = 0.0
            for knot in range(first, end):
                missing += grid[1, knot] * mean[knot]
            if layout[axis, SITE] >= 0:
                for item in range(len(block)):
                    column[item] = block[item, axis]
                    scores[item] += missing if math.isnan(column[item]) else mean[first]
                add_curve(grid[0][first:end], mean[first:end], column[: len(block)], scores)
                continue
            for item in range(len(block)):
                if math.isnan(block[item, axis]):
                    scores[item] += missing
                    continue
                bits = int(block[item, axis])
                while bits:
                    scores[item] += mean[first + lowest_bit(bits)]
                    bits &= bits - 1
        listed, weight = rows[start : start + BLOCK], mean[LAST]
        for slot in range(RECENT_COUNT):
            chosen = np.int32(state[RECENT + slot])
            for item in range(len(listed)):
                scores[item] += weight if listed[item] == chosen else 0.0
            weight = mean[LATELY] * (1 - _FADE) if slot == 0 else weight * _FADE
    return everything
