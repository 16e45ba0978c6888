"""SPF's settings, and the schedule of its fit."""

from dataclasses import dataclass
from typing import ClassVar

from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.models.base import MAX_FACTORS, MAX_ITERATIONS, MAX_SEED, Fitted, Model
from heedful.models.community import Community
from heedful.models.factors.scorer import fitted_factors
from heedful.models.poisson.schedule import iterate
from heedful.models.spf.inference import SocialInference
from heedful.models.spf.serving import SocialScorer, influence_arrays


@dataclass(frozen=True)
class SPF(Model):
    """R_ui ~ Poisson(θ_u·β_i + Σ_v τ_uv·R_vi) over followees v (Chaney, Blei and Eliassi-Rad 2015).

    Each follow's influence τ is Gamma(`influence_shape`, `influence_rate`). The first `warm_up`
    iterations leave it out, or it explains away what the factors would have learned; the last
    one always has it. `iterations` runs exactly that many; left out, the fit stops by itself.
    """

    factors: int = 30
    iterations: int | None = None
    seed: int = 0
    influence_shape: float = 2.0
    influence_rate: float = 5.0
    warm_up: int = 50

    name = "spf"
    label = "SPF"
    uses_follows = True
    fits_on_shards = True
    search_space: ClassVar[dict[str, tuple[float, float]]] = {
        "factors": (8, 128),
        "influence_rate": (5.0, 5000.0),
    }

    def __post_init__(self) -> None:
        self.check("factors", 1, MAX_FACTORS, whole=True)
        self.check("seed", 0, MAX_SEED, whole=True)
        self.check("influence_shape", 0.2, 1_000)
        self.check("influence_rate", 0.001, 1_000_000_000)
        self.check("warm_up", 0, MAX_ITERATIONS, whole=True)
        self.check("iterations", 1, MAX_ITERATIONS, whole=True, optional=True)

    @property
    def prior(self) -> tuple[float, float]:
        return float(self.influence_shape), float(self.influence_rate)

    def start(self, data: Dataset, executor: Executor) -> SocialInference:
        return SocialInference(data, self.factors, self.prior, self.seed, executor)

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        inference = self.start(data, executor)
        done = self.warm_up if self.iterations is None else min(self.warm_up, self.iterations - 1)
        if done:
            iterate(inference, done, "SPF, factors alone", executor)
        inference.admit_influence()
        done += iterate(inference, self.iterations and self.iterations - done, "SPF", executor)
        totals = {f"{name}_totals": factor.totals for name, factor in inference.factors.items()}
        arrays = inference.means | totals | influence_arrays(inference.influence.shapes)
        return fitted_factors(arrays, data.ratings, iterations=done)

    def scorer(self, fitted: Fitted, community: Community) -> SocialScorer:
        return SocialScorer(fitted, community, self.factors, self.prior)
