"""One worker's replica, kept level with the log.

Reads and updates all run on the event loop, so they never wait for a lock, and reads get a turn
between steps. Only the database and the files are reached from threads.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from heedful.data.events.batch import Batch
from heedful.service.faults import Broken, Unavailable
from heedful.service.log.entries import ERASURE, Entry, steps
from heedful.service.log.replica import Replica
from heedful.service.log.store import Store

logger = logging.getLogger("heedful")

_PROBE_SECONDS = 1.0
_CATCH_UP_SECONDS = 5.0
_DEFER_SECONDS = 0.002


class Follower:
    def __init__(self, store: Store, replica: Replica, rebuilt: Callable[[], Replica]) -> None:
        self.store, self.replica, self._rebuilt = store, replica, rebuilt
        self.turn = asyncio.Lock()
        """Held by whoever changes, copies, saves or swaps the replica."""
        self.reading = asyncio.Lock()
        """Held by a slow read on a thread. A step waits for it here, so the event loop goes on."""
        self.head, self.readable, self.writable = replica.position, True, True
        self.unanswered = range(0)
        """Positions that this worker is writing. No caller knows of them yet."""
        self._round: asyncio.Task[None] | None = None
        self._probing, self._behind = asyncio.Lock(), asyncio.Event()
        self._advanced = asyncio.Event()
        self._deferred: tuple[list[Entry], Batch, asyncio.TimerHandle] | None = None

    @property
    def database_up(self) -> bool:
        return self.readable and self.writable

    def fresh(self) -> asyncio.Task[None]:
        """Done once every event that any replica has acknowledged by now has been applied here.

        Requests that arrive together share one look at the database. If it is down, or this
        replica is far behind, they are served from what it has.
        """
        if self._round is None:
            self._round = asyncio.create_task(self._refresh())
        return self._round

    async def follow(self) -> None:
        """Apply other replicas' events whenever there are known to be some."""
        while True:
            await self._behind.wait()
            async with self.turn:
                self._behind.clear()
                try:
                    await self.catch_up(self.head)
                except Unavailable as error:
                    self.note_database(error)

    async def catch_up(self, until: int) -> None:
        """The caller holds the turn."""
        await self.settle()
        while self.replica.position < until:
            page = await asyncio.to_thread(self.store.page, self.replica.position)
            if not page:
                return
            await self.apply(page)

    def defer(self, step: list[Entry], checked: Batch) -> None:
        """Leave a stored step until the next commit waits for the disk, or a read needs it.

        If neither comes, it is applied in a moment. The caller holds the turn, and has settled.
        """
        timer = asyncio.get_running_loop().call_later(_DEFER_SECONDS, self._behind.set)
        self._deferred = step, checked, timer

    async def settle(self) -> None:
        """Apply any deferred step that the replica still lacks. The caller holds the turn."""
        if self._deferred is not None:
            (step, checked, timer), self._deferred = self._deferred, None
            timer.cancel()
            if step[0].position == self.replica.position + 1:
                await self.apply(step, checked)

    async def apply(self, entries: Iterable[Entry], checked: Batch | None = None) -> None:
        """The caller holds the turn. `checked` is the entries' batch, if they are one step."""
        for number, step in enumerate(steps(entries)):
            if number:
                await asyncio.sleep(0.001)
            async with self.reading:
                try:
                    if (step[0].event or {}).get("type") == ERASURE:
                        # Finding the person takes a pass over everyone.
                        await asyncio.to_thread(self.replica.apply, step)
                    else:
                        self.replica.apply(step, checked)
                except Broken:
                    # On the event loop, so that no read sees the half-updated replica. The new
                    # one is level with the log, so it holds the remaining entries too.
                    self.replica = self._rebuilt()
                    self.announce()
                    return
            self.announce()

    def announce(self) -> None:
        self._advanced.set()
        self._advanced = asyncio.Event()

    def note_head(self, position: int) -> None:
        self.head = position
        if position > self.replica.position:
            self._behind.set()

    def note_database(self, error: Exception | None) -> None:
        if self.readable and error is not None:
            logger.warning(f"Lists are still served, but {error}")
        elif not self.readable and error is None:
            logger.info("The database is back")
        self.readable = error is None
        if error is not None:
            self.announce()

    async def _refresh(self) -> None:
        async with self._probing:
            self._round = None
            if not self.readable:
                return
            try:
                needed = self.store.position() if self.store.embedded else await self._probe()
            except Unavailable as error:
                self.note_database(error)
                return
        if needed in self.unanswered:
            needed = self.unanswered.start - 1
        if needed > self.replica.position:
            self.note_head(needed)
            with suppress(TimeoutError):
                async with asyncio.timeout(_CATCH_UP_SECONDS):
                    while self.readable and self.replica.position < needed:
                        await self._advanced.wait()

    async def _probe(self) -> int:
        try:
            return await asyncio.wait_for(asyncio.to_thread(self.store.position), _PROBE_SECONDS)
        except TimeoutError:
            raise Unavailable("the database is not answering") from None
