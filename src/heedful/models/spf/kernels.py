"""SPF's loops. Ratings come as strengths; `inference` has the equations."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import inline, kernel, routine
from heedful.compute.rows import RowArrays
from heedful.compute.selection import drain, floor, holds, new_top_n, offer
from heedful.compute.sparse import CsrArrays, find
from heedful.compute.vectors import dot
from heedful.models.poisson.kernels import Prior, finish, gather


@inline
def _social_rates(
    followee_ratings: CsrArrays, row: int, count: int, influence: Array, social: Array
) -> None:
    """Write the social rate of each of a row's `count` ratings."""
    indptr, places, values = followee_ratings
    for place in range(count):
        social[place] = 0
    for match in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        weight = influence[np.uint32(values[match].follow)]
        social[np.uint32(places[match])] += weight * values[match].strength


@routine
def _room_for_a_row(indptr: Array, lo: int, hi: int) -> Array:
    longest = 0
    for row in range(lo, hi):
        longest = max(longest, indptr[row + 1] - indptr[row])
    return np.empty(longest, np.float32)


@kernel
def update_factor(
    lo: int,
    hi: int,
    link: CsrArrays,
    followee_ratings: CsrArrays,
    geometric: Array,
    rates: Array,
    means: Array,
    other: Array,
    influence: Array,
    prior: Prior,
    keep_means: bool,
) -> Array:
    """Update θ or β, given each follow's E_τ in `influence`. Returns the means' column sums."""
    shares, sums = np.zeros(other.shape[1], np.float32), np.zeros(other.shape[1], np.float32)
    social = _room_for_a_row(link[0], lo, hi)
    for row in range(lo, hi):
        _social_rates(followee_ratings, row, link[0][row + 1] - link[0][row], influence, social)
        gather(link, row, geometric, other, shares, social, prior[3])
        finish(row, (geometric, rates, means), prior, shares, sums, keep_means)
    return sums.astype(np.float64)


@kernel
def update_influence(
    lo: int,
    hi: int,
    ratings: CsrArrays,
    followee_ratings: CsrArrays,
    people: Array,
    preference: Array,
    traits: Array,
    influence: Array,
    prior_shape: float,
) -> Array:
    """The S of these users' follows. `people` has each one's row of θ and span of follows."""
    indptr, places, values = followee_ratings
    width, first = traits.shape[1], people[lo, 1]
    shapes = np.zeros(people[hi - 1, 2] - first, np.float32)
    social = _room_for_a_row(ratings[0], lo, hi)
    for user in range(lo, hi):
        if indptr[user] == indptr[user + 1]:
            continue
        start, end, at = ratings[0][user], ratings[0][user + 1], people[user, 0] * width
        _social_rates(followee_ratings, user, end - start, influence, social)
        for entry in range(start, end):
            if social[entry - start] > 0:
                own = dot(preference, at, traits, ratings[1][entry] * width, width)
                social[entry - start] = ratings[2][entry] / (own + social[entry - start])
        for match in range(indptr[user], indptr[user + 1]):
            shapes[values[match].follow - first] += values[match].strength * social[places[match]]
    for follow in range(len(shapes)):
        shapes[follow] = prior_shape + influence[first + follow] * shapes[follow]
    return shapes


@kernel
def volumes(link: CsrArrays) -> Array:
    """The sum of each row."""
    sums = np.zeros(len(link[0]) - 1)
    for row in range(len(sums)):
        for entry in range(link[0][row], link[0][row + 1]):
            sums[row] += link[2][entry]
    return sums


@kernel
def only_columns(links: RowArrays, rows: Array, columns: Array) -> CsrArrays:
    """These rows' entries in the rising `columns`, which are numbered by their places."""
    spans, indices, values = links
    room = 0
    for row in rows:
        room += min(spans[row, 1] - spans[row, 0], len(columns))
    indptr, used = np.zeros(len(rows) + 1, np.int64), 0
    places, kept = np.empty(room, np.int32), np.empty(room, np.float32)
    for number, row in enumerate(rows):
        start, end = spans[row, 0], spans[row, 1]
        for step in range(min(end - start, len(columns))):  # Search the longer for the shorter.
            if end - start <= len(columns):
                entry, place = start + step, find(columns, 0, len(columns), indices[start + step])
            else:
                entry, place = find(indices, start, end, columns[step]), step
            if entry < end and place < len(columns) and columns[place] == indices[entry]:
                places[used], kept[used] = place, values[entry]
                used += 1
        indptr[number + 1] = used
    return indptr, places[:used], kept[:used]


@kernel
def add_social(
    person: int, shapes: RowArrays, rates: Array, friends: RowArrays, social: Array, touched: Array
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
def social_parts(
    shapes: RowArrays, rates: Array, friends: RowArrays, person: int, item: int
) -> Array:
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
    social_terms: tuple[RowArrays, Array, RowArrays],
    traits: Array,
    ties: Array,
    best: Array,
    scores: Array,
) -> None:
    """Turn the best lists by θ·β into the best by the whole score.

    The social term only adds, so an item that it does not reach cannot newly enter a list.
    """
    shapes, rates, friends = social_terms
    width, top_n = traits.shape[1], new_top_n(best.shape[1])
    social, touched = np.zeros(len(ties), np.float32), np.empty(len(ties) + 1, np.int32)
    for place, person in enumerate(people):
        count = add_social(person, shapes, rates, friends, social, touched)
        for rank, item in enumerate(best[place]):
            if item >= 0 and social[item] == 0:
                offer(top_n, scores[place, rank], item, ties)
        start, end = seen_spans[person, 0], seen_spans[person, 1]
        for item in touched[:count]:
            score = dot(preference, person * width, traits, item * width, width) + social[item]
            social[item] = 0
            if score < floor(top_n) or (len(allowed) > 0 and not allowed[item]):
                continue
            if not holds(seen, start, end, item):
                offer(top_n, score, item, ties)
        drain(top_n, best[place], scores[place])
