"""What every request passes first: the key, the size limit and the clock.

It also answers the plain request for a list, which FastAPI's own handling would take longer over
than the model does. Anything unusual about one goes on to FastAPI, which has the same route.
"""

from __future__ import annotations

import hmac
import json
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.errors import HeedfulError
from heedful.service.http.keys import key_digest
from heedful.service.http.requests import ListQuery
from heedful.service.http.routes.lists import list_for
from heedful.service.limits import MAX_BODY_BYTES
from heedful.service.worker import Worker

_JSON = (b"content-type", b"application/json")
_PRIVATE = (b"cache-control", b"no-store")
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_CHALLENGE = (b"www-authenticate", b"Bearer")
_LIST = "/v1/recommendations"


def problem(detail: str, field: str | None = None) -> bytes:
    return json.dumps({"detail": detail, "field": field}).encode()


class Middleware:
    """`public` are the paths that need no key, with any that start with `assets`."""

    def __init__(
        self,
        app: ASGIApp,
        worker: Worker,
        routes: set[str],
        public: set[str],
        assets: tuple[str, ...],
    ) -> None:
        self._app, self._worker, self._routes = app, worker, routes
        self._public, self._assets = public, assets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 500
        try:
            status = await self._answer(scope, receive, send)
        finally:
            route = f"{scope['method']} {scope['path']}"
            route = route if route in self._routes else "other"
            self._worker.metrics.observe(route, status, perf_counter() - started)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> int:
        path, method = scope["path"], scope["method"]
        if not (self._has_key(scope) or path in self._public or path.startswith(self._assets)):
            refusal = problem(
                'send the key in the header "Authorization: Bearer KEY"', "Authorization"
            )
            return await _respond(send, 401, refusal, _CHALLENGE)
        if path == _LIST and method == "GET" and (listed := await self._list(scope)):
            return await _respond(send, 200, listed)
        if method == "POST" and path.startswith("/v1/"):
            body = await _body(receive)
            if body is None:
                refusal = problem(f"body: the limit is {MAX_BODY_BYTES:,} bytes", "body")
                return await _respond(send, 413, refusal)
            receive = _replaying(body, receive)
            # Every body is JSON, whatever a client such as curl labels it.
            scope["headers"] = [_JSON, *(h for h in scope["headers"] if h[0] != _JSON[0])]
        status = 500

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], _PRIVATE, _NO_SNIFFING]
            await send(message)

        await self._app(scope, receive, sending)
        return status

    def _has_key(self, scope: Scope) -> bool:
        for name, value in scope["headers"]:
            if name == b"authorization" and value[:7].lower() == b"bearer ":
                given = key_digest(value[7:].strip())
                return hmac.compare_digest(given, self._worker.settings.key_digest)
        return False

    async def _list(self, scope: Scope) -> bytes | None:
        given: dict[str, Any] = {"where": []}
        for name, value in parse_qsl(scope["query_string"].decode("latin-1"), True):
            if name == "where":
                given[name].append(value)
            else:
                given[name] = value
        try:
            query = ListQuery.model_validate(given)
            return to_json(list_for(await self._worker.current(), query), inf_nan_mode="null")
        except (ValueError, HeedfulError):
            return None


async def _respond(send: Send, status: int, body: bytes, *extra: tuple[bytes, bytes]) -> int:
    headers = [_JSON, (b"content-length", b"%d" % len(body)), _PRIVATE, _NO_SNIFFING, *extra]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
    return status


async def _body(receive: Receive) -> bytes | None:
    """None as soon as it passes the limit, and empty if the caller left before its end."""
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            return b""
        body += message.get("body", b"")
        if len(body) > MAX_BODY_BYTES:
            return None
        if not message.get("more_body"):
            return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
