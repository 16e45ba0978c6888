"""The application: routes, the page and the API's documentation."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from heedful import __version__
from heedful.service.http.answers import Problem
from heedful.service.http.middleware import Middleware
from heedful.service.http.problems import http_problem
from heedful.service.http.requests import SOME_ITEM, SOME_USER
from heedful.service.http.routes import Handler, changes, lists, lookups, operations
from heedful.service.worker import Worker

_STATIC = Path(__file__).with_name("static")
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_PAGES = {
    "/": ("index.html", _POLICY),
    "/docs": ("docs.html", f"{_POLICY}; img-src 'self' data:; style-src 'self' 'unsafe-inline'"),
}
_ABOUT = (
    f"In the examples of reads, `{SOME_USER}` and `{SOME_ITEM}` stand for your own ids. "
    "When you run one from `/docs`, it asks for a person and an item of this site."
)
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not JSON.",
        401: "The key is missing or wrong.",
        413: "The body is too large.",
        422: "The request is at fault. Nothing was stored.",
        431: "The address and the headers are too large.",
        503: "The database or the disk is at fault. Send the same request again.",
    }.items()
}


def create_app(worker: Worker) -> ASGIApp:
    app = FastAPIOffline(
        title="heedful",
        summary="Recommendations that react to the next click.",
        description=_ABOUT,
        version=__version__,
        docs_url=None,
        redoc_url=None,
        static_url="/docs-assets",
        lifespan=worker.running,
        redirect_slashes=False,
        # Requests name people, so nothing of them goes to a collector that the environment names.
        telemetry=dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False),
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: http_problem},
    )
    keyed = lists.router, lookups.router, changes.router, operations.router
    for router in keyed:
        # This documents the key, which the middleware checks.
        key = Depends(HTTPBearer(scheme_name="key"))
        app.include_router(router, dependencies=[key], responses=_PROBLEMS)
    app.include_router(operations.probes)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for path, (name, policy) in _PAGES.items():
        app.add_route(path, partial(_page, name, policy), include_in_schema=False)
    app.openapi = cache(partial(_document, app.openapi))  # type: ignore[method-assign]
    return Middleware(app, worker, _by_name(*keyed, operations.probes))


def _document(generated: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """In each query, what is required comes first, and the examples fill the reference's form."""
    document = generated()
    for operation in (each for path in document["paths"].values() for each in path.values()):
        parameters = operation.get("parameters", [])
        parameters.sort(key=lambda parameter: not parameter["required"])
        for parameter in parameters:
            schema = parameter["schema"]
            if {"type": "null"} in schema.get("anyOf", ()):  # An address cannot spell a null.
                kinds = [kind for kind in schema.pop("anyOf") if kind != {"type": "null"}]
                schema |= kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
            if "examples" in schema:
                parameter["example"] = schema.pop("examples")[0]
    return document


async def _page(name: str, policy: str, _: Request) -> FileResponse:
    return FileResponse(_STATIC / name, headers={"Content-Security-Policy": policy})


def _by_name(*routers: APIRouter) -> dict[str, Handler]:
    routes: list[Any] = [route for router in routers for route in router.routes]
    return {
        f"{method} {route.path}": route.get_route_handler()
        for route in routes
        for method in route.methods
    }
