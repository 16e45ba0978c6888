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

    @property
    def state(self) -> dict[str, Array]: ...


def iterate(inference: Steps, iterations: int | None, stage: str, executor: Executor) -> int:
    """Run exactly `iterations`, or until the items' traits stop moving. Returns the number run.

    A fit starts on a plateau, where the factors are nearly alike and part slowly but ever faster.
    So it has settled only when the movement is both small and falling.
    """
    most = iterations or _MOST
    traits = inference.means["traits"]
    watched = traits[:: len(traits) // _WATCHED_ITEMS + 1]
    before, last_movement = np.zeros_like(watched), np.zeros(1)

    def step(done: int) -> bool:
        checking = iterations is None and done % _CHECK_EVERY == 0
        inference.step(keep_means=checking or done == most)
        executor.progress(stage, done, iterations)
        if not checking:
            return False
        now = watched.copy()
        movement = np.abs(now - before).sum() / now.sum()
        settled = movement < _SETTLED and movement <= max(last_movement[0], 1e-5)
        before[:], last_movement[:] = now, movement
        return done >= _FEWEST and bool(settled)

    watch = {"watch/traits": before, "watch/movement": last_movement}
    return executor.journal.repeat(step, most, inference.state | watch)
