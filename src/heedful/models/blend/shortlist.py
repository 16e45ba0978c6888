"""A person's walk signals, and the couple of hundred items most worth scoring in full.

The pool is every item that a walk reaches, and the head: the most popular items, which are
screened on the leading factors of taste. A fixed mix of those signals picks the shortlist. No
filter reaches this step, so an item's score never depends on one.
"""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, Real, Whole
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.rows import RowArrays
from heedful.compute.selection import drain, floor, new_top_n, offer
from heedful.compute.simd import (
    LANES,
    fma,
    larger,
    load,
    load8,
    load_bytes,
    prefetch,
    splat,
    store,
    total,
)
from heedful.models.als.weighting import COUNT_POWER, NOT_LIKED
from heedful.models.blend.item_stats import DAMPER, RATERS
from heedful.models.blend.walks import look_ahead, spread, two_steps, window, wrapped
from heedful.models.holdout import uniform

NEIGHBOURS, RELATED, FOLLOWEES, FOLLOWERS, TASTE, BROAD_TASTE, ATTENTION, PREFERENCE = range(8)
"""The signals. The first four come from walks and the rest from factors."""

SHORTLIST = 192
HEAD = 2048
SCREEN_FACTORS = 64

_MIX = (0.3, 0.6, 0.5, 0.5)
_SCREEN_MIX = 0.55
_POPULARITY_MIX = 0.04
_NEAREST = 40
_NEIGHBOUR_STEPS = 3000
_RATING_STEPS = 4000
_MOST_HISTORY = 1000
_BINS = 2048


class Graph(NamedTuple):
    """What walks read. `social` is off when the follows say nothing about the ratings."""

    ratings: RowArrays
    raters: RowArrays
    followers: RowArrays
    related: RowArrays
    user_ties: Array
    liked_above: Real
    counted: bool
    social: bool


class Scratch(NamedTuple):
    """Scratch arrays for one person at a time, all zeros between people where that matters.

    `slots[item]` is the item's row in `signals` and `reached`; row 0 stands for every item with
    no signal, and the person's own items come next. `pool` starts with the shortlist, and
    `counts` holds the rows in use, the size of the pool and the size of the shortlist,
    whose items `listed` marks.
    """

    slots: Array
    reached: Array
    signals: Array
    likeness: Array
    people: Array
    pool: Array
    keys: Array
    counts: Array
    listed: Array

    @classmethod
    def sized(cls, users: int, items: int) -> "Scratch":
        rows = items + HEAD + 2 * LANES
        return cls(
            np.zeros(items, np.int32),
            np.zeros(rows, np.int32),
            np.zeros((rows, 8), np.float32),
            np.zeros(users, np.float32),
            np.zeros(users + 1, np.int32),
            np.zeros(rows, np.int32),
            np.zeros(rows, np.float32),
            np.zeros(3, np.int64),
            np.zeros(items, np.bool_),
        )


@inline
def _add(scratch: Scratch, used: int, item: int, signal: Whole, weight: Real) -> int:
    """Add to an item's signal, giving it a row if it has none. Returns the rows in use."""
    slots, reached, signals = scratch.slots, scratch.reached, scratch.signals
    slot = slots[np.uint32(item)]
    fresh = slot == 0
    slot += used * fresh  # No branch: whether an item is new is a coin toss.
    slots[np.uint32(item)], reached[np.uint64(slot)] = slot, item
    signals[np.uint64(slot), signal] += weight
    return used + fresh


@routine
def _add_ratings_of(
    scratch: Scratch, used: int, people: Array, weights: Array, signal: Whole, ratings: RowArrays
) -> int:
    """Each person's items gain that person's weight over the root of their number of ratings."""
    spans, items, _ = ratings
    stride, size = spread(len(people), _RATING_STEPS)
    for place in range(0, len(people), stride):
        look_ahead(ratings, people, place, stride, size, signal)
        person = people[place]
        begin, length, end, _ = window(spans, person, size, signal)
        start = spans[person, 0]
        weight = np.float32((weights[place] if len(weights) else 1) / np.sqrt(end - start + 1))
        for entry in range(begin, begin + length):
            used = _add(scratch, used, items[wrapped(entry, start, end)], signal, weight)
    return used


@kernel
def nearest_people(
    scratch: Scratch, row: Whole, history: Array, graph: Graph
) -> tuple[Array, Array]:
    """The people who share the most of a history, rare items counting more, and how much."""
    likeness, people = scratch.likeness, scratch.people
    spans, top_n = graph.ratings[0], new_top_n(_NEAREST)
    count = two_steps(history, graph.raters, 0, _NEIGHBOUR_STEPS, likeness, people)
    for place, person in enumerate(people[:count]):
        prefetch(spans, people[min(place + LANES, count)] * 3)
        weight = likeness[person] / np.sqrt(
            np.sqrt(np.float32(spans[person, 1] - spans[person, 0] + 4))
        )
        likeness[person] = 0
        if weight >= floor(top_n) and person != row and spans[person, 1] - spans[person, 0] > 1:
            offer(top_n, weight, person, graph.user_ties)
    nearest, weights = np.empty(_NEAREST, np.int32), np.empty(_NEAREST, np.float32)
    drain(top_n, nearest, weights)
    found = _NEAREST
    while found and nearest[found - 1] < 0:
        found -= 1
    return nearest[:found], weights[:found]


