import json

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

import heedful as hf
from heedful.studies.choices.choosers import CHOOSERS, EXACT, PERSONAS, persona_world
from heedful.studies.choices.simulation_runs import ndcg, run
from tests.cli import running


def persona_runs(learner, name, repeats, rounds=200, tested=()):
    worlds = (persona_world(name, np.random.default_rng([seed, 1])) for seed in range(repeats))
    return [
        run(learner, world, EXACT, rounds, seed, tested, random_start=True)
        for seed, world in enumerate(worlds)
    ]


def test_ndcg_agrees_with_scikit_learn():
    utilities = np.random.default_rng(0).normal(size=(20, 15))
    gains = 2.0 ** np.maximum(5 - np.argsort(np.argsort(-utilities)), 0) - 1
    assert ndcg(utilities).mean() == pytest.approx(ndcg_score(gains, [-np.arange(15)] * 20))


@pytest.mark.parametrize(("name", "expected"), [*zip(PERSONAS, (0.846, 0.8, 0.765), strict=True)])
def test_dynamic_weighted_levels_off_where_it_should(name, expected):
    late = [each.ndcg[150:] for each in persona_runs(hf.Forces(), name, 40)]
    assert np.mean(late) == pytest.approx(expected, abs=0.02)


def test_bayes_learns_the_personas_quickly():
    runs = [persona_runs(hf.Bayes(), name, 20, tested=(5, 10, 30, 200)) for name in PERSONAS]
    found = np.mean([each.fresh for group in runs for each in group], axis=0)
    assert (found >= [0.84, 0.89, 0.95, 0.975]).all(), found


@pytest.mark.parametrize("chooser", CHOOSERS, ids=lambda chooser: chooser.name)
def test_bayes_copes_with_every_chooser(chooser):
    worlds = [chooser.world(np.random.default_rng([seed, 1])) for seed in range(25)]
    found = [run(hf.Bayes(), world, chooser, 30, n, [30]).fresh for n, world in enumerate(worlds)]
    assert np.mean(found) >= 0.88


def test_the_command_gives_the_same_figures_as_json_and_as_a_page(tmp_path):
    options = ("simulate", "--rounds", 12, "--repeats", 2, "--no-choosers")
    figures = json.loads(running.run(*options, "--json").stdout)
    text = running.run(*options, "--report", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text()
    late = f"{figures['late_ndcg']['Bayes']['student']:.3f}"
    assert late in text
    assert late in page
    assert page.count("<img") == 5
    assert sum(figures["curves"]["baseline"]["traveler"]["counts"]) == 12


def test_no_rounds_are_refused():
    assert "rounds must be" in running.refusal("simulate", "--rounds", 0)
