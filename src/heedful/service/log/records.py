"""A command's tables as events for the log: the inverse of `batch_of`."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from heedful.data.catalogue import Items
from heedful.data.events.actions import Actions
from heedful.data.events.batch import Batch
from heedful.data.events.kinds import kind_name
from heedful.data.events.records import ACTIONS, Record
from heedful.data.feedback import Feedback
from heedful.data.tables.schemas import plain
from heedful.errors import HeedfulError
from heedful.service.log.store import Store


def records_of(batch: Batch) -> list[Record]:
    """In the order in which a batch is applied."""
    events = [] if batch.items is None else list(_items(batch.items))
    for actions in batch.actions:
        events += _actions(actions)
    for kind, pairs in ("follow", batch.follows), ("unfollow", batch.unfollows):
        both = zip(pairs.users.tolist(), pairs.targets.tolist(), strict=True) if pairs else ()
        events += ({"type": kind, "user": user, "target": target} for user, target in both)
    for shown in batch.choices:
        listed = [{**v, "item": i} if (v := shown.values.get(i)) else i for i in shown.items]
        event = {"type": "choice", "user": shown.user, "shown": listed, "chosen": [*shown.chosen]}
        events.append(event | {k: v for k in ("list", "near", "time") if (v := getattr(shown, k))})
    flags = batch.flags
    events += ({"type": "hide" if on else "show", "item": i} for i, on in flags.hidden.items())
    for (user, target), on in flags.blocked.items():
        events.append({"type": "block" if on else "unblock", "user": user, "target": target})
    return events + [{"type": "remove", "item": item} for item in flags.removed]


def not_stored(
    events: list[Record], store: Store, feedback: Feedback, holds: bool | None
) -> list[Record]:
    """Less the timed rows that are stored events again, as an export's are."""
    keys = [_key(event, event.get("time"), feedback) for event in events]
    if not (wanted := set(filter(None, keys))):
        return events
    head, stored = store.head(), Counter[object]()
    for entry in store.entries(0, head.position):
        if entry.event and (key := _key(entry.event, entry.time, feedback)) in wanted:
            stored[key] += 1
    kept = []
    for event, key in zip(events, keys, strict=True):
        if key and stored[key]:
            stored[key] -= 1
        elif not (key and event["time"] <= head.pruned_at) or holds is False:
            kept.append(event)
        elif holds is None:
            raise HeedfulError(
                "some rows are as old as events that have been pruned, and may be the same ones. "
                "Give --holds-events to pass over those rows, or --lacks-events to add them",
                field="holds_events",
            )
    return kept


def _key(event: Record, time: int | None, feedback: Feedback) -> tuple[object, ...] | None:
    if time is not None and event["type"] == "choice":
        shown = (each["item"] if isinstance(each, dict) else each for each in event["shown"])
        return time, event["user"], tuple(shown), frozenset(event["chosen"])
    if time is not None and event["type"] in ACTIONS:
        value = event.get("rating", event.get("value", 1 if feedback.adds else None))
        word = kind_name(event["event"]) if "event" in event else event["type"]
        return time, event["user"], event["item"], word, value and float(np.float32(value))
    return None


def _actions(actions: Actions) -> Iterator[Record]:
    if actions.steps is not None:
        actions = actions.take(np.argsort(actions.steps, kind="stable"))
    names, count = actions.feedback.events.names, len(actions)
    kinds = [0] * count if actions.kinds is None else actions.kinds.tolist()
    times = [None] * count if actions.times is None else actions.times.tolist()
    values = actions.feedback.shown(actions.values).tolist()
    rows = zip(actions.users.tolist(), actions.items.tolist(), kinds, values, times, strict=True)
    for user, item, kind, value, time in rows:
        event: Record = {"type": names[kind], "user": user, "item": item}
        if names[kind] == "action" or names[kind] not in ACTIONS:
            event |= {"type": "action", "event": names[kind]}
        if event["type"] in ("rating", "action") and not math.isnan(value):
            event["value" if kind else "rating"] = value
        yield event if time is None else event | {"time": time}


def _items(items: Items) -> Iterator[Record]:
    columns, kinds = items.columns, items.kinds
    typed = {plain(name): kind for name, kind in kinds.items()}

    def cell(name: str, row: int) -> object:
        if name in items.vectors:
            return items.vectors[name][row].tolist() if items.vectors[name][row].any() else None
        if name not in items.texts:
            return columns[name].value(row)
        text = items.texts[name][row] or None
        return text and (text.split("|") if name in items.separators else text)

    for row, item in enumerate(items.ids.tolist()):
        given = {name: cell(name, row) for name in kinds if items.given[name][row]}
        event = {"type": "item", "item": item, "attributes": given}
        event["kinds"] = {plain(name): typed[plain(name)] for name in given}
        title = items.titles and items.titles[row]
        yield event if title is None else event | {"title": title}
