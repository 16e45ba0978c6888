"""Light visitors, click rates, and searches near a place."""

import tracemalloc
import warnings
from itertools import product

import numpy as np
import pytest

import heedful as hf
from tests.profiles.lists import choices_by, hotels, log_rows, near_140, teach

ITEMS = hotels()
IDS = [item["item"] for item in ITEMS]


def scores(ranker, user, ids=IDS, **options):
    ranked = ranker.rerank(user, ids, **options)
    return dict(zip(ranked["item"], ranked["score"], strict=True))


def test_a_visitor_with_three_choices_takes_under_a_kilobyte(tmp_path):
    profiles, choices = hf.Profiles(ITEMS), [*choices_by(near_140, ITEMS, 3)]
    for visitor in range(12):  # Every kernel is compiled first, those of the click rates too.
        teach(profiles, visitor, near_140, ITEMS, 3)
    profiles.save(tmp_path / "before")
    tracemalloc.start()
    for visitor in range(300):
        for shown, chosen in choices:
            profiles.observe(f"visitor-{visitor}", shown, chosen)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    profiles.save(tmp_path / "after")
    grown = (tmp_path / "after").stat().st_size - (tmp_path / "before").stat().st_size
    assert max(held, grown) < 300 * 1000


def test_a_state_is_the_same_whenever_it_is_built(tmp_path, monkeypatch):
    eager = hf.Profiles(ITEMS)
    monkeypatch.setenv("HEEDFUL_PROFILE_CACHE_MB", "0")
    lazy = hf.Profiles(ITEMS)
    for number, (shown, chosen) in enumerate(choices_by(near_140, ITEMS, 104)):
        today = [{"item": shown[0], "price": 99.99, "area": "Hills"}, *shown[1:]]
        for profiles in (eager, lazy):
            profiles.observe("ann", today if number % 3 else shown, chosen)
            if profiles is eager:
                profiles.recommend("ann")
            profiles.update([{"item": chosen, "price": 500 + number % 7}])
        if number in (0, 5, 103):
            lazy.save(tmp_path / "lazy")
            expected = scores(eager, "ann")
            assert scores(lazy, "ann") == scores(hf.load(tmp_path / "lazy"), "ann") == expected


def test_the_states_that_are_held_fit_the_setting(monkeypatch):
    monkeypatch.setenv("HEEDFUL_PROFILE_CACHE_MB", "1")
    profiles = hf.Profiles(ITEMS)
    for visitor in "abcdefghijkl":
        teach(profiles, visitor, near_140, ITEMS, 1)
        profiles.rerank(visitor, IDS[:2])
    tracemalloc.start()
    for visitor in range(400):
        profiles.observe(visitor, IDS[:3], "h1")
        profiles.rerank(visitor, IDS[:2])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.5e6 < held < 1.5e6
    monkeypatch.setenv("HEEDFUL_PROFILE_CACHE_MB", "lots")
    with pytest.raises(hf.HeedfulError, match="HEEDFUL_PROFILE_CACHE_MB"):
        hf.Profiles(ITEMS)


def test_a_refit_keeps_the_prices_that_were_seen_although_items_have_gone():
    rec = hf.fit([(f"u{n % 9}", item) for n, item in enumerate(IDS)], "popular", items=ITEMS)
    teach(rec, "ann", near_140, ITEMS, 20)
    picked = sorted({chosen for _, chosen in choices_by(near_140, ITEMS, 20)})
    rec.update(items=[{"item": item, "price": 550} for item in picked[::2]], remove=picked[1::2])
    assert rec.refitted().profile("ann")["ideal"][0] == pytest.approx(140, abs=30)


def test_choices_keep_their_values_when_rows_and_columns_move():
    rec = hf.fit(
        None,
        items=[item | {"latitude": 40 + n / 999, "longitude": 2} for n, item in enumerate(ITEMS)],
    )
    for number, (shown, chosen) in enumerate(choices_by(near_140, ITEMS, 12)):
        first = {"item": shown[0], "price": 99.99, "area": "Hills"} if number % 2 else shown[0]
        rec.observe(
            f"u{number % 4}", [first, *shown[1:], {"item": "new", "price": 7}], chosen, near=(40, 2)
        )
        rec.update(items=[{"item": chosen, "price": 500 + number}])

    def seen(rec):
        store, found = rec._state.profiles, []
        names = [axis.name for axis in store.table.space]
        columns = [names.index(name) for name in ("price", "distance", "pool")]
        for packed in store.people.held.values():
            found += [c.values[:, columns] for c in store.people._unpacked(packed)]
        return np.concatenate(found)

    before = seen(rec)
    rec.update(items=[{"item": item, "age": n % 7} for n, item in enumerate(IDS)])
    np.testing.assert_array_equal(seen(rec), before)
    rec.update(remove=IDS[:3])
    np.testing.assert_array_equal(seen(rec.refitted()), before)


