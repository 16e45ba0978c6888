import numpy as np
import pytest

import heedful as hf
from heedful.profiles.forces import METHODS
from tests.profiles.lists import engine_for, learn, unseen_rows
from tests.profiles.oracles import TABLE_1, forces_step


def after_table_1(method):
    engine = engine_for(hf.Forces(method), TABLE_1)
    return engine, learn(engine, engine.starting_at(np.array([19, 3.5, 42])), TABLE_1, [4])


def test_the_worked_example_of_dynamic_weighted():
    engine, state = after_table_1("dynamic weighted")
    assert engine.ideal(state) == pytest.approx([17.240461, 3.400134, 41.193268], abs=1e-6)
    assert engine.weights(state) == pytest.approx([0.410840, 0.300956, 0.288204], abs=1e-6)


def test_the_worked_example_of_the_baseline():
    engine, state = after_table_1("baseline")
    assert engine.ideal(state) == pytest.approx([17.333333, 3.5, 42], abs=1e-6)
    assert engine.weights(state) == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    "settings",
    [
        *map(hf.Forces, METHODS),
        hf.Forces(window=0),
        hf.Forces(window=3, step=0.3, theta=1.5, omega=0.5),
    ],
    ids=str,
)
def test_each_update_equals_the_plain_statement(settings):
    random = np.random.default_rng(1)
    values = np.column_stack((random.random((80, 3)) * 50, random.integers(1, 6, 80)))
    low, high = values.min(axis=0), values.max(axis=0)
    engine = engine_for(settings, values)
    state, ideal, history = engine.start, np.median(values, axis=0), []
    for _ in range(25):
        listed, pick = values[random.choice(80, 9, replace=False)], int(random.integers(9))
        state = learn(engine, state, listed, [pick])
        ideal, history = forces_step(ideal, history, listed, pick, low, high, settings)
        assert engine.ideal(state) == pytest.approx(ideal, abs=1e-8)
    distances = np.abs(values - ideal) / (high - low) @ engine.weights(state)
    assert engine.utilities(state, values, unseen_rows(values)) == pytest.approx(-distances)


def test_a_click_at_the_foot_of_a_long_list_stays_finite():
    values = np.random.default_rng(0).random((1000, 2))
    engine = engine_for(hf.Forces(), values)
    assert np.isfinite(learn(engine, engine.start, values, [999])).all()


@pytest.mark.parametrize(
    "settings", [{"method": "best"}, {"window": -1}, {"window": 2.5}, {"step": float("nan")}]
)
def test_a_bad_setting_is_refused_by_name(settings):
    with pytest.raises(hf.HeedfulError, match=next(iter(settings))):
        hf.Forces(**settings)
