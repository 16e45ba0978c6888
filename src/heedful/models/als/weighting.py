"""How much each link counts, and how hard each row is held back, from the data's own shape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.sparse import Csr, CsrArrays
from heedful.data.feedback import Feedback

KINDS = ("ratings", "follows", "followers")

Rule = tuple[float, float, float, float, float]
"""A weighting as kernels take it: each kind's alpha · share, the damping, and the stars above which
an item is liked, or −1 for counts."""

_SOCIAL_SHARES = 0.25, 0.9
NOT_LIKED = 0.6
COUNT_POWER = 0.35
_USUAL_DEGREE = 20
_PENALTY_PER_ALPHA = 3.5
_LEAST_PENALTY = 10.0
_BEARABLE = 0.5
_ALPHA_TIMES_DENSITY = 0.07
_ALPHA_RANGE = (2.0, 60.0)


@dataclass(frozen=True)
class Weighting:
    """A link between a user with d links and a column with p has the extra confidence

        c = alpha · share · (d/20)^−damping · (p/20)^−damping,

    and the column has the penalty `regularization` · (p/20)^damping. With a damping of 0.2 the
    noise in the weighted matrix has about the same spectral norm whatever the data's size, so the
    best penalty is nearly a fixed multiple of alpha. Where follows are `mutual`, followers would
    only repeat them, and are left out.
    """

    alpha: float
    regularization: float
    damping: float
    social: float
    mutual: bool

    @classmethod
    def suited(
        cls,
        ratings: Csr,
        alpha: float | None,
        regularization: float | None,
        damping: float,
        social: float,
        mutual: bool,
    ) -> Weighting:
        """Fill in what is left out. The sparser the ratings, the more each must count."""
        links = _typical(ratings.degrees) * _typical(ratings.column_counts())
        if alpha is None:
            density = links / max(ratings.nnz, 1)
            alpha = np.clip(_ALPHA_TIMES_DENSITY / density, *_ALPHA_RANGE)
        if regularization is None:
            # A penalty near the matrix's largest singular value would leave nothing but zeros.
            bearable = _BEARABLE * (1 + alpha) * np.sqrt(links)
            regularization = min(_PENALTY_PER_ALPHA * alpha + _LEAST_PENALTY, bearable)
        return cls(float(alpha), float(regularization), float(damping), float(social), mutual)

    def rule(self, feedback: Feedback) -> Rule:
        follows, followers = (self.social * share for share in _SOCIAL_SHARES)
        scales = self.alpha, self.alpha * follows, self.alpha * followers * (not self.mutual)
        return *scales, self.damping, -1.0 if feedback.adds else float(feedback.liked_above)

    def column_penalties(self, degrees: Array) -> Array:
        return (self.regularization / degree_weights(degrees, self.damping)).astype(np.float32)


def degree_weights(degrees: Array, damping: float) -> Array:
    return ((degrees + 1.0) / _USUAL_DEGREE) ** -damping


degree_weight: Callable[[Any, float], Any] = inline(degree_weights)


def _typical(degrees: Array) -> float:
    """The geometric mean of the degree at the end of a link."""
    degrees = degrees[degrees > 0]
    return float(np.exp(np.average(np.log(degrees), weights=degrees))) if len(degrees) else 1.0


@inline
def interest(value: float, rule: Rule) -> float:
    """1 for a like, less for other stars, and a count damped. A 0 was seen, and no more."""
    liked_above = rule[4]
    if value == 0:
        return 0.0
    if liked_above >= 0:
        return 1.0 if value > liked_above else NOT_LIKED
    return 2**COUNT_POWER if value == 1 else (1.0 + max(value, 0)) ** COUNT_POWER


@inline
def usual_interest(values: Array, start: int, end: int, stride: int, rule: Rule) -> float:
    """What a person's interests are set against: 1 for stars, and their mean for counts."""
    whole, count = 0.0, 0
    for entry in range(start, end if rule[4] < 0 else start, stride):
        whole += interest(values[entry], rule)
        count += values[entry] != 0
    return whole / count if count else 1.0


def confident(rule: Rule, rows: Array, columns: Array, block: Csr, first_row: int) -> Csr:
    """Ratings with their extra confidence as values, given each row's and column's weight."""
    return block.with_values(_confidence(block.arrays, rule, rows[first_row:], columns))


@kernel
def _confidence(link: CsrArrays, rule: Rule, rows: Array, columns: Array) -> Array:
    indptr, indices, values = link
    confidence = np.empty(len(values), np.float32)
    for row in range(len(indptr) - 1):
        start, end = indptr[row], indptr[row + 1]
        own = rule[0] * rows[row] / usual_interest(values, start, end, 1, rule)
        for entry in range(start, end):
            confidence[entry] = own * interest(values[entry], rule) * columns[indices[entry]]
    return confidence
