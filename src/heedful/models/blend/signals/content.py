"""Content: an item with few raters is judged by the person's own items that are described alike.

Its say fades as raters come, so its weight for an item with none is learned from items with a few.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, distinct, nest, section, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.kernel import inline, leaf
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.sparse import Csr, find
from heedful.compute.vectors import widened
from heedful.data.tables.column import NO_TIME
from heedful.models.als.kernels import replace_rows
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, disliked, interest
from heedful.models.blend.signal import Column, Parts, Signal, Votes, among
from heedful.models.community import Query
from heedful.models.content.likeness import FEW, StandIns, as_rows
from heedful.models.factors.scorer import EVIDENCE, borrow
lazy from heedful.models.content.search import UNRATED, YOUNG, Search

_FOR_YOUNG, _FOR_SOURCE = (16, 512, 32), (8, 1024, 32)
_MOST_SOURCES = 192
_VOTES, _PROPOSED, _MOST_HISTORY = 12, 16, 4096
_FADES = (1 - np.log1p(np.arange(FEW + 1)) / np.log1p(FEW)).astype(np.float32)
_BROAD_VOTE = 0.1
_MARKS = 4096
_SCALE, _NEW_SCALE = 4, 5.2
"""The weights are learned from items that stayed obscure, and a new item may not."""
_NEW, _PASSED, _RATED = range(3)
_RARELY_UNRATED = 0.03
_RESEMBLES = "How much its description resembles your own items"
_SAVED = ("indptr", "items", "likeness")


class Content(Signal):
    """`sources` has the rated items nearest to each item with few raters, and their likeness.

    `usual` is the likeness of its twelfth source, and only a source above that stands out. `votes`
    has the items that each source proposes. `origins` says how each item stood at the fit.
    """

    name = "content"
    columns = (
        Column("votes", mix=2.0),
        Column("broad", {"plain": 1.5}),
        Column("close", {"plain": 1.5}),
        Column("passed", {"plain": -2.0}, fixed=True),
    )
    most_votes = _PROPOSED

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.likeness.detailed

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        raters = self.community.raters.degrees()
        self.rated, count = raters > 0, len(raters)
        self._rewritten: list[Array] = []
        self.community.likeness.rewritten = self._rewritten
        self.sources, self.votes = (_rows(section(saved, k), count) for k in ("sources", "votes"))
        if saved:
            self.usual, self.origins, self.worth = (saved[k] for k in ("usual", "origins", "worth"))
        else:
            self.usual, self.origins = np.zeros(count, np.float32), self._origins()
            self.worth = np.array([self.community.likeness.worth], np.float32)
            self._link_young(np.flatnonzero(self.rated & (raters < FEW)), executor)

    def _origins(self) -> Array:
        """An unrated item has been passed over, unless it is new.

        It is new if it is dated after every rated item, or after people's last visits. With no
        dates, it is new if nearly every other item has found a rater.
        """
        community, added = self.community, self.community.catalogue.added
        if added is None:
            new = np.count_nonzero(~self.rated) <= _RARELY_UNRATED * len(self.rated) + 1
        else:
            since = added.max(initial=NO_TIME, where=self.rated)
            if community.order == "time":
                since = min(since, community.clock.now - self.parts.scales.pause)
            new = added > since
        return np.where(self.rated, _RATED, np.where(new, _NEW, _PASSED)).astype(np.int8)

    def arrays(self) -> dict[str, Array]:
        count = self.sources.count
        arrays = {"usual": self.usual[:count], "origins": self.origins[:count], "worth": self.worth}
        for name, rows in ("sources", self.sources), ("votes", self.votes):
            arrays |= nest(name, dict(zip(_SAVED, rows.matrix(count).arrays, strict=True)))
        return arrays

    def _link_young(self, items: Array, executor: Executor) -> None:
        items, search = items.astype(np.int32), Search(*_FOR_YOUNG).for_many(len(items))
        self._link(items, *self.community.likeness.nearest(items, search, executor))

    def _link(self, items: Array, best: Array, likeness: Array) -> None:
        self.sources.replace(items, as_rows(best, likeness, self.sources.count))
        self.usual[items] = likeness[:, _VOTES - 1]
        self._offer(best[:, :_VOTES].ravel(), items.repeat(_VOTES), likeness[:, :_VOTES].ravel())

    def _unlink(self, items: Array) -> None:
        """Forget what their old descriptions said."""
        old = self.sources.take(items, 0)
        self.votes.remove(old.indices, items[old.entry_rows()])
        for rows in self.sources, self.votes:
            rows.replace(items, Csr.empty(len(items), 0))
        self.usual[items] = 0

    def _offer(self, sources: Array, items: Array, likeness: Array) -> None:
        raters, usual = self.community.raters.spans, self.usual[items]
        votes = ((likeness - usual).clip(0) / (1.05 - usual) + _BROAD_VOTE * likeness) ** 2
        touched, rows = np.unique(sources, return_inverse=True)
        held, best = self.votes.take(touched, 0), np.zeros((len(touched), _VOTES), np.int32)
        kept = np.zeros(best.shape, np.float32)
        _keep_votes(held.entry_rows(), held.indices, held.values, raters, best, kept)
        _keep_votes(rows.astype(np.int32), items, votes, raters, best, kept)
        self.votes.replace(touched, as_rows(best, kept, self.votes.count))

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        assert isinstance(stand_ins, StandIns)
        self._link(items, *stand_ins.nearest)

    def refresh(self, users: Array, items: Array) -> None:
        community, count = self.community, len(self.community.items)
        community.likeness.refresh(items)
        if count > self.sources.count:
            self.sources.grow(count)
            self.votes.grow(count)
            held = self.usual, self.rated, self.origins
            self.usual, self.rated, self.origins = (with_room(array, count) for array in held)
        if self._rewritten:
            self._unlink(rewritten := distinct(*self._rewritten))
            self.rated[rewritten] = False
            self._rewritten.clear()
        raters = community.raters.degrees(items)
        unlinked = (raters < FEW) & (self.sources.degrees(items) == 0)
        due = (raters > 0) & (unlinked | ~self.rated[items])
        self.rated[items] = raters > 0
        if due.any():
            self._link_young(items[due & unlinked], SERIAL)
            self._become_sources(items[due])
        solved = self.parts.taste.solved_items
        if len(solved := solved[self.rated[solved] & (self.origins[solved] != _RATED)]):
            self._keep_borrowing(solved)

    def _become_sources(self, items: Array) -> None:
        """An item's first rater makes it a source for those that were linked before."""
        search = Search(*_FOR_SOURCE, YOUNG, UNRATED)
        best, likeness = self.community.likeness.nearest(items, search)
        found = likeness > 0
        sources, best, likeness = items[found.nonzero()[0]], best[found], likeness[found]
        room = self.sources.degrees(best) < _MOST_SOURCES
        self.sources.put(best[room], sources[room], likeness[room])
        self._offer(sources, best, likeness)

    def _keep_borrowing(self, items: Array) -> None:
        """ALS has just solved these from their first raters, which alone say less than the text."""
        taste = self.parts.taste
        shares = _FADES.take(self.community.raters.degrees(items), mode="clip")
        kept = (shares > 0) & (self.sources.degrees(items) > 0)
        if len(items := items[kept]):
            traits, links = taste.arrays["traits"], self.sources.take(items, 0)
            own = traits[items]
            borrow(traits, items, links.with_values(links.values**3), SERIAL)
            mixed = widened(own) + self.worth * shares[kept, None] * widened(traits[items])
            traits[items] = own
            replace_rows(traits, items, mixed, taste.arrays["column_gram"])
            taste.reindex(NO_ROWS, items)

    @cached_property
    def _proposed(self) -> int:
        return max(round(_PROPOSED * self.worth.item()), 2)

    def propose(self, people: People, votes: Votes) -> None:
        links, most = (self.votes.arrays, self.community.raters.spans), self._proposed
        _vote(people.rated, people.weighing, *links, np.empty(most, np.float32), votes)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        links = self.sources.arrays, self.usual, self.origins, self.community.raters.spans
        doubt, marks = 2 - self.worth.item(), np.full(_MARKS, -1, np.int8)
        _match(people.rated, people.weighing, *links, doubt, marks, items, counts, out)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        sources, likeness = self.sources.row(item)
        own = query.items[~disliked(query.values, self.community.feedback)]
        nearest = among(sources[np.argsort(-likeness, kind="stable")], own)[:EVIDENCE]
        passed = sums["passed"]
        return [
            Term("content", "like", sum(sums.values()) - passed, NO_ROWS, nearest, _RESEMBLES),
            Term("untried", "notice", passed, measure="Nobody has picked it yet"),
        ]


