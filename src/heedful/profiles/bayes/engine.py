"""Bayes laid out for one catalogue."""

from dataclasses import replace

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.ids import Json
from heedful.profiles.bayes import bounds, features, update
from heedful.profiles.bayes.reading import is_own, read_trait
from heedful.profiles.bayes.state import (
    BATCH,
    COUNT,
    DRIFT,
    FIRST,
    HABITS,
    LAST,
    LATELY,
    MEAN,
    PULLED_UPDATES,
    unpack,
)
from heedful.profiles.learner import Engine, Log, Trait, shares
from heedful.profiles.space import Space

ARRAYS = ("start", "layout", "grid", "settings", "curves")
_STEEP = 10
"""So that click rates reorder only items that are about as near."""
_EVERY_ROW = np.empty(0, np.int32)
_LEAST_BATCH_WEIGHT = 0.1
"""In prior standard deviations. Lists are served in the batch model's units, so its weight has to
stay above 0."""


class BayesEngine(Engine):
    def __init__(self, space: Space, rules: update.Rules, facts: dict[str, Json]) -> None:
        self.space, self.rules, self.facts = space, rules, facts
        self.start, self.layout, self.grid, self.settings, _ = rules
        self.informed = facts.get("prior") == "population"
        self.size = self.grid.shape[1]
        row = self.size + BATCH
        variance = float(self.start[MEAN + self.size + row * (row + 3) // 2])
        self._least_batch_weight = max(_LEAST_BATCH_WEIGHT * variance**0.5, 1e-3)

    def block(self, axis: int) -> slice:
        """Where an axis lies among the features."""
        first = int(self.layout[axis, FIRST])
        return slice(first, first + int(self.layout[axis, COUNT]))

    def mean(self, state: Array) -> Array:
        return state[..., MEAN : MEAN + self.size]

    def covariance(self, state: Array) -> Array:
        return unpack(state, self.size)

    def starting_from(self, start: Array, drift: float, facts: dict[str, Json]) -> BayesEngine:
        """The same features under a population's prior, which needs no pulls and so no sites."""
        start = start[: MEAN + self.size * (self.size + 3) // 2].copy()
        start[:HABITS] = 0
        settings = self.settings.copy()
        settings[DRIFT], settings[PULLED_UPDATES] = drift, 0
        rules = start, self.layout, self.grid, settings, self.rules[-1]
        return BayesEngine(self.space, rules, {**facts, "prior": "population"})

    def learn(self, state: Array, values: Array, rows: Array, batch: Array, chosen: Array) -> Array:
        return update.learn(state, self.rules, values, rows, batch, chosen)

    def learn_history(self, log: Log, person: int) -> Array:
        return update.run_people(self.rules, log.arrays, np.array([person]), len(log.lists))[0][0]

    def utilities(self, state: Array, values: Array, rows: Array) -> Array:
        return features.utilities(state, self.layout, self.grid, values, rows)

    def cells(self, values: Array) -> Array:
        return bounds.cells(self.layout, self.grid, values)

    def ceilings(
        self, state: Array, cells: Array, rows: Array | None, axis: int, column: Array
    ) -> Array:
        rows = _EVERY_ROW if rows is None else rows
        return bounds.ceilings(state, self.layout, self.grid, cells, rows, axis, column)

    def ceilings_beyond(self, state: Array, levels: Array, axis: int, gaps: Array) -> Array:
        mean = self.mean(state)
        rest, missing = max(mean[LAST], 0) + max(mean[LATELY], 0), mean * self.grid[1]
        for number, most in enumerate(levels.tolist()):
            if number != axis:
                heights = sorted(mean[self.block(number)].tolist(), reverse=True)
                numeric = self.space[number].numeric
                best = heights[0] if numeric else sum(max(each, 0) for each in heights[:most])
                rest += max(best, missing[self.block(number)].sum())
        block = self.block(axis)
        beyond = np.maximum.accumulate(mean[block][::-1])[::-1]
        own = np.interp(gaps, self.grid[0, block], beyond)
        return rest + np.where(np.isnan(gaps), missing[block].sum(), own)

    def wanting_least(self, axis: int) -> Array:
        state, block = self.start.copy(), self.block(axis)
        self.mean(state)[:BATCH] = 0
        self.mean(state)[block] = _STEEP * self.mean(self.start)[block]
        return state

    def parts(self, state: Array, values: Array, row: int) -> Array:
        listed = values[None], np.array([row], np.int32), np.zeros(1)
        terms = features.encode(state, self.layout, self.grid, *listed, 0.0)[:, 0] * self.mean(
            state
        )
        parts = [terms[self.block(axis)].sum() for axis in range(len(self.space))]
        return np.array([*parts, terms[LAST] + terms[LATELY]])

    def batch_weight(self, state: Array) -> float:
        return max(float(state[MEAN + self.size + BATCH]), self._least_batch_weight)

    def probabilities(self, state: Array, values: Array, rows: Array, batch: Array) -> Array:
        chances = update.predict(state, self.rules, values, rows, batch)
        return chances / chances.sum()

    def traits(self, state: Array, doubt: bool = False) -> list[Trait]:
        both, found = [(self.mean(each), self.covariance(each)) for each in (state, self.start)], []
        for number, axis in enumerate(self.space):
            block = self.block(number)
            now, start = ((mean[block], covariance[block, block]) for mean, covariance in both)
            trait = read_trait(axis, self.grid[0, block], *now, doubt)
            found.append(replace(trait, own=is_own(*now, *start)))
        weights = shares(np.array([trait.weight for trait in found])).tolist()
        return [replace(each, weight=weight) for each, weight in zip(found, weights, strict=True)]

    def arrays(self) -> dict[str, Array]:
        return dict(zip(ARRAYS, self.rules, strict=True))
