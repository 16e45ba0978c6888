"""Hiding, removing, dislikes, retractions and blocks: in every list, and after a refit."""

import pytest

import heedful as hf
from tests.recommender import town
from tests.recommender.town import ITEMS, listed


def carried(rec, folder):
    rec.save(folder / "site.heedful")
    loaded = hf.load(folder / "site.heedful")
    return rec, loaded, loaded.refitted("hpf")


def every_list(rec, user):
    return [
        listed(frame)
        for frame in (
            rec.recommend(user, 100, repeats=True),
            rec.recommend([user, user], 100),
            rec.recommend(user, 100, where="price>0", pin={"i1": 1}, explore=0.5),
            rec.trending(100, user=user, repeats=True),
            rec.newest(100, user=user),
            rec.similar_items("i2", 100, user=user, repeats=True),
            rec.rerank(user, ITEMS).drop_nulls("score"),
        )
    ]


@pytest.mark.filterwarnings("ignore::heedful.HeedfulNote")
@pytest.mark.parametrize("model", ["blend", "htpf"])
@pytest.mark.parametrize(
    "control", [{"hide": ["i1"]}, {"remove": "i1"}, {"dislikes": [("u40", "i1")]}], ids=str
)
def test_an_item_is_taken_out_of_every_list(model, control, tmp_path):
    rec = town.fresh(model)
    assert all("i1" in items for items in every_list(rec, "u40")[:5])
    rec.update(**control)
    for each in carried(rec, tmp_path):
        assert not any("i1" in items for items in every_list(each, "u40"))
        assert ("i1" in listed(each.recommend("stranger", 100))) == ("dislikes" in control)


def test_a_hidden_item_keeps_what_it_taught_and_comes_back(rec):
    before = rec.recommend(n=100)
    assert str(rec.update(hide=["i1", "i2"])) == "hidden 2"
    others = before.filter(~before["item"].is_in(["i1", "i2"]))
    assert rec.recommend(n=100)["user", "item", "score"].equals(others["user", "item", "score"])
    rec.update(show=["i1", "i2"])
    assert rec.recommend(n=100).equals(before)


def test_a_removed_item_loses_its_events_and_its_id_can_start_anew(each):
    raters = [rating["user"] for rating in town.RATINGS if rating["item"] == "i1"]
    assert each.update(remove=["i1"]).removed == 1
    assert each.dataset().ratings.nnz == len(town.RATINGS) - len(raters)
    assert "i1" not in each.dataset().items.texts
    assert each.update([("u40", "i1", 5)]).new_items == 1
    assert "i1" in listed(each.recommend(raters[0], 100))


def test_a_retracted_pair_is_listed_again_and_a_late_older_rating_does_not_undo_that(
    each, tmp_path
):
    item = min(town.seen("u0"))
    assert each.update(retract=[("u0", item), ("nobody", item)]).retracted == 1
    assert not each.knows("nobody") or not town.history(each, "nobody")
    for rec in carried(each, tmp_path):
        rec.update([{"user": "u0", "item": item, "rating": 5, "time": 1_600_000_001}])
        assert set(town.history(rec, "u0")) == town.seen("u0") - {item}
        assert item in listed(rec.recommend("u0", 100))
        rec.update([("u0", item, 2)])
        assert town.history(rec, "u0")[item] == 2


def test_a_retraction_lifts_a_dislike_on_data_with_no_times():
    rec = hf.fit([("ann", "a"), ("bob", "a"), ("bob", "b")], "popular")
    rec.update(dislikes=[("ann", "b")])
    assert listed(rec.refitted().recommend("ann", repeats=True)) == ["a"]
    assert rec.plain.dislikes("ann") == ["b"]
    rec.update(retract=[("ann", "b")])
    assert listed(rec.recommend("ann")) == ["b"]


def test_a_block_parts_two_people_until_the_blocker_lifts_it(rec, tmp_path):
    other = rec.plain.follows("u0")[0]
    rec.update(follows=[(other, "u0")])
    assert str(rec.update(blocks=[("u0", other)])) == "unfollows 2, blocks 1"
    rec.update(unblocks=[(other, "u0")])
    rec.save(tmp_path / "site.heedful")
    for each in rec, hf.load(tmp_path / "site.heedful"), rec.refitted():
        assert "block" in each.update(follows=[(other, "u0")]).notes[0]
        for one, two in ("u0", other), (other, "u0"):
            assert two not in each.plain.follows(one)
            assert two not in each.suggest_follows(one, 100)["user"]
            assert two not in each.similar_users(one, 100)["user"]
            assert each.similar_users(one, 5).height == 5
    rec.update(unblocks=[("u0", other)])
    assert other in rec.suggest_follows("u0", 100)["user"]


def test_erasure_reaches_blocks_retractions_and_showings(rec, tmp_path):
    rec.update(blocks=[("u0", "zebedee"), ("zebedee", "u1")], retract=[("zebedee", "i1")])
    rec.observe("zebedee", ["i1", "i2"], None)
    assert "zebedee" in rec.plain.people()
    assert rec.forget("zebedee")
    assert b"zebedee" not in town.content(rec, tmp_path)


def test_an_unknown_item_is_passed_over_with_a_note(rec):
    known = rec.recommend(hf.Guest(["i31"]), among=["i1", "i32"])
    with pytest.warns(hf.HeedfulNote, match='unknown item "nope"') as notes:
        assert rec.recommend(hf.Guest(["i31", "nope"]), among=["i1", "nope", "i32"]).equals(known)
    assert len(notes) == 2
    ranked = rec.plain.rerank("u0", ["nope", "i31", "i1"])
    assert (ranked.ids[2], ranked.scores[2], len(ranked.notes)) == ("nope", None, 1)
    assert rec.plain.similar_items(["i1", "nope"]).ids == rec.plain.similar_items("i1").ids
