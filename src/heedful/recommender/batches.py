"""Lists for many people at once, as frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

lazy import polars as pl

from heedful.compute.executor import Progress
from heedful.data.vocabulary import id_text
from heedful.errors import pass_on
from heedful.ranking.guest import Guest
from heedful.ranking.ranker import Who, rank
from heedful.ranking.request import Request
from heedful.recommender.listing import lists_frame, typed_ids
from heedful.state.state import State

BATCH_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class People:
    """Whom lists are for, and the `user` column, which is null for a guest."""

    everybody: Sequence[Who]
    ids: pl.Series

    @classmethod
    def of(cls, state: State, asked: Sequence[object] | None) -> People:
        """None is everyone."""
        everybody: Sequence[Who]
        if asked is None:
            everybody = texts = state.everyone()
        else:
            everybody = [each if isinstance(each, Guest) else id_text(each) for each in asked]
            texts = [None if isinstance(each, Guest) else each for each in everybody]  # type: ignore[misc]
        return cls(everybody, pl.Series("user", *typed_ids(texts, state.users)))

    def __len__(self) -> int:
        return len(self.everybody)

    def __getitem__(self, part: slice) -> People:
        return People(self.everybody[part], self.ids[part])


def all_lists(state: State, asked: Sequence[object] | None, request: Request) -> pl.DataFrame:
    """One frame, from one state of the data."""
    with state.lock.holding_writers() if asked is None else state.lock:
        return lists_for(state, People.of(state, asked), request)


def batches(
    state: State, asked: Sequence[object] | None, request: Request, progress: Progress | None
) -> Iterator[pl.DataFrame]:
    """At least one frame. The lock is free between batches, so a slow reader delays no update."""
    with state.lock:
        people = People.of(state, asked)
        step = batch_size(state, request)
    for first in range(0, max(len(people), 1), step):
        if progress:
            progress("recommending", first, len(people))
        with state.lock.holding_writers():
            frame = lists_for(state, people[first : first + step], request)
        yield frame


def batch_size(state: State, request: Request) -> int:
    return max(BATCH_ROWS // max(min(request.offset + request.n, len(state.items)), 1), 1)


def lists_for(state: State, people: People, request: Request) -> pl.DataFrame:
    ranking = rank(state, people.everybody, request)
    pass_on(ranking.notes)
    first_rank = min(request.offset, len(state.items)) + 1
    return lists_frame(people.ids, ranking, state.items, state.catalogue.titles, first_rank)
