"""Lists, clicks and later purchases by arm and by day."""

import threading
import time
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Any

import numpy as np
import sqlalchemy as sa

from heedful.service.log.database import translated
from heedful.service.log.entries import Entry
from heedful.service.log.follower import Follower
from heedful.service.outcomes import table
from heedful.service.outcomes.comparison import Tally, conclusion, differences

USUAL_DAYS = 28
MOST_ARMS = 10
_MANY_LISTS = 100_000
_REUSE_SECONDS = 300
"""A report on that many lists takes a while, so it is not made again for each new event."""


class Outcomes:
    """Making one starts the recording."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self._store = follower, follower.store
        self._store.on_append = self._record
        self._expired_on, self._reporting = 0, threading.Lock()
        self._made: dict[int, tuple[object, float, dict[str, Any]]] = {}

    def report(self, days: int = USUAL_DAYS) -> dict[str, Any]:
        """On today, in UTC, and the days before it. It waits for the database."""
        with self._reporting:
            since = (time.time_ns() // 1000 // table.DAY - days + 1) * table.DAY
            now = since, self._store.head().position
            made_for, until, report = self._made.get(days, (None, 0.0, {}))
            if made_for != now and time.monotonic() >= until:
                with translated(), self._store.engine.connect() as database:
                    report = {"days": days, **_report(database, since)}
                many = sum(arm["lists"] for arm in report["arms"]) > _MANY_LISTS
                self._made[days] = now, time.monotonic() + _REUSE_SECONDS * many, report
            return report

    def _record(self, database: sa.Connection, entries: list[Entry]) -> None:
        goal, now = self._follower.replica.rec.feedback.events.goal, entries[-1].received
        recorded = table.record(database, entries, self._store.digest, goal)
        if recorded and self._expired_on < now // table.DAY:
            table.expire(database, now)
            self._expired_on = now // table.DAY


def _report(database: sa.Connection, since: int) -> dict[str, Any]:
    daily, lists = defaultdict(list), Counter[str]()
    for day, arm, *counts in database.execute(table.by_day(since)):
        if arm is not None:
            daily[day, arm].append(counts)
            lists[arm] += counts[0] * counts[-1]
    names, arms = sorted(lists, key=lambda arm: (-lists[arm], arm))[:MOST_ARMS], {}
    if names:
        people = database.execute(table.by_person(since, names)).all()
        *columns, weights = np.array(people, np.int64).reshape(-1, 3 * len(names) + 1).T
        for at, name in enumerate(names):
            arms[name] = Tally._make((*columns[3 * at : 3 * at + 3], weights))
    found = differences(arms)
    return {
        "conclusion": conclusion(arms, found),
        "real": any(each.real for each in found),
        "arms": [_figures(name, tally) for name, tally in arms.items()],
        "differences": [
            {"measure": d.measure, "arm": d.arm, "against": d.against}
            | {"lift": d.lift._asdict(), "real": d.real}
            for d in found
        ],
        "by_day": [
            {"day": date(1970, 1, 1) + timedelta(int(day))}
            | _figures(arm, Tally._make(np.array(counts, np.int64).T))
            for (day, arm), counts in sorted(daily.items())
            if arm in arms
        ],
    }


def _figures(arm: str, tally: Tally) -> dict[str, Any]:
    return {
        "arm": arm,
        "people": tally.people,
        **{measure: tally.total(measure) for measure in ("lists", "clicks", "purchases")},
        "click_rate": tally.rate("clicks")._asdict(),
        "purchases_per_person": tally.rate("purchases")._asdict(),
    }
