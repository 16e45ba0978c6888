"""The executor whose sweeps run on the workers.

The ranges are those of one machine and their sums are added in the same order, so the results are
the same to the last bit. The client takes in new rows only once every worker has answered, so it
always holds a whole state from which a lost sweep can be run again.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice, pairwise
from typing import Any, cast

import numpy as np

from heedful.cluster.actors import ATTEMPTS, Actors, Work, WorkerLostError, scattered
from heedful.cluster.connection import Cluster, dying_workers
from heedful.cluster.shards import Sharded, overlaps
from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor, Links, Progress, sweep_ranges
from heedful.compute.sparse import Csr

_RECOUNT_SECONDS = 2.0
_COPY_BYTES = 2 << 20


class ClusterExecutor(Executor):
    """`plan` runs on the workers, and `map` on this machine's threads."""

    def __init__(
        self, cluster: Cluster, threads: int | None = None, progress: Progress | None = None
    ) -> None:
        super().__init__(threads, progress)
        self.cluster = cluster

    def plan(
        self,
        kernel: Callable[..., Any],
        links: Sequence[Links],
        own: Sequence[Array],
        combine: Callable[[list[Any]], Any] = sum,
    ) -> Callable[..., Any]:
        return Sweep(self, kernel, cast("Sequence[Csr | Sharded]", links), own, combine)


@dataclass(frozen=True)
class _Table:
    """Stands for one of a call's arrays, which travel apart from its small arguments."""

    place: int


@dataclass(frozen=True)
class _Call:
    """`tables` are arrays, or the keys under which they were scattered."""

    arguments: list[Any]
    tables: list[Array] | list[str]
    written: list[int]


@dataclass(frozen=True)
class _Share:
    """One worker's ranges. A link is its rows, or the number of the task's inputs that hold them.

    `own` is the worker's rows of the sweep's own arrays.
    """

    kernel: tuple[str, str]
    ranges: list[tuple[int, int]]
    links: list[Csr | int]
    own: list[Array]
    layout: list[tuple[tuple[int, ...], np.dtype]]

    def __call__(self, executor: Executor, *pieces: Csr) -> Work:
        kernel = getattr(import_module(self.kernel[0]), self.kernel[1])
        first = self.ranges[0][0]
        # Tables are read at random, which is faster from aligned memory on large pages.
        tables = [aligned_zeros(*one) for one in self.layout]
        own = [aligned_zeros(array.shape, array.dtype) for array in self.own]
        _copy(executor, zip(own, self.own, strict=True))
        rest = iter(pieces)
        links = [[one] if isinstance(one, Csr) else list(islice(rest, one)) for one in self.links]
        jobs = [
            (
                hi - lo,
                *(_rows(blocks, lo - first, hi - first).arrays for blocks in links),
                *(array[lo - first : hi - first] for array in own),
            )
            for lo, hi in self.ranges
        ]

        def work(call: _Call) -> tuple[list[Any], list[Array]] | None:
            given = [scattered(one) if isinstance(one, str) else one for one in call.tables]
            if any(one is None for one in given):
                return None
            _copy(executor, zip(tables, given, strict=True))
            shared = [tables[a.place] if isinstance(a, _Table) else a for a in call.arguments]
            sums = executor.map(lambda job: kernel(0, *job, *shared), jobs)
            return sums, [own[place] for place in call.written]

        return work


class Sweep:
    """A planned sweep. It is placed at its first call, and again whenever the workers change."""

    def __init__(
        self,
        executor: ClusterExecutor,
        kernel: Callable[..., Any],
        links: Sequence[Csr | Sharded],
        own: Sequence[Array],
        combine: Callable[[list[Any]], Any],
    ) -> None:
        self.executor, self.links, self.own, self.combine = executor, links, own, combine
        # A kernel goes by name: pickled whole, it would be compiled again.
        self.kernel = kernel.__module__, kernel.__name__
        self.ranges = sweep_ranges([link.indptr for link in links])
        self._actors: Actors | None = None
        self._workers: dict[str, int] = {}
        self._counted = -np.inf

    def __call__(self, *shared: Any, untouched: Sequence[int] = ()) -> Any:
        if not self.ranges:
            return self.combine([])
        tables = {id(one): one for one in shared if isinstance(one, np.ndarray)}
        places = {key: _Table(place) for place, key in enumerate(tables)}
        arguments = [places.get(id(one), one) for one in shared]
        written = [place for place in range(len(self.own)) if place not in untouched]
        for _ in range(ATTEMPTS):
            try:
                return self._run(arguments, list(tables.values()), written)
            except WorkerLostError:
                self._actors = None
        raise dying_workers()

    def _run(self, arguments: list[Any], tables: list[Array], written: list[int]) -> Any:
        if self._actors is None or time.monotonic() - self._counted > _RECOUNT_SECONDS:
            workers, self._counted = self.executor.cluster.workers(), time.monotonic()
            if self._actors is None or workers != self._workers:
                self._actors, self._workers = self._place(workers, tables), workers
        actors = self._actors
        futures = actors.broadcast(tables)
        call = _Call(arguments, [future.key for future in futures] or tables, written)
        answers = actors.ask("work", [call] * len(actors.workers))
        copies: list[tuple[Array, Array]] = []
        for place, (rows, answer) in enumerate(zip(self._spans, answers, strict=True)):
            if answer is None:  # Dask's memory manager may drop a worker's copy at any time.
                again = actors.start(place, "work", _Call(arguments, tables, written))
                answers[place] = actors.finish(again)
            copies += zip((self.own[one][rows] for one in written), answers[place][1], strict=True)
        _copy(self.executor, copies)
        return self.combine([one for sums, _ in answers for one in sums])

    def _place(self, workers: dict[str, int], tables: list[Array]) -> Actors:
        workers = dict(islice(workers.items(), len(self.ranges)))
        cuts = np.arange(len(workers) + 1) * len(self.ranges) // len(workers)
        shares = [self.ranges[first:end] for first, end in pairwise(cuts)]
        self._spans = [slice(ranges[0][0], ranges[-1][1]) for ranges in shares]
        links, inputs = zip(*map(self._links_of, self._spans), strict=True)
        actors = Actors(self.executor.cluster, workers, inputs)
        layout = [(table.shape, table.dtype) for table in tables]
        owns = ([array[rows] for array in self.own] for rows in self._spans)
        each = zip(shares, links, owns, strict=True)
        actors.ask("prepare", [_Share(self.kernel, *one, layout) for one in each])
        return actors

    def _links_of(self, rows: slice) -> tuple[list[Csr | int], list[Any]]:
        links: list[Csr | int] = []
        inputs: list[Any] = []
        for link in self.links:
            if isinstance(link, Sharded):
                inputs += (pieces := link.pieces(rows.start, rows.stop))
                links.append(len(pieces))
            else:
                links.append(link.rows(rows.start, rows.stop))
        return links, inputs


def _rows(blocks: list[Csr], lo: int, hi: int) -> Csr:
    bounds = np.cumsum([0, *(block.shape[0] for block in blocks)]).tolist()
    return Csr.stacked([blocks[block].rows(*rows) for block, *rows in overlaps(bounds, lo, hi)])


def _copy(executor: Executor, pairs: Iterable[tuple[Array, Array]]) -> None:
    """Copy into each pair's first array from its second."""
    blocks = []
    for target, source in pairs:
        rows = _COPY_BYTES // max(target[:1].nbytes, 1) + 1
        starts = range(0, len(target), rows)
        blocks += [(target[lo : lo + rows], source[lo : lo + rows]) for lo in starts]
    executor.map(lambda block: np.copyto(*block), blocks)
