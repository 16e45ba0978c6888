"""Lists for many people at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Progress
from heedful.data.vocabulary import id_text
from heedful.models.community import GUEST
from heedful.recommender.guest import Guest
from heedful.recommender.listing import POPULAR, lists_frame, typed_ids
from heedful.recommender.plain import best_items
from heedful.recommender.selection import Where
from heedful.recommender.site import Site

BATCH_ROWS = 500_000


@dataclass(frozen=True, eq=False)
class Request:
    """What is asked for each person. Its collections can be read more than once."""

    n: int
    offset: int
    where: Where
    among: Any
    exclude: Any


def all_lists(site: Site, people: Sequence[Any] | None, request: Request) -> pl.DataFrame:
    """One frame, from one state of the data. None means everyone."""
    with site.lock.holding_writers() if people is None else site.lock:
        texts = site.everyone() if people is None else _texts(people)
        return _lists(site, texts, _ids(site, texts), request)


def batches(
    site: Site, people: Sequence[Any] | None, request: Request, progress: Progress | None
) -> Iterator[pl.DataFrame]:
    """At least one frame. The lock is free between batches, so a slow reader delays no update."""
    with site.lock:
        texts = site.everyone() if people is None else _texts(people)
        ids = _ids(site, texts)
        step = max(BATCH_ROWS // max(min(request.offset + request.n, len(site.items)), 1), 1)
    for first in range(0, max(len(texts), 1), step):
        if progress:
            progress("recommending", first, len(texts))
        with site.lock:
            frame = _lists(site, texts[first : first + step], ids[first : first + step], request)
        yield frame


def _texts(people: Sequence[Any]) -> list[Any]:
    return [person if isinstance(person, Guest) else id_text(person) for person in people]


def _ids(site: Site, people: list[Any]) -> pl.Series:
    texts = [None if isinstance(person, Guest) else person for person in people]
    return pl.Series("user", *typed_ids(texts, site.users))


def _lists(site: Site, people: list[Any], ids: pl.Series, request: Request) -> pl.DataFrame:
    allowed, excluded = site.selector.select(request.where, request.among, request.exclude)
    if len(excluded):
        allowed = site.selector.without(allowed, excluded)
    eligible = len(site.items) if allowed is None else int(np.count_nonzero(allowed))
    depth = min(request.offset + request.n, eligible) if request.n else 0
    rows = np.array(
        [GUEST if isinstance(p, Guest) else site.users.row(p) for p in people], np.int32
    )
    alone = (rows == GUEST) | _profiled(site, people)
    bases = np.full(len(people), POPULAR, np.uint32)
    bases[~alone] = site.bases(rows[~alone])

    items, scores = np.full((len(people), depth), -1, np.int32), np.zeros((len(people), depth))
    for scorer, served in ((site.scorer, bases != POPULAR), (site.popular, bases == POPULAR)):
        group = np.flatnonzero(served & ~alone)
        if len(group) and depth:
            items[group], scores[group] = scorer.top_for(rows[group], depth, site.executor, allowed)
    for place in np.flatnonzero(alone).tolist():
        query = site.query(people[place])
        scorer, bases[place] = site.serving(query)
        state = site.state(people[place], scorer, query)
        best, own_scores = best_items(site, scorer, query, state, depth, allowed, excluded[:0])
        items[place, : len(best)], scores[place, : len(best)] = best, own_scores

    skip = min(request.offset, depth)
    page = items[:, skip:], scores[:, skip:]
    return lists_frame(ids, bases, *page, site.items, site.catalogue.titles, skip + 1)


def _profiled(site: Site, people: list[Any]) -> Array:
    """Whose list is not simply the model's."""
    book = site.book
    if book is None or book.state(None) is not None or not len(book):
        return np.full(len(people), book is not None and book.state(None) is not None)
    return np.array([isinstance(person, str) and person in book for person in people], np.bool_)
