"""What a ratings table's values mean, judged from how often each one occurs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import cast

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.kinds import EventKinds
from heedful.data.feedback import Feedback, Kind
from heedful.data.tables import schemas
from heedful.data.tables.column import listed, quoted
from heedful.errors import HeedfulError

_USUAL_SCALES = (1, 5, 10, 20, 100)
_ODD_SCALES = (2, 3, 4, 6, 7)
_ENOUGH_AT_TOP = 100
_STRAY_SHARE = 0.01
_PLACE = re.compile(r"column \d+")
RATING_WORD = re.compile(r"(?<![a-z])(rat(e|ed|ing)|stars?|review(ed)?|score)(?![a-z])", re.I)
_KIND_OF: dict[str, Kind] = {
    **dict.fromkeys(f"{schemas.STARS} {schemas.WEAK_STARS} {schemas.LIKED}".split(), "stars"),
    **dict.fromkeys(schemas.COUNTS.split(), "counts"),
}


@dataclass(frozen=True)
class Stated:
    """What the caller says of the values. `hf.read` explains each field."""

    kind: str | None = None
    scale: float | None = None
    lowest: float | None = None
    unrated: float | None = None
    signs: Mapping[str, int] | None = None
    goal: str | None = None

    def __post_init__(self) -> None:
        if self.kind not in (None, "stars", "counts", "visits"):
            self._refuse("kind", "stars, counts or visits")
        if self.scale is not None and not (isinstance(self.scale, Real) and 0 < self.scale <= 1e6):
            self._refuse("scale", "the highest rating possible, such as 5")
        if self.lowest is not None and not (isinstance(self.lowest, Real) and self.lowest > -1e6):
            self._refuse("lowest", "the lowest rating possible, such as -10")
        if self.unrated is not None and not isinstance(self.unrated, Real):
            self._refuse("unrated", "the number that means seen and not rated, such as -1")
        if self.scaled and self.kind not in (None, "stars"):
            problem = f"a scale applies to stars, not to {self.kind}; leave one of them out"
            raise HeedfulError(problem, field="kind", value=self.kind)

    @property
    def scaled(self) -> bool:
        return (self.scale, self.lowest, self.unrated) != (None, None, None)

    def _refuse(self, name: str, wanted: str) -> None:
        value = getattr(self, name)
        raise HeedfulError(f"{name} must be {wanted}, not {value!r}", field=name, value=value)


@dataclass(frozen=True)
class Evidence:
    """A table's numbers with the rows that hold each, and its words for events.

    `heading` is the name of the values' column, or None if there is no such column.
    """

    label: str
    heading: str | None
    numbers: Array
    counts: Array
    words: frozenset[str]

    @classmethod
    def joined(cls, parts: Sequence[Evidence]) -> Evidence:
        return replace(
            parts[0],
            numbers=np.concatenate([part.numbers for part in parts]),
            counts=np.concatenate([part.counts for part in parts]),
            words=frozenset().union(*(part.words for part in parts)),
        )

    def rows(self, matching: Array) -> int:
        return int(self.counts[matching].sum())


def doubt(
    heading: str, problem: str, field: str = "rating", source: str | None = None
) -> HeedfulError:
    """The error for a column that could be misread."""
    name = heading if _PLACE.fullmatch(heading) else quoted(heading)
    return HeedfulError(f"{name} {problem}", field=field, value=heading, source=source)


def named_kind(heading: str | None) -> Kind | None:
    return _KIND_OF.get(schemas.bare(heading or ""))


def infer(seen: Evidence, stated: Stated) -> Feedback:
    """The likeliest meaning. Values that stray from it are left for the reader to point out."""
    events = EventKinds.of(stated.signs, stated.goal).including(sorted(seen.words))[0]
    if events.goal is not None and events.goal not in events.names:
        problem = f"the goal {quoted(stated.goal)} is not among the kinds of event, which are "
        raise HeedfulError(
            problem + (listed(events.words) or "none"), field="goal", source=seen.label
        )
    kind = cast(Kind, stated.kind or ("stars" if stated.scaled else _kind(seen)))
    if kind != "stars":
        return Feedback(kind, events=events)
    if seen.heading is None:
        problem = "stars need a rating column; name it with --columns rating=NAME"
        raise HeedfulError(problem, field="rating", source=seen.label)
    unrated = _unrated(seen) if (stated.unrated, stated.lowest) == (None, None) else stated.unrated
    kept = seen.numbers != unrated
    seen = replace(seen, numbers=seen.numbers[kept], counts=seen.counts[kept])
    lowest = -_reach(seen, stated.scale) if stated.lowest is None else min(stated.lowest, 0)
    top = stated.scale or (-lowest if lowest and stated.lowest is None else _top(seen))
    halves = _are_multiples(seen.numbers, 0.5) and not _are_multiples(seen.numbers, 1)
    return Feedback("stars", float(top - lowest), halves, events, float(lowest) + 0.0, unrated)


def _are_multiples(numbers: Array, unit: float) -> bool:
    return bool(np.allclose(numbers / unit, np.rint(numbers / unit), 2e-7, 1e-4))


def _kind(seen: Evidence) -> Kind:
    numbers, heading = seen.numbers, seen.heading or ""
    bare_value = schemas.bare(heading) == "value"
    unheaded = not heading or _PLACE.fullmatch(heading)
    if (not numbers.any() and bare_value) or (not len(numbers) and (unheaded or seen.words)):
        return "counts" if len(seen.words) > 1 else "visits"
    if named := named_kind(heading):
        return named
    top, coarse = numbers.max(initial=0), any(_are_multiples(numbers, u) for u in (0.1, 0.25))
    if _are_multiples(numbers, 0.01) and not coarse and numbers.min() >= 0 and top > 1:
        problem = f"may hold prices, such as {numbers[np.argmax(numbers % 0.5)]:g}"
        fix = "leave them out with --kind visits, or use them with --kind stars or --kind counts"
        raise doubt(heading, f"{problem}; {fix}", source=seen.label)
    if top > 10 or (bare_value and seen.words and not any(map(RATING_WORD.search, seen.words))):
        return "counts"
    rows, ones, twos, fives = seen.rows(numbers > 0), *(seen.rows(numbers == n) for n in (1, 2, 5))
    low = 2 * ones >= rows or (ones + twos >= 0.7 * rows and ones >= 0.3 * rows and top > 3)
    if rows >= 8 and low and twos >= fives and top > 1 and seen.rows(numbers <= 0) < ones / 2:
        problem = f"is mostly 1 or 2, like counts, but stops at {top:g}, like stars"
        fix = "say which with --kind counts or --kind stars"
        raise doubt(heading, f"{problem}; {fix}", source=seen.label)
    return "stars"


def _is_common(seen: Evidence, matching: Array, least: int) -> bool:
    return seen.rows(matching) >= max(least, 2 * _STRAY_SHARE * seen.counts.sum())


def _unrated(seen: Evidence) -> float | None:
    """Sites with stars from 1 up often write -1 for an item that was seen and not rated."""
    low = seen.numbers <= 0
    apart = (seen.numbers[low] == -1).all() and seen.numbers.max(initial=0) > 3
    return -1.0 if apart and _is_common(seen, low, 2) else None


def _reach(seen: Evidence, top: float | None) -> float:
    """How far below 0 a scale that is centred on 0 goes, or 0 if its negative values are slips."""
    numbers, below = seen.numbers, seen.numbers < 0
    if not below.any():
        return 0
    low, high = -float(numbers.min()), float(numbers.max())
    thumbs = (np.abs(numbers) == 1).all() or (low == 1 >= high and _is_common(seen, below, 2))
    graded = len(np.unique(numbers[below])) > 1 and _is_common(seen, below, 3) and 2 * low >= high
    if not (thumbs or graded):
        return 0
    ends = (1, *_ODD_SCALES[:2], *_USUAL_SCALES[1:])
    return top or next((end for end in ends if max(low, high) <= end), ends[-1])


def _top(seen: Evidence) -> int:
    """The smallest usual scale that holds every rating, unless many stop at an unusual top."""
    top, rated = float(seen.numbers.max(initial=0)), seen.counts.sum()
    if top in _ODD_SCALES and seen.rows(seen.numbers == top) >= _ENOUGH_AT_TOP:
        return int(top)
    for scale in _USUAL_SCALES:
        above = seen.rows(seen.numbers > scale)
        # One slip, such as 55 for 5, must not turn every other rating into a dislike.
        slips = rated >= 20 and above <= max(1, _STRAY_SHARE * rated)
        # Nor must a code for no rating, such as 99, however common it is.
        code = top >= 99 and above == seen.rows(seen.numbers == top) and 2 * above < rated
        if top > 0 and (not above or (scale in (5, 10) and (slips or code))):
            return scale
    return _USUAL_SCALES[-1] if top > 0 else 5
