"""Putting a batch model's scores on a scale that depends on the person alone, never on the list."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.learner import Log
from heedful.profiles.space import Space

ModelScores = Callable[[Array], Array] | None
"""The batch model's scores of int32 item rows, for one person."""

_REFERENCE_ITEMS = 128
_FARTHEST = 100.0
_MOST_SHOWINGS = 60_000
_FIRMNESS = 4.0
"""The precision of the prior on each pooled weight."""
_LEAST_MODEL, _LEAST_CLICKS = 0.05, 0.15
_UTILITY = 0.5
"""A log-odds, in the units of a standardised score of ordinary weight."""


class Mix(NamedTuple):
    """The one score that a learner weighs: `model` · standardised batch score + `clicks` · lift."""

    model: float = 1.0
    clicks: float = 0.75

    def of(self, scores: Array, lifts: Array | float) -> Array:
        """Rounded as a packed choice keeps it."""
        mixed = self.model * scores + self.clicks * lifts
        mixed = np.maximum(np.minimum(mixed, _FARTHEST), -_FARTHEST)
        return mixed.astype(np.float16).astype(np.float64)

    @classmethod
    def fitted(cls, space: Space, log: Log, lifts: Array, rated: bool) -> Mix:
        """By one Newton step of a logit for everybody, beside the position and the attributes."""
        lists = log.lists[: max(int(np.searchsorted(log.lists, _MOST_SHOWINGS)), 2)]
        part, starts, sizes = slice(lists[-1]), lists[:-1], np.diff(lists)
        levels = (axis.indicators(log.values[part, at]) for at, axis in enumerate(space))
        features = np.column_stack(
            (log.batch[part], lifts[part], np.log1p(log.places[part]), *levels)
        )
        features -= (np.add.reduceat(features, starts) / sizes[:, None]).repeat(sizes, 0)
        shares = (np.add.reduceat(log.chosen[part], starts, dtype=np.float64) / sizes).repeat(sizes)
        slope = log.chosen[part] @ features
        slope[:2] += _FIRMNESS * np.array(cls())
        curvature = (features.T * shares) @ features + _FIRMNESS * np.eye(len(slope))
        model, clicks = np.linalg.solve(curvature, slope)[:2].round(3).tolist()
        clicks = max(clicks, _LEAST_CLICKS)
        if not rated:
            return cls(1.0, _UTILITY * clicks)
        ratio = clicks / max(model, _LEAST_MODEL)
        size = float(np.hypot(1, ratio * lifts.std()))
        return cls(1 / size, ratio / size)


def reference_items(raters: Array) -> Array:
    """Items spread evenly over the ratings, and so like those that people really meet."""
    order = np.argsort(raters, kind="stable")
    running = np.cumsum(raters[order] + 1e-3)
    if len(order) > _REFERENCE_ITEMS:
        marks = (np.arange(_REFERENCE_ITEMS) + 0.5) * running[-1] / _REFERENCE_ITEMS
        order = order[np.searchsorted(running, marks)]
    return np.unique(order).astype(np.int32)


def standardised(model: Callable[[Array], Array], rows: Array, reference: Array) -> Array:
    """The rows' scores, in standard deviations from the reference items' mean."""
    scores, centre, spread = with_scale(model, rows, reference)
    return np.clip((scores - centre) / spread, -_FARTHEST, _FARTHEST)


def with_scale(
    model: Callable[[Array], Array], rows: Array, reference: Array
) -> tuple[Array, float, float]:
    """The rows' scores, and the mean and standard deviation of the reference items'."""
    scores = model(np.concatenate((reference, rows))).astype(np.float64)
    known, size = scores[: len(reference)], max(len(reference), 1)
    centre = float(known.sum()) / size
    spread = (float(np.square(known - centre).sum()) / size) ** 0.5
    return scores[len(reference) :], centre, spread if spread > 1e-6 * abs(centre) else 1.0
