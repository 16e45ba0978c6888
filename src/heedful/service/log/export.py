"""The stored events as the tables that `hf.read` takes."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from heedful.data.events.records import ACTIONS, Record, item_row
from heedful.data.feedback import Feedback
from heedful.data.io.writing import Blocks, write_blocks
from heedful.data.tables.cells import cell_text
from heedful.service.log.entries import Entry
from heedful.service.log.store import Store

_BLOCK_EVENTS = 100_000
_TIME = pl.Datetime("us")


def export(
    store: Store, feedback: Feedback, folder: Path, format: str, overwrite: bool
) -> list[Path]:
    """Write each table that has rows. All but ratings and choices hold the final state."""
    until = store.head().position
    acted: set[tuple[str, bool]] = set()
    states: dict[tuple[str, ...], str] = {}
    items: dict[str, Record] = {}
    removed: dict[str, int] = {}
    shown_attributes: dict[str, None] = {}
    for entry in store.entries(0, until):
        event = entry.event or {}
        match kind := event.get("type"):
            case "rating" | "action" | "dislike" | "retract" | "choice":
                acted.add((kind, "rating" in event or "value" in event))
                for record in filter(lambda shown: isinstance(shown, dict), event.get("shown", ())):
                    shown_attributes |= dict.fromkeys(record)
            case "follow" | "unfollow" | "block" | "unblock":
                pair = event["user"], event["target"]
                for ended in (pair, pair[::-1]) * (kind == "block"):
                    states["follow", *ended] = "unfollows"
                states[kind.removeprefix("un"), *pair] = f"{kind}s"
            case "hide" | "show" | "remove":
                states["hide", event["item"]] = kind
                if kind == "remove":
                    removed[event["item"]] = entry.position
                    items.pop(event["item"], None)
            case "item":
                items.setdefault(event["item"], {}).update(item_row(event))
        if kind in ("item", *ACTIONS[:3]) and states.get(("hide", event["item"])) == "remove":
            del states["hide", event["item"]]

    def blocks_of(*kinds: str) -> Iterator[list[Entry]]:
        wanted = (e for e in store.entries(0, until) if e.event and e.event["type"] in kinds)
        wanted = (e for e in wanted if e.position > removed.get((e.event or {}).get("item", ""), 0))
        while block := list(islice(wanted, _BLOCK_EVENTS)):
            yield block

    tables: Blocks = {}
    kinds = {kind for kind, _ in acted}
    if next(blocks_of(*ACTIONS), None):
        named, valued = bool(kinds - {"rating", "choice"}), any(valued for _, valued in acted)
        unused = ["event"] * (not named) + [feedback.column] * (named and not valued)
        tables["ratings"] = lambda: (
            _ratings(b, feedback).drop(unused) for b in blocks_of(*ACTIONS)
        )
    for name in set(states.values()):
        rows = [subject[1:] for subject, last in states.items() if last == name]
        columns = ["user", "target"] if len(rows[0]) == 2 else ["item"]
        tables[name] = pl.DataFrame(rows, columns, orient="row").iter_slices
    if items:
        names = dict.fromkeys(["item", *(name for row in items.values() for name in row)])
        tables["items"] = pl.DataFrame(_texts(list(items.values()), names)).iter_slices
    if "choice" in kinds:
        tables["choices"] = lambda: (_choices(b, shown_attributes) for b in blocks_of("choice"))
    return write_blocks(dict(sorted(tables.items())), folder, format, overwrite)


def _ratings(entries: list[Entry], feedback: Feedback) -> pl.DataFrame:
    rows = [
        (
            *(event["user"], event["item"], event.get("event", event["type"])),
            event.get("rating", event.get("value", 1.0 if feedback.adds else None)),
            *(entry.time, event.get("id")),
        )
        for entry in entries
        if (event := entry.event)
    ]
    schema: dict[str, Any] = dict.fromkeys(("user", "item", "event"), pl.String)
    schema |= {feedback.column: pl.Float64, "time": _TIME, "event_id": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def _choices(entries: list[Entry], attributes: dict[str, None]) -> pl.DataFrame:
    rows, records = [], []
    for entry in entries:
        event = entry.event or {}
        name = event.get("id", f"event {entry.position}")
        for position, shown in enumerate(event["shown"], 1):
            records.append(shown if isinstance(shown, dict) else {"item": shown})
            item = records[-1]["item"]
            picked = item in event["chosen"]
            rows.append((event["user"], name, item, int(picked), position, entry.time))
    schema: dict[str, Any] = dict.fromkeys(("user", "list", "item"), pl.String)
    schema |= {"chosen": pl.Int8, "position": pl.Int32, "time": _TIME}
    others = {name: None for name in attributes if name not in schema}
    return pl.DataFrame(rows, schema, orient="row").with_columns(_texts(records, others))


def _texts(records: list[Record], names: dict[str, None]) -> list[pl.Series]:
    """Columns of text, since callers may send 12 in one event and "$12" in the next."""
    return [
        pl.Series(cell_text(name), [cell_text(r.get(name)) or None for r in records], pl.String)
        for name in names
    ]
