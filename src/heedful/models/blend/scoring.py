"""Blend's score: a weighted sum of 32 features, with weights that depend on the person's activity.

Each signal is divided by its peak over the shortlist and clipped to z in [0, 1]. The features are
z, √z and ⁴√z of the eight signals, then the item's eight standings.

Items outside the shortlist are squeezed below a ceiling that most of the shortlist clears. So a
list can stop at the shortlist whenever enough of it is eligible, and still be the exact top of
one total order; otherwise every eligible item is scored.
"""

from typing import Any, NamedTuple

import numpy as np

from heedful.compute.arrays import Array, Real, Whole
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.rows import RowArrays
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.compute.simd import (
    LANES,
    flags,
    fma,
    larger,
    load,
    load8,
    lowest_bit,
    prefetch,
    root,
    splat,
    store,
    total,
)
from heedful.compute.vectors import dot, prefetch_row
from heedful.models.blend.shortlist import (
    ATTENTION,
    BROAD_TASTE,
    PREFERENCE,
    TASTE,
    Graph,
    Scratch,
    clear,
    pick,
    walk,
)

CONTEXTS = 3
FEATURES = 32
_CEILING_BELOW_MEAN = 0.5
_SQUEEZE = 0.25
_GRID = 64


class Person(NamedTuple):
    row: Whole
    history: Array
    values: Array
    follows: Array
    taste: Array
    attention: Array
    preference: Array


class People(NamedTuple):
    """Everyone's follows and vectors."""

    follows: RowArrays
    taste: Array
    attention: Array
    preference: Array


class Items(NamedTuple):
    """ALS's vectors and which items have one, HTPF's traits, and the standings."""

    vectors: Array
    placed: Array
    traits: Array
    item_stats: Array


class Parts(NamedTuple):
    """All that a shortlist is picked and scored from, whoever it is for."""

    graph: Graph
    head: tuple[Array, ...]
    items: Items
    weights: Array


class PersonWeights(NamedTuple):
    """One person's weights, 1/peak of each signal, their shortlist's scores and their ceiling."""

    weights: Array
    scales: Array
    scores: Array
    ceiling: Real


@inline
def context(person: Person, graph: Graph) -> tuple[float, float, float]:
    follows = len(person.follows) * graph.social
    return 1.0, (np.log1p(len(person.history)) - 2.5) / 2, np.log1p(follows) / 3


@inline
def _prefetch(items: Items, item: int) -> None:
    prefetch_row(items.traits, item * items.traits.shape[1])
    prefetch(items.item_stats, item * 8)
    width = items.vectors.shape[1]
    for k in range(0, width * items.placed[item], LANES):
        prefetch_row(items.vectors, item * width + k)


@inline
def _signals(
    scratch: Scratch, person: Person, items: Items, item: int, out: Array, at: int
) -> None:
    taste, attention, preference = person.taste, person.attention, person.preference
    vectors, placed, traits, _ = items
    store(out, at * 8, load8(scratch.signals, scratch.slots[item] * 8))
    if placed[item]:
        width = len(taste)
        broad = dot(taste, 0, vectors, item * width, LANES)
        rest = (
            dot(taste, LANES, vectors, item * width + LANES, width - LANES)
            if width > LANES
            else np.float32(0)
        )
        out[at, TASTE], out[at, BROAD_TASTE] = broad + rest, broad
    width = len(attention)
    out[at, ATTENTION] = dot(attention, 0, traits, item * width, width)
    out[at, PREFERENCE] = dot(preference, 0, traits, item * width, width)


@inline
def _features(signals: Array, at: int, scales: Array, item_stats: Array, item: int) -> Any:
    z = larger(load8(signals, at * 8) * load8(scales, 0), 0)
    z = 0 - larger(0 - z, -1)
    return z, root(z), root(root(z)), load8(item_stats, item * 8)


