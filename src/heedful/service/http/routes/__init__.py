"""The routes, and how a request reaches one."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Refused
from heedful.service.http.problems import problem_of, refusal
from heedful.service.limits import MAX_BODY_BYTES
from heedful.service.worker import Worker

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

ThisWorker = Annotated[Worker, Depends(lambda: None)]
Current = Annotated[Recommender, Depends(lambda: None)]
"""`RawRoute` supplies these two. `Depends` keeps them out of the documentation."""

_REPEATED = frozenset(("where", "among", "exclude", "limit", "pin"))
_QUICK_BYTES, _LARGE_BYTES = 2 * 2**10, 64 * 2**10


class RawRoute(APIRoute):
    """Hands the raw query or body to pydantic. FastAPI's own handling takes longer than a list.

    An endpoint takes any of `worker`, a `query`, and a `body` or `events`. A body is JSON whatever
    a client such as curl labels it. One that takes `rec` is a plain function, which runs on the
    event loop if the request is small and `quick`, and otherwise on a thread.
    """

    def get_route_handler(self) -> Handler:
        endpoint, hints = self.endpoint, get_type_hints(self.endpoint, include_extras=True)
        sent = next((name for name in ("body", "events") if name in hints), None)
        body = sent and TypeAdapter(hints[sent])
        query = get_type_hints(endpoint).get("query")
        basket = query and query.model_fields.get("item")
        repeated = _REPEATED | {"item"} if basket and basket.annotation is not str else _REPEATED

        async def answer(request: Request) -> Response:
            worker, raw, asked = request.scope["worker"], request.scope["query_string"], None
            given = {"worker": worker} if "worker" in hints else {}
            try:
                if query:
                    asked = given["query"] = _query(query, raw, repeated)
                if sent and body:
                    raw = await _received(request)
                    if len(raw) > _LARGE_BYTES:
                        asked = given[sent] = await asyncio.to_thread(_body, body, raw, sent)
                    else:
                        asked = given[sent] = _body(body, raw, sent)
                if "rec" not in hints:
                    return self._response(await endpoint(**given))
                given["rec"] = await worker.current()
                if asked and asked.quick and len(raw) <= _QUICK_BYTES:
                    return self._response(endpoint(**given))
                async with worker.follower.reading:
                    given["rec"] = worker.follower.replica.rec
                    return self._response(await asyncio.to_thread(endpoint, **given))
            except HeedfulError as error:
                return problem_of(error)
            except ClientDisconnect:
                return Response(status_code=400)

        return answer

    def _response(self, result: object) -> Response:
        if isinstance(result, Response):
            return result
        encoded = to_json(result, inf_nan_mode="null")
        return Response(encoded, self.status_code or 200, media_type="application/json")


async def _received(request: Request) -> bytes:
    raw, stated = bytearray(), int(request.headers.get("content-length", "").lstrip("0") or 0)
    if stated <= MAX_BODY_BYTES:
        async for part in request.stream():
            raw += part
            if len(raw) > MAX_BODY_BYTES:
                break
        else:
            return bytes(raw)
    raise Refused("body", f"the limit is {MAX_BODY_BYTES:,} bytes", 413)


def _query(model: Any, text: bytes, repeated: frozenset[str]) -> Any:
    given: dict[str, Any] = {}
    for name, value in parse_qsl(text.decode("latin-1"), True):
        if name in repeated:
            given.setdefault(name, []).append(value)
        else:
            given[name] = value
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise refusal(error, "query") from None


def _body(adapter: TypeAdapter[Any], raw: bytes, source: str) -> Any:
    try:
        given = json.loads(raw)
    except json.JSONDecodeError as error:
        where = f"{error.msg} at character {error.pos}"
        raise Refused("body", f"it is not JSON ({where})", 400) from None
    except ValueError, RecursionError:
        raise Refused("body", "it is not JSON in UTF-8", 400) from None
    try:
        return adapter.validate_python(given)
    except ValidationError as error:
        raise refusal(error, source) from None
