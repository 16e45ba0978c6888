"""Deleting old events that a saved model holds."""

import time
from collections.abc import Callable, Collection

import sqlalchemy as sa

from heedful.service.log.database import EVENTS, HEAD, PRUNED_IDS, shortened
from heedful.service.log.entries import ERASURE, Entry
from heedful.service.log.store import Store

KEPT = {ERASURE, "dislike", "retract", "block", "unblock", "hide", "show"}
"""What a model that is fitted afresh on a site's own tables would otherwise lose."""
_AT_ONCE = 500


def prune(
    store: Store,
    until: int,
    before: int,
    most: float,
    aside: Collection[int],
    erased: Collection[str],
    secure: Callable[[int], None],
) -> int:
    """Delete whole steps up to a position and a time of arrival. Returns the number of events.

    It stops once it has deleted `most`. `secure(position)` must see that the database's copy of the
    model reaches that far. Events that were set `aside` stay. So do those of people who came back
    after they were `erased`, since that erasure would clear them from any new model.
    """

    def stays(entry: Entry) -> bool:
        event = entry.event or {}
        people = (store.digest(event[name]).hex() for name in ("user", "target") if name in event)
        returned = bool(erased) and any(person in erased for person in people)
        return event.get("type") in KEPT or entry.position in aside or returned

    count = 0
    while count < most:
        page = store.stored(store.head().pruned)[:_AT_ONCE]
        due = [e for e in page if e.position <= until and e.received <= before]
        end, at = max(((e.step, e.received) for e in due if e.position == e.step), default=(0, 0))
        if not end:
            return count
        secure(end)
        chosen = EVENTS.c.position.in_([e.position for e in due if e.step <= end and not stays(e)])
        with store.writing() as (database, head):
            if head.copy_position < end:
                return count
            gone = database.scalars(EVENTS.delete().where(chosen).returning(EVENTS.c.id_digest))
            digests = gone.all()
            keys = {shortened(digest) for digest in digests if digest}
            held = sa.select(PRUNED_IDS.c.digest).where(PRUNED_IDS.c.digest.in_(keys))
            if keys := keys - set(database.scalars(held)):
                database.execute(PRUNED_IDS.insert(), [{"digest": key} for key in keys])
            if end > head.pruned:
                database.execute(HEAD.update(), {"pruned": end, "pruned_at": at})
        count += len(digests)
        time.sleep(0.002)
    return count
