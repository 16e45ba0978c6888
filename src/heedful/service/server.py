"""Running the service under uvicorn, in one process or several."""

import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing import parent_process
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from heedful.errors import HeedfulError
from heedful.service.connections import Connection
from heedful.service.http.app import create_app
from heedful.service.metrics import SHARED_FOLDER
from heedful.service.worker import Settings, Worker

logger = logging.getLogger("heedful")

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"errors": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        "heedful": {"handlers": ["errors"], "level": "INFO", "propagate": False},
        "uvicorn": {"handlers": ["errors"], "level": "WARNING", "propagate": False},
    },
}
_OPTIONS: dict[str, Any] = {
    "log_config": _LOGGING,
    "access_log": False,  # A request's address holds a person's id.
    "lifespan": "on",
    "http": Connection,
    "ws": "none",
    "proxy_headers": False,
    "server_header": False,
    "timeout_keep_alive": 75,
    "timeout_graceful_shutdown": 20,
    "timeout_worker_healthcheck": 120,
}


def bind(host: str, port: int) -> socket.socket:
    """A socket that refuses connections until a warm worker listens on it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if not host:
            raise OSError("name an address, such as 0.0.0.0 for all of them")
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise HeedfulError(
            f"cannot listen on {host} port {port}: {getattr(error, 'strerror', None) or error}; "
            "choose another --host or --port"
        ) from None
    listener.set_inheritable(True)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    settings: Settings,
    listener: socket.socket,
    workers: int = 1,
    ready: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in hand and save a snapshot."""
    if workers > 1:
        return _supervise(settings, listener, workers)
    server, worker = prepare(settings, listener)
    with _stopping(worker.stop):
        logger.info(f"Serving {worker.follower.replica.rec!r} at {address(listener)}")
        ready()
        server.run([listener])
    if worker.failed:
        sys.exit(1)


def prepare(settings: Settings, listener: socket.socket) -> tuple[uvicorn.Server, Worker]:
    """A warm worker, and the server that will run it on `listener`."""
    config = uvicorn.Config("", **_OPTIONS)
    worker = Worker(settings)
    config.app = create_app(worker)
    server = uvicorn.Server(config)
    worker.stop = partial(setattr, server, "should_exit", True)
    listener.listen(config.backlog)
    return server, worker


def _supervise(settings: Settings, listener: socket.socket, workers: int) -> None:
    factory = partial(_worker_app, settings, address(listener))
    config = uvicorn.Config(factory, factory=True, workers=workers, **_OPTIONS)
    with tempfile.TemporaryDirectory(prefix="heedful-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise HeedfulError("a worker could not start")


def _worker_app(settings: Settings, url: str) -> ASGIApp:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        worker = Worker(settings)
    except HeedfulError as error:
        logger.error(error)
        sys.exit(STARTUP_FAILURE)
    logger.info(f"Serving {worker.follower.replica.rec!r} at {url}")
    return create_app(worker)


def _end_with_parent() -> None:
    """A worker that outlived a killed supervisor would keep the port from the next one."""
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _stopping(stop: Callable[[], None]) -> Iterator[None]:
    """uvicorn raises the signal again once it has stopped. For a server, that is a clean end."""
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(n, lambda *_: stop()) for n in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
