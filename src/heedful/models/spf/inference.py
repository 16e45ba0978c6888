"""SPF's coordinate ascent: the Poisson engine's rule, with each rating also shared among friends.

With E a geometric mean, a rating's whole rate is Z_ui = E_θu·E_βi + Σ E_τuv·R_vi, summed over its
followee ratings. Each sweep works that out afresh, so that only factors and τ pass between the
sweeps. τ's posterior is

    S_uv = a + E_τuv · Σ_i R_vi · R_ui / Z_ui        Q_uv = b + Σ_i R_vi
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.simd import padded
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.models.poisson.engine import Factor, as_counts
from heedful.models.poisson.kernels import to_geometric
from heedful.models.spf import kernels
from heedful.models.spf.followee_ratings import find_followee_ratings, no_followee_ratings

PRIOR = 0.3
"""The shape and the rate of the Gamma prior on θ and β."""

Update = Callable[[Array, bool], None]
"""Takes each follow's E_τ, and whether to keep the means."""


class Influence:
    """τ's posterior for some users' `follows`, given the Q of following each user."""

    def __init__(self, follows: Csr, rates: Array, shape: float) -> None:
        self.follows, self.shape = follows, shape
        self._shapes, self._rates = np.ones((2, padded(follows.nnz)), np.float32)
        self._rates[: follows.nnz] = rates[follows.indices]
        self.shapes = follows.with_values(self._shapes[: follows.nnz])
        self.shapes.values[:] = shape

    def geometric(self) -> Array:
        geometric = self._shapes.copy()
        to_geometric(geometric, self._rates)
        return geometric

    def plan(
        self,
        preference: Factor,
        traits: Factor,
        ratings: Csr,
        followee_ratings: Csr,
        executor: Executor,
    ) -> Update:
        indptr = self.follows.indptr
        people = np.column_stack((np.arange(len(indptr) - 1), indptr[:-1], indptr[1:]))
        sweep = executor.plan(
            kernels.update_influence, [ratings, followee_ratings], [people], np.concatenate
        )

        def update(influence: Array, keep_means: bool) -> None:
            shared = preference.geometric, traits.geometric, influence, self.shape
            self.shapes.values[:] = sweep(*shared, untouched=(0,))

        return update


def plan_factor(
    own: Factor, other: Factor, link: Csr, followee_ratings: Csr, executor: Executor
) -> Update:
    sweep = executor.plan(kernels.update_factor, [link, followee_ratings], own.arrays)

    def update(influence: Array, keep_means: bool) -> None:
        shared = other.geometric, influence, own.prior(other.totals), keep_means
        own.totals[:] = sweep(*shared, untouched=(1,) if keep_means else (1, 2))

    return update


class SocialInference:
    """Updates θ and β, and then τ once it has been admitted."""

    def __init__(
        self, data: Dataset, count: int, prior: tuple[float, float], seed: int, executor: Executor
    ) -> None:
        random = np.random.default_rng(seed)
        self.executor, self.social = executor, False
        self.ratings = data.ratings.map(partial(as_counts, data.feedback))
        self.raters = self.ratings.transposed(executor)
        self.factors = {
            name: Factor.start(rows, count, PRIOR, random)
            for name, rows in zip(("preference", "traits"), self.ratings.shape, strict=True)
        }
        for factor in self.factors.values():
            factor.rates[:] = PRIOR
        rates = influence_rates(self.ratings, prior[1])
        self.influence = Influence(data.follows.collect(), rates, prior[0])
        self._plan(*map(no_followee_ratings, self.ratings.shape))

    def admit_influence(self) -> None:
        self.social = True
        self._updates.clear()
        self._plan(
            *find_followee_ratings(self.ratings, self.raters, self.influence.follows, self.executor)
        )

    def _plan(self, by_user: Csr, by_item: Csr) -> None:
        preference, traits = self.factors.values()
        people = preference, traits, self.ratings, by_user, self.executor
        items = traits, preference, self.raters, by_item, self.executor
        self._updates: list[Update] = [plan_factor(*people), plan_factor(*items)]
        if self.social:
            self._updates.append(self.influence.plan(*people))

    def step(self, keep_means: bool = True) -> None:
        influence = self.influence.geometric() if self.social else np.empty(0, np.float32)
        for update in self._updates:
            update(influence, keep_means)

    @property
    def state(self) -> dict[str, Array]:
        state = {key: a for name, own in self.factors.items() for key, a in own.state(name).items()}
        return state | {"follows/shapes": self.influence.shapes.values}

    @property
    def means(self) -> dict[str, Array]:
        return {name: factor.means for name, factor in self.factors.items()}


def influence_rates(ratings: Csr, prior_rate: float) -> Array:
    """The Q of every follow of each user."""
    return ratings.map(partial(_rates_column, prior_rate)).collect().values


def _rates_column(prior_rate: float, block: Csr, first_row: int) -> Csr:
    rates = (prior_rate + kernels.volumes(block.arrays)).astype(np.float32)
    return Csr(np.arange(len(rates) + 1), np.zeros(len(rates), np.int32), rates, 1)
