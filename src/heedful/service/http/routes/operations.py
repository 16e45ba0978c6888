"""Health, metrics, and the state of the model."""

import time
from asyncio import to_thread
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from heedful.service.faults import Unavailable
from heedful.service.http import answers, requests
from heedful.service.http.routes import Current, RawRoute, ThisWorker
from heedful.service.outcomes.report import USUAL_DAYS
from heedful.service.worker import Worker

probes, router = (APIRouter(tags=["Operations"], route_class=RawRoute) for _ in range(2))
_MOST_LAG = 50_000


@probes.get("/healthz", response_model=answers.Health)
async def health() -> Any:
    """The process answers."""
    return {"status": "ok"}


@probes.get(
    "/readyz", response_model=answers.Readiness, responses={503: {"model": answers.Readiness}}
)
async def readiness(worker: ThisWorker) -> Any:
    """Kernels are warm and lists are current. Without its database, a worker still serves lists."""
    behind = worker.follower.head - worker.follower.replica.position > _MOST_LAG
    state = {"status": "behind" if behind else "ready", "database": _database(worker)}
    return JSONResponse(state, 503 if behind else 200)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(worker: ThisWorker) -> Response:
    """Metrics in Prometheus's text format."""
    reports = []
    with suppress(Unavailable):
        for days in (1, USUAL_DAYS) if worker.follower.database_up else ():
            reports.append(await to_thread(worker.outcomes.report, days))
    return Response(worker.metrics.text(_refits(worker), reports), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/outcomes", response_model=answers.Outcomes)
async def outcomes(worker: ThisWorker, query: Annotated[requests.OutcomesQuery, Query()]) -> Any:
    """Lists shown, clicks and later purchases by arm and day, and whether the arms differ."""
    return await to_thread(worker.outcomes.report, query.days)


@router.get("/v1/model", response_model=answers.Model)
def model(worker: ThisWorker, rec: Current) -> Any:
    """The served model, its settings, the sizes of its data and the items' attributes."""
    return {
        "label": rec.model.label,
        "lineage": worker.follower.replica.lineage,
        "summary": rec.summary(),
        "attributes": [answers.Attribute.model_validate(each) for each in rec.plain.attributes()],
        "refits": _refits(worker),
    }


@router.get("/v1/traffic", response_model=answers.Traffic)
async def traffic(worker: ThisWorker) -> Any:
    """Requests since the start, by route."""
    position = worker.follower.replica.position
    return {"database": _database(worker), "position": position, "routes": worker.metrics.traffic()}


@router.get("/v1/evaluation", response_model=answers.Evaluation)
async def evaluation(worker: ThisWorker) -> Any:
    """The latest evaluation of the served model."""
    lineage = worker.follower.replica.lineage
    return answers.Evaluation(**await to_thread(worker.evaluator.latest, lineage))


@router.post(
    "/v1/evaluation",
    summary="Start an evaluation, which takes as long as a fit",
    response_model=answers.Evaluation,
    status_code=202,
)
def start_evaluation(worker: ThisWorker, rec: Current) -> Any:
    """Fit the model's settings on most of today's data, in the background, and test on the rest."""
    worker.evaluator.start(worker.follower.replica)
    return answers.Evaluation(state="running", time=None)


def _database(worker: Worker) -> str:
    return "up" if worker.follower.database_up else "down"


def _refits(worker: Worker) -> dict[str, Any]:
    status = worker.refit_status()
    fitted = status["fitted_at"]
    return status | {"age_seconds": None if fitted is None else max(time.time() - fitted, 0)}
