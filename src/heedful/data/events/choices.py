"""The lists that people were shown, and what they picked."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.attributes import Attribute
from heedful.data.catalogue import Catalogue, Items
from heedful.data.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Choices:
    """Lists in time order, over vocabularies of their own.

    List l was shown to `user[l]`. Its showings are `indptr[l]:indptr[l + 1]` of `item`, `chosen`
    and each attribute, in the order shown; that order is a real one if `positioned`. An attribute
    is NaN where the catalogue's value stands. `described` holds a log's own item events, and
    `catalogue` the same in the order of `items`. `names` has each list's own id, if it had one.
    """

    users: Vocabulary
    items: Vocabulary
    user: Array
    indptr: Array
    item: Array
    chosen: Array
    times: Array | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    positioned: bool = False
    catalogue: Catalogue | None = None
    described: Items | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    label: str = "choices"
    notes: tuple[str, ...] = ()
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<Choices: {len(self):,} lists shown to {len(self.users):,} users>"

    def last_times(self, people: list[str]) -> dict[str, int]:
        """The time of each of these people's last list, if the lists have times."""
        if self.times is None:
            return {}
        latest = np.full(len(self.users), self.times.min())
        np.maximum.at(latest, self.user, self.times)
        return dict(zip(people, latest[self.users.rows(people)].tolist(), strict=True))

    def select(self, keep: Array) -> Choices:
        """The lists for which the boolean `keep` holds, over the same vocabularies."""
        sizes = np.diff(self.indptr)
        shown = np.repeat(keep, sizes)
        return replace(
            self,
            names=self.names and list(compress(self.names, keep)),
            user=self.user[keep],
            indptr=np.concatenate(([0], np.cumsum(sizes[keep]))),
            item=self.item[shown],
            chosen=self.chosen[shown],
            times=None if self.times is None else self.times[keep],
            attributes={name: held.take(shown) for name, held in self.attributes.items()},
        )
