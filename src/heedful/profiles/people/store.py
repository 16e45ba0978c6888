"""Everyone's profiles, and the scores that they give with or without a batch model.

A served score is the batch score plus the attributes' utility, in the batch score's units. Nothing
here takes a lock or runs a Polars query.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, distinct, nest, section
from heedful.compute.executor import Executor, serial_blas
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.events.history import NEVER
from heedful.data.events.shown import MAX_SHOWN
from heedful.data.vocabulary import Vocabulary, pack_texts, unpack_texts
from heedful.errors import HeedfulError
from heedful.profiles.learner import CHOICES, Engine, Learner
from heedful.profiles.people.items import Choice, ItemValues, Showing
from heedful.profiles.people.layout import Evidence, lay_out, log_of
from heedful.profiles.people.scale import Batch, standardised, with_scale
from heedful.profiles.people.words import (
    REPEAT,
    Reason,
    reason_text,
    trait_record,
    unknown_record,
)
from heedful.profiles.registry import LEARNERS, settings_of
from heedful.profiles.space import MAX_AXES, restore_space, space_facts

_NO_BATCH = np.zeros(MAX_SHOWN)
_NO_ROWS = np.empty(0, np.int32)
_SCORE_ALL_UP_TO = 3000
_LEADERS = 100
_SAMPLE_STRIDE = 8

Leaders = Callable[[int], tuple[Array, Array]]
"""The batch model's best eligible items to a given depth, and their scores."""


