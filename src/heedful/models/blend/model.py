"""Blend's settings, and the order of its fit."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, serial_blas
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.splits import holdout
from heedful.errors import HeedfulError
from heedful.models.als import ALS
from heedful.models.base import MAX_SEED, Fitted, Model
from heedful.models.blend import item_stats
from heedful.models.blend.head import most_popular
from heedful.models.blend.serving import BlendScorer, related_arrays
from heedful.models.blend.walks import related_items
from heedful.models.blend.weights import learn_weights, usual_weights
from heedful.models.community import Community
from heedful.models.holdout import hold_out
from heedful.models.poisson import HTPF
from heedful.models.poisson.schedule import iterate
from heedful.models.poisson.validation import NEUTRAL_W

_HELD_SHARE = 0.1
_MOST_HELD = 1_000_000
_POISSON_ITERATIONS = 40
_LAST_POISSON_ITERATIONS = 8
_LAST_ALS_ITERATIONS = 2


@dataclass(frozen=True)
class Blend(Model):
    """Needs no settings. `als` and `htpf` configure its parts; `seed` is added to theirs.

    The parts are fitted with some ratings held out, the weights are fitted to those, and the
    parts then run a few more iterations on all the ratings.
    """

    als: ALS = field(default_factory=ALS)
    htpf: HTPF = field(default_factory=HTPF)
    seed: int = 0

    name = "blend"
    label = "Blend"
    uses_follows = True

    def __post_init__(self) -> None:
        self.check("seed", 0, MAX_SEED, whole=True)
        for name, kind in ("als", ALS), ("htpf", HTPF):
            if not isinstance(getattr(self, name), kind):
                raise HeedfulError(
                    f"Blend: {name} must be hf.{kind.__name__}(...), not {getattr(self, name)!r}"
                )

    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        als = replace(self.als, seed=(self.als.seed + self.seed) % (MAX_SEED + 1))
        htpf = replace(self.htpf, seed=(self.htpf.seed + self.seed) % (MAX_SEED + 1))
        with serial_blas():
            alternation, inference = als.start(data, executor), htpf.start(data, executor)

            def fit_parts(data: Dataset, rounds: int, steps: int, again: bool) -> dict[str, Fitted]:
                stage = ", all ratings" if again else ""
                alternation.use(data)
                alternation.run(rounds, als.label + stage, warm=again)
                alternation.release()
                inference.use(data.ratings, data.follows, data.feedback)
                iterate(inference, steps, htpf.label + stage, executor)
                inference.release()
                executor.progress("Related items" + stage, 0, None)
                poisson = htpf.result(inference, data, w=NEUTRAL_W)
                return {"als": als.result(alternation, data), "htpf": poisson}

            kept, held = self._split(data)
            parts = fit_parts(kept, als.rounds, htpf.iterations or _POISSON_ITERATIONS, False)
            likes = held.select(data.feedback.liked(held.values))
            learn = partial(self._weights, parts, kept, likes, executor)
            weights = executor.journal.once("weights", learn)
            del parts, kept, learn
            parts = fit_parts(data, _LAST_ALS_ITERATIONS, _LAST_POISSON_ITERATIONS, True)
            return _own_parts(data, Community(data, executor.threads), weights, executor).joined(
                **parts
            )

    def _weights(
        self, parts: dict[str, Fitted], kept: Dataset, likes: Csr, executor: Executor
    ) -> Array:
        community = Community(kept, executor.threads)
        inner = _own_parts(kept, community, usual_weights(), executor).joined(**parts)
        executor.progress("Weights", 0, None)
        return learn_weights(self.scorer(inner, community), likes, self.seed, executor)

    def _split(self, data: Dataset) -> tuple[Dataset, Csr]:
        share = min(_HELD_SHARE, _MOST_HELD / max(data.ratings.nnz, 1))
        if data.times is not None:
            split = holdout(data, share, self.seed).split()
            return split.train, split.test
        kept, held = hold_out(data.ratings, share, self.seed)
        return replace(data, ratings=kept), held

    def scorer(self, fitted: Fitted, community: Community) -> BlendScorer:
        taste = self.als.scorer(fitted.part("als"), community)
        poisson = self.htpf.scorer(fitted.part("htpf"), community)
        return BlendScorer(fitted.without("als", "htpf"), taste, poisson, community)


def _own_parts(data: Dataset, community: Community, weights: Array, executor: Executor) -> Fitted:
    items = np.arange(len(data.items), dtype=np.int32)
    recent, usual = item_stats.recent_counts(data), item_stats.usual_rating(community)
    table = item_stats.item_stats_of(items, community, usual, recent, executor)
    related = related_items(items, community.ratings, community.raters, data.items.ties, executor)
    counts = community.raters.degrees().astype(np.int32)
    arrays = {
        "weights": weights,
        "standing": table,
        "recent": recent,
        "counted": counts,
        "settled_raters": counts.copy(),
        "head": most_popular(table, data.items.ties),
    }
    return Fitted(
        arrays | related_arrays(related), {"usual_rating": usual, "timed": data.times is not None}
    )
