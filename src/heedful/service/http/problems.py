"""Every error as the answer that tells of it, with the field at fault."""

import json
from collections.abc import Mapping

from fastapi import Response
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from heedful.errors import HeedfulError
from heedful.service.faults import Broken, Refused, Unavailable


def problem(
    status: int, detail: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    body = json.dumps({"detail": detail, "field": field})
    return Response(body, status, headers, "application/json")


def problem_of(error: HeedfulError) -> Response:
    if isinstance(error, Unavailable | Broken):
        return problem(503, f"{error}; send the same request again", headers={"Retry-After": "1"})
    if not isinstance(error, Refused):
        field = f"trying[{error.row}]" if error.field == "trying" else error.field
        error = Refused(field, error.problem)
    return problem(error.status, str(error), error.field)


async def http_problem(_: object, error: HTTPException) -> Response:
    return problem(error.status_code, error.detail, headers=error.headers)


def refusal(error: ValidationError, source: str) -> Refused:
    """The first fault of a query, a body, or a body of `events`."""
    fault = error.errors(include_url=False, include_context=False, include_input=False)[0]
    parts = list(fault["loc"])
    if source == "events":
        # The part after an event's number is its type, which is no field.
        parts = ["events", *parts[:1], *parts[2:]]
        parts += ["type"] if fault["type"].startswith("union_tag") else []
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts if p != "[key]")
    message = fault["msg"].removeprefix("Value error, ")[:500]
    return Refused(field.removeprefix(".")[:200] or source, message[:1].lower() + message[1:])
