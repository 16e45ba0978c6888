"""Taking events in: check, commit, apply, and only then acknowledge.

Requests that arrive during one commit share the next, and its update of the model.
"""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from heedful.data.events.batch import Batch
from heedful.data.events.records import ACTIONS, Record
from heedful.service.faults import Refused, Unavailable
from heedful.service.limits import MAX_EVENTS, MAX_WAITING_EVENTS
from heedful.service.log.database import PATIENCE_SECONDS
from heedful.service.log.entries import Entry
from heedful.service.log.follower import Follower
from heedful.service.log.store import Stale, has_items
from heedful.service.updates import check_batch

_SIMPLE = {*ACTIONS, "follow", "unfollow"}


@dataclass
class Submission:
    """One request's events."""

    events: list[Record]
    done: asyncio.Future[None]
    outcome: int | Exception = 0
    """The number of new events, or what stopped them."""
    notes: list[str] = field(default_factory=list)


class Writer:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._store = follower, follower.store
        self._waiting: deque[Submission] = deque()
        self._count, self._work = 0, asyncio.Event()
        self._placed: list[Entry] = []
        self._checked: Batch | None = None

    async def submit(self, events: list[Record]) -> tuple[int, list[str]]:
        """The number of these events that were new, and notes on them."""
        if self._count + len(events) > MAX_WAITING_EVENTS:
            raise Unavailable("too many events are waiting to be stored")
        sent = Submission(events, asyncio.get_running_loop().create_future())
        self._waiting.append(sent)
        self._count += len(events)
        self._work.set()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS + 5):
                await sent.done
        except TimeoutError:
            raise Unavailable("the events were not stored in time") from None
        if isinstance(sent.outcome, Exception):
            raise sent.outcome
        return sent.outcome, sent.notes

    async def run(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            while self._waiting:
                async with self._follower.turn:
                    group = self._next_group()
                    try:
                        await self._write(group)
                    except Unavailable as error:
                        self._follower.writable = False
                        for sent in group:
                            sent.outcome = Unavailable(str(error))
                    finally:
                        self._follower.unanswered = range(0)
                for sent in group:
                    if not sent.done.done():
                        sent.done.set_result(None)

    def _next_group(self) -> list[Submission]:
        """A change to the items ends a group, since later batches are checked against it."""
        group: list[Submission] = []
        size = 0
        while self._waiting and size < MAX_EVENTS and not (group and has_items(group[-1].events)):
            sent = self._waiting.popleft()
            self._count -= len(sent.events)
            if not sent.done.cancelled():
                group.append(sent)
                size += len(sent.events)
        return group

    async def _write(self, group: list[Submission]) -> None:
        follower = self._follower
        # Only these two kinds are checked against what other replicas may have added.
        if any(event["type"] in ("item", "choice") for sent in group for event in sent.events):
            await self._catch_up()
        while True:
            try:
                head = await asyncio.to_thread(self._commit, group)
                break
            except Stale:
                await self._catch_up()
        if self._placed and self._placed[0].position == follower.replica.position + 1:
            first, count = self._placed[0], sum(len(sent.events) for sent in group)
            as_checked = len(self._placed) == count == first.step - first.position + 1
            await follower.apply(self._placed, self._checked if as_checked else None)
        await follower.catch_up(head)
        if aside := set(follower.replica.set_aside):
            ids = {e.event["id"] for e in self._placed if e.event and e.position in aside}
            for sent in group:
                sent.notes += [
                    f"events[{place}]: stored, but set aside after an internal error"
                    for place, event in enumerate(sent.events)
                    if event["id"] in ids
                ]

    async def _catch_up(self) -> None:
        await self._follower.catch_up((await asyncio.to_thread(self._store.head)).position)

    def _commit(self, group: list[Submission]) -> int:
        replica, self._placed = self._follower.replica, []
        sound = self._check(group)
        if not sound:
            return 0
        outcomes: list[int | Refused]
        outcomes, head = self._store.append(
            [s.events for s in sound], replica.position, self._place
        )
        for sent, outcome in zip(sound, outcomes, strict=True):
            sent.outcome = outcome
        self._follower.writable |= bool(self._placed)
        return head

    def _check(self, group: list[Submission]) -> list[Submission]:
        """Those that can be applied whole. The usual events are checked once, and all together."""
        rec, self._checked, sound = self._follower.replica.rec, None, []
        events = [event for sent in group for event in sent.events]
        if all(event["type"] in _SIMPLE for event in events):
            with suppress(Exception):
                self._checked = rec.check_events(events)
                return group
        for sent in group:
            try:
                sent.notes = check_batch(rec, sent.events)
                sound.append(sent)
            except Exception as error:  # It fails its own request, and no other.
                sent.outcome = error
        return sound

    def _place(self, entries: list[Entry]) -> None:
        self._placed = entries
        self._follower.unanswered = range(entries[0].position, entries[-1].position + 1)