@inline
def _weighted(features: Any, weights: Array) -> float:
    terms = fma(features[0], load8(weights, 0), features[1] * load8(weights, 8))
    return total(fma(features[2], load8(weights, 16), fma(features[3], load8(weights, 24), terms)))


@inline
def _squeezed(score: float, ceiling: Any) -> float:
    """Unchanged well below the ceiling; above that, in the same order but never over it."""
    excess = score - (ceiling - _SQUEEZE)
    if excess > 0:
        score = min(ceiling - _SQUEEZE**2 / (_SQUEEZE + excess), ceiling)
    return np.float32(score)  # type: ignore[return-value]


@kernel
def focus(scratch: Scratch, person: Person, parts: Parts) -> PersonWeights:
    """Walk, pick the shortlist and score it. The caller must `clear` the bench afterwards."""
    row, history, values, follows, taste, _, _ = person
    graph, head, items, weights = parts
    walk(scratch, row, history, values, follows, graph)
    pick(scratch, history, taste, head, items.item_stats)
    shortlist = scratch.pool[: scratch.counts[2]]
    mine, scales = np.empty(FEATURES, np.float32), np.full(8, 1e-20, np.float32)
    mixed = splat(0)
    for place, level in enumerate(context(person, graph)):
        mixed = fma(load(weights, place * FEATURES), level, mixed)
    store(mine, 0, mixed)
    signals, scores = (
        np.empty((len(shortlist), 8), np.float32),
        np.empty(len(shortlist), np.float32),
    )
    for place, item in enumerate(shortlist):
        _prefetch(items, shortlist[min(place + 3, len(shortlist) - 1)])
        _signals(scratch, person, items, item, signals, place)
    peak = load8(scales, 0)
    for place in range(len(shortlist)):
        peak = larger(peak, load8(signals, place * 8))
    store(scales, 0, 1.0 / peak)
    mean, square = 0.0, 0.0
    for place, item in enumerate(shortlist):
        scores[place] = _weighted(_features(signals, place, scales, items.item_stats, item), mine)
        mean += scores[place] / len(scores)
        square += np.float64(scores[place]) ** 2 / len(scores)
    ceiling = (
        mean - _CEILING_BELOW_MEAN * np.sqrt(max(square - mean**2, 0)) if len(scores) else np.inf
    )
    for item in shortlist:
        scratch.listed[item] = True
    return PersonWeights(mine, scales, scores, np.float32(ceiling))


@kernel
def describe(
    scratch: Scratch,
    person: Person,
    items: Items,
    person_weights: PersonWeights,
    wanted: Array,
    features: Array,
) -> Array:
    """The scores of some items. If `features` has rows, their features are written there too."""
    mine, scales, _, ceiling = person_weights
    signals, scores = np.empty((LANES, 8), np.float32), np.empty(len(wanted), np.float32)
    for lo in range(0, len(wanted), LANES):  # In blocks, so that the products overlap.
        for place, item in enumerate(wanted[lo : lo + LANES]):
            _prefetch(items, wanted[min(lo + place + 4, len(wanted) - 1)])
            _signals(scratch, person, items, item, signals, place)
        for place, item in enumerate(wanted[lo : lo + LANES]):
            parts = _features(signals, place, scales, items.item_stats, item)
            score = _weighted(parts, mine)
            scores[lo + place] = score if scratch.listed[item] else _squeezed(score, ceiling)
            if len(features):
                for part in range(4):
                    store(features, (lo + place) * FEATURES + part * 8, parts[part])
    return scores


@inline
def _most_from(weights: Array, signal: int) -> float:
    """A bound on what one signal can add, from a grid over ⁴√z and its greatest slope."""
    whole, half, quarter = weights[signal], weights[8 + signal], weights[16 + signal]
    most = 0.0
    for step in range(_GRID + 1):
        t = step / _GRID
        most = max(most, whole * t**4 + half * t**2 + quarter * t)
    return most + (4 * abs(whole) + 2 * abs(half) + abs(quarter)) / (2 * _GRID) + 1e-3


