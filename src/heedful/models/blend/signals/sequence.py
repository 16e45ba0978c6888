"""What follows what, and what goes together: a walk through other people's histories.

Each item keeps the places of its latest events. From each of a person's recent items, the walk goes
to those places and reads the events on either side. Since it reads the histories themselves, it
moves with every event, and nothing that was taken out of them can vote.
"""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.compute.executor import Executor
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import RowArrays, pair_keys
from heedful.compute.simd import prefetch
from heedful.data.events.history import Events
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import RECENT, People, Recent
from heedful.models.blend.scales import Weighing
from heedful.models.blend.signal import Column, Parts, Signal, Votes
from heedful.models.community import Query
from heedful.models.factors.scorer import EVIDENCE

KEPT = 192
"""How many of its latest events each item keeps."""

REACH = 8
"""How many places the walk reads on either side."""

NEXT, FOLLOWS, TOGETHER, VISIT, LATELY, ALIKE, CLOSE = range(7)
_VISITS = 512
_FADING = 0.7
_BACKWARDS = 0.3
_GAIN = 20.0
_ROWS_AT_ONCE = 4_000_000


def _voted(name: str, prior: float, mix: float) -> Column:
    return Column(name, {"log": prior, "root": prior}, mix, True, {"log": 0.0})


class Sequence(Signal):
    """Item i's events are `spans[i, 0]:spans[i, 1]` of `users` and `places`, latest last.

    A place counts from the start of the user's history. It is only a hint, since a late or a
    retracted event shifts those after it.
    """

    name = "sequence"
    columns = (
        _voted("next", 0.1, 0.2),
        _voted("follows", 0.2, 0.4),
        _voted("together", 0.1, 0.3),
        _voted("visit", 0.2, 0.3),
        _voted("lately", 0.1, 0.5),
        _voted("alike", 0.1, 0.3),
        _voted("close", 0.1, 0.1),
    )
    most_votes = (_VISITS + RECENT) * 2 * REACH

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        assert self.community.history is not None
        self.history = self.community.history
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
        keys |= np.arange(len(keys))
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
        self._walk(people, people.recent, votes)

    def _walk(self, people: People, recent: Recent, votes: Votes) -> None:
        community, scales, history = self.community, self.parts.scales, self.history
        timed = community.order == "time"
        times = community.clock.now, scales.pause if timed else np.inf, 20 * scales.shortest
        links = (self.spans, self.users, self.places), history.spans, history.events
        _walk(people.rows, recent, *links, people.weighing, *times, people.sums, votes)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        count = people.recent.counts[0]
        own, most = people.recent.items[0, :count], KEPT * 2 * REACH
        room = np.empty((count, most), np.int32), np.empty((count, most, 7), np.float32)
        votes, cells = Votes(*room, np.zeros(count, np.int64)), (slice(count), None)
        each = Recent(*(a[0][cells].copy() for a in people.recent[:3]), np.ones(count, np.int64))
        self._walk(people._replace(rows=people.rows.repeat(count)), each, votes)
        cast = (votes.items == item) & (np.arange(most) < votes.counts[:, None])
        pulls = np.where(cast[..., None], votes.values, 0).sum(1)

        def term(name: str, columns: tuple[str, ...], pull: Array, measure: str) -> Term:
            cited = own[np.argsort(-pull, kind="stable")[: min(EVIDENCE, np.count_nonzero(pull))]]
            return Term(
                name, "notice", sum(map(sums.__getitem__, columns)), NO_ROWS, cited, measure
            )

        fading = _FADING ** np.arange(count)
        return [
            term(
                "next",
                ("next", "follows"),
                pulls[:, FOLLOWS] * fading,
                "How often it comes next after your latest items",
            ),
            term(
                "visit",
                ("visit", "close"),
                pulls[:, VISIT] * fading,
                "How well it goes with your latest visit",
            ),
            term(
                "together",
                ("together", "lately", "alike"),
                pulls[:, LATELY],
                "How often it has lately been picked along with your recent items",
            ),
        ]


@kernel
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


@kernel
def _walk(
    rows: Array,
    recent: Recent,
    visits: RowArrays,
    spans: Array,
    events: Events,
    weighing: Weighing,
    now: int,
    pause: float,
    lately: float,
    likeness: Array,
    votes: Votes,
) -> None:
    """The later one of the person's items is, the more of its events are read."""
    item_spans, users, places = visits
    found = np.empty((3, _VISITS + RECENT), np.int64)
    weights = np.empty(_VISITS + RECENT, np.float32)
    one, per_pause, per_lately = np.float32(1), np.float32(3 / pause), np.float32(1 / lately)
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
                found[0, count], found[1, count], found[2, count] = user, places[visit], back
                weights[count] = weight
                count += user != rows[person]
        for visit in range(count):
            user, at = found[0, visit], spans[found[0, visit], 0] + found[1, visit]
            likeness[user] += weights[visit]
            found[1, visit] = at
            prefetch(events.items, at)
            prefetch(events.times, at)
            prefetch(events.kinds, at)
        for visit in range(count):
            user, back = found[0, visit], found[2, visit]
            start, end, item = spans[user, 0], spans[user, 1], recent.items[person, back]
            at = _located(events.items, start, end, found[1, visit], item)
            if at < 0:
                continue
            weight = np.float32(_GAIN) * weights[visit]
            faded, age = np.float32(_FADING**back), recent.ages[person, back]
            current = one / (one + 5 * age) if pause < np.inf else np.float32(0.85**back)
            alike = np.float32(4) * max(likeness[user] - weights[visit], np.float32(0))
            for other in range(max(start, at - REACH), min(end, at + REACH + 1)):
                vote = weight * weighing.worths[events.kinds[other]]
                if other == at or vote == 0:
                    continue
                near = one / np.sqrt(np.float32(abs(other - at)))
                onward = vote * near * (one if other > at else np.float32(_BACKWARDS))
                if pause < np.inf:
                    gap = np.float32(abs(events.times[other] - events.times[at]))
                    joint = vote / (one + gap * per_pause)
                    ago = np.float32(max(now - events.times[other], 0))
                    fresh = one / (one + ago * per_lately)
                else:
                    joint, fresh = vote * near, one / np.float32(end - other)
                to = np.uint64(cast)
                votes.items[person, to] = events.items[other]
                votes.values[person, to, NEXT] = onward if back == 0 else 0
                votes.values[person, to, FOLLOWS] = onward * faded
                votes.values[person, to, TOGETHER] = joint
                votes.values[person, to, VISIT] = joint * current
                votes.values[person, to, LATELY] = vote * fresh * (faded + np.float32(0.3))
                votes.values[person, to, ALIKE] = vote * alike * np.sqrt(fresh * faded)
                votes.values[person, to, CLOSE] = vote * faded if other == at + 1 else 0
                cast += 1
        for visit in range(count):
            likeness[found[0, visit]] = 0
        votes.counts[person] = cast
