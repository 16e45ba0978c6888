"""What a signal is: columns of numbers about a person and an item, and the state behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.events.history import Events
from heedful.data.feedback import Feedback
from heedful.models.als.serving import ALSScorer
from heedful.models.base import NO_ROWS, Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Scales, Weighing
from heedful.models.community import Community, Query
from heedful.models.poisson.serving import PoissonScorer

CURVES = ("plain", "log", "share", "root", "fourth_root")
"""How a column's value x becomes a feature: x; log2(1 + x); then z, √z and ⁴√z, where z is x over
its peak on the person's shortlist, clipped to [0, 1]."""


@dataclass(frozen=True)
class Column:
    """`priors` has a weight for each curve in use, which learning starts from and shrinks towards.

    A column with a `mix` is filled by votes, and that is its say in picking the shortlist. `damped`
    votes count for less the more raters their item has, and `together` marks the votes for "bought
    with this". `seen` is `priors` for the person's own items, which have weights of their own.
    `fixed` priors are a rule, which no data changes.
    """

    name: str
    priors: Mapping[str, float] = field(default_factory=dict)
    mix: float | None = None
    damped: bool = False
    together: bool = False
    seen: Mapping[str, float] = field(default_factory=dict)
    fixed: bool = False


def shares(root: float) -> dict[str, float]:
    """The priors of a column whose size means something only beside the person's other items."""
    return {"share": 0.0, "root": root, "fourth_root": 0.0}


@dataclass(eq=False)
class Parts:
    """What every signal may read."""

    community: Community
    taste: ALSScorer
    poisson: PoissonScorer | None
    scales: Scales
    _weighed: tuple[Feedback, Weighing] | None = None

    @property
    def weighing(self) -> Weighing:
        """It follows the site's kinds of event and its scale of stars, which may grow."""
        feedback = self.community.feedback
        if self._weighed is None or self._weighed[0] is not feedback:
            self._weighed = feedback, self.scales.weighing(feedback)
        return self._weighed[1]


class Votes(NamedTuple):
    """Person p casts `counts[p]` votes. Vote v adds `values[p, v]` to the signal's voted columns
    for `items[p, v]`. An item may get any number of votes."""

    items: Array
    values: Array
    counts: Array

    def cast_alike(self, people: int, items: Array, values: Array) -> None:
        """The same votes for everyone."""
        self.counts[:] = size = len(items)
        self.items[:people, :size], self.values[:people, :size] = items, values


class Signal:
    """The columns that are filled by votes come first, and number 0, 1 or 8.

    Reads may run on many threads at once. The upkeep methods are those of a `Scorer`, and run
    after the factor models' own.
    """

    name: ClassVar[str]
    columns: ClassVar[tuple[Column, ...]]
    most_votes: ClassVar[int] = 0

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        """Take over what `arrays` gave, or if `saved` is empty, work it out from the community."""
        self.parts, self.community = parts, parts.community

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        """Whether a fit on this data should use the signal."""
        return True

    def arrays(self) -> dict[str, Array]:
        return {}

    def propose(self, people: People, votes: Votes) -> None:
        """Cast at most `most_votes` for each person, and set their count."""

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        """Write `out[c, p, k]`: the cth unvoted column of `items[p, k]`, for k below `counts[p]`.

        A value depends on the person and the item alone.
        """

    def typical(self) -> dict[str, float]:
        """Columns' values for an ordinary item, where not 0. Reasons are measured from these."""
        return {}

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        """Reasons that add up to `sums`, which is what each column gave to one person's score."""
        raise NotImplementedError

    def term(
        self,
        aspect: Literal["notice", "like"],
        sums: Mapping[str, float],
        measure: str,
        items: Array = NO_ROWS,
    ) -> list[Term]:
        """`terms` for a signal that is one reason."""
        return [Term(self.name, aspect, sum(sums.values()), NO_ROWS, items, measure)]

    def record(self, users: Array, events: Events) -> None: ...

    def withdraw(self, users: Array, items: Array) -> None: ...

    def refresh(self, users: Array, items: Array) -> None: ...

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None: ...


def leaders(keys: Array, ties: Array, count: int, rows: Array | None = None) -> Array:
    """The int32 `rows`, or row numbers, with the highest positive keys, highest first."""
    rows = np.arange(len(keys), dtype=np.int32) if rows is None else rows
    least = np.partition(keys, -count)[-count] if len(keys) > 4 * count else 0
    kept = (keys >= least) & (keys > 0)
    rows = rows[kept]
    return rows[np.lexsort((ties[rows], -keys[kept]))[:count]]


def among(rows: Array, rising: Array) -> Array:
    return rows[rising.searchsorted(rows) < rising.searchsorted(rows, "right")]
