"""From actions to ratings: for a table, for a live history, and for a guest."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import RowArrays, Rows, pair_keys
from heedful.compute.sparse import Csr, find
from heedful.data.events.history import NEVER, Events, History, Order
from heedful.data.events.kinds import RATING
from heedful.data.events.live_history import LiveHistory
from heedful.data.events.merging import Axis as Axis
from heedful.data.events.merging import merge, merge_rows, usual
from heedful.data.events.rule import ABSENT, Rule, decides, effect_of, rule_of, step
from heedful.data.feedback import Feedback

_NO_KINDS = np.empty(0, np.uint8)


class Folded(NamedTuple):
    """The ratings, the time of the action that decided each, and the actions."""

    ratings: Csr
    times: Array | None
    history: History | None


def fold(
    rows: Axis,
    columns: Axis,
    values: Array,
    feedback: Feedback,
    times: Array | None = None,
    kinds: Array | None = None,
    steps: Array | None = None,
) -> Folded:
    """Fold rows that are in order of arrival. Only times, steps or kinds give them a history."""
    if times is None and steps is None and kinds is None:
        matrix, _ = merge(rows, columns, effects(feedback, None, values), None, feedback.adds)
        return Folded(matrix, None, None)
    order: Order = "time" if times is not None else "none" if steps is None else "step"
    moments = times if times is not None else steps
    events = Events(
        columns.translation[columns.codes],
        np.zeros(len(values), np.uint8) if kinds is None else kinds,
        values,
        np.zeros(len(values), np.int64) if moments is None else moments,
    )
    history = History.of(rows.translation[rows.codes], events, rows.size, order)
    del events
    return fold_history(history, columns.size, feedback)


def fold_history(history: History, width: int, feedback: Feedback) -> Folded:
    items, kinds, values, times = history.events
    dates = times if history.order == "time" else None

    def changes(span: slice) -> Array:
        return effects(feedback, kinds[span], values[span])

    return Folded(*merge_rows(history.indptr, items, width, changes, dates, feedback.adds), history)


def fold_onto(ratings: Rows, users: Array, events: Events, feedback: Feedback) -> Array:
    """Each action's pair's value once the actions up to it are folded onto `ratings`."""
    changes = effects(feedback, events.kinds, events.values)
    order = np.argsort(pair_keys(users, events.items), kind="stable")
    return _fold_onto(ratings.arrays, users, events.items, changes, order, feedback.adds)


def fold_person(events: Events, feedback: Feedback) -> tuple[Array, Array]:
    """One person's rising items and their values, from their actions in order."""
    return _fold_person(events, np.argsort(events.items, kind="stable"), rule_of(feedback))


def with_kinds(feedback: Feedback, words: Iterable[str]) -> tuple[Feedback, Array]:
    """The same feedback with any new kinds of event, and each word's code."""
    events, codes = feedback.events.including(words)
    return feedback if events is feedback.events else replace(feedback, events=events), codes


def refold(
    history: LiveHistory, users: Array, items: Array, feedback: Feedback
) -> tuple[Array, Array]:
    """Each pair's value and time from its whole history, or `ABSENT` and `NEVER`."""
    return _refold(history.spans, history.events, users, items, rule_of(feedback))


def effects(feedback: Feedback, kinds: Array | None, values: Array) -> Array:
    """What each action does to its pair: the stars that it sets or the count that it adds.

    NaN changes nothing, and −∞ takes a count back to 0.
    """
    codes = _NO_KINDS if kinds is None else usual(kinds, np.uint8)
    return _effects(codes, usual(values, np.float32), rule_of(feedback))


@kernel
def _effects(kinds: Array, values: Array, rule: Rule) -> Array:
    changes = np.empty_like(values)
    for row, value in enumerate(values):
        changes[row] = effect_of(kinds[row] if len(kinds) else RATING, value, rule)
    return changes


@kernel
def _fold_onto(
    ratings: RowArrays, users: Array, items: Array, changes: Array, order: Array, adds: bool
) -> Array:
    spans, indices, held = ratings
    values, value, before = np.empty(len(users), np.float32), ABSENT, -1
    for row in order:
        user, item = users[row], items[row]
        if before < 0 or users[before] != user or items[before] != item:
            place = find(indices, spans[user, 0], spans[user, 1], item)
            value = held[place] if place < spans[user, 1] and indices[place] == item else ABSENT
        values[row] = value = step(value, changes[row], adds)
        before = row
    return values


@kernel
def _fold_person(events: Events, order: Array, rule: Rule) -> tuple[Array, Array]:
    items, values, count = np.empty(len(order), np.int32), np.empty(len(order), np.float32), 0
    for at in order:
        if count == 0 or items[count - 1] != events.items[at]:
            items[count], values[count], count = events.items[at], ABSENT, count + 1
        change = effect_of(events.kinds[at], events.values[at], rule)
        values[count - 1] = step(values[count - 1], change, rule[0])
    return items[:count], values[:count]


@kernel
def _refold(
    spans: Array, held: Events, users: Array, items: Array, rule: Rule
) -> tuple[Array, Array]:
    values, times = np.empty(len(users), np.float32), np.full(len(users), NEVER)
    for pair, user in enumerate(users):
        value = ABSENT
        for at in range(spans[user, 0], spans[user, 1]):
            if held.items[at] == items[pair]:
                change = np.float32(effect_of(held.kinds[at], held.values[at], rule))
                if decides(value, change, rule[0]):  # type: ignore[arg-type]
                    times[pair] = held.times[at]
                value = step(value, change, rule[0])  # type: ignore[arg-type]
        values[pair] = value
    return values, times
