"""Events and erasure."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query

from heedful.service.http import answers, requests
from heedful.service.http.events import Event
from heedful.service.http.routes import ThisWorker
from heedful.service.limits import MAX_EVENTS

router = APIRouter(tags=["Changes"])
_EXAMPLE = [{"id": "e1", "type": "rating", "user": "ann", "item": "h7", "rating": 5}]


@router.post(
    "/events",
    response_model=answers.Receipt,
    responses={409: {"model": answers.Problem, "description": "An id belongs to another event."}},
)
async def events(
    worker: ThisWorker,
    events: Annotated[list[Event], Body(max_length=MAX_EVENTS, examples=[_EXAMPLE])],
) -> Any:
    """Store all of these events, or none. Once answered, they show in the next list."""
    accepted, notes = await worker.writer.submit([event.record() for event in events])
    worker.metrics.events.labels("accepted").inc(accepted)
    worker.metrics.events.labels("duplicate").inc(len(events) - accepted)
    return {"accepted": accepted, "duplicates": len(events) - accepted, "notes": notes}


@router.delete("/users", response_model=answers.Erased)
async def erase_user(worker: ThisWorker, query: Annotated[requests.UserQuery, Query()]) -> Any:
    """Erase a person's events, ratings, profile and follows, from the database and the files."""
    erased, events = await worker.maintenance.erase(query.user)
    return {"erased": erased, "events": events}
