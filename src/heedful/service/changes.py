"""Changing a served model from a command. Each change takes its place in the log's one order."""

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from heedful.compute.executor import SERIAL
from heedful.data.io.reading import read
from heedful.errors import HeedfulError
from heedful.files import editing
from heedful.models.base import Model
from heedful.recommender.loading import load_recommender
from heedful.recommender.recommender import Recommender
from heedful.service.faults import Lost
from heedful.service.log.overlap import Overlap
from heedful.service.log.records import not_stored, records_of
from heedful.service.log.replica import Replica
from heedful.service.log.store import Stale
from heedful.service.snapshots import Snapshots, Stamp
from heedful.state.training import train


def erase(snapshots: Snapshots, people: Iterable[str | bytes], erasure: int = 0) -> list[bool]:
    """Erase ids or digests, and finish any earlier `erasure`. Returns whether each was held.

    The caller holds the model file's lock.
    """
    store, held = snapshots.store, []
    snapshots.tidy()
    replica = snapshots.open()
    for person in people:
        digests = replica.digests_of(person) if isinstance(person, str) else [person]
        events, erasure = store.erase(*digests)
        replica.catch_up(erasure)
        held.append(events > 0 or replica.last_found == erasure)
    store.purge()
    if snapshots.must_save(replica, erasure):
        snapshots.save_model(replica)
    if erasure and not snapshots.scrub(erasure):
        raise HeedfulError(f"{snapshots.model} was replaced meanwhile; run this again")
    return held


def update(snapshots: Snapshots, holds: bool | None, **tables: Any) -> str:
    """Store `Recommender.update`'s tables as events, all or none. Returns what was done."""
    store, replica = snapshots.store, snapshots.open_level()
    rec = replica.rec
    batch = rec.check_update(**tables)
    if any(each.feedback.events.signs != rec.feedback.events.signs for each in batch.actions):
        raise HeedfulError(
            "a served model takes a new --sign only from `heedful fit`", field="signs"
        )
    given = records_of(batch)
    events = not_stored(given, store, rec.feedback, holds)
    while events:
        replica.catch_up()
        rec.check_events([event for event in events if event["type"] == "item"])
        with suppress(Stale):
            store.add(events, replica.position)
            break
    counts = Counter(event["type"] for event in events)
    done = [", ".join(f"{kind} events {count:,}" for kind, count in counts.items()) or "no change"]
    done += [f"rows that were stored already {len(given) - len(events):,}"] * (events != given)
    try:
        replica.catch_up()
        with editing(snapshots.model):
            replica.catch_up()
            if snapshots.saved_position(replica.lineage) is not None:
                snapshots.save_model(replica)
    except HeedfulError as error:
        done.append(f"they are stored, so do not run this again, but {error}")
    return "; ".join((*done, *batch.notes))


def empty_site(model: Model, kind: Any, scale: float | None) -> Recommender:
    """Unless a kind or a scale is stated, the events will show what their values mean."""
    state = train(read(None, kind=kind or "stars", scale=scale), model, SERIAL)
    state.scale_open = not (kind or scale)
    return Recommender(state)


def create(snapshots: Snapshots, empty: Recommender) -> None:
    """Start a model file from nothing, unless the database has the site's model."""
    with editing(snapshots.model):
        snapshots.tidy()
        if not snapshots.model.exists():
            if (head := snapshots.store.head()).lineage and not head.shared:
                raise HeedfulError(
                    f"{snapshots.model} is missing, but its database is there; put the file back, "
                    "or use `heedful restore`, or fit it again"
                )
            empty.save(snapshots.model)


def install(
    snapshots: Snapshots, rec: Recommender, until: int, holds: bool | None, written: int
) -> None:
    """Serve a model that was fitted from tables, which may hold events up to `until`."""
    store = snapshots.store
    replica = Replica(rec, store, "", 0)
    replica.note_fit(time.time())
    aside = []
    with suppress(HeedfulError):
        aside = (snapshots.snapshot_stamp() or snapshots.stamp()).marks.get("set_aside", [])
    replica.join(Overlap(rec, store, until, holds, written) if until else None, aside)
    replica.catch_up()
    with editing(snapshots.model):
        replica.catch_up()
        snapshots.save_model(replica)


def accept_loss(snapshots: Snapshots) -> None:
    """Go on from the latest saved state, with a new database or one that has lost events."""
    store = snapshots.store
    with editing(snapshots.model):
        snapshot = snapshots.snapshot_stamp()
        if snapshot and not _is_held(snapshot, snapshots):
            if _latest(snapshot) > _latest(snapshots.stamp()):
                load_recommender(snapshots.snapshot)  # A damaged one must not replace the model.
                shutil.copymode(snapshots.model, snapshots.snapshot)
                os.replace(snapshots.snapshot, snapshots.model)
            snapshots.snapshot.unlink(missing_ok=True)
        stamp, head = snapshots.stamp(), store.head()
        store.bind(stamp.lineage, anew=True)
        if stamp.bookmark and stamp.position > head.position:
            # The log skips to the model, which then stands for all that came before.
            position, received = stamp.bookmark
            store.set(lineage=stamp.lineage)
            snapshots.publish(position)
            snapshots.prune(received)
            store.set(position=position, received=received, pruned=position, pruned_at=received)
            erased = stamp.marks.get("erased", {})
            erase(snapshots, [bytes.fromhex(p) for p, at in erased.items() if at > head.received])


def _latest(stamp: Stamp) -> int:
    return max((received for _, received in stamp.marks.get("logs", {}).values()), default=0)


def _is_held(stamp: Stamp, snapshots: Snapshots) -> bool:
    with suppress(Lost):
        if stamp.bookmark:
            snapshots.store.require(snapshots.store.log, *stamp.bookmark)
            return True
    return False
