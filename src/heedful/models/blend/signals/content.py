"""Content: an item with few raters is judged by the person's own items that are described alike.

Its say fades as raters come, so its weight for an item with none is learned from items with a few.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from heedful.compute.arrays import Array, nest, section, with_room
from heedful.compute.executor import SERIAL, Executor
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays, Rows
from heedful.compute.sparse import Csr, find
from heedful.compute.vectors import widened
from heedful.models.als.kernels import replace_rows
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, disliked, interest
from heedful.models.blend.signal import Column, Parts, Signal, Votes, among
from heedful.models.community import Query
from heedful.models.content.likeness import FEW, UNRATED, YOUNG, Search, as_rows
from heedful.models.factors.scorer import EVIDENCE, borrow

_FOR_UNRATED, _FOR_YOUNG = Search(128, 3072, 256), Search(16, 512, 32)
_FOR_SOURCE = Search(8, 1024, 32, YOUNG, UNRATED)
_MOST_SOURCES = 192
_VOTES, _PROPOSED, _MOST_HISTORY = 12, 16, 4096
_FADES = (1 - np.log1p(np.arange(FEW + 1)) / np.log1p(FEW)).astype(np.float32)
_BROAD_VOTE = 0.1
_MARKS, _AT_ONCE = 4096, 32_768
_SCALE, _NEW_SCALE = 4, 5.2
"""The weights are learned from items that stayed obscure, and a new item may not."""
_NEW, _PASSED, _RATED = range(3)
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
        catalogue = parts.community.catalogue
        return bool(catalogue.titles or catalogue.texts or catalogue.vectors)

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        raters = self.community.raters.degrees()
        self.rated, count = raters > 0, len(raters)
        self.sources, self.votes = (
            Rows(Csr(*(own[key] for key in _SAVED), count) if own else Csr.empty(count, count))
            for own in (section(saved, "sources"), section(saved, "votes"))
        )
        if saved:
            self.usual, self.origins, self.worth = (saved[k] for k in ("usual", "origins", "worth"))
        else:
            self.usual, self.origins = np.zeros(count, np.float32), self._origins()
            self.worth = np.array([self.community.likeness.worth], np.float32)
            self._link(np.flatnonzero(self.rated & (raters < FEW)), _FOR_YOUNG, executor)

    def _origins(self) -> Array:
        """An unrated item has been passed over, unless it came since people's last visits."""
        origins, added = np.where(self.rated, _RATED, _PASSED), self.community.catalogue.added
        if added is not None and self.community.order == "time":
            origins[~self.rated & (added > self.community.clock.now - self.parts.scales.pause)] = (
                _NEW
            )
        return origins.astype(np.int8)

    def arrays(self) -> dict[str, Array]:
        count = self.sources.count
        arrays = {"usual": self.usual[:count], "origins": self.origins[:count], "worth": self.worth}
        for name, rows in ("sources", self.sources), ("votes", self.votes):
            arrays |= nest(name, dict(zip(_SAVED, rows.matrix(count).arrays, strict=True)))
        return arrays

    def _link(self, items: Array, search: Search, executor: Executor) -> None:
        search = search.for_many(len(items))
        for lo in range(0, len(items), _AT_ONCE):
            some = items[lo : lo + _AT_ONCE].astype(np.int32)
            best, likeness = self.community.likeness.nearest(some, search, executor)
            self.sources.replace(some, as_rows(best, likeness, self.sources.count))
            self.usual[some] = likeness[:, _VOTES - 1]
            self._offer(best[:, :_VOTES].ravel(), some.repeat(_VOTES), likeness[:, :_VOTES].ravel())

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
        self._link(items, _FOR_UNRATED, executor)

    def refresh(self, users: Array, items: Array) -> None:
        community, count = self.community, len(self.community.items)
        community.likeness.refresh(items)
        if count > self.sources.count:
            self.sources.grow(count)
            self.votes.grow(count)
            held = self.usual, self.rated, self.origins
            self.usual, self.rated, self.origins = (with_room(array, count) for array in held)
        raters = community.raters.degrees(items)
        unlinked = (raters < FEW) & (self.sources.degrees(items) == 0)
        due = (raters > 0) & (unlinked | ~self.rated[items])
        self.rated[items] = raters > 0
        if due.any():
            self._link(items[due & unlinked], _FOR_YOUNG, SERIAL)
            self._become_sources(items[due])
        solved = self.parts.taste.solved_items
        if len(solved := solved[self.rated[solved] & (self.origins[solved] != _RATED)]):
            self._keep_borrowing(solved)

    def _become_sources(self, items: Array) -> None:
        """An item's first rater makes it a source for those that were linked before."""
        best, likeness = self.community.likeness.nearest(items, _FOR_SOURCE)
        found = likeness > 0
        sources, best, likeness = items[found.nonzero()[0]], best[found], likeness[found]
        room = self.sources.degrees(best) < _MOST_SOURCES
        self.sources.put(best[room], sources[room], likeness[room])
        self._offer(sources, best, likeness)

    def _keep_borrowing(self, items: Array) -> None:
        """ALS has just solved these from their first raters, which alone say less than the text."""
        taste, shares = (
            self.parts.taste,
            _FADES.take(self.community.raters.degrees(items), mode="clip"),
        )
        kept = (shares > 0) & (self.sources.degrees(items) > 0)
        if len(items := items[kept]):
            traits, links = taste.arrays["traits"], self.sources.take(items, 0)
            own = traits[items]
            borrow(traits, items, links.with_values(links.values**3), SERIAL)
            mixed, traits[items] = (
                widened(own) + self.worth * shares[kept, None] * widened(traits[items]),
                own,
            )
            replace_rows(traits, items, mixed, taste.arrays["column_gram"])
            taste.reindex(NO_ROWS, items)

    @cached_property
    def _proposed(self) -> int:
        return max(round(_PROPOSED * self.worth.item()), 2)

    def propose(self, people: People, votes: Votes) -> None:
        links, most = (self.votes.arrays, self.community.raters.spans), self._proposed
        _vote(people.rated, people.weighing, *links, most, votes)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        links = self.sources.arrays, self.usual, self.origins, self.community.raters.spans
        _match(people.rated, people.weighing, *links, items, counts, out)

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


