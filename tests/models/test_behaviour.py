"""What the default model's lists must get right: dislikes, a change of taste, and newcomers."""

import copy
import pickle
from pathlib import Path

import polars as pl
import pytest

import heedful as hf

CASES = Path(__file__).with_name("cases")


def lists(case, *users):
    rec = hf.fit(CASES / f"{case}.csv", threads=1)
    return [rec.recommend(user)["item"].to_list() for user in users]


def test_a_fan_gets_more_of_a_kind_and_a_critic_gets_the_other():
    fan, critic = lists("dislikes-attract", "fan", "critic")
    assert sorted(fan[:3]) == ["a4", "a5", "a6"]
    assert [item[0] for item in critic[:3]] == ["b"] * 3


def test_the_latest_taste_comes_first():
    now_b, now_a = lists("taste-drift", "was-a-now-b", "was-b-now-a")
    assert (sorted(now_b[:3]), sorted(now_a[:3])) == (["b4", "b5", "b6"], ["a4", "a5", "a6"])


def test_a_newcomer_gets_what_is_liked_and_fresh():
    (rated,), (dated,) = lists("newcomer-gets-worst", "new"), lists("newcomer-gets-stale", "new")
    assert (rated[0], rated[-1], dated[0]) == ("gem", "dud", "fresh")


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda rec: pickle.loads(pickle.dumps(rec))])
def test_a_copy_of_a_recommender_that_has_served_gives_the_same_lists(copied):
    rec = hf.fit(CASES / "taste-drift.csv", threads=1)
    before = rec.recommend()
    assert copied(rec).recommend().equals(before)


def test_one_star_for_a_genre_repels_it_and_five_attract_it(public_folder):
    ratings, films = (
        pl.read_parquet(public_folder / "movielens" / f"{name}.parquet")
        for name in ("ratings", "items")
    )
    rec = hf.fit(ratings, items=films)
    films = films.join(ratings.group_by("item").len(), on="item").sort("len", descending=True)
    for genre in "Horror", "Western", "Musical", "Animation":
        members = films.filter(pl.col("genres").str.contains(genre))["item"].to_list()
        stranger, critic, fan = (
            rec.recommend(hf.Guest(rated), n=20)["item"].is_in(members).sum()
            for rated in ({}, dict.fromkeys(members[:4], 1), dict.fromkeys(members[:4], 5))
        )
        assert critic <= stranger + 1, genre
        assert fan >= stranger + 5, genre
