"""What follows what, and what goes together: a walk through other people's histories.

Each item keeps the places of its latest events. From each of a person's recent items, the walk goes
to those places and reads the events on either side. Since it reads the histories themselves, it
moves with every event, and nothing that was taken out of them can vote.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import inline, kernel, leaf
from heedful.compute.rows import RowArrays, pair_keys
from heedful.compute.simd import fma, load8, prefetch, store
from heedful.data.events.history import Events
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import RECENT, People, Recent
from heedful.models.blend.scales import Scales
from heedful.models.blend.signal import Column, Parts, Signal, Votes
from heedful.models.community import Query
from heedful.models.factors.scorer import EVIDENCE

KEPT = 192
"""How many of its latest events each item keeps."""

REACH = 8
"""How many places the walk reads on either side."""

_VISITS = 240
_AHEAD = 6
_GAIN = 20.0
_FEWEST_TO_CITE = 2
_ROWS_AT_ONCE = 250_000


class Lane(NamedTuple):
    """How one column weighs a vote, which goes from one of the person's items, through another
    person's event with that item, to an event near it.

    The vote fades by `fading` for each of the person's later items. It falls as distance^−`falling`
    in the other history, and by `backwards` if it goes back. It is divided by 1 + age/`age`, and by
    1 + gap/`gap` + ago/`ago`: the age of the person's item, the time between the other's two
    events, and the age of the second. Those three name a time scale; with steps, places stand in.
    `alike` scales it by what else the two people share. `source` and `target` scale it by the worth
    of the kind of the person's own event, and of the event that it goes to.
    """

    reason: str
    prior: float
    mix: float
    fading: float = 1.0
    falling: float = 0.0
    backwards: float = 1.0
    age: str = "ever"
    gap: str = "ever"
    ago: str = "ever"
    alike: bool = False
    source: bool = False
    target: bool = False


LANES = {
    "next": Lane("next", 0.0, 0.2, fading=0.0, falling=0.5, backwards=0.3),
    "follows": Lane("next", 0.2, 0.4, fading=0.7, falling=0.5, backwards=0.3),
    "straight": Lane("next", 0.1, 0.1, fading=0.5, falling=2.0, backwards=0.0),
    "visit": Lane("visit", 0.12, 0.3, age="visit", gap="visit"),
    "together": Lane("together", 0.1, 0.3, gap="pause", target=True),
    "lately": Lane("together", 0.15, 0.5, fading=0.85, ago="lately"),
    "chosen": Lane("together", 0.05, 0.3, source=True, target=True),
    "alike": Lane("together", 0.05, 0.3, fading=0.85, ago="pause", alike=True),
}
_MEASURES = {
    "next": "How often it comes next after your latest items",
    "visit": "How well it goes with your latest visit",
    "together": "How often it has lately been picked along with your recent items",
}


def lane_tables(scales: Scales, timed: bool) -> tuple[Array, Array, Array]:
    """The lanes' factors by the person's place and by distance, and their other settings."""
    spans = {"visit": 1.0, "pause": 4.0, "lately": 2.0}
    if timed:
        spans = {"visit": scales.visit, "pause": scales.pause / 2, "lately": 20 * scales.shortest}
    steps = np.arange(-REACH, REACH + 1)
    fades, falls, rates = [], [], []
    for lane in LANES.values():
        fades.append(_GAIN * lane.fading ** np.arange(RECENT))
        ways = np.where(steps < 0, lane.backwards, steps > 0)
        falls.append(ways * np.maximum(abs(steps), 1.0) ** -lane.falling)
        per = [1 / spans.get(span, np.inf) for span in (lane.age, lane.gap, lane.ago)]
        rates.append([*per, lane.alike, lane.source, lane.target])
    fade, fall, rate = (np.array(table, np.float32).T.copy() for table in (fades, falls, rates))
    return fade, fall, rate


class Sequence(Signal):
    """Item i's events are `spans[i, 0]:spans[i, 1]` of `users` and `places`, latest last.

    A place counts from the start of the user's history. It is only a hint, since a late or a
    retracted event shifts those after it.
    """

    name = "sequence"
    columns = tuple(
        Column(name, priors, lane.mix, True, name == "visit", {"log": 0.05})
        for name, lane in LANES.items()
        for priors in [dict.fromkeys(("log", "root"), lane.prior)]
    )
    most_votes = (_VISITS + RECENT) * 2 * REACH + 1

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        assert self.community.history is not None
        self.history, self.timed = self.community.history, self.community.order == "time"
        self.tables = lane_tables(parts.scales, self.timed)
        if saved:
            indptr, self.users, self.places = saved["indptr"], saved["users"], saved["places"]
            self.spans = np.column_stack((indptr[:-1], indptr[1:], indptr[1:]))
            self.used = int(indptr[-1])
        else:
            self._work_out()

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order != "none"

    def _work_out(self) -> None:
        """With steps alone nobody's events are later than another's, so users' hashes decide."""
        history, community = self.history.frozen(), self.community
        users, (items, kinds, _, times) = history.entry_rows(), history.events
        sizes = np.minimum(np.bincount(items, minlength=len(community.items)), KEPT + KEPT // 2)
        ends = np.cumsum(sizes)
        self.spans, self.used = (
            np.column_stack((ends - sizes, ends - sizes, ends)),
            int(sizes.sum()),
        )
        self.users, self.places = np.zeros(self.used, np.int32), np.zeros(self.used, np.int32)
        bits = len(items).bit_length()
        if history.order == "time" and len(items):
            keys = np.minimum(times, community.clock.now)
            keys -= keys.min()
            keys >>= max(int(keys.max()).bit_length() + bits - 63, 0)
        else:
            keys = community.users.ties[users].astype(np.int64) >> 2
        keys <<= bits
        keys |= np.arange(len(keys), dtype=np.uint32)
        keys.sort()
        for lo in range(0, len(keys), _ROWS_AT_ONCE):
            order = keys[lo : lo + _ROWS_AT_ONCE] & ((1 << bits) - 1)
            places = (order - history.indptr[users[order]]).astype(np.int32)
            self._append(users[order], items[order], kinds[order], places)

    def _append(self, users: Array, items: Array, kinds: Array, places: Array) -> None:
        self.spans, done = with_room(self.spans, len(self.community.items)), 0
        events = users, items, kinds, places, self.community.feedback.events.worths
        while done < len(users):
            rows = self.spans, self.users, self.places
            done, self.used, needed = _append(rows, self.used, *events, done)
            self.users, self.places = with_room(self.users, needed), with_room(self.places, needed)

    def arrays(self) -> dict[str, Array]:
        spans = self.spans[: len(self.community.items)]
        sizes = np.minimum(spans[:, 1] - spans[:, 0], KEPT)
        indptr = np.r_[0, np.cumsum(sizes)]
        kept = np.arange(indptr[-1]) + np.repeat(spans[:, 1] - indptr[1:], sizes)
        return {"indptr": indptr, "users": self.users[kept], "places": self.places[kept]}

    def record(self, users: Array, events: Events) -> None:
        if len(users) > 1:
            order = np.argsort(events.times, kind="stable")
            users, events = users[order], events.take(order)
        places = _places(self.history.spans, self.history.events, users, events)
        self._append(users, events.items, events.kinds, places)

    def withdraw(self, users: Array, items: Array) -> None:
        gone = np.sort(pair_keys(items, users))
        for item in distinct(items[items < len(self.spans)]).tolist():
            start, end, _ = self.spans[item].tolist()
            held = slice(max(start, end - KEPT), end)
            pairs = (item << 32) + self.users[held].astype(np.int64)
            kept = gone.searchsorted(pairs) == gone.searchsorted(pairs, "right")
            self.spans[item, 1] = last = start + kept.sum()
            for column in self.users, self.places:
                column[start:last], column[last:end] = column[held][kept], 0

    def refresh(self, users: Array, items: Array) -> None:
        self.spans = with_room(self.spans, len(self.community.items))

    def propose(self, people: People, votes: Votes) -> None:
        visits, history = (self.spans, self.users, self.places), self.history
        past = history.spans, history.events, people.weighing.worths
        lanes = self.tables, self.timed, self.community.clock.now
        room = np.empty((3, _VISITS + RECENT), np.int64), np.empty(_VISITS + RECENT, np.float32)
        _walk(people.rows, people.recent, visits, *past, *lanes, people.sums, *room, votes)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        """It walks from each recent item alone, to see which of them lead to `item`."""
        count, most = people.recent.counts[0], KEPT * 2 * REACH + 1
        room = np.empty((count, most), np.int32), np.empty((count, most, 8), np.float32)
        votes = Votes(*room, np.zeros(count, np.int64))
        alone = [column[0, :count, None].copy() for column in people.recent[:4]]
        each = Recent._make([*alone, votes.counts + 1])
        self.propose(people._replace(rows=people.rows.repeat(count), recent=each), votes)
        walks, cast = np.nonzero((votes.items == item) & (np.arange(most) < votes.counts[:, None]))
        pulls = votes.values[walks, cast] * self.tables[0][walks]
        terms = []
        for reason, measure in _MEASURES.items():
            lanes = np.array([lane.reason == reason for lane in LANES.values()])
            pull = np.bincount(walks, pulls[:, lanes].sum(1), count)
            pull *= np.bincount(walks, minlength=count) >= _FEWEST_TO_CITE
            cited = np.argsort(-pull, kind="stable")[: min(EVIDENCE, np.count_nonzero(pull))]
            gain = sum(sums[name] for name, lane in LANES.items() if lane.reason == reason)
            terms.append(Term(reason, "notice", gain, NO_ROWS, each.items[cited, 0], measure))
        return terms


@leaf
def _append(
    rows: RowArrays,
    used: int,
    users: Array,
    items: Array,
    kinds: Array,
    places: Array,
    worths: Array,
    first: int,
) -> tuple[int, int, int]:
    """Returns the events done, the heap used, and the heap needed before it can go on."""
    spans, held_users, held_places = rows
    for event in range(first, len(users)):
        item = items[event]
        if worths[kinds[event]] <= 0:
            continue
        start, end = spans[item, 0], spans[item, 1]
        if end == spans[item, 2]:
            size = min(end - start, KEPT)
            if end - start < KEPT + KEPT // 2:
                limit = used + size * 3 // 2 + 4
                if limit > len(held_users):
                    return event, used, limit
                spans[item, 0], spans[item, 2], start, used = used, limit, used, limit
            for k in range(size):
                held_users[start + k] = held_users[end - size + k]
                held_places[start + k] = held_places[end - size + k]
            end = start + size
        held_users[end], held_places[end], spans[item, 1] = users[event], places[event], end + 1
    return len(users), used, used


@kernel
def _places(spans: Array, held: Events, users: Array, events: Events) -> Array:
    places = np.zeros(len(users), np.int32)
    for event, user in enumerate(users):
        for at in range(spans[user, 1] - 1, spans[user, 0] - 1, -1):
            same = held.times[at] == events.times[event] and held.kinds[at] == events.kinds[event]
            if same and held.items[at] == events.items[event]:
                places[event] = at - spans[user, 0]
                break
    return places


@inline
def _located(items: Array, start: int, end: int, hint: int, item: int) -> int:
    """The place of `item` that is nearest to `hint`, or −1."""
    hint = min(hint, end - 1)
    for away in range(min(end - start, 256)):
        if hint - away >= start and items[hint - away] == item:
            return hint - away
        if hint + away < end and items[hint + away] == item:
            return hint + away
    return -1


@leaf
def _walk(
    rows: Array,
    recent: Recent,
    visits: RowArrays,
    spans: Array,
    events: Events,
    worths: Array,
    tables: tuple[Array, Array, Array],
    timed: bool,
    now: int,
    likeness: Array,
    found: Array,
    weights: Array,
    votes: Votes,
) -> None:
    """The later one of the person's items is, the more of its events are read."""
    item_spans, users, places = visits
    fades, falls, rates = tables
    per_age, per_gap, per_ago = load8(rates, 0), load8(rates, 8), load8(rates, 16)
    alike, source, target = load8(rates, 24), load8(rates, 32), load8(rates, 40)
    for person in range(len(rows)):
        count = cast = 0
        for back in range(recent.counts[person]):
            item, left = recent.items[person, back], recent.counts[person] - back
            share = (_VISITS - count) * 3 // (left + 2)
            start, end = item_spans[item, 0], item_spans[item, 1]
            size = min(end - start, KEPT, max(share, 1))
            weight = np.float32(recent.strengths[person, back] / np.sqrt(size + 3))
            for visit in range(end - size, end):
                user = users[visit]
                prefetch(spans, user * 3)
                prefetch(likeness, user)
                found[0, count], found[1, count], found[2, count] = user, places[visit], back
                weights[count] = weight
                count += user != rows[person]
        for visit in range(count):
            user, at = found[0, visit], spans[found[0, visit], 0] + found[1, visit]
            likeness[user] += weights[visit]
            found[1, visit] = at
        for visit in range(-_AHEAD, count):
            soon = found[1, min(visit + _AHEAD, max(count - 1, 0))]
            for near in range(soon - REACH, soon + REACH + 1, REACH):
                prefetch(events.items, near)
                prefetch(events.times, near)
                prefetch(events.kinds, near)
            if visit < 0:
                continue
            user, back = found[0, visit], found[2, visit]
            start, end, item = spans[user, 0], spans[user, 1], recent.items[person, back]
            at = _located(events.items, start, end, found[1, visit], item)
            if at < 0:
                continue
            age = recent.ages[person, back] if timed else np.float32(back)
            shared = 4 * max(likeness[user] - weights[visit], np.float32(0))
            lanes = load8(fades, back * 8) * weights[visit] / fma(per_age, age, 1)
            lanes = lanes * fma(alike, shared - 1, 1)
            lanes = lanes * fma(source, recent.worths[person, back] - 1, 1)
            moment, first = events.times[at], person * votes.items.shape[1]
            for other in range(max(start, at - REACH), min(end, at + REACH + 1)):
                time, worth = events.times[np.uint64(other)], worths[events.kinds[np.uint64(other)]]
                gap = abs(time - moment) if timed else abs(other - at) - 1
                ago = max(now - time, 0) if timed else end - 1 - other
                vote = lanes * load8(falls, (other - at + REACH) * 8) * fma(target, worth - 1, 1)
                vote = vote / fma(per_gap, max(gap, 0), fma(per_ago, ago, 1))
                store(votes.values, (first + cast) * 8, vote)
                votes.items[person, np.uint64(cast)] = events.items[np.uint64(other)]
                cast += (other != at) & (worth > 0)
        for visit in range(count):
            likeness[found[0, visit]] = 0
        votes.counts[person] = cast
