"""Events of any kind, in any order, against a plain statement of what they come to."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from heedful.data.events.clock import DAY, Clock
from heedful.data.events.kinds import EventKinds
from tests.recommender import town
from tests.recommender.town import listed

START = datetime(2024, 1, 1)
WORTHS = {"view": 1, "cart": 3, "purchase": 9}
EVENTS = st.lists(
    st.tuples(
        st.sampled_from("uv"),
        st.sampled_from("abc"),
        st.sampled_from([*WORTHS, "basket_remove", "retract"]),
        st.integers(1, 6),
    ),
    max_size=14,
)


def records(events):
    return [
        {"user": user, "item": item, "event": kind, "time": START + timedelta(hours=hour)}
        for user, item, kind, hour in events
    ]


def plainly(events):
    counts = {}
    for user, item, kind, _ in sorted(events, key=lambda event: event[3]):
        if kind == "retract":
            counts.pop((user, item), None)
        else:
            counts[user, item] = counts.get((user, item), 0) + WORTHS[kind] if kind in WORTHS else 0
    return counts


@settings(max_examples=80)
@given(events=EVENTS, cut=st.integers(0, 14), size=st.integers(1, 5))
def test_updates_in_any_batches_come_to_what_one_table_does(events, cut, size):
    first = [("w", item, kind, 0) for item, kind in zip("abc", WORTHS, strict=True)]
    cut = min(cut, next((at for at, e in enumerate(events) if e[2] == "retract"), cut))
    rec = hf.fit(records(first + events[:cut]), "popular")
    for at in range(cut, len(events), size):
        rec.update(records(events[at : at + size]))
    whole = hf.fit(records(first + events), "popular")
    for each in rec, rec.refitted(), whole:
        held = {(user, item): n for user in "uv" for item, n in town.history(each, user).items()}
        assert held == plainly(events)


def test_trending_is_a_decayed_count_of_approval_that_follows_every_change():
    rec = town.fresh("popular")
    late = [
        {
            "user": f"u{n}",
            "item": "i60",
            "rating": 5 - 4 * (n > 6),
            "time": 1_601_000_000 + 9000 * n,
        }
        for n in range(9)
    ]
    for record in late:
        rec.update([record])
    rec.update(retract=[("u1", "i60")])
    rec.forget("u2")
    half_life = rec._state.trending.half_life / 1e6
    kept = [r for r in town.RATINGS + late if r["user"] != "u2" and r is not late[1]]
    sums = dict.fromkeys(town.ITEMS, 0.0)
    for rating in kept:
        worth = {1: -1, 3: 1 / 3, 4: 1, 5: 1}[rating["rating"]]
        sums[rating["item"]] += worth * 2 ** ((rating["time"] - late[-1]["time"]) / half_life)
    found = rec.plain.trending(100)
    expected = np.array([sums[item] for item in found.ids])
    np.testing.assert_allclose(
        found.scores / np.max(found.scores), expected / expected.max(), atol=1e-5
    )
    assert found.scores == sorted(found.scores, reverse=True)


def test_a_newcomer_gets_what_is_liked_and_what_is_fresh():
    stars = [(f"u{n}", "dud", 1) for n in range(12)] + [(f"u{n}", "gem", 5) for n in range(10)]
    assert listed(hf.fit([*stars, ("u0", "so-so", 4)], "hpf").recommend("new")) == [
        "gem",
        "so-so",
        "dud",
    ]
    visits = [
        {
            "user": f"u{n}",
            "item": "faded" if n < 11 else "fresh",
            "time": f"{2018 + 6 * (n > 10)}-03-10",
        }
        for n in range(21)
    ]
    rec = hf.fit(visits, "hpf")
    assert listed(rec.recommend("new")) == listed(rec.newest()) == ["fresh", "faded"]
    assert listed(hf.fit(visits, "popular").recommend("new")) == ["faded", "fresh"]


@pytest.mark.parametrize("stray", [{"time": "2099-01-01"}, {}], ids=["far ahead", "undated"])
def test_one_stray_row_ages_no_trend(stray):
    rec, row = town.fresh("popular"), {"user": "u0", "item": "i60", "rating": 5} | stray
    before = rec.trending(5, exclude="i60")
    rec.update([row])
    for each in rec, rec.refitted():
        assert listed(each.trending(5, exclude="i60")) == listed(before)
        assert each.trending(1)["score"][0] == pytest.approx(before["score"][0], rel=0.01)


def test_the_clock_leaps_only_once_enough_events_agree():
    clock = Clock.of(np.arange(500) * DAY)
    clock.advance(np.array([5000 * DAY, 500 * DAY] + [900 * DAY] * 9))
    assert clock.now == 500 * DAY
    clock.advance(np.array([901 * DAY]))
    assert clock.now == 901 * DAY


def test_a_new_item_leads_the_newest(rec):
    rec.update([{"user": "u0", "item": "i1", "rating": 4, "time": 1_601_000_100}])
    rec.update(items=[{"item": "just-in", "price": 5}])
    assert listed(rec.newest(1)) == listed(rec.refitted().newest(1)) == ["just-in"]


def test_words_that_repel_are_found_inside_a_name_and_an_option_overrules():
    words = ["basket_remove", "addToCart", "Thumbs down", "removeFromWishlist", "skip", "tipped"]
    kinds, codes = EventKinds.of({"skip": 1, "tipped": -1}).including(words)
    assert np.sign(kinds.worths[codes]).tolist() == [-1, 1, -1, -1, 1, -1]


@pytest.mark.parametrize(
    "rows",
    [
        [("u0", "i40", 4), (7, "i41", 2.5)],
        [("u0", "i40"), ("u0", "i40")],
        [{"user": "u0", "item": "i40", "event": "like", "time": datetime(2020, 9, 26)}],
        [{"user": "u0", "item": "i40", "rating": 3}, {"user": "u1", "item": "i40"}],
    ],
)
def test_a_few_rows_give_what_the_same_table_does(rows, tmp_path):
    few, table = town.fresh("popular"), town.fresh("popular")
    assert few.update(rows) == table.update(rows, encoding="utf-8")
    assert few.dataset().ratings.values.tolist() == table.dataset().ratings.values.tolist()


def test_undated_rows_age_no_trend_in_a_refit_and_leave_none_when_retracted():
    rec, pairs = town.fresh("popular"), [(user, "i60") for user in town.USERS[:40]]
    before = rec.plain.trending(5)
    rec.update([(*pair, 5) for pair in pairs])
    assert rec.refitted().plain.trending(5, exclude="i60").ids == before.ids
    assert rec.refitted().plain.trending(1).scores == pytest.approx(
        rec.plain.trending(1).scores, rel=0.01
    )
    rec.update([{"user": "u0", "item": "i61", "rating": 1, "time": 1_601_100_000}])
    rec.update(
        [{"user": "u0", "item": "i60", "rating": 5, "time": 1_601_100_000}], retract=pairs[1:]
    )
    assert 0 < rec.plain.trending(among="i60").scores[0] <= 1


def test_items_that_nobody_touched_for_long_keep_the_order_of_their_ratings():
    old = [
        (f"u{n}", item, stars, 1_000_000_000)
        for n in range(12)
        for item, stars in (("dud", 1), ("gem", 5))
    ]
    new = [(f"u{n}", "hit", 5, 1_700_000_000 + n) for n in range(999)]
    assert listed(hf.fit(old + new, "trending").recommend("new")) == ["hit", "gem", "dud"]


def test_a_table_of_stars_that_is_sent_again_adds_nothing(rec):
    rec.update(town.RATINGS + town.RATINGS[:1])
    assert len(rec.dataset().history) == len(town.RATINGS)


def test_a_site_with_no_items_left_takes_its_first_rating(rec, tmp_path):
    rec.update(remove=town.ITEMS)
    rec = rec.refitted()
    rec.update([("ann", "x", 5)], retract=[("nobody", "x")], dislikes=[("ann", "typo")])
    rec.save(tmp_path / "site.heedful")
    assert listed(hf.load(tmp_path / "site.heedful").newest()) == ["x"]


def test_lists_in_a_fit_count_as_shown():
    first = listed(hf.fit(town.RATINGS, "hpf").recommend("u0", 5))
    mails = [{"user": "u0", "list": n, "item": i, "chosen": 0} for n in range(2) for i in first]
    mails += [{"user": "u1", "list": 0, "item": i, "chosen": i == "i1"} for i in ("i1", "i2")]
    assert not set(first) & set(
        listed(hf.fit(town.RATINGS, "hpf", choices=mails).recommend("u0", 5))
    )
