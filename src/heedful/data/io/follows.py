"""The follows table."""

from typing import Unpack

import numpy as np

from heedful.data.events.follows import Follows
from heedful.data.io.ratings import read_pair
from heedful.data.tables.column import Source
from heedful.data.tables.numbers import read_numbers
from heedful.data.tables.options import Options, ReadOptions, TableLike
from heedful.data.tables.schemas import FOLLOWS
from heedful.data.tables.table import read_table
from heedful.data.vocabulary import Ids, Vocabulary


def read_follows(
    given: TableLike | Source,
    mutual: bool = False,
    *,
    empty_ok: bool = False,
    **options: Unpack[ReadOptions],
) -> Follows:
    """Read follows, less self-follows and weights of 0 or less. `mutual` adds each reverse."""
    table = read_table(given, FOLLOWS, Options.of(**options), empty_ok)
    left, right = read_pair(table, "user", "target")
    people = Vocabulary(left.texts)
    users, targets = left.codes, people.extend(right)
    distrust = np.zeros(len(table), bool)
    if "weight" in table.roles:
        distrust = table.roles["weight"].spread(read_numbers(table.roles["weight"]) <= 0)
    own = (users == targets) & ~distrust
    keep = ~(own | distrust)
    users, targets = users[keep], targets[keep]
    if mutual or table.source.symmetric:
        users, targets = np.concatenate((users, targets)), np.concatenate((targets, users))
    integer = left.integer and right.integer
    return Follows(
        Ids(people.texts, users, integer),
        Ids(people.texts, targets, integer),
        len(table),
        int(own.sum()),
        int(distrust.sum()),
        table.source.label,
        table.notes,
    )
