"""Making many people's lists on a cluster."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl

from heedful.cluster.actors import Work, share_out
from heedful.cluster.connection import connected
from heedful.cluster.folders import is_partitioned, part_name, replacing_folder
from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, Progress
from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
from heedful.data.io.export import write_table
from heedful.data.vocabulary import Ids
from heedful.errors import pass_on
from heedful.files import PathLike
from heedful.models.base import NO_ROWS
from heedful.ranking.ranker import rank
from heedful.ranking.request import Request
from heedful.recommender.batches import People, batch_size, lists_for
from heedful.state.state import State
from heedful.storage import layout

_BATCHES_A_WORKER = 4


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some people and, unless the worker has everyone's, the ratings of their rows."""

    number: int
    people: People
    histories: tuple[Array, Csr] | None


@dataclass(frozen=True, eq=False)
class _Lister:
    """What a worker needs to make any batch: a model file's contents, and the request."""

    meta: dict[str, Any]
    arrays: dict[str, Array]
    request: Request
    folder: Path | None

    def __call__(self, executor: Executor) -> Work:
        state = layout.restore(self.meta, self.arrays, executor.threads)
        ratings = state.community.ratings

        def work(batch: _Batch) -> pl.DataFrame | None:
            if batch.histories is not None:
                # Other rows now point at the wrong entries, but only these are read.
                rows, own = batch.histories[0], Rows(batch.histories[1])
                ratings.spans[rows], ratings.indices, ratings.values = own.arrays
            frame = lists_for(state, batch.people, self.request)
            if self.folder is None or not self.folder.is_dir():
                return frame
            write_table([frame], self.folder / part_name(batch.number))
            return None

        return work


def write_lists(
    state: State,
    asked: Sequence[Any] | None,
    request: Request,
    progress: Progress | None,
    cluster: Any,
    path: PathLike,
) -> None:
    """Write a folder of Parquet parts, or else one CSV or JSON Lines file."""
    made = partial(batches, state, asked, request, progress, cluster)
    if not is_partitioned(path):
        with closing(made()) as frames:
            write_table(frames, path)
        return
    with replacing_folder(path) as draft, closing(made(draft.inbox)) as frames:
        for number, frame in enumerate(frames):
            if frame is None:
                draft.accept(number)
            else:
                write_table([frame], draft.parts / part_name(number))


def batches(
    state: State,
    asked: Sequence[Any] | None,
    request: Request,
    progress: Progress | None,
    cluster: Any,
    folder: Path | None = None,
) -> Generator[Any]:
    """Frames in order, all from the state as it stands at the start.

    A worker that can see `folder` writes its frame there, and None comes in its place.
    """
    with state.lock.holding_writers():
        pass_on(rank(state, (), request).notes)
        people, size = People.of(state, asked), batch_size(state, request)
        texts = [who if isinstance(who, str) else "" for who in people.everybody]
        rows = state.users.translation(Ids(texts, NO_ROWS))
        ratings = state.community.ratings.matrix(len(state.items))
        lister = _lister(state, request, folder)
    histories = Rows(ratings) if _sent_in_parts(state, request) else None
    with connected(cluster, state.threads) as workers:
        assert workers is not None
        size = min(size, len(people) // (_BATCHES_A_WORKER * len(workers.workers())) + 1)

        def batch(number: int) -> _Batch:
            some = slice(number * size, (number + 1) * size)
            known = np.unique(rows[some][rows[some] >= 0])
            own = None if histories is None else (known, histories.take(known, ratings.columns))
            return _Batch(number, people[some], own)

        count = max(-(-len(people) // size), 1)
        for number, frame in enumerate(share_out(workers, lister, batch, count), 1):
            if progress:
                progress("recommending", min(number * size, len(people)), len(people))
            yield frame


def _sent_in_parts(state: State, request: Request) -> bool:
    """Whether a worker needs only the ratings of the people in its batch."""
    return state.model.own_history_only and not request.repeats and not request.rules.explore


def _lister(state: State, request: Request, folder: Path | None) -> _Lister:
    meta, arrays = layout.export(state, copied=True)
    if _sent_in_parts(state, request):
        names = "ratings/indptr", "ratings/indices", "ratings/values"
        arrays = {name: array for name, array in arrays.items() if not name.startswith("history/")}
        arrays |= zip(names, Csr.empty(len(state.users), 0).arrays, strict=True)
        meta["order"] = None
    return _Lister(meta, arrays, request, folder)
