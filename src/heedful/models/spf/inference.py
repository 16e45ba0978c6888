"""SPF's coordinate ascent: the Poisson engine's rule, with each rating also shared among friends.

An echo is a rating (u, i) together with a follow (u, v) where v rated i too. With E a geometric
mean, a rating's whole rate is Z_ui = E_θu·E_βi + Σ_echoes E_τuv·R_vi, and τ's posterior is

    S_uv = a + E_τuv · Σ_echoes R_vi · R_ui / Z_ui        Q_uv = b + Σ_i R_vi
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, cut, sweep_ranges
from heedful.compute.lanes import padded
from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.models.poisson.engine import Factor
from heedful.models.poisson.kernels import to_geometric
from heedful.models.spf import kernels

PRIOR = 0.3
"""The shape and the rate of the Gamma prior on θ and β."""


class Influence:
    """τ's posterior for some users' `follows`, and the social rate of each of their `ratings`.

    `friends` holds everyone's ratings, and `rates` everyone's Q. Only follows with an echo are
    updated, since the others keep the prior's shape.
    """

    def __init__(
        self,
        ratings: Csr,
        follows: Csr,
        friends: Rows,
        rates: Array,
        shape: float,
        executor: Executor,
    ) -> None:
        self.follows, self.shape, self.executor = follows, shape, executor
        ranges = sweep_ranges([follows.indptr])
        links = ratings.arrays, follows.arrays, friends.arrays
        found = executor.map(lambda rows: kernels.find_echoes(*rows, *links), ranges)
        counts, entries, values = (np.concatenate(part) for part in zip(*found, strict=True))
        self.echoing = counts > 0
        self.indptr = follows.select(self.echoing).indptr
        self.echoes = np.append(0, np.cumsum(counts[self.echoing])), entries, values
        self.ranges = cut(self.echoes[0][self.indptr] + ratings.indptr)

        active = int(self.indptr[-1])
        self.rates, self.active_shapes = np.ones((2, padded(active)), np.float32)
        self.rates[:active] = rates[follows.indices[self.echoing]]
        self.active_shapes[:active] = shape
        self.geometric = np.empty_like(self.rates)
        self.rating_indptr = ratings.indptr
        self.social = np.zeros(ratings.nnz, np.float32)

    def spread(self) -> None:
        """Bring `social` up to date with τ."""
        self.geometric[:] = self.active_shapes
        to_geometric(self.geometric, self.rates)
        self._run(kernels.spread_influence, self.rating_indptr)

    def update(self, ratings: Csr, preference: Factor, traits: Factor) -> None:
        tables = preference.geometric, traits.geometric
        self._run(kernels.update_influence, ratings.arrays, *tables, self.shape, self.active_shapes)
        self.spread()

    def shapes(self) -> Csr:
        """Every follow's S."""
        values = np.full(self.follows.nnz, self.shape, np.float32)
        values[self.echoing] = self.active_shapes[: self.indptr[-1]]
        return self.follows.with_values(values)

    def _run(self, kernel: Callable[..., None], *rest: object) -> None:
        shared = self.indptr, self.echoes, self.geometric, self.social, *rest
        self.executor.map(lambda rows: kernel(*rows, *shared), self.ranges)


class SocialInference:
    """Updates θ, β, then τ."""

    def __init__(
        self, data: Dataset, count: int, prior: tuple[float, float], seed: int, executor: Executor
    ) -> None:
        random = np.random.default_rng(seed)
        ratings = data.ratings.collect()
        self.executor, self.social = executor, False
        self.ratings = ratings.with_values(data.feedback.strengths(ratings.values))
        self.raters = self.ratings.transposed()
        self.ranges = [sweep_ranges([link.indptr]) for link in (self.ratings, self.raters)]
        self.by_item = np.argsort(ratings.indices, kind="stable")
        self.social_by_item = np.zeros(ratings.nnz, np.float32)
        self.factors = {
            name: Factor.start(rows, count, PRIOR, random)
            for name, rows in zip(("preference", "traits"), ratings.shape, strict=True)
        }
        for factor in self.factors.values():
            factor.rates[:] = PRIOR
        friends, rates = Rows(self.ratings), influence_rates(self.ratings, prior[1])
        follows = data.follows.collect()
        self.influence = Influence(self.ratings, follows, friends, rates, prior[0], executor)

    def admit_influence(self) -> None:
        self.social = True
        self.influence.spread()

    def step(self, keep_means: bool = True) -> None:
        preference, traits = self.factors.values()
        social = self.influence.social
        if self.social:
            np.take(social, self.by_item, out=self.social_by_item, mode="clip")
        sides = (
            (preference, traits, self.ratings, social),
            (traits, preference, self.raters, self.social_by_item),
        )
        for side, ranges in zip(sides, self.ranges, strict=True):
            update(*side, keep_means, ranges, self.executor)
        if self.social:
            self.influence.update(self.ratings, preference, traits)

    @property
    def state(self) -> dict[str, Array]:
        state = {key: a for name, own in self.factors.items() for key, a in own.state(name).items()}
        # `admit_influence` works out the rest of τ's posterior from these.
        return state | {"follows/shapes": self.influence.active_shapes}

    @property
    def means(self) -> dict[str, Array]:
        return {name: factor.means for name, factor in self.factors.items()}


def update(
    own: Factor,
    other: Factor,
    link: Csr,
    social: Array,
    keep_means: bool,
    ranges: list[tuple[int, int]],
    executor: Executor,
) -> None:
    shared = link.arrays, social, own.arrays, other.geometric, own.prior(other.totals), keep_means
    sums = executor.map(lambda rows: kernels.update_factor(rows[0], rows[1], *shared), ranges)
    own.totals[:] = np.sum(sums, axis=0)


def influence_rates(ratings: Csr, prior_rate: float) -> Array:
    """The Q of every follow of each user."""
    volumes = np.bincount(ratings.entry_rows(), ratings.values, ratings.shape[0])
    return (prior_rate + volumes).astype(np.float32)
