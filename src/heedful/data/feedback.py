"""What the values in a ratings table mean."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.kinds import EventKinds
from heedful.data.tables.limits import MAX_RATING
from heedful.errors import HeedfulError

Kind = Literal["stars", "counts", "visits"]

NO_VALUE = -1.0
"""The stored value of a rating that was empty: attention, with no preference."""


@dataclass(frozen=True)
class Feedback:
    """Stars, counts or visits, and the kinds of event.

    Stars are stored from 0 to `scale`. On the site they run from `lowest`, which is 0 or less, to
    `top`, and `unrated` is the site's number, if it has one, for "seen and not rated".
    """

    kind: Kind = "stars"
    scale: float = 5.0
    halves: bool = False
    events: EventKinds = field(default_factory=EventKinds, repr=False)
    lowest: float = 0.0
    unrated: float | None = None

    def facts(self) -> dict[str, object]:
        """Everything, in a form that JSON can hold."""
        events = {"names": list(self.events.names), "signs": dict(self.events.signs)}
        return {**vars(self), "events": {**events, "goal": self.events.goal}}

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> Feedback:
        """The inverse of `facts`. What is left out takes its default."""
        held, events = facts.get("events"), EventKinds()
        if held:
            events = EventKinds(tuple(held["names"]), tuple(held["signs"].items()), held["goal"])
        return cls(**{**facts, "events": events})

    @property
    def top(self) -> float:
        return self.scale + self.lowest

    def stored(self, values: Iterable[object], field: str | None = None) -> Array:
        """Values as the site gives them, checked, as stored float32. None is `unstated`.

        An error has the `row` and the `value` at fault.
        """
        given, field = list(values), field or self.column
        numbers = np.array([self._number(value) for value in given], np.float64)
        if found := self.misfit(numbers):
            row, problem = found
            problem = f'{field} "{str(given[row])[:60]}" {problem}'
            raise HeedfulError(problem, field=field, row=row, value=given[row])
        return np.where(np.isnan(numbers), np.float32(self.unstated), self.shifted(numbers))

    def _number(self, value: object) -> float:
        if isinstance(value, bool | np.bool_):
            return float(value) if self.adds else self.top if value else self.lowest
        try:
            return np.nan if value is None else float(value)  # type: ignore[arg-type]
        except TypeError, ValueError, OverflowError:
            return np.inf

    def misfit(self, numbers: Array, fix: str | None = None) -> tuple[int, str] | None:
        """The first of the site's numbers that cannot be stored, and why. NaN is an empty one."""
        top = MAX_RATING if self.adds else self.top
        with np.errstate(over="ignore"):
            rounded = numbers.astype(np.float32, copy=False)
        wrong = (rounded < np.float32(self.lowest)) | (rounded > np.float32(top))
        if self.unrated is not None:
            wrong &= rounded != np.float32(self.unrated)
        if not wrong.any():
            return None
        at, empty = int(wrong.argmax()), "correct it, or empty it to mean seen but not rated"
        if np.isinf(numbers[at]):
            return at, "is not a finite number"
        if numbers[at] > MAX_RATING:
            return at, f"is above the limit of {MAX_RATING:g}; {empty}"
        if numbers[at] > top:
            fix = fix or "fit again with a larger --scale"
            return at, f"is above the top of the scale, {top:g}; correct it, or {fix}"
        if self.lowest:
            return at, f"is below the bottom of the scale, {self.lowest:g}; {empty}"
        return at, f"is negative; {empty}"

    def shifted(self, numbers: Array) -> Array:
        """The site's numbers, which must fit, as stored. NaN becomes NO_VALUE."""
        if self.unrated is not None:
            numbers = np.where(numbers == self.unrated, np.nan, numbers)
        moved = np.maximum(numbers - self.lowest, 0) if self.lowest else numbers
        return np.fmax(moved, NO_VALUE).astype(np.float32, copy=False)

    def shown(self, values: Array | Iterable[float]) -> Array:
        """Stored values on the site's own scale, as float32, with NaN where there is none."""
        held = np.asarray(values, np.float32)
        moved = np.round(held.astype(np.float64) + self.lowest, 4) if self.lowest else held
        return np.where(held < 0, np.nan, moved).astype(np.float32)

    @property
    def adds(self) -> bool:
        """Whether a pair's rows add up, as counts do, or the latest stands, as stars do."""
        return self.kind != "stars"

    @property
    def column(self) -> str:
        """The name of the values' column in a table."""
        return "count" if self.adds else "rating"

    @property
    def unstated(self) -> float:
        """The value of a row that gives none: one visit, or seen and not rated."""
        return 1.0 if self.adds else NO_VALUE

    @property
    def liked_above(self) -> float:
        return 3 * self.scale / 5 if self.kind == "stars" else 0.0

    def liked(self, values: Array) -> Array:
        return values > np.float32(self.liked_above)

    def __str__(self) -> str:
        if self.kind != "stars":
            return self.kind
        span = f"from {self.lowest:g} to" if self.lowest else "out of"
        return f"stars {span} {self.top:g}" + (", with halves" if self.halves else "")

    def strengths(self, values: Array) -> Array:
        """The counts that a Poisson model sees: float32, and 0 where there is no value."""
        strengths = np.maximum(values, np.float32(0))
        if self.kind != "stars":
            strengths += 1
            return np.log2(strengths, out=strengths)
        if self.scale > 10:
            strengths *= np.float32(10 / self.scale)
        elif self.halves:
            strengths *= 2
        return strengths
