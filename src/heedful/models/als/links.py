"""Reshaping ratings and follows into the links that ALS solves for."""

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import RowArrays
from heedful.compute.sparse import Csr, CsrArrays, find
from heedful.models.als.weighting import Rule, degree_weight, interest, usual_interest

Graph = tuple[RowArrays, RowArrays, RowArrays]
"""By user: ratings, follows and followers."""

_SAMPLED_COUNTS = 16


def with_selves(follows: Csr, users: Array) -> Csr:
    """Link each row to its own user too, which ties a person's column to their own taste."""
    indptr = follows.indptr + np.arange(len(users) + 1)
    indices = _with_selves(follows.indptr, follows.indices, users)
    return Csr(indptr, indices, np.ones(len(indices), np.float32), follows.columns)


def into_slots(slots: Array, count: int, block: Csr, first_row: int = 0) -> Csr:
    """Renumber columns by the rising `slots`, dropping those in slot 0."""
    return Csr(*_into_slots(block.arrays, slots), count)


@kernel
def _with_selves(indptr: Array, indices: Array, users: Array) -> Array:
    longer = np.empty(len(indices) + len(users), np.int32)
    for row, user in enumerate(users):
        place = find(indices, indptr[row], indptr[row + 1], user)
        longer[place + row] = user
        for entry in range(indptr[row], indptr[row + 1]):
            longer[entry + row + (entry >= place)] = indices[entry]
    return longer


@kernel
def _into_slots(link: CsrArrays, slots: Array) -> CsrArrays:
    indptr, indices, values = link
    new_indptr, used = np.zeros(len(indptr), np.int64), 0
    new_indices, new_values = np.empty(len(indices), np.int32), np.empty(len(indices), np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            new_indices[used], new_values[used] = slots[indices[entry]], values[entry]
            used += new_indices[used] > 0
        new_indptr[row + 1] = used
    return new_indptr, new_indices[:used], new_values[:used]


@kernel
def user_links(
    users: Array,
    selves: bool,
    graph: Graph,
    placed: Array,
    slots: tuple[Array, Array],
    degrees: tuple[Array, Array],
    rule: Rule,
) -> tuple[CsrArrays, CsrArrays]:
    """Some users' links to items and to circles as they are now, with their extra confidence."""
    room = 0
    for user in users:
        for spans, _, _ in graph:
            room += spans[user, 1] - spans[user, 0] + 1
    indptrs = np.zeros((2, len(users) + 1), np.int64)
    indices, values = np.empty((2, room), np.int32), np.empty((2, room), np.float32)
    for row, user in enumerate(users):
        rated, social = indptrs[0, row], indptrs[1, row]
        spans, items, ratings = graph[0]
        for entry in range(spans[user, 0], spans[user, 1]):
            indices[0, rated], values[0, rated] = items[entry], ratings[entry]
            rated += placed[items[entry]]
        for kind in range(2):
            spans, others, _ = graph[kind + 1]
            for entry in range(spans[user, 0], spans[user, 1] + selves if rule[kind + 1] else 0):
                slot = slots[kind][others[entry] if entry < spans[user, 1] else user]
                indices[1, social], values[1, social] = slot, rule[kind + 1]
                social += slot > 0
        indptrs[0, row + 1], indptrs[1, row + 1] = rated, social
        own = degree_weight(rated + social - indptrs[0, row] - indptrs[1, row], rule[3])
        usual = usual_interest(values[0], indptrs[0, row], rated, 1, rule)
        for entry in range(indptrs[0, row], rated):
            values[0, entry] = rule[0] * interest(values[0, entry], rule) / usual
        for side in range(2):
            for entry in range(indptrs[side, row], indptrs[side, row + 1]):
                degree = np.int64(degrees[side][indices[side, entry]])
                values[side, entry] *= own * degree_weight(degree, rule[3])
    return (indptrs[0], indices[0], values[0]), (indptrs[1], indices[1], values[1])


@kernel
def column_links(
    columns: Array, kind: int, links: RowArrays, graph: Graph, rule: Rule
) -> tuple[CsrArrays, Array]:
    """The same from some columns of one kind to their users, and each column's weight."""
    spans, users, ratings = links
    indptr, weights = np.zeros(len(columns) + 1, np.int64), np.empty(len(columns), np.float32)
    for row, column in enumerate(columns):
        indptr[row + 1] = indptr[row] + spans[column, 1] - spans[column, 0] + (kind > 0)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for row, column in enumerate(columns):
        weights[row] = degree_weight(indptr[row + 1] - indptr[row], rule[3])
        for place in range(indptr[row], indptr[row + 1]):
            entry, activity = spans[column, 0] + place - indptr[row], 0
            user = indices[place] = users[entry] if entry < spans[column, 1] else column
            for side in range(3):
                if side == 0 or rule[side]:
                    activity += graph[side][0][user, 1] - graph[side][0][user, 0]
            values[place] = rule[kind] * weights[row] * degree_weight(activity, rule[3])
            if kind == 0:
                start, end = graph[0][0][user, 0], graph[0][0][user, 1]
                stride = (end - start) // _SAMPLED_COUNTS + 1
                usual = usual_interest(graph[0][2], start, end, stride, rule)
                values[place] *= interest(ratings[entry], rule) / usual
    return (indptr, indices, values), weights
