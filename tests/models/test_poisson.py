"""The engine against a float64 statement of the model, with explicit multinomials."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, gammaln, logsumexp

import heedful as hf
from heedful.compute.executor import Executor
from heedful.data.feedback import Feedback
from heedful.models.community import Community
from heedful.models.poisson.kernels import to_geometric
from tests.models.planted import dataset, grouped

STARS, FOLLOWS = grouped(24, 30, inside=0.6, outside=0.1)
LINKS = {
    "hpf": [("preference", "traits", STARS)],
    "htpf-a": [("attention", "traits", STARS > 0), ("attention", "influence", FOLLOWS)],
}
LINKS["htpf"] = LINKS["hpf"] + LINKS["htpf-a"]


def from_moments(means, geometric):
    """Gamma shapes and rates, by bisection on exp(digamma(S))/S = E/M."""
    low, high = np.full(means.shape, 1e-3), np.full(means.shape, 1e5)
    for _ in range(60):
        shapes = np.sqrt(low * high)
        small = np.exp(digamma(shapes)) / shapes < geometric / means
        low, high = np.where(small, shapes, low), np.where(small, high, shapes)
    return shapes, shapes / means


class Oracle:
    def __init__(self, name, inference, count):
        self.links, self.count, self.posterior, self.t = LINKS[name], count, {}, {}
        for key, factor in inference.factors.items():
            moments = (table[:, :count].astype(float) for table in (factor.means, factor.geometric))
            self.posterior[key], self.t[key] = from_moments(*moments), factor.rates.astype(float)
        self.prior = dict.fromkeys(self.t, 0.3) | {"traits": 0.3 if name == "hpf" else 3.0}

    def mean(self, key):
        return np.divide(*self.posterior[key])

    def log_mean(self, key):
        return digamma(self.posterior[key][0]) - np.log(self.posterior[key][1])

    def logits(self, left, right):
        return self.log_mean(left)[:, None] + self.log_mean(right)[None]

    def step(self):
        for key in "preference", "attention", "influence", "traits":
            if key not in self.t:
                continue
            shapes, rates = self.prior[key], self.t[key][:, None]
            for left, right, counts in self.links:
                if key in (left, right):
                    logits = self.logits(left, right)
                    multinomial = np.exp(logits - logsumexp(logits, 2, keepdims=True))
                    shapes = shapes + (counts[:, :, None] * multinomial).sum(int(key == left))
                    rates = rates + self.mean(right if key == left else left).sum(0)
            self.posterior[key] = shapes, rates
            self.t[key] = (0.3 + self.count * self.prior[key]) / (0.3 + self.mean(key).sum(1))

    def elbo(self):
        def entropy(shape, rate):
            return np.sum(shape - np.log(rate) + gammaln(shape) + (1 - shape) * digamma(shape))

        total = 0.0
        for left, right, counts in self.links:
            total += (counts * logsumexp(self.logits(left, right), 2)).sum()
            total -= self.mean(left).sum(0) @ self.mean(right).sum(0)
        for key, a in self.prior.items():
            t, shape = self.t[key], 0.3 + self.count * a
            log_t = digamma(shape) - np.log(shape / t)
            total += (
                a * log_t[:, None] + (a - 1) * self.log_mean(key) - t[:, None] * self.mean(key)
            ).sum()
            total += ((0.3 - 1) * log_t - 0.3 * t).sum()
            total += entropy(*self.posterior[key]) + entropy(shape, shape / t)
        return total


def started(model):
    data = dataset(STARS, FOLLOWS)
    inference = model.start(data, Executor(1))
    inference.use(data.ratings, data.follows, data.feedback)
    return inference


@pytest.mark.parametrize("kind", [hf.HPF, hf.HTPFAttention, hf.HTPF])
@pytest.mark.parametrize("count", [1, 5, 32, 70])
def test_each_update_equals_the_float64_statement(kind, count):
    inference = started(kind(factors=count))
    oracle = Oracle(kind.name, inference, count)
    for _ in range(4):
        inference.step()
        oracle.step()
        for key, factor in inference.factors.items():
            np.testing.assert_allclose(factor.means[:, :count], oracle.mean(key), rtol=3e-4)
            np.testing.assert_allclose(factor.rates, oracle.t[key], rtol=3e-4)
            assert not factor.means[:, count:].any()


@pytest.mark.parametrize("kind", [hf.HPF, hf.HTPFAttention, hf.HTPF])
def test_the_elbo_never_falls(kind):
    inference, bounds = started(kind(factors=6)), []
    for _ in range(60):
        bounds.append(Oracle(kind.name, inference, 6).elbo())
        inference.step()
    assert np.diff(bounds).min() > -1e-3
    assert bounds[-1] > bounds[0] + 100


def test_exp_digamma_matches_scipy_over_its_whole_range():
    shapes = np.geomspace(0.2, 1e9, 32 * 200).astype(np.float32)
    expected = np.exp(digamma(shapes.astype(float)))
    table = shapes.reshape(-1, 32).copy()
    to_geometric(table, np.ones_like(table))
    np.testing.assert_allclose(table.ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [hf.HPF, hf.HTPF])
def test_planted_factors_are_recovered(kind):
    rng = np.random.default_rng(0)
    people, traits = rng.gamma(0.3, 1, (500, 3)), rng.gamma(0.3, 0.7, (300, 3))
    data = dataset(rng.poisson(people @ traits.T), feedback=Feedback("stars", 10))
    found = kind(factors=3).fit(data, Executor(1)).arrays["traits"][:, :3]
    match = np.corrcoef(traits.T, found.T)[:3, 3:]
    assert match[linear_sum_assignment(-match)].min() > 0.9


def test_the_score_is_the_log_of_the_papers():
    data, model = dataset(STARS, FOLLOWS), hf.HTPF(w=0.3, iterations=20)
    result = model.fit(data, Executor(1))
    scorer, arrays = model.scorer(result, Community(data)), result.arrays
    liking, noticing = (arrays["traits"] @ arrays[key][2] for key in ("preference", "attention"))
    served = scorer.scores(scorer.community.query(2), np.arange(30, dtype=np.int32))
    np.testing.assert_allclose(np.exp(served), liking**0.3 * noticing**0.7, rtol=1e-5)


@pytest.mark.parametrize("iterations", [1, 9, 40])
def test_a_given_number_of_iterations_is_run_exactly(iterations):
    steps = []
    executor = Executor(1, lambda *progress: steps.append(progress))
    result = hf.HTPF(iterations=iterations).fit(dataset(*grouped()), executor)
    assert len(steps) == result.facts["iterations"] == iterations


def test_a_fit_left_alone_passes_the_plateau_and_stops_near_its_limit():
    data = dataset(*grouped())
    alone, long = (hf.HPF(4, iterations).fit(data, Executor(1)) for iterations in (None, 1000))
    assert 50 <= alone.facts["iterations"] < 400
    rates = [fit.arrays["preference"] @ fit.arrays["traits"].T for fit in (alone, long)]
    assert np.abs(rates[0] - rates[1]).sum() < 0.02 * rates[1].sum()


def test_w_rises_when_only_the_stars_tell_items_apart():
    rng = np.random.default_rng(0)
    together = np.arange(600)[:, None] % 4 == np.arange(200) % 4
    stars = np.where(together, 5, 1) * (rng.random(together.shape) < 0.3)
    assert hf.HTPF(factors=8).fit(dataset(stars), Executor(2)).facts["w"] > 0.3
