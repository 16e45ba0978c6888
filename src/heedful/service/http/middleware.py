"""What every request passes first: the key, the stated length and the clock."""

import hmac
from collections.abc import Mapping
from time import perf_counter

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.service.http.keys import key_digest
from heedful.service.http.problems import problem, too_large
from heedful.service.http.routes import Handler
from heedful.service.limits import MAX_BODY_BYTES
from heedful.service.worker import Worker

_PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/favicon.ico"}
_ASSETS = "/static/", "/docs-assets/"
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class Middleware:
    """`routes` has each route by method and path.

    One that takes no body comes with its handler, since it needs none of the app's other layers.
    """

    def __init__(self, app: ASGIApp, worker: Worker, routes: Mapping[str, Handler | None]) -> None:
        self._app, self._worker, self._routes = app, worker, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, route = perf_counter(), 500, f"{scope['method']} {scope['path']}"

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_ALWAYS]
            await send(message)

        try:
            scope["worker"] = self._worker
            answer = self._refusal(scope)
            if answer is None and (handler := self._routes.get(route)):
                answer = await handler(Request(scope))
            await (answer or self._app)(scope, receive, sending)
        finally:
            route = route if route in self._routes else "other"
            self._worker.metrics.observe(route, status, perf_counter() - started)

    def _refusal(self, scope: Scope) -> Response | None:
        path, headers = scope["path"], dict(scope["headers"])
        given = headers.get(b"authorization", b"")
        keyed = given[:7].lower() == b"bearer " and hmac.compare_digest(
            key_digest(given[7:].strip()), self._worker.settings.key_digest
        )
        if not (keyed or path in _PUBLIC or path.startswith(_ASSETS)):
            advice = 'send the key in the header "Authorization: Bearer KEY"'
            return problem(401, advice, "Authorization", {"WWW-Authenticate": "Bearer"})
        # The app has the same limit, but would refuse a stated length in plain text.
        length = headers.get(b"content-length", b"").lstrip(b"0")
        return too_large() if length and int(length) > MAX_BODY_BYTES else None
