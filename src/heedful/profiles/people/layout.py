"""Choosing a profile's axes from a catalogue and a log, and laying the log out along them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.events.shown import MAX_SHOWN, too_long
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.learner import Log
from heedful.profiles.people.items import ItemValues
from heedful.profiles.space import MAX_LEVELS, Axis, Space, space_of

_SAMPLE = 5000
_RECURRING = 20
"""Items get a level each when they are few, and shown this many times on average."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a log adds to the catalogue: a sample of the values shown, and its few items' ids."""

    shown: Catalogue = field(default_factory=Catalogue)
    recurring: tuple[str, ...] = ()

    @classmethod
    def of(cls, choices: Choices) -> Evidence:
        showings = len(choices.item)
        rows = np.random.default_rng(0).choice(showings, min(showings, _SAMPLE), replace=False)
        shown = Catalogue(len(rows))
        shown.attributes = {name: held.take(rows) for name, held in choices.attributes.items()}
        items = np.unique(choices.item).tolist()
        few = 1 < len(items) <= MAX_LEVELS and showings >= _RECURRING * len(items)
        return cls(shown, tuple(choices.items.texts[row] for row in items) if few else ())


def lay_out(
    items: Vocabulary, catalogue: Catalogue, evidence: Evidence
) -> tuple[ItemValues, Array]:
    """The items' values, and the values that describe each axis: those, and the log's sample."""
    columns: dict[str, list[Attribute]] = {}
    for source in (catalogue, evidence.shown):
        for name, attribute in source.attributes.items():
            if len(source) and columns.get(name, [attribute])[0].kind == attribute.kind:
                columns.setdefault(name, []).append(attribute)
    space: Space = space_of(columns)
    if evidence.recurring:
        space = (*space, Axis("item", "item", levels=evidence.recurring))
    table = ItemValues(space, items, catalogue)
    sample = np.full((len(evidence.shown), len(space)), np.nan)
    for column, axis in enumerate(space):
        shown = evidence.shown.attributes.get(axis.name)
        if shown is not None and shown.kind == axis.kind:
            sample[:, column] = axis.coded(shown)
    return table, np.vstack((table.values, sample))


def item_rows(choices: Choices, items: Vocabulary) -> Array:
    """The catalogue's row for each showing."""
    rows = items.rows(choices.items.texts)[choices.item]
    if len(rows) and rows.min() < 0:
        unknown = choices.items.texts[choices.item[rows.argmin()]]
        raise HeedfulError(f'{choices.label}: item "{unknown}" is not in the items table')
    return rows


def check_sizes(choices: Choices) -> Array:
    """The length of each list."""
    sizes = np.diff(choices.indptr)
    if sizes.max(initial=0) > MAX_SHOWN:
        raise too_long(choices.label, int(sizes.max()))
    return sizes


def log_of(
    choices: Choices, table: ItemValues, batch: Array | None = None
) -> tuple[Log, list[str]]:
    """The lists in which something was chosen, and the ids of the people who chose."""
    sizes = check_sizes(choices)
    clicks = np.concatenate(([0], np.cumsum(choices.chosen)))[choices.indptr]
    kept = np.flatnonzero(np.diff(clicks))
    kept = kept[np.argsort(choices.user[kept], kind="stable")]
    lists = np.concatenate(([0], np.cumsum(sizes[kept])))
    showings = np.arange(lists[-1]) + np.repeat(choices.indptr[kept] - lists[:-1], sizes[kept])
    users, firsts = np.unique(choices.user[kept], return_index=True)
    rows = item_rows(choices, table.items)
    log = Log(
        np.append(firsts, len(kept)),
        lists,
        table.as_shown(rows, choices.attributes)[showings],
        rows[showings],
        np.zeros(len(showings)) if batch is None else batch[showings],
        choices.chosen[showings],
    )
    return log, [choices.users.texts[user] for user in users.tolist()]
