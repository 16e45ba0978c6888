"""The three configurations."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.models.base import MAX_FACTORS, MAX_ITERATIONS, MAX_SEED, Fitted, Model
from heedful.models.community import Community
from heedful.models.factors.scorer import fitted_factors
from heedful.models.poisson.engine import Inference, Structure
from heedful.models.poisson.schedule import iterate
from heedful.models.poisson.serving import PoissonScorer
from heedful.models.poisson.validation import NEUTRAL_W, Validation

_LAST_ITERATIONS = 20
_FEWEST_TO_VALIDATE = 8


@dataclass(frozen=True)
class PoissonModel(Model):
    """`iterations` runs exactly that many; left out, the fit stops by itself."""

    factors: int = 30
    iterations: int | None = None
    seed: int = 0

    structure: ClassVar[Structure]
    fits_on_shards = True
    own_history_only = True
    search_space: ClassVar[dict[str, tuple[float, float]]] = {"factors": (8, 128)}

    def __post_init__(self) -> None:
        self.check("factors", 1, MAX_FACTORS, whole=True)
        self.check("seed", 0, MAX_SEED, whole=True)
        self.check("iterations", 1, MAX_ITERATIONS, whole=True, optional=True)

    def start(self, data: Dataset, executor: Executor) -> Inference:
        return Inference(self.structure, data.ratings.shape, self.factors, self.seed, executor)

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        inference = self.start(data, executor)
        inference.use(data.ratings, data.follows, data.feedback)
        done = iterate(inference, self.iterations, self.label, executor)
        return self.result(inference, data, iterations=done)

    def result(self, inference: Inference, data: Dataset, **facts: float) -> Fitted:
        arrays = inference.means | {f"{name}_totals": t for name, t in inference.totals.items()}
        arrays["settled_links"] = (data.ratings.degrees + data.follows.degrees).astype(np.int32)
        if self.structure.attention:
            arrays["settled_followers"] = data.follows.column_counts().astype(np.int32)
        return fitted_factors(arrays, data.ratings, follows=data.follows.nnz > 0, **facts)

    def scorer(self, fitted: Fitted, community: Community) -> PoissonScorer:
        return PoissonScorer(fitted, community, self.structure, self.factors)


@dataclass(frozen=True)
class HPF(PoissonModel):
    """Ratings alone: R ~ Poisson(θ·β) (Gopalan, Hofman and Blei 2015)."""

    name = "hpf"
    label = "HPF"
    structure = Structure(preference=True, attention=False)


@dataclass(frozen=True)
class HTPFAttention(PoissonModel):
    """Attention alone: who rated what ~ Poisson(g·β), and who follows whom ~ Poisson(g·h)."""

    name = "htpf-a"
    label = "HTPF-a"
    uses_follows = True
    structure = Structure(preference=False, attention=True)


@dataclass(frozen=True)
class HTPF(PoissonModel):
    """Preference and attention together (Chen, Wang, Shi, Feng and Chen 2019).

    The score is (θ·β)^w · (g·β)^(1 − w). Left out, `w` is chosen on held-out training ratings.
    """

    w: float | None = None

    name = "htpf"
    label = "HTPF"
    uses_follows = True
    structure = Structure(preference=True, attention=True)
    search_space: ClassVar[dict[str, tuple[float, float]]] = PoissonModel.search_space | {
        "w": (0.0, 1.0)
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("w", 0, 1, optional=True)

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        inference = self.start(data, executor)
        w, done, left = self.w, 0, self.iterations
        if w is None and (left is None or left >= _FEWEST_TO_VALIDATE):
            validation = Validation(data, self.seed)
            if validation.usable:
                last = _LAST_ITERATIONS if left is None else min(_LAST_ITERATIONS, left // 4)
                inference.use(validation.kept, data.follows, data.feedback)
                done = iterate(inference, left and left - last, self.label, executor)
                inference.release()
                choose = partial(validation.best_w, inference.means, self.factors, executor)
                w, left = float(executor.journal.once("w", choose)), last
                del choose
            del validation
        inference.use(data.ratings, data.follows, data.feedback)
        done += iterate(inference, left, self.label + (", all ratings" if done else ""), executor)
        return self.result(inference, data, iterations=done, w=NEUTRAL_W if w is None else float(w))
