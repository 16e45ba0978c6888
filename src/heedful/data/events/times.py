"""When each rating was given, so that a late arrival cannot overwrite a newer rating."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import pair_keys, places_of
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
