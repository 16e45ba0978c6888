import numpy as np
import pytest

import heedful as hf
from heedful.profiles.bayes.prior import Beliefs
from heedful.profiles.bayes.state import HABITS, NOISES, RECENT
from heedful.profiles.bayes.update import predict
from tests.profiles.lists import engine_for, learn, unseen_rows
from tests.profiles.oracles import TABLE_1, PlainBayes

UNIT = NOISES[1]


class Reference(hf.Bayes):
    """The worked example's prior, whose utilities are in units of the one noise level."""

    beliefs = Beliefs(scale=12 * UNIT, roughness=0.05, position=1.2 * UNIT, ranges=0)


def test_the_worked_example():
    engine = engine_for(Reference(knots=7, habits=False), TABLE_1)
    rows = unseen_rows(TABLE_1)
    chances = predict(engine.start, engine.rules, TABLE_1, rows, np.zeros(7))
    assert chances[4] == pytest.approx(0.152233, abs=1e-6)
    scores = engine.utilities(learn(engine, engine.start, TABLE_1, [4]), TABLE_1, rows) / UNIT
    expected = [0.316544, 2.036956, 1.269384, 0.468913, 3.566664, -2.207892, -4.043750]
    assert scores == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(("attributes", "habits"), [(1, True), (3, False), (6, True)])
def test_each_update_equals_the_plain_statement_through_a_change_of_taste(attributes, habits):
    random = np.random.default_rng(attributes)
    values = random.lognormal(sigma=0.5, size=(400, attributes))
    values[:, -1] = values[:, -1].round(1)
    engine, plain = engine_for(hf.Bayes(habits=habits), values), PlainBayes(values, habits=habits)
    state = engine.start
    for number in range(80):
        listed = values[random.choice(400, 8, replace=False)]
        best = np.argsort(np.abs(listed - (0.6 if number < 60 else 2.5)).sum(axis=1))
        picks = sorted(best[: 1 + (number % 7 == 0)])
        if number % 20 == 1:
            chances = engine.probabilities(state, listed, unseen_rows(listed), np.zeros(8))
            assert chances == pytest.approx(plain.chances(listed), abs=1e-6)
        state = learn(engine, state, listed, picks, first_row=8 * number)
        plain.observe(listed, picks)
        scores = engine.utilities(state, listed, unseen_rows(listed))
        assert scores == pytest.approx(plain.scores(listed), abs=1e-5)
    assert plain.resets


def test_the_chances_match_simulated_choices_from_the_posterior():
    random = np.random.default_rng(0)
    values = random.random((200, 2))
    learner = hf.Bayes(habits=False, position=False)
    engine, listed = engine_for(learner, values), values[:5]
    state = learn(engine, engine.start, values[10:20], [3], first_row=10)
    size = engine.size - 4
    mean, covariance = engine.mean(state)[:size], engine.covariance(state)[:size, :size]
    features = PlainBayes(values).features(listed)[:, :-1]
    draws = random.multivariate_normal(mean, covariance, 40_000) @ features.T
    picks = (draws + UNIT * random.normal(size=draws.shape)).argmax(axis=1)
    expected = 0.98 * np.bincount(picks, minlength=5) / len(picks) + 0.02 / 5
    chances = engine.probabilities(state, listed, unseen_rows(listed), np.zeros(5))
    assert chances == pytest.approx(expected, abs=0.02)


def test_it_learns_who_clicks_at_random():
    random = np.random.default_rng(0)
    values = random.random((500, 3))
    engine, strays = engine_for(hf.Bayes(), values), []
    for rate in (0, 0.3):
        state = engine.start
        for number in range(120):
            listed = values[random.choice(500, 10, replace=False)]
            best = np.abs(listed - 0.3).sum(axis=1).argmin()
            pick = random.integers(10) if random.random() < rate else best
            state = learn(engine, state, listed, [pick], 10 * number)
        strays.append(state[HABITS:RECENT][1::2].sum())
    assert strays[0] < 0.1 < 0.8 < strays[1]


@pytest.mark.parametrize("shown", [1, 2, 60])
def test_thousands_of_contradictory_choices_leave_a_valid_posterior(shown):
    random = np.random.default_rng(shown)
    values = np.column_stack((random.pareto(0.5, 100), random.integers(2, size=100) * 1e12))
    engine = engine_for(hf.Bayes(), values)
    state = engine.start
    for _ in range(2000 if shown < 10 else 300):
        state = learn(engine, state, values[:shown].copy(), [random.integers(shown)])
    assert len(state) == len(engine.start)
    assert np.isfinite(state).all()
    assert np.linalg.eigvalsh(engine.covariance(state)).min() > 0


@pytest.mark.parametrize("settings", [{"knots": 1}, {"drift": 2}, {"position": "no"}])
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(hf.HeedfulError, match=next(iter(settings))):
        hf.Bayes(**settings)
