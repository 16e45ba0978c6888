import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from heedful.models.registry import MODELS
from heedful.recommender import batches
from tests.recommender import town
from tests.recommender.town import ITEMS, PRICES, USERS, listed, seen

PEOPLE = ["u0", "u45", "lurker", "idol", "stranger", hf.Guest({"i31": 5}, ["u40"])]
some_items = st.none() | st.lists(st.sampled_from(ITEMS), max_size=40)


def test_a_list_has_the_documented_columns(rec):
    frame = rec.recommend("u0", n=3, offset=2)
    assert frame.schema == {
        "user": pl.String,
        "rank": pl.Int64,
        "item": pl.String,
        "score": pl.Float64,
        "basis": pl.String,
        "title": pl.String,
    }
    assert frame["rank"].to_list() == [3, 4, 5]
    assert frame["title"].to_list() == [f"Place {item[1:]}" for item in frame["item"]]
    for empty in (rec.recommend("u0", n=0), rec.recommend([]), rec.recommend(n=0)):
        assert (empty.height, empty.schema) == (0, frame.schema)


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=40)
@given(
    person=st.sampled_from(PEOPLE),
    n=st.integers(0, 70),
    offset=st.integers(0, 12),
    limit=st.none() | st.integers(0, 400),
    among=some_items,
    exclude=some_items,
)
def test_filters_apply_before_the_cut_and_change_no_score(
    model, person, n, offset, limit, among, exclude
):
    rec = town.fresh(model)
    whole = rec.recommend(person, n=10**12)
    own = {"i31"} if isinstance(person, hf.Guest) else seen(person)
    assert sorted(whole["item"]) == sorted(set(ITEMS) - own)
    assert whole["score"].is_sorted(descending=True)
    expected = [
        (item, score)
        for item, score in whole.select("item", "score").rows()
        if (limit is None or PRICES[item] <= limit)
        and (among is None or item in among)
        and item not in (exclude or ())
    ][offset : offset + n]
    where = None if limit is None else [f"price<={limit}"]
    for asked in (person, [person]):
        frame = rec.recommend(asked, n, where, among, exclude, offset)
        assert listed(frame) == [item for item, _ in expected]
        assert frame["score"].to_list() == pytest.approx([score for _, score in expected], 1e-5)


def test_one_many_and_everyone_agree(each):
    singly = pl.concat(each.recommend(person, 5) for person in PEOPLE)
    assert each.recommend(PEOPLE, 5).equals(singly)
    everyone = each.recommend(n=5)
    users = everyone["user"].unique(maintain_order=True)
    assert set(users) == {*USERS, "lurker", "idol"}
    assert everyone.equals(pl.concat(each.recommend(user, 5) for user in users))


def test_the_basis_says_what_a_list_rests_on(each):
    personal = each.model.personal
    bases = each.recommend(["u0", "lurker", "idol", "stranger"], n=1)["basis"].to_list()
    assert bases == [
        "history" if personal else "popular",
        "follows" if each.model.uses_follows else "popular",
        "popular",
        "popular",
    ]


def test_follows_serve_a_list_only_once_a_fit_has_seen_some(tmp_path):
    rec = hf.fit(town.RATINGS, "htpf")
    rec.update(follows=town.FOLLOWS)
    rec.save(tmp_path / "site.heedful")
    recs = rec, hf.load(tmp_path / "site.heedful"), rec.refitted()
    for asked in ("lurker", ["lurker"]):
        assert [r.recommend(asked)["basis"][0] for r in recs] == ["popular", "popular", "follows"]


def test_an_unknown_user_gets_what_is_trending_or_from_popular_the_most_rated(each):
    frame = each.recommend("stranger", n=5)
    counts = {item: sum(rating["item"] == item for rating in town.RATINGS) for item in ITEMS}
    if each.model.name == "popular":
        assert [counts[item] for item in frame["item"]] == sorted(counts.values())[::-1][:5]
    else:
        assert frame["item", "score"].equals(each.trending(5)["item", "score"])
    assert frame["user"].to_list() == ["stranger"] * 5
    assert not each.knows("stranger")


@pytest.mark.parametrize("model", ["blend", "htpf"])
def test_a_guest_is_served_from_ratings_or_from_follows_and_leaves_no_trace(model, tmp_path):
    rec = town.fresh(model)
    before = town.content(rec, tmp_path)
    for guest, basis in (
        (hf.Guest({"i31": 5, "i35": 4.0, "i40": None}), "history"),
        (hf.Guest(["i31", "i35", "i40"]), "history"),
        (hf.Guest(follows=["u40", "u41", "u42", "u40"]), "follows"),
    ):
        frame = rec.recommend(guest)
        assert town.southern_share(frame) >= 0.7
        assert frame.select("user", "basis").unique().rows() == [(None, basis)]
    assert listed(rec.recommend(hf.Guest())) == listed(rec.recommend("stranger"))
    assert town.content(rec, tmp_path) == before


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"user": None}, "user is None"),
        ({"user": ["u0", None]}, "None is not an id"),
        ({"user": float("nan")}, "not an id"),
        ({"n": -1}, "n must be"),
        ({"n": 2.5}, "n must be"),
        ({"n": True}, "n must be"),
        ({"offset": "1"}, "offset must be"),
        ({"among": ["i1", None]}, "among: None is not an id"),
        ({"repeat": True}, 'no option "repeat"'),
        ({"where": "colour=red"}, "colour"),
        ({"where": {"price": 3}}, "where takes"),
        ({"where": 3}, "where takes"),
        ({"user": hf.Guest({"i1": 50})}, "50"),
        ({"user": hf.Guest(follows=["nope"])}, 'no user "nope"'),
    ],
)
def test_a_bad_request_is_a_clear_error(rec, request_, message):
    with pytest.raises(hf.HeedfulError, match=message):
        rec.recommend(**{"user": "u0"} | request_)


