"""The follows table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.compute.sparse import Csr
from heedful.data.events.fold import Axis, fold
from heedful.data.feedback import Feedback
from heedful.data.io.ratings import read_pair
from heedful.data.tables.numbers import read_numbers
from heedful.data.tables.options import Options
from heedful.data.tables.schemas import FOLLOWS
from heedful.data.tables.table import read_table
from heedful.data.vocabulary import Ids, Vocabulary


@dataclass(frozen=True, eq=False, slots=True)
class Follows:
    """Each user follows the target in the same row. A pair may repeat.

    `users` and `targets` share their texts, which also hold the ids of the rows left out.
    """

    users: Ids
    targets: Ids
    rows: int
    self_follows: int
    distrusts: int
    label: str = "follows"
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.users)

    def matrix(self, users: Vocabulary) -> Csr:
        translation = users.translation(self.users)
        axes = (Axis(ids.codes, translation, len(users)) for ids in (self.users, self.targets))
        return fold(next(axes), next(axes), np.ones(len(self), np.float32), Feedback()).ratings


def read_follows(
    source: Any, mutual: bool = False, *, empty_ok: bool = False, **options: Any
) -> Follows:
    """Read follows, less self-follows and weights of 0 or less. `mutual` adds each reverse."""
    table = read_table(source, FOLLOWS, Options.of(**options), empty_ok)
    left, right = read_pair(table, "user", "target")
    people = Vocabulary(left.texts)
    users, targets = left.codes, people.extend(right)
    distrust = np.zeros(len(table), bool)
    if "weight" in table.roles:
        distrust = table.roles["weight"].spread(read_numbers(table.roles["weight"]) <= 0)
    own = (users == targets) & ~distrust
    keep = ~(own | distrust)
    users, targets = users[keep], targets[keep]
    if mutual:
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