@pytest.mark.parametrize("learner", ["bayes", "forces"])
def test_hundreds_of_clicks_in_one_list_still_teach(learner):
    items = hotels(1000)
    profiles, shown = hf.Profiles(items, learner), [item["item"] for item in items]
    for _ in range(3):
        profiles.observe("ann", shown, [item["item"] for item in items if item["price"] < 380])
    best = profiles.recommend("ann", 20)["item"]
    assert all(items[shown.index(item)]["price"] < 380 for item in best)


def crowd(count, seed=0):
    """Lists of six, whose places are chosen less and less often. `gem` always comes last and
    `dud` first, and both are chosen equally often."""
    random = np.random.default_rng(seed)
    for number in range(count):
        shown = random.choice(IDS[:20], 6, replace=False).tolist()
        chances = 0.6 * 0.7 ** np.arange(6)
        if number % 4 == 0:
            shown[0], shown[5], chances[0], chances[5] = "dud", "gem", 0.3, 0.3
        yield f"u{number}", shown, [*np.array(shown)[random.random(6) < chances].tolist()]


def bare_site(**tables):
    ratings = [(f"r{n}", item) for n in range(3) for item in [*IDS[:20], "gem", "dud"][n // 2 :]]
    return hf.fit(ratings, "popular", **tables)


@pytest.mark.parametrize("fitted", [False, True])
def test_click_rates_allow_for_position_and_need_no_attributes(fitted, tmp_path):
    rows = [
        {"user": user, "list": 1, "item": item, "chosen": item in chosen}
        for user, shown, chosen in crowd(600)
        for item in shown
    ]
    rec = bare_site(choices=rows) if fitted else bare_site()
    if not fitted:
        rec.update(choices=rows)
    rec.save(tmp_path / "site")
    for each in (rec, hf.load(tmp_path / "site"), rec.refitted()):
        order = each.recommend("stranger", 22)
        assert order["item"][0] == "gem"
        assert "dud" in order["item"][-2:]
        assert each.recommend(["stranger", "r2"], 22)["item"][:22].equals(order["item"])
        reasons = each.explain("stranger", "gem")
        assert reasons["contribution"].sum() == pytest.approx(order["score"][0], rel=1e-5)
        assert "more" in reasons.filter(signal="click rate")["reason"][0]
    assert scores(hf.load(tmp_path / "site"), "x", IDS[:20]) == scores(rec, "x", IDS[:20])


def test_every_showing_counts_once_and_a_few_people_move_nobody_else():
    once, again = bare_site(), bare_site()
    before = scores(once, "stranger", IDS[:20])
    for number, (user, shown, chosen) in enumerate(crowd(60)):
        once.observe(user, shown, chosen)
        for part in ([], chosen[:1], chosen, chosen, []):
            again.observe(user, shown, part, list="mail")
        if number == 5:
            assert scores(once, "stranger", IDS[:20]) == before
    counts = [rec._state.profiles.clicks.counts for rec in (once, again)]
    assert (counts[0] == counts[1]).all()
    before = scores(once, "stranger", IDS[:20])
    once.observe("someone", ["h3"], None)
    assert scores(once, "stranger", IDS[:20])["h3"] < before["h3"]


@pytest.mark.parametrize("picks", [1, 5, 599])
def test_a_choice_that_is_sent_again_teaches_once(picks):
    items = hotels(1000)
    ids, profiles = [item["item"] for item in items], hf.Profiles(items)
    shown = ids if picks > 5 else [*ids[:4], {"item": "new", "price": 90}]
    chosen = ids[:picks] if picks != 5 else [*ids[:4], "new"]
    for _ in range(3):
        profiles.observe("ann", shown, chosen, list="first")
        if picks == 1:
            profiles.observe("ann", ids[:3], None)
    assert profiles.profile("ann")["choices"][0] == 1
    assert profiles.summary()["clicks"] == picks - (picks == 5)


def test_an_unknown_item_is_placed_by_its_attributes_or_else_noted():
    profiles = hf.Profiles(ITEMS)
    dear = [item["item"] for item in ITEMS if item["price"] > 400]
    for number in range(10):
        shown = [*dear[4 * number : 4 * number + 4], {"item": f"new{number}", "price": 120}]
        profiles.observe("ann", shown, f"new{number}")
    asked = ["nope", dear[-1], {"item": "low", "price": 110}, {"item": "high", "price": 590}]
    with pytest.warns(hf.HeedfulNote, match='unknown item "?nope"?$'):
        ranked = profiles.rerank("ann", asked)
    assert (ranked["item"][0], ranked["item"][-1], ranked["score"].null_count()) == (
        "low",
        "nope",
        1,
    )
    assert profiles.probabilities("ann", asked[1:]).argmax() == 1
    with pytest.warns(hf.HeedfulNote, match="nope"):
        profiles.observe("ann", ["h1", "nope", "h2"], "h1")


def towns(count=1200):
    random = np.random.default_rng(0)
    return [
        {"item": f"s{n}", "latitude": 40 + n % 2 + north, "longitude": east, "price": price}
        for n, (north, east, price) in enumerate(random.random((count, 3)) * [0.1, 0.1, 300])
    ]


@pytest.mark.parametrize("way", ["observe", "trying", "fit"])
def test_a_liking_for_close_carries_over_to_a_search_elsewhere(way):
    items, here, there = towns(), (40.05, 0.05), (41.03, 0.04)
    rec, random, searches = hf.fit(None, items=items), np.random.default_rng(0), []

    def km(ids, near):
        return [record["attributes"]["distance"] for record in rec.plain.records(ids, near)]

    for _ in range(8):
        shown = [f"s{2 * n}" for n in random.choice(600, 10, replace=False)]
        searches.append((shown, shown[np.argmin(km(shown, here))]))
    trying = []
    if way == "fit":
        rows = [
            {"user": "ann", "list": number, "item": item, "chosen": item == chosen, "distance": far}
            for number, (shown, chosen) in enumerate(searches)
            for item, far in zip(shown, km(shown, here), strict=True)
        ]
        rec = hf.fit(None, items=items, choices=rows)
    elif way == "trying":
        trying = [
            ([{"item": i, "distance": d} for i, d in zip(s, km(s, here), strict=True)], c)
            for s, c in searches
        ]
    for shown, chosen in searches * (way == "observe"):
        rec.observe("ann", shown, chosen, near=here)
    best = rec.plain.recommend("ann", 10, trying=trying, near=there)
    assert np.mean(km(best.ids, there)) < 1.5
    everything = rec.plain.rerank("ann", [item["item"] for item in items], trying, near=there)
    assert (best.ids, best.scores) == (everything.ids[:10], everything.scores[:10])
    reasons = rec.plain.explain("ann", best.ids[0], trying, near=there)
    assert (reasons[0].signal, "km, which counts for it; by your" in reasons[0].reason) == (
        "distance",
        True,
    )
    assert sum(reason.contribution for reason in reasons) == pytest.approx(best.scores[0])
    assert rec.plain.probabilities("ann", ["s0", best.ids[0]], trying, near=there)[1] > 0.8
    assert "distance" not in [r.signal for r in rec.plain.explain("ann", "s0", trying)]


def test_with_no_search_a_place_does_no_harm():
    placed = [item | {"latitude": 40 + n / 999, "longitude": 2} for n, item in enumerate(ITEMS)]
    found = []
    for items in (ITEMS, placed):
        items = [{k.replace("distance", "age"): v for k, v in item.items()} for item in items]
        profiles = hf.Profiles(items)
        teach(profiles, "ann", near_140, ITEMS, 15)
        found.append([scores(profiles, "ann")[item] for item in IDS])
    assert np.corrcoef(*found)[0, 1] > 0.995
    assert profiles.profile("ann")["summary"][-1] == "distance: nothing learned yet"


@pytest.mark.parametrize("column", [{"distance": 0}, {"distance": None}, {}])
def test_a_value_that_varies_only_by_showing_is_learned(column):
    profiles = hf.Profiles(
        [{"item": item["item"], "pool": item["pool"]} | column for item in ITEMS]
    )
    random = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(12):
            shown = [
                {"item": i, "distance": random.uniform(0, 9)}
                for i in random.choice(IDS, 6, False).tolist()
            ]
            profiles.observe(
                "ann", shown, min(shown, key=lambda record: record["distance"])["item"]
            )
    today = [{"item": "h1", "distance": 7}, {"item": "h2", "distance": 1}]
    assert profiles.probabilities("ann", today)[1] > 0.85


def test_a_value_that_cannot_be_used_gets_a_note():
    profiles, shown = (
        hf.Profiles([i | {"floors": 2} for i in ITEMS]),
        [{"item": "h1", "fee": 3}, "h2"],
    )
    for call in (profiles.rerank, profiles.probabilities, lambda *a: profiles.observe(*a, "h1")):
        with pytest.warns(hf.HeedfulNote, match="do not use.*fee"):
            call("ann", shown)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        profiles.rerank("ann", [ITEMS[0] | {"floors": 2}])
    with pytest.warns(hf.HeedfulNote, match="latitude"):
        profiles.observe("ann", IDS[:2], "h1", near=(1, 2))


@pytest.mark.parametrize("learner", ["bayes", "forces"])
def test_bounds_lose_no_item_of_a_full_sort(learner):
    random = np.random.default_rng(0)
    items = [
        item
        | {"tags": "|".join(random.choice([*"abcdefghijklmnop"], 3)), "age": None if n % 3 else n}
        for n, item in enumerate(hotels(900))
    ]
    ids = [item["item"] for item in items]
    rows = log_rows(
        {f"u{n}": lambda item: near_140(item) + ("k" in item["tags"]) / 4 for n in range(9)},
        items,
        4,
    )
    profiles = hf.Profiles(items, learner).fit(rows)
    for change in (
        {"item": "h5", "price": 141, "distance": 0, "tags": "k"},
        {"item": "new", "price": 139},
    ):
        for user in ("u0", "u1", "stranger")[: 2 + (learner == "bayes")]:
            assert profiles.recommend(user, 25).equals(profiles.rerank(user, ids).head(25))
        profiles.update([change])
    assert profiles.recommend("u0", 25).equals(profiles.rerank("u0", [*ids, "new"]).head(25))


@pytest.mark.parametrize("learner", ["bayes", "forces"])
def test_a_search_of_a_large_catalogue_loses_no_item_of_a_full_sort(learner, monkeypatch):
    monkeypatch.setattr("heedful.profiles.people.ceilings._FEW_ITEMS", 0)
    random, count = np.random.default_rng(0), 9000
    centres = np.array([(40, 0), (40.5, 0.5), (-17, 179.95), (-17, -179.95), (89.9, 30), (60, 99)])
    places = centres[np.arange(count) % 6] + random.uniform(-0.05, 0.05, (count, 2))
    items = [
        {"item": f"s{n}", "price": random.uniform(0, 300), "tags": "|".join("abc"[: 1 + n % 3])}
        | {"latitude": None if n % 50 == 7 else north, "longitude": east}
        for n, (north, east) in enumerate(places.tolist())
    ]
    ids = [item["item"] for item in items]
    rec = hf.fit(
        [(f"u{n % 30}", ids[7 * n]) for n in range(900)], "popular", learner=learner, items=items
    )
    for user, sign in ("close", 1), ("far", -1):
        for _ in range(8):
            rows = 6 * random.choice(count // 6, 10, replace=False)
            pick = (sign * np.hypot(*(places[rows] - centres[0]).T)).argmin()
            rec.observe(user, [ids[row] for row in rows], ids[rows[pick]], near=(40, 0))
    for moved in {"latitude": 40.5, "longitude": 0.5}, {"latitude": -17, "longitude": 180}:
        for user, near in product(("close", "far"), [(40.5, 0.5), (-17, 180), (90, 0), (0, 50)]):
            everything = rec.plain.rerank(user, ids, near=near)
            assert rec.plain.recommend(user, 20, near=near).ids == everything.ids[:20]
            close, measured = (
                rec.plain.recommend(user, 600, where, near=near).ids
                for where in ("distance<=4.5", "Distance<=4.5")
            )
            assert close == measured
        ids.append(f"new{len(ids)}")
        rec.update(items=[{"item": item, "price": 150} | moved for item in [*ids[:3], ids[-1]]])


@pytest.mark.parametrize("learner", ["bayes", "forces"])
def test_with_nothing_else_to_go_on_a_search_lists_the_nearest_first(learner):
    items, near = towns(), (41.03, 0.04)
    rec = hf.fit(None, learner=learner, items=items)
    records = rec.plain.records([item["item"] for item in items], near)
    km = {record["item"]: record["attributes"]["distance"] for record in records}
    best = rec.plain.recommend("stranger", near=near).ids
    assert sorted(km[item] for item in best) == sorted(km.values())[:10]
    assert [r.signal for r in rec.plain.explain("stranger", best[0], near=near)] == ["distance"]
    assert rec.plain.profile("stranger", near=near)[0]["ideal"] is None
