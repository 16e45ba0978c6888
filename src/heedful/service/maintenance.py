"""A worker's background duties: snapshots, new model files, and finishing erasures."""

from __future__ import annotations

import asyncio
import logging
import time
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.files import editing
from heedful.service.faults import Unavailable
from heedful.service.log.follower import Follower
from heedful.service.snapshots import Snapshots

logger = logging.getLogger("heedful")

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 30.0
_REPLAY_SECONDS = 2.0
_SCRUB_TRIES = 3
_REPLAYS_PER_SAVE = 20
"""A slow save waits for this many times its own time in events, so that saving stays cheap."""


class Maintenance:
    def __init__(self, follower: Follower, snapshots: Snapshots) -> None:
        self._follower, self._saves, self._store = follower, snapshots, follower.store
        self._signature: tuple[int, ...] | None = None
        self.busy = asyncio.Lock()
        """Held for a whole duty. Locks are taken in the order: this, the file's, the turn."""
        # The allocator keeps what a thread has freed, so loads and saves all use the same one.
        self._files = ThreadPoolExecutor(1, "heedful-files")
        self._last_erasure = self._scrubbed = 0
        self._saved = follower.replica.position
        self._retry_at: dict[object, float] = {}

    async def poll(self) -> None:
        """Notice other replicas' events while no request does, and the database's return."""
        while True:
            try:
                head = await to_thread(self._store.head)
            except Unavailable as error:
                self._follower.note_database(error)
            else:
                self._follower.note_database(None)
                self._follower.note_head(head.position)
                self._last_erasure = head.last_erasure
            await asyncio.sleep(_POLL_SECONDS)

    async def tend(self) -> None:
        while True:
            async with self.busy:
                if self._follower.database_up:
                    await self._attempt(self._watch, self._saves.signature())
                    await self._attempt(self._finish_erasures, "erasures")
                    await self._attempt(self._snapshot_if_due, "snapshot")
            await asyncio.sleep(_POLL_SECONDS)

    async def erase(self, user: str) -> tuple[bool, int]:
        """Whether anything was held on the person, and how many events named them."""
        follower = self._follower
        async with self.busy:
            async with follower.turn:
                events, position = await to_thread(self._store.erase, user)
                await follower.catch_up(position)
                held = follower.replica.last_found >= position
            try:
                await self._scrub(position)
            except HeedfulError as error:
                problem = (
                    f"the person is no longer served, but is not gone from every file: {error}"
                )
                raise Unavailable(problem) from None
        return held or events > 0, events

    async def snapshot(self, lazily: bool = False) -> None:
        """Save what the files lack. `lazily`, another worker's recent snapshot will do."""
        replica = self._follower.replica
        covered = replica.replay_seconds
        async with self._editing():
            saved = await self._on_files(self._saves.saved_position, replica.lineage)
            if saved is None:
                return
            if saved < replica.position and not (lazily and saved > self._saved):
                async with self._follower.turn:
                    if replica is not self._follower.replica:  # It broke meanwhile.
                        return
                    save = await self._on_files(
                        partial(replica.rec.saving, lineage=replica.lineage)
                    )
                    saved, covered = replica.position, replica.replay_seconds
                await self._on_files(self._saves.save_snapshot, save)
        self._saved = saved
        replica.replay_seconds -= covered

    async def _on_files(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._files, work, *arguments)

    @asynccontextmanager
    async def _editing(self) -> AsyncIterator[None]:
        """The model file's lock. Events are still taken while another process holds it."""
        with ExitStack() as stack:
            try:
                await self._on_files(stack.enter_context, editing(self._saves.model))
            except OSError as error:
                raise Unavailable(f"cannot lock {self._saves.model}: {error.strerror}") from None
            yield

    async def _attempt(self, duty: Callable[[], Awaitable[None]], subject: object) -> None:
        """A duty that fails is not tried on the same subject again for a while."""
        now = time.monotonic()
        self._retry_at = {key: at for key, at in self._retry_at.items() if at > now}
        if subject not in self._retry_at:
            try:
                await duty()
            except HeedfulError as error:
                self._retry_at[subject] = now + _RETRY_SECONDS
                logger.warning(f"Still serving, but {error}")

    async def _snapshot_if_due(self) -> None:
        due = max(_REPLAY_SECONDS, _REPLAYS_PER_SAVE * self._saves.save_seconds)
        if self._follower.replica.replay_seconds > due:
            await self.snapshot(lazily=True)

    async def _finish_erasures(self) -> None:
        """The worker that took an erasure may have died, or may have files of its own."""
        if self._scrubbed < self._last_erasure <= self._follower.replica.position:
            await self._scrub(self._last_erasure)

    async def _scrub(self, erasure: int) -> None:
        await to_thread(self._store.purge)
        for _ in range(_SCRUB_TRIES):
            async with self._editing(), self._follower.turn:
                if await self._on_files(self._saves.scrub, self._follower.replica, erasure):
                    self._scrubbed = erasure
                    return
            await self._swap()
        raise Unavailable(f"{self._saves.model} keeps changing")

    async def _watch(self) -> None:
        signature, replica = self._saves.signature(), self._follower.replica
        # A replica that never saw an erased event differs from those that saw it and forgot it.
        if signature != self._signature or replica.missed:
            stamp = await to_thread(self._saves.stamp)
            if stamp.lineage != replica.lineage or stamp.position >= replica.missed > 0:
                await self._swap()
            if signature != self._signature:
                self._signature, self._scrubbed = signature, 0
        if self._follower.head < replica.position:
            position = replica.position
            if (await to_thread(self._store.head)).position < position:
                logger.warning("The database has gone back to an earlier state")
                await self._swap()

    async def _swap(self) -> None:
        """The old replica serves, and takes events, until the new one is warm and level."""
        replica = await self._on_files(self._saves.open)
        async with self._follower.turn:
            await to_thread(replica.catch_up)
            self._follower.replica, self._saved = replica, replica.position
            self._follower.announce()
        logger.info(f"Now serving {replica.rec!r}")
