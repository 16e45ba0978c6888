"""The model file and its snapshot: which of them to start from, and when each is written.

The snapshot is a later state of the model file. Both record the last event that they hold, and
both are written only under the model file's lock.
"""

import logging
import math
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from heedful.errors import HeedfulError
from heedful.files import editing, explained, remove_drafts
from heedful.recommender.loading import load_recommender
from heedful.service.faults import Broken, Unavailable
from heedful.service.log import copies
from heedful.service.log.binding import Binding
from heedful.service.log.database import Head
from heedful.service.log.overlap import Overlap
from heedful.service.log.pruning import prune
from heedful.service.log.replica import Failures, Replica
from heedful.service.log.store import Store
from heedful.storage import archive

logger = logging.getLogger("heedful")


class Stamp(NamedTuple):
    """A file's lineage, and the last event that it holds. One from tables has no `bookmark`."""

    lineage: str
    bookmark: tuple[int, int] | None
    marks: dict[str, Any]

    @property
    def position(self) -> int:
        return self.bookmark[0] if self.bookmark else 0


def stamp_of(path: Path, log: str) -> Stamp:
    checksum, meta = archive.peek(path)
    with archive.refusing_damage(path):
        marks = meta.get("marks", {})
        return Stamp(meta.get("lineage", checksum), marks.get("logs", {}).get(log), marks)


def restoring_folder(model: Path) -> Path:
    """Where `heedful restore` works on a backup's events, while it holds the model file's lock."""
    return model.with_name(f".{model.name[:100]}.restoring")


