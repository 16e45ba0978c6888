"""Events and erasure."""

from asyncio import to_thread
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import Field

from heedful.service.http import answers
from heedful.service.http.events import Events
from heedful.service.http.fields import Id, Strict, example_id
from heedful.service.http.routes import RawRoute, ThisWorker
from heedful.service.outcomes.arms import arm_of, arm_of_list
from heedful.service.updates import check_batch

router = APIRouter(prefix="/v1", tags=["Writes: these change the live site"], route_class=RawRoute)
_NOBODY = "an-invented-person"
_EXAMPLE = [{"id": "e1", "type": "action", "user": _NOBODY, "item": "h7", "event": "view"}]


class EventsQuery(Strict):
    check: bool = Field(False, description="Only check them, and store nothing.", examples=[True])


class ErasureQuery(Strict):
    user: Annotated[Id, example_id(_NOBODY)]


@router.post(
    "/events",
    summary="WRITES: store events",
    response_model=answers.Receipt,
    responses={409: {"model": answers.Problem, "description": "An id belongs to another event."}},
)
async def events(
    worker: ThisWorker,
    events: Annotated[Events, Body(examples=[_EXAMPLE])],
    query: Annotated[EventsQuery, Query()],
) -> Any:
    """Store all of these events, or none. Once answered, they show in the next list."""
    records = [event.record() for event in events]
    for record in records:
        if record["type"] == "choice" and "arm" not in record:
            listed = arm_of_list(record.get("list", ""))
            record["arm"] = listed or arm_of(record["user"], worker.settings.holdback)
    if query.check:
        notes = await to_thread(check_batch, await worker.current(), records)
        return {"accepted": 0, "duplicates": 0, "notes": notes}
    accepted, notes = await worker.writer.submit(records)
    worker.metrics.count_events(accepted, len(events) - accepted)
    return {"accepted": accepted, "duplicates": len(events) - accepted, "notes": notes}


@router.delete("/users", summary="WRITES: erase a person for good", response_model=answers.Erased)
async def erase_user(worker: ThisWorker, query: Annotated[ErasureQuery, Query()]) -> Any:
    """Erase a person's events, ratings, profile and follows, from the database and the files."""
    erased, events = await worker.maintenance.erase(query.user)
    return {"erased": erased, "events": events}
