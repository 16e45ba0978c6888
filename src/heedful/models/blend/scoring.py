"""Blend's score: a weighted sum of features, with weights that depend on the person's context.

Items outside the shortlist are squeezed below a ceiling that most of the shortlist clears. So a
list can stop at the shortlist whenever enough of it is eligible, and still be the exact top of
one total order; otherwise every eligible item is scored.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, leaf
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.compute.simd import LANES, fma, larger, load, root, rough_log2, splat, store
from heedful.models.blend.shortlist import BEYOND, Sheet

PLAIN, LOG, SHARE, ROOT, FOURTH_ROOT = range(5)
NO_FEATURES = np.empty((0, 0, 0), np.float32)

_CEILING_BELOW_MEAN = 0.5
_SQUEEZE = 0.25


@inline
def _squeezed(score: float, ceiling: float) -> float:
    """Unchanged well below the ceiling; above that, in the same order but never over it."""
    excess = score - (ceiling - _SQUEEZE)
    return min(ceiling - _SQUEEZE**2 / (_SQUEEZE + excess), ceiling) if excess > 0 else score


@inline
def _peak(values: Array, at: int, count: int, spare: Array) -> float:
    peaks, whole = splat(1e-20), count - count % LANES
    for place in range(0, whole, LANES):
        peaks = larger(peaks, load(values, at + place))
    store(spare, 0, peaks)
    store(spare, LANES, load(values, at + min(whole, max(count - 1, 0) // LANES * LANES)))
    peak = spare[0]
    for lane in range(LANES + count - whole):
        peak = max(peak, spare[lane])
    return peak


@leaf
def score(
    people: int,
    sheet: Sheet,
    features: Array,
    weights: Array,
    contexts: Array,
    peaks: Array,
    ceilings: Array,
    spare: Array,
    picking: bool,
    kept: Array,
) -> None:
    """Fill in a sheet's scores. If `picking`, it has the shortlists, which set peaks and ceilings.

    If `kept` has room, the features are written there too, as `kept[person, feature, place]`.
    """
    values, scores = sheet.values, sheet.scores
    _, height, width = values.shape
    for person in range(people):
        count, scaled = sheet.counts[person], -1
        for place in range(0, count, LANES):
            store(scores, person * width + place, splat(0))
        for feature in range(len(features)):
            column, curve, weight = features[feature, 0], features[feature, 1], np.float32(0)
            at = (column * height + person) * width
            if picking and curve >= SHARE and column != scaled:
                peaks[person, column], scaled = _peak(values, at, count, spare), column
            for level in range(contexts.shape[1]):
                weight += contexts[person, level] * weights[level, feature]
            scale = np.float32(1) / peaks[person, column]
            for place in range(0, count if weight or len(kept) else 0, LANES):
                x = load(values, at + place)
                if curve == LOG:
                    x = rough_log2(larger(x, 0) + 1)
                elif curve != PLAIN:
                    x = 0 - larger(0 - larger(x * scale, 0), -1)
                    for _ in range(curve - SHARE):
                        x = root(x)
                to = person * width + place
                store(scores, to, fma(x, weight, load(scores, to)))
                if len(kept):
                    store(kept, (person * len(features) + feature) * width + place, x)
        mean = square = 0.0
        for place in range(count):
            if picking:
                mean += scores[person, place]
                square += np.float64(scores[person, place]) ** 2
            elif sheet.status[person, place] == BEYOND:
                scores[person, place] = _squeezed(scores[person, place], ceilings[person])
        if picking:
            spread = np.sqrt(max(square / count - (mean / count) ** 2, 0))
            ceilings[person] = mean / count - _CEILING_BELOW_MEAN * spread if count else 1e30


@kernel
def keep_best(
    sheet: Sheet,
    status: int,
    skipped: Array,
    allowed: Array,
    ties: Array,
    ceilings: Array,
    best: Array,
    scores: Array,
) -> int:
    """Merge a sheet's eligible items of one status into lists, where item −1 is a vacancy.

    Returns how many lists an item from beyond could enter.
    """
    top_n, unsettled = new_top_n(best.shape[1]), 0
    items, counts, statuses, _, found = sheet
    for person in range(len(best)):
        held = best.shape[1] if best[person, 0] >= 0 else 0
        for place in range(-held, counts[person]):
            if place < 0:
                item, value = best[person, place], scores[person, place]
                wanted = item >= 0
            else:
                item, value = items[person, place], found[person, place]
                wanted = value >= floor(top_n) and statuses[person, place] == status
                wanted = wanted and (len(allowed) == 0 or allowed[item])
            if wanted and not holds(skipped, 0, len(skipped), item):
                offer(top_n, value, item, ties)
        unsettled += floor(top_n) <= ceilings[person]
        drain(top_n, best[person], scores[person])
    return unsettled
