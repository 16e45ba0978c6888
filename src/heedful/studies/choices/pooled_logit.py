"""The usual baseline for choice data: one multinomial logit for everybody."""

import numpy as np
from scipy.optimize import minimize

from heedful.compute.arrays import Array
from heedful.profiles.learner import Log
from heedful.profiles.space import Space

_MOST_SHOWINGS = 200_000


def design(space: Space, log: Log, places: Array | None) -> Array:
    """A column for each standardised number and each level, and a last one for the position."""
    columns = []
    for axis, values in zip(space, log.values.T, strict=True):
        if axis.numeric:
            scaled = (values - axis.low) / (axis.high - axis.low)
            known = scaled[~np.isnan(scaled)]
            centre, spread = (known.mean(), known.std() or 1.0) if len(known) else (0.0, 1.0)
            columns.append(np.nan_to_num((scaled - centre) / spread).astype(np.float32))
        else:
            bits = np.nan_to_num(values).astype(np.int64)
            columns += [(bits >> level & 1).astype(np.float32) for level in range(len(axis.levels))]
    position = np.zeros(len(log.rows)) if places is None else -np.log1p(places)
    return np.column_stack([*columns, position.astype(np.float32)])


def log_chances(scores: Array, starts: Array) -> Array:
    """The log of each showing's softmax within its list. `starts` ends with the total."""
    sizes = np.diff(starts)
    shifted = scores - np.repeat(np.maximum.reduceat(scores, starts[:-1]), sizes)
    return shifted - np.repeat(np.log(np.add.reduceat(np.exp(shifted), starts[:-1])), sizes)


def fit_logit(features: Array, log: Log, wanted: Array) -> Array:
    """The likeliest weights under a standard normal prior, given the `wanted` lists."""
    sizes = np.diff(log.lists)
    if not wanted.any():
        return np.zeros(features.shape[1])
    stride = -(-sizes[wanted].sum() // _MOST_SHOWINGS)
    wanted = wanted & ((np.cumsum(wanted) - 1) % stride == 0)
    shown, sizes = np.repeat(wanted, sizes), sizes[wanted]
    rows, chosen = features[shown].astype(np.float64), log.chosen[shown].astype(np.float64)
    starts = np.concatenate(([0], np.cumsum(sizes)))
    clicks = np.repeat(np.add.reduceat(chosen, starts[:-1]), sizes)

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_chances(rows @ weights, starts)
        value = weights @ weights / 2 - logs @ chosen
        return value, weights + (np.exp(logs) * clicks - chosen) @ rows

    start = np.zeros(features.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