@pytest.mark.parametrize(
    "wrap",
    [tuple, set, iter, np.array, pl.Series, pd.Series, lambda ids: pl.DataFrame({"item": ids})],
)
def test_ids_come_in_any_collection(rec, wrap):
    ids = ["i31", "i32", "i33"]
    frame = rec.recommend(["u0", "u1"], among=wrap(ids), exclude=wrap(["i32", "gone"]))
    assert sorted(frame["item"]) == ["i31", "i31", "i33", "i33"]


def test_a_guests_ratings_can_be_a_frame(rec):
    frame = pl.DataFrame({"item": ["i31", "i2"], "rating": [5, 1]})
    assert rec.recommend(hf.Guest(frame)).equals(rec.recommend(hf.Guest(dict(frame.rows()))))


def test_one_id_is_not_read_as_its_letters(rec):
    assert listed(rec.recommend("u0", among="i31")) == ["i31"]


def test_text_ids_come_back_exactly_as_written(tmp_path):
    users = ["NA", "null", str(uuid.UUID(int=7)), "9007199254740993", "李"]
    items = ["007", "7", "9007199254740993", "9007199254740992", "a/b"]
    ratings = [{"user": user, "item": item} for user, item in zip(users, items, strict=True)]
    hf.fit(ratings, "popular").save(tmp_path / "site.heedful")
    frame = hf.load(tmp_path / "site.heedful").recommend()
    every_pair = {(user, item) for user in users for item in items}
    assert set(frame.select("user", "item").rows()) == every_pair - set(
        zip(users, items, strict=True)
    )


def test_integer_ids_stay_integers_and_match_floats_and_text():
    rec = hf.fit(pl.DataFrame({"user": [7, 7, 8], "item": [1, 2, 3]}), "popular")
    for user in (7, 7.0, "7", np.int32(7), [7], np.array([7.0])):
        assert rec.recommend(user, among=["3", 2.0]).select("user", "item").rows() == [(7, 3)]
    for user in (9, "007", "ann", 2**63):
        expected = 9 if user == 9 else str(user)
        assert rec.recommend(user, 1)["user"][0] == rec.recommend([user], 1)["user"][0] == expected


@pytest.mark.parametrize("model", MODELS)
def test_tiny_data_gives_right_lists(model):
    assert hf.fit([("ann", "h1", 5)], model).recommend().is_empty()
    ratings = [("ann", f"h{item}", stars) for item, stars in enumerate((0, 5, 4, 2))]
    rec = hf.fit(ratings + [("bob", f"h{item}", 4) for item in range(3, 10)], model)
    frame = rec.recommend("ann", n=13)
    assert sorted(frame["item"]) == [f"h{item}" for item in range(4, 10)]
    assert frame["score"].is_finite().all()


@pytest.mark.parametrize("model", MODELS)
def test_lists_are_the_same_on_eight_threads_and_after_loading(model):
    assert (
        hf.fit(town.data(), model, threads=8)
        .recommend()
        .equals(hf.load(town.saved(model), threads=1).recommend())
    )


def test_batches_add_up_to_the_whole_and_let_updates_in(rec, monkeypatch, tmp_path):
    monkeypatch.setattr(batches, "BATCH_ROWS", 50)
    whole = rec.recommend(n=4, where="open=true")
    rec.write_lists(tmp_path / "lists.parquet", n=4, where="open=true")
    assert pl.read_parquet(tmp_path / "lists.parquet").equals(whole)
    stream = rec.recommend_batches(n=4)
    assert next(stream).height == 48
    rec.update(ratings=[("late", "i1", 5)])
    assert sum(frame.height for frame in stream) == whole.height - 48


def test_similar_items_and_users_are_from_the_same_camp(rec):
    items = rec.similar_items("i31", where="open=true", exclude=["i32"])
    assert items.columns == ["rank", "item", "score", "title"]
    assert town.southern_share(items) == 1
    assert all(int(item[1:]) % 3 and item not in ("i31", "i32") for item in items["item"])
    users = rec.similar_users("u31")["user"]
    assert len(users) == 10
    assert set(users) <= set(USERS[30:]) - {"u31"}
    assert rec.similar_users("idol").is_empty()
    for call in (rec.similar_items, rec.similar_users):
        with pytest.raises(hf.HeedfulError, match='"nope"'):
            call("nope")


def test_suggested_follows_are_new_and_from_the_same_camp(rec):
    followed = {target for user, target in town.FOLLOWS if user == "u31"}
    suggested = set(rec.suggest_follows("u31", n=5)["user"])
    assert len(suggested) == 5
    assert suggested <= set(USERS[30:]) - followed - {"u31"}
    assert rec.suggest_follows("stranger", n=5).height == 5
    with pytest.raises(hf.HeedfulError, match="needs blend"):
        town.fresh("popular").suggest_follows("u31")


def test_a_guests_ratings_are_never_taken_for_item_ids():
    pd = pytest.importorskip("pandas")
    rec = hf.fit([(user, item, 5) for user in range(3) for item in range(user, 9)], "popular")
    expected = rec.recommend(hf.Guest({7: 5}))
    assert rec.recommend(hf.Guest([(7, 5)])).equals(expected)
    assert rec.recommend(hf.Guest(pd.Series([7], name="item"))).equals(expected)
    with pytest.raises(hf.HeedfulError, match="to_dict"):
        rec.recommend(hf.Guest(pd.Series({7: 5})))
