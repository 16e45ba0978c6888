"""How often each item is chosen when it is shown, allowing for where in the list it was."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.kernel import kernel
from heedful.data.events.choices import Choices
from heedful.data.events.shown import MAX_SHOWN

LEAST_PEOPLE = 8
"""What is learned from fewer people is not applied to others."""

_BANDS = np.searchsorted([1, 2, 3, 4, 6, 9, 14, 24, 50], np.arange(MAX_SHOWN), "right")
_BAND_COUNT = int(_BANDS[-1]) + 1
_ITEM_DOUBT, _BAND_DOUBT = 2.0, 10.0
"""In clicks: how much evidence it takes to move halfway from the average."""
_FOLDS = 10
_GROWTH = 1.02


class ClickRates:
    """An item's lift is log((clicks + 2) / (expected + 2)), where each of its showings expects the
    site's click rate for that band of places.

    `counts` has an item's showings in each band, and then its clicks. `totals` has the site's
    showings in each band, over its clicks. The bands' rates are worked out again whenever either
    has grown by 2%, since that moves every lift. `clickers` is kept only until there are enough.
    """

    def __init__(self, items: int) -> None:
        self.counts = np.zeros((items, _BAND_COUNT + 1), np.uint32)
        self.lifts = np.zeros(items, np.float32)
        self.totals, self._rates = np.zeros((2, _BAND_COUNT)), np.zeros(_BAND_COUNT)
        self.clickers: set[str] | None = set()
        self._due = [0.0, 0.0]

    @classmethod
    def of(cls, choices: Choices, rows: Array, items: int) -> ClickRates:
        """From a log whose showings are of these rows."""
        clicks, bands = cls(items), _BANDS[_places(choices)]
        np.add.at(clicks.counts, (rows, bands), 1)
        np.add.at(clicks.counts[:, -1], rows[choices.chosen], 1)
        clicks.totals[:] = [np.bincount(bands, w, _BAND_COUNT) for w in (None, choices.chosen)]
        people = np.unique(choices.user.repeat(np.diff(choices.indptr))[choices.chosen])
        for person in people[:LEAST_PEOPLE].tolist():
            clicks._meet(choices.users.texts[person])
        clicks._settle()
        return clicks

    def __bool__(self) -> bool:
        """Whether enough people have clicked for the lifts to count."""
        return self.clickers is None

    def add(self, user: str, rows: Array, chosen: Array, shown: bool) -> None:
        """Count a list's clicks and, if it was not `shown` before, its showings. A row below 0
        holds its place and no more."""
        totals = _count(self.counts, self.totals, _BANDS, rows, chosen, shown)
        if self.clickers is not None and np.count_nonzero(chosen):
            self._meet(user)
        if totals[0] >= self._due[0] or totals[1] > self._due[1]:
            self._settle()
        else:
            _lift(self.counts, self._rates, rows, self.lifts)

    def of_items(self, rows: Array) -> Array:
        """These rows' lifts, as float64. A row below 0 has none."""
        return _gathered(self.lifts, rows)

    def surprises(self) -> tuple[Array, Array]:
        """The rows that were shown, and their clicks less those expected."""
        rows = np.flatnonzero(self.counts.any(axis=1))
        return rows, self.counts[rows, -1] - self.counts[rows, :-1] @ self._rates

    def lifts_by_others(self, choices: Choices, rows: Array) -> Array:
        """For each showing of the log that was counted, the lift without its person's tenth of the
        people. A lift that knew the click would seem to predict it."""
        if not self:
            return np.zeros(len(rows))
        folds = choices.user.repeat(np.diff(choices.indptr)) % _FOLDS
        groups = np.unique(rows.astype(np.int64) * _FOLDS + folds, return_inverse=True)[1]
        clicks, expected = (
            np.bincount(rows, each)[rows] - np.bincount(groups, each)[groups] + _ITEM_DOUBT
            for each in (choices.chosen, self._rates[_BANDS[_places(choices)]])
        )
        return np.log(clicks / expected)

    def grow(self, items: int) -> None:
        self.counts, self.lifts = with_room(self.counts, items), with_room(self.lifts, items)

    def forget(self, user: str) -> None:
        if self.clickers:
            self.clickers.discard(user)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        rows = np.flatnonzero(self.counts.any(axis=1))
        meta = {"clickers": None if self else sorted(self.clickers or ()), "due": self._due}
        sums = np.vstack((self.totals, self._rates))
        return meta, {"rows": rows, "counts": self.counts[rows], "sums": sums}

    @classmethod
    def restore(
        cls, meta: Mapping[str, Any], arrays: Mapping[str, Array], items: int, moved: Array | None
    ) -> ClickRates:
        """With `moved`, row r is now `moved[r]`, or gone if that is -1."""
        clicks, rows = cls(items), arrays["rows"] if moved is None else moved[arrays["rows"]]
        clicks.counts[rows[rows >= 0]] = arrays["counts"][rows >= 0]
        clicks.totals[:], clicks._rates[:] = arrays["sums"][:2], arrays["sums"][2]
        clicks.clickers = None if meta["clickers"] is None else set(meta["clickers"])
        clicks._due = list(meta["due"])
        if len(rows):
            _lift(clicks.counts, clicks._rates, rows.astype(np.int32), clicks.lifts)
        return clicks

    def _meet(self, user: str) -> None:
        clickers = {*(self.clickers or ()), user}
        self.clickers = clickers if len(clickers) < LEAST_PEOPLE else None

    def _settle(self) -> None:
        (showings, clicks), sums = self.totals, self.totals.sum(axis=1)
        self._due = (_GROWTH * sums).tolist()
        if sums[1]:
            self._rates = (clicks + _BAND_DOUBT) / (showings + _BAND_DOUBT * sums[0] / sums[1])
            _lift(self.counts, self._rates, np.arange(len(self.lifts), dtype=np.int32), self.lifts)


def _places(choices: Choices) -> Array:
    """Each showing's place in its list, from 0."""
    return np.arange(len(choices.item)) - choices.indptr[:-1].repeat(np.diff(choices.indptr))


@kernel
def _count(
    counts: Array, totals: Array, bands: Array, rows: Array, chosen: Array, shown: bool
) -> tuple[float, float]:
    for place in range(len(rows)):
        if rows[place] >= 0:
            counts[rows[place], bands[place]] += not shown
            counts[rows[place], _BAND_COUNT] += chosen[place]
            totals[0, bands[place]] += not shown
            totals[1, bands[place]] += chosen[place]
    showings, clicks = 0.0, 0.0
    for band in range(_BAND_COUNT):
        showings, clicks = showings + totals[0, band], clicks + totals[1, band]
    return showings, clicks


@kernel
def _gathered(lifts: Array, rows: Array) -> Array:
    found = np.empty(len(rows))
    for place in range(len(rows)):
        found[place] = lifts[rows[place]] if rows[place] >= 0 else 0.0
    return found


@kernel
def _lift(counts: Array, rates: Array, rows: Array, lifts: Array) -> None:
    for row in rows:
        if row >= 0:
            expected = _ITEM_DOUBT
            for band in range(_BAND_COUNT):
                expected += counts[row, band] * rates[band]
            lifts[row] = math.log((counts[row, _BAND_COUNT] + _ITEM_DOUBT) / expected)
