"""All that one serving process holds, from its start to its clean stop."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from heedful.errors import HeedfulError
from heedful.files import editing
from heedful.recommender.recommender import Recommender
from heedful.service.evaluating import Evaluator
from heedful.service.log.follower import Follower
from heedful.service.log.replica import Replica
from heedful.service.log.store import Store
from heedful.service.log.writer import Writer
from heedful.service.maintenance import Maintenance
from heedful.service.metrics import Metrics
from heedful.service.outcomes.report import Outcomes
from heedful.service.refits import Refits
from heedful.service.snapshots import Snapshots

logger = logging.getLogger("heedful")

_SWITCH_SECONDS = 0.0005


@dataclass(frozen=True)
class Settings:
    model: Path
    key_digest: bytes = field(repr=False)
    db: str | None = field(default=None, repr=False)
    evaluate: bool = False
    """Whether to start an evaluation at once."""
    holdback: float = 0.0
    """The share of people who get the trending list, for comparison."""
    public_activity: bool = False
    """Whether reasons may name the people whom one follows."""
    refit: bool = True
    """Whether to fit the model afresh whenever its data has grown or aged enough."""
    keep_days: float = 90.0
    """How long an event stays in the log, once a saved model holds it."""


class Worker:
    """Making one loads the model, warms its kernels and applies the stored events."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.db, settings.model)
        snapshots = Snapshots(self.store, threads=1)
        try:
            with editing(self.store.model):
                snapshots.tidy()
            replica = snapshots.open()
        except HeedfulError:
            self.store.close()
            raise
        self.follower = Follower(self.store, replica, partial(self._rebuilt, snapshots))
        self.writer, self.maintenance = Writer(self.follower), Maintenance(self.follower, snapshots)
        self.maintenance.keep_days = settings.keep_days
        self.refits = Refits(self.follower, self.maintenance, settings.db, settings.refit)
        self.metrics, self.evaluator = Metrics(self.follower), Evaluator(self.store)
        self.outcomes = Outcomes(self.follower)
        self.failed = False
        self.stop: Callable[[], None] = partial(signal.raise_signal, signal.SIGTERM)

    async def current(self) -> Recommender:
        """The recommender, with every acknowledged event in it."""
        await self.follower.fresh()
        return self.follower.replica.rec

    def refit_status(self) -> dict[str, Any]:
        """The model's age and the events since its fit, and how the refits by itself have gone."""
        return self.refits.status()

    @asynccontextmanager
    async def running(self, _: object = None) -> AsyncIterator[None]:
        duties = self.follower.follow, self.writer.run, self.maintenance.poll, self.maintenance.tend
        tasks = [asyncio.create_task(duty()) for duty in (*duties, self.refits.run)]
        for task in tasks:
            task.add_done_callback(self._stop_on_failure)
        if self.settings.evaluate:
            self.evaluator.start(self.follower.replica)
        # The libraries' objects live for ever, and each pass over them would stall the requests.
        gc.freeze()
        # An event gives up the GIL many times, and a thread that loads a model would keep it 5 ms.
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield
        finally:
            # With the turn held, no step is half applied when the tasks stop.
            async with self.maintenance.busy, self.follower.turn:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            try:
                if not self.failed:
                    await self.maintenance.snapshot()
            except HeedfulError as error:
                logger.warning(f"The next start will replay more events: {error}")
            self.maintenance.close()
            self.store.close()

    def _rebuilt(self, snapshots: Snapshots) -> Replica:
        """A sound replica in place of a broken one. Without one, the worker must stop."""
        try:
            return snapshots.open()
        except Exception as error:
            self.failed = True
            self.stop()
            raise RuntimeError("the model could not be loaded again") from error

    def _stop_on_failure(self, task: asyncio.Task[None]) -> None:
        """The replica may be half updated, and a restart rebuilds it from what was committed."""
        if not task.cancelled():
            self.failed = True
            logger.error("Stopping after an internal error", exc_info=task.exception())
            self.stop()
