"""Bounds on every item's utility, from one byte for each attribute.

A number's byte says in which short stretch of its curve it lies. A category has a byte for each
seven of its levels. So a bound is a few look-ups in small tables.
"""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.simd import lowest_bit
from heedful.compute.sparse import find
from heedful.profiles.bayes.features import BLOCK, add_curve, repeats
from heedful.profiles.bayes.state import COUNT, FIRST, LAST, LATELY, MEAN, RECENT, SITE

_MISSING, _BITS = 255, 7


def cells(layout: Array, grid: Array, values: Array) -> Array:
    columns = []
    for (first, count, site), column in zip(layout.tolist(), values.T, strict=True):
        known = np.nan_to_num(column)
        if site >= 0:
            marks = np.arange(count) * ((_MISSING - 1) // (count - 1))
            found = [np.interp(known, grid[0, first : first + count], marks)]
        else:
            found = [known.astype(np.int64) >> at & 2**_BITS - 1 for at in range(0, count, _BITS)]
        columns += [np.where(np.isnan(column), _MISSING, each).astype(np.uint8) for each in found]
    return np.column_stack(columns)


@kernel
def ceilings(
    state: Array,
    layout: Array,
    grid: Array,
    cells: Array,
    rows: Array,
    searched: int,
    distances: Array,
) -> Array:
    """`cells` are of the rising `rows` or, if there are none, of every row. Unless `searched` is
    -1, that axis has the values `distances`."""
    mean, (items, width) = state[MEAN : MEAN + grid.shape[1]], cells.shape
    tables, column = np.zeros((width, _MISSING + 1), np.float32), 0
    curve, unplaced = np.empty((2, len(mean)), np.float32), np.float32(0)
    for axis in range(len(layout)):
        first, count, missing = layout[axis, FIRST], layout[axis, COUNT], 0.0
        for knot in range(first, first + count):
            missing += grid[1, knot] * mean[knot]
            curve[0, knot], curve[1, knot] = grid[0, knot], mean[knot]
        if axis == searched:
            unplaced, column = np.float32(missing), column + 1
            continue
        tables[column, _MISSING] = missing
        if layout[axis, SITE] < 0:
            for level in range(0, count, _BITS):
                for bits in range(1, 1 << min(_BITS, count - level)):
                    height = mean[first + level + lowest_bit(bits)]
                    tables[column, bits] = tables[column, bits & (bits - 1)] + height
                column += 1
            continue
        steps = (_MISSING - 1) // (count - 1)
        for knot in range(count - 1):
            rise = (mean[first + knot + 1] - mean[first + knot]) / steps
            for step in range(steps):
                tables[column, knot * steps + step] = mean[first + knot] + rise * (
                    step + (rise > 0)
                )
        tables[column, (count - 1) * steps] = mean[first + count - 1]
        column += 1
    bounds = np.empty(items, np.float32)
    for start in range(0, items, BLOCK):
        block, out = cells[start : start + BLOCK], bounds[start : start + BLOCK]
        if searched >= 0:
            first, own = layout[searched, FIRST], distances[start : start + BLOCK]
            end = first + layout[searched, COUNT]
            for item in range(len(out)):
                out[item] = unplaced if math.isnan(own[item]) else curve[1, first]
            add_curve(curve[0][first:end], curve[1][first:end], own, out)
        else:
            for item in range(len(out)):
                out[item] = 0
        for column in range(width):
            table = tables[column]
            for item in range(len(out)):
                out[item] += table[block[item, column]]
    for slot in range(RECENT, MEAN):
        row = int(state[slot])
        place = find(rows, 0, len(rows), row) if len(rows) else row
        if 0 <= place < items:
            last, lately = repeats(state, row)
            bounds[place] += max(last * mean[LAST] + lately * mean[LATELY], 0.0)
    return bounds
