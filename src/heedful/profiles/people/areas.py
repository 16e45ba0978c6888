"""A large catalogue cut into small areas, so that a search need look only at those nearby."""

import math

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.data.place import EARTH_KM, Place

_SIZE = 256
_ROUNDING_KM = 0.01


class Areas:
    """Each row of `rows` is an area, and `boxes` has its south, north, west and east in radians.

    Items with no place have areas of their own, whose boxes are NaN. `loose` has the items that
    changed after the areas were cut, and so may be anywhere.
    """

    def __init__(self, place: Place, items: int) -> None:
        degrees = np.column_stack((place.latitude.values, place.longitude.values))
        points, known = np.radians(degrees), ~np.isnan(degrees.sum(axis=1))
        points[~known] = math.nan
        located, unlocated = np.flatnonzero(known), np.flatnonzero(~known)
        located = located[np.argsort(points[located, 0])]
        strips = np.arange(len(located)) // (_SIZE * (math.isqrt(len(located) // _SIZE) + 1))
        located = located[np.argsort(8.0 * strips + points[located, 1])]
        parts = [np.pad(p, (0, -len(p) % _SIZE), "edge") for p in (located, unlocated) if len(p)]
        self.rows = np.concatenate(parts).astype(np.int32).reshape(-1, _SIZE)
        north, east = points[self.rows].transpose(2, 0, 1)
        self.boxes = np.array([north.min(1), north.max(1), east.min(1), east.max(1)], np.float32)
        self._narrowest = np.cos(self.boxes[:2]).min(axis=0).clip(0)
        self.loose = np.arange(len(points), items, dtype=np.int32)

    def gaps(self, near: tuple[float, float]) -> Array:
        """For each area, the km that none of its items is nearer than, by the haversine formula."""
        (north, east), (lowest, highest, first, last) = map(math.radians, near), self.boxes
        up = np.sin(np.maximum(np.maximum(lowest - north, north - highest), 0) / 2) ** 2
        across = np.minimum(np.sin((first - east) / 2) ** 2, np.sin((last - east) / 2) ** 2)
        across[(first <= east) & (east <= last)] = 0
        haversine = np.minimum(up + math.cos(north) * self._narrowest * across, 0.99)
        return 1.999 * EARTH_KM * np.arcsin(np.sqrt(haversine)) - _ROUNDING_KM

    def items(self, areas: Array) -> Array:
        """The rising rows of these areas' items, and of the loose ones."""
        return distinct(self.rows[areas].ravel(), self.loose)
