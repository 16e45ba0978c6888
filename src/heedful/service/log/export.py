"""The stored events as the tables that `hf.read` takes."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from heedful.data.events.records import item_row
from heedful.data.io.writing import Blocks, write_blocks
from heedful.data.tables.cells import cell_text
from heedful.service.http.events import Record
from heedful.service.log.entries import Entry
from heedful.service.log.store import Store

_BLOCK_EVENTS = 100_000
_TIME = pl.Datetime("us")


def export(store: Store, stars: bool, folder: Path, format: str, overwrite: bool) -> list[Path]:
    """Write each table that has rows. Follows, unfollows and items hold the final state."""
    until = store.head().position
    rated = chosen = False
    pairs: dict[tuple[str, str], str] = {}
    items: dict[str, Record] = {}
    shown_attributes: dict[str, None] = {}
    for entry in store.entries(0, until):
        match event := entry.event or {}:
            case {"type": "rating"}:
                rated = True
            case {"type": "follow" | "unfollow"}:
                pairs[event["user"], event["target"]] = event["type"]
            case {"type": "item"}:
                items.setdefault(event["item"], {}).update(item_row(event))
            case {"type": "choice"}:
                chosen = True
                for record in filter(lambda shown: isinstance(shown, dict), event["shown"]):
                    shown_attributes |= dict.fromkeys(record)

    def blocks_of(kind: str) -> Iterator[list[Entry]]:
        wanted = (e for e in store.entries(0, until) if e.event and e.event["type"] == kind)
        while block := list(islice(wanted, _BLOCK_EVENTS)):
            yield block

    tables: Blocks = {}
    if rated:
        tables["ratings"] = lambda: (_ratings(block, stars) for block in blocks_of("rating"))
    for kind in set(pairs.values()):
        rows = [pair for pair, last in pairs.items() if last == kind]
        tables[f"{kind}s"] = pl.DataFrame(rows, ["user", "target"], orient="row").iter_slices
    if items:
        names = dict.fromkeys(["item", *(name for row in items.values() for name in row)])
        tables["items"] = pl.DataFrame(_texts(list(items.values()), names)).iter_slices
    if chosen:
        tables["choices"] = lambda: (_choices(b, shown_attributes) for b in blocks_of("choice"))
    return write_blocks(dict(sorted(tables.items())), folder, format, overwrite)


def _ratings(entries: list[Entry], stars: bool) -> pl.DataFrame:
    name, unstated = ("rating", None) if stars else ("count", 1.0)
    rows = [
        (event["user"], event["item"], event.get("rating", unstated), entry.time, event["id"])
        for entry in entries
        if (event := entry.event)
    ]
    schema: dict[str, Any] = {"user": pl.String, "item": pl.String, name: pl.Float64}
    return pl.DataFrame(rows, schema | {"time": _TIME, "event": pl.String}, orient="row")


def _choices(entries: list[Entry], attributes: dict[str, None]) -> pl.DataFrame:
    rows, records = [], []
    for entry in entries:
        event = entry.event or {}
        for position, shown in enumerate(event["shown"], 1):
            records.append(shown if isinstance(shown, dict) else {"item": shown})
            item = records[-1]["item"]
            picked = item in event["chosen"]
            rows.append((event["user"], event["id"], item, int(picked), position, entry.time))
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
