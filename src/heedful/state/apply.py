"""The one way in which a state changes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from heedful.compute.arrays import Array, distinct, with_room
from heedful.data.events.actions import Actions
from heedful.data.events.batch import NO_FLAGS, Batch, Flags
from heedful.data.events.follows import Follows
from heedful.data.events.history import NEVER
from heedful.data.events.kinds import RETRACT
from heedful.data.ids import noted_rows
from heedful.data.tables.column import counted, listed
from heedful.data.vocabulary import Vocabulary
from heedful.models.base import NO_ROWS
from heedful.state.acting import take, withdraw
from heedful.state.check import check
from heedful.state.observing import observe, reprofile
from heedful.state.state import State


@dataclass(frozen=True)
class Updated:
    """What an update did. `outdated` counts ratings passed over because a newer one is held."""

    ratings: int = 0
    outdated: int = 0
    follows: int = 0
    unfollows: int = 0
    items: int = 0
    choices: int = 0
    new_users: int = 0
    new_items: int = 0
    notes: tuple[str, ...] = ()
    showings: int = 0
    retracted: int = 0
    hidden: int = 0
    shown_again: int = 0
    removed: int = 0
    blocks: int = 0
    unblocks: int = 0
    erased: int = 0

    def __str__(self) -> str:
        counts = {name: n for name, n in vars(self).items() if n and name != "notes"}
        done = ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in counts.items())
        return "; ".join((done or "no change", *self.notes))


def apply(state: State, batch: Batch) -> Updated:
    """The caller holds the lock for writing."""
    check(state, batch)  # Another batch may have come since the first check.
    state.community.likeness.settle()
    state.marks["updated"] = True  # A service's replica clears this: its log knows the change.
    change = _Change(state, list(batch.notes))
    change.block(batch.flags, False)
    if batch.actions or (batch.items, batch.follows, batch.unfollows) != (None, None, None):
        change.take_in(batch)
        change.refresh()
    if batch.choices:
        lists = [
            shown
            if (user := _as_held(state.users, shown.user)) == shown.user
            else shown._replace(user=user)
            for shown in batch.choices
        ]
        picked = observe(state, lists, change.notes)
        change.counts["choices"], change.counts["showings"] = picked, len(lists) - picked
    if batch.flags is not NO_FLAGS:
        change.flag(batch.flags)
        change.refresh()
    return Updated(**change.counts, notes=tuple(change.notes))


def _as_held(ids: Vocabulary, text: str) -> str:
    """A number may be held under its other spelling, as `701.0`."""
    return ids.texts[row] if (row := ids.row(text)) >= 0 else text


class _Change:
    """One batch on its way in: what it has done, and which rows the scorers have yet to hear of."""

    def __init__(self, state: State, notes: list[str]) -> None:
        self.state, self.notes = state, notes
        self.counts: Counter[str] = Counter()
        self._known_items = len(state.items)
        self._users: list[Array] = []
        self._items: list[Array] = []
        self._described = self._vacated = NO_ROWS

    def take_in(self, batch: Batch) -> None:
        state, community = self.state, self.state.community
        users, items = len(state.users), len(state.items)
        described = NO_ROWS if batch.items is None else state.items.extend(batch.items.ids)
        rows = [self._rows_of(actions) for actions in batch.actions]
        pairs = None if batch.follows is None else self._unblocked(batch.follows)
        if (len(state.users), len(state.items)) != (users, items):
            self.counts.update(
                new_users=len(state.users) - users, new_items=len(state.items) - items
            )
            community.grow()
            state.arrivals = with_room(state.arrivals, len(state.items))
            state.arrivals[items : len(state.items)] = NEVER
            self._users.append(NO_ROWS)
        if batch.items is not None:
            state.catalogue.upsert(described, batch.items)
            community.likeness.refresh(distinct(described), described=True)
            self._items.append(described)
            self.counts["items"] = len(described)
        for actions, (raters, rated) in zip(batch.actions, rows, strict=True):
            self._act(actions, raters, rated)
        if pairs is not None:
            self._follow(*pairs, True)
        if batch.unfollows is not None:
            find = state.users.lookup
            self._follow(find(batch.unfollows.users), find(batch.unfollows.targets), False)
        if len(described) or len(state.items) > items:
            added = np.arange(items, len(state.items))
            self._arrive(described[described >= items])
            self._described = distinct(described, added)
            self._vacated = distinct(self._vacated, described)

    def flag(self, flags: Flags) -> None:
        state, controls = self.state, self.state.controls
        for item, hidden in flags.hidden.items():
            item = _as_held(state.items, item)
            self.counts["hidden" if hidden else "shown_again"] += hidden != (
                item in controls.hidden
            )
            (controls.hidden.add if hidden else controls.hidden.discard)(item)
        if early := [i for i, hidden in flags.hidden.items() if hidden and state.items.row(i) < 0]:
            self.notes.append(f"hide: not known yet, and hidden on arrival: {listed(early, 5)}")
        self.block(flags, True)
        for row in distinct(noted_rows(state.items, flags.removed, "remove", self.notes)).tolist():
            if row >= 0:
                self._remove(row)
        for user in flags.erased:
            self._erase(_as_held(state.users, user))
        if flags.hidden or flags.removed:
            state.derived = {}

    def block(self, flags: Flags, blocking: bool) -> None:
        """Blocks are lifted before a batch's follows, and made after them."""
        state = self.state
        for pair, blocked in flags.blocked.items():
            if blocked == blocking:
                user, target = (_as_held(state.users, each) for each in pair)
                changed = blocked != state.controls.blocks.get(user, {}).get(target, False)
                self.counts["blocks" if blocked else "unblocks"] += changed
                state.controls.block(user, target, blocked)
                if blocked:
                    rows = state.users.rows((user, target))
                    self._follow(rows, rows[::-1].copy(), False)

    def refresh(self) -> None:
        state = self.state
        if self._users or self._items:
            users, items = distinct(NO_ROWS, *self._users), distinct(NO_ROWS, *self._items)
            state.community.likeness.refresh(items)
            for scorer in state.scorers:
                scorer.refresh(users, items)
        state.adopt(self._vacated)
        if len(self._described):
            state.derived = {}
            reprofile(state, self._described)
        self._users, self._items, self._described, self._vacated = [], [], NO_ROWS, NO_ROWS

    def _rows_of(self, actions: Actions) -> tuple[Array, Array]:
        """New ids join, but not for a retraction."""
        users, items = self.state.users, self.state.items
        if actions.kinds is None or not (actions.kinds == RETRACT).any():
            return users.extend(actions.users), items.extend(actions.items)
        joining = np.flatnonzero(actions.kinds != RETRACT)
        users.extend(actions.users.take(joining))
        items.extend(actions.items.take(joining))
        return users.lookup(actions.users), items.lookup(actions.items)

    def _act(self, actions: Actions, users: Array, items: Array) -> None:
        state = self.state
        if len(actions):
            taken = take(state, actions, users, items)
            self.counts.update(
                ratings=taken.rated, outdated=taken.outdated, retracted=taken.retracted
            )
            self._users.append(taken.users)
            self._items.append(taken.items)
            self._arrive(taken.met)
            if taken.retracted:
                self._vacate(taken.items)

    def _arrive(self, items: Array) -> None:
        """Date the items that are met for the first time. With no times, only new ones count."""
        state = self.state
        if len(items := items[state.arrivals[items] == NEVER]):
            if state.community.order == "time":
                state.arrivals[items] = state.community.clock.now
            else:
                state.arrivals[items[items >= self._known_items]] = (
                    state.arrivals.max(initial=0) + 1
                )

    def _unblocked(self, follows: Follows) -> tuple[Array, Array]:
        """The rows of the follows that no block forbids."""
        state, kept = self.state, np.arange(len(follows))
        if state.controls.blocks:
            apart = map(
                state.controls.apart, follows.users.tolist(), follows.targets.tolist(), strict=True
            )
            kept = kept[~np.fromiter(apart, np.bool_, len(follows))]
            if barred := len(follows) - len(kept):
                self.notes.append(f"{counted(barred, 'follow')} passed over, because of a block")
        users, targets = (
            state.users.extend(i.take(kept)) for i in (follows.users, follows.targets)
        )
        return users, targets

    def _follow(self, users: Array, targets: Array, follows: bool) -> None:
        community = self.state.community
        changing = community.follows_already(users, targets) != follows
        users, targets = users[changing], targets[changing]
        if len(users):
            (community.follow if follows else community.unfollow)(users, targets)
            self.counts["follows" if follows else "unfollows"] += len(users)
            self._users += users, targets

    def _remove(self, item: int) -> None:
        state = self.state
        raters = state.community.raters.row(item)[0].copy()
        withdraw(state, raters, np.full(len(raters), item, np.int32))
        state.controls.forget_item(state.items.texts[item])
        state.items.erase(item)
        state.catalogue.clear(item)
        state.community.likeness.refresh(np.array([item], np.int32), described=True)
        self._described = distinct(self._described, np.array([item]))
        state.removed.append(item)
        self._users.append(raters)
        self._items.append(np.array([item]))
        self.counts["removed"] += 1

    def _erase(self, user: str) -> None:
        state, community = self.state, self.state.community
        self.counts["erased"] += state.knows(user)
        for holder in state.profiles, state.showings, state.controls:
            if holder is not None:
                holder.forget(user)
        if (row := state.users.row(user)) >= 0:
            items = community.ratings.row(row)[0].copy()
            withdraw(state, np.full(len(items), row, np.int32), items)
            self._users.append(community.isolate(row))
            self._items.append(items)
            state.users.erase(row)
            self._vacate(items)

    def _vacate(self, items: Array) -> None:
        """Items that have lost their last rating go back to being scored by their attributes."""
        items = items[self.state.community.raters.degrees(items) == 0]
        self._vacated = distinct(self._vacated, items)
