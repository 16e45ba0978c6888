"""Simulated people: the paper's three personas, and choosers who break its assumptions."""

from dataclasses import dataclass, replace

import numpy as np

from heedful.compute.arrays import Array

HOTELS, SHOWN = 1500, 15
ATTRIBUTES = ("price", "distance to centre", "distance to airport", "room size", "stars")
LOWS, HIGHS = np.array([60.0, 0, 0, 10, 1]), np.array([600.0, 20, 20, 60, 5])
LEVELS = 6

PERSONAS = {
    "businessman": ((300, 10, 10, 40, 5), (0.1, 0.2, 0.4, 0.1, 0.2)),
    "traveler": ((150, 5, 15, 25, 3), (0.2, 0.6, 0.1, 0.05, 0.05)),
    "student": ((100, 15, 20, 20, 2), (0.8, 0.05, 0.05, 0.05, 0.05)),
}
"""The paper's table 3: each persona's ideal values and weights."""


@dataclass(frozen=True, eq=False)
class World:
    """A generated catalogue and one person. `values` has a column for each numeric attribute.

    The person is content within `leeway` of the ideal of the attribute `chief`, which matters most.
    """

    values: Array
    utility: Array
    ideal: Array
    category: Array | None = None
    batch: Array | None = None
    earlier_utility: Array | None = None
    chief: int = 0
    leeway: float = 0.0


@dataclass(frozen=True)
class Chooser:
    """A kind of person. Utility has a standard deviation of 1 over the catalogue.

    Unless a field says otherwise, it falls with the weighted distance from an ideal point, which is
    uniform over the ranges, under weights that are uniform over the simplex. On the attribute
    that matters most, a `content` person accepts a range, which is 10% to 40% of the whole, and a
    `thrifty` one wants the least.
    """

    name: str
    noise: float = 0.15
    strays: float = 0.0
    looks_at: int = SHOWN
    power: int = 1
    monotone: bool = False
    skewed: bool = False
    attributes: int = 5
    mattering: int = 5
    category: bool = False
    batch: bool = False
    changes_after: int = 0
    content: bool = False
    thrifty: bool = False

    def world(self, random: np.random.Generator) -> World:
        shape = (HOTELS, self.attributes)
        values = random.lognormal(size=shape) if self.skewed else random.random(shape)
        world = self._person(values, random)
        if self.changes_after:
            return replace(world, earlier_utility=self._person(values, random).utility)
        if self.category:
            category = random.integers(LEVELS, size=HOTELS)
            extra = random.normal(size=LEVELS)[category]
            return replace(world, category=category, utility=_half_each(world.utility, extra))
        if self.batch:
            batch = random.normal(size=HOTELS)
            return replace(world, batch=batch, utility=_half_each(world.utility, batch))
        return world

    def pick(self, utility: Array, random: np.random.Generator) -> int:
        """The place chosen in a list, given the utilities in the order shown."""
        if self.strays and random.random() < self.strays:
            return int(random.integers(len(utility)))
        seen = utility[: self.looks_at]
        if self.noise:
            seen = seen + self.noise * random.gumbel(size=len(seen))
        return int(seen.argmax())

    def _person(self, values: Array, random: np.random.Generator) -> World:
        places = random.random(self.attributes)
        places = places.round() if self.monotone else places
        weights = np.zeros(self.attributes)
        weights[: self.mattering] = random.dirichlet(np.ones(self.mattering))
        weights = random.permutation(weights)
        chief, leeway = int(weights.argmax()), random.uniform(0.05, 0.2) if self.content else 0.0
        places[chief] = 0 if self.thrifty else leeway + places[chief] * (1 - 2 * leeway)
        ideal = np.diagonal(np.quantile(values, places, axis=0))
        gaps = np.abs(np.log(values / ideal) if self.skewed else values - ideal)
        gaps[:, chief] = np.maximum(gaps[:, chief] - leeway, 0)
        distance = (gaps**self.power * weights).sum(axis=1)
        return World(values, -distance / distance.std(), ideal, chief=chief, leeway=leeway)


EXACT = Chooser("exact", noise=0.0)
CONTENT = Chooser("content with a range", content=True)
THRIFTY = Chooser("as low as possible", thrifty=True)

CHOOSERS = (
    Chooser("a little noise"),
    Chooser("noise 0.5", noise=0.5),
    Chooser("20% random clicks", strays=0.2),
    Chooser("looks at the top 5 only", looks_at=5),
    Chooser("squared distance", power=2),
    Chooser("monotone attributes", monotone=True),
    Chooser("log-normal attributes", skewed=True),
    Chooser("20 attributes, 3 matter", attributes=20, mattering=3),
    Chooser("a category matters", category=True),
    Chooser("the batch score matters", batch=True),
    Chooser("after a change of taste", changes_after=50),
    CONTENT,
    THRIFTY,
)


def persona_world(name: str, random: np.random.Generator) -> World:
    """The paper's table 2: hotels with uniform attributes."""
    ideal, weights = map(np.array, PERSONAS[name])
    values = random.uniform(LOWS, HIGHS, (HOTELS, len(LOWS)))
    distance = (np.abs(values - ideal) / np.ptp(values, axis=0) * weights).sum(axis=1)
    return World(values, -distance, ideal)


def _half_each(utility: Array, extra: Array) -> Array:
    both = utility + extra / extra.std()
    return both / both.std()
