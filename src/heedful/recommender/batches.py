"""Lists for many people at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Progress
from heedful.data.guest import Guest
from heedful.data.selection import Where
from heedful.data.vocabulary import Ids, id_text
from heedful.models.base import NO_ROWS
from heedful.recommender.listing import POPULAR, lists_frame, typed_ids
from heedful.recommender.plain import best_items
from heedful.state.state import State

BATCH_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Request:
    """What is asked for each person. Its collections can be read more than once."""

    n: int
    offset: int
    where: Where
    among: Any
    exclude: Any


@dataclass(frozen=True, eq=False)
class People:
    """Whom lists are for: canonical texts and guests, the texts alone, and the `user` column."""

    everybody: list[Any]
    texts: list[Any]
    ids: pl.Series

    @classmethod
    def of(cls, site: State, asked: Sequence[Any] | None) -> People:
        texts: list[Any]
        everybody: list[Any]
        if asked is None:
            everybody = texts = site.everyone()
        else:
            everybody = [each if isinstance(each, Guest) else id_text(each) for each in asked]
            texts = [None if isinstance(each, Guest) else each for each in everybody]
        return cls(everybody, texts, pl.Series("user", *typed_ids(texts, site.users)))

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, part: slice) -> People:
        return People(self.everybody[part], self.texts[part], self.ids[part])


def all_lists(site: State, asked: Sequence[Any] | None, request: Request) -> pl.DataFrame:
    """One frame, from one state of the data. None means everyone."""
    with site.lock.holding_writers() if asked is None else site.lock:
        return lists_for(site, People.of(site, asked), request)


def batches(
    site: State, asked: Sequence[Any] | None, request: Request, progress: Progress | None
) -> Iterator[pl.DataFrame]:
    """At least one frame. The lock is free between batches, so a slow reader delays no update."""
    with site.lock:
        people = People.of(site, asked)
        step = batch_size(site, request)
    for first in range(0, max(len(people), 1), step):
        if progress:
            progress("recommending", first, len(people))
        with site.lock.holding_writers():
            frame = lists_for(site, people[first : first + step], request)
        yield frame


def batch_size(site: State, request: Request) -> int:
    return max(BATCH_ROWS // max(min(request.offset + request.n, len(site.items)), 1), 1)


def lists_for(site: State, people: People, request: Request) -> pl.DataFrame:
    allowed, excluded = site.selector.select(request.where, request.among, request.exclude)
    if len(excluded):
        allowed = site.selector.without(allowed, excluded)
    eligible = len(site.items) if allowed is None else int(np.count_nonzero(allowed))
    depth = min(request.offset + request.n, eligible) if request.n else 0
    rows = site.users.translation(Ids(people.texts, NO_ROWS))
    alone = (rows < 0) | _profiled(site, people.texts)
    bases = np.full(len(people), POPULAR, np.uint32)
    bases[~alone] = site.bases(rows[~alone])

    items, scores = np.full((len(people), depth), -1, np.int32), np.zeros((len(people), depth))
    for scorer, served in ((site.scorer, bases != POPULAR), (site.popular, bases == POPULAR)):
        group = np.flatnonzero(served & ~alone)
        if len(group) and depth:
            items[group], scores[group] = scorer.top_for(rows[group], depth, site.executor, allowed)
    for place in np.flatnonzero(alone).tolist():
        query = site.query(people.everybody[place])
        scorer, bases[place] = site.serving(query)
        state = site.state(people.everybody[place], scorer, query)
        best, own_scores = best_items(site, scorer, query, state, depth, allowed, excluded[:0])
        items[place, : len(best)], scores[place, : len(best)] = best, own_scores

    skip = min(request.offset, depth)
    page = items[:, skip:], scores[:, skip:]
    return lists_frame(people.ids, bases, *page, site.items, site.catalogue.titles, skip + 1)


def _profiled(site: State, texts: list[Any]) -> Array | bool:
    """Whose list is not simply the model's."""
    book = site.book
    if book is None or book.state(None) is not None:
        return book is not None
    return np.fromiter(map(book.__contains__, texts), np.bool_, len(texts)) if len(book) else False
