"""The executor whose sweeps run on the workers.

The ranges are those of one machine and their sums are added in the same order, so the results are
the same to the last bit. The client takes in new rows only once every worker has answered, so it
always holds a whole state from which a lost sweep can be run again.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import islice, pairwise
from typing import Any

import numpy as np

from heedful.cluster import mailbox, relay
from heedful.cluster.actors import ATTEMPTS, Actors, Work, WorkerLostError
from heedful.cluster.connection import Cluster, dying_workers
from heedful.cluster.shards import Sharded, overlaps
from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.executor import Executor, Progress, sweep_ranges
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
        links: Sequence[Csr],
        own: Sequence[Array],
        combine: Callable[[list[Any]], Any] = sum,
    ) -> Callable[..., Any]:
        return Sweep(self, kernel, links, own, combine)


@dataclass(frozen=True)
class _Table:
    """Stands for one of a call's arrays, which travel apart from its small arguments."""

    place: int


@dataclass(frozen=True)
class _Call:
    """`tables` is None for a worker that finds them, and leaves its rows, in the mailbox."""

    arguments: list[Any]
    tables: list[Array] | relay.Relay | None
    written: list[int]


@dataclass(frozen=True)
class _Share:
    """One worker's ranges. A link is its rows, or the number of the task's inputs that hold them.

    `own` is the worker's rows of the sweep's own arrays, or the mailbox in which they lie.
    """

    kernel: tuple[str, str]
    ranges: list[tuple[int, int]]
    links: list[Csr | int]
    own: list[Array] | str
    layout: mailbox.Layout
    own_count: int

    def __call__(self, executor: Executor, *pieces: Csr) -> Work:
        kernel = getattr(import_module(self.kernel[0]), self.kernel[1])
        first, end = self.ranges[0][0], self.ranges[-1][1]
        # Tables are read at random, which is faster on the large pages of a worker's own memory.
        tables = [aligned_zeros(*one) for one in self.layout[self.own_count :]]
        if isinstance(self.own, str):
            arrays = mailbox.attach(self.own, self.layout)
            own = [array[first:end] for array in arrays[: self.own_count]]
            posted = arrays[self.own_count :]
        else:
            own, posted = [aligned_zeros(array.shape, array.dtype) for array in self.own], []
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

        def work(call: _Call) -> tuple[list[Any], list[Array]]:
            if isinstance(call.tables, relay.Relay):
                _copy(executor, call.tables.fetch(tables))
            else:
                _copy(executor, zip(tables, call.tables or posted, strict=True))
            shared = [tables[a.place] if isinstance(a, _Table) else a for a in call.arguments]
            sums = executor.map(lambda job: kernel(0, *job, *shared), jobs)
            return sums, [] if call.tables is None else [own[place] for place in call.written]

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
        self._crew: Actors | None = None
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
                self._crew = None
        raise dying_workers()

    def _run(self, arguments: list[Any], tables: list[Array], written: list[int]) -> Any:
        if self._crew is None or time.monotonic() - self._counted > _RECOUNT_SECONDS:
            workers, self._counted = self.executor.cluster.workers(), time.monotonic()
            if self._crew is None or workers != self._workers:
                self._crew, self._workers = self._place(workers, tables), workers
        if self._box:
            _copy(self.executor, zip(self._box[len(self.own) :], tables, strict=True))
        far = [place for place, near in enumerate(self._near) if not near]
        many = len(far) >= relay.FEWEST_WORKERS
        given = relay.Relay.of(self._crew, far, tables) if many else tables
        calls = [_Call(arguments, None if near else given, written) for near in self._near]
        answers = self._crew.ask("work", calls)
        copies: list[tuple[Array, Array]] = []
        for rows, near, (_, sent) in zip(self._spans, self._near, answers, strict=True):
            new = [self._box[place][rows] for place in written] if near else sent
            copies += zip((self.own[place][rows] for place in written), new, strict=True)
        _copy(self.executor, copies)
        return self.combine([one for sums, _ in answers for one in sums])

    def _place(self, workers: dict[str, int], tables: list[Array]) -> Actors:
        workers = dict(islice(workers.items(), len(self.ranges)))
        cuts = np.arange(len(workers) + 1) * len(self.ranges) // len(workers)
        shares = [self.ranges[first:end] for first, end in pairwise(cuts)]
        self._spans = [slice(ranges[0][0], ranges[-1][1]) for ranges in shares]
        links, inputs = zip(*map(self._links_of, self._spans), strict=True)
        actors = Actors(self.executor.cluster, workers, inputs)
        layout = [(array.shape, array.dtype) for array in (*self.own, *tables)]
        with mailbox.offered() as path:
            near = actors.ask("sees", [path] * len(workers))
            self._box: list[Array] = []
            if any(near) and mailbox.reserve(path, layout):
                self._box = mailbox.attach(path, layout)
                _copy(self.executor, zip(self._box, self.own, strict=False))
            self._near = [seen and bool(self._box) for seen in near]
            owns = [
                path if near else [array[rows] for array in self.own]
                for rows, near in zip(self._spans, self._near, strict=True)
            ]
            each = zip(shares, links, owns, strict=True)
            actors.ask(
                "prepare", [_Share(self.kernel, *one, layout, len(self.own)) for one in each]
            )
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
