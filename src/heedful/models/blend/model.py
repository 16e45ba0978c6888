"""Blend's settings, and the order of its fit."""

from dataclasses import asdict, dataclass, field, replace
from functools import partial

from heedful.compute.arrays import Array
from heedful.compute.executor import SERIAL, Executor, serial_blas
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.errors import HeedfulError
from heedful.models.als import ALS
from heedful.models.base import MAX_SEED, Fitted, Model
from heedful.models.blend.examples import Gatherer, Held, split
from heedful.models.blend.scales import Scales
from heedful.models.blend.serving import BlendScorer
from heedful.models.blend.weights import learn
from heedful.models.community import Community
from heedful.models.poisson import HTPF
from heedful.models.poisson.schedule import iterate
from heedful.models.poisson.validation import NEUTRAL_W

_ORDERED_FACTORS = 64
_POISSON_ITERATIONS = 24
_LAST_POISSON_ITERATIONS = 8
_LAST_ALS_ITERATIONS = 3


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
        """With times or steps, the latest events say most. ALS is then narrower, and HTPF is fitted
        only to suggest follows."""
        ordered = data.actions is not None and data.actions.order != "none"
        als = replace(self.als, seed=(self.als.seed + self.seed) % (MAX_SEED + 1))
        htpf = replace(self.htpf, seed=(self.htpf.seed + self.seed) % (MAX_SEED + 1))
        if ordered and als.factors is None:
            als = replace(als, factors=_ORDERED_FACTORS if min(data.ratings.shape) >= 64 else None)
        steps, last = htpf.iterations or _POISSON_ITERATIONS, _LAST_POISSON_ITERATIONS
        early, late = (0, steps + last) if ordered else (steps, last)
        with serial_blas():
            alternation = als.start(data, executor)
            inference = htpf.start(data, executor) if data.follows.nnz or not ordered else None

            def fit_parts(data: Dataset, rounds: int, steps: int, again: bool) -> dict[str, Fitted]:
                stage, parts = ", all ratings" if again else "", {}
                alternation.use(data)
                alternation.run(rounds, als.label + stage, warm=again)
                alternation.release()
                if inference is not None and steps:
                    inference.use(data.ratings, data.follows, data.feedback)
                    iterate(inference, steps, htpf.label + stage, executor)
                    inference.release()
                    parts["htpf"] = htpf.result(inference, data, w=NEUTRAL_W)
                executor.progress("Signals" + stage, 0, None)
                return {"als": als.result(alternation, data)} | parts

            own = Fitted({}, {"scales": asdict(_scales(data))})
            kept, held = split(data, self.seed)
            parts = fit_parts(kept, max(als.rounds - 1, 1), early, False)
            # The replay copies the rows that it edits, and a large log has no room for both.
            earlier = Community(kept, executor.threads)
            del kept
            work = partial(self._weights, own.joined(**parts), earlier, data, held, executor)
            weights = executor.journal.once("weights", work)
            del parts, earlier, work
            parts = fit_parts(data, _LAST_ALS_ITERATIONS, late, True)
            scorer = self.scorer(own.joined(**parts), Community(data, executor.threads), executor)
            scorer.weights = weights
            return scorer.own().joined(**parts)

    def _weights(
        self, inner: Fitted, earlier: Community, data: Dataset, held: Held, executor: Executor
    ) -> Array:
        scorer = self.scorer(inner, earlier, executor)
        executor.progress("Weights", 0, None)
        found = Gatherer(scorer, data, held, self.seed).gather(executor)
        weights = scorer.table.priors.copy()
        for side, learned in enumerate(scorer.table.learned):
            priors, owners = weights[side][:, learned], scorer.table.owners[learned]
            weights[side][:, learned] = learn(found[side], priors, owners, executor)
        return weights

    def scorer(
        self, fitted: Fitted, community: Community, executor: Executor = SERIAL
    ) -> BlendScorer:
        taste = self.als.scorer(fitted.part("als"), community)
        poisson = (
            self.htpf.scorer(fitted.part("htpf"), community) if "htpf" in fitted.facts else None
        )
        return BlendScorer(fitted.without("als", "htpf"), taste, poisson, community, executor)


def _scales(data: Dataset) -> Scales:
    history = data.actions
    timed = history is not None and history.order == "time"
    now = Clock.of(history.events.times).now if history and timed else 0
    return Scales.of(history, data.feedback, now)
