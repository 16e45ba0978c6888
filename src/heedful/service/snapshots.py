"""The model file and its snapshot: which of them to start from, and when each is written.

The snapshot is a later state of the model file, and can be deleted at any time. The service writes
the model file itself only to erase someone. Both are written under the model file's lock.
"""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError
from heedful.files import editing, remove_drafts
from heedful.recommender.loading import load_recommender
from heedful.service.faults import Broken, Unavailable
from heedful.service.log.replica import Failures, Replica
from heedful.service.log.store import Store
from heedful.storage import archive

logger = logging.getLogger("heedful")


class Stamp(NamedTuple):
    """A file's lineage, and the last event that it holds."""

    lineage: str
    position: int


class Snapshots:
    def __init__(self, model: Path, store: Store, threads: int | None = None) -> None:
        self.model, self.snapshot = model, Path(f"{model}.snapshot")
        self._store, self._threads = store, threads
        self.save_seconds = 0.0
        self._failures: dict[str, Failures] = {}

    def signature(self) -> tuple[int, ...] | None:
        """What changes whenever the model file does."""
        try:
            status = self.model.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def stamp(self, path: Path | None = None) -> Stamp:
        checksum, meta = archive.peek(path or self.model)
        with archive.refusing_damage(path or self.model):
            return Stamp(meta.get("lineage", checksum), self._reach(meta.get("marks", {})) or 0)

    def open(self) -> Replica:
        """The latest saved state, brought up to the head of the log.

        A failure starts it again from the files, until the events at fault are set aside.
        """
        while True:
            with suppress(Broken):
                replica = self._replayed()
                break
        if replica.set_aside:
            logger.warning(
                f"Stored events set aside after internal errors: {len(replica.set_aside):,}, the "
                f"latest at positions {replica.set_aside[-10:]}. They stay in the database."
            )
        return replica

    def _replayed(self) -> Replica:
        stamp, rec = self.stamp(), None
        if self._snapshot_position(stamp.lineage) > stamp.position:
            try:
                rec = load_recommender(self.snapshot, self._threads)
            except HeedfulError as error:
                logger.warning(f"Starting from the model file, not the snapshot: {error}")
                with suppress(OSError):
                    self.snapshot.unlink()
        rec = rec or load_recommender(self.model, self._threads)
        reach, arrival = self._reach(rec.marks), self._store.arrival(stamp.lineage)
        rec.warm()
        overlap = arrival if reach is None else 0
        failures = self._failures.setdefault(stamp.lineage, Counter())
        replica = Replica(rec, self._store, stamp.lineage, reach or 0, overlap, failures)
        replica.catch_up()
        replica.missed = 0
        return replica

    def saved_position(self, lineage: str) -> int | None:
        """How far the files reach, or None if the model file is now another."""
        stamp = self.stamp()
        if stamp.lineage != lineage:
            return None
        return max(stamp.position, self._snapshot_position(lineage))

    def save_snapshot(self, save: Callable[[Path], None]) -> None:
        """The caller has held the model file's lock since `save` took its copy."""
        started = time.perf_counter()
        remove_drafts(self.snapshot)
        with suppress(OSError):  # The save says why.
            self.snapshot.touch(0o600)
        save(self.snapshot)
        self.save_seconds = time.perf_counter() - started

    def scrub(self, replica: Replica, erasure: int) -> bool:
        """See that no file predates the erasure at this position. False if the model is another.

        The caller holds the model file's lock.
        """
        stamp = self.stamp()
        self._remove_older_snapshots(erasure)
        if stamp.position >= erasure:
            return True
        if stamp.lineage != replica.lineage or replica.position < erasure:
            return False
        remove_drafts(self.model)
        replica.rec.save(self.model, lineage=replica.lineage)
        replica.replay_seconds = 0
        return True

    def erase(self, users: Iterable[str]) -> dict[str, bool]:
        """Erase people from outside a service. Returns whether anything was held on each."""
        with editing(self.model):
            replica = self.open()
            held = {user: replica.rec.knows(user) for user in users}
            for user in held:
                events, erasure = self._store.erase(id_text(user))
                held[user] |= events > 0
            replica.catch_up()
            self._store.purge()
            if not self.scrub(replica, erasure):
                raise HeedfulError(f"{self.model} was replaced meanwhile; run this again")
        return held

    def refit(self, **options: Any) -> Replica:
        """Fit afresh on all the events, and replace the model file. Running services follow."""
        old = self.open()
        rec = old.rec.refitted(**options)
        rec.warm()
        new = Replica(rec, self._store, "", old.position, 0)
        with editing(self.model):
            if self.stamp().lineage != old.lineage:
                raise HeedfulError(f"{self.model} was replaced during the refit; run it again")
            # This also drops anyone who was erased while the fit ran.
            new.catch_up()
            rec.save(self.model)
        return new

    def _remove_older_snapshots(self, erasure: int) -> None:
        remove_drafts(self.snapshot)
        if self.snapshot.exists() and self._snapshot_position(None) < erasure:
            try:
                self.snapshot.unlink(missing_ok=True)
            except OSError as error:
                raise Unavailable(f"cannot remove {self.snapshot}: {error.strerror}") from None

    def _snapshot_position(self, lineage: str | None) -> int:
        """0 if there is none of this lineage. None stands for any."""
        try:
            stamp = self.stamp(self.snapshot)
        except Unavailable:
            raise
        except HeedfulError:
            return 0
        return stamp.position if lineage in (None, stamp.lineage) else 0

    def _reach(self, marks: dict[str, Any]) -> int | None:
        bookmark = marks.get("logs", {}).get(self._store.log)
        return None if bookmark is None else self._store.reached(*bookmark)
