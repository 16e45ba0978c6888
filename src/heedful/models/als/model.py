"""ALS's settings, and its fit from start to end."""

from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np

from heedful.compute.arrays import aligned_zeros
from heedful.compute.executor import Executor, serial_blas
from heedful.data.dataset import Dataset
from heedful.models.als.serving import ALSScorer
from heedful.models.als.training import Alternation, gram_of
from heedful.models.als.weighting import Weighting
from heedful.models.base import MAX_FACTORS, MAX_ITERATIONS, MAX_SEED, Fitted, Model
from heedful.models.community import Community
from heedful.models.factors.scorer import fitted_factors
from heedful.models.homophily import follow_worth

_ITERATIONS = 6
_WIDEST = 256
_NARROWEST = 64
_WORK = 2_500_000_000
_FEWEST_FACTORS = 32


@dataclass(frozen=True)
class ALS(Model):
    """Hu, Koren and Volinsky's model (2008), extended to follows and weighted by degree.

    Settings left out are worked out from the data. `social` scales the follows' confidence. On
    stars, `damping=0` and `social=0` give the textbook model, in which a rating that is not liked
    has 0.6 of the extra confidence of one that is.
    """

    factors: int | None = None
    iterations: int | None = None
    alpha: float | None = None
    regularization: float | None = None
    damping: float = 0.2
    social: float | None = None
    seed: int = 0

    name = "als"
    label = "ALS"
    uses_follows = True
    fits_on_shards = True
    own_history_only = True
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "factors": (16, 512),
        "regularization": (3.0, 1000.0),
        "alpha": (1.0, 200.0),
        "damping": (0.0, 0.5),
    }

    def __post_init__(self) -> None:
        self.check("seed", 0, MAX_SEED, whole=True)
        self.check("damping", 0, 1)
        self.check("factors", 1, MAX_FACTORS, whole=True, optional=True)
        self.check("iterations", 1, MAX_ITERATIONS, whole=True, optional=True)
        self.check("alpha", 0, 10_000, optional=True)
        self.check("regularization", 0.001, 1_000_000, optional=True)
        self.check("social", 0, 100, optional=True)

    @property
    def rounds(self) -> int:
        return self.iterations or _ITERATIONS

    def start(self, data: Dataset, executor: Executor) -> Alternation:
        worth, mutual = follow_worth(data.ratings, data.follows, self.seed)
        social = worth if self.social is None else self.social
        weighting = Weighting.suited(
            data.ratings, self.alpha, self.regularization, self.damping, social, mutual
        )
        return Alternation(data, weighting, self.factors or _width(data), self.seed, executor)

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        with serial_blas():
            alternation = self.start(data, executor)
            alternation.use(data)
            alternation.run(self.rounds, self.label)
            return self.result(alternation, data)

    def result(self, alternation: Alternation, data: Dataset) -> Fitted:
        slots, items = alternation.slots, alternation.spans["ratings"]
        circles = np.r_[0, items.stop : len(alternation.columns)]
        links = data.ratings.degrees + data.follows.degrees + data.follows.column_counts()
        taste = aligned_zeros(alternation.people.shape, np.uint16)
        taste[:] = alternation.people
        arrays = {
            "settled_links": links.astype(np.int32),
            "taste": taste,
            "traits": alternation.columns[items],
            "placed": slots["ratings"] > 0,
            "circles": alternation.columns[circles],
            "circle_degrees": alternation.degrees[circles].astype(np.int32),
            "follows_slots": np.maximum(slots["follows"] - (items.stop - 1), 0),
            "followers_slots": np.maximum(slots["followers"] - (items.stop - 1), 0),
            "column_gram": np.diag(alternation.spectrum),
            "user_gram": gram_of(alternation.people, alternation.executor).astype(np.float32),
        }
        weighting = asdict(alternation.weighting)
        return fitted_factors(
            arrays,
            data.ratings,
            factors=alternation.factors,
            iterations=self.rounds,
            weighting=weighting,
        )

    def scorer(self, fitted: Fitted, community: Community) -> ALSScorer:
        return ALSScorer(fitted, community, fitted.facts["factors"])


def _width(data: Dataset) -> int:
    """As wide as is useful, and narrower where a fit would otherwise take minutes."""
    users, items = data.ratings.shape
    work = data.ratings.nnz + data.follows.nnz + 10 * (users + items)
    affordable = np.clip(_WORK // work // 32 * 32, _NARROWEST, _WIDEST)
    return int(min(affordable, max(_FEWEST_FACTORS, min(users, items) // 32 * 32)))
