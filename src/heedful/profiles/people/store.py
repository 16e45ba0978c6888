"""Everyone's profiles, and the items' click rates. Nothing here locks, or runs a Polars query."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

from heedful.compute.arrays import Array, nest, section
from heedful.compute.executor import Executor, serial_blas
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.events.history import NEVER
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.profiles.clicks import ClickRates
from heedful.profiles.learner import CHOICES, UNKNOWN, Engine, Learner, Log, shares
from heedful.profiles.people.ceilings import Ceilings
from heedful.profiles.people.items import Choice, Given, ItemValues
from heedful.profiles.people.layout import Evidence, check_sizes, item_rows, lay_out, log_of, varies
from heedful.profiles.people.scale import Mix
from heedful.profiles.people.visitors import MOST_REPLAYED, Visitors
from heedful.profiles.people.words import trait_record, unknown_record
from heedful.profiles.registry import LEARNERS, settings_of
from heedful.profiles.space import DISTANCE, restore_space, space_facts

_NO_ROWS = np.empty(0, np.int32)
_ENOUGH_SHOWN = 1024


class ProfileStore:
    """A profile for each person who has chosen. States never change, so they can be shared.

    `reference` holds the int32 rows of the items over which batch scores are standardised.
    `fitted_until` holds the time of each person's last list in the log that they were fitted on.
    """

    def __init__(
        self,
        learner: Learner,
        table: ItemValues,
        engine: Engine,
        evidence: Evidence,
        clicks: ClickRates,
        mix: Mix,
        reference: Array,
    ) -> None:
        self.learner, self.table, self.engine, self.evidence = learner, table, engine, evidence
        self.clicks, self.mix, self.reference = clicks, mix, reference
        self.people, self._laid_out = Visitors(table, engine), len(table.items)
        self.fitted_until: dict[str, int] = {}
        self._newcomer = engine.start if engine.informed else None
        self.ceilings = Ceilings(table, engine)
        # The one value of each attribute that has not varied yet.
        self._constants = {
            name: np.fmax.reduce(attribute.values, initial=np.nan)
            for name, attribute in table.catalogue.attributes.items()
            if not varies(attribute)
        }
        self._placed = table.catalogue.place is not None and table.distance >= 0
        self._varied = table.catalogue.attributes.keys() - self._constants.keys()

    @classmethod
    def of(
        cls,
        learner: Learner,
        items: Vocabulary,
        catalogue: Catalogue,
        reference: Array = _NO_ROWS,
        previous: ProfileStore | None = None,
    ) -> ProfileStore:
        """A store with no log to learn from. It keeps all that `previous` had learned."""
        if previous is None:
            table, values = lay_out(items, catalogue, Evidence())
            parts = learner.engine(table.space, values), Evidence(), ClickRates(len(items)), Mix()
            return cls(learner, table, *parts, reference)
        moved = items.rows(previous.table.items.texts)
        clicks = ClickRates.restore(*previous.clicks.export(), len(items), moved)
        table, values = lay_out(items, catalogue, previous.evidence, clicks)
        if previous.learner.name == learner.name:
            engine = learner.relaid(previous.engine, table.space, values)
        else:
            engine = learner.engine(table.space, values)
        store = cls(learner, table, engine, previous.evidence, clicks, previous.mix, reference)
        store._take_over(previous, moved)
        return store

    @classmethod
    def fitted(
        cls,
        learner: Learner,
        items: Vocabulary,
        catalogue: Catalogue,
        choices: Choices,
        executor: Executor,
        batch: Array | None = None,
        reference: Array = _NO_ROWS,
        previous: ProfileStore | None = None,
    ) -> ProfileStore:
        """A store learned from a log, which has a standardised `batch` score for each showing.

        A person keeps their profile from `previous` if it has seen more choices than the log has,
        and the click rates stay if they rest on more showings.
        """
        if not (check_sizes(choices).any() and choices.chosen.any()):
            store = cls.of(learner, items, catalogue, reference, previous)
            if not store.clicks.totals.any():
                store.clicks = ClickRates.of(choices, item_rows(choices, items), len(items))
            return store
        rows, evidence = item_rows(choices, items), Evidence.of(choices, items, catalogue)
        clicks, (table, values) = (
            ClickRates.of(choices, rows, len(items)),
            lay_out(items, catalogue, evidence),
        )
        log, people, showings = log_of(choices, table, batch)
        lifts, mix = clicks.lifts_by_others(choices, rows)[showings], Mix()
        if clicks:
            with serial_blas():
                mix = Mix.fitted(table.space, log, lifts, batch is not None)
        log = replace(log, batch=mix.of(log.batch, lifts))
        if table.space:
            engine = learner.fit(table.space, values, log, executor)
        else:
            engine, people = learner.engine(table.space, values), []
        store = cls(learner, table, engine, evidence, clicks, mix, reference)
        store._learn(log, people, executor)
        store.fitted_until = choices.last_times(people)
        if previous is not None:
            moved = items.rows(previous.table.items.texts)
            if previous.clicks.totals[0].sum() > len(rows):
                store.clicks = ClickRates.restore(*previous.clicks.export(), len(items), moved)
            store._take_over(previous, moved)
        return store

    def __len__(self) -> int:
        return len(self.people.held)

    def __iter__(self) -> Iterator[str]:
        return iter(self.people.held)

    def __contains__(self, user: object) -> bool:
        return user in self.people.held

    def require_attributes(self) -> None:
        if not self.table.space:
            raise HeedfulError(
                "profiles need an attribute that varies, such as a price; add one to the items "
                "table, or fit on choices that have one"
            )

    @property
    def reorders_everyone(self) -> bool:
        """Whether even someone who has never chosen gets more than the batch model's order."""
        return self._newcomer is not None or bool(self.clicks)

    def state(self, user: str | None) -> Array | None:
        """A person's own state, else the population's, else None."""
        own = None if user is None else self.people.state(user)
        return self._newcomer if own is None else own

    def forget(self, user: str) -> bool:
        self.fitted_until.pop(user, None)
        self.clicks.forget(user)
        return self.people.forget(user)

    def describe(self, state: Array | None) -> list[dict[str, Any]]:
        """A record for each attribute, in the catalogue's order."""
        self.require_attributes()
        space, engine = self.table.space, self.engine
        if state is None:
            return [unknown_record(axis, 1 / len(space)) for axis in space]
        traits, idle = engine.traits(state, doubt=True), self._unsearched(state)
        weights = shares(np.array([t.weight * (at != idle) for at, t in enumerate(traits)]))
        return [
            unknown_record(trait.axis, 0.0)
            if at == idle
            else trait_record(replace(trait, weight=weight), int(state[CHOICES]), engine.informed)
            for at, (trait, weight) in enumerate(zip(traits, weights.tolist(), strict=True))
        ]

    def summary(self) -> dict[str, Any]:
        used = {axis.name: axis.kind for axis in self.table.space}
        return {
            "learner": self.learner.name,
            "settings": settings_of(self.learner),
            "profiles": len(self),
            "showings": int(self.clicks.totals[0].sum()),
            "clicks": int(self.clicks.totals[1].sum()),
            "attributes": used,
            "unused_attributes": [n for n in self.table.catalogue.attributes if n not in used],
            **self.engine.facts,
        }

    def refresh(self, rows: Array) -> None:
        """Catch up with a change to these rows of the catalogue.

        The axes are chosen afresh only when an attribute starts to vary or the catalogue has
        doubled, since that costs time for every person.
        """
        table = self.table
        self.people.refresh(rows)
        self.clicks.grow(len(table.items))
        placed = table.catalogue.place is not None and DISTANCE not in self._varied
        if (
            len(table.items) >= 2 * self._laid_out
            or self._newly_varied(rows)
            or placed > self._placed
        ):
            self._lay_out()
        else:
            self.ceilings.refresh(rows)

    def notice(self, given: Given) -> None:
        """Learn the range of the numbers that vary only from showing to showing.

        They are those whose column in the items table is constant or empty, and a distance.
        """
        catalogue, numbers = self.table.catalogue, {}
        empty = [name for name, why in catalogue.left_out.items() if why == "empty"]
        for name in {*self._constants, *empty, DISTANCE} - self._varied:
            held = self.evidence.shown.attributes.get(name)
            if (name == DISTANCE and self._placed) or (held and held.kind != "number"):
                continue
            cells = [record.get(name) for record in given.values()]
            found = [float(x) for x in cells if _is_number(x)]
            if len(set(found)) > 1 and self.evidence.count(name) < _ENOUGH_SHOWN:
                numbers[name] = found
        if numbers:
            before, self.evidence = (
                self.evidence,
                self.evidence.including(dict(sorted(numbers.items()))),
            )
            sizes = (
                [each.count(name).bit_length() // 2 for name in numbers]
                for each in (before, self.evidence)
            )
            if next(sizes) != next(sizes):  # So the axes are chosen again at each fourfold growth.
                self._lay_out()

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        meta = {
            "learner": self.learner.name,
            "settings": settings_of(self.learner),
            "space": space_facts(self.table.space),
            "facts": self.engine.facts,
            "recurring": list(self.evidence.recurring),
            "merits": self.evidence.merits,
            "mix": list(self.mix),
            "laid_out": self._laid_out,
        }
        meta["shown"], arrays = self.evidence.shown.to_arrays("shown")
        meta["clicks"], clicks = self.clicks.export()
        arrays |= (
            nest("engine", self.engine.arrays()) | nest("clicks", clicks) | self.people.export()
        )
        times = [self.fitted_until.get(user, NEVER) for user in self]
        arrays["fitted_until"] = np.array(times, np.int64)
        arrays["reference"] = self.reference
        return meta, nest("profiles", arrays)

    @classmethod
    def restore(
        cls,
        meta: Mapping[str, Any],
        arrays: Mapping[str, Array],
        items: Vocabulary,
        catalogue: Catalogue,
    ) -> ProfileStore:
        """The inverse of `export`. Parts that do not fit together raise ValueError."""
        own = section(arrays, "profiles")
        learner, space = LEARNERS[meta["learner"]](**meta["settings"]), restore_space(meta["space"])
        engine = learner.restore(space, dict(meta["facts"]), section(own, "engine"))
        shown = Catalogue.from_arrays(meta["shown"], own, "shown")
        evidence = Evidence(shown, (*meta["recurring"],), dict(meta["merits"]))
        for rows in own["reference"], own["clicks/rows"]:
            if len(rows) and not 0 <= rows.min() <= rows.max() < len(items):
                raise ValueError("the profiles do not fit their catalogue")
        clicks = ClickRates.restore(meta["clicks"], section(own, "clicks"), len(items), None)
        table = ItemValues(space, items, catalogue)
        store = cls(learner, table, engine, evidence, clicks, Mix(*meta["mix"]), own["reference"])
        store.people.restore(own)
        times = zip(store, own["fitted_until"].tolist(), strict=True)
        store.fitted_until = {user: time for user, time in times if time != NEVER}
        store._laid_out = int(meta["laid_out"])
        return store

    def _learn(self, log: Log, people: list[str], executor: Executor) -> None:
        """Those who clicked too often to keep their choices go straight to a state."""
        clicks = np.diff(np.concatenate(([0], np.cumsum(log.chosen)))[log.lists[log.people]])
        heavy = np.flatnonzero(clicks[: len(people)] > MOST_REPLAYED).tolist()
        states = executor.map(lambda person: self.engine.learn_history(log, person), heavy)
        learned = dict(zip(heavy, states, strict=True))
        for person, user in enumerate(people):
            if person in learned:
                self.people.held[user] = learned[person]
                continue
            for values, rows, scores, chosen in map(log.shown, log.lists_of(person)):
                self.people.add(user, Choice(rows, values, scores, chosen))

    def _lay_out(self) -> None:
        table = self.table
        vars(self).update(
            vars(self.of(self.learner, table.items, table.catalogue, self.reference, self))
        )

    def _newly_varied(self, rows: Array) -> bool:
        for name, attribute in self.table.catalogue.attributes.items():
            if name not in self._varied:
                values = attribute.values[rows[rows < len(attribute.values)]]
                if (values[~np.isnan(values)] != self._constants.get(name, np.nan)).any():
                    return True
        return False

    def _unsearched(self, state: Array) -> int:
        """The axis of the distance from a search, if nothing at all is known of it, or else -1."""
        axis, engine = self.table.distance, self.engine
        if axis < 0 or not self.table.space[axis].searched or self.evidence.count(DISTANCE):
            return -1
        probe = np.full(len(self.table.space), self.table.space[axis].low)
        now, start = (engine.parts(each, probe, UNKNOWN)[axis] for each in (state, engine.start))
        return axis if abs(now - start) < 1e-4 else -1

    def _take_over(self, previous: ProfileStore, moved: Array) -> None:
        if previous and previous.learner.name != self.learner.name:
            old, new = previous.learner.label, self.learner.label
            raise HeedfulError(f"profiles that {old} learned cannot be carried over to {new}")
        old_people, people = previous.people, self.people
        kept = [user for user in previous if old_people.choices(user) > people.choices(user)]
        order = [*people.held, *kept]
        whole = {u: held for u in kept if not isinstance(held := old_people.held[u], bytes)}
        people.take_over(old_people, [user for user in kept if user not in whole], moved)
        if whole:
            with serial_blas():
                states = self.learner.carried(
                    previous.engine, self.engine, [*whole.values()], moved
                )
            people.held |= zip(whole, states, strict=True)
        people.held = {user: people.held[user] for user in order}
        self.fitted_until = previous.fitted_until | self.fitted_until


def _is_number(cell: object) -> TypeGuard[float]:
    return isinstance(cell, Real) and not isinstance(cell, bool) and abs(cell) < 1e300  # type: ignore[operator]
