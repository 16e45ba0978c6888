"""SPF against a dense float64 statement of the model, with every multinomial written out."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import digamma, gammaln, xlogy

import heedful as hf
from heedful.compute import sparse
from heedful.compute.executor import Executor
from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
from heedful.models.community import GUEST, Community, Query
from heedful.models.spf.followee_ratings import find_followee_ratings
from heedful.models.spf.kernels import only_columns

PRIOR = 0.3


def dense(matrix):
    grid = np.zeros(matrix.shape)
    grid[matrix.entry_rows(), matrix.indices] = matrix.values
    return grid


def geometric(shape, rate):
    return np.exp(digamma(shape)) / rate


def divergence(shape, rate, prior_shape, prior_rate):
    """KL from a Gamma posterior to its prior."""
    return (
        (shape - prior_shape) * digamma(shape)
        - gammaln(shape)
        + gammaln(prior_shape)
        + prior_shape * np.log(rate / prior_rate)
        + shape * (prior_rate / rate - 1)
    )


class Oracle:
    """Starts from the same θ and β as `inference`."""

    def __init__(self, data, model, inference):
        self.ratings, self.follows, self.prior = (
            dense(data.ratings),
            dense(data.follows),
            model.prior,
        )
        factors = inference.factors.values()
        self.theta, self.beta = (f.geometric[:, : model.factors].astype(float) for f in factors)
        self.means = [f.means[:, : model.factors].astype(float) for f in factors]
        self.tau_shape = np.full(self.follows.shape, model.influence_shape)
        self.tau_rate = model.influence_rate + self.ratings.sum(1)
        self.posteriors = [None, None]

    def weights(self, social=True):
        """Of each rating's causes: (user, item, factor) and (user, item, friend)."""
        tau = geometric(self.tau_shape, self.tau_rate) * self.follows * social
        return self.theta[:, None] * self.beta, tau[:, None] * self.ratings.T

    def shares(self, social):
        factors, friends = self.weights(social)
        scale = (self.ratings / (factors.sum(2) + friends.sum(2)))[..., None]
        return factors * scale, friends * scale

    def step(self, social):
        for side, name in enumerate(("theta", "beta")):
            shape = PRIOR + self.shares(social)[0].sum(1 - side)
            rate = PRIOR + self.means[1 - side].sum(0)
            setattr(self, name, geometric(shape, rate))
            self.means[side], self.posteriors[side] = shape / rate, (shape, rate)
        if social:
            self.tau_shape = self.prior[0] + self.shares(social)[1].sum(1)

    def rates(self):
        tau = self.tau_shape / self.tau_rate * self.follows
        return self.means[0] @ self.means[1].T + tau @ self.ratings

    def elbo(self):
        bound = xlogy(self.ratings, sum(part.sum(2) for part in self.weights())).sum()
        bound -= self.rates().sum()
        bound -= sum(divergence(*posterior, PRIOR, PRIOR).sum() for posterior in self.posteriors)
        return bound - (divergence(self.tau_shape, self.tau_rate, *self.prior) * self.follows).sum()


@pytest.fixture(scope="module")
def data():
    data = hf.generate(40, 30, 380, 200)
    zeroed = np.where(np.arange(380) % 17 == 0, 0, data.ratings.values)
    return replace(data, ratings=data.ratings.with_values(zeroed))


def scorer_for(model, data):
    return model.scorer(model.fit(data, Executor(1)), Community(data))


