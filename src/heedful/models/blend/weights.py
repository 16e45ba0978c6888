"""Learning Blend's weights: a softmax over each example's items, by Newton's method."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor

_SPREADS = (0.25, 0.6), (0.2, 0.3), (0.15, 0.2), (0.07, 0.15), (0.07, 0.15)
"""For each context, how far a weight strays by itself, and by what share with its signal."""

_NEWTON_STEPS = 12
_CONVERGED = 2.0
_JOBS = 8


class Examples(NamedTuple):
    """For each: `features[feature, item]`, how many items each stands for, each one's weight as a
    target, and the person's contexts."""

    features: Array
    counts: Array
    targets: Array
    contexts: Array


def precision(priors: Array, signals: Array, contexts: Array) -> Array:
    """The inverse covariance of the weights of some contexts, around the first one's `priors`.

    Each weight strays a little by itself, and each signal's may grow or shrink together, which
    takes far fewer examples to learn. `signals` numbers the signal of each feature.
    """
    together = np.outer(priors, priors) * (signals[:, None] == signals)
    whole = np.zeros((len(contexts), len(priors)) * 2)
    for level, context in enumerate(contexts):
        alone, scaled = _SPREADS[context]
        whole[level, :, level] = np.linalg.inv(
            alone**2 * np.eye(len(priors)) + scaled**2 * together
        )
    return whole.reshape(len(contexts) * len(priors), -1)


def learn(found: Sequence[Examples], priors: Array, signals: Array, executor: Executor) -> Array:
    """The weights of shape (contexts, features) that best predict the targets, near `priors`."""
    jobs = [examples for examples in found if len(examples.counts)]
    if not jobs:
        return priors
    used = np.flatnonzero(np.any([job.contexts.any(0) for job in jobs], axis=0))
    jobs = [job._replace(contexts=job.contexts[:, used]) for job in jobs]
    groups = [jobs[start::_JOBS] for start in range(min(len(jobs), _JOBS))]
    usual = priors[used].astype(np.float64)
    penalty = precision(usual[0], signals, used)
    weights, accepted, lowest = usual, usual, np.inf
    for _ in range(_NEWTON_STEPS):
        parts = executor.map(partial(_total_loss, weights.astype(np.float32)), groups)
        loss, gradient, bends = (np.sum(part, 0, np.float64) for part in zip(*parts, strict=True))
        pull = penalty @ (weights - usual).ravel()
        penalised = float(loss + pull @ (weights - usual).ravel() / 2)
        if penalised > lowest:
            weights = (weights + accepted) / 2
            continue
        accepted, lowest = weights, penalised
        gradient = gradient.ravel() + pull
        hessian = np.empty((len(used), len(used), *bends.shape[1:]))
        upper = np.triu_indices(len(used))
        hessian[upper] = hessian[upper[::-1]] = bends
        hessian = hessian.transpose(0, 2, 1, 3).reshape(usual.size, usual.size)
        step = np.linalg.solve(hessian + penalty, gradient)
        weights = weights - step.reshape(usual.shape)
        if step @ gradient < _CONVERGED:
            accepted = weights
            break
    learned = priors.copy()
    learned[used] = accepted
    return learned


def _total_loss(weights: Array, group: Sequence[Examples]) -> tuple[float, Array, Array]:
    """The negative log-likelihood, its gradient, and its Hessian for each pair of contexts."""
    first, second = np.triu_indices(len(weights))
    loss, gradient = 0.0, np.zeros_like(weights)
    bends = np.zeros((len(first), weights.shape[1] ** 2), np.float32)
    for features, counts, targets, contexts in group:
        scores = ((contexts @ weights)[:, None] @ features)[:, 0]
        scores -= np.where(counts > 0, scores, -np.inf).max(1, keepdims=True)
        odds, likes = counts * np.exp(scores.clip(-30, 0)), targets.sum(1, keepdims=True)
        whole = odds.sum(1, keepdims=True)
        loss += float((likes * np.log(whole)).sum()) - float((targets * scores).sum())
        odds /= whole
        sums = features @ np.stack((odds, targets), 2)
        centred = features - sums[:, :, :1]
        centred *= np.sqrt(odds * likes)[:, None]
        spreads = (centred @ centred.transpose(0, 2, 1)).reshape(len(counts), -1)
        bends += (contexts[:, first] * contexts[:, second]).T @ spreads
        gradient += contexts.T @ (sums[:, :, 0] * likes - sums[:, :, 1])
    return loss, gradient, bends.reshape(len(first), weights.shape[1], -1)
