"""Metarank's JSON Lines events, as an items table and a choices table."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

from heedful.data.events.kinds import EventKinds, is_known, kind_name, repels
from heedful.data.tables.column import Source, counted, quoted
from heedful.data.tables.records import Records
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError

_EVENTS = ("item", "ranking", "interaction", "user")
_ROLES = ("user", "list", "item", "chosen", "position", "time")


def is_events(source: Source) -> TypeGuard[Records]:
    if not isinstance(source, Records) or not {"fields", "items"} & set(source.names):
        return False
    return source.records[0].get("event") in _EVENTS


def item_records(events: Records) -> Records:
    """One record for each item, with the last value that an event gave each field."""
    records: dict[str, dict[str, Any]] = {}
    rows: dict[str, int] = {}
    for row, event in _of_kind(events, "item"):
        item = _id(events, row, event, "item")
        fields = {k: v for k, v in _fields(events, row, event).items() if k not in ("item", "id")}
        records.setdefault(item, {"item": item}).update(fields)
        rows[item] = row
    return _derived(events, list(records.values()), list(rows.values()))


def showing_records(events: Records, signs: Mapping[str, int] | None = None) -> Records:
    """One record for each item shown. It is chosen if the last interaction with it attracts."""
    showings: dict[tuple[str, str], dict[str, Any]] = {}
    sent: dict[str, object] = {}
    records, rows, anonymous = [], [], set()
    for row, event in _of_kind(events, "ranking"):
        ranking = _id(events, row, event, "id")
        if event.get("user") in (None, "") and event.get("session") in (None, ""):
            anonymous.add(ranking)
            continue
        user = _id(events, row, event, "user" if event.get("user") not in (None, "") else "session")
        shown = event.get("items")
        if not isinstance(shown, list) or not all(isinstance(entry, dict) for entry in shown):
            raise events.error(row, 'a ranking needs "items", each with an "id"')
        if sent.get(ranking) == (user, shown):
            continue
        sent[ranking] = user, shown
        for position, entry in enumerate(shown):
            item = _id(events, row, entry, "id")
            cells = (user, ranking, item, False, position, event.get("timestamp"))
            record = _fields(events, row, entry) | dict(zip(_ROLES, cells, strict=True))
            showings[ranking, item] = record
            records.append(record)
            rows.append(row)
    kinds = EventKinds.of(signs)
    rankings, loose = {ranking for ranking, _ in showings}, 0
    for row, event in _of_kind(events, "interaction"):
        ranking = "" if event.get("ranking") is None else _id(events, row, event, "ranking")
        item = _id(events, row, event, "item")
        if ranking not in rankings:
            loose += ranking not in anonymous
        elif (ranking, item) not in showings:
            problem = f"item {quoted(item)} was chosen, but the ranking {quoted(ranking)} did not"
            raise events.error(row, f"{problem} show it; correct the event or remove it")
        elif sign := _sign(events, row, str(event.get("type") or "click"), kinds):
            showings[ranking, item]["chosen"] = sign > 0
    derived = _derived(events, records, rows)
    if loose:
        derived.notes += (f"{counted(loose, 'interaction')} with no ranking in the log left out",)
    if anonymous:
        derived.notes += (f"{counted(len(anonymous), 'ranking')} with no user left out",)
    return derived


def _sign(events: Records, row: int, word: str, kinds: EventKinds) -> int:
    """1 for an interaction that attracts, -1 for one that repels, and 0 for an impression."""
    name = kind_name(word)
    if stated := dict(kinds.signs).get(name):
        return stated
    if name == "impression":
        return 0
    if repels(name) or is_known(word):
        return -1 if repels(name) else 1
    problem = f"the type {quoted(word)} may or may not be a choice; say which with --sign "
    raise events.error(row, f"{problem}{name}=1 or --sign {name}=-1", "type", word)


def _of_kind(events: Records, kind: str) -> Iterator[tuple[int, Any]]:
    for row, event in enumerate(events.records):
        if event.get("event") == kind:
            yield row, event
        elif event.get("event") not in _EVENTS:
            problem = f"the event {quoted(event.get('event'))} is not item, user, ranking or "
            raise events.error(row, problem + "interaction; correct it or remove it")


def _id(events: Records, row: int, holder: dict[str, Any], key: str) -> str:
    try:
        return id_text(holder.get(key))
    except HeedfulError as error:
        raise events.error(row, f'"{key}": {error}') from None


def _fields(events: Records, row: int, holder: dict[str, Any]) -> dict[str, Any]:
    try:
        return {field["name"]: field["value"] for field in holder.get("fields") or ()}
    except TypeError, KeyError:
        raise events.error(row, 'each field needs a "name" and a "value"') from None


def _derived(events: Records, records: list[dict[str, Any]], rows: list[int]) -> Records:
    lines = [events.lines[row] for row in rows] if events.lines else None
    return Records(records, events.label, lines)
