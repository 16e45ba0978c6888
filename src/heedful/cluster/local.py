"""A cluster of processes on this machine, wholly on loopback."""

import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask
from distributed import LocalCluster  # Not lazily: importing it loads the settings read below.

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    # After 15 s, Dask would give up on a worker that is being started again.
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    # Dask would have each large array mapped afresh, and its pages faulted in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """Processes of one thread each. With threads or a wildcard host, Dask looks past loopback."""
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="heedful-", ignore_cleanup_errors=True)
        settings = _SETTINGS | {"temporary-directory": stack.enter_context(scratch)}
        stack.enter_context(dask.config.set(settings))
        changed = ["PYTHONHASHSEED", *dask.config.get("distributed.nanny.pre-spawn-environ")]
        stack.enter_context(_spawning(changed))
        with _deaf_to_interrupts():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host=_LOOPBACK,
                protocol="tcp://",
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield cluster


@contextmanager
def _spawning(variables: list[str]) -> Iterator[None]:
    """Keep workers from running the caller's script, and put back the `variables` Dask sets."""
    main, before = sys.modules["__main__"], {name: os.environ.get(name) for name in variables}
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Threads and processes that start in this block never see Ctrl-C. The client stops them."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