def _rows(saved: Mapping[str, Array], count: int) -> Rows:
    if not saved:
        return Rows(Csr.empty(count, count))
    indptr, items, likeness = (saved[key] for key in _SAVED)
    return Rows(Csr(indptr, items, likeness, count))


@inline
def _fade(raters: Array, item: int) -> float:
    return _FADES[min(raters[item, 1] - raters[item, 0], FEW)]


@leaf
def _keep_votes(
    rows: Array, items: Array, likeness: Array, raters: Array, best: Array, kept: Array
) -> None:
    """Put each link in its row, in place of the same item's or else the one that is worth least."""
    for link, row in enumerate(rows):
        item = items[link]
        least, place = likeness[link] * _fade(raters, item), -1
        for at in range(_VOTES if least > 0 else 0):
            other = best[row, at]
            worth = kept[row, at] * _fade(raters, other)
            if other == item and kept[row, at] > 0:
                worth = -1
            if worth < least:
                least, place = worth, at
        if place >= 0:
            best[row, place], kept[row, place] = item, likeness[link]


@leaf
def _vote(
    rated: RowArrays, weighing: Weighing, links: RowArrays, raters: Array, sums: Array, votes: Votes
) -> None:
    """The few strongest get one whole vote each, since no other signal may know of them."""
    (own_spans, own, values), (spans, items, strengths) = rated, links
    most = len(sums)
    for person in range(len(own_spans)):
        start, end, best = own_spans[person, 0], own_spans[person, 1], votes.items
        count, least = 0, 0.0
        for entry in range(start, end, (end - start) // _MOST_HISTORY + 1):
            source = own[entry]
            weight = interest(values[entry], weighing) * np.sqrt(
                raters[source, 1] - raters[source, 0]
            )
            for at in range(spans[source, 0], spans[source, 1]):
                item, vote, place = items[at], weight * strengths[at], 0
                if vote <= least or (vote := vote * _fade(raters, item) ** 2) <= least:
                    continue
                for other in range(count):
                    if best[person, other] == item:
                        place, vote = other, vote + sums[other]
                        break
                    place = other if sums[other] < sums[place] else place
                else:
                    if count < most:
                        place, count = count, count + 1
                best[person, place], sums[place] = item, vote
                if count == most:
                    least = vote
                    for other in range(count):
                        least = min(least, sums[other])
        votes.counts[person] = count
        for place in range(count):
            votes.values[person, place, 0] = 1


@leaf
def _match(
    rated: RowArrays,
    weighing: Weighing,
    links: RowArrays,
    usual: Array,
    origins: Array,
    raters: Array,
    doubt: float,
    marks: Array,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    """`broad` is the person's share of the sources, and `close` how far theirs stand out.

    An item that was passed over sinks by `doubt`, which is greater where descriptions say little.
    """
    (own_spans, own, values), (spans, sources, likeness) = rated, links
    for person in range(len(own_spans)):
        start, end = own_spans[person, 0], own_spans[person, 1]
        for entry in range(start, end if counts[person] else start):
            marks[own[entry] % _MARKS] = person
        for place in range(counts[person]):
            item, broad, close, whole = items[person, place], 0.0, 0.0, 0.5
            fade = _fade(raters, item)
            for at in range(spans[item, 0], spans[item, 1] if fade > 0 else 0):
                near, source = likeness[at], sources[at]
                whole += near
                if marks[source % _MARKS] == person:
                    entry = find(own, start, end, source)
                    if entry < end and own[entry] == source:
                        weight = min(max(interest(values[entry], weighing), 0), 2)
                        broad += weight * near
                        close += weight * (max(near - usual[item], 0) / (1.05 - usual[item])) ** 2
            scale = fade * (_NEW_SCALE if origins[item] == _NEW else _SCALE)
            out[0, person, place] = scale * np.sqrt(broad / whole)
            out[1, person, place] = scale * np.sqrt(close)
            out[2, person, place] = doubt * (fade == 1 and origins[item] == _PASSED)
