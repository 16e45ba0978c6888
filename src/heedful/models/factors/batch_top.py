"""Exact top n by dot product for many people at once, who walk the norm index together.

Wide factors outgrow the caches, so a walk for each person waits on memory. Here a tile is fetched
once, and serves everyone who is still walking. The lists equal `norm_index.top_rows`'.
"""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.compute.simd import LANES, fma, load, lowest_bit, reaching, splat
from heedful.compute.vectors import dot
from heedful.models.factors.norm_index import ROUNDING


@kernel
def top_rows_together(
    people: Array,
    vectors: Array,
    seen_spans: Array,
    seen: Array,
    allowed: Array,
    table: Array,
    norm_index: tuple[Array, Array, Array, int],
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    """Fill `best` and `scores` with a list for each person. An empty `allowed` allows all."""
    rows, tiles, bounds, count = norm_index
    width, factors, n = table.shape[1], tiles.shape[1], best.shape[1]
    keys, places = new_top_n(len(people) * n)
    sizes, floors = np.empty(len(people), np.float32), np.empty(len(people), np.float32)
    walkers, walking = np.empty(len(people), np.int64), len(people)
    for place, person in enumerate(people):
        sizes[place] = np.sqrt(dot(vectors, person * width, vectors, person * width, width))
        floors[place], walkers[place] = -np.inf, place

    for tile in range(-(-count // LANES)):
        still = 0
        for turn in range(walking):
            place = walkers[still] = walkers[turn]
            still += sizes[place] * bounds[tile] * (1 + ROUNDING) >= floors[place]
        walking = still
        if walking == 0:
            break
        present = (1 << min(count - tile * LANES, LANES)) - 1
        for turn in range(0, walking, 2):  # Two at a time keep the multipliers busy.
            pair = walkers[turn], walkers[min(turn + 1, walking - 1)]
            one, other = np.uint64(people[pair[0]]), np.uint64(people[pair[1]])
            first, second = splat(0), splat(0)
            for k in range(np.uint64(factors)):
                column = load(tiles, (tile * factors + np.int64(k)) * LANES)
                first = fma(column, vectors[one, k], first)
                second = fma(column, vectors[other, k], second)
            slack = bounds[tile] * ROUNDING
            screened = (
                reaching(first + sizes[pair[0]] * slack, floors[pair[0]]),
                reaching(second + sizes[pair[1]] * slack, floors[pair[1]]),
            )
            for side in range(min(2, walking - turn)):
                passing, place = screened[side] & present, pair[side]
                if passing == 0:
                    continue
                person, own = people[place], slice(place * n, place * n + n)
                top_n = keys[own], places[own]
                start, end = seen_spans[person, 0], seen_spans[person, 1]
                while passing:
                    row = rows[tile, lowest_bit(passing)]
                    passing &= passing - 1
                    if (len(allowed) == 0 or allowed[row]) and not holds(seen, start, end, row):
                        score = dot(vectors, person * width, table, row * width, width)
                        offer(top_n, score, row, ties)
                floors[place] = floor(top_n)

    for place in range(len(people)):
        own = slice(place * n, place * n + n)
        drain((keys[own], places[own]), best[place], scores[place])
