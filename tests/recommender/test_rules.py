"""Rules that reorder a list, repeats, and rotation."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from tests.recommender import town
from tests.recommender.town import ITEMS, RECORDS, listed

COAST = {record["item"]: record["coast"] for record in RECORDS}

RULES = st.fixed_dictionaries(
    {},
    optional={
        "limit": st.dictionaries(st.sampled_from(["coast", "open", "price"]), st.integers(1, 9)),
        "diversity": st.floats(0, 1),
        "pin": st.lists(st.integers(1, 70), max_size=3, unique=True).map(
            lambda places: dict(zip(["i50", "i3", "i61"], places, strict=False))
        ),
        "explore": st.floats(0, 0.5),
        "repeats": st.sampled_from([False, True, "only"]),
        "where": st.just("price<300"),
    },
)


@pytest.fixture(scope="module", params=["blend", "als"])
def shown_twice(request):
    rec = town.fresh(request.param)
    for _ in range(2):
        rec.observe("u1", listed(rec.recommend("u1", 6)), None)
    return rec


@settings(max_examples=60)
@given(rules=RULES, user=st.sampled_from(["u0", "u1", "stranger"]), size=st.integers(3, 20))
def test_pages_agree_and_no_score_or_item_changes(shown_twice, rules, user, size):
    plain = shown_twice.plain
    usual = plain.recommend(user, 100, **{k: rules[k] for k in ("repeats", "where") if k in rules})
    whole = plain.recommend(user, 100, **rules)
    assert sorted(whole.ids) == sorted(usual.ids)
    assert dict(zip(whole.ids, whole.scores, strict=True)) == pytest.approx(
        dict(zip(usual.ids, usual.scores, strict=True)), abs=1e-5
    )
    pages = [plain.recommend(user, size, offset=at, **rules).ids for at in range(0, 64, size)]
    assert [item for page in pages for item in page] == whole.ids


def test_a_limit_takes_the_best_of_each_value_however_deep_they_lie(rec):
    usual, seen, expected = listed(rec.recommend("u0", 100)), Counter(), []
    for item in usual:
        seen[COAST[item]] += 1
        expected += [item] * (seen[COAST[item]] <= 3)
    limited = listed(rec.recommend("u0", 8, limit={"Coast": 3}))
    assert limited == expected + [item for item in usual if item not in expected][:2]


def test_a_limit_counts_each_tag():
    genres = ["a|b", "a", "b|c", "c", "d", "a|d"]
    items = [{"item": f"i{n}", "genres": text} for n, text in enumerate(genres)]
    ratings = [(f"u{user}", f"i{n}") for n in range(6) for user in range(6 - n)]
    rec = hf.fit(ratings, "popular", items=items, attributes=["genres:category"])
    assert listed(rec.recommend("new", 3, limit={"genres": 1})) == ["i0", "i3", "i4"]


def test_diversity_is_maximal_marginal_relevance():
    rec, weight = town.fresh("als"), 0.6
    usual = rec.plain.recommend("u0", 40)
    vectors = rec._state.scorer.item_vectors(rec._state.items.rows(usual.ids)).astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-15
    relevance, cosines = np.array(usual.scores) / np.std(usual.scores), vectors @ vectors.T
    cosines /= cosines[np.triu_indices(40, 1)].std()
    picked = [0]
    while len(picked) < 10:
        worth = (1 - weight) * relevance - weight * cosines[picked].max(0)
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
    assert picked != list(range(10))
    assert rec.plain.recommend("u0", diversity=weight).ids == [usual.ids[at] for at in picked]


def test_a_pin_takes_its_place_but_gives_way_to_filters(rec):
    usual = listed(rec.recommend("u0", 4))
    assert listed(rec.recommend("u0", 5, pin={"i50": 2})) == [usual[0], "i50", *usual[1:]]
    assert "i50" not in listed(rec.recommend("u0", pin={"i50": 2}, where="coast=north"))


def test_explore_gives_its_share_to_items_with_little_evidence():
    rec = town.fresh("popular")
    places = [
        at
        for at, item in enumerate(listed(rec.recommend("u0", 20, explore=0.1)), 1)
        if item in ITEMS[60:]
    ]
    assert places == [10, 20]
    assert len({rec.plain.recommend(user, explore=0.1).ids[9] for user in town.USERS}) == 4


def test_an_item_passed_over_twice_sinks_and_one_list_id_counts_once(rec, tmp_path):
    first = listed(rec.recommend("u0", 5))
    for _ in range(3):
        rec.observe("u0", first, None, list="monday")
    assert set(listed(rec.recommend("u0", 5))) == set(first)
    rec.observe("u0", first, None, list="tuesday")
    rec.save(tmp_path / "site.heedful")
    for each in rec, hf.load(tmp_path / "site.heedful"), rec.refitted():
        assert not set(listed(each.recommend("u0", 5))) & set(first)
        assert listed(each.recommend(["u0", "u2"], 5))[:5] == listed(each.recommend("u0", 5))
    rec.observe("u0", first, first[0], list="tuesday")
    assert first[0] in listed(rec.recommend("u0", 10))


def test_repeats_let_seen_items_compete_at_their_own_scores(each):
    ranked = each.rerank("u0", ITEMS)
    assert listed(each.recommend("u0", 100, repeats=True)) == listed(ranked)
    again = [item for item in listed(ranked) if item in town.seen("u0")]
    assert listed(each.recommend(["u0"], 100, repeats="only")) == again


@pytest.mark.parametrize(
    "option",
    [
        {"limit": {"colour": 2}},
        {"limit": {"coast": 0}},
        {"limit": ["coast"]},
        {"diversity": 2},
        {"pin": {"i1": 1, "i2": 1}},
        {"pin": {"i1": 1.5}},
        {"explore": float("nan")},
        {"repeats": "yes"},
        {"at": "soon"},
        {"near": (95, 0)},
        {"seed": -1},
    ],
    ids=str,
)
def test_a_bad_value_names_its_field(rec, option):
    with pytest.raises(hf.HeedfulError, match=next(iter(option))) as refusal:
        rec.recommend("u0", **option)
    assert refusal.value.field == next(iter(option))
