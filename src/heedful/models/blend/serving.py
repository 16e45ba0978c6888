"""Serving Blend: its parts' vectors and the live ratings and follows, under learned weights."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
from heedful.models.als.serving import ALSScorer
from heedful.models.base import Fitted, Outlook, Ranked, Term
from heedful.models.blend import item_stats, scoring
from heedful.models.blend.head import Head
from heedful.models.blend.reasons import reasons
from heedful.models.blend.shortlist import Graph, Scratch, clear
from heedful.models.blend.walks import related_items
from heedful.models.community import GUEST, Community, Query
from heedful.models.factors.scorer import borrow, drifted
from heedful.models.lists import ListScorer
from heedful.models.poisson.serving import PoissonScorer

_NO_FEATURES = np.empty((0, scoring.FEATURES), np.float32)
_RELATED = ("related_indptr", "related_items", "related_weights")
_ITEM_ARRAYS = ("standing", "recent", "counted", "settled_raters")
_BORROWED_POPULARITY = 0.5


@dataclass(frozen=True, slots=True)
class View:
    """The catalogue as one person sees it."""

    scratch: Scratch
    person: scoring.Person
    items: scoring.Items
    person_weights: scoring.PersonWeights

    def scores(self, items: Array, features: Array = _NO_FEATURES) -> Array:
        return scoring.describe(
            self.scratch, self.person, self.items, self.person_weights, items, features
        )


class BlendScorer(ListScorer):
    def __init__(
        self, own: Fitted, taste: ALSScorer, poisson: PoissonScorer, community: Community
    ) -> None:
        self.arrays, self.facts = dict(own.arrays), own.facts
        self.taste, self.poisson, self.community = taste, poisson, community
        indptr, others, weights = (self.arrays.pop(name) for name in _RELATED)
        self.related = Rows(Csr(indptr, others, weights, len(community.items)))
        self.head = Head(self.arrays.pop("head"), taste.arrays["traits"], self.arrays["standing"])
        self._spare_scratch: list[Scratch] = []
        self._gather()

    @property
    def reads_follows(self) -> bool:
        return self.taste.reads_follows

    def _gather(self) -> None:
        """Collect the kernels' arguments. An update may have replaced any of the arrays."""
        community, taste = self.community, self.taste.arrays
        graph = Graph(
            community.ratings.arrays,
            community.raters.arrays,
            community.followers.arrays,
            self.related.arrays,
            community.users.ties,
            np.float32(community.feedback.liked_above),
            community.feedback.kind != "stars",
            self.taste.weighting.social > 0,
        )
        items = scoring.Items(
            taste["traits"], taste["placed"], self.poisson.arrays["traits"], self.arrays["standing"]
        )
        vectors = (
            taste["taste"],
            self.poisson.arrays["attention"],
            self.poisson.arrays["preference"],
        )
        self.people = scoring.People(community.follows.arrays, *vectors)
        self.parts = scoring.Parts(graph, self.head.arrays, items, self.arrays["weights"])

    @contextmanager
    def scratch(self) -> Iterator[Scratch]:
        """Scratch arrays that no other thread holds. After a failure they are not reused."""
        users, items = len(self.community.users), len(self.community.items)
        try:
            scratch: Scratch | None = self._spare_scratch.pop()
        except IndexError:
            scratch = None
        if scratch is None or len(scratch.slots) < items or len(scratch.likeness) < users:
            scratch = Scratch.sized(users + users // 4, items + items // 4)
        yield scratch
        self._spare_scratch.append(scratch)

    @contextmanager
    def view(self, query: Query) -> Iterator[View]:
        preference, attention = self.poisson.vectors(query)
        vectors = self.taste.vectors(query)[0][0], attention[0], preference[0]
        person = scoring.Person(query.row, query.items, query.values, query.follows, *vectors)
        with self.scratch() as scratch:
            yield View(
                scratch, person, self.parts.items, scoring.focus(scratch, person, self.parts)
            )
            clear(scratch)

    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        if query.row != GUEST and len(skipped) == len(query.items):
            self.fill_many(np.array([query.row], np.int32), allowed, best, scores)
        else:
            with self.view(query) as view:
                self._fill_from(view, query, skipped, allowed, best, scores)

    def _fill_from(
        self, view: View, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        seeing = view.scratch, view.person, view.items, view.person_weights
        scoring.best_items(*seeing, skipped, allowed, self.community.items.ties, best[0], scores[0])

    @contextmanager
    def outlook(self, query: Query) -> Iterator[Outlook]:
        with self.view(query) as view:
            yield Outlook(
                view.scores, partial(self.one_list, partial(self._fill_from, view), query)
            )

    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        request = allowed, self.community.items.ties, best, scores
        with self.scratch() as scratch:
            scoring.lists_for(scratch, users, self.people, self.parts, *request)

    def scores(self, query: Query, items: Array) -> Array:
        with self.view(query) as view:
            return view.scores(items)

    def explain(self, query: Query, item: int) -> list[Term]:
        features = np.empty((1, scoring.FEATURES), np.float32)
        with self.view(query) as view:
            score = float(view.scores(np.array([item], np.int32), features)[0])
            return reasons(
                self, view.scratch, query, item, features[0] * view.person_weights.weights, score
            )

    def refresh(self, users: Array, items: Array) -> None:
        community, arrays = self.community, self.arrays
        added = np.arange(self.related.count, len(community.items), dtype=np.int32)
        self.taste.refresh(users, items)
        self.poisson.refresh(users, items)
        self.related.grow(len(community.items))
        for name in _ITEM_ARRAYS:
            arrays[name] = with_room(arrays[name], len(community.items))
        counts = community.raters.degrees(items)
        if self.facts["timed"]:
            arrays["recent"][items] = np.maximum(
                arrays["recent"][items] + counts - arrays["counted"][items], 0
            )
        arrays["counted"][items] = counts
        stale = drifted(community.raters, arrays["settled_raters"], items)
        if len(stale):
            links = community.ratings, community.raters
            self.related.replace(stale, related_items(stale, *links, community.items.ties, SERIAL))
        if len(changed := distinct(stale, added)):
            arrays["standing"][changed] = self._item_stats(changed, SERIAL)
            self.head.refresh(changed, self.taste.arrays["traits"], arrays["standing"])
        self._gather()

    def _item_stats(self, items: Array, executor: Executor) -> Array:
        usual, recent = self.facts["usual_rating"], self.arrays["recent"]
        return item_stats.item_stats_of(items, self.community, usual, recent, executor)

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        """An unrated item takes its look-alikes' vectors, and part of their standing."""
        self.taste.adopt(items, stand_ins, executor)
        self.poisson.adopt(items, stand_ins, executor)
        table = self.arrays["standing"]
        borrow(table, items, stand_ins, executor)
        own = self._item_stats(items, executor)
        table[items] = own + _BORROWED_POPULARITY * (table[items] - own)
        self.head.refresh(items, self.taste.arrays["traits"], table)
        self._gather()

    def similar_items(self, item: int, n: int, allowed: Array | None = None) -> Ranked:
        return self.taste.similar_items(item, n, allowed)

    def similar_users(self, query: Query, n: int) -> Ranked:
        return self.taste.similar_users(query, n)

    def suggest_follows(self, query: Query, n: int) -> Ranked:
        return self.poisson.suggest_follows(query, n)

    def fitted(self) -> Fitted:
        count = len(self.community.items)
        arrays = self.arrays | {name: self.arrays[name][:count] for name in _ITEM_ARRAYS}
        own = Fitted(
            arrays | related_arrays(self.related.matrix(count)) | {"head": self.head.items},
            self.facts,
        )
        return own.joined(als=self.taste.fitted(), htpf=self.poisson.fitted())


def related_arrays(related: Csr) -> dict[str, Array]:
    return dict(zip(_RELATED, related.arrays, strict=True))