class Snapshots:
    def __init__(self, store: Store, threads: int | None = None) -> None:
        self.model, self.snapshot = store.model, Path(f"{store.model}.snapshot")
        self.store, self._threads = store, threads
        self._failures: dict[str, Failures] = {}

    def signature(self) -> tuple[int, ...] | None:
        """What changes whenever the model file does."""
        try:
            status = self.model.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def stamp(self) -> Stamp:
        return stamp_of(self.model, self.store.log)

    def snapshot_stamp(self) -> Stamp | None:
        with suppress(HeedfulError):
            return stamp_of(self.snapshot, self.store.log)
        return None

    def open(self, until: int | None = None, holds: bool | None = None) -> Replica:
        """The latest saved state, brought up to the head of the log, or to `until`.

        A failure starts it again from the files, until the events at fault are set aside.
        """
        while True:
            with suppress(Broken):
                if replica := self._replayed(until, holds):
                    break
        if replica.set_aside:
            logger.warning(
                f"Stored events set aside after internal errors: {len(replica.set_aside):,}, the "
                f"latest at positions {replica.set_aside[-10:]}. They stay in the database."
            )
        return replica

    def open_level(self) -> Replica:
        """`open`, for a command, whose folder may have an older model than the other replicas."""
        with editing(self.model):
            self.tidy()
        return self.open()

    def tidy(self) -> None:
        """Drop abandoned drafts, and fetch the database's model if this one is out of date."""
        self._remove_drafts()
        head, binding = self.store.head(), Binding.read(self.model)
        restored = binding is not None and binding.restored < head.restored
        if head.copy and (restored or not self.model.exists() or self.is_outdated(head)):
            logger.info(f"Fetching {self.model} from the database")
            copies.download(self.store)
            if restored:
                self._remove_snapshot()
            self.store.bind(self.stamp().lineage)

    def is_outdated(self, head: Head) -> bool:
        """Whether another replica has a newer model, or has pruned events that this one lacks."""
        stamp = self.stamp()
        behind = max(stamp.position, self._snapshot_position(stamp.lineage)) < head.pruned
        if behind and (stamp.bookmark or self.store.arrived(stamp.lineage) == 0):
            return True
        return stamp.lineage != head.lineage == head.copy_lineage and not self._is_new(stamp, head)

    def saved_position(self, lineage: str) -> int | None:
        """How far the files reach, or None if they are no longer this replica's to write."""
        stamp, binding = self.stamp(), Binding.read(self.model)
        if stamp.lineage != lineage or (binding and binding.restored > self.store.restored):
            return None
        return max(stamp.position, self._snapshot_position(lineage))

    def save_snapshot(self, replica: Replica) -> None:
        with suppress(OSError):  # The save says why.
            self.snapshot.touch(0o600)
        replica.rec.save(self.snapshot, lineage=replica.lineage)

    def save_model(self, replica: Replica) -> None:
        """A later state of the model file or, from a replica with no lineage, a new model."""
        replica.rec.save(self.model, lineage=replica.lineage or None)
        replica.replay_seconds = 0
        if not replica.lineage:
            self._adopt(self.stamp().lineage)
            self.publish()

    def must_save(self, replica: Replica, erasure: int) -> bool:
        """Whether the model file predates the erasure at this position, and this can replace it."""
        stamp = self.stamp()
        return stamp.lineage == replica.lineage and stamp.position < erasure <= replica.position

    def scrub(self, erasure: int) -> bool:
        """See that no other copy predates it either. False if one still does, or the model file."""
        if self.stamp().position < erasure:
            return False
        snapshot = self.snapshot_stamp()
        if snapshot is None or snapshot.position < erasure:
            self._remove_snapshot()
        self._remove_drafts()
        self.publish()
        head = self.store.head()
        return not head.copy or head.copy_position >= erasure

    def publish(self, reaching: int = 0) -> None:
        """Store the model file in the database, if the copy there will not do."""
        head, stamp = self.store.head(), self.stamp()
        unerased = head.copy and head.copy_position < min(head.last_erasure, stamp.position)
        other = head.shared and head.copy_lineage != stamp.lineage
        if stamp.lineage == head.lineage and (unerased or other or head.copy_position < reaching):
            with explained(self.model), open(self.model, "rb") as file:
                copies.upload(self.store, file, stamp.lineage, stamp.position)
            if unerased:
                self.store.purge()

    def prune(self, before: int, most: float = math.inf) -> int:
        """Delete the events that arrived before a time, and that the model file holds."""
        stamp = self.stamp()
        kept = set(stamp.marks.get("set_aside", ())), stamp.marks.get("erased", {})
        return prune(self.store, stamp.position, before, most, *kept, self.publish)

    def _replayed(self, until: int | None, holds: bool | None) -> Replica | None:
        """None if the model file changed meanwhile."""
        store, signature, stamp, rec = self.store, self.signature(), self.stamp(), None
        snapshot = self.snapshot_stamp()
        if snapshot and not snapshot.bookmark and Binding.read(self.model) is None:
            store.require("another log", 0, 0)
        for each in stamp, snapshot:
            if each and each.bookmark:
                store.require(store.log, *each.bookmark)
        saved = self._snapshot_position(stamp.lineage)
        if stamp.position < saved <= (saved if until is None else until):
            try:
                rec = load_recommender(self.snapshot, self._threads)
            except HeedfulError as error:
                logger.warning(f"Starting from the model file, not the snapshot: {error}")
        rec = rec or load_recommender(self.model, self._threads)
        if signature is None or signature != self.signature():
            return None
        marks: dict[str, Any] = rec.marks
        bookmark = marks.get("logs", {}).get(store.log)
        is_new = self._is_new(stamp, store.head())
        store.arrive(stamp.lineage)
        arrived = 0 if bookmark else store.arrived(stamp.lineage)
        overlap = Overlap(rec, store, arrived, holds) if arrived else None
        rec.warm()
        failures = self._failures.setdefault(stamp.lineage, Counter())
        replica = Replica(rec, store, stamp.lineage, bookmark[0] if bookmark else 0, failures)
        if not (bookmark and "fit" in marks):
            replica.note_fit(signature[2] / 1e9)
        replica.join(overlap)
        replica.catch_up(until)
        replica.missed = 0
        if signature == self.signature():
            self._adopt(stamp.lineage) if is_new else store.bind(stamp.lineage)
        return replica

    def _is_new(self, stamp: Stamp, head: Head) -> bool:
        """Whether every replica should change to this file, since someone has put it here."""
        binding = Binding.read(self.model)
        placed = binding is not None and binding.lineage not in (None, stamp.lineage)
        unknown = head.lineage is None or self.store.arrived(stamp.lineage) is None
        return stamp.lineage != head.lineage and (placed or unknown or not head.shared)

    def _adopt(self, lineage: str) -> None:
        self.store.arrive(lineage)
        self.store.set(lineage=lineage)
        self.store.bind(lineage)

    def _remove_drafts(self) -> None:
        for path in self.model, self.snapshot:
            remove_drafts(path)
        shutil.rmtree(restoring_folder(self.model), ignore_errors=True)

    def _remove_snapshot(self) -> None:
        try:
            self.snapshot.unlink(missing_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot remove {self.snapshot}: {error.strerror}") from None

    def _snapshot_position(self, lineage: str) -> int:
        stamp = self.snapshot_stamp()
        return stamp.position if stamp and stamp.lineage == lineage else 0
