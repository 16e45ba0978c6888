import math
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import heedful as hf
from tests.profiles.lists import choices_by, hotels, log_rows, near_140, teach

ITEMS = hotels()
IDS = [item["item"] for item in ITEMS]
BY_ID = dict(zip(IDS, ITEMS, strict=True))


@pytest.fixture(params=[hf.Bayes(), hf.Forces()], ids=["bayes", "forces"])
def taught(request):
    profiles = hf.Profiles(ITEMS, request.param)
    teach(profiles, "ann", near_140, ITEMS)
    return profiles


@pytest.fixture
def bayes():
    profiles = hf.Profiles(ITEMS)
    teach(profiles, "ann", near_140, ITEMS, 40)
    return profiles


def scores(profiles, user="ann", ids=IDS):
    ranked = dict(profiles.rerank(user, ids).select("item", "score").iter_rows())
    return np.array([ranked[item] for item in ids])


def trait(profiles, attribute, user="ann"):
    return profiles.profile(user).filter(pl.col("attribute") == attribute).row(0, named=True)


def test_a_profile_reads_in_the_users_own_units(bayes):
    price = trait(bayes, "price")
    assert price["low"] <= price["ideal"] <= price["high"]
    assert price["ideal"] == pytest.approx(140, abs=25)
    assert price["weight"] > 0.6
    assert price["summary"].startswith(f"price: near {price['ideal']:.0f}, weight 0.")
    assert (price["choices"], bayes.profile("ann")["weight"].sum()) == (40, pytest.approx(1))


def test_more_choices_make_it_surer(bayes):
    teach(bayes, "bob", near_140, ITEMS, 1)
    few, many = trait(bayes, "price", "bob"), trait(bayes, "price")
    assert few["confidence"] < 0.8 < many["confidence"]
    assert few["high"] - few["low"] > 3 * (many["high"] - many["low"])


def test_categories_booleans_and_tags_are_learned():
    genres = ["jazz|folk", "rock", "folk|rock", "jazz|pop", "pop"]
    items = [item | {"music": genres[number % 5]} for number, item in enumerate(ITEMS)]
    profiles = hf.Profiles(items)

    def utility(item):
        return (item["area"] == "Hills") + item["pool"] + ("jazz" in item["music"])

    teach(profiles, "ann", utility, items, 60)
    favourites = [trait(profiles, name)["favourite"] for name in ("area", "pool", "music")]
    assert favourites == ["Hills", "true", "jazz"]
    best = profiles.recommend("ann", 5)["item"]
    assert [utility(items[IDS.index(item)]) for item in best] == [3] * 5


def test_the_best_of_the_catalogue_equals_a_full_sort_and_pages_do_not_overlap(taught):
    cheap = [item for item in IDS if BY_ID[item]["price"] <= 300 and item != "h1"]
    expected = taught.rerank("ann", cheap)
    request = {"where": "price<=300", "exclude": ["h1"]}
    pages = pl.concat([taught.recommend("ann", 7, offset=at, **request) for at in (0, 7, 14)])
    assert pages.equals(expected.head(21))
    assert len(taught.recommend("ann", 10**9, **request)) == len(cheap)
    assert taught.recommend("ann", 0).is_empty()
    assert abs(BY_ID[pages["item"][0]]["price"] - 140) < 60


def test_contributions_sum_to_the_score(taught):
    for item in [*IDS[:3], [*choices_by(near_140, ITEMS, 30)][-1][1]]:
        total = taught.explain("ann", item)["contribution"].sum()
        assert total == pytest.approx(scores(taught, ids=[item])[0])


def test_probabilities_follow_the_order_given(taught):
    ranked = taught.rerank("ann", IDS)["item"].to_list()
    chances = taught.probabilities("ann", [ranked[-1], ranked[0], ranked[150]])
    assert (chances.argmax(), chances.sum()) == (1, pytest.approx(1))
    assert taught.probabilities("ann", ["h1"]).tolist() == [1]
    assert len(taught.probabilities("ann", [])) == 0


