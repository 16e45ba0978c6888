"""Rules that reorder a list and change no score.

Each place is decided from the places above it alone, so pages never overlap or skip.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.data.attributes import Attribute, level_key
from heedful.data.ids import noted_rows
from heedful.data.tables.column import listed, quoted
from heedful.errors import HeedfulError
from heedful.models.base import Ranked
from heedful.ranking.eligible import Eligible
from heedful.ranking.orders import Order
from heedful.ranking.request import Rules
from heedful.state.showings import PASSES
from heedful.state.state import State

Entry = tuple[int, float]
"""An item's row and its score."""

HEAD = 40
"""Diversity reorders this many places."""

_PLACES_A_PASS = 20
_ROTATED_HEAD = 120
_FEW_RATERS, _DRAWS, _EXPLORED_AT_ONCE = 3, 4, 16


def arranged(
    state: State,
    user: str | None,
    rotates: bool,
    order: Order,
    n: int,
    eligible: Eligible,
    rules: Rules,
    notes: list[str],
) -> Ranked:
    """The first n places of `order` under the rules, and under the person's rotation."""
    limits = _Limits(state, rules.limit)
    pinned = _pinned(state, order, eligible, rules, notes) if rules.pin else {}
    placed = {row for row, _ in pinned.values()}
    for row in placed:
        limits.count(row)
    usual = _within_limits(
        order,
        eligible,
        _head(state, user if rotates else None, order, eligible, rules),
        limits,
        placed,
        n,
    )
    explored = _explored(state, user, order, eligible, rules.seed, limits, placed)
    entries: list[Entry] = []
    for place in range(1, n + 1):
        entry = pinned.pop(place, None)
        if entry is None:
            if rules.explore and int(place * rules.explore + 1e-9) > int(
                (place - 1) * rules.explore + 1e-9
            ):
                entry = next(explored, None)
            entry = entry or next(usual, None)
            if entry is not None:
                limits.count(entry[0])
            elif pinned:  # Its place lies beyond the end of the list.
                entry = pinned.pop(min(pinned))
            else:
                break
        placed.add(entry[0])
        entries.append(entry)
    return np.array([row for row, _ in entries], np.int32), np.array(
        [score for _, score in entries]
    )


def _head(
    state: State, user: str | None, order: Order, eligible: Eligible, rules: Rules
) -> tuple[list[Entry], bool]:
    """A fixed depth after `user`'s rotation and diversity, and whether that is the whole order."""
    depth = HEAD if user is None else _ROTATED_HEAD
    rows, scores = order.top(min(depth, len(state.items)), eligible)
    relevance = scores[:HEAD].astype(np.float32)
    if user is not None:
        passes = state.showings.passes(user, state.items.ties[rows])
        sunk = np.arange(len(rows)) + _PLACES_A_PASS * passes * (passes >= PASSES)
        turned = np.argsort(sunk, kind="stable")
        rows, scores = rows[turned], scores[turned]
    if rules.diversity and len(rows) > 2:
        spread = _spread_out(relevance, state.scorer.item_vectors(rows[:HEAD]), rules.diversity)
        rows[:HEAD], scores[:HEAD] = rows[spread], scores[spread]
    return list(zip(rows.tolist(), scores.tolist(), strict=True)), len(rows) < depth


@kernel
def _spread_out(relevance: Array, vectors: Array, diversity: float) -> Array:
    """Maximal marginal relevance, over falling scores that are scaled to run from 1 to 0."""
    count, width = vectors.shape
    worth = (1 - diversity) * (relevance - relevance[-1]) / max(relevance[0] - relevance[-1], 1e-30)
    nearest, scales = np.zeros(count, np.float32), np.empty(count, np.float32)
    left, order = np.ones(count, np.bool_), np.empty(count, np.int64)
    for item in range(count):
        square = np.float32(1e-30)
        for k in range(width):
            square += vectors[item, k] * vectors[item, k]
        scales[item] = 1 / np.sqrt(square)
    best = 0
    for place in range(count):
        last, order[place], left[best], highest = best, best, False, -2.0
        for item in range(count):
            if left[item]:
                product = np.float32(0)
                for k in range(width):
                    product += vectors[item, k] * vectors[last, k]
                nearest[item] = max(nearest[item], product * scales[item] * scales[last])
                if worth[item] - diversity * nearest[item] > highest:
                    best, highest = item, worth[item] - diversity * nearest[item]
    return order


