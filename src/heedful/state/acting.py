"""Taking actions into the community, and back out of it."""

import time
from typing import NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import pair_keys
from heedful.data.events.actions import Actions
from heedful.data.events.fold import refold, with_kinds
from heedful.data.events.history import Events, retracted
from heedful.data.events.kinds import RATING, RETRACT
from heedful.models.base import NO_ROWS
from heedful.models.community import Community
from heedful.state.open_scale import widened
from heedful.state.state import State


class Taken(NamedTuple):
    """The rows whose ratings changed, and the numbers of pairs rated, outdated and retracted.

    `met` has the items of the actions that did not repel.
    """

    users: Array
    items: Array
    met: Array
    rated: int
    outdated: int
    retracted: int


def take(state: State, actions: Actions, users: Array, items: Array) -> Taken:
    """`users` and `items` are the actions' rows. Those of a retraction may be -1."""
    community, kinds = state.community, np.zeros(len(actions), np.uint8)
    if actions.kinds is not None:
        community.feedback, codes = with_kinds(community.feedback, actions.feedback.events.names)
        kinds = codes[actions.kinds]
        if (kinds > RETRACT).any():
            community.keep_history()
    if state.scale_open:
        community.feedback = widened(community.feedback, actions.values)
    events = Events(items, kinds, actions.values, _moments(community, actions, users, items))
    gone, late = (NO_ROWS, NO_ROWS), 0
    if actions.kinds is not None or state.controls.retracted:
        kept = _not_retracted(state, actions, events)
        marks = (kinds == RETRACT) & (users >= 0) & (items >= 0)
        dated = community.order == "time"
        gone = withdraw(state, users[marks], items[marks], events.times[marks] if dated else None)
        late = int(np.count_nonzero(~kept & (kinds != RETRACT)))
        users, events = users[kept], events.take(kept)
    if community.order != "time" and len(users) > 1:
        order = np.argsort(events.times, kind="stable")
        users, events = users[order], events.take(order)
    pairs = _count_pairs(users, events.items)
    users, events, rated = _less_known(community, users, events)
    if len(users):
        _add(state, users, _in_own_order(community, users, events), actions.times is not None)
    rows = users, events.items
    if len(gone[0]):
        rows = np.concatenate((users, gone[0])), np.concatenate((events.items, gone[1]))
    met = events.items[community.feedback.events.worths[events.kinds] > 0]
    return Taken(*rows, met, rated, pairs - rated + late, len(gone[0]))


def withdraw(
    state: State, users: Array, items: Array, until: Array | None = None
) -> tuple[Array, Array]:
    """Take back pairs' actions, or those up to a time for each. Returns the pairs that had any."""
    community = state.community
    if not len(users):
        return users, items
    order = np.arange(len(users)) if until is None else np.argsort(-until, kind="stable")
    order = order[np.unique(pair_keys(users, items)[order], return_index=True)[1]]
    order = order[community.holds(users[order], items[order])]
    users, items = users[order], items[order]
    for scorer in state.scorers:
        scorer.withdraw(users, items)
    community.withdraw(users, items, None if until is None else until[order])
    staying = community.holds(users, items)
    for user, item in zip(users[staying].tolist(), items[staying].tolist(), strict=True):
        own = community.query(user).history
        own = own.take(own.items == item)
        for scorer in state.scorers:
            scorer.record(np.full(len(own.items), user, np.int32), own)
    return users, items


def _add(state: State, users: Array, events: Events, dated: bool) -> None:
    community, clock = state.community, state.community.clock
    for scorer in state.scorers:
        scorer.expect(users, events.items)
    community.add(users, events)
    if community.order == "time":
        # Rows that came with no date say nothing of how far an old log's present has moved.
        known = dated or not clock.now
        clock.advance(
            events.times if known else events.times[events.times <= clock.now + clock.leap]
        )
    for scorer in state.scorers:
        scorer.record(users, events)
    state.rated = True


def _moments(community: Community, actions: Actions, users: Array, items: Array) -> Array:
    """Each action's time. Where the site has none, any that the actions have only order them."""
    if actions.times is not None:
        return actions.times
    if community.order != "time" or community.history is None:
        return np.zeros(len(users), np.int64) if actions.steps is None else actions.steps
    # A rating that is sent as new outranks a held one whose clock ran ahead.
    times, known = np.full(len(users), time.time_ns() // 1000), users >= 0
    held = refold(community.history, users[known], items[known], community.feedback)[1]
    times[known] = np.maximum(held, times[known])
    return times


def _not_retracted(state: State, actions: Actions, events: Events) -> Array:
    """Which rows no retraction undoes, of this batch or an earlier one. It notes new ones."""
    marks, held = events.kinds == RETRACT, state.controls.retracted
    kept = ~marks
    if marks.any():
        kept &= ~retracted(actions.users.codes, events._replace(items=actions.items.codes))
    if state.community.order == "time":
        watched = np.array([text in held for text in actions.users.texts], bool)
        for row in np.flatnonzero(marks | watched[actions.users.codes]).tolist():
            user = actions.users.texts[actions.users.codes[row]]
            item, moment = actions.items.texts[actions.items.codes[row]], int(events.times[row])
            last = held.get(user, {}).get(item, moment)
            if marks[row]:
                held.setdefault(user, {})[item] = max(last, moment)
            elif moment < last:
                kept[row] = False
    return kept


def _less_known(community: Community, users: Array, events: Events) -> tuple[Array, Events, int]:
    """Less the stars that are held already, and the number of pairs that are not outdated."""
    if community.feedback.adds or community.order != "time" or community.history is None:
        return users, events, _count_pairs(users, events.items)
    values, times = refold(community.history, users, events.items, community.feedback)
    if (events.times > times).all():
        return users, events, _count_pairs(users, events.items)
    current = ~((values >= 0) & (events.values >= 0) & (events.times < times))
    rated = _count_pairs(users[current], events.items[current])
    # Where a pair's last word is the one held, its rows are a table that was sent before.
    pairs = pair_keys(users, events.items)
    order = np.lexsort((events.times, pairs))
    last = order[np.append(np.diff(pairs[order]) != 0, True)]
    same = (events.times[last] == times[last]) & (events.values[last] == values[last])
    kept = ~(np.isin(pairs, pairs[last[same]]) & (events.kinds == RATING))
    return users[kept], events.take(kept), rated


def _in_own_order(community: Community, users: Array, events: Events) -> Events:
    """Where a site has steps, these actions go on from each person's last. With none, all are 0."""
    if community.order == "time":
        return events
    times = np.zeros(len(users), np.int64)
    if community.order == "step" and community.history is not None:
        start, end, _ = community.history.spans[users].T
        held = community.history.events.times
        last = np.where(end > start, held[(end - 1).clip(0)], 0) if len(held) else 0
        order = np.argsort(users, kind="stable")
        times[order] = np.arange(1, len(users) + 1) - np.searchsorted(users[order], users[order])
        times += last
    return events._replace(times=times)


def _count_pairs(users: Array, items: Array) -> int:
    return len(users) if len(users) < 2 else len(np.unique(pair_keys(users, items)))