def test_a_stranger_keeps_the_order_given_and_gets_no_state(taught):
    taught.observe("bob", IDS[:5], None)
    taught.observe("bob", IDS[:5], [])
    assert taught.rerank("bob", IDS[9::-1])["item"].to_list() == IDS[9::-1]
    assert taught.profile("bob")["ideal"].null_count() == 4
    assert taught.summary()["profiles"] == 1


def test_several_clicks_lift_each_clicked_item():
    profiles, shown = hf.Profiles(ITEMS), IDS[:12]
    clicked = sorted(shown, key=lambda item: BY_ID[item]["price"])[:3]
    profiles.observe("ann", shown, clicked)
    assert set(profiles.rerank("ann", shown)["item"][:3]) == set(clicked)
    assert trait(profiles, "price")["choices"] == 1


@pytest.mark.parametrize("form", [list, pl.DataFrame, pd.DataFrame])
def test_a_showing_carries_todays_price_for_that_showing_only(bayes, form):
    before = scores(bayes)
    dear = max(ITEMS, key=lambda item: item["price"])
    today = [{"item": "h0", "Price": None}, {"item": dear["item"], "Price": 140.0}]
    same = hf.Profiles([*ITEMS, dear | {"item": "twin", "price": 140.0}])
    teach(same, "ann", near_140, ITEMS, 40)
    found = dict(bayes.rerank("ann", form(today)).select("item", "score").iter_rows())
    assert found["h0"] == before[0]
    assert found[dear["item"]] == pytest.approx(scores(same, ids=["twin"])[0], abs=0.3)
    assert scores(bayes).tolist() == before.tolist()


def test_a_list_that_it_made_can_be_shown_although_an_attribute_is_called_score():
    items = [{"item": n, "score": float(n), "size": n * 7 % 10} for n in range(10)]
    profiles = hf.Profiles(pl.DataFrame(items))
    listed = profiles.recommend(1, 5)
    profiles.observe(1, listed, listed["item"][2])
    profiles.observe(2, [float(item) for item in listed["item"]], str(listed["item"][2]))
    assert (
        scores(profiles, 1, [*range(10)]).tolist() == scores(profiles, "2", [*range(10)]).tolist()
    )


@pytest.mark.parametrize(
    ("shown", "chosen", "message"),
    [
        (["h1", "h2"], "h3", '"h3" was chosen, but is not among'),
        (["h1", "h2"], ["h1", "nope"], '"nope" was chosen'),
        ([], "h1", '"h1" was chosen'),
        (["h1", "h2", "h1"], "h2", '"h1" is listed twice'),
        (["h1", None], "h1", "None is not an id"),
        (None, "h1", "None is not an id"),
        ([{"price": 3}], "h1", 'needs an "item"'),
        (["h1", {"item": "h2", "price": math.inf}], "h1", '"h2": price'),
        (["h1", {"item": "h2", "price": math.nan}], "h1", '"h2": price is NaN'),
        (["h1", {"item": "h2", "price": "cheap"}], "h1", '"h2": price "cheap"'),
        (["h1", {"item": "h2", "pool": "perhaps"}], "h1", "true or false"),
        (IDS * 4, "h1", "limit of 1,000"),
    ],
)
def test_a_bad_choice_is_refused_and_changes_nothing(bayes, shown, chosen, message):
    before = scores(bayes)
    for user in ("ann", "bob"):
        with pytest.raises(hf.HeedfulError, match=message):
            bayes.observe(user, shown, chosen)
    assert scores(bayes).tolist() == before.tolist()
    assert bayes.summary()["profiles"] == 1


def test_a_constant_or_half_empty_attribute_does_no_harm():
    random = np.random.default_rng(0)
    extra = [{"floors": 3, "age": random.random() if n % 2 else None} for n in range(len(ITEMS))]
    profiles = hf.Profiles([item | more for item, more in zip(ITEMS, extra, strict=True)])
    teach(profiles, "ann", near_140, ITEMS, 40)
    assert np.corrcoef(scores(profiles), [*map(near_140, ITEMS)])[0, 1] > 0.95
    assert profiles.summary()["unused_attributes"] == ["floors"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e-310, 1e300])
