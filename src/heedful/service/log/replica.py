"""A recommender, and how far it has followed the log."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heedful.data.events.batch import Batch
from heedful.data.events.records import ACTIONS, Record
from heedful.data.vocabulary import twin
from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Broken, Unavailable
from heedful.service.log.entries import Entry, erased_by, steps
from heedful.service.log.overlap import Overlap
from heedful.service.log.store import Store

logger = logging.getLogger("heedful")

Failures = Counter[tuple[int, ...]]
"""How often the events at these positions have failed together."""

_TRIES = 2
_MOST_ASIDE_SINGLY = 3


class Replica:
    """Replicas of one `lineage` that have reached one `position` give the same lists.

    Its record of the log is in the model's `marks`, so that every save holds it.
    """

    def __init__(
        self,
        rec: Recommender,
        store: Store,
        lineage: str,
        position: int,
        failures: Failures | None = None,
    ) -> None:
        self.rec, self.lineage, self.position = rec, lineage, position
        self._store, self._timed = store, bool(rec.summary()["times"])
        self._marks: dict[str, Any] = rec.marks
        self._marks.setdefault("logs", {})
        self.passed_over = 0
        self.is_whole = True
        """False within a step, and after one that failed."""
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
        return self._marks.get("set_aside", [])

    @property
    def bookmark(self) -> tuple[int, int]:
        """The last event's position, and when it arrived."""
        return self._marks["logs"][self._store.log]

    @property
    def fit(self) -> dict[str, Any]:
        """The fit's `time` in Unix seconds, its `position` in the log, and its `ratings`.

        Its `size` counts the follows too.
        """
        return self._marks["fit"]

    def note_fit(self, when: float) -> None:
        facts: dict[str, Any] = self.rec.summary()
        ratings = facts["ratings"] * facts["fitted"]
        sizes = {"ratings": ratings, "size": ratings + facts["follows"]}
        self._marks["fit"] = {"time": when, "position": self.position, **sizes}

    def count_ratings(self) -> int:
        facts: dict[str, Any] = self.rec.summary()
        return facts["ratings"]

    def digests_of(self, user: str) -> list[bytes]:
        """`701.0` is the person `701`, unless the model holds them as two."""
        other = twin(user)
        one = other is not None and not {user, other}.issubset(self.rec.plain.people())
        return [self._store.digest(name) for name in (user, other or "")[: 1 + one]]

    def join(self, overlap: Overlap | None, aside: Sequence[int] = ()) -> None:
        """Give a model its place in the log. One from tables takes the events that they lack."""
        if overlap is not None:
            for step in steps(self._store.entries(0, overlap.until)):
                present = (entry for entry in step if entry.event and entry.position not in aside)
                lacking = [entry for entry in present if not overlap.holds(entry)]
                self._change(lacking, lifting=False)
                self.fit["position"] -= len(lacking)
            overlap.finish()
            self.fit["position"] += overlap.until
            self._marks["set_aside"] = [*aside, *self.set_aside]
            self.position = overlap.until
        received = self._store.received(self.position)
        self._marks["logs"].setdefault(self._store.log, [self.position, received])
        self._marks.pop("updated", None)

    def catch_up(self, until: int | None = None) -> None:
        """Up to the head of the log, or to the last step that ends by `until`."""
        until = self._store.head().position if until is None else until
        while self.position < until:
            if not (page := self._store.page(self.position)):
                raise Unavailable(f"the database lacks event {self.position + 1:,}")
            for step in steps(page):
                if step[-1].position > until:
                    return
                self.apply(step)

    def apply(self, step: Sequence[Entry], checked: Batch | None = None) -> None:
        """`checked` is this step's batch but for its times. After `Broken`, drop this replica."""
        started, last = time.perf_counter(), step[-1]
        present = [entry for entry in step if entry.event is not None]
        if len(present) < len(step):
            self.missed = last.position
        self.is_whole = False
        self._change(present, checked)
        self.position, self.is_whole = last.position, True
        self._marks["logs"][self._store.log] = [last.position, last.received]
        self._marks.pop("updated", None)
        self.replay_seconds += time.perf_counter() - started

    def _change(
        self, entries: list[Entry], checked: Batch | None = None, lifting: bool = True
    ) -> None:
        """Together, else one by one, else not at all: every replica comes to the same choice."""
        if entries and (digests := erased_by(entries[0].event)):
            return self._forget(digests, entries[0])
        if not self._keep_failing(entries):
            return self._attempt(entries, lifting, checked)
        aside: list[int] = []
        for entry in entries:
            # Each culprit costs reloads, so after a few the rest of the step goes with them.
            if len(aside) >= _MOST_ASIDE_SINGLY or self._keep_failing([entry]):
                aside.append(entry.position)
            else:
                self._attempt([entry], lifting)
        if aside:
            self._marks["set_aside"] = self.set_aside + aside

    def _keep_failing(self, entries: list[Entry]) -> bool:
        return bool(self._failures) and self._failures[_positions(entries)] >= _TRIES

    def _attempt(self, entries: list[Entry], lifting: bool, checked: Batch | None = None) -> None:
        if not entries:
            return
        try:
            events = self._dated(entries, lifting)
            if checked is None:
                self._learn(events)
            else:
                times = np.array([e["time"] for e in events if e["type"] in ACTIONS], np.int64)
                dated = tuple(replace(actions, times=times) for actions in checked.actions)
                self.rec.apply(replace(checked, actions=dated))
        except MemoryError, OSError:  # The machine is at fault, and other replicas may be well.
            raise
        except Exception as error:
            positions = _positions(entries)
            self._failures[positions] += 1
            problem = f"an internal error in the events at {positions[0]} to {positions[-1]}"
            if self._failures[positions] == 1:
                logger.error(f"The model is not used further after {problem}", exc_info=error)
            raise Broken(f"{problem}; try again") from error

    def _forget(self, digests: list[str], entry: Entry) -> None:
        for person in self.rec.plain.people():
            if self._store.digest(person).hex() in digests:
                self.rec.forget(person)
                self.last_found = entry.position
        self._marks.setdefault("erased", {}).update(dict.fromkeys(digests, entry.received))

    def _dated(self, entries: list[Entry], lifting: bool) -> list[Record]:
        """The events, with a time on each action."""
        events: list[Record] = []
        undated: list[int] = []
        for entry in entries:
            event = entry.event or {}
            if event["type"] in ACTIONS:
                undated += [len(events)] * ("time" not in event)
                event = event | {"time": entry.time}
            events.append(event)
        if undated and lifting and self._timed:
            # An action that is sent as new outranks a fitted one whose clock ran ahead.
            users, items = ([events[at][name] for at in undated] for name in ("user", "item"))
            for at, last in zip(undated, self.rec.plain.rated_at(users, items), strict=True):
                events[at]["time"] = max(events[at]["time"], last)
        return events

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
