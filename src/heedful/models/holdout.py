"""Setting training ratings aside, for a fit's own decisions."""

from dataclasses import replace
from functools import partial

import numpy as np

from heedful.compute.arrays import Array, Whole
from heedful.compute.kernel import inline, kernel
from heedful.compute.sparse import Csr


def hold_out(ratings: Csr, share: float, seed: int) -> tuple[Csr, Csr]:
    """The ratings kept and those held out. The draw is the same however the rows are sharded."""
    drawn = ratings.map(partial(_marked, share, seed))
    return drawn.map(partial(_side, False)), drawn.map(partial(_side, True)).collect()


def _marked(share: float, seed: int, block: Csr, first_row: int) -> Csr:
    """A block whose held-out entries have their columns' bits flipped, so below 0."""
    return replace(block, indices=_drawn(block.indptr, block.indices, first_row, share, seed))


def _side(held: bool, block: Csr, first_row: int) -> Csr:
    side = block.select((block.indices < 0) == held)
    return replace(side, indices=~side.indices) if held else side


def only_rows(matrix: Csr, wanted: Array) -> Csr:
    """The rows for which the boolean `wanted` holds, with the others left empty."""
    return matrix.map(partial(_only_rows, wanted)).collect()


def _only_rows(wanted: Array, block: Csr, first_row: int) -> Csr:
    return block.select(np.repeat(wanted[first_row : first_row + block.shape[0]], block.degrees))


@inline
def uniform(row: int, column: Whole, seed: int) -> float:
    """A number in [0, 1) that depends on these three alone (the SplitMix64 finish)."""
    state = (np.uint64(row) << np.uint64(32)) + np.uint64(column)
    state += np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (state >> np.uint64(11)) * 2.0**-53


@kernel
def _drawn(indptr: Array, indices: Array, first_row: int, share: float, seed: int) -> Array:
    drawn = np.empty(len(indices), np.int32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            held = uniform(first_row + row, indices[entry], seed) < share
            drawn[entry] = ~indices[entry] if held else indices[entry]
    return drawn
