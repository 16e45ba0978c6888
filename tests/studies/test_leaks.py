"""No test rating reaches a fit, a search or Blend's inner split.

Two data sets share their training ratings and differ in every test rating. Whatever is learned
from them must then be the same to the last bit.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest

import heedful as hf
from heedful.compute.rows import pair_keys
from heedful.compute.sparse import Csr
from heedful.data.splits import ByTime
from heedful.models.base import Model
from heedful.models.registry import MODELS, configure


@dataclass(frozen=True)
class Watched(Model):
    """A model that keeps what each fit was given and what it learned."""

    inner: Model
    given: list = field(default_factory=list)
    learned: list = field(default_factory=list)
    name = label = "watched"

    def fit(self, data, executor):
        self.given.append(data)
        self.learned.append(self.inner.fit(data, executor))
        return self.learned[-1]

    def scorer(self, fitted, community):
        assert community.ratings.degrees().sum() == self.given[-1].ratings.nnz
        return self.inner.scorer(fitted, community)


def keys(matrix):
    return pair_keys(matrix.entry_rows(), matrix.indices)


@pytest.fixture(scope="module")
def twins(social):
    split = ByTime(social).split()
    random = np.random.default_rng(0)
    unused = np.ones(social.ratings.shape, bool)
    unused[social.ratings.entry_rows(), social.ratings.indices] = False
    users, items = random.permutation(np.argwhere(unused))[: split.test.nnz].T
    users = np.append(split.train.ratings.entry_rows(), users)
    items = np.append(split.train.ratings.indices, items)
    values = np.append(split.train.ratings.values, random.integers(1, 6, split.test.nnz))
    times = np.append(split.train.times, social.times[social.times > split.train.times.max()])
    ratings = Csr.from_pairs(users, items, social.ratings.shape, values)
    return social, replace(social, ratings=ratings, times=times[np.lexsort((items, users))])


@pytest.mark.parametrize("name", MODELS)
def test_other_test_ratings_change_nothing_that_a_model_learns(twins, name):
    model = Watched(configure(name))
    first, second = (hf.evaluate(data, model, split="time", ndcg_users=0) for data in twins)
    assert first.summary["Pre@20"][0] != second.summary["Pre@20"][0]
    one, other = model.learned
    assert one.facts == other.facts
    for key, array in one.arrays.items():
        assert np.array_equal(array, other.arrays[key]), key


def test_other_test_ratings_change_nothing_in_a_search(twins):
    first, second = (hf.tune(data, hf.HTPF(iterations=10), trials=4) for data in twins)
    assert first.trials.equals(second.trials)
    assert first.model == second.model
    assert first.test.summary["Pre@20"][0] != second.test.summary["Pre@20"][0]


@pytest.mark.parametrize("split", [{"folds": 3}, {"split": "time"}, {"split": "last"}])
def test_a_fit_is_given_none_of_the_ratings_that_judge_it(social, split):
    """Every rating is liked and every item listed, so the hits count the tested ratings."""
    data = replace(social, ratings=social.ratings.with_values(np.full(5_000, 5)), choices="a log")
    model = Watched(hf.Popular())
    result = hf.evaluate(data, model, k=300, ndcg_users=0, **split)
    for fold, train in zip(result.folds, model.given, strict=True):
        hits = np.rint(fold.outcomes["watched"].values["precision@300"] * 300)
        assert (fold.outcomes["watched"].values["recall@300"] == 1).all()
        assert hits.sum() + train.ratings.nnz == 5_000
        assert np.isin(keys(train.ratings), keys(data.ratings)).all()
        assert train.choices is None


def test_a_test_table_does_not_even_lend_its_ids(social):
    model = Watched(hf.Popular())
    known = social.users.id(0), social.items.id(299), 5
    hf.evaluate(social, model, test=[known, ("stranger", "novelty", 5)])
    assert (model.given[0].users.row("stranger"), model.given[0].items.row("novelty")) == (-1, -1)
    assert model.given[0].ratings is social.ratings
