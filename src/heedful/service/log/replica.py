"""A recommender, and how far it has followed the log."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Sequence

from heedful.compute.rows import places_of
from heedful.data.events.history import NEVER
from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Broken
from heedful.service.http.events import Record
from heedful.service.log.entries import ERASURE, Entry, steps
from heedful.service.log.store import Store

logger = logging.getLogger("heedful")

Failures = Counter[tuple[int, ...]]
"""How often the events at these positions have failed together."""

_TRIES = 2
_MOST_ASIDE_SINGLY = 3


class Replica:
    """Replicas of one `lineage` that have reached one `position` give the same lists.

    A model that was fitted from tables has no bookmark, and the tables may hold some of the events
    up to `overlap`. Times tell which.
    """

    def __init__(
        self,
        rec: Recommender,
        store: Store,
        lineage: str,
        position: int,
        overlap: int,
        failures: Failures | None = None,
    ) -> None:
        self.rec, self.lineage, self.position = rec, lineage, position
        self._store, self._overlap = store, overlap
        self._fitted = rec.dataset() if overlap else None
        self.passed_over = 0
        self.replay_seconds = 0.0
        """What a restart would spend on the events since the last save."""
        self.missed = 0
        """The last event that was erased before this replica could apply it."""
        self.last_found = 0
        """The last erasure that found its person here."""
        self._failures: Failures = Counter() if failures is None else failures

    @property
    def set_aside(self) -> list[int]:
        """The positions of the events that were left out because they kept failing."""
        return self.rec.marks.get("set_aside", [])

    def catch_up(self) -> None:
        for step in steps(self._store.entries(self.position, self._store.head().position)):
            self.apply(step)

    def apply(self, step: Sequence[Entry]) -> None:
        """After `Broken`, this replica must not be used again."""
        started, last = time.perf_counter(), step[-1]
        if last.event is not None and last.event["type"] == ERASURE:
            self._forget(bytes.fromhex(last.event["person"]), last.position)
        else:
            if any(entry.event is None for entry in step):
                self.missed = last.position
            self._take([entry for entry in step if entry.event is not None])
        self.position = last.position
        bookmark = {self._store.log: [last.position, last.received]}
        self.rec.marks["logs"] = self.rec.marks.get("logs", {}) | bookmark
        self.replay_seconds += time.perf_counter() - started

    def _take(self, entries: list[Entry]) -> None:
        """Together, else one by one, else not at all: every replica comes to the same choice."""
        if not self._keep_failing(entries):
            self._attempt(entries)
            return
        aside: list[int] = []
        for entry in entries:
            # Each culprit costs reloads, so after a few the rest of the step goes with them.
            if len(aside) >= _MOST_ASIDE_SINGLY or self._keep_failing([entry]):
                aside.append(entry.position)
            else:
                self._attempt([entry])
        if aside:
            self.rec.marks["set_aside"] = self.set_aside + aside

    def _keep_failing(self, entries: list[Entry]) -> bool:
        return bool(self._failures) and self._failures[_positions(entries)] >= _TRIES

    def _attempt(self, entries: list[Entry]) -> None:
        if not entries:
            return
        try:
            self._learn(self._due(entries))
        except (MemoryError, OSError):  # The machine is at fault, and other replicas may be well.
            raise
        except Exception as error:
            positions = _positions(entries)
            self._failures[positions] += 1
            problem = f"an internal error in the events at {positions[0]} to {positions[-1]}"
            if self._failures[positions] == 1:
                logger.error(f"The model is not used further after {problem}", exc_info=error)
            raise Broken(f"{problem}; try again") from error

    def _forget(self, digest: bytes, position: int) -> None:
        for person in self.rec.plain.people():
            if self._store.digest(person) == digest:
                self.rec.forget(person)
                self.last_found = position

    def _due(self, entries: list[Entry]) -> list[Record]:
        """The events that the model lacks, with a time on each rating."""
        rated = [
            entry.event for entry in entries if entry.event and entry.event["type"] == "rating"
        ]
        users, items = ([event[name] for event in rated] for name in ("user", "item"))
        latest = iter(self.rec.plain.rated_at(users, items) if rated else ())
        due = []
        for entry in entries:
            event, held = entry.event or {}, NEVER
            if event["type"] == "rating":
                held, last = self._fitted_time(event), next(latest)
                # A rating that is sent as new outranks a fitted one whose clock ran ahead.
                event = event | {"time": entry.time if "time" in event else max(entry.time, last)}
            elif event["type"] == "choice":
                held = self.rec.plain.fitted_until(event["user"])
            if entry.position > self._overlap or entry.time > held:
                due.append(event)
        return due

    def _fitted_time(self, event: Record) -> int:
        data = self._fitted
        if data is None or data.times is None:
            return NEVER
        pair = data.users.rows([event["user"]]), data.items.rows([event["item"]])
        place = places_of(data.ratings.indptr, data.ratings.indptr[1:], data.ratings.indices, *pair)
        return int(data.times[place[0]]) if place[0] >= 0 else NEVER

    def _learn(self, events: list[Record]) -> None:
        """An event fails only under another model than the one that checked it."""
        if len(events) > 1 and events[0]["type"] != "choice":
            try:
                checked = self.rec.check_events(events)
            except HeedfulError:
                pass
            else:
                self.rec.apply(checked)
                return
        for event in events:
            try:
                self.rec.apply(self.rec.check_events([event]))
            except HeedfulError as error:
                self.passed_over += 1
                if self.passed_over.bit_count() == 1:
                    problem = ascii(str(error))[1:-1]
                    logger.warning(
                        f"Stored events that do not fit this model: {self.passed_over:,}, the last "
                        f"a {event['type']} ({problem}). They stay in the database."
                    )


def _positions(entries: list[Entry]) -> tuple[int, ...]:
    return tuple(entry.position for entry in entries)
