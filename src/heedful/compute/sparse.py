"""A compressed sparse row matrix whose stored zeros are real entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import SERIAL, Executor, cut
from heedful.compute.kernel import inline, kernel

CsrArrays = tuple[Array, Array, Array]
"""The arrays of a `Csr`: indptr, indices and values."""

_ENTRIES_A_THREAD = 100_000
_BLOCKS_A_THREAD = 8


@dataclass(frozen=True, eq=False)
class Csr:
    """Row r's entries are `indptr[r]:indptr[r + 1]`, in rising column order, with no repeats.

    `indptr` is int64, `indices` int32 and `values` float32. A factor model's fit uses only
    `shape`, `nnz`, `degrees`, `column_counts`, `without_entries`, `map`, `joined`,
    `transposed` and `collect`, which a matrix that is spread over a cluster offers too.
    """

    indptr: Array
    indices: Array
    values: Array
    columns: int

    @classmethod
    def empty(cls, rows: int, columns: int) -> Csr:
        return cls(
            np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), columns
        )

    @classmethod
    def from_pairs(
        cls, rows: Array, columns: Array, shape: tuple[int, int], values: Array | None = None
    ) -> Csr:
        """Build from distinct (row, column) pairs in any order. Values default to 1."""
        rows, columns = np.asarray(rows, np.int64), np.asarray(columns, np.int32)
        order = np.argsort(rows * shape[1] + columns)
        indptr = np.zeros(shape[0] + 1, np.int64)
        np.cumsum(np.bincount(rows, minlength=shape[0]), out=indptr[1:])
        held = np.ones(len(rows), np.float32) if values is None else np.asarray(values)[order]
        return cls(indptr, columns[order], held.astype(np.float32, copy=False), shape[1])

    @classmethod
    def stacked(cls, blocks: Sequence[Csr]) -> Csr:
        """The rows of one or more blocks, in order. A single block is not copied."""
        if len(blocks) == 1:
            return blocks[0]
        indptr = np.cumsum(np.concatenate([[0], *(block.degrees for block in blocks)]))
        indices = np.concatenate([block.indices for block in blocks])
        values = np.concatenate([block.values for block in blocks])
        return cls(indptr, indices, values, blocks[0].columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.columns

    @property
    def nnz(self) -> int:
        return len(self.indices)

    @property
    def degrees(self) -> Array:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def arrays(self) -> CsrArrays:
        """The form that kernels take."""
        return self.indptr, self.indices, self.values

    def row(self, row: int) -> tuple[Array, Array]:
        start, end = self.indptr[row], self.indptr[row + 1]
        return self.indices[start:end], self.values[start:end]

    def rows(self, lo: int, hi: int) -> Csr:
        """Rows `lo:hi`, numbered from 0. They share this matrix's entries."""
        entries = slice(self.indptr[lo], self.indptr[hi])
        indptr = self.indptr[lo : hi + 1] - entries.start
        return Csr(indptr, self.indices[entries], self.values[entries], self.columns)

    def entry_rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), self.degrees)

    def column_counts(self) -> Array:
        return _column_counts(self.indices, self.columns)

    def with_values(self, values: Array) -> Csr:
        return Csr(self.indptr, self.indices, values.astype(np.float32, copy=False), self.columns)

    def select(self, keep: Array) -> Csr:
        """The entries for which the boolean `keep` holds, in a matrix of the same shape."""
        if len(keep) != self.nnz:
            raise IndexError(f"a mask of {len(keep)} does not fit {self.nnz} entries")
        count = np.count_nonzero(keep)
        kept = (
            np.empty(len(self.indptr), np.int64),
            np.empty(count, np.int32),
            np.empty(count, np.float32),
        )
        _select(self.arrays, keep, kept)
        return Csr(*kept, self.columns)

    def without_entries(self) -> Csr:
        return Csr.empty(*self.shape)

    def transposed(
        self, executor: Executor = SERIAL, allocate: Callable[[Array], Array] = np.empty_like
    ) -> Csr:
        indptr = np.zeros(self.columns + 1, np.int64)
        np.cumsum(self.column_counts(), out=indptr[1:])
        indices, values = allocate(self.indices), allocate(self.values)
        # Each thread passes over all the rows, for a share of the columns.
        shares = min(executor.threads, self.nnz // max(_ENTRIES_A_THREAD, 4 * self.shape[0]) + 1)
        bounds = np.searchsorted(indptr, self.nnz * np.arange(shares + 1) // shares).tolist()
        turned = indptr[:-1].copy(), indices, values
        executor.map(lambda span: _transpose(*span, self.arrays, turned), list(pairwise(bounds)))
        return Csr(indptr, indices, values, self.shape[0])

    def map(self, change: Callable[[Csr, int], Csr], executor: Executor = SERIAL) -> Csr:
        """Apply `change(block, first_row)` to each block of rows. One thread takes them whole."""
        if executor.threads == 1 or self.nnz < _ENTRIES_A_THREAD:
            return change(self, 0)
        ranges = cut(self.indptr, self.nnz / (_BLOCKS_A_THREAD * executor.threads))
        return Csr.stacked(executor.map(lambda rows: change(self.rows(*rows), rows[0]), ranges))

    def joined(self, other: Csr, change: Callable[[Csr, Csr], Csr]) -> Csr:
        """Apply `change` to each block of rows and the same rows of `other`."""
        return change(self, other)

    def collect(self) -> Csr:
        """The whole matrix in this process's memory."""
        return self


@inline
def find(indices: Array, start: int, end: int, column: int) -> int:
    """The first place in the sorted `indices[start:end]` that holds `column` or more."""
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (indices[start + half - 1] < column)  # No branch to mispredict.
        size -= half
    return start + (size == 1 and indices[start] < column)


@kernel
def _column_counts(indices: Array, columns: int) -> Array:
    counts = np.zeros(columns, np.int64)
    for column in indices:
        counts[column] += 1
    return counts


@kernel
def _select(link: CsrArrays, keep: Array, kept: CsrArrays) -> None:
    indptr, indices, values = link
    used = kept[0][0] = 0
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            if keep[entry]:
                kept[1][used], kept[2][used] = indices[entry], values[entry]
                used += 1
        kept[0][row + 1] = used


@kernel
def _transpose(lo: int, hi: int, link: CsrArrays, turned: CsrArrays) -> None:
    """Columns `lo:hi`. In place of row pointers, `turned` has the next free place of each row."""
    indptr, indices, values = link
    cursors, new_indices, new_values = turned
    for row in range(len(indptr) - 1):
        start, end = indptr[row], indptr[row + 1]
        for entry in range(find(indices, start, end, lo) if lo else start, end):
            column = indices[entry]
            if column >= hi:
                break
            place = cursors[column]
            cursors[column] = place + 1
            new_indices[place], new_values[place] = row, values[entry]
