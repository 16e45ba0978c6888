"""Running a kernel over ranges of rows, with the same result on any number of threads."""

import copy
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from heedful.compute.arrays import Array
from heedful.compute.journal import Journal
from heedful.errors import HeedfulError

Progress = Callable[[str, int, int | None], None]
"""Called with a stage's name, the steps done, and the steps in all where that is known."""

MAX_THREADS = 1024
_MAX_RANGES = 256
_RANGE_WORK = 30_000
_LONGEST_RANGE = 4_000_000
_ROW_WORK = 8

_default_threads: ContextVar[int | None] = ContextVar("threads", default=None)


class Links(Protocol):
    """Sparse rows, as a sweep needs them."""

    @property
    def indptr(self) -> Array: ...

    @property
    def arrays(self) -> tuple[Array, Array, Array]: ...


def cut(work: Array, least: float = _RANGE_WORK) -> list[tuple[int, int]]:
    """Ranges of about equal work, and about `least` or more, given each row's running total.

    The cuts depend on the data alone, never on the number of threads.
    """
    rows = len(work) - 1
    if work[-1] < 2 * least:
        return [(0, rows)] if rows else []
    most = max(_MAX_RANGES, work[-1] // _LONGEST_RANGE)
    count = int(min(max(work[-1] // least, 1), most))
    inner = np.searchsorted(work, work[-1] * np.arange(1, count) // count)
    bounds = np.unique(np.concatenate(([0], inner, [rows]))).tolist()
    return list(pairwise(bounds))


def sweep_ranges(indptrs: Sequence[Array]) -> list[tuple[int, int]]:
    """Ranges balanced by the non-zeros of matrices that share their rows."""
    return cut(sum(indptrs, _ROW_WORK * np.arange(len(indptrs[0]))))


class Executor:
    """Runs work on this machine's threads, and carries the job's progress callback and journal."""

    def __init__(self, threads: int | None = None, progress: Progress | None = None) -> None:
        if threads is None:
            threads = _default_threads.get()
        if threads is None:
            usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
            threads = len(usable) if usable else os.cpu_count() or 1
        if not isinstance(threads, Integral) or not 1 <= threads <= MAX_THREADS:
            raise HeedfulError(
                f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}"
            )
        self.threads: int = int(threads)
        self.journal: Journal = Journal()
        self.progress: Progress = progress or (lambda stage, done, total: None)

    def with_journal(self, journal: Journal) -> Executor:
        other = copy.copy(self)
        other.journal = journal
        return other

    def map[T, R](self, task: Callable[[T], R], jobs: Sequence[T]) -> list[R]:
        """`task(job)` for each job, in the jobs' order. The caller's thread is one of the workers.

        Threads live for one call, because a standing pool hangs in a forked child.
        """
        if self.threads == 1 or len(jobs) <= 1:
            return [task(job) for job in jobs]
        results: list[Any] = [None] * len(jobs)
        pending = iter(range(len(jobs)))
        failures: list[BaseException] = []

        def drain() -> None:
            try:
                for index in pending:
                    if failures:
                        return
                    results[index] = task(jobs[index])
            except BaseException as failure:
                failures.append(failure)

        others = [threading.Thread(target=drain) for _ in range(min(self.threads, len(jobs)) - 1)]
        for thread in others:
            thread.start()
        drain()
        for thread in others:
            thread.join()
        if failures:
            raise failures[0]
        return results

    def in_blocks[R](self, task: Callable[[slice], R], rows: int, size: int) -> list[R]:
        """`task` for each slice of `size` rows."""
        return self.map(task, [slice(lo, min(lo + size, rows)) for lo in range(0, rows, size)])

    def plan(
        self,
        kernel: Callable[..., Any],
        links: Sequence[Links],
        own: Sequence[Array],
        combine: Callable[[list[Any]], Any] = sum,
    ) -> Callable[..., Any]:
        """Prepare a sweep over rows, to be called once an iteration as `sweep(*shared)`.

        Each range runs `kernel(lo, hi, *(link.arrays for link in links), *own, *shared)`, which
        writes only to rows `lo:hi` of `own` and returns its partial sums. The sweep returns what
        `combine` makes of them, in range order. On a cluster, `links` and `own` are one range's
        rows, renumbered from 0, so a kernel uses its row number for nothing else.

        Workers keep their rows of `own` from the first call on, so the caller may later change
        only what the kernel overwrites unread. A call may list, as `untouched`, the places in
        `own` of arrays that it will not write to, which then need not travel.
        """
        ranges = sweep_ranges([link.indptr for link in links])
        fixed = (*(link.arrays for link in links), *own)

        def sweep(*shared: Any, untouched: Sequence[int] = ()) -> Any:
            return combine(self.map(lambda rows: kernel(*rows, *fixed, *shared), ranges))

        return sweep


SERIAL = Executor(1)


@contextmanager
def at_most(threads: int | None) -> Iterator[None]:
    """Make `threads` the default in this block, for steps such as reading that are given none."""
    before = _default_threads.set(Executor(threads).threads)
    try:
        yield
    finally:
        _default_threads.reset(before)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread, because its last bits change with its thread count."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
