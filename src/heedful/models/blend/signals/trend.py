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
from heedful.compute.simd import prefetch
from heedful.data.events.history import Events
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import HALF_LIVES, Weighing
from heedful.models.blend.signal import Column, Parts, Signal, Votes, leaders
from heedful.models.community import Query

COUNT, TIMES = HALF_LIVES, HALF_LIVES + 1
"""The columns of the table after the decayed counts: the events, and the sum of their times."""

LEADERS = 96
_PRIORS = 0.03, 0.07, 0.2, 0.15, -0.35
_GAIN = 5.0
_MOST_DOUBLINGS = 500
_LEADING_MIX = np.array([0.2, 1.0, 0.5, 0.1, 0.02])


class Trend(Signal):
    name = "trend"
    columns = (
        Column("leading", mix=0.3),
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
        self.now = community.clock.now
        if saved:
            self.table, self.origin = saved["table"], int(saved["origin"][0])
            self._lead(saved["leading"])
        else:
            assert community.history is not None
            self.table = aligned_zeros((len(community.items), 8), np.float64)
            self.origin = self.now
            self._count(community.history.frozen().events, 1.0)
            self._lead(np.arange(len(self.table), dtype=np.int32))

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order == "time"

    def arrays(self) -> dict[str, Array]:
        table = self.table[: len(self.community.items)]
        return {"table": table, "origin": np.array([self.origin]), "leading": self.leading}

    def _count(self, events: Events, sign: float) -> None:
        self.table, now = with_room(self.table, len(self.community.items)), self.community.clock.now
        if now - self.origin > _MOST_DOUBLINGS * self.half_lives[0]:
            self.table[:, :COUNT] *= np.exp2((self.origin - now) / self.half_lives)
            self.table[:, TIMES] -= self.table[:, COUNT] * (now - self.origin)
            self.origin = now
        weighing = self.parts.scales.weighing(self.community.feedback)
        _count(events, weighing, now, self.origin, self.half_lives, sign, self.table)

    def _lead(self, items: Array) -> None:
        """Bring the leaders and the factors that read the table up to the present."""
        self.now = self.community.clock.now
        self.decays = _GAIN * np.exp2(min(self.origin - self.now, 0) / self.half_lives)
        keys = (self.table[items, :COUNT] * (self.decays * _LEADING_MIX)).sum(1)
        self.leading = leaders(keys, self.community.items.ties, LEADERS, items)
        keys = (self.table[self.leading, :COUNT] * (self.decays * _LEADING_MIX)).sum(1)
        self.votes = np.sqrt(keys).astype(np.float32)[:, None]

    def record(self, users: Array, events: Events) -> None:
        self._count(events, 1.0)

    def withdraw(self, users: Array, items: Array) -> None:
        assert self.community.history is not None
        people = distinct(users)
        theirs = self.community.history.frozen(people)
        pairs = pair_keys(people[theirs.entry_rows()], theirs.events.items)
        self._count(theirs.events.take(np.isin(pairs, pair_keys(users, items))), -1.0)

    def refresh(self, users: Array, items: Array) -> None:
        self.table = with_room(self.table, len(self.community.items))
        self._lead(distinct(self.leading, items))

    def propose(self, people: People, votes: Votes) -> None:
        votes.counts[:] = size = len(self.leading)
        block = slice(len(people.rows)), slice(size)
        votes.items[block], votes.values[block] = self.leading, self.votes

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
