"""How much each link counts, and how hard each row is held back, from the data's own shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.sparse import Csr, CsrArrays
from heedful.data.feedback import Feedback

KINDS = ("ratings", "follows", "followers")

_SHARES = {"ratings": 1.0, "follows": 0.25, "followers": 0.9}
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

    def user_penalties(self, count: int) -> Array:
        return np.full(count, self.regularization, np.float32)

    def column_penalties(self, degrees: Array) -> Array:
        return (self.regularization * ((degrees + 1) / _USUAL_DEGREE) ** self.damping).astype(
            np.float32
        )

    def confident(
        self, kind: str, links: Csr, row_degrees: Array, column_degrees: Array, feedback: Feedback
    ) -> Csr:
        """`links` with each value replaced by its extra confidence."""
        scale = self.alpha * _SHARES[kind] * (1 if kind == "ratings" else self.social)
        degrees = row_degrees.astype(np.int32), column_degrees.astype(np.int32, copy=False)
        judge = feedback if kind == "ratings" else None
        return links.map(partial(_confident, scale, self.damping, *degrees, judge))


def _typical(degrees: Array) -> float:
    """The geometric mean of the degree at the end of a link."""
    degrees = degrees[degrees > 0]
    return float(np.exp(np.average(np.log(degrees), weights=degrees))) if len(degrees) else 1.0


def _interest(ratings: Csr, feedback: Feedback) -> Array:
    """1 for a like and less for other stars. A count is damped, and set against its row's mean."""
    if not feedback.adds:
        return np.where(feedback.liked(ratings.values), np.float32(1), np.float32(NOT_LIKED))
    damped = (1 + np.maximum(ratings.values, 0)) ** np.float32(COUNT_POWER)
    degrees = ratings.degrees[ratings.degrees > 0]
    means = np.add.reduceat(damped, np.cumsum(degrees) - degrees) / degrees
    return damped / np.repeat(means.astype(np.float32), degrees)


def _confident(
    scale: float,
    damping: float,
    rows: Array,
    columns: Array,
    feedback: Feedback | None,
    block: Csr,
    first_row: int,
) -> Csr:
    confident = block.with_values(_interest(block, feedback) if feedback else block.values.copy())
    _scale(confident.arrays, scale, damping, rows[first_row:], columns)
    return confident


@kernel
def _scale(link: CsrArrays, scale: float, damping: float, rows: Array, columns: Array) -> None:
    indptr, indices, values = link
    for row in range(len(indptr) - 1):
        own = np.float32((rows[row] + 1) / _USUAL_DEGREE**2)
        for entry in range(indptr[row], indptr[row + 1]):
            degrees = own * np.float32(columns[indices[entry]] + 1)
            values[entry] *= scale * degrees ** np.float32(-damping)
