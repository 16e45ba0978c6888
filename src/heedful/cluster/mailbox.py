"""Memory that the client shares with those workers that run on its own machine."""

from __future__ import annotations

import math
import mmap
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from heedful.compute.arrays import CACHE_LINE, Array

FOLDER = Path("/dev/shm")

Layout = Sequence[tuple[tuple[int, ...], np.dtype]]
"""Each array's shape and type."""


@contextmanager
def offered() -> Iterator[str]:
    """The name of an empty file that only this user can open, where there is a folder for it.

    The name goes when the block ends, and the memory when its last user lets go.
    """
    path = FOLDER / f"heedful-{secrets.token_hex(16)}"
    try:
        with suppress(OSError):
            path.touch(0o600, exist_ok=False)
        yield str(path)
    finally:
        path.unlink(missing_ok=True)


def reserve(path: str, layout: Layout) -> bool:
    """Whether there was room. Memory that is mapped without being reserved can fault later."""
    try:
        with open(path, "r+b") as file:
            os.posix_fallocate(file.fileno(), 0, _starts(layout)[-1])
    except OSError:
        return False
    return True


def attach(path: str, layout: Layout) -> list[Array]:
    with open(path, "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    return [
        np.frombuffer(memory, dtype, math.prod(shape), start).reshape(shape)
        for (shape, dtype), start in zip(layout, _starts(layout), strict=False)
    ]


def _starts(layout: Layout) -> list[int]:
    lines = [math.prod(shape) * dtype.itemsize // CACHE_LINE + 1 for shape, dtype in layout]
    return (CACHE_LINE * np.cumsum([0, *lines])).tolist()
