"""The served model beside Popular, on a held-out part of today's data."""

import threading
import time
from contextlib import suppress
from typing import Any

from heedful.errors import HeedfulError
from heedful.models.popular import Popular
from heedful.service.log.replica import Replica
from heedful.service.log.store import Store


class Evaluator:
    """Runs one evaluation at a time. The database holds its state, for every worker to see."""

    def __init__(self, store: Store) -> None:
        self._store, self._running = store, threading.Lock()

    def start(self, replica: Replica) -> None:
        if not self._running.acquire(blocking=False):
            return
        try:
            self._store.set_evaluation(replica.lineage, {"state": "running", "time": time.time()})
        except HeedfulError:
            self._running.release()
            raise
        # A daemon, so that a long fit does not hold up a shutdown.
        threading.Thread(target=self._run, args=[replica], daemon=True).start()

    def _run(self, replica: Replica) -> None:
        outcome: dict[str, Any] = {"state": "failed", "conclusion": ["See the service's log."]}
        try:
            outcome = _evaluated(replica)
        except HeedfulError as error:
            outcome["conclusion"] = [str(error)]
        finally:
            with suppress(HeedfulError):
                self._store.set_evaluation(replica.lineage, outcome | {"time": time.time()})
            self._running.release()


def _evaluated(replica: Replica) -> dict[str, Any]:
    from heedful.studies.lists.evaluation import evaluate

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
