"""The most popular items' leading taste factors, laid out to be screened in one pass."""

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, with_room
from heedful.compute.simd import LANES
from heedful.models.blend.item_stats import RATERS
from heedful.models.blend.shortlist import HEAD, SCREEN_FACTORS


def most_popular(item_stats: Array, ties: Array) -> Array:
    return np.lexsort((ties, -item_stats[:, RATERS]))[:HEAD].astype(np.int32)


class Head:
    """`places[item]` is one more than the item's place in `items`, or 0 outside the head.

    A factor is a byte, in units of its item's `steps`, so that a pass leaves the cache intact.
    """

    def __init__(self, items: Array, vectors: Array, item_stats: Array) -> None:
        self.items = items
        self.places = np.zeros(len(item_stats), np.int32)
        self.tiles = aligned_zeros(
            (HEAD // LANES, min(SCREEN_FACTORS, vectors.shape[1]), LANES), np.int8
        )
        self.steps, self.popularity = aligned_zeros((2, HEAD))
        self.places[items] = np.arange(1, len(items) + 1)
        self._copy(items, vectors, item_stats)

    @property
    def arrays(self) -> tuple[Array, ...]:
        tiles = self.tiles[: -(-len(self.items) // LANES)]
        return self.items, self.places, tiles, self.steps, self.popularity

    def refresh(self, changed: Array, vectors: Array, item_stats: Array) -> None:
        """Follow changed items. One that is now popular enough takes the least popular's place."""
        self.places = with_room(self.places, len(item_stats))
        self._copy(changed[self.places[changed] > 0], vectors, item_stats)
        outside = changed[self.places[changed] == 0]
        outside = outside[np.argsort(-item_stats[outside, RATERS], kind="stable")]
        for item in outside[:HEAD].tolist():
            place = len(self.items)
            if place < HEAD:
                self.items = np.append(self.items, np.int32(item))
            else:
                place = int(self.popularity.argmin())
                if item_stats[item, RATERS] <= self.popularity[place]:
                    break
                self.places[self.items[place]] = 0
            self.items[place], self.places[item] = item, place + 1
            self._copy(self.items[place : place + 1], vectors, item_stats)

    def _copy(self, items: Array, vectors: Array, item_stats: Array) -> None:
        if not len(items):
            return
        places, leading = self.places[items] - 1, vectors[items, : self.tiles.shape[1]]
        self.steps[places] = steps = np.abs(leading).max(1) / 127 + 1e-30
        self.tiles[places // LANES, :, places % LANES] = np.rint(leading / steps[:, None])
        self.popularity[places] = item_stats[items, RATERS]
