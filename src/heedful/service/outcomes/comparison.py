"""Rates with their intervals, and whether two arms differ.

People are the independent draws: one person's lists go together, in one arm or in several.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from heedful.compute.arrays import Array
from heedful.service.outcomes.arms import GUESTS, MODEL
from heedful.studies.intervals import Estimate

FALSE_ALARMS = 0.05
"""How often equal arms are called different. All the comparisons of one report share it."""
FEWEST_PEOPLE = 30
FEWEST_EVENTS = 10
_CLEAR = 3.0
"""Below this many standard errors, looking every day would find a difference too often."""

_WORDS = {"clicks": "clicks for each list", "purchases": "purchases for each person"}


class Tally(NamedTuple):
    """In one arm, `weights[i]` people each had `lists[i]`, `clicks[i]` and `purchases[i]`."""

    lists: Array
    clicks: Array
    purchases: Array
    weights: Array

    @property
    def people(self) -> int:
        return int(self.weights @ (self.lists > 0))

    def total(self, measure: str) -> int:
        return int(self.weights @ getattr(self, measure))

    def base(self, measure: str) -> Array:
        return self.lists if measure == "clicks" else self.lists > 0

    def rate(self, measure: str) -> Estimate:
        """Clicks for each list, or purchases for each person, with a 95% interval."""
        people, total = self.people, self.total(measure)
        if not people:
            return Estimate(None)
        mean = total / int(self.weights @ self.base(measure))
        top = 1.0 if measure == "clicks" else np.inf
        if people < 2:
            return Estimate(mean)
        if not total:
            return Estimate(0.0, 0.0, min(3 / people, top))
        # The last term stands for a person who differs, where everyone so far did the same.
        variance = self.weights @ self.influence(measure) ** 2 + 1 / people**2
        reach = float(np.exp(stdtrit(people - 1, 0.975) * np.sqrt(variance)))
        return Estimate(mean, mean / reach, min(mean * reach, top))

    def influence(self, measure: str) -> Array:
        """Each person's part in the error of the rate's logarithm."""
        base, total = self.base(measure), self.total(measure)
        residuals = getattr(self, measure) - base * total / (self.weights @ base)
        return residuals / max(total, 1) * np.sqrt(self.people / (self.people - 1))


class Difference(NamedTuple):
    """`lift` is 0.2 where `arm`'s rate is a fifth higher. `errors` is that in standard errors."""

    measure: str
    arm: str
    against: str
    lift: Estimate
    errors: float

    @property
    def real(self) -> bool:
        return self.lift.above_zero or self.lift.below_zero

    @property
    def clear(self) -> bool:
        return abs(self.errors) >= _CLEAR

    def __str__(self) -> str:
        mean, low, high = (round(100 * (figure or 0)) for figure in self.lift)
        return (
            f"{self.arm} has {abs(mean):,}% {'fewer' if mean < 0 else 'more'} "
            f"{_WORDS[self.measure]} than {self.against} (between {low:+,}% and {high:+,}%)"
        )


def differences(arms: Mapping[str, Tally]) -> list[Difference]:
    """The model's arm, or else the first, against each other one for which there is enough data.

    The tallies share their `weights`, so a row is the same people in all of them.
    """
    names = sorted((name for name in arms if name != GUESTS), key=lambda name: name != MODEL)
    pairs = [
        (measure, names[0], name)
        for name in names[1:]
        for measure in _WORDS
        if _enough(measure, arms[names[0]], arms[name])
    ]
    return [_difference(*pair, arms, FALSE_ALARMS / len(pairs)) for pair in pairs]


def conclusion(arms: Mapping[str, Tally], found: list[Difference]) -> str:
    if not arms:
        return "No list has been recorded as shown. Send a choice event for each one."
    if len(arms.keys() - {GUESTS}) < 2:
        return "There is nothing to compare with. Serve with --holdback, or name an arm in choices."
    if not found:
        return (
            f"It is too early to tell: a comparison needs {FEWEST_PEOPLE} people in each arm, "
            f"and about {FEWEST_EVENTS} clicks."
        )
    real = [each for each in found if each.real]
    if not real:
        return f"No difference is real yet, since this could be chance: {_joined(found)}."
    close = not any(each.clear for each in real)
    advice = " It is a close call, so if you look every day, wait for it to last." * close
    return f"The difference is real: {_joined(real)}.{advice}"


def _joined(found: list[Difference]) -> str:
    return "; ".join(map(str, found))


def _enough(measure: str, *arms: Tally) -> bool:
    """By the events that equal arms would have, so that a poor arm is not spared the test."""
    bases = [arm.weights @ arm.base(measure) for arm in arms]
    expected = sum(arm.total(measure) for arm in arms) * min(bases) / max(sum(bases), 1)
    return min(arm.people for arm in arms) >= FEWEST_PEOPLE and expected >= FEWEST_EVENTS


def _difference(
    measure: str, name: str, against: str, arms: Mapping[str, Tally], level: float
) -> Difference:
    """On the logarithm of the ratio, which a few heavy users skew far less than the difference."""
    pair = first, second = arms[name], arms[against]
    variance = first.weights @ (first.influence(measure) - second.influence(measure)) ** 2
    # An arm with no events is given half of one, which is as uncertain as that sounds.
    variance += sum(2 if not arm.total(measure) else 1 / arm.people**2 for arm in pair)
    rates = [max(arm.total(measure), 0.5) / (arm.weights @ arm.base(measure)) for arm in pair]
    mean, error = np.log(rates[0] / rates[1]), np.sqrt(variance)
    reach = stdtrit(min(first.people, second.people) - 1, 1 - level / 2) * error
    lift = Estimate(*np.expm1([mean, mean - reach, mean + reach]).tolist())
    return Difference(measure, name, against, lift, float(mean / error))
