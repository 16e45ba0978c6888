"""Adding up the signals' votes, and picking the couple of hundred items worth scoring in full.

Each voted column is divided by its peak over the person's unseen items, and a fixed mix of their
roots picks the shortlist. No filter reaches this step, so an item's score never depends on one.
"""

from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array, aligned_zeros
from heedful.compute.kernel import inline, leaf
from heedful.compute.rows import RowArrays
from heedful.compute.simd import LANES, fma, larger, load8, prefetch, root, store, total
from heedful.models.blend.people import CONTEXTS, new_recent
from heedful.models.blend.signal import Votes
from heedful.models.blend.table import Table
from heedful.models.holdout import uniform

SHORTLIST = 192
BLOCK = 30
"""People a call. With a power of two, a person's columns would all share a few cache sets."""

BEYOND, LISTED, OWN = range(3)
"""Where an item stands with a person."""

_POPULARITY_MIX = 0.12
_BINS = 1024
_AHEAD = 16


class Sheet(NamedTuple):
    """For each person, `counts` items, where each stands, its score, and `values[column]`."""

    items: Array
    counts: Array
    status: Array
    values: Array
    scores: Array

    @classmethod
    def blank(cls, people: int, width: int, columns: int) -> Sheet:
        """`width` is a whole number of vectors."""
        shape = people, width
        rows = np.zeros(shape, np.int32), np.zeros(people, np.int64), np.zeros(shape, np.uint8)
        return cls(*rows, np.zeros((columns, *shape), np.float32), np.zeros(shape, np.float32))


class Ballot(NamedTuple):
    """All voters' `Votes`, end to end, and the room in which one person's are added up.

    A row of `layout` is where a voter's items and values begin, its most votes and its columns.
    `slots[item]` is the item's row in `sums`, and `reached` leads back. Row 0 stands for every item
    with no vote, and the person's own items come next. `slots` and `sums` are left all zeros.
    """

    items: Array
    values: Array
    counts: Array
    layout: Array
    slots: Array
    reached: Array
    sums: Array
    keys: Array
    bins: Array
    mix: Array


class Scratch:
    """The arrays that one thread needs for a block of people."""

    def __init__(self, table: Table, users: int, items: int) -> None:
        mosts, widths = np.array([s.most_votes for s in table.voters]), np.array(table.widths)
        starts, firsts = (np.r_[0, BLOCK * np.cumsum(size)] for size in (mosts, mosts * widths))
        rows = items + 2 * _AHEAD
        self.ballot = ballot = Ballot(
            np.zeros(starts[-1] + _AHEAD, np.int32),
            np.zeros(firsts[-1], np.float32),
            np.zeros((len(mosts), BLOCK), np.int64),
            np.column_stack((starts[:-1], firsts[:-1], mosts, widths)).astype(np.int64),
            np.zeros(items, np.int32),
            np.zeros(rows, np.int32),
            aligned_zeros((rows, table.mixes.shape[1])),
            np.zeros(rows, np.float32),
            np.zeros(_BINS + 1, np.int32),
            np.zeros(table.mixes.size, np.float32),
        )
        self.votes = [
            Votes(
                ballot.items[starts[at] : starts[at + 1]].reshape(BLOCK, most),
                ballot.values[firsts[at] : firsts[at + 1]].reshape(BLOCK, most, -1),
                ballot.counts[at],
            )
            for at, most in enumerate(mosts.tolist())
        ]
        self.sheet = Sheet.blank(BLOCK, SHORTLIST, len(table.columns))
        self.filled = [self.sheet.values[span] for _, span, _ in table.fills]
        self.peaks = np.zeros((BLOCK, len(table.columns)), np.float32)
        self.spare = np.zeros(2 * LANES, np.float32)
        self.ceilings = np.zeros(BLOCK, np.float32)
        self.recent, self.contexts = new_recent(BLOCK), np.zeros((BLOCK, len(CONTEXTS)), np.float32)
        self.sums, self.reached = np.zeros(users, np.float32), np.zeros(users + 1, np.int32)


@inline
def _slot(slots: Array, reached: Array, used: int, item: int) -> tuple[np.uint64, int]:
    """An item's row, which is new if it had none, and the rows then in use."""
    slot = slots[np.uint32(item)]
    fresh = slot == 0
    slot += used * fresh  # No branch: whether an item is new is a coin toss.
    slots[np.uint32(item)], reached[np.uint64(slot)] = slot, item
    return np.uint64(slot), used + fresh


@inline
def _add_votes(ballot: Ballot, person: int, used: int) -> int:
    items, values, counts, layout, slots, reached, sums, _, _, _ = ballot
    column = 0
    for voter in range(len(layout)):
        most, width = layout[voter, 2], layout[voter, 3]
        start, first = layout[voter, 0] + person * most, layout[voter, 1] + person * most * width
        for vote in range(counts[voter, person] if width == 1 else 0):
            prefetch(slots, items[np.uint64(start + vote + _AHEAD)])
            slot, used = _slot(slots, reached, used, items[np.uint64(start + vote)])
            sums[slot, np.uint64(column)] += values[np.uint64(first + vote)]
        for vote in range(counts[voter, person] if width == 8 else 0):
            prefetch(slots, items[np.uint64(start + vote + _AHEAD)])
            slot, used = _slot(slots, reached, used, items[np.uint64(start + vote)])
            at = np.int64(slot) * sums.shape[1] + column
            store(sums, at, load8(sums, at) + load8(values, first + vote * 8))
        column += width
    return used


