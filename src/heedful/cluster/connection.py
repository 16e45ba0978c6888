"""Reaching a cluster, or starting one on this machine."""

import pickle
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import metadata
from typing import Any

lazy from distributed import Client, KilledWorker
lazy from distributed.client import FutureCancelledError

from heedful import __version__
from heedful.compute.executor import Executor
from heedful.errors import HeedfulError, require_extra
lazy from heedful.cluster.local import local_cluster

CHECK_SECONDS = 0.25
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120
"""How long a cluster may have no worker at all."""

_ADDRESS = re.compile(r"([a-z]+://)?[\w.\-\[\]:]+:\d{1,5}")
_POLL_SECONDS = 0.002


class Cluster:
    """A Dask client of our own, so that closing it frees all that we put on the workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._preferred: set[str | None] = set()

    def workers(self) -> dict[str, int]:
        """Each worker's address and threads, in a steady order. Waits until there is one."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self._reaching():
                threads = self.client.nthreads()
            if threads:
                return dict(sorted(threads.items()))
            time.sleep(CHECK_SECONDS)
        raise HeedfulError(f"the cluster has had no workers for {PATIENCE_SECONDS} s; start some")

    def submit(self, task: Callable[..., Any], *inputs: Any, on: str | None = None) -> Any:
        """A future. If its worker dies, Dask runs the task again elsewhere, from its inputs."""
        self._preferred.add(on)
        place = {} if on is None else {"workers": [on], "allow_other_workers": True}
        with self._reaching(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(task, *inputs, pure=False, **place)

    def hold(self, value: Any) -> Any:
        """A future for a value that many tasks take. Unlike scattered data, it cannot be lost."""
        return self.submit(pickle.loads, pickle.dumps(value))

    def gather(self, futures: Sequence[Any]) -> list[Any]:
        self.wait(futures)
        with self._reaching():
            return self.client.gather(list(futures))

    def wait(self, futures: Sequence[Any]) -> None:
        """Wait for tasks, and raise what the first one to fail raised."""
        self.wait_until(lambda: all(future.done() for future in futures), self._unstick)
        for future in futures:
            if future.status == "error":
                failure = future.exception()
                if isinstance(failure, KilledWorker):
                    raise dying_workers()
                raise failure

    def wait_until(self, ready: Callable[[], bool], check: Callable[[], object]) -> None:
        """Now and then `check` is called, to raise if the wait would be in vain."""
        checked = time.monotonic()
        while not ready():
            time.sleep(_POLL_SECONDS)
            if time.monotonic() - checked > CHECK_SECONDS:
                check()
                checked = time.monotonic()

    def _unstick(self) -> None:
        """If all workers go at once, Dask leaves tasks waiting for the ones that they preferred."""
        if self._preferred - self.workers().keys() - {None}:
            with self._reaching():
                self.client.run_on_scheduler(_run_anywhere)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            if self.client.status != "running":
                raise ConnectionError
            yield
        except (OSError, FutureCancelledError) as error:
            raise HeedfulError(
                "the cluster's scheduler has gone; start it, and run again"
            ) from error


def _run_anywhere(dask_scheduler: Any) -> None:
    stuck = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stuck, "processing"), "heedful-run-anywhere")


def dying_workers() -> HeedfulError:
    return HeedfulError(
        "workers keep dying at the same step, most likely for want of memory; "
        "give them more, or add workers"
    )


@contextmanager
def connected(cluster: Any, threads: int | None = None) -> Iterator[Cluster | None]:
    """A Dask client or cluster, a scheduler's address, or "local" for `threads` workers here.

    None stays None, and a connection that is already open is left open.
    """
    if cluster is None or isinstance(cluster, Cluster):
        yield cluster
        return
    require_extra("cluster", "distributed")
    with ExitStack() as stack:
        if cluster == "local":
            cluster = stack.enter_context(local_cluster(Executor(threads).threads))
        address = _address(cluster)
        options = {
            "security": getattr(cluster, "security", None),
            "direct_to_workers": getattr(cluster, "direct_to_workers", None) is not False,
        }
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, **options)
        except (OSError, ValueError, RuntimeError) as error:
            raise HeedfulError(f"no Dask scheduler answers at {address} ({error})") from None
        stack.callback(client.close)
        _check_versions(client)
        yield Cluster(client)


def _address(cluster: Any) -> str:
    if isinstance(cluster, Client):
        if cluster.status != "running":
            raise HeedfulError("this Dask client is closed; connect a new one")
        return cluster.scheduler.address
    if isinstance(cluster, str) and _ADDRESS.fullmatch(cluster):
        return cluster
    if hasattr(cluster, "scheduler_address"):
        return cluster.scheduler_address
    raise HeedfulError(
        'the cluster must be "local", a scheduler\'s address such as tcp://127.0.0.1:8786, '
        f"or a Dask client, not {cluster!r}"
    )


def _check_versions(client: Any) -> None:
    for worker, version in client.run(metadata.version, "heedful", on_error="return").items():
        # A worker that cannot be reached is on its way out.
        if version != __version__ and not isinstance(version, OSError):
            has = f"heedful {version}" if isinstance(version, str) else "no heedful"
            raise HeedfulError(f"the worker {worker} has {has}; install {__version__} there")