@routine
def _beyond_shortlist(
    scratch: Scratch, items: Items, allowed: Array, size: int
) -> tuple[Array, Array]:
    """The other allowed items: those with a taste vector or a walk's signal, and the plain rest."""
    signalled, plain = np.empty(size + 1, np.int32), np.empty(size + 1, np.int32)
    count = signalled_count = plain_count = 0
    for first in range(0, size, LANES):
        passing = (1 << min(size - first, LANES)) - 1
        if len(allowed) > 0 and first + LANES <= size:
            passing = flags(allowed, first)
        elif len(allowed) > 0:
            for lane in range(size - first):
                passing ^= (not allowed[first + lane]) << lane
        while passing:
            plain[count], count = first + lowest_bit(passing), count + 1
            passing &= passing - 1
    for place in range(count):  # Apart from the branches above, so that its reads overlap.
        item = signalled[signalled_count] = plain[plain_count] = plain[place]
        unlisted, known = not scratch.listed[item], items.placed[item] | (scratch.slots[item] > 0)
        signalled_count += unlisted & known
        plain_count += unlisted & (not known)
    return signalled[:signalled_count], plain[:plain_count]


@routine
def _hopeful(plain: Array, item_stats: Array, weights: Array, needed: float) -> Array:
    """The plain items that their standing does not rule out. Only HTPF can add to it."""
    needed -= _most_from(weights, ATTENTION) + _most_from(weights, PREFERENCE)
    kept, mine = 0, load8(weights, 24)
    for place in range(len(plain)):
        prefetch(item_stats, plain[min(place + 24, len(plain) - 1)] * 8)
        item = plain[kept] = plain[place]
        kept += total(load8(item_stats, item * 8) * mine) >= needed
    return plain[:kept]


@kernel
def best_items(
    scratch: Scratch,
    person: Person,
    items: Items,
    person_weights: PersonWeights,
    skipped: Array,
    allowed: Array,
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    top_n = new_top_n(len(best))
    for place, score in enumerate(person_weights.scores):
        item = scratch.pool[place]
        wanted = score >= floor(top_n) and (len(allowed) == 0 or allowed[item])
        if wanted and not holds(skipped, 0, len(skipped), item):
            offer(top_n, score, item, ties)
    if floor(top_n) <= person_weights.ceiling:
        no_features = np.empty((0, FEATURES), np.float32)
        for turn, rest in enumerate(_beyond_shortlist(scratch, items, allowed, len(ties))):
            if turn:
                rest = _hopeful(rest, items.item_stats, person_weights.weights, floor(top_n))
            for place, score in enumerate(
                describe(scratch, person, items, person_weights, rest, no_features)
            ):
                if score >= floor(top_n) and not holds(skipped, 0, len(skipped), rest[place]):
                    offer(top_n, score, rest[place], ties)
    drain(top_n, best, scores)


@routine
def known_person(user: int, people: People, graph: Graph) -> Person:
    (spans, rated, values), (follow_spans, followed, _) = graph.ratings, people.follows
    own = slice(spans[user, 0], spans[user, 1])
    follows = followed[follow_spans[user, 0] : follow_spans[user, 1]]
    vectors = people.taste[user], people.attention[user], people.preference[user]
    return Person(np.int64(user), rated[own], values[own], follows, *vectors)


@kernel
def lists_for(
    scratch: Scratch,
    users: Array,
    people: People,
    parts: Parts,
    allowed: Array,
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    for place, user in enumerate(users):
        person = known_person(user, people, parts.graph)
        person_weights, own = focus(scratch, person, parts), person.history
        best_items(
            scratch,
            person,
            parts.items,
            person_weights,
            own,
            allowed,
            ties,
            best[place],
            scores[place],
        )
        clear(scratch)