@routine
def walk(
    scratch: Scratch,
    row: Whole,
    history: Array,
    values: Array,
    follows: Array,
    graph: Graph,
) -> None:
    """Fill in the walk signals of one person, whose `row` is −1 for a guest."""
    ratings, _, followers, related, _, liked_above, counted, social = graph
    used = 1
    for item in history:
        used = _add(scratch, used, item, RELATED, np.float32(0))
    spans, others, weights = related
    stride = len(history) // _MOST_HISTORY + 1
    for place in range(0, len(history), stride):
        item, soon = history[place], spans[history[min(place + 2 * stride, len(history) - 1)], 0]
        for at in range(soon, soon + LANES + 1, LANES // 2):
            prefetch(others, at)
            prefetch(weights, at)
        interest = np.float32(1 if values[place] > liked_above else NOT_LIKED)
        if counted:
            interest = np.float32((1 + max(values[place], 0)) ** COUNT_POWER)
        for entry in range(spans[item, 0], spans[item, 1]):
            used = _add(scratch, used, others[entry], RELATED, interest * weights[entry])
    nearest, likeness = nearest_people(scratch, row, history, graph)
    used = _add_ratings_of(scratch, used, nearest, likeness, np.int64(NEIGHBOURS), ratings)
    if social:
        used = _add_ratings_of(scratch, used, follows, likeness[:0], np.int64(FOLLOWEES), ratings)
    if social and row >= 0:
        fans = followers[1][followers[0][row, 0] : followers[0][row, 1]]
        used = _add_ratings_of(scratch, used, fans, likeness[:0], np.int64(FOLLOWERS), ratings)
    scratch.counts[0] = used


@inline
def _screen_head(keys: Array, head: tuple[Array, ...], taste: Array, seen: Array) -> None:
    _, places, tiles, steps, popularity = head
    depth = tiles.shape[1]
    for tile in range(len(tiles)):
        even, odd = splat(0), splat(0)
        for k in range(0, depth, 2):
            even = fma(load_bytes(tiles, (tile * depth + k) * LANES), taste[k], even)
            odd = fma(load_bytes(tiles, (tile * depth + k + 1) * LANES), taste[k + 1], odd)
        store(keys, tile * LANES, larger((even + odd) * load(steps, tile * LANES), 0))
    for item in seen:
        if places[item] > 0:
            keys[places[item] - 1] = 0
    peak = splat(1e-20)
    for tile in range(len(tiles)):
        peak = larger(peak, load(keys, tile * LANES))
    spare = len(tiles) * LANES
    store(keys, spare, peak)
    highest = keys[spare]
    for lane in range(LANES):
        highest = max(highest, keys[spare + lane])
    for at in range(0, spare, LANES):
        screened = load(keys, at) * (_SCREEN_MIX / highest)
        store(keys, at, fma(load(popularity, at), _POPULARITY_MIX, screened))
    for item in seen:
        if places[item] > 0:
            keys[places[item] - 1] = -1


@routine
def pick(
    scratch: Scratch, history: Array, taste: Array, head: tuple[Array, ...], item_stats: Array
) -> None:
    """Gather the pool after a walk, and move the shortlist to its front."""
    reached, signals, pool, keys, counts = (
        scratch.reached,
        scratch.signals,
        scratch.pool,
        scratch.keys,
        scratch.counts,
    )
    items, places = head[0], head[1]
    _screen_head(keys, head, taste, history)
    size = len(items)
    for place in range(size):
        pool[place] = items[place]
    first, mix = len(history) + 1, np.full(8, 1e-20, np.float32)
    peak = load8(mix, 0)
    for slot in range(1, counts[0]):
        soon = reached[slot + LANES]
        prefetch(item_stats, soon * 8)
        prefetch(places, soon)
        damped = load8(signals, slot * 8) * item_stats[reached[slot], DAMPER]
        store(signals, slot * 8, damped)
        if slot >= first:
            peak = larger(peak, damped)
    store(mix, 0, peak)
    for signal in range(4):
        mix[signal] = _MIX[signal] / mix[signal]
    for slot in range(first, counts[0]):
        item, key = reached[slot], total(load8(signals, slot * 8) * load8(mix, 0))
        pool[size], keys[size] = item, np.float32(_POPULARITY_MIX) * item_stats[item, RATERS]
        outside = places[item] == 0
        keys[np.uint64(places[item] - 1 + outside * (size + 1))] += key  # With no branch.
        size += outside
    counts[1], counts[2] = size, _move_best_forward(pool, keys, size)


@routine
def _move_best_forward(pool: Array, keys: Array, size: int) -> int:
    """Cut at a histogram's edge, which needs no sort.

    Where so many tie at the edge that the shortlist would be half empty, a hash picks among them.
    """
    scale = np.float32(_BINS / (sum(_MIX) + _SCREEN_MIX))
    bins = np.zeros(_BINS + 1, np.int32)
    for place in range(size):
        bins[
            np.uint32(
                min(max(keys[place] * scale + np.float32(1), np.float32(0)), np.float32(_BINS))
            )
        ] += 1
    edge, chosen = _BINS, bins[_BINS] * 0
    while edge > 0 and chosen + bins[edge] <= SHORTLIST:
        chosen += bins[edge]
        edge -= 1
    count, room = 0, SHORTLIST - chosen if edge > 0 and chosen < SHORTLIST // 2 else 0
    share = room / max(bins[edge], 1)
    for place in range(size):
        level = min(keys[place] * scale + np.float32(1), np.float32(_BINS))
        tied = room > 0 and edge <= level < edge + 1 and uniform(pool[place], 0, 0) < share
        if tied or level >= edge + 1:
            room -= tied
            pool[count], pool[place] = pool[place], pool[count]
            count += 1
    return count


@kernel
def clear(scratch: Scratch) -> None:
    slots, reached, signals = scratch.slots, scratch.reached, scratch.signals
    for slot in range(1, scratch.counts[0]):
        slots[reached[slot]] = 0
        store(signals, slot * 8, load8(signals, 0))
    for item in scratch.pool[: scratch.counts[2]]:
        scratch.listed[item] = False