def test_extreme_values_and_uninformative_logs_leave_finite_scores(scale):
    profiles = hf.Profiles([item | {"odd": n * scale} for n, item in enumerate(ITEMS)])
    profiles.observe("ann", [{"item": "h1", "price": 1e308}, {"item": "h2", "price": -1e308}], "h1")
    profiles.fit([{"user": n, "list": 1, "item": IDS[n], "chosen": True} for n in range(12)])
    assert np.isfinite(scores(profiles)).all()
    assert profiles.profile("ann")["weight"].sum() == pytest.approx(1)


def test_with_no_attribute_it_says_so_until_an_update_brings_one():
    profiles = hf.Profiles([{"item": item, "price": 5} for item in IDS])
    profiles.observe("ann", IDS[:3], "h1")
    with pytest.raises(hf.HeedfulError, match="an attribute that varies"):
        profiles.profile("ann")
    profiles.update(ITEMS)
    teach(profiles, "ann", near_140, ITEMS)
    assert trait(profiles, "price")["ideal"] == pytest.approx(140, abs=30)


def test_a_saved_file_goes_on_learning_exactly_as_the_original(taught, tmp_path):
    taught.save(tmp_path / "hotels.heedful")
    copies = [hf.load(tmp_path / "hotels.heedful"), pickle.loads(pickle.dumps(taught))]
    for profiles in (taught, *copies):
        teach(profiles, "ann", near_140, ITEMS, 3, seed=5)
    for profiles in copies:
        assert profiles.recommend("ann").equals(taught.recommend("ann"))
        assert profiles.profile("ann").equals(taught.profile("ann"))


def test_a_forgotten_person_leaves_the_file(taught, tmp_path):
    teach(taught, "someone-else", near_140, ITEMS, 2)
    assert (taught.forget("someone-else"), taught.forget("someone-else")) == (True, False)
    taught.save(tmp_path / "hotels.heedful")
    assert b"someone-else" not in (tmp_path / "hotels.heedful").read_bytes()


def test_an_update_scores_new_and_changed_items_and_no_others(taught):
    before, best = scores(taught), taught.recommend("ann", 1).row(0, named=True)
    taught.update([BY_ID[best["item"]] | {"item": "new"}, {"item": "h0", "price": 590}])
    assert scores(taught)[1:].tolist() == before[1:].tolist()
    assert scores(taught)[0] != before[0]
    repeat = taught.explain("ann", best["item"]).filter(pl.col("signal") == "chosen before")
    expected = best["score"] - repeat["contribution"].sum()
    assert scores(taught, ids=["new"])[0] == pytest.approx(expected)


def test_profiles_survive_a_catalogue_that_doubles_and_gains_an_attribute(taught):
    before = scores(taught)
    more = [item | {"item": f"n{n}", "stars": n % 5} for n, item in enumerate(hotels(400, 1))]
    taught.update([item | {"price": item["price"] * 1.5} for item in more])
    assert np.corrcoef(before, scores(taught))[0, 1] > 0.9
    assert trait(taught, "stars")["choices"] == 30
    teach(taught, "ann", near_140, ITEMS, 30, seed=1)
    assert trait(taught, "price")["ideal"] == pytest.approx(140, abs=60)


def test_a_fit_gives_each_person_what_observing_would():
    rows = log_rows({"ann": near_140, "bob": lambda item: item["price"]}, ITEMS, 6)
    fitted, observed = hf.Profiles(ITEMS).fit(rows), hf.Profiles(ITEMS)
    for shown, chosen in choices_by(near_140, ITEMS, 6, shown=8):
        observed.observe("ann", shown, chosen)
    assert scores(fitted).tolist() == scores(observed).tolist()
    assert fitted.summary()["prior"] == "cold"


