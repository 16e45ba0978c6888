"""Products and inverses of small matrices, whose last bits no BLAS thread count can change."""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine
from heedful.profiles.bayes.tiles import TILE_COLUMNS, TILE_ROWS, add_tile

FLOOR = -30.0
"""The lowest standard score. Below it, Φ underflows."""


@inline
def normal_tail(t: float) -> tuple[float, float]:
    """Φ(t), and λ(t) = φ(t) / Φ(t)."""
    mass = 0.5 * math.erfc(-t * 0.7071067811865476)
    return mass, 0.3989422804014327 * math.exp(-0.5 * t * t) / mass


@kernel
def add_product(target: Array, left: Array, right: Array, lower: bool) -> None:
    """target += leftᵀ right, or only as much of it as covers the lower triangle."""
    height, width = target.shape
    if height < TILE_ROWS or width < TILE_COLUMNS:
        for row in range(height):
            for column in range(width):
                total = 0.0
                for k in range(len(left)):
                    total += left[k, row] * right[k, column]
                target[row, column] += total
        return
    for row in range(0, height, TILE_ROWS):
        for column in range(0, min(row + TILE_ROWS, width) if lower else width, TILE_COLUMNS):
            add_tile(target, left, right, row, column)


@routine
def product(left: Array, right: Array) -> Array:
    """leftᵀ right."""
    result = np.zeros((left.shape[1], right.shape[1]))
    add_product(result, left, right, len(result) < 0)
    return result


@routine
def combine(weights: Array, rows: Array) -> Array:
    """rowsᵀ weights."""
    result = np.zeros(rows.shape[1])
    for k in range(len(weights)):
        weight, source = weights[k], rows[k]
        for column in range(len(result)):
            result[column] += weight * source[column]
    return result


@kernel
def invert(matrix: Array) -> bool:
    """Invert a symmetric matrix in place. False if it is not positive definite."""
    size = len(matrix)
    for pivot in range(size):
        source = matrix[pivot]
        if not source[pivot] > 0:
            return False
        scale = 1 / source[pivot]
        source[pivot] = 1.0
        for column in range(size):
            source[column] *= scale
        for row in range(size):
            if row != pivot:
                out = matrix[row]
                factor, out[pivot] = out[pivot], 0.0
                for column in range(size):
                    out[column] -= factor * source[column]
    return True
