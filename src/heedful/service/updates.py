"""Stored events as a recommender's updates, and the check that they can be applied."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from heedful.data.tables.schemas import plain
from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Refused
from heedful.service.http.events import Record
from heedful.service.http.fields import shown_id
from heedful.state.changes import Changes

_LABEL = re.compile(r"^(ratings|follows|items|shown)(, \w+ \d+)?: ")


def changes_of(rec: Recommender, events: Sequence[Record], **options: Any) -> Changes:
    """Any events but choices, as one checked update."""
    tables: dict[str, list[Record]] = {}
    value = "rating" if rec.feedback.kind == "stars" else "count"
    for event in events:
        kind = event["type"]
        if kind == "item":
            row = item_row(event)
            if "kinds" in event:
                options.setdefault("attributes", {}).update(event["kinds"])
        elif kind == "rating":
            row = {name: event[name] for name in ("user", "item", "time") if name in event}
            row[value] = event.get("rating", None if value == "rating" else 1)
        else:
            row = {"user": event["user"], "target": event["target"]}
        tables.setdefault(f"{kind}s", []).append(row)
    if "items" in tables:
        options["columns"] = {"items.item": "item"}
    return rec.check_update(**tables, **options)


def item_row(event: Record) -> Record:
    titled = {"title": event["title"]} if "title" in event else {}
    return {**event["attributes"], **titled, "item": event["item"]}


def check_batch(rec: Recommender, events: Sequence[Record]) -> list[str]:
    """Refuse a batch unless all of it can be applied. Returns notes on what will be passed over.

    Each item event gains `kinds`, so that its attributes are read the same way in every replay.
    """
    places: dict[str, list[int]] = {"rating": [], "follow": [], "item": []}
    introduced: set[str] = set()
    for place, event in enumerate(events):
        kind = event["type"]
        if kind == "choice":
            _check_choice(rec, event, introduced, f"events[{place}]")
            continue
        if "item" in event:
            introduced.add(event["item"])
        elif event["user"] == event["target"]:
            raise Refused(f"events[{place}].target", "people cannot follow themselves")
        if "item" in event.get("attributes", ()):
            raise Refused(f"events[{place}].attributes", 'an attribute cannot be called "item"')
        places[kind.removeprefix("un")].append(place)
    for kind, field in ("rating", ".rating"), ("follow", ""):
        _locating(lambda part: changes_of(rec, part), events, places[kind], field)
    described = _locating(
        lambda part: _type_items(rec, part), events, places["item"], ".attributes"
    )
    return list(described.notes()) if described else []


def _locating(
    check: Callable[[list[Record]], Changes],
    events: Sequence[Record],
    places: list[int],
    field: str,
) -> Changes | None:
    """Check some events together, which is quick, and one by one only to find a fault."""
    if not places:
        return None
    try:
        return check([events[place] for place in places])
    except HeedfulError:
        for place in places:
            with _blaming(f"events[{place}]{field}"):
                check([events[place]])
        with _blaming("events"):
            raise


def _type_items(rec: Recommender, events: list[Record]) -> Changes:
    for event in events:
        event.pop("kinds", None)
    guessed = changes_of(rec, events)
    assert guessed.items is not None
    kinds = {plain(name): each.kind for name, each in guessed.items.attributes.items()}
    known = {plain(name) for name in rec.plain.attribute_names()}
    for event in events:
        for name, value in event["attributes"].items():
            # In a table, a column of 0 and 1 is a boolean. In JSON, those are numbers.
            number = type(value) in (int, float) and plain(name) not in known
            if number and kinds.get(plain(name)) == "boolean":
                kinds[plain(name)] = "number"
    for event in events:
        event["kinds"] = {n: kinds[n] for n in map(plain, event["attributes"]) if n in kinds}
    changes_of(rec, events)
    return guessed


def _check_choice(rec: Recommender, event: Record, introduced: set[str], place: str) -> None:
    shown = event["shown"]
    ids = list(map(shown_id, shown))
    if len(listed := set(ids)) < len(ids):
        twice = next(item for item in ids if ids.count(item) > 1)
        raise Refused(f"{place}.shown", f'item "{twice}" is listed twice')
    for item in event["chosen"]:
        if item not in listed:
            raise Refused(f"{place}.chosen", f'item "{item}" is not among the items shown')
    coming = {item for item in introduced & listed if not rec.plain.has_item(item)}
    with _blaming(f"{place}.shown"):
        rec.check_choice(event["user"], [e for e in shown if shown_id(e) not in coming], None)
        for entry in shown:
            # An item that this batch adds has no row yet, so its values are tried on another's.
            if isinstance(entry, dict) and entry["item"] in coming:
                stand_in = rec.plain.sample(1)[0]
                try:
                    rec.check_choice(event["user"], [entry | {"item": stand_in}], None)
                except HeedfulError as error:
                    named = str(error).replace(f'"{stand_in}"', f'"{entry["item"]}"', 1)
                    raise HeedfulError(named) from None


@contextmanager
def _blaming(field: str) -> Iterator[None]:
    try:
        yield
    except HeedfulError as error:
        raise Refused(field, _LABEL.sub("", str(error))) from None