def test_a_shared_taste_reaches_newcomers_and_outlives_a_new_layout(tmp_path):
    rows = log_rows({f"u{n}": near_140 for n in range(40)}, ITEMS, 5)
    profiles = hf.Profiles(ITEMS)
    teach(profiles, "ann", lambda item: item["price"], ITEMS)
    other = hf.Profiles(ITEMS).fit(rows, threads=1)
    assert profiles.fit(rows, threads=4).summary()["prior"] == "population"
    assert scores(profiles, "new").tolist() == scores(other, "new").tolist()
    profiles.update([{"item": item, "stars": n % 5} for n, item in enumerate(IDS)])
    profiles.save(tmp_path / "p.heedful")
    loaded = hf.load(tmp_path / "p.heedful")
    assert np.corrcoef(scores(loaded, "new"), [*map(near_140, ITEMS)])[0, 1] > 0.95
    assert trait(loaded, "price")["ideal"] > 550


def test_a_population_prior_is_left_out_when_people_share_nothing():
    random = np.random.default_rng(0)
    items = [{"item": n} | {f"a{k}": random.random() for k in range(5)} for n in range(300)]

    def person(ideal):
        return lambda item: -sum(abs(item[f"a{k}"] - ideal[k]) for k in range(5))

    rows = log_rows({f"u{n}": person(random.random(5)) for n in range(12)}, items, 30)
    summary = hf.Profiles(items).fit(rows).summary()
    assert (summary["prior"], summary["held_out_gain"] < 0) == ("cold", True)


def test_attributes_that_only_the_log_has_are_learned():
    random, rows = np.random.default_rng(0), []
    for number in range(60):
        prices = random.uniform(5, 15, 3)
        for item, price in zip("abc", prices, strict=True):
            chosen = price == prices.min()
            rows.append(
                {"user": "ann", "list": number, "item": item, "chosen": chosen, "price": price}
            )
    profiles = hf.Profiles([{"item": item} for item in "abc"]).fit(rows)
    today = [
        {"item": "a", "price": 14},
        {"item": "b", "price": "$6.00"},
        {"item": "c", "price": 11},
    ]
    assert profiles.probabilities("ann", today)[1] > 0.8


def test_a_log_with_an_unknown_item_is_refused_and_changes_nothing(bayes):
    before = scores(bayes)
    with pytest.raises(hf.HeedfulError, match="nope"):
        bayes.fit([{"user": "ann", "list": 1, "item": "nope", "chosen": 1}])
    assert scores(bayes).tolist() == before.tolist()


def test_no_choice_is_lost_between_threads():
    profiles = hf.Profiles(ITEMS)

    def work(seed):
        teach(profiles, "ann", near_140, ITEMS, 50, seed)
        return profiles.recommend("ann")["score"].is_finite().all()

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(6)))
    assert trait(profiles, "price")["choices"] == 300


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_serves_in_a_forked_child(bayes):
    pl.DataFrame({"a": [2, 1]}).sort("a")

    def child():
        bayes.observe("bob", [ITEMS[0], ITEMS[1]], "h1")
        assert bayes.rerank("bob", IDS[:2])["item"][0] == "h1"
        assert (len(bayes.recommend("bob", 3)), len(bayes.profile("bob"))) == (3, 4)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


def test_a_list_can_be_a_dict_of_columns():
    profiles = hf.Profiles({"item": ["a", "b", "c"], "price": [10, 50, 90]})
    profiles.observe("ann", {"item": ["a", "b"], "price": [95, 12]}, "b")
    profiles.observe("bob", [{"item": "a", "price": 95}, {"item": "b", "price": 12}], "b")
    assert profiles.profile("ann").equals(profiles.profile("bob"))
    with pytest.raises(hf.HeedfulError, match="one length"):
        profiles.rerank("ann", {"item": ["a", "b"], "price": [95]})


@pytest.mark.parametrize("slip", ["prcie", "Priec", "priice"])
def test_a_mistyped_attribute_is_refused_and_other_fields_are_passed_over(bayes, slip):
    plainly = bayes.probabilities("ann", IDS[:2])
    with pytest.raises(hf.HeedfulError, match=f'no attribute "{slip}"; write "price"'):
        bayes.observe("ann", [{"item": IDS[0], slip: 20}, IDS[1]], IDS[0])
    others = {"item": IDS[0], "url": "/h", "old_price": 20, "prices": [20], "prize": 1, "rice": 2}
    with pytest.warns(hf.HeedfulNote, match="old_price"):
        assert (bayes.probabilities("ann", [others, IDS[1]]) == plainly).all()


