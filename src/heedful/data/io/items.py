"""The items table."""

from functools import partial
from typing import Unpack

import numpy as np

from heedful.data.catalogue import Catalogue, Items
from heedful.data.io.metarank import is_events, item_records
from heedful.data.io.picking import check_found, pick, read_texts
from heedful.data.io.review import review_items
from heedful.data.tables.cells import read_ids
from heedful.data.tables.column import Source, counted
from heedful.data.tables.numbers import reading
from heedful.data.tables.options import Options, ReadOptions, TableLike, Wanted
from heedful.data.tables.schemas import ITEMS
from heedful.data.tables.table import Table, open_source, read_table
from heedful.data.vocabulary import Ids, Vocabulary

_TOTALS = ("total", "totals", "grand total", "sum")


def read_items(
    given: TableLike | Source,
    like: Catalogue | None = None,
    attributes: Wanted = None,
    *,
    known: Vocabulary | None = None,
    empty_ok: bool = False,
    **options: Unpack[ReadOptions],
) -> Items:
    """Read items. With `like`, they are changes to it: its kinds hold, and an item may repeat.

    The `known` items settle which column holds the ids, where several could.
    """
    settings = Options.of(**options)
    opened = open_source(given, ITEMS, settings)
    if is_events(opened):
        opened = item_records(opened)
    table = read_table(opened, ITEMS, settings, empty_ok, partial(review_items, known=known))
    ids = read_ids(table.roles["item"])
    if like is None:
        _refuse_total(table, ids)
    titles = read_texts(table.roles["title"]) if "title" in table.roles else None
    repeats = len(ids) - len(ids.texts)
    notes = table.notes + (f"{counted(repeats, 'repeated row')} merged",) * bool(repeats)
    items = Items(ids, titles, label=table.source.label, notes=notes)
    pick(table, items, attributes, like)
    if like is None and repeats:
        _refuse_conflicts(table, items)
    return items


def read_catalogue(
    given: TableLike | Source, attributes: Wanted = None, **options: Unpack[ReadOptions]
) -> tuple[Vocabulary, Catalogue]:
    """An items table by itself: its ids, and what is known of each."""
    items = read_items(given, None, attributes, **options)
    check_found(attributes, [*items.kinds, *items.left_out], items.label)
    vocabulary = Vocabulary.of(items.ids)
    return vocabulary, Catalogue.of(len(vocabulary), vocabulary.lookup(items.ids), items)


def _refuse_total(table: Table, ids: Ids) -> None:
    """A spreadsheet's last row of sums would become an item with a huge price."""
    if len(ids) > 2 and ids.texts[ids.codes[-1]].lower().rstrip(":") in _TOTALS:
        columns = [c for c in (*table.roles.values(), *table.others) if c.name != "item"]
        cells = [column.cell(-1) for column in columns]
        if cells and all(map(reading, cells)):
            raise table.roles["item"].row_fault(
                len(ids) - 1, "looks like a row of totals, not an item; remove it"
            )


def _refuse_conflicts(table: Table, items: Items) -> None:
    first = np.unique(items.ids.codes, return_index=True)[1][items.ids.codes]
    columns = {name: attribute.values for name, attribute in items.columns.items()}
    if items.titles is not None:
        columns["title"] = np.array(items.titles, object)
    for name, values in columns.items():
        other = values[first]
        differs = (values != other) & ((values == values) | (other == other))
        if differs.any():
            row = int(differs.argmax())
            raise table.roles["item"].row_fault(
                row,
                f"has another {name} at {table.source.place(int(first[row]))}; "
                "keep one row for each item",
            )
