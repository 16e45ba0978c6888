"""What every request passes first: the key and the clock."""

import hmac
from collections.abc import Mapping
from time import perf_counter

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heedful.service.http.keys import key_digest
from heedful.service.http.problems import problem
from heedful.service.http.routes import Handler
from heedful.service.worker import Worker

_PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/favicon.ico"}
_ASSETS = "/static/", "/docs-assets/"
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_ADVICE = 'send the key in the header "Authorization: Bearer KEY"'


class Middleware:
    """`routes` has each route's handler by method and path. They need none of the app's layers."""

    def __init__(self, app: ASGIApp, worker: Worker, routes: Mapping[str, Handler]) -> None:
        self._app, self._worker, self._routes = app, worker, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, route = perf_counter(), 500, f"{scope['method']} {scope['path']}"
        handler, answer = self._routes.get(route), self._app

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_ALWAYS]
            await send(message)

        try:
            scope["worker"] = self._worker
            if not self._admits(scope):
                answer = problem(401, _ADVICE, "Authorization", {"WWW-Authenticate": "Bearer"})
            elif handler:
                answer = await handler(Request(scope, receive))
            await answer(scope, receive, sending)
        finally:
            seconds = perf_counter() - started
            self._worker.metrics.observe(route if handler else "other", status, seconds)

    def _admits(self, scope: Scope) -> bool:
        path, given = scope["path"], dict(scope["headers"]).get(b"authorization", b"")
        keyed = given[:7].lower() == b"bearer " and hmac.compare_digest(
            key_digest(given[7:].strip()), self._worker.settings.key_digest
        )
        return keyed or path in _PUBLIC or path.startswith(_ASSETS)