class _Limits:
    """How many of each attribute's values a list holds. Each tag of an item counts."""

    def __init__(self, state: State, limit: tuple[tuple[str, int], ...]) -> None:
        self._limits: list[tuple[Attribute, int, Counter[object]]] = []
        for name, most in limit:
            if (attribute := state.catalogue.find(name)) is None:
                known = listed(list(state.catalogue.attributes), 30) or "none"
                problem = f"there is no attribute {quoted(name)}; the items have {known}"
                raise HeedfulError(problem, field="limit", value=name, source="limit")
            self._limits.append((attribute, most, Counter()))

    def admits(self, row: int) -> bool:
        for attribute, most, held in self._limits:
            for value in _values(attribute, row):
                if held.get(value, 0) >= most:
                    return False
        return True

    def count(self, row: int) -> None:
        for attribute, _, held in self._limits:
            for value in _values(attribute, row):
                held[value] = held.get(value, 0) + 1

    def narrowed(self, eligible: Eligible) -> Eligible:
        """Less the items that would pass a limit."""
        for attribute, most, held in self._limits:
            if full := [value for value, count in held.items() if count >= most]:
                if attribute.kind == "category":
                    full = [level for tag in full for level in attribute.levels_with(str(tag))]
                eligible = eligible.within(~np.isin(attribute.values, np.array(full, np.float64)))
        return eligible


def _values(attribute: Attribute, row: int) -> tuple[object, ...]:
    value = attribute.values.item(row)
    if value != value:
        return ()
    return _tags(attribute.levels[int(value)]) if attribute.kind == "category" else (value,)


@lru_cache(maxsize=65_536)
def _tags(level: str) -> tuple[str, ...]:
    return tuple({level_key(tag) for tag in level.split("|")})


def _within_limits(
    order: Order,
    eligible: Eligible,
    head: tuple[list[Entry], bool],
    limits: _Limits,
    placed: set[int],
    n: int,
) -> Iterator[Entry]:
    """The entries that the limits admit, however deep they lie, and then the others."""
    for limited in True, False:
        entries, ended = head
        while True:
            for entry in entries:
                if entry[0] not in placed and (not limited or limits.admits(entry[0])):
                    yield entry
            if ended:
                break
            rest = eligible.less(np.fromiter(placed, np.int32))
            depth = max(n - len(placed), HEAD)
            rows, scores = order.top(depth, limits.narrowed(rest) if limited else rest)
            entries, ended = (
                list(zip(rows.tolist(), scores.tolist(), strict=True)),
                len(rows) < depth,
            )


def _scored(state: State, order: Order, eligible: Eligible, rows: Array) -> dict[int, float]:
    """The scores of those of some rows that the order would list, best first."""
    mask = np.zeros(len(state.items), np.bool_)
    mask[rows] = True
    found, scores = order.top(len(rows), eligible.within(mask))
    return dict(zip(found.tolist(), scores.tolist(), strict=True))


def _pinned(
    state: State, order: Order, eligible: Eligible, rules: Rules, notes: list[str]
) -> dict[int, Entry]:
    """Each place's entry. A pin gives way to filters, and to what is hidden or seen."""
    rows = noted_rows(state.items, (item for item, _ in rules.pin), "pin", notes)
    scores = _scored(state, order, eligible, rows[rows >= 0])
    places = zip(rows.tolist(), rules.pin, strict=True)
    return {place: (row, scores[row]) for row, (_, place) in places if row in scores}


def _explored(
    state: State,
    user: str | None,
    order: Order,
    eligible: Eligible,
    seed: int,
    limits: _Limits,
    placed: set[int],
) -> Iterator[Entry]:
    """Items with few raters, in an order drawn for this person: each the best of a few draws."""
    few = eligible.within(state.community.raters.degrees() <= _FEW_RATERS).mask(len(state.items))
    rows = np.flatnonzero(few)
    salt = np.uint32(zlib.crc32((user or "").encode(), seed))
    keys = (state.items.ties[rows] ^ salt) * np.uint32(0x9E3779B1)
    draws = min(_DRAWS, len(rows) // HEAD + 1)
    while len(rows):
        split = np.argpartition(keys, min(draws * _EXPLORED_AT_ONCE, len(rows)) - 1)
        drawn, split = np.split(split, [draws * _EXPLORED_AT_ONCE])
        drawn, rows, keys = rows[drawn[np.argsort(keys[drawn])]], rows[split], keys[split]
        scores = _scored(state, order, eligible, drawn)
        for first in range(0, len(drawn), draws):
            group = (row for row in drawn[first : first + draws].tolist() if row in scores)
            open_ = [row for row in group if row not in placed and limits.admits(row)]
            if open_:
                best = max(open_, key=scores.__getitem__)
                yield best, scores[best]
