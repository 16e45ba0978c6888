"""Serving Blend: the factor models and the table of signals, under learned weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

import numpy as np

from heedful.compute.arrays import Array, distinct, nest, section, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr
from heedful.compute.vectors import widened
from heedful.data.events.history import NO_EVENTS, Events
from heedful.models.als.serving import ALSScorer
from heedful.models.base import NO_ROWS, Fitted, Outlook, Ranked, Term
from heedful.models.blend.people import CONTEXTS, People, find_contexts, find_recent
from heedful.models.blend.scales import Scales, disliked
from heedful.models.blend.shortlist import BLOCK, Scratch
from heedful.models.blend.signal import Parts, Signal
from heedful.models.blend.signals import SIGNALS, Poisson
from heedful.models.blend.table import Table
from heedful.models.blend.view import View
from heedful.models.community import GUEST, Community, Query
from heedful.models.lists import ListScorer
from heedful.models.poisson.serving import PoissonScorer

_DAMPING = -0.3
"""The power of (1 + raters) that scales damped votes."""

_NO_VECTORS = np.empty((0, 0), np.float32)


class BlendScorer(ListScorer):
    """It uses the signals that `own` has weights for. With no weights, it uses those that apply
    to the data, under their priors. Whatever else `own` lacks is worked out from the community.
    """

    def __init__(
        self,
        own: Fitted,
        taste: ALSScorer,
        poisson: PoissonScorer | None,
        community: Community,
        executor: Executor = SERIAL,
    ) -> None:
        self.taste, self.poisson, self.community = taste, poisson, community
        if "scales" in own.facts:
            self.scales = Scales(**own.facts["scales"])
        else:
            history = None if community.history is None else community.history.frozen()
            self.scales = Scales.of(history, community.feedback, community.clock.now)
        parts, names = Parts(community, taste, poisson, self.scales), own.facts.get("features", ())
        self.parts, weighed = parts, {name.split("/")[0] for name in names}
        self.signals: dict[str, Signal] = {
            kind.name: kind(parts, section(own.arrays, kind.name), executor)
            for kind in SIGNALS
            if (kind.name in weighed if names else kind.applies(parts))
        }
        self.table = Table(list(self.signals.values()))
        self.weights = self.table.priors
        if names:
            self.weights = self.table.placed(own.arrays["weights"], own.facts["contexts"], names)
        self._factors = [taste] if poisson is None else [taste, poisson]
        for part in self._factors:
            part.borrowed = 1.0  # The signals decide how far to trust an unrated item.
        self._rates = poisson if Poisson.name in self.signals else None
        self._dampers = _damped(community.raters.degrees())
        self._spare_scratch: list[Scratch] = []

    def __getstate__(self) -> dict[str, object]:
        """Scratch arrays are views of one another, which a copy would part."""
        return vars(self) | {"_spare_scratch": []}

    @property
    def reads_follows(self) -> bool:
        return self.taste.reads_follows

    def _borrow(self) -> Scratch:
        """Arrays that no other thread holds. After a failure they are not given back."""
        users, items = len(self.community.users), len(self.community.items)
        try:
            scratch = self._spare_scratch.pop()
            if len(scratch.ballot.slots) >= items and len(scratch.sums) >= users:
                return scratch
        except IndexError:
            pass
        return Scratch(self.table, users + users // 4 + 64, items + items // 4 + 64)

    def _view(
        self,
        rows: Array,
        spans: tuple[Array, Array, Array] | Array,
        held: tuple[Array, Array, Array, Events],
        vectors: tuple[Array, ...],
        at: Array,
    ) -> View:
        """`spans` are the people's rows of the ratings, the follows and the events in `held`."""
        community, scratch = self.community, self._borrow()
        rated, history, weighing = (spans[0], *held[:2]), (spans[2], held[3]), self.parts.weighing
        recent, contexts = scratch.recent, scratch.contexts
        averse, critics = find_contexts(rated, spans[1], self.reads_follows, weighing, contexts)
        if critics:
            for person in (p for p, row in enumerate(rows) if critics >> p & 1 and row != GUEST):
                found = self._vectors(community.query(rows[person])._replace(row=GUEST))
                vectors = vectors[0].copy(), vectors[1].copy(), vectors[2].copy()
                for table, vector in zip(vectors, found, strict=True):
                    table[person : person + 1] = vector
        if community.order != "none":
            pause = self.scales.pause if community.order == "time" else np.inf
            find_recent(rated, *history, weighing, at, self.scales.visit, pause, recent, contexts)
        rest = vectors[0], vectors[1], vectors[2], weighing, averse, scratch.sums, scratch.reached
        people = People(rows, at, rated, (spans[1], held[2]), history, recent, contexts, *rest)
        return View(self.table, self.weights, self._dampers, people, scratch)

    def _vectors(self, query: Query) -> tuple[Array, Array, Array]:
        """Taste, attention and preference. A guest's are solved without what they dislike.

        The factor models take a dislike for a weaker like. So a known person whose ratings are
        largely dislikes is solved afresh, as a guest is.
        """
        if query.row == GUEST and (hated := disliked(query.values, self.community.feedback)).any():
            query = query._replace(items=query.items[~hated], values=query.values[~hated])
        rates = (_NO_VECTORS,) * 2 if self._rates is None else self._rates.vectors(query)
        return self.taste.vectors(query)[0], rates[1], rates[0]

    def _view_of(self, query: Query) -> View:
        spans = np.zeros((3, 1, 3), np.int64)
        spans[:, 0, 1] = len(query.items), len(query.follows), len(query.history.items)
        held = query.items, query.values, query.follows, query.history
        at = np.array([self.community.clock.now if query.at is None else query.at])
        return self._view(np.array([query.row], np.int32), spans, held, self._vectors(query), at)

    def views(self, users: Array, at: Array | None = None) -> Iterator[tuple[slice, View]]:
        """A view for each block of known users, which is valid until the next."""
        ratings, follows, history = (
            getattr(self.community, name) for name in ("ratings", "follows", "history")
        )
        events = NO_EVENTS if history is None else history.events
        held = ratings.indices, ratings.values, follows.indices, events
        tables = [self.taste.arrays["taste"]]
        if self._rates is not None:
            tables += [self._rates.arrays[name] for name in ("attention", "preference")]
        at = np.full(len(users), self.community.clock.now) if at is None else at
        for lo in range(0, len(users), BLOCK):
            rows = users[lo : lo + BLOCK]
            rated = ratings.spans.take(rows, 0)
            acted = 0 * rated if history is None else history.spans.take(rows, 0)
            taste, *rates = (widened(table.take(rows, 0)) for table in tables)
            vectors = (taste, *rates) if rates else (taste, _NO_VECTORS, _NO_VECTORS)
            spans = rated, follows.spans.take(rows, 0), acted
            view = self._view(rows, spans, held, vectors, at[lo : lo + BLOCK])
            yield slice(lo, lo + len(rows)), view
            self._spare_scratch.append(view.scratch)

    @contextmanager
    def view(self, query: Query) -> Iterator[View]:
        view = self._view_of(query)
        yield view
        self._spare_scratch.append(view.scratch)

    def fill_one(
        self, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        view = self._view_of(query)
        self._fill_from(view, query, skipped, allowed, best, scores)
        self._spare_scratch.append(view.scratch)

    def _fill_from(
        self, view: View, query: Query, skipped: Array, allowed: Array, best: Array, scores: Array
    ) -> None:
        view.fill(skipped, allowed, self.community.items.ties, best, scores)

    def fill_many(self, users: Array, allowed: Array, best: Array, scores: Array) -> None:
        for part, view in self.views(users):
            view.fill(NO_ROWS, allowed, self.community.items.ties, best[part], scores[part])

    @contextmanager
    def outlook(self, query: Query) -> Iterator[Outlook]:
        with self.view(query) as view:
            fill = partial(self._fill_from, view)
            yield Outlook(view.scores, partial(self.one_list, fill, query), view.leaders)

    def scores(self, query: Query, items: Array) -> Array:
        with self.view(query) as view:
            return view.scores(items)

    def explain(self, query: Query, item: int) -> list[Term]:
        with self.view(query) as view:
            return view.explain(query, item)

    def record(self, users: Array, events: Events) -> None:
        for signal in self.table.signals:
            signal.record(users, events)

    def withdraw(self, users: Array, items: Array) -> None:
        for signal in self.table.signals:
            signal.withdraw(users, items)

    def refresh(self, users: Array, items: Array) -> None:
        for model in self._factors:
            model.refresh(users, items)
        raters = self.community.raters
        if len(self._dampers) < raters.count:
            self._dampers = _damped(with_room(raters.degrees(), raters.count + 1))
        self._dampers[items] = _damped(raters.degrees(items))
        for signal in self.table.signals:
            signal.refresh(users, items)

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        for part in *self._factors, *self.table.signals:
            part.adopt(items, stand_ins, executor)

    def similar_items(self, items: Array, n: int, allowed: Array | None = None) -> Ranked:
        return self.taste.similar_items(items, n, allowed)

    def items_together(self, items: Array, n: int, allowed: Array | None = None) -> Ranked:
        with self.view(_basket(distinct(items), self.community)) as view:
            others, scores = view.together()
        kept = slice(None) if allowed is None else allowed[others]
        return best_of(others[kept], scores[kept], self.community.items.ties, n)

    def item_vectors(self, items: Array) -> Array:
        return self.taste.item_vectors(items)

    def similar_users(self, query: Query, n: int) -> Ranked:
        return self.taste.similar_users(query, n)

    def suggest_follows(self, query: Query, n: int) -> Ranked:
        if self.poisson is None:
            return super().suggest_follows(query, n)
        return self.poisson.suggest_follows(query, n)

    def own(self) -> Fitted:
        """`fitted`, less the factor models."""
        arrays = {"weights": self.weights}
        for name, signal in self.signals.items():
            arrays |= nest(name, signal.arrays())
        names = {"features": self.table.names, "contexts": list(CONTEXTS)}
        return Fitted(arrays, names | {"scales": asdict(self.scales)})

    def fitted(self) -> Fitted:
        parts = zip(("als", "htpf"), self._factors, strict=False)
        return self.own().joined(**{name: model.fitted() for name, model in parts})


def _damped(raters: Array) -> Array:
    return ((1.0 + raters) ** _DAMPING).astype(np.float32)


def _basket(items: Array, community: Community) -> Query:
    """A guest who has just taken these items, and likes them."""
    value = 1 if community.feedback.adds else community.feedback.scale
    values, times = np.full(len(items), value, np.float32), np.full(len(items), community.clock.now)
    history = Events(items, np.zeros(len(items), np.uint8), values, times)
    return Query(GUEST, items, values, NO_ROWS, history)
