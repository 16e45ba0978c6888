"""Taste: ALS's score, and that of its leading factors alone.

It proposes from the head: the most popular items, whose leading factors are laid out to be
screened in one pass. A factor is a byte there, so that a pass leaves the cache intact.
"""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, distinct, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import leaf
from heedful.compute.rows import RowArrays
from heedful.compute.simd import (
    LANES,
    fma,
    larger,
    load,
    load_bytes,
    lowest_bit,
    reaching,
    splat,
    store,
)
from heedful.compute.sparse import Csr
from heedful.compute.vectors import dot, prefetch_row, widened
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import disliked
from heedful.models.blend.signal import Column, Parts, Signal, Votes, leaders, shares
from heedful.models.community import Query

HEAD = 2048
_SCREEN_FACTORS = 64
_LEAST_SHARE = 0.15


class Taste(Signal):
    """`places[item]` is one more than the item's place in `head`, or 0 outside it."""

    name = "taste"
    columns = (
        Column("screen", mix=0.55),
        Column("fine", shares(2.3) | {"share": -0.5}, seen={"plain": 0.5}),
        Column("broad", shares(0.3)),
    )
    most_votes = HEAD

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        raters, ties = self.community.raters.degrees(), self.community.items.ties
        self.head = saved["head"] if saved else leaders(raters + 1, ties, HEAD)
        self.places = np.zeros(len(raters), np.int32)
        self.places[self.head] = np.arange(1, len(self.head) + 1)
        depth = min(_SCREEN_FACTORS, parts.taste.arrays["traits"].shape[1])
        self.tiles = aligned_zeros((HEAD // LANES, depth, LANES), np.int8)
        self.steps, self.raters = aligned_zeros((2, HEAD))
        self.raters[: len(self.head)] = raters[self.head]
        self._copy(self.head)

    def arrays(self) -> dict[str, Array]:
        return {"head": self.head}

    def propose(self, people: People, votes: Votes) -> None:
        head = self.head, self.places, self.tiles, self.steps
        _screen(people.taste, people.rated, *head, np.empty(HEAD + LANES, np.float32), votes)

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        als = self.parts.taste.arrays
        _products(people.taste, als["traits"], als["placed"], items, counts, out)

    def refresh(self, users: Array, items: Array) -> None:
        """An item that is now popular enough takes the place of the head's least popular."""
        self.places = with_room(self.places, len(self.community.items))
        raters, places = self.community.raters.degrees(items), self.places[items]
        inside, changed = places > 0, self.parts.taste.solved_items
        self.raters[places[inside] - 1] = raters[inside]
        rising = (~inside & (raters > self.raters[self.raters.argmin()])).nonzero()[0]
        if not len(rising):
            self._copy(changed)
            return
        for at in rising[np.argsort(-raters[rising], kind="stable")[:HEAD]].tolist():
            place = len(self.head)
            if place < HEAD:
                self.head = np.append(self.head, np.int32(items[at]))
            elif raters[at] > self.raters[place := int(self.raters.argmin())]:
                self.places[self.head[place]] = 0
            else:
                break
            self.head[place], self.raters[place] = items[at], raters[at]
            self.places[items[at]] = place + 1
        self._copy(distinct(changed, items[rising]))

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:
        self._copy(items)

    def _copy(self, items: Array) -> None:
        if len(items) and len(items := items[self.places[items] > 0]):
            places = self.places[items] - 1
            leading = widened(self.parts.taste.arrays["traits"][items, : self.tiles.shape[1]])
            self.steps[places] = steps = np.abs(leading).max(1) / 127 + 1e-30
            self.tiles[places // LANES, :, places % LANES] = np.rint(leading / steps[:, None])

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        feedback = self.community.feedback
        liked = feedback.liked(query.values)
        own = query.items[liked if liked.any() else ~disliked(query.values, feedback)]
        return self.term("like", sums, "", self.parts.taste.akin(own, item))


@leaf
def _screen(
    taste: Array,
    rated: RowArrays,
    head: Array,
    places: Array,
    tiles: Array,
    steps: Array,
    keys: Array,
    votes: Votes,
) -> None:
    depth, size = tiles.shape[1], -(-len(head) // LANES) * LANES
    for person in range(len(taste)):
        for at in range(0, size, LANES):
            even, odd = splat(0), splat(0)
            for k in range(0, depth, 2):
                first = at * depth + k * LANES
                even = fma(load_bytes(tiles, first), taste[person, np.uint64(k)], even)
                odd = fma(load_bytes(tiles, first + LANES), taste[person, np.uint64(k + 1)], odd)
            store(keys, at, (even + odd) * load(steps, at))
        for entry in range(rated[0][person, 0], rated[0][person, 1]):
            keys[places[rated[1][entry]] - 1] = 0  # One outside the head hits the spare end.
        peaks, peak, count = splat(1e-20), np.float32(0), 0
        for at in range(0, size, LANES):
            peaks = larger(peaks, load(keys, at))
        store(keys, HEAD, peaks)
        for lane in range(LANES):
            peak = max(peak, keys[HEAD + lane])
        for at in range(0, size, LANES):
            passing = reaching(load(keys, at), _LEAST_SHARE * peak)
            while passing:
                place = at + lowest_bit(passing)
                votes.items[person, count], votes.values[person, count, 0] = (
                    head[place],
                    keys[place],
                )
                count += 1
                passing &= passing - 1
        votes.counts[person] = count


@leaf
def _products(
    taste: Array, vectors: Array, placed: Array, items: Array, counts: Array, out: Array
) -> None:
    width = vectors.shape[1]
    for person in range(len(taste)):
        for place in range(counts[person]):
            soon, item = items[person, min(place + 4, counts[person] - 1)], items[person, place]
            for k in range(0, width * placed[soon], LANES):
                prefetch_row(vectors, soon * width + k)
            broad = rest = np.float32(0)
            if placed[item]:
                mine, at = person * width, item * width
                broad = dot(taste, mine, vectors, at, LANES)  # type: ignore[assignment]
                if width > LANES:
                    rest = dot(taste, mine + LANES, vectors, at + LANES, width - LANES)  # type: ignore[assignment]
            out[0, person, place], out[1, person, place] = broad + rest, broad
