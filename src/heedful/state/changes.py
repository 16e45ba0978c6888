"""Updates and erasure. An update is read and checked in full, and only then applied."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.rows import Rows, places_of
from heedful.data.events.actions import Actions
from heedful.data.events.choices import Choices
from heedful.data.events.follows import Follows
from heedful.data.feedback import NO_VALUE
from heedful.data.io.choices import open_log
from heedful.data.io.follows import read_follows
from heedful.data.io.items import Items, read_items
from heedful.data.io.ratings import read_ratings
from heedful.data.tables.column import counted
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS
from heedful.state.observing import check_choices, learn_choices
from heedful.state.state import State


@dataclass(frozen=True, eq=False)
class Changes:
    """An update that has passed every check. It holds ids, and no row numbers."""

    ratings: Actions | None = None
    follows: Follows | None = None
    unfollows: Follows | None = None
    items: Items | None = None
    choices: Choices | None = None

    def notes(self) -> Iterator[str]:
        """What the tables held that was passed over."""
        for table in filter(lambda table: table is not None, vars(self).values()):
            notes = list(table.notes)
            if isinstance(table, Items | Choices):
                notes += [f"{name} left out ({why})" for name, why in table.left_out.items()]
            if isinstance(table, Follows) and (dropped := table.self_follows + table.distrusts):
                notes.append(f"{counted(dropped, 'row')} dropped, as self-follows or distrust")
            yield from (f"{table.label}: {note}" for note in notes)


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

    def __str__(self) -> str:
        counts = {name: n for name, n in vars(self).items() if n and name != "notes"}
        done = ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in counts.items())
        return "; ".join((done or "no change", *self.notes))


def check(
    site: State,
    ratings: Any = None,
    follows: Any = None,
    unfollows: Any = None,
    items: Any = None,
    choices: Any = None,
    *,
    mutual: bool = False,
    attributes: Any = None,
    **options: Any,
) -> Changes:
    """Read an update's tables, changing nothing."""
    described = None
    if items is None and choices is not None:
        choices, described = open_log(choices, **options)
    options["empty_ok"] = True
    if ratings is not None:
        ratings = read_ratings(ratings, site.community.feedback, **options).merged()
    if follows is not None:
        follows = read_follows(follows, mutual=mutual, **options)
    if unfollows is not None:
        unfollows = read_follows(unfollows, mutual=mutual, **options)
    if items is not None or described is not None:
        source, form = (items, options) if described is None else (described, {})
        with site.lock.holding_writers():
            items = read_items(source, site.catalogue, attributes, **form)
            site.catalogue.check(items)
    if choices is not None:
        with site.lock.holding_writers():
            choices = check_choices(site, choices, ratings, items, **options)
    return Changes(ratings, follows, unfollows, items, choices)


def apply(site: State, changes: Changes) -> Updated:
    """Apply items, ratings, follows, unfollows and then choices."""
    if not isinstance(changes, Changes):
        raise HeedfulError("apply takes the result of check_update; for tables, call update")
    community, users, items = site.community, site.users, site.items
    ratings, follows, unfollows = changes.ratings, changes.follows, changes.unfollows
    known_users, known_items = len(users), len(items)
    raters = rated = described = followers = followed = leavers = left = NO_ROWS
    if changes.items is not None:
        site.catalogue.check(changes.items)  # Another update may have come since the first check.
        described = items.extend(changes.items.ids)
    if ratings is not None:
        raters, rated = users.extend(ratings.users), items.extend(ratings.items)
    if follows is not None:
        every = np.arange(len(follows))  # `take` drops the ids of rows that were no follow.
        followers, followed = (
            users.extend(i.take(every)) for i in (follows.users, follows.targets)
        )
    if (len(users), len(items)) != (known_users, known_items):
        community.grow()
        site.catalogue.grow(len(items))

    if changes.items is not None:
        site.catalogue.upsert(described, changes.items)
        site.stand_ins.note_changes(int(np.count_nonzero(community.raters.degrees(described))))
    outdated = 0
    if ratings is not None and len(raters):
        site.stand_ins.note_changes(int(np.count_nonzero(community.raters.degrees(rated) == 0)))
        raters, rated = _rate(site, raters, rated, ratings)
        outdated = len(ratings.values) - len(raters)
    if len(followers):
        fresh = places_of(*_bounds(community.follows), followers, followed) < 0
        followers, followed = followers[fresh], followed[fresh]
        community.follow(followers, followed)
    if unfollows is not None:
        leavers, left = users.lookup(unfollows.users), users.lookup(unfollows.targets)
        held = places_of(*_bounds(community.follows), leavers, left) >= 0
        leavers, left = leavers[held], left[held]
        community.unfollow(leavers, left)

    site.refresh(distinct(raters, followers, followed, leavers, left), distinct(rated))
    if len(described) or len(items) > known_items:
        site.selector.changed()
        site.adopt(distinct(described))
        site.describe(distinct(described, np.arange(known_items, len(items))))
    return Updated(
        ratings=len(raters),
        outdated=outdated,
        follows=len(followers),
        unfollows=len(leavers),
        items=len(described),
        choices=0 if changes.choices is None else learn_choices(site, changes.choices),
        new_users=len(users) - known_users,
        new_items=len(items) - known_items,
        notes=tuple(changes.notes()),
    )


def forget(site: State, user: str) -> bool:
    """Erase a user's id, ratings, follows in both directions and profile. False if unknown."""
    profiled = site.book is not None and site.book.forget(user)
    row = site.users.row(user)
    if row < 0:
        return profiled
    users, items = site.community.erase(row)
    if site.times is not None:
        site.times.forget(row, items)
    site.users.erase(row)
    site.refresh(users, items)
    site.stand_ins.note_changes(int(np.count_nonzero(site.community.raters.degrees(items) == 0)))
    site.adopt(items)
    return True


def _rate(site: State, users: Array, items: Array, ratings: Actions) -> tuple[Array, Array]:
    """Store distinct pairs' ratings. Returns the pairs that were not outdated."""
    community, feedback = site.community, site.community.feedback
    places = places_of(*_bounds(community.ratings), users, items)
    before = np.full(len(places), NO_VALUE, np.float32)
    before[places >= 0] = community.ratings.values[places[places >= 0]]
    values = feedback.combine(before, ratings.values)
    if site.times is not None:
        held, given = site.times.of(users, items), ratings.times
        given = np.maximum(held, time.time_ns() // 1000) if given is None else given
        times = np.maximum(held, given)
        if feedback.kind == "stars":
            # Any rating outranks a row with no value, and keeps its own time.
            had, has = before >= 0, ratings.values >= 0
            times = np.where(had == has, times, np.where(has, given, held))
            kept = ~(had & has & (given < held))
            users, items, values, times = users[kept], items[kept], values[kept], times[kept]
        site.times.set(users, items, times)
    community.rate(users, items, values)
    return users, items


def _bounds(rows: Rows) -> tuple[Array, Array, Array]:
    return rows.spans[:, 0], rows.spans[:, 1], rows.indices
