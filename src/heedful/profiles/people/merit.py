"""Which attributes of a wide table a profile is about."""

import re
from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.space import Space

MAX_AXES = 32
"""A state grows with the square of its features."""

_CLEAR = 3.0
_USUAL = re.compile("price|cost|score|rating|review|stars|distance|size|type|brand|genre|categor")


def merit(slopes: Array, people: Array) -> float:
    """A z-score for an attribute's say in choices, whether people agree about it or not.

    `slopes` has a row for each list: how far its clicks leaned to each level. If the attribute does
    not matter, the products of two lists' slopes average 0, whether or not one person made both.
    """
    found = []
    for starts in ([0], np.flatnonzero(np.diff(people, prepend=-1))):
        one, two, four = (np.add.reduceat(slopes**power, starts) for power in (1, 2, 4))
        found.append((one**2 - two).sum() / np.sqrt(2 * (two**2 - four).sum().clip(0) + 1e-9))
    return float(max(found))


def narrowed(space: Space, merits: Mapping[str, float], filled: Mapping[str, float]) -> Space:
    """First those that clearly predict choices, then those named as people's concerns usually are,
    then the best filled."""

    def worth(name: str) -> tuple[float, bool, float]:
        found, usual = merits.get(name, 0.0), bool(_USUAL.search(name.lower()))
        return found * (found > _CLEAR), usual and filled[name] > 0.25, filled[name]

    kept = sorted((axis.name for axis in space), key=worth, reverse=True)[:MAX_AXES]
    return tuple(axis for axis in space if axis.name in kept)
