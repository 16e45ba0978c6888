"""Taking events in: check, commit, apply, and only then acknowledge.

Requests that arrive during one commit share the next, and its update of the model.
"""

from __future__ import annotations

import asyncio
from collections import deque
from dataclasses import dataclass, field

from heedful.service.faults import Refused, Unavailable
from heedful.service.http.events import Record
from heedful.service.limits import MAX_EVENTS, MAX_WAITING_EVENTS
from heedful.service.log.database import PATIENCE_SECONDS
from heedful.service.log.entries import Entry
from heedful.service.log.follower import Follower
from heedful.service.log.store import Stale, has_items
from heedful.service.updates import check_batch


@dataclass
class Batch:
    events: list[Record]
    done: asyncio.Future[None]
    outcome: int | Exception = 0
    """The number of new events, or what stopped them."""
    notes: list[str] = field(default_factory=list)


class Writer:
    def __init__(self, follower: Follower) -> None:
        self._follower, self._store = follower, follower.store
        self._waiting: deque[Batch] = deque()
        self._count, self._work = 0, asyncio.Event()
        self._placed: list[Entry] = []

    async def submit(self, events: list[Record]) -> tuple[int, list[str]]:
        """The number of these events that were new, and notes on them."""
        if self._count + len(events) > MAX_WAITING_EVENTS:
            raise Unavailable("too many events are waiting to be stored")
        batch = Batch(events, asyncio.get_running_loop().create_future())
        self._waiting.append(batch)
        self._count += len(events)
        self._work.set()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS + 5):
                await batch.done
        except TimeoutError:
            raise Unavailable("the events were not stored in time") from None
        if isinstance(batch.outcome, Exception):
            raise batch.outcome
        return batch.outcome, batch.notes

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
                        for batch in group:
                            batch.outcome = Unavailable(str(error))
                    finally:
                        self._follower.unanswered = range(0)
                for batch in group:
                    if not batch.done.done():
                        batch.done.set_result(None)

    def _next_group(self) -> list[Batch]:
        """A change to the items ends a group, since later batches are checked against it."""
        group: list[Batch] = []
        size = 0
        while self._waiting and size < MAX_EVENTS and not (group and has_items(group[-1].events)):
            batch = self._waiting.popleft()
            self._count -= len(batch.events)
            if not batch.done.cancelled():
                group.append(batch)
                size += len(batch.events)
        return group

    async def _write(self, group: list[Batch]) -> None:
        follower = self._follower
        # Only these two kinds are checked against what other replicas may have added.
        if any(event["type"] in ("item", "choice") for batch in group for event in batch.events):
            await self._catch_up()
        while True:
            try:
                head = await asyncio.to_thread(self._commit, group)
                break
            except Stale:
                await self._catch_up()
        if self._placed and self._placed[0].position == follower.replica.position + 1:
            await follower.apply(self._placed)
        await follower.catch_up(head)
        if aside := set(follower.replica.set_aside):
            ids = {e.event["id"] for e in self._placed if e.event and e.position in aside}
            for batch in group:
                batch.notes += [
                    f"events[{place}]: stored, but set aside after an internal error"
                    for place, event in enumerate(batch.events)
                    if event["id"] in ids
                ]

    async def _catch_up(self) -> None:
        await self._follower.catch_up((await asyncio.to_thread(self._store.head)).position)

    def _commit(self, group: list[Batch]) -> int:
        replica, sound, self._placed = self._follower.replica, [], []
        for batch in group:
            try:
                batch.notes = check_batch(replica.rec, batch.events)
                sound.append(batch)
            except Exception as error:  # It fails its own request, and no other.
                batch.outcome = error
        if not sound:
            return 0
        outcomes: list[int | Refused]
        outcomes, head = self._store.append(
            [b.events for b in sound], replica.position, self._place
        )
        for batch, outcome in zip(sound, outcomes, strict=True):
            batch.outcome = outcome
        return head

    def _place(self, entries: list[Entry]) -> None:
        self._placed = entries
        self._follower.unanswered = range(entries[0].position, entries[-1].position + 1)
