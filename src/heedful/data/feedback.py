"""What the values in a ratings table mean."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from heedful.compute.arrays import Array

Kind = Literal["stars", "counts", "visits"]

NO_VALUE = -1.0
"""The stored value of a rating that was empty: attention, with no preference."""


@dataclass(frozen=True)
class Feedback:
    """The kind of feedback and, for stars, the top of the scale and whether it has half steps."""

    kind: Kind = "stars"
    scale: float = 5.0
    halves: bool = False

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
