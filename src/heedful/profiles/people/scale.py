"""Putting a batch model's scores on a scale that depends on the person alone, never on the list."""

from collections.abc import Callable

import numpy as np

from heedful.compute.arrays import Array

Batch = Callable[[Array], Array] | None
"""One person's batch scores for int32 item rows."""

_REFERENCE_ITEMS = 128
_FARTHEST = 100.0


def reference_items(raters: Array) -> Array:
    """Items spread evenly over the ratings, and so like those that people really meet."""
    order = np.argsort(raters, kind="stable")
    running = np.cumsum(raters[order] + 1e-3)
    if len(order) > _REFERENCE_ITEMS:
        marks = (np.arange(_REFERENCE_ITEMS) + 0.5) * running[-1] / _REFERENCE_ITEMS
        order = order[np.searchsorted(running, marks)]
    return np.unique(order).astype(np.int32)


def standardised(batch: Callable[[Array], Array], rows: Array, reference: Array) -> Array:
    """The rows' scores, in standard deviations from the reference items' mean."""
    scores, centre, spread = with_scale(batch, rows, reference)
    return np.clip((scores - centre) / spread, -_FARTHEST, _FARTHEST)


def with_scale(
    batch: Callable[[Array], Array], rows: Array, reference: Array
) -> tuple[Array, float, float]:
    """The rows' scores, and the mean and standard deviation of the reference items'."""
    scores = batch(np.concatenate((reference, rows))).astype(np.float64)
    known, size = scores[: len(reference)], max(len(reference), 1)
    centre = float(known.sum()) / size
    spread = (float(np.square(known - centre).sum()) / size) ** 0.5
    return scores[len(reference) :], centre, spread if spread > 1e-6 * abs(centre) else 1.0