@inline
def _fade(raters: Array, item: int) -> float:
    return _FADES[min(raters[item, 1] - raters[item, 0], FEW)]  # type: ignore[no-any-return]


@kernel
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


@kernel
def _vote(
    rated: RowArrays, weighing: Weighing, links: RowArrays, raters: Array, most: int, votes: Votes
) -> None:
    """The few strongest get one whole vote each, since no other signal may know of them."""
    (own_spans, own, values), (spans, items, strengths) = rated, links
    sums = np.empty(_PROPOSED, np.float32)
    for person in range(len(own_spans)):
        start, end, best = own_spans[person, 0], own_spans[person, 1], votes.items[person]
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
                    if best[other] == item:
                        place, vote = other, vote + sums[other]
                        break
                    place = other if sums[other] < sums[place] else place
                else:
                    if count < most:
                        place, count = count, count + 1
                best[place], sums[place] = item, vote
                if count == most:
                    least = vote
                    for other in range(count):
                        least = min(least, sums[other])
        votes.counts[person], votes.values[person] = count, 1


@kernel
def _match(
    rated: RowArrays,
    weighing: Weighing,
    links: RowArrays,
    usual: Array,
    origins: Array,
    raters: Array,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    """`broad` is the person's share of the sources, and `close` how far theirs stand out."""
    (own_spans, own, values), (spans, sources, likeness) = rated, links
    marks = np.full(_MARKS, -1, np.int8)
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
            out[2, person, place] = fade == 1 and origins[item] == _PASSED
