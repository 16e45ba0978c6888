import numpy as np
import pytest

import heedful as hf
from tests.profiles.lists import hotels, log_rows, near_140, teach

ITEMS = hotels(150)
IDS = [item["item"] for item in ITEMS]
MODEL = hf.ALS(factors=16)


def clicks(rows):
    return [{"user": row["user"], "item": row["item"]} for row in rows if row["chosen"]]


def test_a_model_that_was_fitted_on_the_clicks_is_not_trusted_for_remembering_them():
    random = np.random.default_rng(0)
    rows = log_rows({f"u{n}": lambda item: random.random() for n in range(80)}, ITEMS, 6)
    rec = hf.fit(hf.read(clicks(rows), items=ITEMS, choices=rows), MODEL)
    own = next(row["item"] for row in rows if row["chosen"])
    others = [item for item in IDS if {"user": "u0", "item": item} not in clicks(rows[:48])]
    assert rec.probabilities("u0", [own, *others[:7]])[0] < 0.25


def test_a_batch_score_that_predicts_choices_is_trusted():
    random = np.random.default_rng(0)
    kinds = {item: number % 5 for number, item in enumerate(IDS)}
    ratings = [
        (f"u{n}", item) for n in range(60) for item in random.permutation(IDS[n % 5 :: 5])[:8]
    ]
    tastes = {f"u{n}": lambda item, n=n: kinds[item["item"]] == n % 5 for n in range(60)}
    rec = hf.fit(hf.read(ratings, items=ITEMS, choices=log_rows(tastes, ITEMS, 6, 15)), hf.ALS(5))
    assert rec.probabilities("u2", IDS[100:105])[2] > 0.5


def test_a_population_prior_orders_a_newcomers_list_and_survives_a_refit():
    rows = log_rows({f"u{n}": near_140 for n in range(40)}, ITEMS, 5)
    ratings = [(f"u{n % 40}", item) for n, item in enumerate(IDS * 3)]
    fitted = hf.fit(hf.read(ratings, items=ITEMS, choices=rows), MODEL)
    for rec in (fitted, fitted.refitted()):
        best = rec.recommend("newcomer", 5)
        assert all(abs(ITEMS[IDS.index(item)]["price"] - 140) < 80 for item in best["item"])
        total = rec.explain("newcomer", best["item"][0])["contribution"].sum()
        assert total == pytest.approx(best["score"][0], rel=1e-5)


@pytest.mark.parametrize("learner", [hf.Bayes(), hf.Forces()], ids=["bayes", "forces"])
def test_a_new_profile_goes_on_learning_after_its_knots_have_moved(learner):
    ratings = [(f"u{n % 40}", item) for n, item in enumerate(IDS * 3)]
    rec = hf.fit(hf.read(ratings, items=ITEMS), "popular", learner=learner)
    teach(rec, "ann", near_140, ITEMS, 4)
    rec.update(items=[item | {"item": f"n{n}"} for n, item in enumerate(hotels(40, 1))])
    moved = rec.refitted()
    for each in (rec, moved):
        teach(each, "ann", near_140, ITEMS, 10, seed=1)
    one, other = (each.rerank("ann", IDS).sort("item")["score"] for each in (rec, moved))
    assert np.corrcoef(one, other)[0, 1] > 0.97
