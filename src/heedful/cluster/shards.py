"""A sparse matrix whose blocks of rows lie on the workers."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from heedful.cluster.connection import Cluster
from heedful.compute.arrays import Array
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, CsrArrays

SHARD_ENTRIES = 32_000_000
_ROW_WORK = 8


class Sharded:
    """What a factor model's fit uses of a `Csr`. This process holds only the row pointers.

    Block b holds rows `bounds[b]:bounds[b + 1]`. It is a future, which Dask works out again from
    the files if its worker dies.
    """

    def __init__(self, cluster: Cluster, blocks: list[Any], bounds: list[int]) -> None:
        self.cluster, self.blocks, self.bounds = cluster, blocks, bounds
        outlines = cluster.gather([cluster.submit(_outline, block) for block in blocks])
        self.indptr = np.cumsum(np.concatenate([[0], *(degrees for degrees, _ in outlines)]))
        self.columns: int = outlines[0][1]

    @property
    def shape(self) -> tuple[int, int]:
        return self.bounds[-1], self.columns

    @property
    def nnz(self) -> int:
        return int(self.indptr[-1])

    @property
    def degrees(self) -> Array:
        return np.diff(self.indptr)

    def column_counts(self) -> Array:
        return self._column_counts.copy()

    @cached_property
    def _column_counts(self) -> Array:
        counted = [self.cluster.submit(Csr.column_counts, block) for block in self.blocks]
        return sum((self.cluster.gather([one])[0] for one in counted), np.zeros(1, np.int64))

    def without_entries(self) -> Csr:
        return Csr.empty(*self.shape)

    def map(self, change: Callable[[Csr, int], Csr], executor: Executor = SERIAL) -> Sharded:
        cluster, held = self.cluster, self.cluster.hold(change)
        places = zip(self.blocks, self.bounds, homes(cluster, len(self.blocks)), strict=False)
        blocks = [cluster.submit(_changed, held, block, lo, on=home) for block, lo, home in places]
        return Sharded(cluster, blocks, self.bounds)

    def joined(self, other: Sharded, change: Callable[[Csr, Csr], Csr]) -> Sharded:
        cluster = self.cluster
        places = homes(cluster, len(self.blocks))
        blocks = [
            cluster.submit(_joined, change, block, *other.pieces(*rows), on=home)
            for block, rows, home in zip(self.blocks, pairwise(self.bounds), places, strict=True)
        ]
        return Sharded(cluster, blocks, self.bounds)

    def transposed(self, executor: Executor = SERIAL) -> Sharded:
        cluster = self.cluster
        bounds = shard_bounds(self.column_counts(), len(cluster.workers()))
        turned = [cluster.submit(Csr.transposed, block) for block in self.blocks]
        blocks = [
            cluster.submit(
                _side_by_side, *(cluster.submit(Csr.rows, one, *rows) for one in turned), on=home
            )
            for rows, home in zip(pairwise(bounds), homes(cluster, len(bounds) - 1), strict=True)
        ]
        del turned  # Dask drops each once it is used.
        return Sharded(cluster, blocks, bounds)

    def collect(self) -> Csr:
        return Csr.stacked(self.cluster.gather(self.blocks))

    def pieces(self, lo: int, hi: int) -> list[Any]:
        """Futures for blocks that together are rows `lo:hi`."""
        return [
            self.cluster.submit(Csr.rows, self.blocks[block], *rows)
            for block, *rows in overlaps(self.bounds, lo, hi)
        ]


def shard_bounds(degrees: Array, workers: int) -> list[int]:
    """Where to cut rows into shards of about equal work, the same number for each worker."""
    work = np.cumsum(np.append(0, degrees + _ROW_WORK))
    count = workers * (int(work[-1]) // (workers * SHARD_ENTRIES) + 1)
    inner = np.searchsorted(work, work[-1] * np.arange(1, count) // count)
    return np.unique([0, *inner, len(degrees)]).tolist() if len(degrees) else [0, 0]


def homes(cluster: Cluster, count: int) -> list[str]:
    """A worker for each of `count` things, with neighbours together."""
    workers = list(cluster.workers())
    return [workers[place * len(workers) // count] for place in range(count)]


def overlaps(bounds: Sequence[int], lo: int, hi: int) -> Iterator[tuple[int, int, int]]:
    """Each block that has some of rows `lo:hi`, and which of its own rows those are."""
    for block, (first, end) in enumerate(pairwise(bounds)):
        if first < hi and lo < end:
            yield block, max(lo, first) - first, min(hi, end) - first


def _outline(block: Csr) -> tuple[Array, int]:
    return block.degrees, block.columns


def _changed(change: Callable[[Csr, int], Csr], block: Csr, first_row: int) -> Csr:
    return change(block, first_row)


def _joined(change: Callable[[Csr, Csr], Csr], block: Csr, *pieces: Csr) -> Csr:
    return change(block, Csr.stacked(pieces))


def _side_by_side(*blocks: Csr) -> Csr:
    indptr = np.sum([block.indptr for block in blocks], axis=0)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], blocks[0].values.dtype)
    cursors, columns = indptr[:-1].copy(), 0
    for block in blocks:
        _append(block.arrays, columns, cursors, indices, values)
        columns += block.columns
    return Csr(indptr, indices, values, columns)


@kernel
def _append(block: CsrArrays, shift: int, cursors: Array, indices: Array, values: Array) -> None:
    for row in range(len(cursors)):
        place = cursors[row]
        for entry in range(block[0][row], block[0][row + 1]):
            indices[place], values[place] = block[1][entry] + shift, block[2][entry]
            place += 1
        cursors[row] = place
