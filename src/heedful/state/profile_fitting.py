"""Fitting profiles beside a batch model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.data.dataset import Dataset
from heedful.models.community import Community
from heedful.profiles.learner import Learner
from heedful.profiles.people.layout import check_sizes, item_rows
from heedful.profiles.people.scale import reference_items, standardised
from heedful.profiles.people.store import ProfileStore
from heedful.profiles.registry import as_learner
from heedful.state.state import NOBODY, State

_FOLDS = 3
_WORTH_REFITTING = 0.2
"""If fewer lists than this had a choice rated, those lists just go without a batch score."""


def empty_store(learner: Learner | None, community: Community) -> ProfileStore:
    reference = reference_items(community.raters.degrees())
    return ProfileStore.of(as_learner(learner), community.items, community.catalogue, reference)


def fit_store(
    data: Dataset,
    state: State,
    refit: Callable[[Dataset], State],
    executor: Executor,
    previous: ProfileStore | None = None,
) -> ProfileStore | None:
    """Profiles from `data.choices` and from `previous`, or None if there is nothing to learn.

    `state` was fitted on `data`, and `refit` fits the same model on a part of it.
    """
    if data.catalogue is None and data.choices is None and previous is None:
        return None
    learner = as_learner(state.learner or (None if previous is None else previous.learner))
    items, catalogue = state.items, state.catalogue
    reference = reference_items(data.ratings.column_counts())
    if data.choices is not None and len(check_sizes(data.choices)):
        batch = _honest_scores(data, state, refit, reference) if state.rated else None
        return ProfileStore.fitted(
            learner, items, catalogue, data.choices, executor, batch, reference, previous
        )
    store = ProfileStore.of(learner, items, catalogue, reference, previous)
    return store if store.table.space or previous is not None else None


def _honest_scores(
    data: Dataset,
    state: State,
    refit: Callable[[Dataset], State],
    reference: Array,
) -> Array:
    """A standardised batch score for each showing, from a model that did not see its choice.

    A model that was fitted on a click scores that item far too well, and the profiles would learn
    to trust it alone. So the lists are cut into folds, each scored by a fit without its choices.
    """
    choices = data.choices
    assert choices is not None
    rows = item_rows(choices, data.items)
    lists = np.repeat(np.arange(len(choices)), np.diff(choices.indptr))
    users = data.users.rows(choices.users.texts)[choices.user]
    pairs = users[lists].astype(np.int64) * len(data.items) + rows
    rated = data.ratings.entry_rows().astype(np.int64) * len(data.items) + data.ratings.indices
    leaked = np.zeros(len(choices), np.bool_)
    leaked[lists[choices.chosen][np.isin(pairs[choices.chosen], rated)]] = True
    scores = np.zeros(len(rows))

    def score(fitted: State, wanted: Array) -> None:
        showings = np.flatnonzero(wanted[lists])
        showings = showings[np.argsort(users[lists[showings]], kind="stable")]
        people, firsts = np.unique(users[lists[showings]], return_index=True)
        for user, own in zip(people.tolist(), np.split(showings, firsts[1:]), strict=False):
            query = fitted.community.query(user) if user >= 0 else NOBODY
            serving = fitted.serving(query)[0]
            scores[own] = standardised(partial(serving.scores, query), rows[own], reference)

    score(state, ~leaked)
    if leaked.mean() >= _WORTH_REFITTING:
        folds = np.empty(len(choices), np.int64)
        folds[np.argsort(choices.user, kind="stable")] = np.arange(len(choices)) % _FOLDS
        for fold in range(_FOLDS):
            wanted = leaked & (folds == fold)
            part = data.select(~np.isin(rated, pairs[choices.chosen & wanted[lists]]))
            if wanted.any() and part.ratings.nnz:
                score(refit(part), wanted)
    return scores
