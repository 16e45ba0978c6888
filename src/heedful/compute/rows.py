"""Sparse rows that can be edited at a cost that does not depend on the size of the matrix."""

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, CsrArrays, find

RowArrays = tuple[Array, Array, Array]
"""The arrays of a `Rows`: spans, indices and values."""


class Rows:
    """Row r's entries are `spans[r, 0]:spans[r, 1]`, in rising column order.

    A row may grow in place up to `spans[r, 2]`; past that it moves to the end of the heap, with
    room to spare. The arrays of the matrix it starts from are shared until the first edit.
    """

    def __init__(self, matrix: Csr) -> None:
        self.count = matrix.shape[0]
        self.spans = np.column_stack((matrix.indptr[:-1], matrix.indptr[1:], matrix.indptr[1:]))
        self.indices, self.values = matrix.indices, matrix.values
        self._used = matrix.nnz
        self._unedited: Csr | None = matrix

    @property
    def arrays(self) -> RowArrays:
        """The form that kernels take."""
        return self.spans, self.indices, self.values

    def row(self, row: int) -> tuple[Array, Array]:
        """Views of a row's columns and values, valid until the next edit."""
        start, end, _ = self.spans[row].tolist()
        return self.indices[start:end], self.values[start:end]

    def degree(self, row: int) -> int:
        return int(self.spans[row, 1] - self.spans[row, 0])

    def degrees(self, rows: Array | None = None) -> Array:
        spans = self.spans[: self.count] if rows is None else self.spans.take(rows, 0)
        return spans[:, 1] - spans[:, 0]

    def grow(self, count: int) -> None:
        self.spans = with_room(self.spans, count)
        self.count = max(self.count, count)

    def put(self, rows: Array, columns: Array, values: Array) -> None:
        """Set entries, in the order given."""
        self._own()
        rows, columns = rows.astype(np.int32), columns.astype(np.int32)
        values = values.astype(np.float32)
        done = 0
        while done < len(rows):
            done, self._used, needed = _put(*self.arrays, self._used, rows, columns, values, done)
            self.indices = with_room(self.indices, needed)
            self.values = with_room(self.values, needed)

    def remove(self, rows: Array, columns: Array) -> None:
        """Delete entries. Those that do not exist are passed over."""
        self._own()
        _remove(*self.arrays, rows.astype(np.int32), columns.astype(np.int32))

    def replace(self, rows: Array, new: Csr) -> None:
        """Give these rows the entries of `new`'s rows, in place of all that they had."""
        old = self.take(rows, new.columns)
        self.remove(rows[old.entry_rows()], old.indices)
        self.put(rows[new.entry_rows()], new.indices, new.values)

    def matrix(self, columns: int) -> Csr:
        """A compact snapshot that later edits do not touch."""
        if self._unedited is not None and self._unedited.shape == (self.count, columns):
            return self._unedited
        return self.take(np.arange(self.count), columns)

    def take(self, rows: Array, columns: int) -> Csr:
        """A copy of some rows, in the order given."""
        return Csr(*_gather(*self.arrays, rows.astype(np.int32)), columns)

    def _own(self) -> None:
        if self._unedited is not None:
            self.indices = with_room(self.indices, len(self.indices) + 1)
            self.values = with_room(self.values, len(self.values) + 1)
            self._unedited = None


@kernel
def _put(
    spans: Array,
    indices: Array,
    values: Array,
    used: int,
    rows: Array,
    columns: Array,
    new_values: Array,
    first: int,
) -> tuple[int, int, int]:
    """Returns the edits done, the heap used, and the heap needed before it can go on."""
    for edit in range(first, len(rows)):
        row, column = rows[edit], columns[edit]
        start, end = spans[row, 0], spans[row, 1]
        place = find(indices, start, end, column)
        if place == end or indices[place] != column:
            if end == spans[row, 2]:
                limit = used + (end - start) * 3 // 2 + 4
                if limit > len(indices):
                    return edit, used, limit
                shift = used - start
                for entry in range(start, end):
                    indices[entry + shift], values[entry + shift] = indices[entry], values[entry]
                place, end = place + shift, end + shift
                spans[row, 0], spans[row, 2], used = used, limit, limit
            for entry in range(end, place, -1):
                indices[entry], values[entry] = indices[entry - 1], values[entry - 1]
            spans[row, 1] = end + 1
        indices[place], values[place] = column, new_values[edit]
    return len(rows), used, used


@kernel
def _remove(spans: Array, indices: Array, values: Array, rows: Array, columns: Array) -> None:
    for edit in range(len(rows) - 1, -1, -1):
        row = rows[edit]
        end = spans[row, 1]
        place = find(indices, spans[row, 0], end, columns[edit])
        if place < end and indices[place] == columns[edit]:
            for entry in range(place, end - 1):
                indices[entry], values[entry] = indices[entry + 1], values[entry + 1]
            spans[row, 1] = end - 1


@kernel
def _gather(spans: Array, indices: Array, values: Array, rows: Array) -> CsrArrays:
    indptr = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        indptr[place + 1] = indptr[place] + spans[row, 1] - spans[row, 0]
    new_indices, new_values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for place in range(len(rows)):
        shift = spans[rows[place], 0] - indptr[place]
        for entry in range(indptr[place], indptr[place + 1]):
            new_indices[entry], new_values[entry] = indices[entry + shift], values[entry + shift]
    return indptr, new_indices, new_values


@kernel
def places_of(starts: Array, ends: Array, indices: Array, rows: Array, columns: Array) -> Array:
    """Where each (row, column) is stored in sparse rows, or -1."""
    places = np.full(len(rows), -1, np.int64)
    for pair in range(len(rows)):
        if 0 <= rows[pair] < len(ends):
            end = ends[rows[pair]]
            place = find(indices, starts[rows[pair]], end, columns[pair])
            if place < end and indices[place] == columns[pair]:
                places[pair] = place
    return places


def contains(matrix: Csr, rows: Array, columns: Array) -> Array:
    """Whether each pair is an entry of `matrix`. Pairs may lie outside its shape."""
    pairs = rows.astype(np.int32), columns.astype(np.int32)
    return places_of(matrix.indptr, matrix.indptr[1:], matrix.indices, *pairs) >= 0


def pair_keys(rows: Array, columns: Array) -> Array:
    """One int64 for each pair, in the pairs' own order."""
    return (rows.astype(np.int64) << 32) + columns
