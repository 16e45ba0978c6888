"""A compressed sparse row matrix whose stored zeros are real entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel


@dataclass(frozen=True, eq=False)
class Csr:
    """Row r's entries are `indptr[r]:indptr[r + 1]`, in rising column order, with no repeats.

    `indptr` is int64, `indices` int32 and `values` float32. A factor model's fit uses only
    `shape`, `nnz`, `degrees`, `column_counts`, `without_entries`, `map`, `transposed` and
    `collect`, which a matrix that is spread over a cluster offers too.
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
        return np.diff(self.indptr)

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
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
        return replace(self, values=values.astype(np.float32, copy=False))

    def select(self, keep: Array) -> Csr:
        """The entries for which the boolean `keep` holds, in a matrix of the same shape."""
        indptr = _kept_indptr(self.indptr, keep)
        return Csr(indptr, self.indices[keep], self.values[keep], self.columns)

    def without_entries(self) -> Csr:
        return Csr.empty(*self.shape)

    def transposed(self, allocate: Callable[[Array], Array] = np.empty_like) -> Csr:
        indptr = np.zeros(self.columns + 1, np.int64)
        np.cumsum(self.column_counts(), out=indptr[1:])
        indices, values = allocate(self.indices), allocate(self.values)
        _transpose(*self.arrays, indptr[:-1].copy(), indices, values)
        return Csr(indptr, indices, values, self.shape[0])

    def map(self, change: Callable[[Csr, int], Csr]) -> Csr:
        """Apply `change(block, first_row)` to each block of rows. Here the matrix is one block."""
        return change(self, 0)

    def collect(self) -> Csr:
        """The whole matrix in this process's memory."""
        return self


@kernel
def _column_counts(indices: Array, columns: int) -> Array:
    counts = np.zeros(columns, np.int64)
    for column in indices:
        counts[column] += 1
    return counts


@kernel
def _kept_indptr(indptr: Array, keep: Array) -> Array:
    kept = np.zeros(len(indptr), np.int64)
    total = 0
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            total += keep[entry]
        kept[row + 1] = total
    return kept


@kernel
def _transpose(
    indptr: Array,
    indices: Array,
    values: Array,
    cursor: Array,
    new_indices: Array,
    new_values: Array,
) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            place = cursor[indices[entry]]
            cursor[indices[entry]] = place + 1
            new_indices[place] = row
            new_values[place] = values[entry]