@inline
def _weigh(ballot: Ballot, first: int, used: int, dampers: Array, mixes: Array, mix: Array) -> None:
    """Give each unseen item its key, from 0 to `_BINS`."""
    reached, sums, keys = ballot.reached, ballot.sums, ballot.keys
    width = sums.shape[1]
    for slot in range(np.uint64(first), np.uint64(used)):
        keys[slot] = dampers[np.uint32(reached[slot])] - np.float32(1)
    for lane in range(0, width, 8):
        damped, peak = load8(mixes, width + lane), load8(sums, 0) + 1e-20
        for row in range(first, used):
            less = keys[np.uint64(row)]
            peak = larger(peak, load8(sums, row * width + lane) * fma(damped, less, 1))
        store(mix, lane, load8(mixes, lane) * load8(mixes, lane) / peak)
        store(mix, width + lane, load8(mix, lane) * damped)
    for row in range(first, used):
        less, lane, key = keys[np.uint64(row)], 0, load8(sums, 0)
        while lane < width:
            shares = fma(load8(mix, width + lane), less, load8(mix, lane))
            key, lane = key + root(larger(load8(sums, row * width + lane) * shares, 0)), lane + 8
        level = (total(key) - np.float32(_POPULARITY_MIX) * less) * np.float32(_BINS / 2)
        keys[np.uint64(row)] = min(max(level, np.float32(0)), np.float32(_BINS))


@inline
def _pick(ballot: Ballot, first: int, used: int, best: Array, person: int) -> int:
    """Cut at a histogram's edge, which needs no sort.

    Where so many tie at the edge that the shortlist would be half empty, a hash picks among them.
    """
    reached, keys, bins = ballot.reached, ballot.keys, ballot.bins
    for level in range(_BINS + 1):
        bins[level] = 0
    for slot in range(np.uint64(first), np.uint64(used)):
        bins[np.uint32(keys[slot])] += 1
    edge, chosen = _BINS, 0
    while edge >= 0 and chosen + bins[edge] <= SHORTLIST:
        chosen += bins[edge]
        edge -= 1
    count, room = 0, SHORTLIST - chosen if edge >= 0 and chosen < SHORTLIST // 2 else 0
    share = room / max(bins[max(edge, 0)], 1)
    least = np.float32(edge + (room == 0))
    for slot in range(np.uint64(first), np.uint64(used)):
        if keys[slot] >= least:
            tied = keys[slot] < edge + 1
            if not tied or (room > 0 and uniform(reached[slot], 0, 0) < share):
                room -= tied
                best[person, count] = reached[slot]
                count += 1
    return count


@leaf
def tally(
    ballot: Ballot,
    rated: RowArrays,
    dampers: Array,
    mixes: Array,
    shortlists: tuple[Array, Array],
    picking: bool,
    sheet: Sheet,
) -> None:
    """Fill in a sheet's status and voted columns. If `picking`, its items are the shortlists."""
    spans, own, _ = rated
    slots, reached, sums, keys = ballot.slots, ballot.reached, ballot.sums, ballot.keys
    (listed, lengths), width = shortlists, sums.shape[1]
    mix, voted = ballot.mix, 0
    for voter in range(len(ballot.layout)):
        voted += ballot.layout[voter, 3]
    for person in range(len(spans)):
        if not picking and sheet.counts[person] == 0:
            continue
        first = int(np.int64(1))  # A plain 1 would have each routine below compiled twice.
        for entry in range(spans[person, 0], spans[person, 1]):
            _, first = _slot(slots, reached, first, own[entry])
        used = _add_votes(ballot, person, first)
        if picking:
            _weigh(ballot, first, used, dampers, mixes, mix)
            lengths[person] = _pick(ballot, first, used, listed, person)
        for place in range(lengths[person]):
            keys[np.uint32(slots[listed[person, place]])] = -np.inf
        for place in range(np.uint64(sheet.counts[person])):
            item = np.uint32(sheet.items[person, place])
            row, less = np.uint32(slots[item]), dampers[item] - np.float32(1)
            unseen = LISTED if keys[row] == -np.inf else BEYOND
            sheet.status[person, place] = OWN if 0 < row < first else unseen
            for column in range(np.uint64(voted)):
                damper = np.float32(1) + less * mixes[1, column]
                sheet.values[column, person, place] = sums[row, column] * damper
        for slot in range(np.uint64(1), np.uint64(used)):
            slots[np.uint32(reached[slot])], keys[slot] = 0, 0
        for at in range(width, used * width, 8):
            store(sums, at, load8(sums, 0))
