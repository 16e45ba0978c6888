"""What the values in a ratings table mean."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.kinds import EventKinds

Kind = Literal["stars", "counts", "visits"]

NO_VALUE = -1.0
"""The stored value of a rating that was empty: attention, with no preference."""


@dataclass(frozen=True)
class Feedback:
    """Stars, counts or visits; the top of a scale and whether it has halves; the kinds of event."""

    kind: Kind = "stars"
    scale: float = 5.0
    halves: bool = False
    events: EventKinds = field(default_factory=EventKinds, repr=False)

    @property
    def adds(self) -> bool:
        """Whether a pair's rows add up, as counts do, or the latest stands, as stars do."""
        return self.kind != "stars"

    @property
    def column(self) -> str:
        """The name of the values' column in a table."""
        return "count" if self.adds else "rating"

    @property
    def unstated(self) -> float:
        """The value of a row that gives none: one visit, or seen and not rated."""
        return 1.0 if self.adds else NO_VALUE

    @property
    def liked_above(self) -> float:
        return 3 * self.scale / 5 if self.kind == "stars" else 0.0

    def liked(self, values: Array) -> Array:
        return values > np.float32(self.liked_above)

    def combine(self, old: Array, new: Array) -> Array:
        """The values of pairs that are rated again. A row with no value changes nothing."""
        merged = new if self.kind == "stars" else np.maximum(old, 0) + new
        return np.where(new < 0, old, merged).astype(np.float32)

    def __str__(self) -> str:
        if self.kind != "stars":
            return self.kind
        return f"stars out of {self.scale:g}" + (", with halves" if self.halves else "")

    def strengths(self, values: Array) -> Array:
        """The counts that a Poisson model sees: float32, and 0 where there is no value."""
        strengths = np.maximum(values, np.float32(0))
        if self.kind != "stars":
            strengths += 1
            return np.log2(strengths, out=strengths)
        if self.scale > 10:
            strengths *= np.float32(10 / self.scale)
        elif self.halves:
            strengths *= 2
        return strengths
