"""Saving a long fit as it goes, and taking it up again."""

import hashlib
import json
import time
import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from heedful import __version__
from heedful.compute.arrays import Array
from heedful.compute.journal import Journal, Step
from heedful.data.dataset import Dataset
from heedful.errors import HeedfulError, check_number
from heedful.files import PathLike, check_writable
from heedful.models.base import Model
from heedful.models.registry import settings_of
from heedful.storage import archive

_KIND = "checkpoint"
_USUAL_SECONDS = 60
_WORK_PER_SAVE = 10


class Checkpoint:
    """A file in which a fit is saved every so many seconds, and which the same fit resumes from.

    Left out, `every` is a minute, or ten times as long as a save takes if that is longer.
    `note` is told of a resumed fit, and `warn` of a checkpoint that belongs to another one.
    """

    def __init__(
        self,
        path: PathLike,
        every: float | None = None,
        note: Callable[[str], None] = lambda text: None,
        warn: Callable[[str], None] = warnings.warn,
    ) -> None:
        if every is not None:
            check_number("the time between checkpoints", every, 0, 1_000_000)
        check_writable(path)
        self.path, self.every, self.note, self.warn = Path(path).expanduser(), every, note, warn
        self.found = self._read() if self.path.exists() else None

    def _read(self) -> tuple[dict, dict[str, Array]]:
        try:
            kind, meta, arrays, _ = archive.read(self.path)
        except HeedfulError:
            kind = None
        if kind != _KIND:
            raise HeedfulError(
                f"{self.path} is not a whole checkpoint; delete it, or name another file for one"
            )
        return meta, arrays

    def journal(self, data: Dataset, model: Model) -> Journal:
        return _Kept(self, data, model)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class _Kept(Journal):
    """`steps` counts each loop's steps so far, and `ended` the loops that are over."""

    def __init__(self, checkpoint: Checkpoint, data: Dataset, model: Model) -> None:
        self.checkpoint, self.data, self.model = checkpoint, data, model
        self.steps: list[int] = []
        self.ended = self.begun = 0
        self.arrays: dict[str, Array] = {}
        self.saved: dict[str, Array] = {}
        self.due = time.monotonic() + self._pause(0)
        found, checkpoint.found = checkpoint.found, None
        if found and found[0]["fit"] == self.identity:
            self.steps, self.ended, self.saved = found[0]["steps"], found[0]["ended"], found[1]
            checkpoint.note(f"Resuming from {checkpoint.path}, after {sum(self.steps)} iterations")
        elif found:
            checkpoint.warn(
                f"{checkpoint.path} is of other data or settings, so this fit starts anew"
            )
        self.resumed_loops = len(self.steps)

    @cached_property
    def identity(self) -> str:
        """A digest of all that the fit's result depends on."""
        data, model = self.data, self.model
        arrays = [*data.ratings.arrays, *data.follows.arrays, data.users.ties, data.items.ties]
        arrays += [] if data.times is None else [data.times]
        arrays += [] if data.history is None else [data.history.indptr, *data.history.events]
        facts = __version__, archive.VERSION, model.name, settings_of(model), data.feedback.facts()
        digest = hashlib.sha256(json.dumps([facts, list(map(len, arrays))]).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def repeat(self, step: Step, most: int, state: Mapping[str, Array]) -> int:
        loop, self.begun = self.begun, self.begun + 1
        self.arrays |= state
        if loop < self.resumed_loops:
            for name, array in state.items():
                array[...] = self.saved[name]
        else:
            self.steps.append(0)
            self.saved = {}
        while self.ended <= loop:
            self.steps[loop] += 1
            if step(self.steps[loop]) or self.steps[loop] == most:
                self.ended += 1
            if time.monotonic() >= self.due:
                self._save()
        return self.steps[loop]

    def once(self, name: str, work: Callable[[], ArrayLike]) -> Array:
        key = f"once/{name}"
        self.arrays[key] = np.array(self.saved[key] if key in self.saved else work())
        return self.arrays[key]

    def _save(self) -> None:
        meta = {"fit": self.identity, "steps": self.steps, "ended": self.ended}
        start = time.monotonic()
        archive.write(self.checkpoint.path, _KIND, meta, self.arrays)
        self.due = time.monotonic() + self._pause(time.monotonic() - start)

    def _pause(self, save_seconds: float) -> float:
        every = self.checkpoint.every
        return max(_USUAL_SECONDS, _WORK_PER_SAVE * save_seconds) if every is None else every
