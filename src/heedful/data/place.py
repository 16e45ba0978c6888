"""Where items are, and how far each is from a point."""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.data.attributes import Attribute
from heedful.errors import HeedfulError

EARTH_KM = 6371.0088


def check_point(near: object, field: str = "near") -> tuple[float, float]:
    """A latitude and a longitude in degrees, from a pair or from text such as `42.36,-71.06`."""
    try:
        parts = list(map(float, near.split(","))) if isinstance(near, str) else near
        latitude, longitude = parts if isinstance(parts, Iterable) else ()
        numbers = all(
            isinstance(x, Real) and not isinstance(x, bool) for x in (latitude, longitude)
        )
        if numbers and abs(latitude) <= 90 and abs(longitude) <= 180:
            return float(latitude), float(longitude)
    except ValueError, TypeError:
        pass
    problem = "must be a latitude from -90 to 90 and a longitude from -180 to 180, in that order"
    raise HeedfulError(f"{field} {problem}, as in 42.36,-71.06", field=field, value=near)


class Place:
    """Two attributes, and each item as a point on the unit sphere."""

    def __init__(self, latitude: Attribute, longitude: Attribute) -> None:
        self.latitude, self.longitude = latitude, longitude
        self._points = self._store = _on_sphere(latitude.values, longitude.values)

    def refresh(self, rows: Array) -> None:
        """Follow the attributes, in these rows and any new ones."""
        count = len(self.latitude.values)
        rows = np.concatenate((rows, np.arange(len(self._points), count)))
        self._store = with_room(self._store, count)
        self._store[rows] = _on_sphere(self.latitude.values[rows], self.longitude.values[rows])
        self._points = self._store[:count]

    def distances(self, near: tuple[float, float], rows: Array | None = None) -> Array:
        """float32 great-circle km to every item, or to `rows`. NaN for an item with no place."""
        point = _on_sphere(*np.array(check_point(near))[:, None])[0]
        halves = _half_chords(self._points if rows is None else self._points[rows], point)
        return np.multiply(np.arcsin(halves, out=halves), np.float32(2 * EARTH_KM), out=halves)


def _on_sphere(latitudes: Array, longitudes: Array) -> Array:
    north, east = np.radians(latitudes), np.radians(longitudes)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return np.column_stack(axes).astype(np.float32)


@kernel
def _half_chords(points: Array, point: Array) -> Array:
    flat, halves = points.reshape(-1), np.empty(len(points), np.float32)
    x, y, z, shrink = point[0], point[1], point[2], np.float32(0.4999999)
    for row in range(len(halves)):
        a, b, c = flat[3 * row] - x, flat[3 * row + 1] - y, flat[3 * row + 2] - z
        # Just under a half, so that rounding cannot take the antipode past 1.
        halves[row] = shrink * math.sqrt(a * a + b * b + c * c)
    return halves
