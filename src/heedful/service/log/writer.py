"""Taking events in: check, commit, apply and acknowledge.

Requests that arrive during one commit share the next, and its update of the model. Single events
are acknowledged once they are on disk, so that their update runs beside the next commit.
"""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from heedful.data.events.batch import Batch
from heedful.data.events.records import ACTIONS, Record
from heedful.service.faults import Unavailable
from heedful.service.limits import MAX_EVENTS, MAX_WAITING_EVENTS
from heedful.service.log.database import PATIENCE_SECONDS
from heedful.service.log.entries import Entry, has_items
from heedful.service.log.follower import Follower
from heedful.service.log.store import Stale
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
        follower, events = self._follower, [event for sent in group for event in sent.events]
        checked = self._checked_together(events)
        head = await (self._commit_each(group) if checked is None else self._commit_all(group))
        placed = self._placed
        if placed and placed[0].position == follower.replica.position + 1:
            if not len(placed) == len(events) == placed[0].step - placed[0].position + 1:
                checked = None
            # Once answered, an event would make every list wait for a slow read that holds it up.
            early = all(len(sent.events) == 1 for sent in group) and not follower.reading.locked()
            if checked and early and self._is_plain(checked):
                return follower.defer(placed, checked)
            await follower.apply(placed, checked)
        await follower.catch_up(head)
        if aside := set(follower.replica.set_aside):
            ids = {e.event["id"] for e in placed if e.event and e.position in aside}
            for sent in group:
                sent.notes += [
                    f"events[{place}]: stored, but set aside after an internal error"
                    for place, event in enumerate(sent.events)
                    if event["id"] in ids
                ]

    def _checked_together(self, events: list[Record]) -> Batch | None:
        """The usual events are checked once, and all together. None if they are not, or fail."""
        if all(event["type"] in _SIMPLE for event in events):
            with suppress(Exception):
                return self._follower.replica.rec.check_events(events)
        return None

    def _is_plain(self, checked: Batch) -> bool:
        """Whether later events pass the same checks before this batch is applied as after."""
        known = self._follower.replica.rec.feedback.events.names
        return all(actions.feedback.events.names == known for actions in checked.actions)

    async def _commit_all(self, group: list[Submission]) -> int:
        committing = asyncio.get_running_loop().run_in_executor(None, self._append, group)
        await self._follower.settle()
        return await committing

    async def _commit_each(self, group: list[Submission]) -> int:
        """Only those that pass their checks."""
        await self._follower.settle()
        # Only these two kinds are checked against what other replicas may have added.
        stale = any(e["type"] in ("item", "choice") for sent in group for e in sent.events)
        while True:
            if stale:
                await self._follower.catch_up((await asyncio.to_thread(self._store.head)).position)
            try:
                return await asyncio.to_thread(lambda: self._append(self._sound(group)))
            except Stale:
                stale = True

    def _sound(self, group: list[Submission]) -> list[Submission]:
        sound = []
        for sent in group:
            try:
                sent.notes = check_batch(self._follower.replica.rec, sent.events)
                sound.append(sent)
            except Exception as error:  # It fails its own request, and no other.
                sent.outcome = error
        return sound

    def _append(self, group: list[Submission]) -> int:
        self._placed = []
        if not group:
            return 0
        batches, checked_at = [sent.events for sent in group], self._follower.replica.position
        outcomes, head = self._store.append(batches, checked_at, self._place)
        for sent, outcome in zip(group, outcomes, strict=True):
            sent.outcome = outcome
        self._follower.writable |= bool(self._placed)
        return head

    def _place(self, entries: list[Entry]) -> None:
        self._placed = entries
        self._follower.unanswered = range(entries[0].position, entries[-1].position + 1)
