import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from heedful.storage import archive
from tests.recommender import town
from tests.recommender.town import ITEMS, USERS, content, history, listed, seen

SOUTHERN = [("zoe", f"i{item}", 5) for item in range(30, 38)]


def test_a_new_user_is_served_from_their_update(each):
    updated = each.update(ratings=SOUTHERN, follows=[("zoe", "u40")])
    assert str(updated) == "ratings 8, follows 1, new users 1"
    frame = each.recommend("zoe", n=100)
    assert set(frame["item"]) == set(ITEMS) - {item for _, item, _ in SOUTHERN}
    if each.model.name not in ("popular", "trending", "trustsvd"):
        assert town.southern_share(frame.head(10)) >= 0.9


def test_one_users_update_changes_nobody_elses_seen_items(each):
    each.update(ratings=[("u5", item, 4) for item in [*ITEMS[30:], "fresh"]])
    lists = each.recommend(USERS, n=100).partition_by("user", as_dict=True)
    for user in USERS:
        own = seen(user) | ({*ITEMS[30:], "fresh"} if user == "u5" else set())
        assert set(lists[user,]["item"]) == {*ITEMS, "fresh"} - own


def test_an_updated_recommender_is_saved_as_it_stands(each, tmp_path):
    each.update(SOUTHERN, [("new", "zoe")], town.FOLLOWS[:9], [{"item": "x", "coast": "south"}])
    each.forget("u7")
    each.save(tmp_path / "site.heedful")
    assert hf.load(tmp_path / "site.heedful").recommend().equals(each.recommend())
    arrays = archive.read(tmp_path / "site.heedful")[2].values()
    assert all(np.isfinite(array).all() for array in arrays)


rating_rows = st.lists(
    st.fixed_dictionaries(
        {
            "user": st.sampled_from("abc"),
            "item": st.sampled_from("wxyz"),
            "value": st.integers(1, 5),
            "time": st.integers(1_600_000_000, 1_600_000_005),
        }
    ),
    min_size=1,
    max_size=8,
)


@settings(max_examples=60)
@given(
    steps=st.lists(rating_rows, min_size=2, max_size=4),
    column=st.sampled_from(["rating", "plays"]),
    timed=st.booleans(),
)
def test_the_latest_star_wins_and_counts_add_up(tmp_path_factory, steps, column, timed):
    def table(rows):
        names = {"user": "user", "item": "item", "value": column} | (
            {"time": "time"} if timed else {}
        )
        return [{name: row[key] for key, name in names.items()} for row in rows]

    path = tmp_path_factory.getbasetemp() / "steps.heedful"
    rec = hf.fit(hf.read(table(steps[0])), "popular")
    for place, rows in enumerate(steps[1:]):
        rec.update(table(rows))
        if place % 2 == 0:
            rec.save(path)
            rec = hf.load(path)
    rows = [row for step in steps for row in step]
    expected = {user: {} for user in "abc"}
    for row in sorted(rows, key=lambda row: row["time"] * timed):
        earlier = expected[row["user"]].get(row["item"], 0) if column == "plays" else 0
        expected[row["user"]][row["item"]] = earlier + row["value"]
    assert {user: history(rec, user) for user in "abc"} == expected


def test_a_rating_with_no_time_is_given_now(rec):
    item = min(seen("u0"))
    rec.update([("u0", item, 1)])
    assert str(rec.update([("u0", item, 2, 1_700_000_000)])) == "outdated 1"
    assert history(rec, "u0")[item] == 1


def test_follows_come_and_go(rec):
    rec.update(follows=[("zoe", "u1"), ("zoe", "u2")], mutual=True)
    assert rec.recommend("zoe")["basis"][0] == "follows"
    assert "zoe" in rec.plain.follows("u1")
    assert str(rec.update(follows=[("zoe", "u1")])) == "no change"
    leaving = [("zoe", "u1"), ("zoe", "u2"), ("zoe", "u3"), ("who", "u1"), ("u1", "who")]
    assert str(rec.update(unfollows=leaving)) == "unfollows 2"
    assert rec.recommend("zoe")["basis"][0] == "popular"
    assert not rec.knows("who")


def test_an_update_says_what_it_passed_over(rec):
    links = [{"item": item, "link": f"https://example.org/{item}"} for item in ITEMS]
    report = str(rec.update(follows=[("zoe", "zoe")], items=links))
    assert "1 row dropped" in report
    assert "link left out" in report
    assert not rec.knows("zoe")


def test_filters_see_an_item_update_at_once(rec):
    assert rec.recommend("u0", where="price<10").is_empty()
    rec.update(items=[{"item": "i31", "price": 5}])
    assert rec.recommend("u0", where="price<10").select("item", "title").rows() == [
        ("i31", "Place 31")
    ]
    rec.update(ratings=[("u1", "unlisted", 5)])
    assert listed(rec.recommend("u0", where="price<10")) == ["i31"]


