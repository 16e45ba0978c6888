"""TrustSVD's settings and its fit."""

from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.vectors import pad_rows
from heedful.data.dataset import Dataset
from heedful.errors import HeedfulError
from heedful.models.base import MAX_FACTORS, MAX_ITERATIONS, MAX_SEED, Fitted, Model
from heedful.models.community import Community
from heedful.models.factors.scorer import fitted_factors
from heedful.models.trustsvd.descent import Parameters, epoch, inverse_roots
from heedful.models.trustsvd.serving import RatingScale, RatingScorer, serving_arrays

_START_SPREAD = 0.1
_DIVERGED = 1e6


@dataclass(frozen=True)
class TrustSVD(Model):
    """Predicts ratings, helped by what a user rated and whom they follow (Guo, Zhang and
    Yorke-Smith 2015). It is built for RMSE, and makes poor top lists.

    `regularization` is the paper's λ and `trust_weight` its λ_t. An iteration is one epoch.
    """

    factors: int = 10
    iterations: int = 100
    seed: int = 0
    learning_rate: float = 0.005
    regularization: float = 1.2
    trust_weight: float = 0.9

    name = "trustsvd"
    label = "TrustSVD"
    uses_follows = True
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "factors": (2, 64),
        "regularization": (0.1, 3.0),
        "trust_weight": (0.05, 2.0),
        "iterations": (1, 200),
    }

    def __post_init__(self) -> None:
        self.check("factors", 1, MAX_FACTORS, whole=True)
        self.check("iterations", 1, MAX_ITERATIONS, whole=True)
        self.check("seed", 0, MAX_SEED, whole=True)
        self.check("learning_rate", 1e-6, 1)
        self.check("regularization", 1e-4, 100)
        self.check("trust_weight", 0, 100)

    def start(self, shape: tuple[int, int], random: np.random.Generator) -> Parameters:
        users, items = shape

        def table(rows: int) -> Array:
            return pad_rows(
                random.standard_normal((rows, self.factors), np.float32) * _START_SPREAD
            )

        biases = np.zeros(users, np.float32), np.zeros(items, np.float32)
        return Parameters(table(users), table(items), table(items), table(users), *biases)

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        ratings, follows = data.ratings.collect(), data.follows.collect()
        scale = RatingScale.of(ratings.values, data.feedback)
        ratings = ratings.with_values(scale.targets(ratings.values, data.feedback))
        counts = ratings.degrees, ratings.column_counts(), follows.degrees, follows.column_counts()
        roots = tuple(map(inverse_roots, counts))
        random = np.random.default_rng(self.seed)
        parameters = self.start(ratings.shape, random)
        settings = float(self.learning_rate), float(self.regularization), float(self.trust_weight)
        orders = enumerate(map(random.permutation, repeat(ratings.shape[0])), 1)

        def step(done: int) -> None:
            # A resumed fit draws the orders of the epochs that it skips.
            order = next(order for number, order in orders if number == done)
            epoch(order, ratings.arrays, follows.arrays, roots, parameters, scale.mean, *settings)
            executor.progress(self.label, done, self.iterations)

        executor.journal.repeat(step, self.iterations, parameters._asdict())
        if not all(np.abs(values).max() < _DIVERGED for values in parameters):
            raise HeedfulError(f"TrustSVD diverged; set learning_rate below {self.learning_rate:g}")
        arrays = serving_arrays(parameters, ratings, follows, self.factors, scale)
        return fitted_factors(arrays, ratings, iterations=self.iterations, **scale._asdict())

    def scorer(self, fitted: Fitted, community: Community) -> RatingScorer:
        return RatingScorer(fitted, community, self.factors, self.regularization, self.trust_weight)
