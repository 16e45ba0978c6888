"""Running a Poisson fit for a set number of iterations, or until it has settled."""

from typing import Protocol

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor

_CHECK_EVERY = 10
_FEWEST = 50
_MOST = 400
_SETTLED = 0.003
_WATCHED_ITEMS = 4096


class Steps(Protocol):
    def step(self, keep_means: bool = True) -> None: ...

    @property
    def means(self) -> dict[str, Array]: ...


def iterate(inference: Steps, iterations: int | None, stage: str, executor: Executor) -> int:
    """Run exactly `iterations`, or until the items' traits stop moving. Returns the number run.

    A fit starts on a plateau, where the factors are nearly alike and part slowly but ever faster.
    So it has settled only when the movement is both small and falling.
    """
    most = iterations or _MOST
    before, last_movement = None, 0.0
    for done in range(1, most + 1):
        checking = iterations is None and done % _CHECK_EVERY == 0
        inference.step(keep_means=checking or done == most)
        executor.progress(stage, done, iterations)
        if checking:
            traits = inference.means["traits"]
            now = traits[:: len(traits) // _WATCHED_ITEMS + 1].copy()
            movement = np.inf if before is None else np.abs(now - before).sum() / now.sum()
            if done >= _FEWEST and movement < _SETTLED and movement <= max(last_movement, 1e-5):
                break
            before, last_movement = now, movement
    return done
