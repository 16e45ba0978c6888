"""Events as the service stores them, turned into a `Batch`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heedful.data.catalogue import Catalogue, Items
from heedful.data.events.actions import Actions
from heedful.data.events.batch import Batch, Flags
from heedful.data.events.fold import with_kinds
from heedful.data.events.follows import Follows
from heedful.data.events.shown import shown_of
from heedful.data.feedback import Feedback
from heedful.data.tables.schemas import plain
from heedful.data.vocabulary import Ids
from heedful.errors import HeedfulError, concerning
lazy from heedful.data.io.items import read_items

Record = dict[str, Any]
"""An event as JSON, with canonical ids, and any `time` in microseconds."""

ACTIONS = ("rating", "action", "dislike", "retract")
"""The types of event in which a person does something to an item."""


def batch_of(events: Sequence[Record], feedback: Feedback, catalogue: Catalogue) -> Batch:
    """Of two events that undo each other, the later stands. An error's `row` is its event's."""
    actions, items, choices = [], [], []
    followed: dict[tuple[str, str], bool] = {}
    blocked: dict[tuple[str, str], bool] = {}
    hidden: dict[str, bool] = {}
    removed: list[str] = []
    for row, event in enumerate(events):
        match kind := event["type"]:
            case "item":
                items.append(row)
            case "choice":
                with concerning("shown", row=row):
                    given = map(event.get, ("user", "shown", "chosen", "list", "near"))
                    choices.append(shown_of(*given))
            case "follow" | "unfollow" | "block" | "unblock":
                if event["user"] == event["target"]:
                    problem = f"people cannot {kind.removeprefix('un')} themselves"
                    raise HeedfulError(problem, field="target", row=row, value=event["target"])
                pairs = followed if kind.endswith("follow") else blocked
                pairs[event["user"], event["target"]] = not kind.startswith("un")
            case "hide" | "show":
                hidden[event["item"]] = kind == "hide"
            case "remove":
                removed.append(event["item"])
            case _:
                actions.append(row)
    described = _items(events, items, catalogue) if items else None
    return Batch(
        described,
        (_actions(events, actions, feedback),) if actions else (),
        _follows([pair for pair, follows in followed.items() if follows]),
        _follows([pair for pair, follows in followed.items() if not follows]),
        tuple(choices),
        Flags(hidden, blocked, tuple(removed)),
        () if described is None else tuple(left_out_notes(described)),
    )


def item_row(event: Record) -> Record:
    titled = {"title": event["title"]} if "title" in event else {}
    return {**event["attributes"], **titled, "item": event["item"]}


def type_attributes(events: Sequence[Record], catalogue: Catalogue) -> list[str]:
    """Give each item event `kinds`, so that every replay reads its attributes the same way.

    Returns notes on the attributes that will be passed over.
    """
    rows = [row for row, event in enumerate(events) if event["type"] == "item"]
    if not rows:
        return []
    for row in rows:
        events[row].pop("kinds", None)
    guessed = _items(events, rows, catalogue)
    kinds = {plain(name): kind for name, kind in guessed.kinds.items()}
    for row in rows:
        for name, value in events[row]["attributes"].items():
            # In a table, a column of 0 and 1 is a boolean. In JSON, those are numbers.
            number = type(value) in (int, float) and not catalogue.find(name)
            if number and kinds.get(plain(name)) == "boolean":
                kinds[plain(name)] = "number"
    for row in rows:
        names = map(plain, events[row]["attributes"])
        events[row]["kinds"] = {name: kinds[name] for name in names if name in kinds}
    return left_out_notes(guessed)


def left_out_notes(table: Any) -> list[str]:
    """What a table's reader passed over."""
    left_out = getattr(table, "left_out", {})
    notes = [*table.notes, *(f"{name} left out ({why})" for name, why in left_out.items())]
    return [f"{table.label}: {note}" for note in notes]


def ids_of(texts: Sequence[str]) -> Ids:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return Ids(list(codes), np.array([codes[text] for text in texts], np.int32))


def actions_of(events: Sequence[Record], feedback: Feedback) -> Actions:
    """Any of `ACTIONS`. Their times count only if all of them have one."""
    words = [event.get("event") or event["type"] for event in events]
    kinds = None
    if any(word != "rating" for word in words):
        feedback, kinds = with_kinds(feedback, words)
    given = [event.get("rating", event.get("value")) for event in events]
    try:
        values = feedback.stored(given)
    except HeedfulError as error:
        error.field = "value" if "value" in events[error.row or 0] else "rating"
        raise
    dated = all("time" in event for event in events)
    return Actions(
        ids_of([event["user"] for event in events]),
        ids_of([event["item"] for event in events]),
        values,
        np.array([event["time"] for event in events], np.int64) if dated else None,
        feedback,
        kinds=kinds,
    )


def _actions(events: Sequence[Record], rows: list[int], feedback: Feedback) -> Actions:
    try:
        return actions_of([events[row] for row in rows], feedback)
    except HeedfulError as error:
        error.row = None if error.row is None else rows[error.row]
        raise


def _follows(pairs: list[tuple[str, str]]) -> Follows | None:
    if not pairs:
        return None
    both = ids_of([user for pair in pairs for user in pair])
    users, targets = (Ids(both.texts, both.codes[side::2].copy()) for side in (0, 1))
    return Follows(users, targets, len(pairs), 0, 0)


def _items(events: Sequence[Record], rows: list[int], catalogue: Catalogue) -> Items:
    """Attributes go by the same rules as a table's cells, so that "$12" is 12 in both."""
    kinds: dict[str, str] = {}
    for row in rows:
        if "item" in events[row]["attributes"]:
            raise HeedfulError('an attribute cannot be called "item"', field="attributes", row=row)
        kinds |= events[row].get("kinds", {})
    typed = any("kinds" in events[row] for row in rows)
    records = [item_row(events[row]) for row in rows]
    try:
        items = read_items(
            records, catalogue, kinds if typed else None, columns={"items.item": "item"}
        )
        catalogue.check(items)
    except HeedfulError as error:
        alone = rows[0] if len(rows) == 1 else None
        error.field, error.row = "attributes", alone if error.row is None else rows[error.row]
        raise
    return items
