"""A worker's background duties: snapshots, new model files, pruning and finishing erasures."""

import asyncio
import logging
import sys
import time
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.files import editing
from heedful.service.faults import Broken, Lost, Unavailable
from heedful.service.jobs import Job
from heedful.service.log.follower import Follower
from heedful.service.log.replica import Replica
from heedful.service.snapshots import Snapshots

logger = logging.getLogger("heedful")

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 30.0
_REPLAY_SECONDS = 2.0
_PRUNE_SECONDS, _MOST_PRUNED = 3600.0, 50_000
_SCRUB_TRIES, _LONGEST_SAVE_SECONDS = 3, 3600.0
_LEVEL_TRIES, _LEVEL_EVENTS = 30, 4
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
        self.head, self.keep_days = self._store.head(), 0.0
        """The log's head as it was a moment ago, and how long its events are kept."""
        self._scrubbed, self._save_seconds, self._prune_at, self._lost = 0, 0.0, 0.0, False
        self._watched: object = None
        self._saved = follower.replica.position
        self._retry_at: dict[object, float] = {}

    def close(self) -> None:
        self._files.shutdown(wait=False)

    async def poll(self) -> None:
        """Notice other replicas' events while no request does, and the database's return."""
        follower = self._follower
        while True:
            try:
                if not follower.readable:  # Other replicas may have written to an older state.
                    await to_thread(
                        self._store.require, self._store.log, *follower.replica.bookmark
                    )
                self.head = await to_thread(self._store.head)
            except Unavailable as error:
                follower.note_database(error)
                self._lost = isinstance(error, Lost)
            else:
                follower.note_database(None)
                follower.note_head(self.head.position)
                if not follower.writable:
                    with suppress(Unavailable):
                        follower.writable = await to_thread(self._store.try_writing)
            await asyncio.sleep(_POLL_SECONDS)

    async def tend(self) -> None:
        while True:
            async with self.busy:
                if self._follower.readable:
                    await self._attempt(self._watch, self._watching())
                    await self._attempt(self._finish_erasures, "erasures")
                    await self._attempt(self._snapshot_if_due, "snapshot")
                    await self._attempt(self._prune_if_due, "pruning")
                elif self._lost and self._saved < self._follower.replica.position:
                    # This may be the last copy of the latest events.
                    await self._attempt(self.snapshot, "snapshot")
            await asyncio.sleep(_POLL_SECONDS)

    async def erase(self, user: str) -> tuple[bool, int]:
        """Whether anything was held on the person, and how many events named them."""
        follower = self._follower
        async with self.busy:
            async with follower.turn:
                await follower.settle()
                digests = await to_thread(follower.replica.digests_of, user)
                events, position = await to_thread(self._store.erase, *digests)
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
        async with self._editing():
            async with self._follower.turn:
                await self._follower.settle()
            replica = self._follower.replica
            saved = await self._on_files(self._saves.saved_position, replica.lineage)
            if saved is None:
                return
            if saved < replica.position and not (lazily and saved > self._saved):
                await self._save(self._saves.save_snapshot)
            else:
                self._saved, replica.replay_seconds = saved, 0

    async def _save(self, save: Callable[[Replica], None]) -> None:
        """Write the replica as it is now, while events go on. The caller holds the file's lock."""
        started, job = time.perf_counter(), None
        async with self._follower.turn:
            replica = self._follower.replica
            if not replica.is_whole:
                raise Broken("a model that is half updated is not saved")
            saved, covered = replica.position, replica.replay_seconds
            if sys.platform == "linux":
                async with self._follower.reading:
                    job = Job("fork", partial(save, replica))
            else:  # A fork of a process with threads is not safe here, so events wait.
                await self._on_files(save, replica)
        if job is not None:
            await job.result(_LONGEST_SAVE_SECONDS)
        self._saved, self._save_seconds = saved, time.perf_counter() - started
        replica.replay_seconds = max(replica.replay_seconds - covered, 0)

    async def _on_files(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._files, work, *arguments)

    @asynccontextmanager
    async def _editing(self) -> AsyncIterator[None]:
        """The model file's lock. Events are still taken while another process holds it."""
        with ExitStack() as stack:
            await self._on_files(stack.enter_context, editing(self._saves.model))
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
        due = max(_REPLAY_SECONDS, _REPLAYS_PER_SAVE * self._save_seconds)
        if self._follower.replica.replay_seconds > due:
            await self.snapshot(lazily=True)

    async def _prune_if_due(self) -> None:
        if self.keep_days and time.monotonic() >= self._prune_at:
            async with self._editing():
                before = int((time.time() - self.keep_days * 86_400) * 1e6)
                count = await self._on_files(self._saves.prune, before, _MOST_PRUNED)
            self._prune_at = time.monotonic() + _PRUNE_SECONDS * (count < _MOST_PRUNED)

    async def _finish_erasures(self) -> None:
        """The worker that took an erasure may have died, or may have files of its own."""
        if self._scrubbed < self.head.last_erasure <= self._follower.replica.position:
            await self._scrub(self.head.last_erasure)

    async def _scrub(self, erasure: int) -> None:
        await to_thread(self._store.purge)
        for _ in range(_SCRUB_TRIES):
            async with self._editing():
                if await self._on_files(self._saves.must_save, self._follower.replica, erasure):
                    await self._save(self._saves.save_model)
                if await self._on_files(self._saves.scrub, erasure):
                    self._scrubbed = erasure
                    return
                await self._on_files(self._saves.tidy)
            await self._swap()
        raise Unavailable(f"{self._saves.model} keeps changing")

    def _watching(self) -> tuple[object, ...]:
        head = self.head
        return self._saves.signature(), head.lineage, head.copy, head.shared, head.pruned

    async def _watch(self) -> None:
        watching, replica = self._watching(), self._follower.replica
        if watching == self._watched and not replica.missed:
            return
        async with self._editing():
            await self._on_files(self._saves.tidy)
        signature, stamp = self._saves.signature(), await to_thread(self._saves.stamp)
        # A replica that never saw an erased event differs from those that saw it and forgot it.
        differs = stamp.lineage != replica.lineage or stamp.position >= replica.missed > 0
        if differs or replica.position < self.head.pruned:
            await self._swap()
        async with self._editing():
            await self._on_files(self._saves.publish)
        if signature != self._signature:
            self._signature, self._scrubbed = signature, 0
        self._watched = watching

    async def _swap(self) -> None:
        """The old replica serves, and takes events, until the new one is warm and level."""
        replica = await self._on_files(self._saves.open)
        for _ in range(_LEVEL_TRIES):
            if self._follower.replica.position > replica.position + _LEVEL_EVENTS:
                await self._on_files(replica.catch_up)
        async with self._follower.turn:
            await to_thread(replica.catch_up)
            self._follower.replica, self._saved = replica, replica.position
            self._follower.announce()
        logger.info(f"Now serving {await to_thread(repr, replica.rec)}")
