"""Learning from a log where newcomers should start, and checking that it helps.

Each round runs people from the current prior, then makes the prior the mixture of their
posteriors: μ₀ = mean(μ) and Σ₀ = mean(Σ) + cov(μ).
"""

from __future__ import annotations

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, serial_blas
from heedful.profiles.bayes.engine import BayesEngine
from heedful.profiles.bayes.state import DRIFT, HABITS, RECENT, pack
from heedful.profiles.bayes.update import run_people
from heedful.profiles.learner import Log

LEAST_PEOPLE = 8
_HELD_SHARE = 4
_ROUNDS, _FINAL_ROUNDS = 15, 5
_ROUND_CLICKS = 10_000
_MOST_LISTS = 100
_GROUP = 32
_DRIFTS = (0.003, 0.02)
_NEWTON = 1.0
_N0 = 0.0


def fit_population(
    cold: BayesEngine, coarse: BayesEngine, log: Log, people: Array, executor: Executor
) -> BayesEngine:
    """A population prior over `coarse`'s features, if it beats `cold` on held-out people."""
    if len(people) < LEAST_PEOPLE:
        return cold
    people = np.random.default_rng(0).permutation(people)
    held, rest = np.split(people, [len(people) // _HELD_SHARE])
    clicks = _clicks(log)
    held = _within_budget(held, clicks)
    with serial_blas():
        engine = coarse.starting_from(coarse.start, coarse.settings[DRIFT], {})
        for done in range(_ROUNDS):
            engine = _improved(engine, coarse, log, _within_budget(rest, clicks), executor)
            rest = np.roll(rest, -len(_within_budget(rest, clicks)))
            executor.progress("Profiles", done + 1, _ROUNDS + _FINAL_ROUNDS)
        rivals = [engine, *(engine.starting_from(engine.start, drift, {}) for drift in _DRIFTS)]
        gains = [_run(rival, log, held, executor)[1].sum() for rival in rivals]
        engine = rivals[int(np.argmax(gains))]
        gain = (max(gains) - _run(cold, log, held, executor)[1].sum()) / clicks[held].sum()
        facts = {"held_out_gain": float(gain), "held_out_people": len(held)}
        if not gain > 0:
            executor.progress("Profiles", _ROUNDS + _FINAL_ROUNDS, _ROUNDS + _FINAL_ROUNDS)
            return BayesEngine(cold.space, cold.rules, cold.facts | facts)
        for done in range(_ROUNDS, _ROUNDS + _FINAL_ROUNDS):
            sample = _within_budget(people, clicks, 2)
            engine, people = (
                _improved(engine, coarse, log, sample, executor),
                np.roll(people, -len(sample)),
            )
            executor.progress("Profiles", done + 1, _ROUNDS + _FINAL_ROUNDS)
    return engine.starting_from(engine.start, engine.settings[DRIFT], facts)


def _clicks(log: Log) -> Array:
    """Each person's clicks in the lists that a round reads."""
    running = np.concatenate(([0], np.cumsum(log.chosen)))[log.lists]
    firsts = log.people[:-1]
    return running[np.minimum(log.people[1:], firsts + _MOST_LISTS)] - running[firsts]


def _within_budget(people: Array, clicks: Array, times: int = 1) -> Array:
    fitting = int(np.searchsorted(np.cumsum(clicks[people]), times * _ROUND_CLICKS))
    return people[: max(fitting, LEAST_PEOPLE)]


def _run(
    engine: BayesEngine, log: Log, people: Array, executor: Executor
) -> tuple[Array, Array, Array]:
    """The sum of people's final states, their log-likelihoods, and their means."""

    def group(members: Array) -> tuple[Array, Array, Array]:
        states, gains = run_people(engine.rules, log.arrays, members, _MOST_LISTS)
        return states.sum(axis=0), gains, engine.mean(states).copy()

    groups = [people[at : at + _GROUP] for at in range(0, len(people), _GROUP)]
    totals, gains, means = zip(*executor.map(group, groups), strict=True)
    return np.sum(totals, axis=0), np.concatenate(gains), np.vstack(means)


def _improved(
    engine: BayesEngine, cold: BayesEngine, log: Log, people: Array, executor: Executor
) -> BayesEngine:
    total, _, means = _run(engine, log, people, executor)
    average, start, count = total / len(people), engine.start.copy(), len(people)
    prior, within = engine.covariance(engine.start), engine.covariance(average)
    centre = means.mean(axis=0)
    # Where each person's choices say little, the plain step would crawl. Newton's step divides
    # it by the share of the prior's variance that they explain.
    explained = np.eye(engine.size) - np.linalg.solve(prior, within).T
    step = np.linalg.solve(
        explained + _NEWTON * (np.eye(engine.size) - explained), centre - engine.mean(start)
    )
    engine.mean(start)[:] += step
    between = (means - centre).T @ (means - centre) / count
    pack(within + between, start, cold.start, _N0 / (count + _N0))
    start[HABITS:RECENT] = average[HABITS:RECENT]
    return engine.starting_from(start, engine.settings[DRIFT], {})
