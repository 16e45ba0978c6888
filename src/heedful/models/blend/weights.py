"""Learning Blend's weights: a softmax over each person's items, fitted to their held-out likes.

The shortlist enters whole. The rest of the catalogue enters as a weighted sample, and counts for
less, so that the weights serve the top of a list first and still order what lies beyond it.
"""

from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.kernel import kernel, routine
from heedful.compute.selection import holds
from heedful.compute.simd import fma, load, splat, store, total
from heedful.compute.sparse import Csr, CsrArrays
from heedful.models.blend import item_stats, shortlist
from heedful.models.blend.scoring import (
    CONTEXTS,
    FEATURES,
    Parts,
    People,
    context,
    describe,
    focus,
    known_person,
)
from heedful.models.blend.serving import BlendScorer
from heedful.models.blend.shortlist import Scratch, clear

Examples = tuple[Array, Array, Array, Array]
"""For each person: some items' features, how many each stands for, the likes, and a context."""

_MOST_PEOPLE = 8000
_PEOPLE_A_BLOCK = 125
_SAMPLES = 24
_MOST_LIKES_BEYOND = 16
_ROWS = shortlist.SHORTLIST + 2 * _SAMPLES + _MOST_LIKES_BEYOND
_BEYOND = 0.02
_PENALTY = 3.0
_NEWTON_STEPS = 12
_CONVERGED = 0.5


def usual_weights() -> Array:
    """Where learning starts, and what it shrinks towards when there is little to learn from."""
    weights = np.zeros((CONTEXTS, 4, 8), np.float32)
    weights[0, 1, [shortlist.TASTE, shortlist.RELATED, shortlist.NEIGHBOURS]] = 2.5, 1.0, 0.8
    weights[0, 1, [shortlist.FOLLOWEES, shortlist.FOLLOWERS]] = 0.6, 0.4
    weights[0, 1, [shortlist.ATTENTION, shortlist.PREFERENCE]] = 0.3
    weights[0, 3, [item_stats.LIKES, item_stats.STRENGTH]] = 1.0, 0.5
    return weights.reshape(CONTEXTS, FEATURES)


def learn_weights(scorer: BlendScorer, likes: Csr, seed: int, executor: Executor) -> Array:
    """The weights under which `scorer`, fitted without `likes`, best predicts them."""
    community = scorer.community
    known = community.ratings.degrees() + community.follows.degrees() > 0
    people = np.random.default_rng(seed).permutation(np.flatnonzero((likes.degrees > 0) & known))
    people = people[:_MOST_PEOPLE]
    shares = community.raters.degrees() + 1.0
    shares /= shares.sum()
    running = np.cumsum(shares)[:-1]

    def block(lo: int) -> Examples:
        some = people[lo : lo + _PEOPLE_A_BLOCK].astype(np.int32)
        chances = np.random.default_rng([seed, lo]).random((len(some), _SAMPLES))
        counts, targets = np.zeros((2, len(some), _ROWS), np.float32)
        features = np.zeros((len(some), _ROWS, FEATURES), np.float32)
        examples = features, counts, targets, np.empty((len(some), CONTEXTS))
        sampling = likes.arrays, np.searchsorted(running, chances), shares
        with scorer.scratch() as scratch:
            _gather(scratch, some, scorer.people, scorer.parts, *sampling, examples)
        return examples

    return _newton(executor.map(block, range(0, len(people), _PEOPLE_A_BLOCK)), executor)


@kernel
def _gather(
    scratch: Scratch,
    users: Array,
    people: People,
    parts: Parts,
    likes: CsrArrays,
    drawn: Array,
    shares: Array,
    examples: Examples,
) -> None:
    features, counts, targets, contexts = examples
    for place, user in enumerate(users):
        person = known_person(user, people, parts.graph)
        liked = likes[1][likes[0][user] : likes[0][user + 1]]
        person_weights = focus(scratch, person, parts)
        wanted = _sample(
            scratch, person.history, liked, drawn[place], shares, counts[place], targets[place]
        )
        describe(scratch, person, parts.items, person_weights, wanted, features[place])
        contexts[place, 0], contexts[place, 1], contexts[place, 2] = context(person, parts.graph)
        clear(scratch)


