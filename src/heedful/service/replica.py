"""A recommender, and how far it has followed the log."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence

from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.recommender.times import NEVER
from heedful.service.entries import ERASURE, Entry, steps
from heedful.service.events import Record
from heedful.service.store import Store
from heedful.service.updates import changes_of

logger = logging.getLogger("heedful")


class Replica:
    """Replicas of one `lineage` that have reached one `position` give the same lists.

    A model that was fitted from tables has no bookmark, and the tables may hold some of the events
    up to `overlap`. Times tell which.
    """

    def __init__(
        self, rec: Recommender, store: Store, lineage: str, position: int, overlap: int
    ) -> None:
        self.rec, self.lineage, self.position = rec, lineage, position
        self._store, self._overlap = store, overlap
        self.passed_over = 0
        self.replay_seconds = 0.0
        """What a restart would spend on the events since the last save."""
        self.missed = 0
        """The last event that was erased before this replica could apply it."""
        self.last_found = 0
        """The last erasure that found its person here."""
        self._erased: set[str] = set()

    def catch_up(self) -> None:
        for step in steps(self._store.entries(self.position, self._store.head().position)):
            self.apply(step)

    def apply(self, step: Sequence[Entry]) -> None:
        started, last = time.perf_counter(), step[-1]
        if last.event is not None and last.event["type"] == ERASURE:
            self._forget(bytes.fromhex(last.event["person"]), last.position)
        else:
            if any(entry.event is None for entry in step):
                self.missed = last.position
            self._learn(self._due([entry for entry in step if entry.event is not None]))
        self.position = last.position
        bookmark = {self._store.log: [last.position, last.received]}
        self.rec.marks["logs"] = self.rec.marks.get("logs", {}) | bookmark
        self.replay_seconds += time.perf_counter() - started

    def _forget(self, digest: bytes, position: int) -> None:
        for person in self.rec.plain.people():
            if self._store.digest(person) == digest:
                self.rec.forget(person)
                self.last_found = position
                if position <= self._overlap:
                    self._erased.add(person)

    def _due(self, entries: list[Entry]) -> list[Record]:
        """The events that the model lacks, with a time on each rating."""
        rated = [
            entry.event for entry in entries if entry.event and entry.event["type"] == "rating"
        ]
        users, items = ([event[name] for event in rated] for name in ("user", "item"))
        fitted = iter(self.rec.plain.fitted_times(users, items) if rated else ())
        due = []
        for entry in entries:
            event, held = entry.event or {}, NEVER
            if event["type"] == "rating":
                held = next(fitted)
                # A rating that is sent as new outranks a fitted one whose clock ran ahead.
                event = event | {"time": entry.time if "time" in event else max(entry.time, held)}
            elif event["type"] == "choice" and event["user"] not in self._erased:
                held = self.rec.marks.get("last_choice", NEVER)
            if entry.position > self._overlap or entry.time > held:
                due.append(event)
        return due

    def _learn(self, events: list[Record]) -> None:
        """An event fails only under another model than the one that checked it."""
        if len(events) > 1 and events[0]["type"] != "choice":
            try:
                checked = changes_of(self.rec, events)
            except HeedfulError:
                pass
            else:
                self.rec.apply(checked)
                return
        for event in events:
            try:
                if event["type"] == "choice":
                    self.rec.observe(event["user"], event["shown"], event["chosen"])
                else:
                    self.rec.apply(changes_of(self.rec, [event]))
            except HeedfulError as error:
                self.passed_over += 1
                if self.passed_over.bit_count() == 1:
                    problem = ascii(str(error))[1:-1]
                    logger.warning(
                        f"Stored events that do not fit this model: {self.passed_over:,}, the last "
                        f"a {event['type']} ({problem}). They stay in the database."
                    )
