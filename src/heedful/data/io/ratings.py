"""The ratings table, and what its values mean."""

from __future__ import annotations

import re
from numbers import Real
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.actions import Actions
from heedful.data.feedback import NO_VALUE, Feedback, Kind
from heedful.data.tables import schemas
from heedful.data.tables.cells import read_ids, truth
from heedful.data.tables.column import ABSENT, NO_TIME, Column, counted, quoted
from heedful.data.tables.limits import MAX_RATING
from heedful.data.tables.numbers import read_numbers
from heedful.data.tables.options import Options
from heedful.data.tables.records import Records
from heedful.data.tables.table import Table, read_table
from heedful.data.tables.times import read_times
from heedful.data.vocabulary import Ids
from heedful.errors import HeedfulError

_USUAL_SCALES = (1, 5, 10, 20, 100)
_ODD_SCALES = (2, 3, 4, 6, 7)
_ENOUGH_AT_TOP = 100
_STRAY_SHARE = 0.01
_LIKELY_RATING = re.compile("(?<!ope)rating|(stars|score|plays)$")
_KIND_OF: dict[str, Kind] = {
    **dict.fromkeys(f"{schemas.STARS} {schemas.WEAK_STARS}".split(), "stars"),
    **dict.fromkeys(schemas.COUNTS.split(), "counts"),
}


def read_ratings(
    source: Any,
    feedback: Feedback | None = None,
    *,
    kind: str | None = None,
    scale: float | None = None,
    empty_ok: bool = False,
    **options: Any,
) -> Actions:
    """Read ratings. A model's `feedback` is kept to; without one, it is worked out."""
    _check_settings(kind, scale)
    settings = Options.of(**options)
    table = read_table(source, schemas.RATINGS, settings, empty_ok)
    if kind != "visits" and not any(key.endswith("rating") for key, _ in settings.columns):
        _refuse_likely_rating(table)
    users, items = read_pair(table, "user", "item")
    kind = feedback.kind if feedback else kind or ("stars" if scale else None)
    column = table.roles.get("rating")
    # A visit is one row, whatever else the row holds, unless a model's visits get counts.
    if kind == "visits" and not (feedback and _named_kind(table) != "stars"):
        column = None
    numbers = None if column is None else _numbers(column)
    if (
        column is None
        or numbers is None
        or not (feedback or table.headings or numbers.max(initial=-1) >= 0)
    ):
        if kind == "stars" and feedback is None:
            raise HeedfulError(
                f"{table.source.label}: stars need a rating column; "
                "name it with --columns rating=NAME"
            )
        values = np.full(len(table), NO_VALUE if kind == "stars" else 1, np.float32)
        feedback = feedback or Feedback("counts" if kind == "counts" else "visits")
    else:
        if kind not in (None, "stars") and isinstance(table.source, Records):
            # A record with no count is one visit, whatever the records beside it hold.
            numbers[[cell is ABSENT for cell in column.cells]] = 1
        values = column.spread(numbers)
        known = feedback is not None
        feedback = feedback or _inferred(column, numbers, values, kind or _named_kind(table), scale)
        if feedback.kind == "stars" and numbers.max(initial=0) > np.float32(feedback.scale):
            fix = "fit again with a larger --scale" if known else "set --scale or --kind counts"
            raise column.fault(
                int(np.argmax(numbers > np.float32(feedback.scale))),
                f"is above the top of the scale, {feedback.scale:g}; correct it, or {fix}",
            )
    times, notes = read_time_column(table)
    return Actions(users, items, values, times, feedback, table.source.label, table.notes + notes)


def read_pair(table: Table, first: str, second: str) -> tuple[Ids, Ids]:
    """Two columns of ids. A header that comes again, as in joined files, is not taken for a row."""
    left, right = read_ids(table.roles[first]), read_ids(table.roles[second])
    names = table.headings.get(first), table.headings.get(second)
    if table.source.separator and names[0] in left.texts and names[1] in right.texts:
        again = left.codes == left.texts.index(names[0])
        again &= right.codes == right.texts.index(names[1])
        if again.any():
            raise table.roles[first].row_fault(
                int(again.argmax()), "is the header once more; remove this line"
            )
    return left, right


