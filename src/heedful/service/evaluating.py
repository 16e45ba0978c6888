"""The served model beside Popular, on a held-out part of today's data."""

import threading
import time
from contextlib import suppress
from typing import Any

from heedful.errors import HeedfulError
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
        if not self._running.acquire(blocking=False):
            return
        started = {"state": "running", "time": time.time()}
        try:
            self._tell(replica, started)
        except HeedfulError:
            self._running.release()
            raise
        # Daemons, so that a long fit does not hold up a shutdown.
        threading.Thread(target=self._run, args=[replica, started], daemon=True).start()

    def _run(self, replica: Replica, started: dict[str, Any]) -> None:
        outcome = {"state": "failed", "conclusion": ["See the service's log."]}
        fitting = threading.Thread(target=_evaluate, args=[replica, outcome], daemon=True)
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


def _evaluate(replica: Replica, outcome: dict[str, Any]) -> None:
    try:
        outcome |= _evaluated(replica)
    except HeedfulError as error:
        outcome["conclusion"] = [str(error)]


def _evaluated(replica: Replica) -> dict[str, Any]:
    model = replica.rec.model
    models = [model] if isinstance(model, Popular) else [model, Popular()]
    result = evaluate(replica.rec.dataset(), models, folds=1, ndcg_users=0, threads=1)
    return {
        "state": "done",
        "metric": result.metric,
        "models": [{"model": name, **result.estimate(name)._asdict()} for name in result.ranking],
        "conclusion": result.conclusion,
        "method": list(result.method),
    }
