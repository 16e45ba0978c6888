"""When the service refits by itself. One worker of all the replicas does it, in another process."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.service.faults import Unavailable
from heedful.service.jobs import Job
from heedful.service.log.follower import Follower
from heedful.service.maintenance import Maintenance
from heedful.service.refitting import refit_in_background

logger = logging.getLogger("heedful")

_TICK_SECONDS, _RENEW_SECONDS, _LEASE_SECONDS = 0.5, 5.0, 30.0
_QUIET_SECONDS, _RETRY_SECONDS, _DAY = 10.0, 15.0, 86_400.0
_GROWTH, _QUIET_GROWTH, _LEAST_EVENTS, _FEW_EVENTS = 0.1, 0.03, 50, 1000
_NO_RECORD: dict[str, Any] = {
    "leased": 0,
    "position": 0,
    "rest": 0,
    "misses": 0,
    "counts": {"swapped": 0, "rejected": 0, "failed": 0},
    "last": None,
}
"""The time to which a refit is `leased`, and the last one's `position`, `rest` and outcome."""


def is_due(
    record: dict[str, Any],
    fit: dict[str, Any],
    position: int,
    quiet: bool,
    ratings: Callable[[], int],
) -> bool:
    """Whether the data has grown or aged enough, and the last attempt has had its rest."""
    now, last = time.time(), record["last"] or {"time": 0}
    new, since = position - max(fit["position"], record["position"]), now - last["time"]
    if record["misses"] and last["time"] > fit["time"]:
        return since > min(_RETRY_SECONDS * 2 ** min(record["misses"] - 1, 20), _DAY)
    size = max(fit["size"], fit["position"])  # Items, choices and repeats add no rating.
    enough = max((_QUIET_GROWTH if quiet else _GROWTH) * size, min(size, _FEW_EVENTS))
    grown = new >= max(enough, _LEAST_EVENTS) and since > record["rest"]
    aged = new > 0 and now - max(fit["time"], last["time"]) > _DAY
    doubling = max(fit["ratings"], _LEAST_EVENTS)
    return grown or aged or (new >= doubling and ratings() - fit["ratings"] >= doubling)


class Refits:
    def __init__(
        self, follower: Follower, maintenance: Maintenance, db: str | None, automatic: bool
    ) -> None:
        self._follower, self._maintenance, self._store = follower, maintenance, follower.store
        self._db, self._automatic = db, automatic

    def status(self) -> dict[str, Any]:
        record, replica = _read(self._maintenance.head.refit), self._follower.replica
        return {
            "fitted_at": replica.fit["time"] if replica.fit["ratings"] else None,
            "events_since_fit": replica.position - replica.fit["position"],
            "automatic": self._automatic,
            "running": record["leased"] > time.time(),
            "counts": record["counts"],
            "last": record["last"],
        }

    async def run(self) -> None:
        position, moved = -1, time.monotonic()
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            head, follower = self._maintenance.head, self._follower
            if follower.replica.position != position:
                position, moved = follower.replica.position, time.monotonic()
            record, quiet = _read(head.refit), time.monotonic() - moved > _QUIET_SECONDS
            if not (self._automatic and follower.database_up):
                continue
            with suppress(Unavailable):
                if 0 < record["leased"] < time.time():
                    await self._replace(head.refit, _ended(record, "failed", "its worker died"))
                free = not record["leased"] and follower.replica.lineage == head.lineage
                if free and is_due(
                    record, follower.replica.fit, position, quiet, follower.replica.count_ratings
                ):
                    await self._refit(head.refit, position)

    async def _refit(self, before: str | None, position: int) -> None:
        record, started = _read(before), time.time()
        held = await self._replace(before, record | {"leased": started + _LEASE_SECONDS})
        if held is None:
            return
        work = asyncio.create_task(self._outcome())
        try:
            while not (await asyncio.wait([work], timeout=_RENEW_SECONDS))[0]:
                with suppress(Unavailable):
                    leased = record | {"leased": time.time() + _LEASE_SECONDS}
                    held = await self._replace(held, leased) or held
            outcome, detail = work.result()
            say = logger.info if outcome == "swapped" else logger.warning
            say(f"A refit {'failed' if outcome == 'failed' else f'was {outcome}'}: {detail}")
            record = _ended(record, outcome, detail)
            record |= {"position": position, "rest": time.time() - started}
        finally:
            work.cancel()
            await asyncio.wait([work])
            with suppress(Unavailable):
                await self._replace(held, record)

    async def _outcome(self) -> tuple[str, str]:
        try:
            work = partial(refit_in_background, self._db, self._store.model)
            return await Job("spawn", work).result()
        except HeedfulError as error:
            return "failed", str(error)

    async def _replace(self, old: str | None, record: dict[str, Any]) -> str | None:
        """The record as it is stored, or None if another worker has changed it."""
        new = json.dumps(record)
        done = await asyncio.to_thread(self._store.set, lambda head: head.refit == old, refit=new)
        return new if done else None


def _read(stored: str | None) -> dict[str, Any]:
    return _NO_RECORD | json.loads(stored or "{}")


def _ended(record: dict[str, Any], outcome: str, detail: str) -> dict[str, Any]:
    return record | {
        "leased": 0,
        "misses": (record["misses"] + 1) * (outcome == "failed"),
        "counts": record["counts"] | {outcome: record["counts"][outcome] + 1},
        "last": {"outcome": outcome, "time": time.time(), "detail": detail},
    }
