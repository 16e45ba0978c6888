"""From a dataset to a state: the model, the unrated items' stand-ins, and the profiles."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.data.events.history import NEVER, NO_EVENTS, History
from heedful.data.events.shown import lists_of
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.models.base import Fitted, Model
from heedful.models.registry import DEFAULT, configure
from heedful.profiles.learner import Learner
from heedful.profiles.people.store import ProfileStore
from heedful.state.open_scale import settled
from heedful.state.profile_fitting import fit_store
from heedful.state.state import State


def as_model(model: Any) -> Model:
    """A model from a configuration, its class, its name or a tuning result; None is the default."""
    model = getattr(model, "model", model)
    if model is None or isinstance(model, str):
        return configure(DEFAULT if model is None else model)
    if isinstance(model, type) and issubclass(model, Model):
        return model()
    if not isinstance(model, Model):
        problem = f'model must be like hf.HTPF() or "htpf", not {model!r}'
        raise HeedfulError(problem, field="model", value=model)
    return model


def no_ratings(items: Vocabulary, feedback: Feedback) -> Dataset:
    """The data of a site where nobody has done anything yet. Its events will have times."""
    history = History(np.zeros(1, np.int64), NO_EVENTS, "time")
    empty = Csr.empty(0, len(items)), Csr.empty(0, 0)
    return Dataset(Vocabulary([]), items, *empty, feedback, NO_EVENTS.times, history=history)


def train(
    data: Dataset,
    model: Model,
    executor: Executor,
    learner: Learner | None = None,
    fitted: Fitted | None = None,
    previous: ProfileStore | None = None,
    clock: Clock | None = None,
) -> State:
    """Every state is made here or loaded, so an evaluation judges what a fit would serve.

    `clock` is a live site's present, which the data alone does not always tell.
    """

    def with_model(part: Dataset, fitted: Fitted | None = None) -> State:
        if fitted is None and part.ratings.nnz:
            fitted = model.fit(_until(part, clock), executor)
        state = State(model, fitted, part, executor.threads, clock=deepcopy(clock))
        if state.community.likeness:
            state.adopt(np.flatnonzero(part.ratings.column_counts() == 0).astype(np.int32))
        return state

    state = with_model(data, fitted)
    state.learner, state.arrivals = learner, first_times(data)
    state.profiles = fit_store(data, state, with_model, executor, previous)
    if data.choices is not None:
        for shown in lists_of(data.choices):
            rows, chosen = (
                state.items.rows(shown.items),
                np.array([item in shown.chosen for item in shown.items], np.bool_),
            )
            state.showings.add(shown.user, state.items.ties[rows], chosen, shown.list)
    return state


def retrain(old: State, model: Model, executor: Executor) -> State:
    """A state fitted on the data that `old` holds now, with all else that it holds now."""
    with old.lock.holding_writers():
        data, previous, scale_open = old.dataset(), None, old.scale_open
        kept = deepcopy((old.marks, old.controls, old.showings))
        clock = deepcopy(old.community.clock)
        arrivals = old.arrivals[old.items.rows(data.items.texts)]
        if old.profiles is not None:
            items, catalogue = old.items.copy(), old.catalogue.copy()
            previous = ProfileStore.restore(*old.profiles.export(), items, catalogue)
    if scale_open and (known := settled(data)) is not None:
        data, scale_open = known, False
    state = train(data, model, executor, old.learner, previous=previous, clock=clock)
    state.marks, state.controls, state.showings = kept
    state.scale_open = scale_open
    state.arrivals = np.where(arrivals > NEVER, arrivals, state.arrivals)
    return state


def _until(data: Dataset, clock: Clock | None) -> Dataset:
    """The data with whatever is dated ahead of the present put at the present."""
    history = data.history
    if clock is None or data.times is None or history is None:
        return data
    events = history.events._replace(times=np.minimum(history.events.times, clock.now))
    return replace(
        data, times=np.minimum(data.times, clock.now), history=replace(history, events=events)
    )


def first_times(data: Dataset) -> Array:
    """The time of each item's first action, or `NEVER`."""
    firsts = np.full(len(data.items), NEVER)
    if data.times is not None:
        history = data.history
        items, times = (
            (data.ratings.indices, data.times)
            if history is None
            else (history.events.items, history.events.times)
        )
        earliest = np.full(len(firsts), np.iinfo(np.int64).max)
        np.minimum.at(earliest, items, times)
        firsts[items] = earliest[items]
    return firsts
