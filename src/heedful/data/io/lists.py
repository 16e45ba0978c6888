"""Lists that another system made, to be scored like our own."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.io.ratings import read_pair
from heedful.data.tables.column import Column, Source
from heedful.data.tables.numbers import complete_numbers
from heedful.data.tables.options import Options, ReadOptions, TableLike
from heedful.data.tables.schemas import LISTS
from heedful.data.tables.table import read_table
from heedful.data.vocabulary import Ids


@dataclass(frozen=True, eq=False, slots=True)
class Lists:
    """Rows in the table's order. `ranks` is int32, and counts from 0 within each user."""

    users: Ids
    items: Ids
    ranks: Array


def read_lists(given: TableLike | Source, **options: Unpack[ReadOptions]) -> Lists:
    """Each user's items are ordered by rank, else by falling score, else as they come."""
    table = read_table(given, LISTS, Options.of(**options))
    users, items = read_pair(table, "user", "item")
    refuse_repeats(table.roles["item"], users.codes, items, "this user's list")
    keys = np.zeros(len(table))
    if "rank" in table.roles:
        keys = complete_numbers(table.roles["rank"])
        if not table.source.headed:
            problem = "is not a whole number; if the column holds scores, say --columns score=3"
            table.roles["rank"].refuse(keys != np.rint(keys), problem)
    elif "score" in table.roles:
        keys = -complete_numbers(table.roles["score"])
    order = np.lexsort((keys, users.codes))
    sizes = np.bincount(users.codes)
    ranks = np.empty(len(table), np.int32)
    ranks[order] = np.arange(len(table)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return Lists(users, items, ranks)


def refuse_repeats(column: Column, groups: Array, items: Ids, where: str) -> None:
    """Raise at the first row whose item has already come in its group."""
    pairs = groups.astype(np.int64) * len(items.texts) + items.codes
    order = np.argsort(pairs, kind="stable")
    again = order[1:][np.diff(pairs[order]) == 0]
    if len(again):
        raise column.row_fault(int(again.min()), f"is already in {where}; remove one of the rows")
