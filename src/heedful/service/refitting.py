"""Fitting a served model afresh with its events, and judging the new one before it is served."""

import math
import os
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from heedful.data.events.kinds import kind_name, repels
from heedful.errors import HeedfulError
from heedful.files import editing
from heedful.service.log.entries import steps
from heedful.service.log.replica import Replica
from heedful.service.log.store import Store
from heedful.service.snapshots import Snapshots

_JUDGED_SHARE, _LEAST_JUDGED, _MOST_JUDGED = 0.2, 100, 2000
_DEPTH, _WORSE_SHARE, _WORSE_ERRORS = 20, 0.8, 3.0


def refit(snapshots: Snapshots, **options: Any) -> Replica:
    """Fit on all the events, and replace the model file. Running services follow."""
    old = snapshots.open_level()
    new = _refitted(old, snapshots.store, **options)
    _replace(snapshots, old, new)
    return new


def refit_in_background(db: str | None, model: Path) -> tuple[str, str]:
    """The outcome, and a sentence on it. The latest events are kept from the fit, to judge it."""
    _step_back()
    with closing(Store(db, model)) as store:
        snapshots, head = Snapshots(store), store.head().position
        fitted = snapshots.stamp().marks.get("fit", {}).get("position", 0)
        judged = min(int(_JUDGED_SHARE * (head - fitted)), _MOST_JUDGED)
        old = snapshots.open(max(head - judged * (judged >= _LEAST_JUDGED), store.head().pruned))
        started = time.perf_counter()
        new = _refitted(old, store)
        done = f"fitted up to event {new.position:,} in {time.perf_counter() - started:.1f} s"
        before, after, worse = compare(old, new, store, head)
        found = f"of the latest events, its lists held {after:,} and the served model's {before:,}"
        if worse:
            return "rejected", found
        _replace(snapshots, old, new)
    return "swapped", f"{done}; {found}" if before or after else done


def compare(old: Replica, new: Replica, store: Store, until: int) -> tuple[int, int, bool]:
    """Each one's hits in a replay, and whether the new one's are fewer by far, and not by chance.

    Before each step, both make a list for the people who act in it. The test is paired by person.
    """
    hits: tuple[Counter[str], ...] = Counter(), Counter()
    for step in steps(store.entries(new.position, until)):
        taken: dict[str, set[str]] = {}
        for event in (entry.event or {} for entry in step):
            word = event.get("event") or "rating"
            if event.get("type") in ("rating", "action") and not repels(kind_name(word)):
                taken.setdefault(event["user"], set()).add(event["item"])
        for replica, own in zip((old, new), hits, strict=True):
            for user, items in taken.items():
                listed = replica.rec.plain.recommend(user, _DEPTH).ids
                own[user] += len(items.intersection(map(str, listed)))
            replica.apply(step)
    before, after = (own.total() for own in hits)
    error = math.sqrt(sum((hits[0][user] - hits[1][user]) ** 2 for user in hits[0]))
    return before, after, after < _WORSE_SHARE * before and before - after > _WORSE_ERRORS * error


def _step_back() -> None:
    """Short of time or memory, the system should take it from this process, not the service."""
    with suppress(OSError, AttributeError):
        os.nice(10)
        Path("/proc/self/oom_score_adj").write_text("1000")


def _refitted(old: Replica, store: Store, **options: Any) -> Replica:
    new = Replica(old.rec.refitted(**options), store, "", old.position)
    new.rec.warm()
    new.note_fit(time.time())
    return new


def _replace(snapshots: Snapshots, old: Replica, new: Replica) -> None:
    new.catch_up()
    with editing(snapshots.model):
        if not old.lineage == snapshots.stamp().lineage == snapshots.store.head().lineage:
            raise HeedfulError(f"{snapshots.model} was replaced during the refit; run it again")
        # This also drops anyone who was erased while the fit ran.
        new.catch_up()
        if new.passed_over and new.rec.feedback != old.rec.feedback:
            raise HeedfulError("events that came during the refit are off its scale; run it again")
        snapshots.save_model(new)
