import numpy as np
import polars as pl
import pytest

import heedful as hf
from tests.recommender import town
from tests.recommender.town import ITEMS, PRICES, content, listed


def cheapest_choices(count=25):
    random = np.random.default_rng(1)
    lists = [random.choice(ITEMS, 8, replace=False).tolist() for _ in range(count)]
    return [(shown, min(shown, key=PRICES.get)) for shown in lists]


def teach(rec, user):
    for shown, chosen in cheapest_choices():
        rec.observe(user, shown, chosen)


def mean_price(frame):
    return np.mean([PRICES[item] for item in frame["item"]])


@pytest.mark.parametrize("user", ["u0", "stranger"])
def test_choices_change_that_persons_list_and_explain_still_sums(each, user):
    before, others = each.recommend(user, 5), each.recommend(["u1", "nobody"])
    teach(each, user)
    after = each.recommend(user, 5)
    assert mean_price(after) < min(mean_price(before), 120)
    assert each.recommend(["u1", "nobody"]).equals(others)
    assert each.recommend([user], 5).equals(after)
    assert each.recommend(n=5).filter(user=user).equals(after)
    for item, score in after.select("item", "score").rows():
        reasons = each.explain(user, item)
        assert reasons["contribution"].sum() == pytest.approx(score, rel=1e-4, abs=1e-4)
        assert "price" in reasons.filter(aspect="would choose")["signal"]


def test_a_profiled_list_filters_and_pages_like_any_other(rec):
    teach(rec, "u0")
    whole = rec.recommend("u0", n=100)
    assert set(whole["item"]) == set(ITEMS) - town.seen("u0")
    kept = whole.filter(pl.col("item").is_in([i for i in ITEMS[1:] if PRICES[i] > 100]))[3:8]
    page = rec.recommend("u0", 5, where="price>100", exclude="i0", offset=3)
    assert listed(page) == listed(kept)
    assert page["score"].to_list() == pytest.approx(kept["score"].to_list())
    assert listed(rec.rerank("u0", listed(page)[::-1])) == listed(page)


def test_records_carry_todays_price(rec):
    teach(rec, "u0")
    for cheap, dear in (("i40", "i41"), ("i41", "i40")):
        shown = [{"item": dear, "price": 350}, {"item": cheap, "price": 45}]
        assert listed(rec.rerank("u0", shown)) == [cheap, dear]
        chances = rec.probabilities("u0", shown)
        assert chances[1] > chances[0]
        assert sum(chances) == pytest.approx(1)


def test_profiles_survive_saving_item_updates_and_refits(rec, tmp_path):
    teach(rec, "u0")
    profile = rec.profile("u0")
    rec.update(items=[{"item": "bargain", "price": 41, "coast": "north"}])
    rec.save(tmp_path / "site.heedful")
    for later in (rec, hf.load(tmp_path / "site.heedful"), rec.refitted("hpf")):
        assert later.profile("u0")["attribute"][0] == profile["attribute"][0] == "price"
        assert "bargain" in later.recommend("u0", 8)["item"]


def test_trial_choices_give_the_real_result_and_store_nothing(rec, tmp_path):
    before = content(rec, tmp_path)
    tried = rec.plain.recommend("u0", trying=cheapest_choices())
    assert content(rec, tmp_path) == before
    teach(rec, "u0")
    assert tried == rec.plain.recommend("u0")


@pytest.mark.parametrize(
    ("user", "shown", "chosen", "message"),
    [
        ("u0", ["i1", "i1"], "i1", "twice"),
        ("u0", ["i1", "i2"], "i3", "i3"),
        (" ", ["i1", "i2"], "i1", "empty"),
    ],
)
def test_a_bad_choice_is_named_and_changes_nothing(rec, tmp_path, user, shown, chosen, message):
    before = content(rec, tmp_path)
    for call in (rec.check_choice, rec.observe):
        with pytest.raises(hf.HeedfulError, match=message):
            call(user, shown, chosen)
    assert content(rec, tmp_path) == before


def test_without_attributes_rerank_is_the_models_order_until_some_arrive():
    rec = hf.fit(town.RATINGS, "hpf")
    best = listed(rec.recommend("u0"))
    assert listed(rec.rerank("u0", [{"item": item} for item in sorted(best)])) == best
    rec.observe("u0", best, best[0])
    rec.update(items=town.RECORDS)
    teach(rec, "u0")
    assert mean_price(rec.recommend("u0", 5)) < 120


@pytest.mark.parametrize("model", ["blend", "popular"])
def test_a_profiled_list_from_a_large_catalogue_equals_a_full_rerank(model):
    data, rng = hf.generate(300, 4000, 12_000, seed=2), np.random.default_rng(0)
    prices = dict(zip(data.items.texts, rng.uniform(0, 400, 4000).tolist(), strict=True))
    rec, user = hf.fit(data, model), data.users.texts[0]
    rec.update(items=[{"item": item, "price": price} for item, price in prices.items()])
    unseen = sorted(set(prices) - set(rec.plain.history(user).ids))
    for _ in range(6):
        shown = rng.choice(unseen, 10, replace=False).tolist()
        rec.observe(user, shown, min(shown, key=lambda item: abs(prices[item] - 140)))
        everything = rec.rerank(user, unseen)
        for n, limit in (10, 400), (150, 400), (10, 60):
            expected = everything.filter(everything["item"].replace_strict(prices) <= limit)[:n]
            found = rec.recommend(user, n, f"price<={limit}")
            assert found["item", "score"].equals(expected["item", "score"])