@pytest.mark.parametrize("factors", [3, 40])
def test_each_update_equals_the_oracle_and_the_elbo_never_falls(data, factors):
    model = hf.SPF(factors=factors, influence_shape=1.5, influence_rate=7)
    inference = model.start(data, Executor(1))
    oracle, bounds = Oracle(data, model, inference), []
    for step in range(10):
        if step == 2:
            inference.admit_influence()
        inference.step()
        oracle.step(social=step >= 2)
        for means, expected in zip(inference.means.values(), oracle.means, strict=True):
            np.testing.assert_allclose(means[:, :factors], expected, rtol=2e-3)
        shapes = dense(inference.influence.shapes)
        np.testing.assert_allclose(shapes, oracle.tau_shape * oracle.follows, rtol=2e-3)
        bounds.append(oracle.elbo())
    assert shapes.max() > 5
    assert (np.diff(bounds[2:]) > 0).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_followee_ratings_are_every_rating_that_a_followee_shares(threads, monkeypatch):
    monkeypatch.setattr(sparse, "_ENTRIES_A_THREAD", 50)
    random = np.random.default_rng(0)
    # Some follow nearly everyone and some items have few raters, so both ways to match are taken.
    rated = random.random((90, 40)) < np.linspace(0, 0.7, 40) ** 2
    followed = (random.random((90, 90)) < random.random((90, 1)) ** 3) & ~np.eye(90, dtype=bool)
    values = random.integers(0, 6, rated.sum())
    ratings = Csr.from_pairs(*rated.nonzero(), rated.shape, values)
    follows, grid = Csr.from_pairs(*followed.nonzero(), followed.shape), dense(ratings)
    expected = [
        (user, item, follow, grid[friend, item])
        for follow, (user, friend) in enumerate(np.argwhere(followed))
        for item in np.flatnonzero(grid[user] * grid[friend])
    ]
    raters = ratings.transposed()
    found = find_followee_ratings(ratings, raters, follows, Executor(threads))
    for link, followee_ratings, order in zip((ratings, raters), found, (1, -1), strict=True):
        rows = followee_ratings.entry_rows()
        pairs = (rows, link.indices[link.indptr[rows] + followee_ratings.indices])[::order]
        entries = zip(
            *pairs,
            followee_ratings.values["follow"],
            followee_ratings.values["strength"],
            strict=True,
        )
        assert sorted(entries) == sorted(expected)


@pytest.mark.parametrize("wanted", [0, 2, 9, 30])
def test_followees_ratings_are_cut_down_to_some_items(data, wanted):
    random = np.random.default_rng(wanted)
    items = np.sort(random.choice(30, wanted, replace=False)).astype(np.int32)
    users = np.arange(39, -1, -2, dtype=np.int32)
    cut = Csr(*only_columns(Rows(data.ratings).arrays, users, items), wanted)
    np.testing.assert_array_equal(dense(cut), dense(data.ratings)[np.ix_(users, items)])


def test_the_score_is_the_poisson_rate_after_exactly_the_stated_iterations(data):
    model = hf.SPF(factors=4, iterations=7, warm_up=3)
    oracle = Oracle(data, model, model.start(data, Executor(1)))
    for step in range(7):
        oracle.step(social=step >= 3)
    scores = scorer_for(model, data).score_block(np.arange(40, dtype=np.int32))
    np.testing.assert_allclose(scores, oracle.rates(), rtol=2e-3)


def test_the_friend_who_is_copied_has_the_influence():
    ratings = [(name, f"{name}{n}", 5) for name in ("idol", "other") for n in range(12)]
    ratings += [("fan", f"idol{n}", 5) for n in range(11)]
    rec = hf.fit(hf.read(ratings, [("fan", "idol"), ("fan", "other")]), hf.SPF(1, warm_up=0))
    first, second = rec.recommend("fan", n=2).iter_rows(named=True)
    assert first["item"] == "idol11"
    assert first["score"] > 1.5 * second["score"]


def test_a_guest_is_scored_like_the_member_with_the_same_history(data):
    scorer = scorer_for(hf.SPF(factors=1, iterations=200), data)
    member = scorer.community.query(int((data.follows.degrees * data.ratings.degrees).argmax()))
    guest, items = (
        Query(GUEST, member.items, member.values, member.follows),
        np.arange(30, dtype=np.int32),
    )
    np.testing.assert_allclose(scorer.scores(guest, items), scorer.scores(member, items), rtol=0.05)


def test_a_followees_new_rating_reaches_their_followers():
    ratings = [(f"u{user}", f"i{item}", 3) for user in range(9) for item in range(user, user + 4)]
    rec = hf.fit(hf.read(ratings, [("u0", "u1")]), hf.SPF(factors=2))
    rec.update(ratings=[("u1", "novelty", 5)])
    assert rec.recommend("u0", n=2)["item"].to_list().count("novelty") == 1
    assert "followees" in rec.explain("u0", "novelty", names=True)["signal"]
