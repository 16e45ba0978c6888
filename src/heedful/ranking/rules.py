"""Rules that reorder a list and change no score.

Each place is decided from the places above it alone, so pages never overlap or skip.
"""

import math
import zlib
from collections.abc import Iterator

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.kernel import kernel
from heedful.compute.vectors import dot
from heedful.data.ids import noted_rows
from heedful.models.base import NO_ROWS, Ranked
from heedful.ranking.eligible import Eligible
from heedful.ranking.limits import Limits
from heedful.ranking.orders import Order
from heedful.ranking.request import Rules
from heedful.state.showings import PASSES
from heedful.state.state import State

HEAD = 40
"""Diversity reorders this many places."""

_PLACES_A_PASS, _ROTATED_HEAD, _LIMITED_HEAD = 20, 120, 100
_FEW_RATERS, _DRAWS, _EXPLORED_AT_ONCE = 3, 4, 16


class Arrangement:
    """One person's list, filled from the top. `rotates` says that some item of theirs sinks."""

    def __init__(
        self,
        state: State,
        user: str | None,
        rotates: bool,
        order: Order,
        eligible: Eligible,
        rules: Rules,
    ) -> None:
        self.state, self.user, self.order, self.eligible, self.rules = (
            state,
            user,
            order,
            eligible,
            rules,
        )
        self._limits, self._limited = Limits(state, rules.limit), bool(rules.limit)
        depth = _ROTATED_HEAD if rotates else _LIMITED_HEAD if rules.limit else HEAD
        self._head = self._waiting = self._reordered(depth, rotates)
        self._head_is_all = self._ended = len(self._head[0]) < depth
        self._parts: list[Ranked] = []
        self._pinned = NO_ROWS

    def top(self, n: int, notes: list[str]) -> Ranked:
        if not (self.rules.pin or self.rules.explore):
            self._fill(n)
        else:
            pins, explored, filled = self._pins(notes), self._explored(), 0
            share = self.rules.explore
            slots = {math.ceil(k / share - 1e-9) for k in range(1, int(n * share + 1e-9) + 1)}
            for place in sorted(pins.keys() | slots):
                filled += self._fill(min(place - 1, n) - filled)
                # A pin whose place lies beyond the last item follows that item.
                if filled < n and (entry := pins.get(place) or next(explored, None)):
                    self._parts.append(entry)
                    filled += 1
            self._fill(n - filled)
        if len(self._parts) == 1:
            return self._parts[0]
        rows, scores = zip(_NOTHING, *self._parts, strict=True)
        return np.concatenate(rows), np.concatenate(scores)

    def _reordered(self, depth: int, rotates: bool) -> Ranked:
        """A fixed depth of the order, after rotation and diversity."""
        state = self.state
        rows, scores = self.order.top(min(depth, len(state.items)), self.eligible)
        relevance, turned = scores[:HEAD].astype(np.float32), None
        if rotates and self.user is not None:
            passes = state.showings.passes(self.user, state.items.ties[rows])
            sunk = np.arange(len(rows)) + _PLACES_A_PASS * passes * (passes >= PASSES)
            turned = np.argsort(sunk, kind="stable")
            rows, scores = rows[turned], scores[turned]
        if self.rules.diversity and len(rows) > 2:
            vectors = state.scorer.item_vectors(rows[:HEAD])
            turned = _spread_out(relevance, vectors, self.rules.diversity, len(rows))
            rows, scores = rows[turned], scores[turned]
        return rows, scores

    def _fill(self, count: int) -> int:
        """Append the items that the limits admit, however deep they lie, and then the others."""
        filled = 0
        while filled < count:
            rows, scores = self._waiting
            taken, seen = self._limits.take(rows, count - filled, self._placed(), self._limited)
            self._parts.append((rows[taken], scores[taken]))
            self._waiting, filled = (rows[seen:], scores[seen:]), filled + len(taken)
            if filled == count or (self._ended and not self._limited):
                break
            if self._ended:
                self._waiting, self._ended, self._limited = self._head, self._head_is_all, False
                continue
            rest, depth = self.eligible.less(self._placed()), max(count - filled, HEAD)
            if self._limited:
                rest = rest.within(self._limits.fitting(len(self.state.items)))
            self._waiting = self.order.top(min(depth, len(self.state.items)), rest)
            self._ended = len(self._waiting[0]) < depth
        return filled

    def _placed(self) -> Array:
        if not self._parts:
            return self._pinned
        return distinct(self._pinned, *(rows for rows, _ in self._parts))

    def _scored(self, rows: Array) -> Ranked:
        """Those of some rows that the order would list, best first."""
        mask = np.zeros(len(self.state.items), np.bool_)
        mask[rows] = True
        return self.order.top(len(rows), self.eligible.within(mask)) if len(rows) else _NOTHING

    def _pins(self, notes: list[str]) -> dict[int, Ranked]:
        """Each place's entry. A pin gives way to filters, and to what is hidden or seen."""
        asked = noted_rows(self.state.items, (item for item, _ in self.rules.pin), "pin", notes)
        places = dict(zip(asked.tolist(), (place for _, place in self.rules.pin), strict=True))
        rows, scores = self._scored(distinct(asked[asked >= 0]))
        self._limits.take(rows, len(rows), NO_ROWS, False)
        self._pinned = distinct(rows)
        return {places[row]: (rows[[at]], scores[[at]]) for at, row in enumerate(rows.tolist())}

    def _explored(self) -> Iterator[Ranked]:
        """Items with few raters, in an order drawn for this person: each the best of a few."""
        state = self.state
        few = self.eligible.within(state.community.raters.degrees() <= _FEW_RATERS)
        pool = np.flatnonzero(few.mask(len(state.items)))
        salt = np.uint32(zlib.crc32((self.user or "").encode(), self.rules.seed))
        keys = (state.items.ties[pool] ^ salt) * np.uint32(0x9E3779B1)
        draws = min(_DRAWS, len(pool) // HEAD + 1)
        while len(pool):
            split = np.argpartition(keys, min(draws * _EXPLORED_AT_ONCE, len(pool)) - 1)
            drawn, split = np.split(split, [draws * _EXPLORED_AT_ONCE])
            drawn, pool, keys = pool[drawn[np.argsort(keys[drawn])]], pool[split], keys[split]
            rows, scores = self._scored(drawn)
            turns = (rows[:, None] == drawn).argmax(1) // draws
            for turn in np.unique(turns).tolist():
                group = np.flatnonzero(turns == turn)
                best = group[self._limits.take(rows[group], 1, self._placed())[0]]
                if len(best):
                    yield rows[best], scores[best]


_NOTHING = NO_ROWS, np.empty(0, np.float32)


@kernel
def _spread_out(relevance: Array, vectors: Array, diversity: float, size: int) -> Array:
    """Maximal marginal relevance, with scores and cosines each in their own standard deviations."""
    count, width = vectors.shape
    order, cosines = np.arange(size), np.empty((count, count), np.float32)
    if width == 0:
        return order
    mean = square = 0.0
    for item in range(count):
        own = dot(vectors, item * width, vectors, item * width, width)
        cosines[item, item] = 1 / np.sqrt(own + 1e-30)  # The diagonal holds the scales.
        for other in range(item):
            cosine = dot(vectors, item * width, vectors, other * width, width)
            cosine *= cosines[item, item] * cosines[other, other]
            cosines[item, other] = cosines[other, item] = cosine
            mean, square = mean + cosine, square + cosine**2
    pairs, centre, spread = count * (count - 1) / 2, 0.0, 0.0
    for score in relevance:
        centre += score / count
    for score in relevance:
        spread += (score - centre) ** 2 / count
    gain = (1 - diversity) / np.sqrt(spread + 1e-30)
    cost = diversity / np.sqrt(max(square / pairs - (mean / pairs) ** 2, 1e-12))
    nearest, left, best = np.full(count, -1.0), np.ones(count, np.bool_), 0
    for place in range(count):
        last, order[place], left[best], highest = best, best, False, -np.inf
        for item in range(count):
            if left[item]:
                nearest[item] = max(nearest[item], cosines[last, item])
                worth = gain * (relevance[item] - centre) - cost * nearest[item]
                if worth > highest:
                    best, highest = item, worth
    return order
