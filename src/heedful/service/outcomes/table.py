"""A row for each showing and each purchase, written in its event's transaction.

The rows hold digests and no items, and outlive the events when the log is pruned.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from heedful.data.events.kinds import EventKinds, kind_name
from heedful.service.log.database import OUTCOMES
from heedful.service.log.entries import Entry

DAY = 86_400 * 10**6
KEPT_DAYS = 365
CREDIT_DAYS = 7
"""A purchase counts for the arm of the last list that its buyer saw within this many days."""


def record(
    database: sa.Connection,
    entries: Sequence[Entry],
    digest: Callable[[str], bytes],
    goal: str | None,
) -> bool:
    """Whether any of the entries was a showing or a purchase. A purchase's row has no arm."""
    rows = []
    for entry in entries:
        event = entry.event or {}
        shown = event["type"] == "choice" and "arm" in event
        if shown or (event["type"] == "action" and _is_purchase(event["event"], goal)):
            key = f"list {event['list']}" if "list" in event else f"event {event['id']}"
            row = {"person": digest(event["user"]), "key": digest(key), "time": entry.time}
            rows.append(row | {"arm": event.get("arm"), "clicked": int(bool(event.get("chosen")))})
    if rows:
        database.execute(_upsert(database.dialect.name), rows)
    return bool(rows)


def expire(database: sa.Connection, now: int) -> None:
    database.execute(OUTCOMES.delete().where(OUTCOMES.c.time < now - KEPT_DAYS * DAY))


def by_day(since: int) -> sa.Select[*tuple[Any, ...]]:
    """Day, arm, a person's lists, clicks and purchases that day, and the people who had those."""
    rows = _credited(since)
    sums = [sa.func.sum(count) for count in (rows.c.lists, rows.c.clicks, rows.c.purchases)]
    keys = rows.c.day, rows.c.arm
    return _counted(sa.select(*keys, *sums).group_by(*keys, rows.c.person))


def by_person(since: int, arms: Sequence[str]) -> sa.Select[*tuple[Any, ...]]:
    """A person's lists, clicks and purchases in each arm in turn, and the people who had those."""
    rows = _credited(since)
    sums = [
        sa.func.sum(sa.case((rows.c.arm == arm, count), else_=0))
        for arm in arms
        for count in (rows.c.lists, rows.c.clicks, rows.c.purchases)
    ]
    return _counted(sa.select(*sums).group_by(rows.c.person))


def _counted(people: sa.Select[*tuple[Any, ...]]) -> sa.Select[*tuple[Any, ...]]:
    """Most people did the same few things, so few rows leave the database."""
    columns = people.subquery().c
    return sa.select(*columns, sa.func.count()).group_by(*columns)


def _credited(since: int) -> sa.Subquery:
    row, shown = OUTCOMES.c, OUTCOMES.alias().c
    last_arm = sa.select(shown.arm).where(
        shown.person == row.person,
        shown.arm.is_not(None),
        shown.time.between(row.time - CREDIT_DAYS * DAY, row.time),
        shown.time >= since,
    )
    last_arm = last_arm.order_by(shown.time.desc()).limit(1)
    rows = sa.select(
        row.person,
        (row.time // DAY).label("day"),
        sa.func.coalesce(row.arm, last_arm.scalar_subquery()).label("arm"),
        sa.case((row.arm.is_(None), 0), else_=1).label("lists"),
        row.clicked.label("clicks"),
        sa.case((row.arm.is_(None), 1), else_=0).label("purchases"),
    )
    return rows.where(row.time >= since).subquery()


@lru_cache
def _upsert(dialect: str) -> sa.Executable:
    """A showing that is told twice keeps its first arm, its earlier time and any click."""
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(OUTCOMES)
    old, new = OUTCOMES.c, insert.excluded
    merged = {
        "time": sa.case((new.time < old.time, new.time), else_=old.time),
        "clicked": sa.case((new.clicked > 0, 1), else_=old.clicked),
    }
    return insert.on_conflict_do_update(index_elements=[old.person, old.key], set_=merged)


@lru_cache(maxsize=1024)
def _is_purchase(word: str, goal: str | None) -> bool:
    """The site's goal if it named one, and else any word for buying or booking."""
    if goal is not None:
        return kind_name(word) == goal
    kinds, codes = EventKinds().including([word, "purchase"])
    return bool(kinds.worths[codes[0]] == kinds.worths[codes[1]])
