"""TrustSVD's stochastic gradient descent.

With I_u the items that u rated, U_j the raters of j, T_u whom u follows and T⁺_v who follows v:

    z_u  = p_u + |I_u|^−½ Σ_{I_u} y_i + |T_u|^−½ Σ_{T_u} w_v
    r̂_uj = μ + b_u + b_j + q_j·z_u
    loss = Σ_ratings (r̂ − r)² + λ_t Σ_follows (p_u·w_v − 1)² + penalties

Each rating applies the penalties λ·|I_u|^−½ to b_u and p_u, λ·|U_j|^−½ to b_j and q_j,
λ·|U_i|^−½ to every y_i of I_u, and λ·|T⁺_v|^−½ to every w_v of T_u. Each follow applies
λ_t·|T_u|^−½ to p_u.

Stepping every y_i and w_v at each rating would cost the square of a user's history. Only their two
pooled sums are stepped, each at its members' mean decay, and the members catch up at the user's
end. Sums left stale until then would overshoot, and diverge on a long history.
"""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.simd import LANES, fma, load, store
from heedful.compute.sparse import CsrArrays
from heedful.compute.vectors import add_scaled, dot, prefetch_row


class Parameters(NamedTuple):
    """p, q, y and w in padded rows, then b_u and b_j."""

    preference: Array
    traits: Array
    implicit: Array
    trusted: Array
    user_biases: Array
    item_biases: Array


def inverse_roots(counts: Array) -> Array:
    """n^−½, and 0 for an empty set."""
    return ((counts > 0) / np.sqrt(np.maximum(counts, 1))).astype(np.float32)


@inline
def _step(
    table: Array, row: int, keep: float, source: Array, source_row: int, scale: float
) -> None:
    """table[row] = keep·table[row] + scale·source[source_row]"""
    width = table.shape[1]
    for k in range(0, width, LANES):
        kept = load(table, row * width + k) * keep
        store(table, row * width + k, fma(load(source, source_row * width + k), scale, kept))


@inline
def _pool(
    table: Array, rows: Array, weight: float, roots: Array, decay: float, pools: Array, slot: int
) -> float:
    """Put weight·Σ table[rows] in `pools[slot]`. Returns the mean share left by a step's decay."""
    width, total = table.shape[1], 0.0
    _step(pools, slot, 0.0, pools, slot, 0.0)
    for row in rows:
        add_scaled(pools, slot * width, table, row * width, width, weight)
        total += roots[row]
    return 1 - decay * total / max(len(rows), 1)


@kernel
def epoch(
    order: Array,
    ratings: CsrArrays,
    follows: CsrArrays,
    roots: tuple[Array, ...],
    parameters: Parameters,
    mean: float,
    rate: float,
    penalty: float,
    trust_weight: float,
) -> None:
    """One pass over the users in `order`. A negative rating has no value, and only joins I_u.

    `roots` holds |I_u|^−½, |U_j|^−½, |T_u|^−½ and |T⁺_v|^−½.
    """
    indptr, items, values = ratings
    preference, traits, implicit, trusted, user_biases, item_biases = parameters
    rated, raters, following, followers = roots
    width, decay = traits.shape[1], rate * penalty
    taste, pools, starts = (
        np.zeros((1, width), np.float32),
        np.zeros((2, width), np.float32),
        np.zeros((2, width), np.float32),
    )
    for user in order:
        first, end = indptr[user], indptr[user + 1]
        history, friends = items[first:end], follows[1][follows[0][user] : follows[0][user + 1]]
        for item in history:
            prefetch_row(traits, item * width)
        history_keep = _pool(implicit, history, rated[user], raters, decay, pools, 0)
        friends_keep = _pool(trusted, friends, following[user], followers, decay, pools, 1)
        _step(starts, 0, 0.0, pools, 0, 1.0)
        _step(starts, 1, 0.0, pools, 1, 1.0)

        steps, user_keep = 0, 1 - decay * rated[user]
        for entry in range(first, end):
            if values[entry] < 0:
                continue
            item, steps = items[entry], steps + 1
            item_keep = 1 - decay * raters[item]
            for k in range(0, width, LANES):
                pooled = load(pools, k) + load(pools, width + k)
                store(taste, k, load(preference, user * width + k) + pooled)
            predicted = mean + user_biases[user] + item_biases[item]
            pull = rate * (values[entry] - predicted - dot(taste, 0, traits, item * width, width))
            user_biases[user] = user_biases[user] * user_keep + pull
            item_biases[item] = item_biases[item] * item_keep + pull
            _step(pools, 0, history_keep, traits, item, pull)
            _step(pools, 1, friends_keep, traits, item, pull if len(friends) else 0.0)
            _step(preference, user, user_keep, traits, item, pull)
            _step(traits, item, item_keep, taste, 0, pull)
        _step(pools, 0, 1.0, starts, 0, -(history_keep**steps))
        _step(pools, 1, 1.0, starts, 1, -(friends_keep**steps))
        for item in history:
            _step(implicit, item, (1 - decay * raters[item]) ** steps, pools, 0, rated[user])
        for friend in friends:
            keep = (1 - decay * followers[friend]) ** steps
            _step(trusted, friend, keep, pools, 1, following[user])

        for friend in friends:
            pull = (
                rate
                * trust_weight
                * (1 - dot(preference, user * width, trusted, friend * width, width))
            )
            _step(taste, 0, 0.0, preference, user, 1.0)
            _step(
                preference, user, 1 - rate * trust_weight * following[user], trusted, friend, pull
            )
            _step(trusted, friend, 1.0, taste, 0, pull)
