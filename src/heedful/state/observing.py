"""Learning from the lists that people were shown."""

import zlib
from collections.abc import Sequence
from itertools import compress, groupby
from operator import attrgetter

import numpy as np

from heedful.compute.arrays import Array
from heedful.data.events.batch import Shown
from heedful.data.ids import noted_rows
from heedful.errors import HeedfulError
from heedful.profiles.learner import UNKNOWN
from heedful.profiles.people.items import picks_of, placed
from heedful.profiles.people.scale import ModelScores
from heedful.profiles.people.scoring import Scoring
from heedful.profiles.people.store import ProfileStore
from heedful.state.profile_fitting import empty_store
from heedful.state.state import State


def observe(state: State, lists: Sequence[Shown], notes: list[str]) -> int:
    """Take in each list in turn. Returns the number in which something was chosen."""
    if (store := state.profiles) is None:
        store = state.profiles = empty_store(state.learner, state.community)
    unknown: list[str] = []
    for user, group in groupby(lists, attrgetter("user")):
        own = list(group)
        if state.rated and any(s.chosen and (s.values or store.table.space) for s in own):
            query = state.query(user)
            with state.serving(query)[0].outlook(query) as outlook:
                for shown in own:
                    unknown += _observe(state, store, outlook.scores, shown, notes)
        else:
            for shown in own:
                unknown += _observe(state, store, None, shown, notes)
    if unknown:
        noted_rows(state.items, unknown, "shown", notes)
    notes[:] = dict.fromkeys(notes)
    return len([shown for shown in lists if shown.chosen])


def reprofile(state: State, items: Array) -> None:
    """Tell the profiles about new items, or new attributes of known ones."""
    if state.profiles is not None:
        state.profiles.refresh(items)
    elif state.catalogue.attributes or state.catalogue.place is not None:
        store = empty_store(state.learner, state.community)
        state.profiles = store if store.table.space else None


def _observe(
    state: State, store: ProfileStore, model: ModelScores, shown: Shown, notes: list[str]
) -> list[str]:
    """Returns the unknown items that were passed over.

    A choice is learned from before it is counted, so that its click rate does not know it.
    """
    rows = store.table.rows(shown.items)
    used = rows != UNKNOWN if UNKNOWN in rows.tolist() else None
    fresh, chosen = _record(state, shown, rows, used)
    if shown.near is not None and state.catalogue.place is None:
        notes.append("near was passed over, since the items have no latitude and longitude")
    if shown.chosen and (fresh or chosen.any()):
        try:
            if shown.values:
                store.notice(shown.values)
            showing = store.table.showing(rows, shown.values, shown.near, shown.items, notes)
        except HeedfulError as error:  # Its attribute came in this batch, after the check.
            notes.append(f"a choice of {shown.user} was passed over: {error}")
        else:
            used = None if used is None else placed(showing)
            if store.table.space and (
                choice := Scoring(store, None, model).choice(showing, chosen)
            ):
                store.people.add(shown.user, choice)
    store.clicks.add(shown.user, rows, chosen, not fresh)
    return [] if used is None or not (fresh or chosen.any()) else [*compress(shown.items, ~used)]


def _record(state: State, shown: Shown, rows: Array, used: Array | None) -> tuple[bool, Array]:
    """Whether a list is a new showing, and which of its items are newly chosen."""
    hashes = state.items.ties.take(rows, mode="clip") if len(state.items) else rows.astype("u4")
    for place in () if used is None else np.flatnonzero(~used).tolist():
        hashes[place] = zlib.crc32(shown.items[place].encode())
    return state.showings.add(shown.user, hashes, picks_of(shown), shown.list)
