"""The settings of Bayes, and the engine that they give for a catalogue."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.ids import Json
from heedful.errors import HeedfulError, check_number
from heedful.profiles.bayes.carrying import carry
from heedful.profiles.bayes.engine import ARRAYS, BayesEngine
from heedful.profiles.bayes.population import fit_population
from heedful.profiles.bayes.prior import Beliefs, Curve
from heedful.profiles.bayes.state import (
    BATCH,
    DRIFT,
    EXTRAS,
    HABITS,
    LAST,
    LATELY,
    MEAN,
    POSITION,
    RECENT,
    SITE,
    USE_POSITION,
)
from heedful.profiles.learner import Engine, Floats, Learner, Log, Rows, Saved
from heedful.profiles.space import Space

_SPREAD = 1.2
_REPEAT_SPREAD = 0.6
_PULLED_UPDATES = 50
_FIXED_HABITS = np.outer([0, 1, 0], [1, 0]).ravel()
_OPEN_HABITS = np.outer([0.45, 0.35, 0.2], [0.85, 0.15]).ravel()
_POPULATION_KNOTS = 7


@dataclass(frozen=True)
class Bayes(Learner):
    """The default learner.

    `knots` is the most points on one attribute's curve; left out, it is 13 for up to six numeric
    attributes and falls to 7. `position` allows for people favouring the top of a list. `habits`
    learns how noisy each person is and how often they click at random. `population` learns from a
    choice log where newcomers should start. `drift` is the share of certainty lost at each choice.
    """

    knots: int | None = None
    position: bool = True
    habits: bool = True
    population: bool = True
    drift: float = 0.00005

    name: ClassVar[str] = "bayes"
    label: ClassVar[str] = "Bayes"
    beliefs: ClassVar[Beliefs] = Beliefs()

    def __post_init__(self) -> None:
        if self.knots is not None:
            check_number("Bayes: knots", self.knots, 2, 21, whole=True)
        check_number("Bayes: drift", self.drift, 0, 1)
        for setting in ("position", "habits", "population"):
            if not isinstance(getattr(self, setting), bool):
                raise HeedfulError(
                    f"Bayes: {setting} must be true or false, not {getattr(self, setting)!r}"
                )

    def engine(self, space: Space, values: Floats) -> BayesEngine:
        numbers = sum(axis.numeric for axis in space)
        knots = self.knots or min(max(80 // max(numbers, 1), 7), 13)
        return self._cold(space, values, knots, self.position)

    def restore(self, space: Space, facts: dict[str, Json], arrays: Saved) -> Engine:
        start, layout, grid, settings, curves = (arrays[name] for name in ARRAYS)
        return BayesEngine(space, (start, layout, grid, settings, curves), facts)

    def carried(self, old: Engine, new: Engine, states: list[Floats], moved: Rows) -> list[Floats]:
        assert isinstance(old, BayesEngine)
        assert isinstance(new, BayesEngine)
        return carry(old, new, states, moved)

    def fit(
        self, space: Space, values: Floats, log: Log, executor: Executor, people: Rows | None = None
    ) -> Engine:
        settings = replace(self, position=self.position and log.items_move)
        cold = settings.engine(space, values)
        if not self.population:
            return cold
        coarse = self._cold(space, values, self.knots or _POPULATION_KNOTS, settings.position)
        people = np.arange(len(log)) if people is None else people
        return fit_population(cold, coarse, log, people, executor)

    def relaid(self, old: Engine, space: Space, values: Floats) -> Engine:
        assert isinstance(old, BayesEngine)
        position = self.position and bool(old.settings[USE_POSITION])
        if not (old.informed and self.population):
            return replace(self, position=position).engine(space, values)
        coarse = self._cold(space, values, self.knots or _POPULATION_KNOTS, position)
        start = carry(old, coarse, [old.start], np.empty(1))[0]
        return coarse.starting_from(start, float(old.settings[DRIFT]), old.facts)

    def _cold(self, space: Space, values: Array, knots: int, position: bool) -> BayesEngine:
        curves = {
            number: Curve.of(
                axis, values[:, number], knots, self.beliefs, sum(a.numeric for a in space)
            )
            for number, axis in enumerate(space)
            if axis.numeric
        }
        counts = [len(curves[n].knots if n in curves else a.levels) for n, a in enumerate(space)]
        size, beliefs = sum(counts) + EXTRAS, self.beliefs
        layout = np.array(
            [(sum(counts[:n]), count, -1) for n, count in enumerate(counts)], np.int64
        ).reshape(-1, 3)
        mean, covariance = np.zeros(size), _SPREAD**2 * np.eye(size)
        mean[BATCH] = _SPREAD
        covariance[POSITION, POSITION] = beliefs.position**2
        covariance[LAST, LAST] = covariance[LATELY, LATELY] = _REPEAT_SPREAD**2
        shapes = max((len(curve.masses) for curve in curves.values()), default=0)
        knots = max([knots, *(len(curve.knots) for curve in curves.values())])
        grid, tables = np.zeros((2, size)), np.zeros((len(space), 1 + 2 * knots, shapes))
        sites: list[Array] = []
        site_start = MEAN + size + size * (size + 1) // 2
        for number, (first, count, _) in enumerate(layout.tolist()):
            block = slice(first, first + count)
            if number not in curves:
                grid[1, block] = space[number].frequencies(values[:, number])
                covariance[block, block] /= max(grid[1, block].sum(), 1)
                continue
            curve = curves[number]
            mean[block], covariance[block, block], _ = curve.moments(beliefs, len(curves))
            grid[:, block] = curve.knots, curve.typical
            tables[number] = curve.table(beliefs, len(curves), tables.shape[1])
            precision = np.linalg.inv(covariance[block, block])
            layout[number, SITE] = site_start + sum(map(len, sites))
            sites.append(np.vstack((precision, precision @ mean[block])).ravel())
        header = np.zeros(MEAN)
        header[HABITS:RECENT] = _OPEN_HABITS if self.habits else _FIXED_HABITS
        header[RECENT:] = -1
        start = np.concatenate((header, mean, covariance[np.tril_indices(size)], *sites))
        settings = np.array(
            [position, self.drift, _PULLED_UPDATES, *beliefs.weights(len(curves)).flat]
        )
        return BayesEngine(space, (start, layout, grid, settings, tables), {"prior": "cold"})
