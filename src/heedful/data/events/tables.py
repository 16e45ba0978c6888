"""An update's tables, turned into a `Batch`."""

from dataclasses import replace
from typing import Any

import numpy as np

from heedful.data.catalogue import Catalogue
from heedful.data.events.actions import Actions
from heedful.data.events.batch import NO_FLAGS, Batch, Flags
from heedful.data.events.few_rows import plain_ratings
from heedful.data.events.kinds import DISLIKE, RETRACT
from heedful.data.events.records import left_out_notes
from heedful.data.events.shown import lists_of
from heedful.data.feedback import Feedback
from heedful.data.ids import ManyIds, id_texts
from heedful.data.tables.column import counted
from heedful.data.tables.options import Options, ReadOptions, TableLike, Wanted
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError, concerning
lazy from heedful.data.io.choices import open_log, read_choices
lazy from heedful.data.io.follows import read_follows
lazy from heedful.data.io.items import read_items
lazy from heedful.data.io.ratings import read_ratings

TABLES = ("ratings", "follows", "unfollows", "items", "choices")
PAIRS = ("dislikes", "retract", "blocks", "unblocks")
ITEM_IDS = ("hide", "show", "remove")


class UpdateOptions(ReadOptions, total=False):
    """An update's controls, and how its tables are written."""

    hide: ManyIds | None
    """Items to take out of every list. What they taught is kept."""
    show: ManyIds | None
    """Hidden items to list again."""
    remove: ManyIds | None
    """Items to delete, with all their events."""
    dislikes: TableLike | None
    """Pairs of a user and an item: "not interested". The item never returns for that user."""
    retract: TableLike | None
    """Pairs of a user and an item whose events are taken back, as if they had not happened."""
    blocks: TableLike | None
    """Pairs of a user and someone whom they block."""
    unblocks: TableLike | None
    """Blocks to lift."""
    mutual: bool
    attributes: Wanted


def read_batch(
    feedback: Feedback,
    catalogue: Catalogue,
    known: Vocabulary,
    shown_like: Catalogue,
    *,
    mutual: bool = False,
    attributes: Any = None,
    **given: Any,
) -> Batch:
    """`given` holds any of `TABLES`, `PAIRS` and `ITEM_IDS`, and the options for reading them.

    `shown_like` has the attributes that earlier lists were shown with.
    """
    given = {
        name: value for name, value in given.items() if value is not None or name not in TABLES
    }
    if given.keys() == {"ratings"} and (few := plain_ratings(given["ratings"], feedback)):
        return Batch(actions=(few,))
    sources = {name: given.pop(name, None) for name in (*TABLES, *PAIRS, *ITEM_IDS)}
    sources = {name: source for name, source in sources.items() if source is not None}
    for name in given.keys() - UpdateOptions.__annotations__.keys():
        taken = ", ".join((*TABLES, *UpdateOptions.__annotations__))
        raise HeedfulError(f'update has no argument "{name}"; it takes {taken}', field=name)
    Options.of(**given)
    options: dict[str, Any] = given | {"empty_ok": True}
    read: dict[str, Any] = {}
    item_options = options
    if "choices" in sources and "items" not in sources:
        sources["choices"], described = open_log(sources["choices"], **given)
        if described is not None:
            sources["items"], item_options = described, {}
    for name, source in sources.items():
        with concerning(name):
            if name == "ratings":
                read[name] = read_ratings(source, feedback, **options)
            elif name in ("dislikes", "retract"):
                read[name] = _pairs(source, name, feedback, options)
            elif name.endswith(("follows", "blocks")):
                read[name] = read_follows(source, mutual and name.endswith("follows"), **options)
            elif name == "items":
                read[name] = read_items(source, catalogue, attributes, known=known, **item_options)
    choices = None
    if "choices" in sources:
        like = Catalogue(0)
        for held in shown_like, read.get("items", shown_like), catalogue:
            like.attributes |= held.attributes
            like.separators |= held.separators
            like.texts |= {name: [] for name in held.separators}
        with concerning("choices"):
            choices = read_choices(sources["choices"], like, {}, shown_only=True, **options)
        read["choices"] = replace(
            choices, left_out=dict.fromkeys(choices.left_out, "not an item attribute")
        )
    return Batch(
        read.get("items"),
        tuple(read[name] for name in ("ratings", "dislikes", "retract") if name in read),
        read.get("follows"),
        read.get("unfollows"),
        () if choices is None else tuple(lists_of(choices)),
        _flags(sources, read),
        tuple(note for table in read.values() for note in _notes(table)),
    )


def _pairs(source: Any, name: str, feedback: Feedback, options: dict[str, Any]) -> Actions:
    pairs = read_ratings(source, kind="visits", **options)
    kinds = np.full(len(pairs), DISLIKE if name == "dislikes" else RETRACT, np.uint8)
    values = np.full(len(pairs), feedback.unstated, np.float32)
    return replace(pairs, values=values, feedback=feedback, kinds=kinds, label=name)


def _flags(sources: dict[str, Any], read: dict[str, Any]) -> Flags:
    hide, show, remove = (id_texts(sources.get(name, ()), "item", name) for name in ITEM_IDS)
    blocked = {
        pair: name == "blocks"
        for name in ("blocks", "unblocks")
        if name in read
        for pair in zip(read[name].users.tolist(), read[name].targets.tolist(), strict=True)
    }
    if "" in hide:
        raise HeedfulError("an id cannot be empty", field="hide", source="hide")
    if not (hide or show or remove or blocked):
        return NO_FLAGS
    return Flags(dict.fromkeys(hide, True) | dict.fromkeys(show, False), blocked, remove)


def _notes(table: Any) -> list[str]:
    notes = left_out_notes(table)
    if dropped := getattr(table, "self_follows", 0) + getattr(table, "distrusts", 0):
        notes.append(
            f"{table.label}: {counted(dropped, 'row')} dropped, as self-follows or distrust"
        )
    return notes
