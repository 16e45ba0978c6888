"""When each rating was given, so that a late arrival cannot overwrite a newer rating."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import find
from heedful.compute.sparse import Csr

NEVER = np.iinfo(np.int64).min


class RatingTimes:
    """The fitted ratings' times, which never change, and a dictionary of the later ones."""

    def __init__(self, ratings: Csr, times: Array) -> None:
        self._ratings, self._times = ratings, times
        self._later: dict[int, int] = {}

    def of(self, users: Array, items: Array) -> Array:
        """Microseconds since 1970 for each pair, or `NEVER`."""
        times = self.fitted(users, items)
        if self._later:
            pairs = zip(pair_keys(users, items).tolist(), times.tolist(), strict=True)
            times = np.array([self._later.get(key, time) for key, time in pairs], np.int64)
        return times

    def set(self, users: Array, items: Array, times: Array) -> None:
        self._later.update(zip(pair_keys(users, items).tolist(), times.tolist(), strict=True))

    def forget(self, user: int, items: Array) -> None:
        for key in pair_keys(np.array(user), items).tolist():
            self._later.pop(key, None)

    def aligned_with(self, ratings: Csr) -> Array:
        """The time of each entry of the current ratings."""
        if ratings is self._ratings:
            return self._times
        users = ratings.entry_rows()
        times = self.fitted(users, ratings.indices)
        keys = np.fromiter(self._later, np.int64)
        changed = (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)
        times[places_of(ratings.indptr, ratings.indptr[1:], ratings.indices, *changed)] = (
            np.fromiter(self._later.values(), np.int64)
        )
        return times

    def fitted(self, users: Array, items: Array) -> Array:
        """The same, as the data stood when it was fitted or loaded."""
        indptr = self._ratings.indptr
        places = places_of(indptr, indptr[1:], self._ratings.indices, users, items)
        times = np.full(len(places), NEVER)
        times[places >= 0] = self._times[places[places >= 0]]
        return times


def pair_keys(rows: Array, columns: Array) -> Array:
    return rows.astype(np.int64) << 32 | columns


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
