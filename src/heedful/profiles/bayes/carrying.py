"""Moving states to an engine whose knots, levels or attributes differ."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.profiles.bayes.engine import BayesEngine
from heedful.profiles.bayes.state import (
    EXTRAS,
    MEAN,
    NEXT_CURVE,
    PULLED_UPDATES,
    RECENT,
    UPDATES,
    pack,
)

_DOUBT = 0.001
"""The share of the prior's covariance that a state regains, because moving its knots is lossy."""


def carry(old: BayesEngine, new: BayesEngine, states: list[Array], new_rows: Array) -> list[Array]:
    """Each curve is read off at the new knots. What the old engine lacked starts at the prior."""
    before = {(axis.name, axis.kind): number for number, axis in enumerate(old.space)}
    keys = enumerate((axis.name, axis.kind) for axis in new.space)
    sources = {number: before[key] for number, key in keys if key in before}
    transfer = _transfer(old, new, sources)
    same = len(old.start) == len(new.start) and np.array_equal(transfer, np.eye(new.size))
    fresh = ~transfer.any(axis=1)
    fresh_mean = new.mean(new.start) * fresh
    fresh_covariance = new.covariance(new.start) * np.outer(fresh, fresh)
    pulled = min(old.settings[PULLED_UPDATES], new.settings[PULLED_UPDATES])
    carried = []
    for state in states:
        moved = state.copy() if same else new.start.copy()
        moved[:MEAN] = state[:MEAN]
        recent = state[RECENT:MEAN].astype(np.int64)
        moved[RECENT:MEAN] = np.where(recent >= 0, new_rows[recent], -1)
        if not same:
            moved[NEXT_CURVE] = 0
            new.mean(moved)[:] = transfer @ old.mean(state) + fresh_mean
            covariance = transfer @ old.covariance(state) @ transfer.T + fresh_covariance
            pack(covariance, moved, new.start, _DOUBT)
            if state[UPDATES] < pulled:
                _move_sites(old, new, sources, state, moved)
            else:
                moved[UPDATES] = max(state[UPDATES], new.settings[PULLED_UPDATES])
        carried.append(moved)
    return carried


def _transfer(old: BayesEngine, new: BayesEngine, sources: dict[int, int]) -> Array:
    """The matrix that takes the old features' coefficients to the new ones'."""
    transfer = np.zeros((new.size, old.size))
    transfer[-EXTRAS:, -EXTRAS:] = np.eye(EXTRAS)
    for number, source in sources.items():
        axis, rows, columns = new.space[number], new.block(number), old.block(source)
        if axis.numeric:
            transfer[rows, columns] = _interpolation(new.grid[0, rows], old.grid[0, columns])
        else:
            bits = np.array([old.space[source].code(level) for level in axis.levels])
            transfer[rows, columns] = bits[:, None] >> np.arange(columns.stop - columns.start) & 1
    return transfer


def _move_sites(
    old: BayesEngine, new: BayesEngine, sources: dict[int, int], state: Array, moved: Array
) -> None:
    """Set each curve's site so that its likelihood is the old one, read off the new knots."""
    for number, source in sources.items():
        if new.space[number].numeric:
            reading = _interpolation(old.grid[0, old.block(source)], new.grid[0, new.block(number)])
            likelihood = _natural(old, state, source) - _site(old, state, source)
            carried = np.vstack((reading.T @ likelihood[:-1], likelihood[-1])) @ reading
            _site(new, moved, number)[:] = _natural(new, moved, number) - carried


def _natural(engine: BayesEngine, state: Array, axis: int) -> Array:
    """A curve's precision, over its precision times its mean."""
    block = engine.block(axis)
    precision = np.linalg.inv(engine.covariance(state)[block, block])
    return np.vstack((precision, precision @ engine.mean(state)[block]))


def _site(engine: BayesEngine, state: Array, axis: int) -> Array:
    _, size, at = engine.layout[axis].tolist()
    return state[at : at + (size + 1) * size].reshape(size + 1, size)


def _interpolation(points: Array, knots: Array) -> Array:
    """The matrix that takes a curve's values at `knots` to its values at `points`."""
    return np.column_stack([np.interp(points, knots, unit) for unit in np.eye(len(knots))])
