"""SPF's loops. Ratings come as strengths; `inference` has the equations."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel
from heedful.compute.rows import Links
from heedful.compute.selection import drain, floor, holds, new_podium, offer
from heedful.compute.sparse import Link, find
from heedful.compute.vectors import dot
from heedful.models.poisson.kernels import Prior, finish, gather


@kernel
def update_factor(
    lo: int,
    hi: int,
    link: Link,
    social: Array,
    factor: tuple[Array, Array, Array],
    other: Array,
    prior: Prior,
    keep_means: bool,
) -> Array:
    """Update θ or β, beside each rating's `social` rate. Returns the means' column sums."""
    shares, sums = np.zeros(other.shape[1], np.float32), np.zeros(other.shape[1], np.float32)
    for row in range(lo, hi):
        gather(link, row, factor[0], other, shares, social)
        finish(row, factor, prior, shares, sums, keep_means)
    return sums.astype(np.float64)


@kernel
def find_echoes(lo: int, hi: int, ratings: Link, follows: Link, friends: Links) -> Link:
    """Each follow's number of echoes; then each echo's entry in `ratings`, and its R_vi."""
    indptr, items, values = ratings
    spans, their_items, their_values = friends
    first = follows[0][lo]
    counts = np.zeros(follows[0][hi] - first, np.int64)
    entries, strengths, used = np.empty(0, np.uint32), np.empty(0, np.float32), 0
    for user in range(lo, hi):
        for edge in range(follows[0][user], follows[0][user + 1]):
            mine, my_end = indptr[user], indptr[user + 1]
            theirs, their_end = spans[follows[1][edge], 0], spans[follows[1][edge], 1]
            if used + my_end - mine > len(entries):
                room = used + my_end - mine
                entries = np.concatenate((entries, np.empty(room, np.uint32)))
                strengths = np.concatenate((strengths, np.empty(room, np.float32)))
            while mine < my_end and theirs < their_end:
                if items[mine] < their_items[theirs]:
                    mine = _skip(items, mine, my_end, their_items[theirs])
                elif items[mine] > their_items[theirs]:
                    theirs = _skip(their_items, theirs, their_end, items[mine])
                else:
                    if values[mine] > 0 and their_values[theirs] > 0:
                        entries[used], strengths[used] = mine, their_values[theirs]
                        counts[edge - first] += 1
                        used += 1
                    mine, theirs = mine + 1, theirs + 1
    return counts, entries[:used], strengths[:used]


@inline
def _skip(indices: Array, start: int, end: int, column: int) -> int:
    """`find`, for a column that is probably near."""
    step = 1
    while start + step < end and indices[start + step] < column:
        start, step = start + step, step * 2
    return find(indices, start + 1, min(start + step, end), column)


@kernel
def spread_influence(
    lo: int, hi: int, edges: Array, echoes: Link, geometric: Array, social: Array, ratings: Array
) -> None:
    indptr, entries, strengths = echoes
    social[ratings[lo] : ratings[hi]] = 0
    for edge in range(edges[lo], edges[hi]):
        for echo in range(np.uint64(indptr[edge]), np.uint64(indptr[edge + 1])):
            social[entries[echo]] += geometric[edge] * strengths[echo]


@kernel
def update_influence(
    lo: int,
    hi: int,
    edges: Array,
    echoes: Link,
    geometric: Array,
    social: Array,
    ratings: Link,
    preference: Array,
    traits: Array,
    prior_shape: float,
    shapes: Array,
) -> None:
    """Write each echoing follow's S. It uses up `social`, as room for R_ui / Z_ui."""
    indptr, entries, strengths = echoes
    width = traits.shape[1]
    for user in range(lo, hi):
        if edges[user] == edges[user + 1]:
            continue
        for entry in range(ratings[0][user], ratings[0][user + 1]):
            if social[entry] > 0:
                own = dot(preference, user * width, traits, ratings[1][entry] * width, width)
                social[entry] = ratings[2][entry] / (own + social[entry])
        for edge in range(edges[user], edges[user + 1]):
            share = np.float32(0)
            for echo in range(np.uint64(indptr[edge]), np.uint64(indptr[edge + 1])):
                share += strengths[echo] * social[entries[echo]]
            shapes[edge] = prior_shape + geometric[edge] * share


@kernel
def add_social(
    person: int, shapes: Links, rates: Array, friends: Links, social: Array, touched: Array
) -> int:
    """Add Σ_v τ_uv·R_vi to the zeros in `social`. Lists the items reached, and returns how many."""
    spans, items, strengths = friends
    count = 0
    for edge in range(shapes[0][person, 0], shapes[0][person, 1]):
        friend = shapes[1][edge]
        weight = shapes[2][edge] / rates[friend]
        for entry in range(spans[friend, 0], spans[friend, 1]):
            item, part = items[entry], weight * strengths[entry]
            if part > 0:
                touched[count] = item
                count += social[item] == 0
                social[item] += part
    return count


@kernel
def social_parts(shapes: Links, rates: Array, friends: Links, person: int, item: int) -> Array:
    """Each followee's τ_uv·R_vi for one item."""
    spans, items, strengths = friends
    first = shapes[0][person, 0]
    parts = np.zeros(shapes[0][person, 1] - first, np.float32)
    for place in range(len(parts)):
        friend = shapes[1][first + place]
        entry = find(items, spans[friend, 0], spans[friend, 1], item)
        if entry < spans[friend, 1] and items[entry] == item:
            parts[place] = shapes[2][first + place] / rates[friend] * strengths[entry]
    return parts


@kernel
def merge_social(
    people: Array,
    preference: Array,
    seen_spans: Array,
    seen: Array,
    allowed: Array,
    social_terms: tuple[Links, Array, Links],
    traits: Array,
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    """Turn the best lists by θ·β into the best by the whole score.

    The social term only adds, so an item that it does not reach cannot newly enter a list.
    """
    shapes, rates, friends = social_terms
    width, podium = traits.shape[1], new_podium(best.shape[1])
    social, touched = np.zeros(len(ties), np.float32), np.empty(len(ties) + 1, np.int32)
    for place, person in enumerate(people):
        count = add_social(person, shapes, rates, friends, social, touched)
        for rank, item in enumerate(best[place]):
            if item >= 0 and social[item] == 0:
                offer(podium, scores[place, rank], item, ties)
        start, end = seen_spans[person, 0], seen_spans[person, 1]
        for item in touched[:count]:
            score = dot(preference, person * width, traits, item * width, width) + social[item]
            social[item] = 0
            if score < floor(podium) or (len(allowed) > 0 and not allowed[item]):
                continue
            if not holds(seen, start, end, item):
                offer(podium, score, item, ties)
        drain(podium, best[place], scores[place])
