"""What every profile learner is: a frozen configuration, and an engine over people's states."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.ids import Json
from heedful.profiles.space import Axis, Space

Floats = np.ndarray[tuple[int, ...], np.dtype[np.float64]]
Rows = np.ndarray[tuple[int, ...], np.dtype[np.int32 | np.int64]]
Saved = Mapping[str, np.ndarray[tuple[int, ...], np.dtype[np.generic]]]

CHOICES = 0
"""Where a state holds the number of lists that it has learned from."""

UNKNOWN = -2
"""The row of an item that the catalogue lacks, which is known only by what it was shown with."""


@dataclass(frozen=True, eq=False)
class Log:
    """Past lists, each person's together and in time order.

    Person p's lists are `people[p]:people[p + 1]`, and list l's showings `lists[l]:lists[l + 1]`.
    A showing has a row of `values`, an int32 item row, a standardised batch score and a flag.
    """

    people: Array
    lists: Array
    values: Array
    rows: Array
    batch: Array
    chosen: Array

    def __len__(self) -> int:
        return len(self.people) - 1

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The form that kernels take."""
        return self.people, self.lists, self.values, self.rows, self.batch, self.chosen

    @cached_property
    def places(self) -> Array:
        """Each showing's place in its list, from 0."""
        return np.arange(len(self.rows)) - np.repeat(self.lists[:-1], np.diff(self.lists))

    @cached_property
    def items_move(self) -> bool:
        """False if items recur, each always in one place: its place then says nothing more."""
        items = len(np.unique(self.rows))
        pairs = len(np.unique(self.rows.astype(np.int64) << 32 | self.places))
        return pairs > items or len(self.rows) < 10 * items

    def lists_of(self, person: int) -> range:
        return range(self.people[person], self.people[person + 1])

    def shown(self, number: int) -> tuple[Array, Array, Array, Array]:
        """One list, as `Engine.learn` takes it."""
        part = slice(self.lists[number], self.lists[number + 1])
        return self.values[part], self.rows[part], self.batch[part], self.chosen[part]


@dataclass(frozen=True)
class Trait:
    """What a person wants of one attribute. `ideal` is a value on the axis.

    `low` and `high` bound an 80% interval for a number's ideal. `confidence` is the chance that
    the ideal is about right. `fine` spans the values that do about as well as the ideal, and is
    `flat` if it is clearly a range and not the top of a peak. A learner may leave these None.
    `own` is false while the trait owes more to where people start than to this person's choices.
    """

    axis: Axis
    ideal: float
    weight: float
    low: float | None = None
    high: float | None = None
    confidence: float | None = None
    fine: tuple[float, float] | None = None
    flat: bool = False
    own: bool = True


class Learner(ABC):
    """A learner's settings. Subclasses are frozen dataclasses."""

    name: ClassVar[str]
    label: ClassVar[str]
    takes_clicks: ClassVar[bool] = True
    """False if, with no batch model, items rank by the learner's utility alone."""

    @abstractmethod
    def engine(self, space: Space, values: Floats) -> Engine:
        """An engine laid out for a catalogue, whose `values` have a column for each axis."""

    @abstractmethod
    def restore(self, space: Space, facts: dict[str, Json], arrays: Saved) -> Engine:
        """The engine that gave these `facts` and `arrays`."""

    @abstractmethod
    def carried(self, old: Engine, new: Engine, states: list[Floats], moved: Rows) -> list[Floats]:
        """The states of one of this learner's engines for another, where row r is `moved[r]`."""

    def fit(
        self, space: Space, values: Floats, log: Log, executor: Executor, people: Rows | None = None
    ) -> Engine:
        """An engine that starts newcomers from what `people` in the log (or all) have in common."""
        return self.engine(space, values)

    def relaid(self, old: Engine, space: Space, values: Floats) -> Engine:
        """An engine for a changed catalogue, which keeps what `old` learned of the population."""
        return self.engine(space, values)


class Engine(ABC):
    """Turns one state and one list into the next state. States are float64 and never change.

    A list is `values` (a row for each item, in the order shown), the items' int32 `rows`, their
    standardised `batch` scores, and boolean `chosen` flags. `informed` says whether `start` holds
    what other people like, and so is worth ranking by.
    """

    space: Space
    start: Array
    facts: dict[str, Json]
    informed: bool = False

    @abstractmethod
    def learn(self, state: Array, values: Array, rows: Array, batch: Array, chosen: Array) -> Array:
        """The state after a list in which at least one item was chosen."""

    @abstractmethod
    def utilities(self, state: Array, values: Array, rows: Array) -> Array:
        """How much the person likes each item for its attributes alone."""

    @abstractmethod
    def parts(self, state: Array, values: Array, row: int) -> Array:
        """One item's utility, split into a part for each axis and then one for a repeat choice."""

    @abstractmethod
    def batch_weight(self, state: Array) -> float:
        """The positive utility of one standard deviation of the batch score."""

    @abstractmethod
    def probabilities(self, state: Array, values: Array, rows: Array, batch: Array) -> Array:
        """The chance that each item is the one chosen, if the list is shown in this order."""

    @abstractmethod
    def traits(self, state: Array, doubt: bool = False) -> list[Trait]:
        """One for each axis, with how sure it is if `doubt` is asked for. The weights sum to 1."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Finite arrays that, with `facts`, restore this engine."""

    def cells(self, values: Array) -> Array:
        """A row for each item, in the form that `ceilings` reads quickest."""
        return values

    def ceilings(
        self, state: Array, cells: Array, rows: Array | None, axis: int, column: Array
    ) -> Array:
        """float32 bounds, from above, on the utilities of the items in these rising rows, or all.

        Unless `axis` is -1, its values are those of the float32 `column`.
        """
        if axis >= 0:
            cells = cells.copy()
            cells[:, axis] = column
        rows = np.arange(len(cells), dtype=np.int32) if rows is None else rows
        return self.utilities(state, cells, rows).astype(np.float32)

    @abstractmethod
    def ceilings_beyond(self, state: Array, levels: Array, axis: int, gaps: Array) -> Array:
        """For each gap, a bound on the utility of any item whose number on `axis` is at least that,
        or is missing if the gap is NaN. No item has more of a category's levels than `levels`."""

    @abstractmethod
    def wanting_least(self, axis: int) -> Array:
        """A state to rank by, in which a low number on one axis is all that matters."""

    def learn_history(self, log: Log, person: int) -> Array:
        """A person's state after all of their lists."""
        state = self.start
        for number in log.lists_of(person):
            state = self.learn(state, *log.shown(number))
        return state


def shares(sizes: Array) -> Array:
    """Non-negative sizes scaled to sum to 1, or equal shares if they are all 0."""
    total = sizes.sum()
    return sizes / total if total > 0 else np.full(len(sizes), 1 / max(len(sizes), 1))
