"""The figures that the studies must reach on the public data."""

import json

import pytest

import heedful as hf
from heedful.reports.evaluation import reproduction_page
from heedful.studies.lists.reproduction import reproduce

pytestmark = pytest.mark.usefixtures("public_folder")


@pytest.mark.parametrize(("name", "folds", "least"), [("ciao", 5, 0.044), ("epinions", 1, 0.041)])
def test_spf_reaches_its_precision(name, folds, least):
    result = hf.evaluate(hf.public_data(name), hf.SPF(iterations=100), folds, ndcg_users=0)
    assert result.summary["Pre@20"][0] >= least


@pytest.mark.parametrize(
    ("model", "name", "folds", "metric", "least"),
    [
        ("htpf", "ciao", 5, "Pre@20", 0.048),
        ("blend", "epinions", 1, "Pre@20", 0.093),
        ("blend", "lastfm", 5, "NDCG@10", 0.268),
    ],
)
def test_the_main_models_reach_their_accuracy(model, name, folds, metric, least):
    result = hf.evaluate(hf.public_data(name), model, folds, k=(20, 10), ndcg_users=0)
    assert result.summary[metric][0] >= least


def test_trustsvd_predicts_filmtrusts_ratings():
    result = hf.evaluate(hf.public_data("filmtrust"), hf.TrustSVD(), ndcg_users=0)
    assert result.summary["RMSE"][0] <= 0.80


@pytest.mark.parametrize(("name", "ratio"), [("ciao", 5), ("epinions", 10)])
def test_linked_users_share_far_more_items(name, ratio):
    result = hf.analyze(hf.public_data(name), pairs=100_000)
    assert result.attention_ratio == pytest.approx(ratio, rel=0.2)


def test_a_reproduction_sets_the_papers_figures_beside_ours():
    models = [hf.Popular(), hf.HPF(iterations=2), hf.HTPF(iterations=2)]
    result = reproduce(["ciao"], models, folds=1, ndcg_users=300)
    popular = json.loads(result.to_json())["sets"]["Ciao"]["scores"][0]
    assert popular["paper's Pre@20"] == 0.0383
    assert popular["low"] < 0.0383 < popular["high"]
    assert f"| Popular | {popular['Pre@20']:.2%} |" in result.markdown()
    assert "HTPF at w = 1 beats HPF" in result.claims["claim"]
    assert result.conclusion[0].startswith("1 of the 3 ")
    assert result.conclusion[1].startswith("Clearly below the paper: HPF on Ciao")
    assert reproduction_page(result).html().count("<img") == 2
