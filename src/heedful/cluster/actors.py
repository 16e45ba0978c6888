"""State that stays on the workers between calls, as one Dask actor on each."""

import asyncio
import pickle
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
lazy import cloudpickle
lazy from distributed import Actor, get_worker

from heedful.cluster.connection import CHECK_SECONDS, Cluster, dying_workers
from heedful.compute.arrays import Array
from heedful.compute.executor import Executor

ATTEMPTS = 5
"""How often in a row one step may lose a worker."""

Work = Callable[[Any], Any]

_JOBS_AHEAD = 4


class WorkerLostError(Exception):
    """A worker that held some state has gone. Placing the state again puts this right."""


@dataclass(frozen=True)
class _Parcel:
    """A value that we pickle ourselves: if Dask failed to, it would leave the call unanswered."""

    pickled: bytes
    buffers: list[Array]
    failed: bool

    @classmethod
    def of(cls, value: Any, failed: bool = False) -> _Parcel:
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, 5, buffers.append)
        return cls(pickled, [np.frombuffer(one.raw(), np.uint8) for one in buffers], failed)

    def open(self) -> Any:
        value = pickle.loads(self.pickled, buffers=self.buffers)
        if self.failed:
            raise value
        return value


class Member:
    """The actor. `inputs` are results of other tasks, which Dask has brought to its worker."""

    def __init__(self, threads: int, *inputs: Any) -> None:
        self.executor, self.inputs = Executor(threads), inputs

    def answer(self, method: str, parcel: _Parcel) -> _Parcel:
        """Failures come back as values, so any error from Dask itself means a lost worker."""
        try:
            return _Parcel.of(getattr(self, method)(parcel.open()))
        except Exception as failure:
            failure.add_note(f"On a worker:\n{traceback.format_exc()}")
            return _Parcel.of(failure, failed=True)

    def prepare(self, build: Callable[..., Work]) -> None:
        self.work = build(self.executor, *self.inputs)


class Actors:
    """A `Member` on each of `workers`, for as long as this object lives."""

    def __init__(
        self, cluster: Cluster, workers: dict[str, int], inputs: Sequence[Sequence[Any]] = ()
    ) -> None:
        self.cluster, self.workers = cluster, list(workers)
        start = partial(cluster.client.submit, Member, actor=True, pure=False)
        cluster.wait([one for own in inputs for one in own])
        self.futures = futures = [
            start(threads, *(inputs[place] if inputs else ()), workers=[worker])
            for place, (worker, threads) in enumerate(workers.items())
        ]
        cluster.wait_until(lambda: all(one.status == "finished" for one in futures), self.check)
        with cluster.client.as_current():
            self._actors = [
                Actor(Member, worker, future.key)
                for worker, future in zip(workers, futures, strict=True)
            ]

    def check(self) -> None:
        """Raise if a member has gone. A call to it might never end."""
        gone = any(one.status not in ("pending", "finished") for one in self.futures)
        if not self.cluster.workers().keys() >= set(self.workers) or gone:
            raise WorkerLostError

    def broadcast(self, tables: list[Array]) -> list[Any]:
        """Futures for a copy of each table on every worker, or none if Dask could not make them."""
        client = self.cluster.client
        sending = client.scatter(tables, self.workers, True, hash=False, asynchronous=True)
        sent = asyncio.run_coroutine_threadsafe(sending, client.loop.asyncio_loop)
        try:
            while not wait([sent], CHECK_SECONDS).done:
                self.check()
            return sent.result()
        except OSError, KeyError, ValueError, AssertionError:  # Workers left, or are paused.
            return []
        finally:
            sent.cancel()

    def ask(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        """Call each member's method at once, with an argument of its own."""
        calls = [self.start(place, method, one) for place, one in enumerate(arguments)]
        return [self.finish(call) for call in calls]

    def start(self, place: int, method: str, argument: Any) -> Any:
        parcel = _Parcel.of(argument)
        try:
            return self._actors[place].answer(method, parcel)
        except RuntimeError as error:
            raise WorkerLostError from error

    def finish(self, call: Any) -> Any:
        while True:
            try:
                parcel = call.result(CHECK_SECONDS)
            except TimeoutError:
                self.check()
            except OSError as error:
                raise WorkerLostError from error
            else:
                return parcel.open()


def scattered(key: str) -> Any:
    """On a worker: its copy of what `Actors.broadcast` sent, or None if it has none."""
    return get_worker().data.get(key)


def share_out(
    cluster: Cluster, build: Callable[[Executor], Work], job: Callable[[int], Any], count: int
) -> Iterator[Any]:
    """Yield `work(job(0))`, `work(job(1))` and so on, where each worker has built `work` once.

    An idle worker takes the next job. If a worker is lost, the unfinished jobs are run again.
    """
    finished: dict[int, Any] = {}
    due, losses = 0, 0
    while due < count:
        try:
            actors = Actors(cluster, dict(list(cluster.workers().items())[: count - due]))
            actors.ask("prepare", [build] * len(actors.workers))
            for result in _in_order(actors, job, range(due, count), finished):
                due, losses = due + 1, 0
                yield result
        except WorkerLostError:
            losses += 1
            if losses == ATTEMPTS:
                raise dying_workers() from None


def _in_order(
    actors: Actors, job: Callable[[int], Any], numbers: range, finished: dict[int, Any]
) -> Iterator[Any]:
    waiting = [number for number in reversed(numbers) if number not in finished]
    running: dict[int, tuple[int, Any]] = {}
    for due in numbers:
        while due not in finished:
            for place in range(len(actors.workers)):
                near = waiting and waiting[-1] < due + _JOBS_AHEAD * len(actors.workers)
                if near and place not in running:
                    number = waiting.pop()
                    running[place] = number, actors.start(place, "work", job(number))
            actors.cluster.wait_until(
                lambda: any(call.done() for _, call in running.values()), actors.check
            )
            for place in [place for place, (_, call) in running.items() if call.done()]:
                number, call = running.pop(place)
                finished[number] = actors.finish(call)
        yield finished.pop(due)
