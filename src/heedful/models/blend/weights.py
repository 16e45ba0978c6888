"""Learning Blend's weights: a softmax over each person's items, fitted to their held-out likes.

The shortlist enters whole. The rest of the catalogue enters as a weighted sample, and counts for
less, so that the weights serve the top of a list first and still order what lies beyond it.
"""

from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.models.blend import shortlist, standing
from heedful.models.blend.scoring import CONTEXTS, FEATURES, context
from heedful.models.blend.serving import BlendScorer

_MOST_PEOPLE = 8000
_PEOPLE_A_BLOCK = 125
_SAMPLES = 24
_MOST_LIKES_BEYOND = 16
_ROWS = shortlist.SHORTLIST + 2 * _SAMPLES + _MOST_LIKES_BEYOND
_BEYOND = 0.1
_PENALTY = 1.0
_NEWTON_STEPS = 12
_CONVERGED = 0.5


def usual_weights() -> Array:
    """Where learning starts, and what it shrinks towards when there is little to learn from."""
    weights = np.zeros((CONTEXTS, 4, 8), np.float32)
    weights[0, 1, [shortlist.TASTE, shortlist.RELATED, shortlist.NEIGHBOURS]] = 2.5, 1.0, 0.8
    weights[0, 1, [shortlist.FOLLOWEES, shortlist.FOLLOWERS]] = 0.6, 0.4
    weights[0, 1, [shortlist.ATTENTION, shortlist.PREFERENCE]] = 0.3
    weights[0, 3, [standing.LIKES, standing.STRENGTH]] = 1.0, 0.5
    return weights.reshape(CONTEXTS, FEATURES)


@dataclass(frozen=True)
class Examples:
    """For each person: items' features, the log of how many items each stands for, and likes."""

    features: Array
    offsets: Array
    likes: Array
    contexts: Array

    def loss(self, weights: Array) -> tuple[float, Array, Array]:
        """The negative log-likelihood, its gradient and its Hessian."""
        mine = (self.contexts @ weights).astype(np.float32)
        scores = (self.features @ mine[:, :, None])[:, :, 0]
        chances = scores + self.offsets
        peak = chances.max(1, keepdims=True)
        chances = np.exp(np.maximum(chances - peak, -30))
        sums, counts = chances.sum(1, keepdims=True), self.likes.sum(1, keepdims=True)
        chances /= sums
        loss = (counts * (peak + np.log(sums))).sum(dtype=float) - (self.likes * scores).sum(
            dtype=float
        )
        means = chances[:, None] @ self.features
        slopes = counts * means[:, 0] - (self.likes[:, None] @ self.features)[:, 0]
        spread = self.features - means
        spread *= np.sqrt(chances * counts)[:, :, None]
        curvature = (spread.transpose(0, 2, 1) @ spread).reshape(len(spread), -1)
        pairs = (self.contexts[:, :, None] * self.contexts[:, None]).reshape(len(spread), -1)
        hessian = (pairs.T @ curvature).reshape(CONTEXTS, CONTEXTS, FEATURES, FEATURES)
        return (
            loss,
            self.contexts.T @ slopes,
            hessian.transpose(0, 2, 1, 3).reshape(weights.size, -1),
        )


def learn_weights(scorer: BlendScorer, likes: Csr, seed: int, executor: Executor) -> Array:
    """The weights under which `scorer`, fitted without `likes`, best predicts them."""
    community = scorer.community
    known = community.ratings.degrees() + community.follows.degrees() > 0
    people = np.random.default_rng(seed).permutation(np.flatnonzero((likes.degrees > 0) & known))
    people = people[:_MOST_PEOPLE]
    shares = community.raters.degrees() + 1.0
    shares /= shares.sum()
    running = np.cumsum(shares)

    def block(lo: int) -> Examples:
        rng = np.random.default_rng([seed, lo])
        some = people[lo : lo + _PEOPLE_A_BLOCK]
        drawn = np.searchsorted(running[:-1], rng.random((len(some), _SAMPLES)))
        return _examples(scorer, some, likes, drawn, shares, rng)

    return _newton(executor.map(block, range(0, len(people), _PEOPLE_A_BLOCK)), executor)


def _examples(
    scorer: BlendScorer,
    people: Array,
    likes: Csr,
    drawn: Array,
    shares: Array,
    rng: np.random.Generator,
) -> Examples:
    features = np.zeros((len(people), _ROWS, FEATURES), np.float32)
    offsets = np.full((len(people), _ROWS), -np.inf, np.float32)
    targets, contexts = np.zeros_like(offsets), np.empty((len(people), CONTEXTS))
    taken = np.zeros(likes.columns, np.bool_)
    for place, person in enumerate(people.tolist()):
        query, liked = scorer.community.query(person), likes.row(person)[0]
        with scorer.view(query) as view:
            short, pool = view.pool
            taken[short] = True
            beyond = liked[~taken[liked]]
            missed = beyond[:: len(beyond) // _MOST_LIKES_BEYOND + 1]
            taken[liked] = True
            stride = len(pool) // _SAMPLES + 1
            near = pool[rng.integers(stride) :: stride]
            near = near[~taken[near]]
            taken[pool] = taken[query.items] = True
            far = drawn[place][~taken[drawn[place]]]
            taken[short] = taken[pool] = taken[query.items] = False
            taken[liked] = False
            items = np.concatenate((short, missed, near, far), dtype=np.int32)
            view.scores(items, features[place])
        each = len(beyond) / max(len(missed), 1)
        stands_for = np.concatenate(
            (
                np.full(len(short), 1 / _BEYOND),
                np.full(len(missed), each),
                np.full(len(near), stride),
                1 / (_SAMPLES * shares[far]),
            )
        )
        offsets[place, : len(items)] = np.log(_BEYOND * stands_for)
        taken[liked] = True
        # A heavy rater's likes count for less each, as they do in a list's precision.
        worth = min(len(liked), 20) ** -0.5 * min(1, 50 / len(liked))
        targets[place, : len(items)] = taken[items] * (worth * _BEYOND * stands_for)
        taken[liked] = False
        contexts[place] = context(len(query.items), len(query.follows) * scorer.graph.social)
    return Examples(features, offsets, targets, contexts)


def _newton(blocks: list[Examples], executor: Executor) -> Array:
    usual = usual_weights().astype(np.float64)
    weights, accepted, lowest = usual, usual, np.inf
    for _ in range(_NEWTON_STEPS if blocks else 0):
        parts = executor.map(lambda block, weights=weights: block.loss(weights), blocks)  # type: ignore[misc]
        loss, gradient, hessian = (np.sum(column, axis=0) for column in zip(*parts, strict=True))
        if (loss := loss + _PENALTY * ((weights - usual) ** 2).sum()) > lowest:
            weights = (weights + accepted) / 2
            continue
        accepted, lowest = weights, loss
        gradient = (gradient + 2 * _PENALTY * (weights - usual)).ravel()
        step = np.linalg.solve(hessian + 2 * _PENALTY * np.eye(usual.size), gradient)
        weights = weights - step.reshape(usual.shape)
        if step @ gradient < _CONVERGED:
            return weights.astype(np.float32)
    return accepted.astype(np.float32)
