"""How sure a mean is."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from heedful.compute.arrays import Array


class Estimate(NamedTuple):
    """A mean and its 95% interval. What the data cannot give is None."""

    mean: float | None
    low: float | None = None
    high: float | None = None

    @property
    def above_zero(self) -> bool:
        return self.low is not None and self.low > 0

    @property
    def below_zero(self) -> bool:
        return self.high is not None and self.high < 0

    def text(self, spec: str, scale: float = 1.0, unit: str = "") -> str:
        if self.mean is None:
            return "not measured"
        mean = f"{self.mean * scale:{spec}}{unit}"
        if self.low is None or self.high is None:
            return mean
        return f"{mean} (95% interval {self.low * scale:{spec}} to {self.high * scale:{spec}})"


def mean_interval(values: Array, groups: Array | None = None) -> Estimate:
    """Student's interval for the mean of `values`; pass differences for a paired one.

    Values that share a group (a person's row number) may be correlated, so it is the groups that
    count as independent draws.
    """
    if not len(values):
        return Estimate(None)
    mean = float(np.mean(values, dtype=np.float64))
    totals: Array = values - mean
    if groups is not None:
        totals = np.bincount(groups, totals)[np.bincount(groups) > 0]
    draws = len(totals)
    if draws < 2:
        return Estimate(mean)
    error = np.sqrt(np.square(totals).sum() * draws / (draws - 1)) / len(values)
    reach = float(stdtrit(draws - 1, 0.975) * error)
    return Estimate(mean, mean - reach, mean + reach)


def pair_interval(values: Array, first: Array, second: Array) -> Estimate:
    """The interval for a mean over pairs of people, where pairs that share one may be correlated.

    The variance is the dyadic-robust one, and never less than that of independent pairs.
    """
    plain = mean_interval(values)
    if plain.mean is None or plain.high is None:
        return plain
    residuals = values - plain.mean
    alone = np.square(residuals).sum()
    totals = np.bincount(np.concatenate((first, second)), np.tile(residuals, 2))
    widening = np.sqrt(max(np.square(totals).sum() / alone - 1, 1)) if alone else 1
    reach = float((plain.high - plain.mean) * widening)
    return Estimate(plain.mean, plain.mean - reach, plain.mean + reach)


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    if first.mean is None or second.mean is None:
        return Estimate(None)
    mean = first.mean - second.mean
    if first.high is None or second.high is None:
        return Estimate(mean)
    reach = float(np.hypot(first.high - first.mean, second.high - second.mean))
    return Estimate(mean, mean - reach, mean + reach)
