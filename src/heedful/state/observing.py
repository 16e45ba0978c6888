"""Learning from the lists that people were shown."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.batch import Shown
from heedful.data.ids import noted_rows
from heedful.errors import HeedfulError
from heedful.state.profile_fitting import empty_store
from heedful.state.state import State


def observe(state: State, lists: Sequence[Shown], notes: list[str]) -> int:
    """Take in each list in turn. Returns the number in which something was chosen."""
    noted_rows(state.items, {item: 0 for shown in lists for item in shown.items}, "shown", notes)
    for user, own in groupby(lists, lambda shown: shown.user):
        picks = []
        for shown in own:
            rows = state.items.rows(shown.items)
            chosen = np.array([item in shown.chosen for item in shown.items], np.bool_)[rows >= 0]
            state.showings.add(user, state.items.ties[rows[rows >= 0]], chosen, shown.list)
            picks += [shown] * bool(chosen.any())
        if picks and state.profiles is not None and state.profiles.table.space:
            _learn(state, user, picks, notes)
    return sum(bool(shown.chosen) for shown in lists)


def reprofile(state: State, items: Array) -> None:
    """Tell the profiles about new items, or new attributes of known ones."""
    if state.profiles is not None:
        state.profiles.refresh(items)
    elif state.catalogue.attributes:
        state.profiles = empty_store(state.learner, state.community)


def _learn(state: State, user: str, lists: list[Shown], notes: list[str]) -> None:
    profiles, query = state.require_profiles(), state.query(user)
    with state.serving(query)[0].outlook(query) as outlook:
        for shown in lists:
            try:
                choice = profiles.table.choice(shown)
            except HeedfulError as error:  # Its attribute came in this batch, after the check.
                notes.append(f"a choice of {user} was passed over: {error}")
            else:
                profiles.observe(user, choice, outlook.scores if state.rated else None)
