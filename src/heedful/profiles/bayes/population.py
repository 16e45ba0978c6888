"""Learning from a log where newcomers should start, and checking that it helps.

Each round runs people from the current prior, then makes the prior the mixture of their
posteriors: μ₀ = mean(μ) and Σ₀ = mean(Σ) + cov(μ). Where each person's choices say little, that
alone would crawl. So the mean takes Newton's step, and in the early rounds each attribute's
variance is scaled by how far people moved, over how far the prior expected them to.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, serial_blas
from heedful.data.ids import Json
from heedful.profiles.bayes.engine import BayesEngine
from heedful.profiles.bayes.state import COUNT, DRIFT, EXTRAS, HABITS, RECENT, pack
from heedful.profiles.bayes.update import run_people
from heedful.profiles.clicks import LEAST_PEOPLE
from heedful.profiles.learner import Log

_HELD_SHARE = 4
_SCALING_ROUNDS, _TRIAL_ROUNDS, _ROUNDS = 8, 12, 16
_ROUND_CLICKS = 8_000
_MOST_LISTS = 100
_GROUP = 32
_DRIFTS = (0.003, 0.02)
_SHARES = (1.0, 0.8, 0.6, 0.45)
_MOST_GROWTH = 3.0


def fit_population(
    cold: BayesEngine, coarse: BayesEngine, log: Log, people: Array, executor: Executor
) -> BayesEngine:
    """A population prior over `coarse`'s features, if held-out people say that it beats
    `cold` by more than a standard error."""
    if len(people) < LEAST_PEOPLE:
        return cold
    people = np.random.default_rng(0).permutation(people)
    held, rest = np.split(people, [len(people) // _HELD_SHARE])
    fit = _Fit(coarse, log, executor)
    held = fit.sample(held)
    with serial_blas():
        fit.rounds(rest, range(_TRIAL_ROUNDS))
        start = fit.engine.start
        rivals = [fit.engine, *(coarse.starting_from(start, drift, {}) for drift in _DRIFTS)]
        gains = [fit.run(rival, held)[1] for rival in rivals]
        best = int(np.argmax(np.sum(gains, axis=1)))
        shrunk = [gains[best], *(fit.run(_shrunk(rivals[best], s), held)[1] for s in _SHARES[1:])]
        kept = int(np.argmax(np.sum(shrunk, axis=1)))
        kept *= _clear(shrunk[kept] - shrunk[0])
        leads = shrunk[kept] - fit.run(cold, held)[1]
        gain = leads.sum() / fit.clicks[held].sum()
        facts: dict[str, Json] = {"held_out_gain": float(gain), "held_out_people": len(held)}
        if not _clear(leads):
            executor.progress("Profiles", _ROUNDS, _ROUNDS)
            return BayesEngine(cold.space, cold.rules, cold.facts | facts)
        fit.engine = rivals[best]
        fit.rounds(people, range(_TRIAL_ROUNDS, _ROUNDS))
    start, facts["share_kept"] = _shrunk(fit.engine, _SHARES[kept]).start, _SHARES[kept]
    return coarse.starting_from(start, fit.engine.settings[DRIFT], facts)


def _clear(leads: Array) -> bool:
    """Whether the mean is above 0 by more than a standard error."""
    return bool(leads.mean() > leads.std(ddof=1) / np.sqrt(len(leads)))


def _shrunk(engine: BayesEngine, share: float) -> BayesEngine:
    """A prior with a share of the attributes' mean and covariance. Their many weights fit the log's
    own people too well, at the cost of the batch score's one."""
    start, scales = engine.start.copy(), np.ones(engine.size)
    scales[:-EXTRAS] = share
    engine.mean(start)[:] *= scales
    pack(engine.covariance(start) * np.sqrt(np.outer(scales, scales)), start, start, 0.0)
    return engine.starting_from(start, engine.settings[DRIFT], {})


class _Fit:
    """The prior so far. A round reads a bounded number of clicks, however long the log is."""

    def __init__(self, coarse: BayesEngine, log: Log, executor: Executor) -> None:
        self.engine = coarse.starting_from(coarse.start, coarse.settings[DRIFT], {})
        self._cold, self._log, self._executor = self.engine.start, log, executor
        sizes = [*coarse.layout[:, COUNT], *[1] * EXTRAS]
        self._blocks = np.repeat(np.arange(len(sizes)), sizes)
        running, firsts = np.concatenate(([0], np.cumsum(log.chosen)))[log.lists], log.people[:-1]
        self.clicks = running[np.minimum(log.people[1:], firsts + _MOST_LISTS)] - running[firsts]

    def sample(self, people: Array) -> Array:
        fitting = int(np.searchsorted(np.cumsum(self.clicks[people]), _ROUND_CLICKS))
        return people[: max(fitting, LEAST_PEOPLE)]

    def rounds(self, people: Array, numbers: range) -> None:
        for number in numbers:
            sample = self.sample(people)
            people = np.roll(people, -len(sample))
            start = self._improved(sample, number >= _SCALING_ROUNDS)
            self.engine = self.engine.starting_from(start, self.engine.settings[DRIFT], {})
            self._executor.progress("Profiles", number + 1, _ROUNDS)

    def run(self, engine: BayesEngine, people: Array) -> tuple[Array, Array, Array]:
        """People's mean final state, and each one's log-likelihood over guessing and μ."""

        def group(members: Array) -> tuple[Array, Array, Array]:
            states, gains = run_people(engine.rules, self._log.arrays, members, _MOST_LISTS)
            return states.sum(axis=0), gains, engine.mean(states).copy()

        groups = [people[at : at + _GROUP] for at in range(0, len(people), _GROUP)]
        totals, gains, means = zip(*self._executor.map(group, groups), strict=True)
        return np.sum(totals, axis=0) / len(people), np.concatenate(gains), np.vstack(means)

    def _improved(self, people: Array, settling: bool) -> Array:
        engine, cold, count = self.engine, self._cold, len(people)
        average, _, means = self.run(engine, people)
        start = engine.start.copy()
        prior, within = engine.covariance(start), engine.covariance(average)
        precision, centre = np.linalg.inv(prior), means.mean(axis=0)
        between = (means - centre).T @ (means - centre) / count
        sizes, directions = np.linalg.eigh(prior - within)
        explained = (directions * np.maximum(sizes, 0)) @ directions.T

        # Each of `between` and `explained` estimates the curvature, so their sum gives a half step.
        doubt = np.linalg.inv(engine.covariance(cold)) / count
        curvature = precision @ (between + explained) @ precision + doubt
        slope = precision @ (centre - engine.mean(start)) - doubt @ engine.mean(start - cold)
        engine.mean(start)[:] += np.linalg.solve(curvature, slope)

        found, expected = (
            np.bincount(self._blocks, (precision * each).sum(axis=1)) + 1 / count
            for each in (between, explained)
        )
        growth = np.maximum(found, 1e-9) / np.maximum(expected, 1e-9)
        most = 1.0 if settling else _MOST_GROWTH
        stretch = np.sqrt(growth.clip(1 / most, most))[self._blocks]
        pack((within + between) * np.outer(stretch, stretch), start, cold, 0.0)
        if settling:
            start[HABITS:RECENT] = average[HABITS:RECENT]
        return start
