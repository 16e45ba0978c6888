"""From a dataset to a site: the model, the unrated items' stand-ins, and the profiles."""

from __future__ import annotations

from typing import Any

import numpy as np

from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.errors import HeedfulError
from heedful.models.base import Fitted, Model, Scorer
from heedful.models.community import Community
from heedful.models.registry import DEFAULT, configure
from heedful.profiles.people.store import ProfileStore
from heedful.state.profile_fitting import fit_book
from heedful.state.state import State


def as_model(model: Any) -> Model:
    """A model from a configuration, its class, its name or a tuning result; None is the default."""
    model = getattr(model, "model", model)
    if model is None or isinstance(model, str):
        return configure(DEFAULT if model is None else model)
    if isinstance(model, type) and issubclass(model, Model):
        return model()
    if not isinstance(model, Model):
        raise HeedfulError(f'model must be like hf.HTPF() or "htpf", not {model!r}')
    return model


def train(
    data: Dataset,
    model: Model,
    executor: Executor,
    learner: Any = None,
    fitted: Fitted | None = None,
) -> State:
    site = _with_model(data, model, executor, learner, fitted)
    _add_profiles(site, data, executor, None)
    return site


def retrain(old: State, model: Any, executor: Executor) -> State:
    """A site fitted on the data that `old` holds now, with the profiles that it holds now."""
    model = as_model(model)
    with old.lock.holding_writers():
        data, marks, previous = old.dataset(), dict(old.marks), None
        if old.book is not None:
            meta, arrays = old.book.export()
            previous = ProfileStore.restore(meta, arrays, data.items, data.catalogue)
    if not data.ratings.nnz:
        raise HeedfulError("there are no ratings left to fit")
    site = _with_model(data, model, executor, old.learner)
    _add_profiles(site, data, executor, previous)
    site.marks = marks
    return site


def _with_model(
    data: Dataset, model: Model, executor: Executor, learner: Any, fitted: Fitted | None = None
) -> State:
    site = State(model, fitted or model.fit(data, executor), data, executor.threads)
    site.learner = learner
    if site.catalogue.attributes:
        site.adopt(np.flatnonzero(data.ratings.column_counts() == 0).astype(np.int32))
    return site


def _add_profiles(
    site: State, data: Dataset, executor: Executor, previous: ProfileStore | None
) -> None:
    def refit(part: Dataset) -> Scorer:
        return site.model.scorer(site.model.fit(part, executor), Community(part))

    site.book = fit_book(data, site.learner, site.scorer, refit, executor, previous=previous)
    if site.book is not None:
        site.book.attach(site.items, site.catalogue)
