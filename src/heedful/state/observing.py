"""Learning from the lists that people were shown."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import compress, groupby

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.batch import Shown
from heedful.data.ids import noted_rows
from heedful.errors import HeedfulError
from heedful.profiles.people.scoring import Scoring
from heedful.state.profile_fitting import empty_store
from heedful.state.state import State


def observe(state: State, lists: Sequence[Shown], notes: list[str]) -> int:
    """Take in each list in turn. Returns the number in which something was chosen."""
    if state.profiles is None:
        state.profiles = empty_store(state.learner, state.community)
    bare = {
        item: 0 for shown in lists for item in shown.items if len(shown.values.get(item, ())) < 2
    }
    noted_rows(state.items, bare, "shown", notes)
    if state.catalogue.place is None and any(shown.near for shown in lists):
        notes.append("near was passed over, since the items have no latitude and longitude")
    for user, own in groupby(lists, lambda shown: shown.user):
        row = state.users.row(user)  # A number may be held in its other spelling.
        _observe(state, user if row < 0 else state.users.texts[row], list(own), notes)
    notes[:] = dict.fromkeys(notes)
    return sum(bool(shown.chosen) for shown in lists)


def reprofile(state: State, items: Array) -> None:
    """Tell the profiles about new items, or new attributes of known ones."""
    if state.profiles is not None:
        state.profiles.refresh(items)
    elif state.catalogue.attributes or state.catalogue.place is not None:
        store = empty_store(state.learner, state.community)
        state.profiles = store if store.table.space else None


def _observe(state: State, user: str, lists: list[Shown], notes: list[str]) -> None:
    """A choice is learned from before it is counted, so that its click rate does not know it."""
    store, model = state.require_profiles(), None
    with ExitStack() as stack:
        for shown in lists:
            rows = state.items.rows(shown.items)
            fresh, chosen = _record(state, user, shown, rows)
            if not fresh:
                shown = shown._replace(chosen=tuple(compress(shown.items, chosen)))
            if shown.values and shown.chosen:
                store.notice(shown.values)
            if shown.chosen and store.table.space:
                if model is None and state.rated:
                    query = state.query(user)
                    model = stack.enter_context(state.serving(query)[0].outlook(query)).scores
                _learn(Scoring(store, None, model, shown.near), user, shown, notes)
            elif shown.chosen and shown.values:
                store.table.showing(
                    store.table.rows(shown.items), shown.values, None, shown.items, notes
                )
            store.clicks.add(user, rows, chosen, not fresh)


def _record(state: State, user: str, shown: Shown, rows: Array) -> tuple[bool, Array]:
    """Whether a list is a new showing, and which of its items are newly chosen."""
    picked, showings, known = set(shown.chosen), state.showings, rows >= 0
    chosen = np.array([item in picked for item in shown.items], np.bool_)
    hashes = state.items.ties[rows[known]]
    again = picked and shown.list is not None and user in showings
    before = showings.passes(user, hashes) if again else None
    fresh = showings.add(user, hashes, chosen[known], shown.list)
    if not fresh and before is not None:
        # A list's first pick lightens the passes of its other items. After that, an item that is
        # no longer passed over has been chosen already.
        others = ~chosen[known]
        if not (
            others.any()
            and user in showings
            and (showings.passes(user, hashes) < before)[others].any()
        ):
            chosen[~known] = False
            chosen[known] &= before > 0
    return fresh, chosen


def _learn(scoring: Scoring, user: str, shown: Shown, notes: list[str]) -> None:
    try:
        choice = scoring.choice(shown, notes)
    except HeedfulError as error:  # Its attribute came in this batch, after the check.
        notes.append(f"a choice of {user} was passed over: {error}")
    else:
        if choice is not None:
            scoring.store.people.add(user, choice)
