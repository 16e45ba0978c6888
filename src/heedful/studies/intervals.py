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

    def text(self, spec: str, scale: float = 1.0) -> str:
        if self.mean is None:
            return "not measured"
        if self.low is None or self.high is None:
            return f"{self.mean * scale:{spec}}"
        low, high = self.low * scale, self.high * scale
        return f"{self.mean * scale:{spec}} (95% interval {low:{spec}} to {high:{spec}})"


def mean_interval(values: Array, groups: Array | None = None) -> Estimate:
    """Student's interval for the mean of `values`; pass differences for a paired one.

    Values that share a group (a person's row number) may be correlated, so it is the groups that
    count as independent draws.
    """
    if not len(values):
        return Estimate(None)
    mean = float(np.mean(values, dtype=np.float64))
    totals = values - mean
    if groups is not None:
        totals = np.bincount(groups, totals)[np.bincount(groups) > 0]
    draws = len(totals)
    if draws < 2:
        return Estimate(mean)
    error = np.sqrt(np.square(totals).sum() * draws / (draws - 1)) / len(values)
    reach = float(stdtrit(draws - 1, 0.975) * error)
    return Estimate(mean, mean - reach, mean + reach)