class ProfileStore:
    """A state for each person who has chosen. States never change, so they can be shared.

    `reference` holds the int32 rows of the items over which batch scores are standardised.
    `fitted_until` holds the time of each person's last list in the log that they were fitted on.
    """

    _shared_utilities: Array | None

    def __init__(
        self,
        learner: Learner,
        table: ItemValues,
        engine: Engine,
        evidence: Evidence,
        reference: Array = _NO_ROWS,
    ) -> None:
        self.learner, self.evidence, self.reference = learner, evidence, reference
        self.states: dict[str, Array] = {}
        self.fitted_until: dict[str, int] = {}
        self._use(table, engine)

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
        evidence = Evidence() if previous is None else previous.evidence
        table, values = lay_out(items, catalogue, evidence)
        if previous is not None and previous.learner.name == learner.name:
            engine = learner.relaid(previous.engine, table.space, values)
        else:
            engine = learner.engine(table.space, values)
        store = cls(learner, table, engine, evidence, reference)
        store._take_over(previous)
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

        A person keeps their profile from `previous` if it has seen more choices than the log has.
        """
        evidence = Evidence.of(choices)
        table, values = lay_out(items, catalogue, evidence)
        log, people = log_of(choices, table, batch)
        if not people or not table.space:
            return cls.of(learner, items, catalogue, reference, previous)
        engine = learner.fit(table.space, values, log, executor)
        store = cls(learner, table, engine, evidence, reference)
        states = executor.map(lambda person: engine.learn_history(log, person), range(len(log)))
        store.states = dict(zip(people, states, strict=True))
        store.fitted_until = choices.last_times(people)
        store._take_over(previous)
        return store

    def __len__(self) -> int:
        return len(self.states)

    def __iter__(self) -> Iterator[str]:
        return iter(self.states)

    def __contains__(self, user: object) -> bool:
        return user in self.states

    def require_attributes(self) -> None:
        if not self.table.space:
            raise HeedfulError(
                "profiles need an attribute that varies, such as a price; add one to the items "
                "table, or fit on choices that have one"
            )

    def state(self, user: str | None) -> Array | None:
        """A person's own state, else the population's, else None."""
        return self.states.get(user, self._newcomer)  # type: ignore[arg-type]

    def learn(self, state: Array | None, choice: Choice, batch: Batch = None) -> Array | None:
        """The state after a choice. Nothing is stored."""
        rows, values, chosen = choice
        if chosen is None:
            return state
        before = self.engine.start if state is None else state
        return self.engine.learn(before, values, rows, self._batch(batch, rows), chosen)

    def observe(self, user: str, choice: Choice, batch: Batch = None) -> None:
        if choice.chosen is not None:
            self.states[user] = self.learn(self.states.get(user), choice, batch)  # type: ignore[assignment]

    def forget(self, user: str) -> bool:
        self.fitted_until.pop(user, None)
        return self.states.pop(user, None) is not None

    def scores(self, state: Array | None, showing: Showing, batch: Batch = None) -> Array:
        rows, values = showing
        if state is None:
            return np.zeros(len(rows)) if batch is None else batch(rows).astype(np.float64)
        utilities = self.engine.utilities(state, values, rows)
        if batch is None:
            return utilities
        scores, _, spread = with_scale(batch, rows, self.reference)
        return scores + utilities * (spread / self.engine.batch_weight(state))

    def top(
        self,
        state: Array | None,
        n: int,
        eligible: Array,
        batch: Batch = None,
        leaders: Leaders | None = None,
    ) -> tuple[Array, Array]:
        """The best of the items for which `eligible` holds, and their scores."""
        if state is not None and batch and leaders and len(eligible) > _SCORE_ALL_UP_TO:
            eligible = self._contenders(state, n, eligible, batch, leaders)
        rows = np.flatnonzero(eligible).astype(np.int32)
        scores = self.scores(state, Showing(rows, self.table.values.take(rows, 0)), batch)
        if 0 < n < len(rows):
            contenders = np.flatnonzero(scores >= np.partition(scores, -n)[-n])
            rows, scores = rows[contenders], scores[contenders]
        order = np.lexsort((self.table.items.ties[rows], -scores))[:n]
        return rows[order], scores[order]

    def _contenders(
        self,
        state: Array,
        n: int,
        eligible: Array,
        batch: Callable[[Array], Array],
        leaders: Leaders,
    ) -> Array:
        """The eligible items that can make the top n, so that the model need score no others.

        Apart from the model's leaders, no item has a higher batch score than the last of them.
        """
        rows, scores = leaders(max(n, _LEADERS))
        if len(rows) < max(n, _LEADERS):
            return eligible
        utilities = self._all_utilities(state)
        sample = np.flatnonzero(eligible[::_SAMPLE_STRIDE]) * _SAMPLE_STRIDE
        if len(sample) > n:
            sample = sample[np.argpartition(-utilities[sample], n)[:n]]
        tried = distinct(rows, sample)
        own, _, spread = with_scale(batch, tried, self.reference)
        scale = spread / self.engine.batch_weight(state)
        needed = np.partition(own + utilities[tried] * scale, -n)[-n]
        slack = 1e-9 * (abs(needed) + abs(scores[-1]))
        contending = eligible & (utilities >= (needed - float(scores[-1]) - slack) / scale)
        contending[rows] = True
        return contending

    def _all_utilities(self, state: Array) -> Array:
        """Everyone without choices shares one state, so its utilities are kept."""
        if state is self._newcomer and self._shared_utilities is not None:
            return self._shared_utilities
        count = len(self.table.items)
        every = self.table.values[:count], np.arange(count, dtype=np.int32)
        utilities = self.engine.utilities(state, *every)
        if state is self._newcomer:
            self._shared_utilities = utilities
        return utilities

    def contributions(self, state: Array, row: int, batch: Batch = None) -> list[Reason]:
        """What each attribute adds to an item's batch score."""
        values, own = self.table.values[row], bool(state[CHOICES])
        parts = self.engine.parts(state, values, row)
        if batch is not None:
            spread = with_scale(batch, _NO_ROWS, self.reference)[2]
            parts *= spread / self.engine.batch_weight(state)
        reasons = [
            Reason(trait.axis.name, float(part), reason_text(trait, float(value), own))
            for trait, value, part in zip(self.engine.traits(state), values, parts, strict=False)
        ]
        if parts[-1]:
            reasons.append(Reason(REPEAT, float(parts[-1]), "You chose it recently."))
        return reasons

    def probabilities(self, state: Array | None, showing: Showing, batch: Batch = None) -> Array:
        rows, values = showing
        if len(rows) < 2:
            return np.ones(len(rows))
        state = self.engine.start if state is None else state
        return self.engine.probabilities(state, values, rows, self._batch(batch, rows))

    def describe(self, state: Array | None) -> list[dict[str, Any]]:
        """A record for each attribute, in the catalogue's order."""
        space = self.table.space
        if state is None:
            return [unknown_record(axis, 1 / len(space)) for axis in space]
        traits = self.engine.traits(state, doubt=True)
        return [trait_record(trait, int(state[CHOICES])) for trait in traits]

    def summary(self) -> dict[str, Any]:
        used = {axis.name: axis.kind for axis in self.table.space}
        return {
            "learner": self.learner.name,
            "settings": settings_of(self.learner),
            "profiles": len(self),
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
        table.refresh(rows)
        self._shared_utilities = None
        if len(table.items) >= 2 * self._laid_out or self._newly_varied(rows):
            store = self.of(self.learner, table.items, table.catalogue, self.reference, self)
            self.states = store.states
            self._use(store.table, store.engine)

    def export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        meta = {
            "learner": self.learner.name,
            "settings": settings_of(self.learner),
            "space": space_facts(self.table.space),
            "facts": self.engine.facts,
            "recurring": list(self.evidence.recurring),
            "laid_out": self._laid_out,
        }
        meta["shown"], arrays = self.evidence.shown.to_arrays("shown")
        arrays |= nest("engine", self.engine.arrays())
        arrays["people"], arrays["people_ends"] = pack_texts(self.states)
        arrays["states"] = np.array([*self.states.values()]).reshape(-1, len(self.engine.start))
        times = [self.fitted_until.get(user, NEVER) for user in self.states]
        arrays["fitted_until"] = np.array(times, np.int64)
        arrays["reference"] = self.reference
        return meta, nest("profiles", arrays)

    @classmethod
    def restore(
        cls,
        meta: Mapping[str, Any],
        arrays: Mapping[str, Array],
        items: Vocabulary,
        catalogue: Catalogue | None,
    ) -> ProfileStore:
        """The inverse of `export`. Parts that do not fit together raise ValueError."""
        own = section(arrays, "profiles")
        learner, space = LEARNERS[meta["learner"]](**meta["settings"]), restore_space(meta["space"])
        engine = learner.restore(space, dict(meta["facts"]), section(own, "engine"))
        evidence = Evidence(
            Catalogue.from_arrays(meta["shown"], own, "shown"), (*meta["recurring"],)
        )
        states, reference = own["states"], own["reference"]
        stray = len(reference) and not 0 <= reference.min() <= reference.max() < len(items)
        if states.shape[1:] != engine.start.shape or stray:
            raise ValueError("the profiles do not fit their catalogue")
        table = ItemValues(space, items, catalogue or Catalogue(len(items)))
        store = cls(learner, table, engine, evidence, reference)
        people = unpack_texts(own["people"], own["people_ends"])
        store.states = dict(zip(people, np.asarray(states), strict=True))
        times = zip(people, own["fitted_until"].tolist(), strict=True)
        store.fitted_until = {user: time for user, time in times if time != NEVER}
        store._laid_out = int(meta["laid_out"])
        return store

    def _use(self, table: ItemValues, engine: Engine) -> None:
        self.table, self.engine, self._laid_out = table, engine, len(table.items)
        self._newcomer = engine.start if engine.informed else None
        self._shared_utilities = None
        used = {axis.name for axis in table.space}
        # The one value of each attribute that has not varied yet.
        self._constants = {
            name: np.fmax.reduce(attribute.values, initial=np.nan)
            for name, attribute in table.catalogue.attributes.items()
            if name not in used
        }

    def _newly_varied(self, rows: Array) -> bool:
        used = {axis.name for axis in self.table.space}
        for name, attribute in self.table.catalogue.attributes.items():
            if name not in used and len(used) < MAX_AXES:
                values = attribute.values[rows[rows < len(attribute.values)]]
                if (values[~np.isnan(values)] != self._constants.get(name, np.nan)).any():
                    return True
        return False

    def _batch(self, batch: Batch, rows: Array) -> Array:
        return (
            _NO_BATCH[: len(rows)] if batch is None else standardised(batch, rows, self.reference)
        )

    def _take_over(self, previous: ProfileStore | None) -> None:
        if not previous:
            return
        if previous.learner.name != self.learner.name:
            old, new = previous.learner.label, self.learner.label
            raise HeedfulError(f"profiles that {old} learned cannot be carried over to {new}")
        kept = {
            user: state
            for user, state in previous.states.items()
            if user not in self.states or state[CHOICES] > self.states[user][CHOICES]
        }
        new_rows = self.table.items.rows(previous.table.items.texts)
        with serial_blas():
            moved = self.engine.carried(previous.engine, [*kept.values()], new_rows)
        self.fitted_until = previous.fitted_until | self.fitted_until
        self.states |= zip(kept, moved, strict=True)
