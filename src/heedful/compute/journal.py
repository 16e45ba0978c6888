"""The points at which a fit can be saved, and taken up again."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from heedful.compute.arrays import Array

Step = Callable[[int], bool | None]
"""Called with its own number, from 1. Returning True ends the loop."""


class Journal:
    """Runs a fit's loops. This one keeps nothing; `recommender.checkpoints` keeps them in a file.

    A resumed fit runs again from the top, and its journal skips the work that was done. So a fit
    takes the same path every time, and whatever it works out from a loop's state before a later
    loop changes that state goes through `once`.
    """

    def repeat(self, step: Step, most: int, state: Mapping[str, Array]) -> int:
        """Run up to `most` steps, and return how many ran.

        `state` is all that the steps carry forward. They change its arrays in place, and nothing
        else changes them. A name stands for the same thing in all of a fit's loops.
        """
        return next((done for done in range(1, most + 1) if step(done)), most)

    def once(self, name: str, work: Callable[[], ArrayLike]) -> Array:
        """What `work` returns, or returned in the run that is being resumed."""
        return np.asarray(work())
