"""Events in their place in the log, and the steps in which every replica applies them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from heedful.service.http.events import Record

ERASURE = "erasure"
_STEP_EVENTS = 250
_STEP_CHOICES = 25


class Entry(NamedTuple):
    """`step` is the position at which its step ends. `event` is None once it has been erased."""

    position: int
    step: int
    received: int
    event: Record | None

    @property
    def time(self) -> int:
        """When it happened, in microseconds: as the caller says, but never after it arrived."""
        return min((self.event or {}).get("time", self.received), self.received)


def encoded(event: Record) -> str:
    """ASCII, so that every database stores it unchanged, with a byte for each character."""
    return json.dumps(event, separators=(",", ":"))


def decoded(body: str) -> Record | None:
    return None if body.isspace() else json.loads(body)


def same(event: Record, other: Record) -> bool:
    """Whether two events were sent alike. `kinds` is the service's own addition."""
    return event | {"kinds": None} == other | {"kinds": None}


def entries_for(events: Sequence[Record], position: int, received: int) -> list[Entry]:
    """Events numbered on from `position`, with times that rise from `received`."""
    entries: list[Entry] = []
    for step in _cut(events):
        end = position + len(entries) + len(step)
        for event in step:
            entries.append(Entry(position + len(entries) + 1, end, received + len(entries), event))
    return entries


def steps(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    return (list(step) for _, step in groupby(entries, lambda entry: entry.step))


def _cut(events: Sequence[Record]) -> Iterator[list[Record]]:
    """Runs that one update applies in the right order, and soon enough to let reads through.

    A model's factors depend on which events are applied together, so the cuts are stored.
    """
    step: list[Record] = []
    unfollowed = False
    for event in events:
        kind = event["type"]
        if step and (
            _family(kind) != _family(step[0]["type"])
            or len(step) == (_STEP_CHOICES if kind == "choice" else _STEP_EVENTS)
            or (kind == "follow" and unfollowed)
        ):
            yield step
            step, unfollowed = [], False
        step.append(event)
        unfollowed |= kind == "unfollow"
    if step:
        yield step


def _family(kind: str) -> str:
    return "rating" if kind in ("follow", "unfollow") else kind
