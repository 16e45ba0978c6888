"""The most popular items' leading taste factors, laid out to be screened in one pass."""

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.lanes import LANES
from heedful.models.blend.shortlist import HEAD, SCREEN_FACTORS
from heedful.models.blend.standing import RATERS


def most_popular(standing: Array, ties: Array) -> Array:
    return np.lexsort((ties, -standing[:, RATERS]))[:HEAD].astype(np.int32)


class Head:
    """`places[item]` is one more than the item's place in `items`, or 0 outside the head.

    A factor is a byte, in units of its item's `steps`, so that a pass leaves the cache intact.
    """

    def __init__(self, items: Array, vectors: Array, standing: Array) -> None:
        self.items = items
        self.places = np.zeros(len(standing), np.int32)
        self.tiles = aligned_zeros(
            (HEAD // LANES, min(SCREEN_FACTORS, vectors.shape[1]), LANES), np.int8
        )
        self.steps, self.popularity = aligned_zeros((2, HEAD))
        self.places[items] = np.arange(1, len(items) + 1)
        self._copy(items, vectors, standing)

    @property
    def arrays(self) -> tuple[Array, ...]:
        tiles = self.tiles[: -(-len(self.items) // LANES)]
        return self.items, self.places, tiles, self.steps, self.popularity

    def refresh(self, changed: Array, vectors: Array, standing: Array) -> None:
        """Follow changed items. One that is now popular enough takes the least popular's place."""
        self.places = with_room(self.places, len(standing))
        self._copy(changed[self.places[changed] > 0], vectors, standing)
        outside = changed[self.places[changed] == 0]
        outside = outside[np.argsort(-standing[outside, RATERS], kind="stable")]
        for item in outside[:HEAD].tolist():
            place = len(self.items)
            if place < HEAD:
                self.items = np.append(self.items, np.int32(item))
            else:
                place = int(self.popularity.argmin())
                if standing[item, RATERS] <= self.popularity[place]:
                    break
                self.places[self.items[place]] = 0
            self.items[place], self.places[item] = item, place + 1
            self._copy(self.items[place : place + 1], vectors, standing)

    def _copy(self, items: Array, vectors: Array, standing: Array) -> None:
        if not len(items):
            return
        places, leading = self.places[items] - 1, vectors[items, : self.tiles.shape[1]]
        self.steps[places] = steps = np.abs(leading).max(1) / 127 + 1e-30
        self.tiles[places // LANES, :, places % LANES] = np.rint(leading / steps[:, None])
        self.popularity[places] = standing[items, RATERS]
