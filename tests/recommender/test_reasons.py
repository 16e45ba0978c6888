import re

import pytest

import heedful as hf
from heedful.models.base import MEASURES, Term
from heedful.ranking.reasons import reason_for
from tests.recommender import town


@pytest.mark.parametrize("person", ["u0", "lurker", "stranger", hf.Guest({"i31": 5}, ["u40"])])
def test_contributions_sum_to_the_served_score(each, person):
    for item, score in each.recommend(person, n=100).select("item", "score").rows()[::7]:
        total = each.explain(person, item)["contribution"].sum()
        assert total == pytest.approx(score, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("model", ["blend", "htpf"])
def test_reasons_name_followed_people_and_rated_items(model):
    rec = town.fresh(model)
    followed = rec.plain.follows("u0")
    item = min(town.seen(followed[0]) - town.seen("u0"))
    reasons = rec.plain.explain("u0", item, names=True)
    assert {"would notice", "would like"} <= {reason.aspect for reason in reasons}
    users = {user for reason in reasons for user in reason.users if user in reason.reason}
    assert users & set(followed)
    stars = town.history(rec, "u0")
    named = [(item, reason.reason) for reason in reasons for item in reason.items]
    assert named
    for item, text in named:
        assert f"Place {item[1:]} ({stars[item]:g} of 5)" in text


def test_a_popular_item_is_explained_by_its_raters():
    rec = town.fresh("popular")
    raters = sum(rating["item"] == "i1" for rating in town.RATINGS)
    assert rec.explain("stranger", "i1").select("contribution", "reason").rows() == [
        (raters, f"How popular it is: {raters} people have rated it.")
    ]


@pytest.mark.parametrize("signal", MEASURES)
def test_every_signal_has_words(rec, signal):
    state = rec._state
    reason = reason_for(state, state.query("u0"), 0, Term(signal, "notice", 1.0))
    assert len(reason.reason.split()) > 3


def test_an_unknown_item_is_named(rec):
    with pytest.raises(hf.HeedfulError, match='no item "nope"'):
        rec.explain("u0", "nope")


@pytest.mark.parametrize("model", ["blend", "htpf", "spf", "trustsvd", "popular"])
def test_by_default_a_reason_tells_on_nobody(model):
    rec = town.fresh(model)
    rec.update([("u7", "secret", 2), ("u7", "treat", 5), ("eve", "i1", 5)], [("eve", "u7")])
    for item in "secret", "treat":
        reasons = rec.plain.explain("eve", item)
        score = rec.plain.rerank("eve", [item]).scores[0]
        assert sum(r.contribution for r in reasons) == pytest.approx(score, rel=1e-4, abs=1e-4)
        for reason in reasons:
            assert not reason.users
            assert reason.signal not in ("followees", "followers")
            assert not re.search(r"u7|\b1 pe|\b[25]\.0 of", reason.reason)


@pytest.mark.parametrize("model", ["blend", "htpf"])
def test_with_names_only_followed_people_are_named_and_no_dislike_is_grounds(model):
    rec = town.fresh(model)
    hated = sorted(town.seen("u0"))[:6]
    rec.update([("u0", item, 1) for item in hated])
    for item in rec.plain.recommend("u0", 20).ids:
        for reason in rec.plain.explain("u0", item, names=True):
            assert set(reason.users) <= set(rec.plain.follows("u0"))
            assert reason.signal.startswith("dislike") or not set(reason.items) & set(hated)
