"""Operations on padded factor rows, given by flat offset."""

import numpy as np

from heedful.compute.arrays import Array, Real, aligned_zeros
from heedful.compute.kernel import inline
from heedful.compute.simd import LANES, fma, load, padded, prefetch, store, total


def pad_rows(rows: Array) -> Array:
    """An aligned float32 copy, widened with zeros to a whole number of vectors."""
    wide = aligned_zeros((len(rows), padded(rows.shape[1])))
    wide[:, : rows.shape[1]] = rows
    return wide


def narrowed(rows: Array) -> Array:
    """float32 rounded to bfloat16, in the uint16 that `load` and `store` take."""
    return ((rows.view(np.uint32) + np.uint32(0x8000)) >> 16).astype(np.uint16)


def widened(rows: Array) -> Array:
    """Rows as float32, whether they are kept so or as bfloat16."""
    if rows.dtype != np.uint16:
        return rows
    return np.left_shift(rows, 16, dtype=np.uint32).view(np.float32)


@inline
def dot(left: Array, left_at: int, right: Array, right_at: int, width: int) -> float:
    product = load(left, left_at) * load(right, right_at)
    for k in range(LANES, width, LANES):
        product = fma(load(left, left_at + k), load(right, right_at + k), product)
    return total(product)


@inline
def add_scaled(
    target: Array, target_at: int, source: Array, source_at: int, width: int, scale: Real
) -> None:
    k = 0
    while k < width:
        at = target_at + k
        store(target, at, fma(load(source, source_at + k), scale, load(target, at)))
        k += LANES


@inline
def prefetch_row(table: Array, at: int) -> None:
    """Ask for a row's first vector. The processor follows on by itself from there."""
    prefetch(table, at)
    prefetch(table, at + LANES // 2)