def choice_rows(user, choices):
    return [
        {"user": user, "list": f"{user}-{number}", "item": item, "chosen": item == chosen}
        for number, (shown, chosen) in enumerate(choices)
        for item in shown
    ]


def test_a_table_of_choices_teaches_what_observing_each_list_does():
    one_by_one, at_once = town.fresh("htpf"), town.fresh("htpf")
    for user in "u0", "stranger":
        teach(one_by_one, user)
    rows = choice_rows("u0", cheapest_choices()) + choice_rows("stranger", cheapest_choices())
    assert at_once.update(choices=rows).choices == 50
    assert at_once.recommend().equals(one_by_one.recommend())
    assert not at_once.recommend().equals(town.fresh("htpf").recommend())


def test_choices_may_show_an_item_of_the_same_update_and_an_unknown_one_is_noted():
    rec, rows = town.fresh("htpf"), choice_rows("u0", [(["i1", "new"], "new")])
    before = rec.recommend()
    assert rec.update(choices=rows).notes == ('shown: passed over the unknown item "new"',)
    assert rec.recommend().equals(before)
    rec.update(items=[{"item": "new", "price": 12}], choices=rows)
    assert rec.profile("u0")["choices"][0] == 1


def test_a_logs_item_events_stand_in_for_an_items_table():
    prices = {"new": 12, "i1": 990}
    events = [
        {"event": "item", "item": item, "fields": [{"name": "price", "value": price}]}
        for item, price in prices.items()
    ] + [
        {"event": "ranking", "id": "r", "user": "u0", "items": [{"id": "i1"}, {"id": "new"}]},
        {"event": "interaction", "ranking": "r", "item": "new", "type": "click"},
    ]
    logged, tabled, overruled = (town.fresh("htpf") for _ in range(3))
    done = logged.update(choices=events)
    assert (done.items, done.new_items, done.choices) == (2, 1, 1)
    items = [{"item": item, "price": price} for item, price in prices.items()]
    tabled.update(items=items, choices=choice_rows("u0", [(["i1", "new"], "new")]))
    assert logged.profile("u0").equals(tabled.profile("u0"))
    assert listed(logged.recommend("stranger", where="price=990")) == ["i1"]
    overruled.update(items=items[:1], choices=events)
    assert overruled.recommend("stranger", where="price=990").is_empty()


def test_a_model_without_attributes_takes_a_log_that_brings_them():
    rec = hf.fit([("ann", "a"), ("bob", "b")], "popular")
    events = [
        {"event": "item", "item": item, "fields": [{"name": "price", "value": price}]}
        for item, price in (("a", 10), ("b", 20))
    ] + [
        {"event": "ranking", "id": "r", "user": "cy", "items": [{"id": "a"}, {"id": "b"}]},
        {"event": "interaction", "ranking": "r", "item": "b", "type": "click"},
    ]
    assert rec.update(choices=events).choices == 1
    assert rec.profile("cy")["choices"].to_list() == [1]


def test_choices_use_an_attribute_of_the_same_update_and_note_other_columns():
    items = [{"item": item, "zone": number % 3} for number, item in enumerate(ITEMS)]
    rows = choice_rows("u0", cheapest_choices())
    rows = [row | {"Zone": 2 * row["chosen"], "promo": [1, "top"][row["chosen"]]} for row in rows]
    together, apart, without = (town.fresh("htpf") for _ in range(3))
    notes = together.update(items=items, choices=rows, attributes=["zone:category"]).notes
    assert notes == ("choices: promo left out (not an item attribute)",)
    for rec, given in (apart, rows), (without, choice_rows("u0", cheapest_choices())):
        rec.update(items=items, attributes=["zone:category"])
        rec.update(choices=given)
    assert together.recommend("u0").equals(apart.recommend("u0"))
    assert not together.recommend("u0").equals(without.recommend("u0"))


def test_an_empty_table_of_choices_changes_nothing(tmp_path):
    (tmp_path / "quiet.csv").write_text("user,list,item,chosen,time,price\n")
    for table in [], tmp_path / "quiet.csv":
        assert str(town.fresh("htpf").update(choices=table)) == "no change"


def test_an_unknown_keyword_leaves_an_update_undone():
    rec = town.fresh("htpf")
    with pytest.raises(hf.HeedfulError, match='no argument "rating"'):
        rec.update(rating=[("brand-new", "i1", 5)])
    with pytest.raises(hf.HeedfulError, match='no argument "kind"'):
        rec.update([("brand-new", "i1", 5)], [("u0", "u1")], kind="stars")
    assert not rec.knows("brand-new")
