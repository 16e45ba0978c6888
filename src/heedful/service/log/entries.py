"""Events in their place in the log, and the steps in which every replica applies them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from heedful.data.events.records import Record
from heedful.service.faults import Refused

ERASURE = "erasure"
SPELLINGS = "person", "twin"
"""Where an erasure has the digests of an id, and of its other spelling."""
_STEP_EVENTS = 250
_STEP_CHOICES = 25
_STEP_COMPARISONS = 5000
_FAMILIES = {
    **dict.fromkeys(("action", "dislike", "follow", "unfollow"), "rating"),
    "unblock": "block",
    "show": "hide",
}
_NEVER_AFTER = {"follow": "unfollow", "unblock": "block"}
"""Within one step, these would not act as they do one after the other."""
_ADDED = {"kinds": None, "arm": None}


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


def _same(event: Record, other: Record) -> bool:
    """Whether two events were sent alike. The service may have added `kinds` and `arm`."""
    return event | _ADDED == other | _ADDED


def has_items(batch: Sequence[Record]) -> bool:
    return any(event["type"] == "item" for event in batch)


def new_events(
    batch: Sequence[Record], digests: dict[str, bytes], held: dict[bytes, Record | None]
) -> dict[bytes, Record]:
    """Those that are not `held`, by their ids' digests. An id that is used again is refused."""
    new: dict[bytes, Record] = {}
    for place, event in enumerate(batch):
        digest = digests[event["id"]]
        if digest not in held and digest not in new:
            new[digest] = event
        elif (earlier := new.get(digest) or held[digest]) and not _same(earlier, event):
            problem = f'"{event["id"]}" is the id of a different event; give each its own'
            raise Refused(f"events[{place}].id", problem, 409)
    return new


def entries_for(events: Sequence[Record], position: int, received: int) -> list[Entry]:
    """Events numbered on from `position`, with times that rise from `received`."""
    entries: list[Entry] = []
    for step in _cut(events):
        end = position + len(entries) + len(step)
        for event in step:
            entries.append(Entry(position + len(entries) + 1, end, received + len(entries), event))
    return entries


def erased_by(event: Record | None) -> list[str]:
    """The digests, if this is an erasure."""
    return [event[name] for name in SPELLINGS if name in event] if event else []


def steps(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    return (list(step) for _, step in groupby(entries, lambda entry: entry.step))


def _cut(events: Sequence[Record]) -> Iterator[list[Record]]:
    """Runs that one update applies in the right order, and soon enough to let reads through.

    A model's factors depend on which events are applied together, so the cuts are stored.
    """
    step: list[Record] = []
    kinds: set[str] = set()
    filled = 0
    for event in events:
        kind, size = event["type"], _size(event)
        if step and (
            _FAMILIES.get(kind, kind) != _FAMILIES.get(step[0]["type"], step[0]["type"])
            or filled + size > _STEP_EVENTS
            or _NEVER_AFTER.get(kind) in kinds
        ):
            yield step
            step, kinds, filled = [], set(), 0
        step.append(event)
        kinds.add(kind)
        filled += size
    if step:
        yield step


def _size(event: Record) -> int:
    """The work of an event, in ratings. Only a choice with a pick teaches a profile."""
    if event["type"] == "item":
        return 1 + len(event["attributes"]) // 8 + len(encoded(event)) // 500
    if event["type"] != "choice":
        return 10 if event["type"] == "remove" else 1
    picks = len(event["chosen"] or ())
    work = len(event["shown"]) * max(picks, 1) * _STEP_EVENTS // _STEP_COMPARISONS
    return max(work, _STEP_EVENTS // _STEP_CHOICES if picks else 1)
