"""The application: routes, errors, the page and the API's documentation."""

from pathlib import Path
from typing import Any

from fastapi import Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from heedful import __version__
from heedful.service.faults import Refused, Unavailable
from heedful.service.http.answers import Problem
from heedful.service.http.middleware import Middleware, problem
from heedful.service.http.routes import changes, lists, operations
from heedful.service.worker import Worker

_STATIC = Path(__file__).with_name("static")
_PUBLIC = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/favicon.ico"}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_TAGS = {"rating", "follow", "unfollow", "item", "choice"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body is not JSON.",
        401: "The key is missing or wrong.",
        413: "The body is too large.",
        422: "The request is at fault. Nothing was stored.",
        503: "The database or the disk is at fault. Send the same request again.",
    }.items()
}


class _Key(HTTPBearer):
    """Documents the key, which the gate has already checked."""

    async def __call__(self) -> None:  # type: ignore[override]
        return None


def create_app(worker: Worker) -> ASGIApp:
    app = FastAPIOffline(
        title="heedful",
        summary="Recommendations that react to the next click.",
        version=__version__,
        redoc_url=None,
        static_url="/docs-assets",
        lifespan=worker.running,
        redirect_slashes=False,
        # Requests name people, so nothing of them goes to a collector that the environment names.
        telemetry=dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False),
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            Refused: _refused,
            Unavailable: _unavailable,
            RequestValidationError: _invalid,
            HTTPException: _http_error,
        },
    )
    app.state.worker = worker
    keyed: dict[str, Any] = {
        "dependencies": [Depends(_Key(scheme_name="key"))],
        "responses": _PROBLEMS,
    }
    app.include_router(lists.router, prefix="/v1", **keyed)
    app.include_router(changes.router, prefix="/v1", **keyed)
    app.include_router(operations.router, **keyed)
    app.include_router(operations.probes)
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html", headers={"Content-Security-Policy": _POLICY})

    paths = app.openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    return Middleware(app, worker, routes, _PUBLIC, ("/static/", "/docs-assets/"))


def _problem(status: int, detail: str, field: str | None = None, headers: Any = None) -> Response:
    return Response(problem(detail, field), status, headers, "application/json")


async def _refused(_: Request, error: Refused) -> Response:
    return _problem(error.status, str(error), error.field)


async def _unavailable(_: Request, error: Unavailable) -> Response:
    return _problem(503, f"{error}; send the same request again", headers={"Retry-After": "1"})


async def _http_error(_: Request, error: HTTPException) -> Response:
    if error.status_code == 400:
        return _problem(400, "body: it is not JSON in UTF-8", "body")
    return _problem(error.status_code, error.detail, headers=error.headers)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        where = f"{fault['ctx']['error']} at character {fault['loc'][1]}"
        return _problem(400, f"body: it is not JSON ({where})", "body")
    source, *parts = fault["loc"]
    if request.scope["path"] == "/v1/events":
        # The part after an event's number is its type, which is no field.
        parts = ["events", *(p for at, p in enumerate(parts) if at != 1 or p not in _TAGS)]
        parts += ["type"] if fault["type"].startswith("union_tag") else []
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts if p != "[key]")
    field = field.removeprefix(".")[:200] or source
    message = fault["msg"].removeprefix("Value error, ")[:500]
    return _problem(422, f"{field}: {message[:1].lower()}{message[1:]}", field)
