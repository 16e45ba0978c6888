"""Reshaping ratings and follows into the links that ALS solves for."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, CsrArrays, find


def with_selves(follows: Csr, users: Array) -> Csr:
    """Link each row to its own user too, which ties a person's column to their own taste."""
    indptr = follows.indptr + np.arange(len(users) + 1)
    indices = _with_selves(follows.indptr, follows.indices, users)
    return Csr(indptr, indices, np.ones(len(indices), np.float32), follows.columns)


def into_slots(slots: Array, count: int, block: Csr, first_row: int = 0) -> Csr:
    """Renumber columns by the rising `slots`, dropping those in slot 0."""
    return Csr(*_into_slots(block.arrays, slots), count)


@kernel
def _with_selves(indptr: Array, indices: Array, users: Array) -> Array:
    longer = np.empty(len(indices) + len(users), np.int32)
    for row, user in enumerate(users):
        place = find(indices, indptr[row], indptr[row + 1], user)
        longer[place + row] = user
        for entry in range(indptr[row], indptr[row + 1]):
            longer[entry + row + (entry >= place)] = indices[entry]
    return longer


@kernel
def _into_slots(link: CsrArrays, slots: Array) -> CsrArrays:
    indptr, indices, values = link
    new_indptr, used = np.zeros(len(indptr), np.int64), 0
    new_indices, new_values = np.empty(len(indices), np.int32), np.empty(len(indices), np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            new_indices[used], new_values[used] = slots[indices[entry]], values[entry]
            used += new_indices[used] > 0
        new_indptr[row + 1] = used
    return new_indptr, new_indices[:used], new_values[:used]