def read_time_column(table: Table) -> tuple[Array | None, tuple[str, ...]]:
    """Each row's time, if there are any, and a note of those that had none."""
    if "time" not in table.roles or not len(table):
        return None, ()
    times = read_times(table.roles["time"])
    if times.min() > NO_TIME:
        return times, ()
    missing = times == NO_TIME
    if missing.all():
        return None, ()
    note = f"{counted(int(missing.sum()), 'row')} with no time, taken as the earliest"
    return np.where(missing, times[~missing].min() - 1, times), (note,)


def _check_settings(kind: str | None, scale: float | None) -> None:
    if kind not in (None, "stars", "counts", "visits"):
        raise HeedfulError(f"kind must be stars, counts or visits, not {kind!r}")
    if scale is not None and not (isinstance(scale, Real) and 0 < scale <= 1e6):
        raise HeedfulError(f"scale must be the highest rating possible, such as 5, not {scale!r}")
    if scale is not None and kind not in (None, "stars"):
        raise HeedfulError(f"a scale applies to stars, not to {kind}; leave one of them out")


def _refuse_likely_rating(table: Table) -> None:
    """A column such as `my_rating` must not turn stars into visits by being passed over."""
    if "rating" in table.roles:
        return
    for name in table.source.names:
        if name not in table.headings.values() and _LIKELY_RATING.search(schemas.bare(name)):
            raise HeedfulError(
                f"{table.source.header_place or table.source.label}: {quoted(name)} may hold the "
                "ratings; say so with --columns rating=NAME, or leave it out with --kind visits"
            )


def _named_kind(table: Table) -> Kind | None:
    return _KIND_OF.get(schemas.bare(table.headings.get("rating", "")))


def _numbers(column: Column) -> Array:
    """float32 for each of the column's `cells`. Thumbs, as true and false, are 1 and 0."""
    try:
        numbers = read_numbers(column)
    except HeedfulError:
        truths = list(map(truth, column.cells))
        if None in truths:
            raise
        numbers = np.array(truths)
    wrong = (numbers < 0) | (numbers > MAX_RATING)
    if wrong.any():
        at = int(wrong.argmax())
        problem = "is negative" if numbers[at] < 0 else f"is above the limit of {MAX_RATING:g}"
        raise column.fault(at, f"{problem}; correct it, or empty it to mean seen but not rated")
    return np.fmax(numbers, NO_VALUE).astype(np.float32, copy=False)


def _inferred(
    column: Column, numbers: Array, values: Array, kind: str | None, scale: float | None
) -> Feedback:
    top = float(numbers.max(initial=0))
    if kind == "counts" or (kind is None and top > 10):
        return Feedback("counts")
    doubled = 2 * numbers
    halves = bool((doubled == np.rint(doubled)).all() and (numbers != np.rint(numbers)).any())
    return Feedback("stars", float(scale or _scale(column, values, top)), halves)


def _scale(column: Column, values: Array, top: float) -> int:
    """The smallest usual scale that holds every rating, unless many stop at an unusual top."""
    if top in _ODD_SCALES and np.count_nonzero(values == top) >= _ENOUGH_AT_TOP:
        return int(top)
    if top <= 0:
        return 5
    for scale in _USUAL_SCALES:
        if top <= scale:
            return scale
        if scale in (5, 10):
            # One slip, such as 55 for 5, must not turn every other rating into a dislike.
            above, rated = np.count_nonzero(values > scale), np.count_nonzero(values >= 0)
            if rated >= 20 and above <= max(1, _STRAY_SHARE * rated):
                raise column.row_fault(
                    int(np.argmax(values > scale)),
                    f"is above {scale}, unlike nearly all the others; "
                    "correct it, or set --scale or --kind counts",
                )
    return _USUAL_SCALES[-1]
