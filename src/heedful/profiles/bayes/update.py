"""One person's update for one list: absorb each click, watch for a change, then pull or drift."""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel, routine
from heedful.profiles.bayes.choice import absorb, chances
from heedful.profiles.bayes.features import encode
from heedful.profiles.bayes.peaks import pull
from heedful.profiles.bayes.state import (
    ALARM,
    COUNT,
    DRIFT,
    EXTRAS,
    FIRST,
    HABITS,
    MEAN,
    NEXT_CURVE,
    PULLED_UPDATES,
    RECENT,
    RECENT_COUNT,
    SITE,
    STRAYS,
    UPDATES,
    USE_POSITION,
    WEIGHTS,
    mirror,
    pack,
    unpack,
)
from heedful.profiles.learner import CHOICES

Rules = tuple[Array, Array, Array, Array, Array]
"""The starting state, the layout, the grid, the settings, and the curves' priors."""

_ALARM_LEVEL = 5.0
_UNEASY, _UNEASY_DRIFT = 1.6, 0.007
"""An alarm above what one stray click can raise speeds the drift, for tastes that half change."""
_HABIT_DRIFT = 0.003
_OUTSIDER = 0.3
_EARLY_UPDATES, _EARLY_PULLS, _LATER_PULLS = 12, 5, 2


@kernel
def learn(
    before: Array, rules: Rules, values: Array, rows: Array, batch: Array, chosen: Array
) -> Array:
    state = before.copy()
    learn_in_place(state, rules, values, rows, batch, chosen)
    return state


@routine
def learn_in_place(
    state: Array, rules: Rules, values: Array, rows: Array, batch: Array, chosen: Array
) -> float:
    """Returns the clicks' log-likelihood, less that of blind guesses."""
    start, layout, grid, settings, _ = rules
    features = encode(state, layout, grid, values, rows, batch, settings[USE_POSITION])
    size = grid.shape[1]
    mean, covariance = state[MEAN : MEAN + size], unpack(state, size)
    gain, clicks = 0.0, 0
    for pick in range(len(chosen)):
        if not chosen[pick]:
            continue
        if clicks:
            mirror(covariance)
        clicks += 1
        odds, meant = absorb(state, mean, covariance, features, pick)
        gain += math.log(odds)
        surprise = -math.log(0.8 * ((1 - STRAYS[0]) * meant + STRAYS[0]) + 0.2)
        state[ALARM] = max(state[ALARM] + surprise, 0.0)
        if state[ALARM] > _ALARM_LEVEL:
            for slot in range(UPDATES, len(state)):
                state[slot] = start[slot]
            covariance = unpack(state, size)
            if not settings[PULLED_UPDATES]:
                _doubt_the_population(mean, covariance)
            absorb(state, mean, covariance, features, pick)
        for slot in range(RECENT + RECENT_COUNT - 1, RECENT, -1):
            state[slot] = state[slot - 1]
        state[RECENT] = max(rows[pick], -1)
    state[CHOICES] += 1
    state[UPDATES] += 1
    for slot in range(HABITS, RECENT):
        state[slot] += _HABIT_DRIFT * (start[slot] - state[slot])
    pulling = state[UPDATES] <= settings[PULLED_UPDATES]
    if pulling:
        mirror(covariance)
        _pull_in_turn(state, mean, covariance, rules)
    drift = min(settings[DRIFT] + _UNEASY_DRIFT * max(state[ALARM] - _UNEASY, 0.0), 1.0)
    pack(covariance, state, start, 0.0 if pulling else drift)
    return gain


@routine
def _doubt_the_population(mean: Array, covariance: Array) -> None:
    """A population that agrees gives a narrow prior, which someone unlike it could never leave."""
    for row in range(len(mean) - EXTRAS):
        mean[row] *= 0.5
        covariance[row, row] += _OUTSIDER
        for column in range(row + 1):
            covariance[row, column] += mean[row] * mean[column]
    mirror(covariance)


@routine
def _pull_in_turn(state: Array, mean: Array, covariance: Array, rules: Rules) -> None:
    _, layout, _, settings, curves = rules
    count = 0
    for axis in range(len(layout)):
        count += layout[axis, SITE] >= 0
    most = max(_EARLY_PULLS if state[UPDATES] <= _EARLY_UPDATES else _LATER_PULLS, count // 3)
    for _ in range(min(count, most)):
        axis = int(state[NEXT_CURVE])
        while layout[axis, SITE] < 0:
            axis = (axis + 1) % len(layout)
        state[NEXT_CURVE] = (axis + 1) % len(layout)
        size, at = layout[axis, COUNT], layout[axis, SITE]
        site = state[at : at + (size + 1) * size].reshape((size + 1, size))
        prior = curves[axis]
        stiffness = prior[1 + size : 1 + 2 * size, :size].copy()
        first = layout[axis, FIRST]
        pull(
            mean,
            covariance,
            first,
            site,
            stiffness,
            prior[1 : 1 + size],
            prior[0],
            settings[WEIGHTS:],
        )


@kernel
def predict(state: Array, rules: Rules, values: Array, rows: Array, batch: Array) -> Array:
    _, layout, grid, settings, _ = rules
    features = encode(state, layout, grid, values, rows, batch, settings[USE_POSITION])
    size = grid.shape[1]
    return chances(state, state[MEAN : MEAN + size], unpack(state, size), features)


@kernel
def run_people(
    rules: Rules, log: tuple[Array, ...], people: Array, most_lists: int
) -> tuple[Array, Array]:
    """Each person's state after their first lists, and the log-likelihood gained over guessing."""
    starts, lists, values, rows, batch, chosen = log
    states, gains = np.empty((len(people), len(rules[0]))), np.zeros(len(people))
    for place in range(len(people)):
        state, first = states[place], starts[people[place]]
        for slot in range(len(state)):
            state[slot] = rules[0][slot]
        for number in range(first, min(starts[people[place] + 1], first + most_lists)):
            lo, hi = lists[number], lists[number + 1]
            gains[place] += learn_in_place(
                state, rules, values[lo:hi], rows[lo:hi], batch[lo:hi], chosen[lo:hi]
            )
    return states, gains
