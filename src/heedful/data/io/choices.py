"""The choices table: which items each person was shown, and which they picked."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.catalogue import Catalogue, Items
from heedful.data.events.actions import Tally
from heedful.data.events.choices import Choices
from heedful.data.io.items import read_items
from heedful.data.io.lists import refuse_repeats
from heedful.data.io.metarank import is_events, item_records, showing_records
from heedful.data.io.picking import pick
from heedful.data.io.ratings import read_pair, read_time_column
from heedful.data.tables.cells import read_ids, read_truths
from heedful.data.tables.column import Source
from heedful.data.tables.numbers import complete_numbers
from heedful.data.tables.options import Options, ReadOptions, TableLike, Wanted
from heedful.data.tables.records import Records
from heedful.data.tables.schemas import CHOICES
from heedful.data.tables.table import Table, open_source, read_table
from heedful.data.vocabulary import Ids, Vocabulary


def read_choices(
    given: TableLike | Source | Choices,
    like: Catalogue | None = None,
    attributes: Wanted = None,
    *,
    known_items: Vocabulary | None = None,
    empty_ok: bool = False,
    **options: Unpack[ReadOptions],
) -> Choices:
    """Read a long table or Metarank's events. An item outside `known_items` is an error.

    Attributes that `like` has too take its names and kinds.
    """
    settings = Options.of(**options)
    if isinstance(given, Choices):
        return given
    opened, described = open_source(given, CHOICES, settings), None
    if isinstance(opened, Records) and is_events(opened):
        if like is None and (records := item_records(opened)).records:
            described = read_items(records, None, attributes)
        opened, settings = showing_records(opened), replace(settings, columns=())
    table = read_table(opened, CHOICES, settings, empty_ok)
    users, items = read_pair(table, "user", "item")
    if known_items is not None and (unknown := known_items.lookup(items) < 0).any():
        raise table.roles["item"].row_fault(
            int(unknown.argmax()), "is not a known item; add it to the items table"
        )
    chosen = table.roles["chosen"].spread(read_truths(table.roles["chosen"]) == 1)
    times, undated = read_time_column(table)
    lists, list_times = _lists(table, users, times)
    refuse_repeats(table.roles["item"], lists, items, "this list")
    positioned = "position" in table.roles
    positions = complete_numbers(table.roles["position"]) if positioned else np.zeros(len(table))
    order = np.lexsort((positions, lists))
    indptr = np.concatenate(([0], np.cumsum(np.bincount(lists))))

    people = Vocabulary.of(users)
    things = Vocabulary.of(items, *([] if described is None else [described.ids]))
    catalogue = None
    if described is not None:
        catalogue = Catalogue.of(len(things), things.lookup(described.ids), described)
    model = catalogue if like is None else like
    own = Items(items, None, label=table.source.label)
    pick(table, own, attributes, model, shown=True)
    picked, left_out = own.attributes, own.left_out
    for name, attribute in list(picked.items()):
        # What is the same in every showing tells nothing, unless it stands in for the catalogue.
        constant = attributes is None and (attribute.values == attribute.values[0]).all()
        if constant and (model is None or name not in model.attributes):
            left_out[name] = "constant"
            del picked[name]
    return Choices(
        people,
        things,
        people.lookup(users)[order[indptr[:-1]]],
        indptr,
        things.lookup(items)[order],
        chosen[order],
        list_times,
        {name: attribute.take(order) for name, attribute in picked.items()},
        positioned,
        catalogue,
        described,
        left_out,
        table.source.label,
        table.notes + Tally(undated).notes(),
    )


def open_log(
    given: TableLike | Source | Choices, **options: Unpack[ReadOptions]
) -> tuple[Source | Choices, Records | None]:
    """A source for `read_choices`, and one for `read_items` if the log has item events."""
    settings = Options.of(**options)
    if isinstance(given, Choices):
        return given, None
    opened = open_source(given, CHOICES, settings)
    if isinstance(opened, Records) and is_events(opened):
        return opened, records if (records := item_records(opened)).records else None
    return opened, None


def _lists(table: Table, users: Ids, times: Array | None) -> tuple[Array, Array | None]:
    """Each row's list, numbered in time order, and each list's time. List ids are per user."""
    names = read_ids(table.roles["list"])
    keys = users.codes.astype(np.int64) * len(names.texts) + names.codes
    _, firsts, lists = np.unique(keys, return_index=True, return_inverse=True)
    starts = np.zeros(len(firsts), np.int64) if times is None else times[firsts]
    if times is not None:
        np.minimum.at(starts, lists, times)
    order = np.lexsort((firsts, starts))
    return np.argsort(order)[lists], None if times is None else starts[order]
