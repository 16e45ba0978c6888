"""Trend and age: an item's events, counted with several half-lives, and how old they are.

An event adds 2^((its time − `origin`) / half-life), so nothing is revisited as time passes, and
the order of the items changes only when one has an event. Events are counted by the worth of their
kind. Counts are read as at the community's present, which one row far ahead does not move.
"""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros, distinct, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import leaf
from heedful.compute.rows import pair_keys
from heedful.compute.selection import best_of
from heedful.compute.simd import prefetch
from heedful.data.events.history import Events
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import HALF_LIVES, Weighing
from heedful.models.blend.signal import Column, Parts, Signal, Votes
from heedful.models.community import Query

COUNT, TIMES = HALF_LIVES, HALF_LIVES + 1
"""The columns of the table after the decayed counts: the events, and the sum of their times."""

LEADERS = 96
_PRIORS = 0.2, 0.07, 0.2, 0.15, -0.15
_GAIN = 5.0
_MOST_DOUBLINGS = 500
_LEADING_MIX = np.array([0.2, 1.0, 0.5, 0.1, 0.02])
_VOTES = (1 / (1 + np.arange(LEADERS)[:, None] / 8)).astype(np.float32)


class Trend(Signal):
    """An event that is dated ahead of the present counts as of the present. So that it can be
    uncounted, a row of `ahead` has its pair, its kind, its own time and the time that it counts at.
    """

    name = "trend"
    columns = (
        Column("leading", mix=1.8),
        *(
            Column(f"count_{k}", {"log": w, "share": 0.2 * (w > 0)}, seen={"log": w})
            for k, w in enumerate(_PRIORS)
        ),
        Column("age", {"log": -0.2}, seen={"log": 0.0}),
    )
    most_votes = LEADERS

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        community, self.half_lives = self.community, parts.scales.half_lives
        if saved:
            self.table, self.origin = saved["table"], int(saved["origin"][0])
            self.ahead, self.leading = saved["ahead"], saved["leading"]
            self._advance()
        else:
            assert community.history is not None
            history, self.origin = community.history.frozen(), community.clock.now
            self.table = aligned_zeros((len(community.items), 8), np.float64)
            self.ahead, self.leading = np.empty((0, 4), np.int64), NO_ROWS
            self.record(history.entry_rows(), history.events)
            self.refresh(NO_ROWS, np.arange(len(self.table), dtype=np.int32))

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order == "time"

    def arrays(self) -> dict[str, Array]:
        table, origin = self.table[: len(self.community.items)], np.array([self.origin])
        return {"table": table, "origin": origin, "leading": self.leading, "ahead": self.ahead}

    def _advance(self) -> None:
        """Bring the factors that read the table up to the present."""
        self.now = self.community.clock.now
        self.decays = _GAIN * np.exp2(min(self.origin - self.now, 0) / self.half_lives)

    def _count(self, events: Events, sign: float) -> None:
        self.table, now = with_room(self.table, len(self.community.items)), self.community.clock.now
        if now - self.origin > _MOST_DOUBLINGS * self.half_lives[0]:
            self.table[:, :COUNT] *= np.exp2((self.origin - now) / self.half_lives)
            self.table[:, TIMES] -= self.table[:, COUNT] * (now - self.origin)
            self.origin = now
        _count(events, self.parts.weighing, now, self.origin, self.half_lives, sign, self.table)

    def record(self, users: Array, events: Events) -> None:
        now = self.community.clock.now
        if len(late := (events.times > now).nonzero()[0]):
            early = events.take(late)
            rows = pair_keys(users[late], early.items), early.kinds, early.times, 0 * late + now
            self.ahead = np.vstack((self.ahead, np.column_stack(rows)))
        self._count(events, 1.0)

    def withdraw(self, users: Array, items: Array) -> None:
        assert self.community.history is not None
        people, gone = distinct(users), pair_keys(users, items)
        theirs = self.community.history.frozen(people)
        pairs = pair_keys(people[theirs.entry_rows()], theirs.events.items)
        rows = np.flatnonzero(np.isin(pairs, gone))
        pairs, events = pairs[rows], theirs.events.take(rows)
        leaving = np.isin(self.ahead[:, 0], gone)
        for pair, kind, time, counted in self.ahead[leaving].tolist():
            same = (pairs == pair) & (events.kinds == kind) & (events.times == time)
            events.times[same.argmax()] = counted
        self.ahead = self.ahead[~leaving]
        self._count(events, -1.0)

    def refresh(self, users: Array, items: Array) -> None:
        self.table = with_room(self.table, len(self.community.items))
        self._advance()
        items = distinct(self.leading, items)
        keys = self.table.take(items, 0)[:, :COUNT].dot(self.decays * _LEADING_MIX)
        best, keys = best_of(items, keys.astype(np.float32), self.community.items.ties, LEADERS)
        self.leading = best[keys > 0]

    def propose(self, people: People, votes: Votes) -> None:
        votes.cast_alike(len(people.rows), self.leading, _VOTES[: len(self.leading)])

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        present = float(self.now - self.origin), self.parts.scales.shortest
        _read(len(people.rows), self.table, self.decays, *present, items, counts, out)

    def typical(self) -> dict[str, float]:
        count = len(self.community.items)
        sample = np.arange(0, count, count // 256 + 1, dtype=np.int32)
        out = np.zeros((HALF_LIVES + 1, 1, len(sample)), np.float32)
        present = float(self.now - self.origin), self.parts.scales.shortest
        _read(1, self.table, self.decays, *present, sample[None], np.array([len(sample)]), out)
        names = [column.name for column in self.columns[1:]]
        return dict(zip(names, np.median(out[:, 0], 1).tolist(), strict=True))

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        lately = sum(sums.values()) - sums["age"]
        return [
            Term("trend", "notice", lately, measure="How popular it is lately"),
            Term("age", "notice", sums["age"], measure="How new it is"),
        ]


@leaf
def _count(
    events: Events,
    weighing: Weighing,
    now: int,
    origin: int,
    half_lives: Array,
    sign: float,
    table: Array,
) -> None:
    """Low stars count, since they show that the item is about. A kind that repels does not."""
    for event in range(len(events.items)):
        prefetch(table, events.items[min(event + 8, len(events.items) - 1)] * 8)
        item, worth = events.items[event], sign * weighing.worths[events.kinds[event]]
        if worth == 0:
            continue
        time = float(min(events.times[event], now) - origin)
        table[item, COUNT] += sign
        table[item, TIMES] = table[item, TIMES] + sign * time if table[item, COUNT] > 0 else 0.0
        for k in range(HALF_LIVES):
            doublings = time / half_lives[k]
            count = table[item, k] + (worth * np.exp2(doublings) if doublings > -60 else 0.0)
            table[item, k] = max(count, 0.0) if table[item, COUNT] > 0 else 0.0


@leaf
def _read(
    people: int,
    table: Array,
    decays: Array,
    now: float,
    unit: float,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    for person in range(people):
        for place in range(counts[person]):
            prefetch(table, items[person, min(place + 16, counts[person] - 1)] * 8)
            item = np.uint32(items[person, place])
            for k in range(HALF_LIVES):
                count = table[item, k] * decays[k]
                out[k, person, place] = count if count > 1e-9 else 0.0  # No slow subnormals.
            # An imagined event of middling age keeps an item with none from seeming the newest.
            events = table[item, COUNT]
            ages = (now * events - table[item, TIMES]) / unit
            out[HALF_LIVES, person, place] = (ages + 10) / (events + 0.1)
