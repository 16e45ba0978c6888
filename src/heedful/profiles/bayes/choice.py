"""The likelihood of a choice, and the Gaussian that best matches the posterior after it.

The chosen item beat each rival, up to Gaussian noise, unless the click was a stray. The noise
level and the rate of strays are the person's habits, and each has a few possible values.
Several clicks in one list are separate draws from the whole list: setting each against the items
passed over alone would count the same rejections several times.
"""

import math

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import routine
from heedful.profiles.bayes.algebra import FLOOR, add_product, combine, normal_tail, product
from heedful.profiles.bayes.state import HABITS, NOISES, STRAYS

MAX_RIVALS = 48
"""A longer list counts through its likeliest rivals only."""

_UNLIKELY = 0.01
"""A noise level with less chance than this is passed over."""


@routine
def _rivals(scores: Array, pick: int) -> Array:
    """The places, in the order shown, of the best items other than `pick`."""
    rivals, count = np.empty(min(len(scores), MAX_RIVALS), np.int64), 0
    for item in range(len(scores)):
        if item == pick:
            continue
        if count == MAX_RIVALS:
            worst = 0
            for slot in range(count):
                worst = slot if scores[rivals[slot]] <= scores[rivals[worst]] else worst
            if scores[item] <= scores[rivals[worst]]:
                continue
            count -= 1
            for slot in range(worst, count):
                rivals[slot] = rivals[slot + 1]
        rivals[count] = item
        count += 1
    return rivals[:count]


@routine
def _narrowed(features: Array, scores: Array, pick: int, rivals: Array) -> tuple[Array, Array]:
    """The rivals and then the pick, as a list of their own. `rivals` is renumbered to suit."""
    kept, own = np.empty((len(features), len(rivals) + 1)), np.empty(len(rivals) + 1)
    for place in range(len(own)):
        item = pick
        if place < len(rivals):
            item, rivals[place] = rivals[place], place
        own[place] = scores[item]
        for feature in range(len(features)):
            kept[feature, place] = features[feature, item]
    return kept, own


@routine
def _margins(scores: Array, joint: Array, pick: int, rivals: Array) -> tuple[Array, Array]:
    """The mean z = Aμ and covariance AΣAᵀ of the pick's lead over each rival."""
    count = len(rivals)
    lead, spread = np.empty(count), np.empty((count, count))
    for j in range(count):
        one = rivals[j]
        lead[j] = scores[pick] - scores[one]
        for k in range(count):
            other = rivals[k]
            spread[j, k] = (joint[pick, pick] + joint[one, other]) - (
                joint[pick, one] + joint[pick, other]
            )
    return lead, spread


@routine
def _beat(lead: Array, spread: Array, noise: float) -> tuple[float, Array, Array]:
    """Z, α and B: the chance that every lead is positive, and the moments given that.

    With S = spread + noise² (I + 11ᵀ), for each rival j in turn:
    k = e_j - B S_j, u = S_j·k, t = (z_j + S_j·α) / √u, α += kλ/√u, B += kkᵀ λ(λ + t)/u.
    """
    count, variance = len(lead), noise * noise
    shift, shrink, gain = np.zeros(count), np.zeros((count, count)), np.empty(count)
    chance = 1.0
    for j in range(count):
        centre, width = lead[j], spread[j, j] + 2 * variance
        for k in range(j):
            gain[k] = 0.0
        for i in range(j):
            shared, source = spread[j, i] + variance, shrink[i]
            centre += shared * shift[i]
            for k in range(j):
                gain[k] -= shared * source[k]
        for k in range(j):
            width += (spread[j, k] + variance) * gain[k]
        gain[j], width = 1.0, max(width, variance)
        t = max(centre / math.sqrt(width), FLOOR)
        if t > 7:
            continue
        mass, ratio = normal_tail(t)
        chance *= mass
        step, curvature = ratio / math.sqrt(width), ratio * (ratio + t) / width
        for i in range(j + 1):
            shift[i] += gain[i] * step
            factor, out = gain[i] * curvature, shrink[i]
            for k in range(j + 1):
                out[k] += factor * gain[k]
    return chance, shift, shrink


@routine
def _level_chances(state: Array, level: int) -> tuple[float, float]:
    """The chance of a noise level, and of that level together with a stray click."""
    total, stray = 0.0, 0.0
    for rate in range(len(STRAYS)):
        total += state[HABITS + level * len(STRAYS) + rate]
        stray += state[HABITS + level * len(STRAYS) + rate] * STRAYS[rate]
    return total, stray


@routine
def absorb(
    state: Array, mean: Array, covariance: Array, features: Array, pick: int
) -> tuple[float, float]:
    """Update the mean, the covariance's lower triangle and the habits, in place.

    Returns the chance of the choice, and the chance that it was meant, each as a multiple of a
    blind guess's.
    """
    scores = combine(mean, features)
    rivals = _rivals(scores, pick)
    count, options = len(rivals), len(scores)
    if options > count + 1:
        features, scores = _narrowed(features, scores, pick, rivals)
        pick = count
    spread = product(covariance, features)
    lead, lead_spread = _margins(scores, product(features, spread), pick, rivals)
    shift, shrink = np.zeros(count), np.zeros((count, count))
    chances = np.full(len(NOISES), -1.0)
    weighed, explained, meant = 0.0, 0.0, 0.0
    for level in range(len(NOISES)):
        total, stray = _level_chances(state, level)
        if total < _UNLIKELY:
            continue
        chances[level], own_shift, own_shrink = _beat(lead, lead_spread, NOISES[level])
        share = (total - stray) * chances[level]
        weighed += total
        explained += share + stray / options
        meant += total * chances[level]
        for j in range(count):
            shift[j] += share * own_shift[j]
            for k in range(count):
                shrink[j, k] += share * (own_shrink[j, k] - own_shift[j] * own_shift[k])
    for level in range(len(NOISES)):
        for rate in range(len(STRAYS)):
            if chances[level] >= 0:
                fit = (1 - STRAYS[rate]) * chances[level] + STRAYS[rate] / options
                state[HABITS + level * len(STRAYS) + rate] *= fit * weighed / explained
    gains = np.empty((count, len(mean)))
    for j in range(count):
        shift[j] /= explained
        rival = rivals[j]
        for feature in range(len(mean)):
            gains[j, feature] = spread[feature, pick] - spread[feature, rival]
    for j in range(count):
        for k in range(count):
            shrink[j, k] = -shrink[j, k] / explained - shift[j] * shift[k]
    change = combine(shift, gains)
    for feature in range(len(mean)):
        mean[feature] += change[feature]
    add_product(covariance, gains, product(shrink, gains), count >= 0)
    return explained / weighed * options, meant / weighed * options


@routine
def chances(state: Array, mean: Array, covariance: Array, features: Array) -> Array:
    """For each item, the chance that it is the one chosen. They sum to 1 only roughly."""
    scores, joint = combine(mean, features), product(features, product(covariance, features))
    result = np.zeros(len(scores))
    for pick in range(len(scores)):
        lead, spread = _margins(scores, joint, pick, _rivals(scores, pick))
        for level in range(len(NOISES)):
            total, stray = _level_chances(state, level)
            if total >= _UNLIKELY:
                chance = _beat(lead, spread, NOISES[level])[0]
                result[pick] += (total - stray) * chance + stray / len(scores)
    return result
