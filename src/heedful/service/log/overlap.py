"""Which stored events a model already holds, when it was fitted from a site's own tables."""

from typing import Any

from heedful.compute.rows import places_of
from heedful.data.events.history import NEVER
from heedful.data.events.records import Record
from heedful.errors import HeedfulError
from heedful.recommender.recommender import Recommender
from heedful.service.log.entries import Entry, erased_by
from heedful.service.log.store import Store

_SAME_MOMENT = 60_000_000
"""An event that was dated on arrival may be a row that the site dated this much earlier."""


class Overlap:
    """Judges the events up to `until`, in order. What the tables cannot show, `holds` must say.

    `written` is when the tables were written, if known. A later event overrules them.
    """

    def __init__(
        self, rec: Recommender, store: Store, until: int, holds: bool | None, written: int = 0
    ) -> None:
        self.until, self._holds, self._written = until, holds, written
        self._rec, self._store, self._data = rec, store, rec.dataset()
        self._updated = bool(rec.marks.get("updated"))
        self._profiled = bool(rec.summary()["profiles"])
        self._cleared: set[object] = set()
        """The people, items and pairs whose rows an event has since taken out of the model."""
        self._matched: set[tuple[str, str]] = set()
        self._stated: dict[tuple[str, ...], dict[str, Any]] = {}
        self._pruned = store.head().pruned
        if self._pruned and not holds:
            raise HeedfulError(
                f"older events of {store.model} have been pruned, so new tables must include them. "
                "If these do, give --holds-events. If not, add them with `heedful update --refit`",
                field="holds_events",
            )

    def holds(self, entry: Entry) -> bool:
        event = entry.event or {}
        kind, user, item = event["type"], event.get("user"), event.get("item")
        if self._holds is False:
            return False
        if self._cleared:
            named = (event[name] for name in ("user", "target") if name in event)
            people = [self._store.digest(name).hex() for name in named]
            if not self._cleared.isdisjoint([(user, item), (None, item), *people]):
                return False
        untimed = self._data.times is None
        if untimed and kind in ("dislike", "retract"):
            # What came after a retraction may have been pruned, so only a dislike is taken back.
            if kind == "retract" and entry.position <= self._pruned:
                return (user, item) not in self._matched
            self._matched.add((event["user"], event["item"]))
        if kind == "remove" or (kind == "retract" and untimed):
            self._cleared.add((user, item))
        self._cleared.update(erased_by(event))
        if kind == "choice":
            last = self._rec.plain.fitted_until(event["user"])
            return entry.time <= last if last > NEVER else bool(self._holds and self._profiled)
        if kind in ("rating", "action", "dislike"):
            return self._holds_action(entry, event)
        if kind == "item":
            row, catalogue = self._data.items.row(item), self._data.catalogue
            listed = row >= 0 and catalogue is not None and catalogue.listed[row]
            return listed and self._overrules(entry, ("item", event["item"]))
        if kind in ("follow", "unfollow") and self._data.follows.nnz:
            return self._overrules(entry, ("follow", event["user"], event["target"]))
        return False

    def finish(self) -> None:
        """Refuse if earlier events have changed what the tables said, since either may be newer."""
        for subject, said in self._stated.items():
            now = self._says(subject)
            if now is not None and any(now.get(name) != value for name, value in said.items()):
                names = " and ".join(f'"{name}"' for name in subject[1:])
                raise self._unknown(f"they and the events differ on the {subject[0]} of {names}")

    def _holds_action(self, entry: Entry, event: Record) -> bool:
        data, pair = self._data, (event["user"], event["item"])
        ratings, rows = data.ratings, (data.users.rows(pair[:1]), data.items.rows(pair[1:]))
        place = places_of(ratings.indptr, ratings.indptr[1:], ratings.indices, *rows)[0]
        if place < 0:
            return False
        if data.times is not None:
            later = entry.time - int(data.times[place])
            if later == 0:
                self._matched.add(pair)
            near = 0 < later <= _SAME_MOMENT and "time" not in event and pair not in self._matched
            if not (data.feedback.adds and (near or (later < 0 and self._updated))):
                return later <= 0
            if near:
                self._matched.add(pair)
        elif event["type"] == "dislike":
            return False
        elif not data.feedback.adds:
            return self._overrules(entry, ("rating", *pair))
        elif event["type"] == "rating" and ratings.values[place] < event.get("rating", 1):
            return False
        if self._holds is None:
            raise self._unknown(f'their count of "{pair[0]}" and "{pair[1]}" may or may not')
        return True

    def _overrules(self, entry: Entry, subject: tuple[str, ...]) -> bool:
        """For an event that sets something: applying it again is harmless unless it is outdated."""
        if self._holds is None and entry.received < self._written and subject not in self._stated:
            self._stated[subject] = self._says(subject) or {}
        return bool(self._holds)

    def _says(self, subject: tuple[str, ...]) -> dict[str, Any] | None:
        plain, (kind, first, *second) = self._rec.plain, subject
        if kind == "item":
            record: Any = plain.records([first])[0] if plain.has_item(first) else None
            said = record and {"": record["title"], **record["attributes"]}
            return said and {name: value for name, value in said.items() if value is not None}
        if kind == "follow":
            known = self._rec.knows(first) and self._rec.knows(second[0])
            return (
                dict.fromkeys({*map(str, plain.follows(first))} & {*second}, 1) if known else None
            )
        history = plain.history(first)
        rated = zip(map(str, history.ids), history.scores, strict=True)
        return {item: value for item, value in rated if item in second} or None

    def _unknown(self, why: str) -> HeedfulError:
        return HeedfulError(
            f"cannot tell whether the tables fitted for {self._store.model} include its stored "
            f"events: {why}. Give --holds-events if they do, or --lacks-events to add the events "
            "to them (`heedful fit` and `heedful serve` take both)",
            field="holds_events",
        )
