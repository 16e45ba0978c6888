"""The choices table: which items each person was shown, and which they picked."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import pair_keys
from heedful.data.catalogue import Catalogue, Items
from heedful.data.events.actions import Tally
from heedful.data.events.choices import Choices
from heedful.data.io.items import read_items
from heedful.data.io.lists import refuse_repeats
from heedful.data.io.metarank import is_events, item_records, showing_records
from heedful.data.io.picking import pick
from heedful.data.io.ratings import read_pair, read_time_column
from heedful.data.io.review import review_choices
from heedful.data.tables.cells import read_ids, read_truths
from heedful.data.tables.column import Source, counted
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
    shown_only: bool = False,
    empty_ok: bool = False,
    **options: Unpack[ReadOptions],
) -> Choices:
    """Read a long table or Metarank's events. An item outside `known_items` is an error.

    Attributes that `like` has too take its names and kinds. With `shown_only`, the table need not
    say what was chosen. With no column of lists, each user has one, or one for each time.
    """
    settings = Options.of(**options)
    if isinstance(given, Choices):
        return given
    opened, described = open_source(given, CHOICES, settings), None
    if is_events(opened):
        if like is None and (records := item_records(opened)).records:
            described = read_items(records, None, attributes)
        opened, settings = showing_records(opened, settings.signs), replace(settings, columns=())
    table = read_table(opened, CHOICES, settings, empty_ok, review_choices)
    users, items = read_pair(table, "user", "item")
    if known_items is not None:
        unknown = known_items.lookup(items) < 0
        table.roles["item"].refuse(unknown, "is not a known item; add it to the items table")
    if "chosen" not in table.roles and len(table) and not shown_only:
        raise table.missing("chosen", CHOICES)
    chosen, available = _flags(table, "chosen", 1), ~_flags(table, "available", 0)
    problem = "was chosen, but was not available; correct one of the two"
    table.roles["item"].refuse(chosen & ~available, problem)
    times, undated = read_time_column(table)
    names = read_ids(table.roles["list"]) if "list" in table.roles else None
    lists, list_times = _lists(users, names, times)
    if names is None and "list" not in settings.names(CHOICES):
        once = len(np.unique(pair_keys(lists, items.codes))) == len(lists)
        if not once or np.bincount(lists[chosen]).max(initial=0) > 1:
            raise table.missing("list", CHOICES)
    refuse_repeats(table.roles["item"], lists, items, "this list")
    positioned = "position" in table.roles
    positions = complete_numbers(table.roles["position"]) if positioned else np.zeros(len(table))
    order = np.lexsort((positions, lists))
    order = order[available[order]]
    kept, sizes = np.unique(lists[order], return_counts=True)
    indptr = np.concatenate(([0], np.cumsum(sizes)))
    firsts = order[indptr[:-1]]

    people = Vocabulary.of(users.take(order))
    things = Vocabulary.of(items.take(order), *([] if described is None else [described.ids]))
    catalogue = None
    if described is not None:
        catalogue = Catalogue.of(len(things), things.lookup(described.ids), described)
    model = catalogue if like is None else like
    own = Items(items, None, label=table.source.label)
    pick(table, own, attributes, model, shown=True)
    picked = {name: attribute.take(order) for name, attribute in own.attributes.items()}
    dropped = f"{counted(len(table) - len(order), 'row')} not available left out"
    for name, attribute in list(picked.items()):
        # What is the same in every showing tells nothing, unless it stands in for the catalogue.
        constant = attributes is None and (attribute.values == attribute.values[:1]).all()
        if constant and (model is None or name not in model.attributes):
            own.left_out[name] = "constant"
            del picked[name]
    return Choices(
        people,
        things,
        people.lookup(users)[firsts],
        indptr,
        things.lookup(items)[order],
        chosen[order],
        None if list_times is None else list_times[kept],
        picked,
        positioned,
        catalogue,
        described,
        own.left_out,
        table.source.label,
        table.notes + Tally(undated).notes() + (dropped,) * (len(order) < len(table)),
        None if names is None else names.take(firsts).tolist(),
    )


def open_log(
    given: TableLike | Source | Choices, **options: Unpack[ReadOptions]
) -> tuple[Source | Choices, Records | None]:
    """A source for `read_choices`, and one for `read_items` if the log has item events."""
    settings = Options.of(**options)
    if isinstance(given, Choices):
        return given, None
    opened = open_source(given, CHOICES, settings)
    described = item_records(opened) if is_events(opened) else None
    return opened, described if described and described.records else None


def _flags(table: Table, role: str, value: int) -> Array:
    """Whether each row has this truth value in an optional column."""
    if (column := table.roles.get(role)) is None:
        return np.zeros(len(table), bool)
    return column.spread(read_truths(column) == value)


def _lists(users: Ids, names: Ids | None, times: Array | None) -> tuple[Array, Array | None]:
    """Each row's list, numbered in time order, and each list's time. List ids are per user."""
    named = 0 * users.codes if times is None else np.unique(times, return_inverse=True)[1]
    keys = pair_keys(users.codes, named if names is None else names.codes)
    _, firsts, lists = np.unique(keys, return_index=True, return_inverse=True)
    starts = np.zeros(len(firsts), np.int64) if times is None else times[firsts]
    if times is not None:
        np.minimum.at(starts, lists, times)
    order = np.lexsort((firsts, starts))
    return np.argsort(order)[lists], None if times is None else starts[order]