@routine
def _sample(
    scratch: Scratch,
    history: Array,
    liked: Array,
    drawn: Array,
    shares: Array,
    counts: Array,
    targets: Array,
) -> Array:
    """The shortlist, the likes beyond it, a stride of the pool, and the `drawn` of the rest.

    `counts` gets how many items each stands for, and `targets` its weight as a like.
    """
    items, size, short = np.empty(len(counts), np.int32), scratch.counts[1], scratch.counts[2]
    # A heavy rater's likes count for less each, as they do in a list's precision.
    worth = min(1, 50 / len(liked)) / np.sqrt(min(len(liked), 20))
    for used in range(short):
        items[used], counts[used] = scratch.pool[used], 1
        targets[used] = worth * holds(liked, 0, len(liked), items[used])
    used, stride = short, len(liked) // _MOST_LIKES_BEYOND + 1
    for place in range(0, len(liked), stride):
        if not scratch.listed[liked[place]]:
            items[used], counts[used] = liked[place], _BEYOND * stride
            targets[used] = worth * counts[used]
            used += 1
    stride = (size - short) // _SAMPLES + 1
    for place in range(short + drawn[0] % stride, size, stride):
        item = scratch.pool[place]
        if scratch.slots[item] > len(history) and not holds(liked, 0, len(liked), item):
            items[used], counts[used] = item, _BEYOND * stride
            used += 1
    for item in drawn:
        if not (scratch.slots[item] or scratch.listed[item] or holds(liked, 0, len(liked), item)):
            items[used], counts[used] = item, _BEYOND / (len(drawn) * shares[item])
            used += 1
    return items[:used]


@kernel
def _loss(examples: Examples, weights: Array) -> tuple[float, Array, Array]:
    """The negative log-likelihood, its gradient and its Hessian."""
    features, counts, targets, contexts = examples
    size, rows = CONTEXTS * FEATURES, counts.shape[1]
    loss, gradient, hessian = 0.0, np.zeros(size, np.float32), np.zeros((size, size), np.float32)
    scores, centred = np.empty(rows, np.float32), np.empty((rows, FEATURES), np.float32)
    for person, levels in enumerate(contexts):
        at, likes, peak = person * rows * FEATURES, 0.0, -np.inf
        mine, mean, slope = splat(0), splat(0), splat(0)
        for level in range(CONTEXTS):
            mine = fma(load(weights, level * FEATURES), levels[level], mine)
        for row in range(rows):
            scores[row] = total(load(features, at + row * FEATURES) * mine)
            peak = max(peak, scores[row]) if counts[person, row] else peak
            likes += targets[person, row]
            loss -= targets[person, row] * np.float64(scores[row])
        if likes == 0:
            continue
        whole = 0.0
        for row in range(rows):
            scores[row] = counts[person, row] * np.exp(
                np.float32(min(max(scores[row] - peak, -30), 0))
            )
            whole += scores[row]
            mean = fma(load(features, at + row * FEATURES), scores[row], mean)
        loss += likes * (peak + np.log(whole))
        for row in range(rows):
            away = load(features, at + row * FEATURES) - mean / whole
            slope = fma(away, -targets[person, row], slope)
            store(centred, row * FEATURES, away * np.sqrt(scores[row] * likes / whole))
        for level in range(CONTEXTS):
            store(
                gradient,
                level * FEATURES,
                fma(slope, levels[level], load(gradient, level * FEATURES)),
            )
        for feature in range(FEATURES):
            line = splat(0)
            for row in range(rows):
                line = fma(load(centred, row * FEATURES), centred[row, feature], line)
            for level in range(CONTEXTS):
                for other in range(CONTEXTS):
                    cell = (level * FEATURES + feature) * size + other * FEATURES
                    store(
                        hessian, cell, fma(line, levels[level] * levels[other], load(hessian, cell))
                    )
    return loss, gradient, hessian


def _newton(blocks: list[Examples], executor: Executor) -> Array:
    usual = usual_weights().astype(np.float64)
    weights, accepted, lowest = usual, usual, np.inf
    for _ in range(_NEWTON_STEPS if blocks else 0):
        parts = executor.map(partial(_loss, weights=weights.astype(np.float32)), blocks)
        loss, gradient, hessian = (
            np.sum(column, 0, np.float64) for column in zip(*parts, strict=True)
        )
        if (loss := loss + _PENALTY * ((weights - usual) ** 2).sum()) > lowest:
            weights = (weights + accepted) / 2
            continue
        accepted, lowest = weights, loss
        gradient = gradient + 2 * _PENALTY * (weights - usual).ravel()
        step = np.linalg.solve(hessian + 2 * _PENALTY * np.eye(usual.size), gradient)
        weights = weights - step.reshape(usual.shape)
        if step @ gradient < _CONVERGED:
            return weights.astype(np.float32)
    return accepted.astype(np.float32)
