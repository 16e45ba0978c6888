"""Array types, aligned allocation and cheap growth."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Real = float | np.floating[Any]
Whole = int | np.integer[Any]

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line, so that a padded row never straddles one more."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


def distinct(*parts: Array) -> Array:
    """The row numbers in any of the parts, as rising int32. It is quicker than `np.unique`."""
    rows = np.concatenate(parts, dtype=np.int32, casting="unsafe")
    if len(rows) < 2:
        return rows
    rows.sort()
    fresh = np.ones(len(rows), np.bool_)
    np.not_equal(rows[1:], rows[:-1], fresh[1:])
    return rows[fresh]


def with_room(array: Array, rows: int) -> Array:
    """`array` if it has at least `rows` rows, else a zero-padded copy with some to spare.

    The spare rows make repeated growth cost a constant time for each row added.
    """
    if len(array) >= rows:
        return array
    grown = aligned_zeros((rows + rows // 4 + 16, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def section(arrays: Mapping[str, Array], name: str) -> dict[str, Array]:
    """The arrays that `nest` put under `name`."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def nest(name: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The same arrays, each named as if in the folder `name`."""
    return {f"{name}/{key}": array for key, array in arrays.items()}
