"""Learning Blend's weights: a softmax over each example's items, by Newton's method."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor

PENALTY = 10.0
_NEWTON_STEPS = 12
_CONVERGED = 2.0
_EXAMPLES_A_JOB = 250


class Examples(NamedTuple):
    """For each: `features[feature, item]`, how many items each stands for, each one's weight as a
    target, and the person's contexts."""

    features: Array
    counts: Array
    targets: Array
    contexts: Array


def learn(found: Sequence[Examples], priors: Array, executor: Executor) -> Array:
    """The weights of shape (contexts, features) that best predict the targets, near `priors`."""
    jobs = _regrouped(found)
    if not jobs:
        return priors
    used = np.flatnonzero(np.any([job.contexts.any(0) for job in jobs], axis=0))
    jobs = [job._replace(contexts=job.contexts[:, used]) for job in jobs]
    usual = priors[used].astype(np.float64)
    weights, accepted, lowest = usual, usual, np.inf
    for _ in range(_NEWTON_STEPS):
        parts = executor.map(partial(_loss, weights=weights.astype(np.float32)), jobs)
        loss, gradient, bends = (np.sum(part, 0, np.float64) for part in zip(*parts, strict=True))
        if (loss := loss + PENALTY * ((weights - usual) ** 2).sum()) > lowest:
            weights = (weights + accepted) / 2
            continue
        accepted, lowest = weights, loss
        gradient = (gradient + 2 * PENALTY * (weights - usual)).ravel()
        hessian = np.empty((len(used), len(used), *bends.shape[1:]))
        upper = np.triu_indices(len(used))
        hessian[upper] = hessian[upper[::-1]] = bends
        hessian = hessian.transpose(0, 2, 1, 3).reshape(usual.size, usual.size)
        step = np.linalg.solve(hessian + 2 * PENALTY * np.eye(usual.size), gradient)
        weights = weights - step.reshape(usual.shape)
        if step @ gradient < _CONVERGED:
            accepted = weights
            break
    learned = priors.copy()
    learned[used] = accepted
    return learned


def _regrouped(found: Sequence[Examples]) -> list[Examples]:
    sizes = np.cumsum([len(examples.counts) for examples in found])
    groups: dict[int, list[Examples]] = {}
    for size, examples in zip(sizes.tolist(), found, strict=True):
        if len(examples.counts):
            groups.setdefault(size // _EXAMPLES_A_JOB, []).append(examples)
    return [Examples(*map(np.concatenate, zip(*group, strict=True))) for group in groups.values()]


def _loss(examples: Examples, weights: Array) -> tuple[float, Array, Array]:
    """The negative log-likelihood, its gradient, and its Hessian for each pair of contexts."""
    features, counts, targets, contexts = examples
    scores = ((contexts @ weights)[:, None] @ features)[:, 0]
    scores -= np.where(counts > 0, scores, -np.inf).max(1, keepdims=True)
    odds, likes = counts * np.exp(scores.clip(-30, 0)), targets.sum(1, keepdims=True)
    whole = odds.sum(1, keepdims=True)
    loss = (likes * np.log(whole)).sum(dtype=float) - (targets * scores).sum(dtype=float)
    odds /= whole
    sums = features @ np.stack((odds, targets), 2)
    centred = features - sums[:, :, :1]
    centred *= np.sqrt(odds * likes)[:, None]
    spreads = (centred @ centred.transpose(0, 2, 1)).reshape(len(counts), -1)
    first, second = np.triu_indices(contexts.shape[1])
    bends = (contexts[:, first] * contexts[:, second]).T @ spreads
    gradient = contexts.T @ (sums[:, :, 0] * likes - sums[:, :, 1])
    return float(loss), gradient, bends.reshape(len(first), len(weights[0]), -1)
