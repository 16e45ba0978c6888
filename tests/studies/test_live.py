"""Evaluation judges the lists that are served: from a frozen fit, in a replay, and with repeats."""

import numpy as np
import pytest

import heedful as hf
from heedful.data.splits import RandomFolds
from heedful.models.registry import MODELS
from tests.recommender import town


@pytest.mark.parametrize("items", [None, town.RECORDS], ids=["no items", "items"])
@pytest.mark.parametrize("model", MODELS)
def test_evaluate_gives_the_figure_of_the_lists_that_recommend_gives(model, items):
    data = hf.read(town.RATINGS, town.FOLLOWS, items)
    split = RandomFolds(data, 1, 0.3).split()
    rec, liked, shares = hf.fit(split.train, model), split.relevant(), []
    for row in np.flatnonzero(liked.degrees):
        wanted = {data.items.texts[item] for item in liked.row(row)[0]}
        served = rec.plain.recommend(data.users.texts[row], 20).ids
        shares.append(len(wanted & set(served)) / len(wanted))
    result = hf.evaluate(data, model, test_share=0.3, ndcg_users=0)
    assert result.per_user["Pre@20"].to_list() == pytest.approx(shares, abs=1e-12)


@pytest.mark.parametrize("model", ["blend", "als"])
def test_a_live_replay_asks_and_then_updates(model):
    log = sorted(town.RATINGS, key=lambda rating: rating["time"])
    rec, hits = hf.fit(log[:-72], model), []
    for event in log[-72:]:
        if event["rating"] > 3:
            hits.append(event["item"] in rec.plain.recommend(event["user"]).ids)
        rec.update([event])
    result = hf.evaluate(log, model, split="live")
    own = result.per_user.filter(model=result.models[0])
    assert own["hit rate@10"].to_list() == hits
    assert result.models[1] == "Recently popular"


def test_the_conclusion_says_plainly_when_a_model_loses_to_what_is_recently_popular():
    random = np.random.default_rng(0)
    log = [
        {
            "user": f"u{random.integers(40)}",
            "item": f"news{n // 8}",
            "time": 1_700_000_000 + 600 * n,
        }
        for n in range(1500)
    ]
    result = hf.evaluate(log, "hpf", split="live", k=3, repeats=False)
    assert any(
        "HPF loses to a plain count of what is recently popular" in s for s in result.conclusion
    )


def test_repeats_are_judged_on_an_order_log():
    def orders(weeks):
        return [
            {"user": f"u{n}", "item": f"p{n % 20 + part}", "time": 1_700_000_000 + 604_800 * week}
            for week in weeks
            for n in range(40)
            for part in range(2 + week % 2)
        ]

    again = [(f"u{n}", f"p{n % 20 + part}", part + 1) for n in range(40) for part in range(3)]
    result = hf.evaluate(orders(range(10)), "popular", split="time", lists={"again": again}, k=3)
    assert result.estimate("again").mean == 1
    assert "100% of the held-out likes are repeats" in result.conclusion[-1]
    assert not any("has a list for" in sentence for sentence in result.conclusion)
    tested = hf.evaluate(
        orders([0]), "popular", test=orders([1]), lists={"again": again}, k=3, repeats=False
    )
    assert tested.estimate("again").mean == 1
    assert "--repeats judges them" in tested.conclusion[-1]