@pytest.mark.parametrize(
    "bad",
    [
        {"ratings": [*SOUTHERN, ("zoe", "i1", 50)]},
        {"ratings": [("zoe", "i1", "four")]},
        {"follows": [("zoe", None)]},
        {"unfollows": "absent.csv"},
        {"items": [{"item": "x", "price": 1}, {"item": "y", "price": "cheap"}]},
    ],
)
def test_a_refused_update_changes_nothing(rec, tmp_path, bad):
    good = {"ratings": SOUTHERN, "follows": [("zoe", "u1")], "items": [{"item": "x", "price": 1}]}
    before = content(rec, tmp_path)
    for call in (rec.check_update, rec.update):
        with pytest.raises(hf.HeedfulError):
            call(**good | bad)
    checked = rec.check_update(**good)
    assert content(rec, tmp_path) == before
    assert rec.apply(checked).new_items == 1


def test_updates_never_reach_the_dataset_or_another_recommender():
    first, second = hf.fit(town.data(), "popular"), hf.fit(town.data(), "popular")
    taken, before = first.dataset(), second.recommend(where="price<200")
    first.update([("u0", min(seen("u0")), 1), *SOUTHERN], items=[{"item": "i1", "price": 999}])
    first.forget("u1")
    for other in (second, hf.fit(town.data(), "popular"), hf.fit(taken, "popular")):
        assert other.recommend(where="price<200").equals(before)


def test_a_forgotten_user_is_gone_from_lists_and_from_the_file(each, tmp_path):
    name = "zoe@example.org"
    each.update([(name, "i1", 5), (name, "i60", 4)], [(name, "u1"), ("u2", name)])
    each.observe(name, ["i2", "i3"], "i3")
    assert name.encode() in content(each, tmp_path)
    assert each.forget(name)
    assert not each.forget(name)
    assert name.encode() not in content(each, tmp_path)
    for rec in (each, hf.load(tmp_path / "state.heedful"), each.refitted("popular")):
        assert rec.summary() | {"model": 0, "settings": 0, "fit": 0} == town.fresh(
            "popular"
        ).summary() | {"model": 0, "settings": 0, "fit": 0}
        assert listed(rec.recommend(name)) == listed(rec.recommend("stranger"))
        assert set(rec.recommend(n=1)["user"]) == {*USERS, "lurker", "idol"}
    each.update([(name, "i9", 3)])
    assert (history(each, name), each.plain.follows(name)) == ({"i9": 3}, [])


@pytest.mark.parametrize("model", ["blend", "htpf"])
def test_a_forgotten_user_is_never_suggested(model):
    rec = town.fresh(model)
    gone = rec.suggest_follows("u0", n=3)["user"].to_list()
    for user in gone:
        rec.forget(user)
    for frame in (rec.suggest_follows("u0", n=100), rec.similar_users("u0", n=100)):
        assert set(frame["user"]) <= {*USERS, "lurker", "idol"} - set(gone)
    assert rec.suggest_follows("u0", n=3).height == 3


def test_the_dataset_equals_one_read_from_the_changed_tables(rec):
    def entries(data):
        def named(matrix, columns):
            pairs = zip(matrix.entry_rows().tolist(), matrix.indices.tolist(), strict=True)
            return [(data.users.id(row), columns.id(column)) for row, column in pairs]

        values = zip(data.ratings.values.tolist(), data.times.tolist(), strict=True)
        ratings = dict(zip(named(data.ratings, data.items), values, strict=True))
        return ratings, set(named(data.follows, data.users))

    new = [
        {"user": user, "item": item, "rating": 2, "time": 1_700_000_000}
        for user, item in (("zoe", "x"), ("u9", min(seen("u9"))), ("u9", "i50"), ("u4", "i50"))
    ]
    rec.update(new, [("zoe", "u59")], town.FOLLOWS[:1])
    rec.forget("u4")
    ratings = [rating for rating in town.RATINGS + new if rating["user"] != "u4"]
    follows = [pair for pair in [*town.FOLLOWS[1:], ("zoe", "u59")] if "u4" not in pair]
    assert entries(rec.dataset()) == entries(hf.read(ratings, follows))


def test_a_text_id_can_join_integer_ones():
    rec = hf.fit(pl.DataFrame({"user": [1, 2], "item": [1, 2]}), "popular")
    rec.update([("3", 3.0)])
    assert rec.recommend(3).select("user", "item").dtypes == [pl.Int64, pl.Int64]
    rec.update([("ann", "h1")])
    assert set(rec.recommend("ann")["item"]) == {"1", "2", "3"}


def test_warming_changes_nothing(each, tmp_path):
    before = content(each, tmp_path)
    each.warm()
    assert content(each, tmp_path) == before
