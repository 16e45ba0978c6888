"""What people did to items, as columns of ids."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.fold import Axis, Folded, fold
from heedful.data.feedback import Feedback
from heedful.data.tables.column import counted
from heedful.data.vocabulary import Ids


class Tally(NamedTuple):
    """The rows of a table that were out of the ordinary."""

    undated: int = 0
    guests: int = 0
    returns: int = 0
    cancellations: int = 0

    def notes(self) -> tuple[str, ...]:
        cancelled = f", of which {counted(self.cancellations, 'cancellation')}"
        notes = (
            f"{counted(self.undated, 'row')} with no time, taken as the earliest",
            f"{counted(self.guests, 'row')} with no user (guests) left out",
            f"{counted(self.returns, 'return')} (negative quantities)"
            f"{cancelled * bool(self.cancellations)}; each subtracts, never below 0",
        )
        return tuple(note for note, count in zip(notes, self, strict=False) if count)


@dataclass(frozen=True, eq=False, slots=True)
class Actions:
    """Checked rows in order of arrival. `values` is float32, with NO_VALUE for an empty one.

    `times` is int64 microseconds since 1970, and `steps` each person's own int64 order where there
    are no times. `kinds` is uint8, and indexes `feedback.events.names`; None is all plain ratings.
    `notes` include those of `tally`. `titles` has any that the table gave its items.
    """

    users: Ids
    items: Ids
    values: Array
    times: Array | None
    feedback: Feedback
    label: str = "ratings"
    notes: tuple[str, ...] = ()
    kinds: Array | None = None
    steps: Array | None = None
    tally: Tally = field(default_factory=Tally)
    titles: dict[str, str] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Actions:
        """Some rows, by their places or by a mask, and only the ids that they use."""
        held = {name: getattr(self, name) for name in ("values", "times", "kinds", "steps")}
        taken = {name: array[rows] for name, array in held.items() if array is not None}
        return replace(self, users=self.users.take(rows), items=self.items.take(rows), **taken)

    def folded(self, rows: Array, columns: Array, shape: tuple[int, int]) -> Folded:
        """`rows` and `columns` are the vocabularies' translations of `users` and `items`."""
        axes = Axis(self.users.codes, rows, shape[0]), Axis(self.items.codes, columns, shape[1])
        return fold(*axes, self.values, self.feedback, self.times, self.kinds, self.steps)

    def merged(self) -> Actions:
        """One plain row for each pair of user and item."""
        shape = len(self.users.texts), len(self.items.texts)
        rows, columns = (np.arange(size, dtype=np.int32) for size in shape)
        matrix, times, _ = self.folded(rows, columns, shape)
        users = Ids(self.users.texts, matrix.entry_rows(), self.users.integer)
        items = Ids(self.items.texts, matrix.indices, self.items.integer)
        return Actions(users, items, matrix.values, times, self.feedback, self.label, self.notes)
