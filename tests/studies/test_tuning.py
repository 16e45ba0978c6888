import pytest

import heedful as hf


def test_a_search_escapes_a_poor_start_and_its_result_can_be_fitted(social):
    start = hf.ALS(factors=1, iterations=5)
    result = hf.tune(social, start, trials=6, metric="ndcg@10", space={"factors": (2, 16)})
    assert result.trials["NDCG@10"].is_sorted(descending=True)
    assert result.model == hf.ALS(factors=result.trials["factors"][0], iterations=5)
    assert result.model.factors > 1
    assert hf.fit(social, result).recommend(n=3).equals(hf.fit(social, result.model).recommend(n=3))


def test_the_first_trial_is_the_model_as_given_and_chosen_settings_stay(social):
    result = hf.tune(social, hf.HTPF(factors=4, iterations=5), trials=3)
    assert result.trials.columns == ["trial", "Pre@20", "w"]
    assert result.trials.filter(trial=1)["w"][0] is None
    assert result.model.factors == 4


def test_a_range_of_whole_ends_still_tries_fractions(social):
    result = hf.tune(social, hf.HTPF(factors=4, iterations=5), trials=3, space={"w": (0, 1)})
    assert result.trials["w"].drop_nulls().is_between(0, 1, "none").all()


def test_an_error_is_minimised(social):
    start = hf.TrustSVD(iterations=1)
    result = hf.tune(social, start, trials=3, metric="RMSE", space={"iterations": [30]})
    tuned, untuned = result.test.summary["RMSE"]
    assert result.model.iterations == 30
    assert tuned < untuned
    assert f"{tuned:.4f} against {untuned:.4f}" in result.conclusion[1]


@pytest.mark.parametrize("name", ["blend", "als", "spf", "trustsvd", "htpf", "htpf-a", "hpf"])
def test_every_model_with_settings_has_a_usual_search(name):
    result = hf.tune(hf.generate(60, 40, 600, 200), name, trials=2)
    assert result.trials.height == 2
    assert result.trials.width > 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "popular"}, "no setting left"),
        ({"fixed": ["factors"]}, "no setting left"),
        ({"trials": 0}, "trials must be"),
        ({"metric": "luck@5"}, "cannot tune for"),
        ({"metric": "RMSE"}, "predicts them"),
        ({"space": {"depth": (1, 2)}}, "no setting"),
        ({"space": {"factors": (0, 8)}}, "factors must be"),
        ({"space": {"factors": (8, 4)}}, "a low and a higher end"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(social, arguments, message):
    with pytest.raises(hf.HeedfulError, match=message):
        hf.tune(social, **({"model": hf.HPF(iterations=1)} | arguments))
