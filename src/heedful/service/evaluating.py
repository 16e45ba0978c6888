"""The served model beside Popular, on a held-out part of today's data."""

import threading
import time
from contextlib import suppress
from typing import Any

from heedful.data.dataset import Dataset
from heedful.errors import HeedfulError
from heedful.models.base import Model
from heedful.models.popular import Popular
from heedful.service.log.replica import Replica
from heedful.service.log.store import Store
lazy from heedful.studies.lists.evaluation import evaluate

_BEAT_SECONDS = 3.0
_BEATS_MISSED = 5
_STOPPED = "The service stopped while it was running. Start it again."


class Evaluator:
    """Runs one evaluation at a time. The database holds its state, for every worker to see."""

    def __init__(self, store: Store) -> None:
        self._store, self._running = store, threading.Lock()

    def latest(self, lineage: str) -> dict[str, Any]:
        """A running evaluation says so every few seconds. One that has gone quiet was stopped."""
        held = self._store.evaluation(lineage) or {"state": "none"}
        quiet = time.time() - held.get("beat", 0) > _BEATS_MISSED * _BEAT_SECONDS
        if held["state"] == "running" and quiet and not self._running.locked():
            return held | {"state": "failed", "conclusion": [_STOPPED]}
        return held

    def start(self, replica: Replica) -> None:
        """The data is copied first, and events wait for that."""
        if not self._running.acquire(blocking=False):
            return
        started = {"state": "running", "time": time.time()}
        try:
            data = replica.rec.dataset()
            self._tell(replica, started)
        except Exception:
            self._running.release()
            raise
        # Daemons, so that a long fit does not hold up a shutdown.
        threading.Thread(target=self._run, args=[replica, data, started], daemon=True).start()

    def _run(self, replica: Replica, data: Dataset, started: dict[str, Any]) -> None:
        outcome = {"state": "failed", "conclusion": ["See the service's log."]}
        asked = replica.rec.model, data, outcome
        fitting = threading.Thread(target=_evaluate, args=asked, daemon=True)
        fitting.start()
        while fitting.is_alive():
            with suppress(HeedfulError):
                self._tell(replica, started)
            fitting.join(_BEAT_SECONDS)
        with suppress(HeedfulError):
            self._tell(replica, outcome | {"time": time.time()})
        self._running.release()

    def _tell(self, replica: Replica, state: dict[str, Any]) -> None:
        self._store.set_evaluation(replica.lineage, state | {"beat": time.time()})


def _evaluate(model: Model, data: Dataset, outcome: dict[str, Any]) -> None:
    """Where events have times, the latest are held out, since a live site must foretell them."""
    models = [model] if isinstance(model, Popular) else [model, Popular()]
    timed = data.times is not None and (data.times != data.times[:1]).any()
    folds, split = (None, "time") if timed else (1, "random")
    try:
        result = evaluate(data, models, folds, split=split, ndcg_users=0, threads=1)
    except HeedfulError as error:
        outcome["conclusion"] = [str(error)]
        return
    outcome |= {
        "state": "done",
        "metric": result.metric,
        "models": [{"model": name, **result.estimate(name)._asdict()} for name in result.ranking],
        "conclusion": result.conclusion,
        "method": list(result.method),
    }