def test_the_ideal_follows_a_newcomers_pick_and_tops_the_order_served():
    rec, random = hf.fit(hf.example(), "popular"), np.random.default_rng(0)
    prices = {r["item"]: r["attributes"]["price"] for r in rec.plain.records(rec.plain.sample(600))}
    before = rec.plain.profile("guest")[0]["ideal"]
    for sign in (1, -1) * 20:
        shown = random.choice(sorted(prices), 8, replace=False).tolist()
        trying = [(shown, max(shown, key=lambda item: sign * prices[item]))]
        ideal = rec.plain.profile("guest", trying)[0]["ideal"]
        assert sign * (ideal - before) > 0
        at_ideal, *others = (
            rec.plain.rerank("guest", [{"item": "h1", "price": price}], trying).scores[0]
            for price in (ideal, 30, 60, 100, 150, 220, 500)
        )
        assert at_ideal > max(others) - 0.1 * np.ptp(others)


def test_reasons_do_not_credit_the_population_to_a_person():
    profiles = hf.Profiles(ITEMS).fit(log_rows({f"u{n}": near_140 for n in range(40)}, ITEMS, 5))
    profiles.observe("ann", [{"item": item, "price": 200} for item in IDS[:3]], "h1")
    for user in ("ann", "stranger"):
        reason = profiles.explain(user, "h5").filter(signal="price")["reason"][0]
        assert ("other people's choices" in reason, "your choices" in reason) == (True, False)
    teach(profiles, "bob", lambda item: item["price"], ITEMS)
    reason = profiles.explain("bob", "h5").filter(signal="price")["reason"][0]
    assert "by your choices, the ideal is as high as possible" in reason


def test_a_reason_reads_as_its_sign_does(bayes):
    for item in IDS[:20]:
        for row in bayes.explain("ann", item).filter(aspect="would choose").iter_rows(named=True):
            assert ("counts for it" in row["reason"]) == (row["contribution"] > 0) or (
                row["signal"] == "chosen before"
            )
            assert "true" not in row["reason"]


def test_a_few_extreme_prices_do_not_hide_the_differences_among_dear_items():
    items = [{"item": f"h{n}", "price": 50 * 1.003**n if n < 998 else 1e5} for n in range(1000)]
    profiles = hf.Profiles(items)
    teach(profiles, "ann", lambda item: -item["price"], items)
    dear, dearer, cheap = scores(profiles, ids=["h920", "h975", "h0"])
    assert dear - dearer > 0.03 * (cheap - dear)


def test_a_range_and_an_end_are_told_as_such():
    profiles = hf.Profiles(ITEMS)

    def content(item):
        return -max(100 - item["price"], item["price"] - 220, 0) / 540 - item["distance"] / 100

    teach(profiles, "ann", content, ITEMS, 40)
    price = trait(profiles, "price")
    assert [price["fine_from"], price["fine_to"]] == pytest.approx([100, 220], abs=25)
    assert price["fine_from"] <= price["ideal"] <= price["fine_to"]
    assert f"from {price['fine_from']:.3g} to {price['fine_to']:.3g} is fine" in price["summary"]
    teach(profiles, "bob", lambda item: -item["price"], ITEMS)
    assert trait(profiles, "price", "bob")["summary"].startswith("price: as low as possible,")


@pytest.mark.parametrize("agreed", [True, False])
def test_a_wide_table_keeps_what_predicts_choices_and_never_a_code(agreed):
    random = np.random.default_rng(0)
    items = [
        {"item": f"h{n}", "host_id": int(random.integers(10**6, 10**6 + 90))}
        | {f"n{k}": int(random.integers(3)) for k in range(40)}
        | {"vibe": random.random() if n % 4 else None}
        for n in range(200)
    ]
    signs = {f"u{n}": 1 if agreed or n % 2 else -1 for n in range(6)}
    tastes = {u: lambda item, s=s: s * (item["vibe"] or 0.5) for u, s in signs.items()}
    used = hf.Profiles(items).fit(log_rows(tastes, items, 10)).summary()["attributes"]
    assert (len(used), "vibe" in used, "host_id" in used) == (32, True, False)
