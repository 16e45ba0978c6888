import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.models.community import Community
from tests.recommender import town


def found_for(items, rated):
    """Each unrated item's look-alikes and weights, by item number."""
    data = hf.read(
        pl.DataFrame({"user": 0, "item": range(rated)}), items=items.with_row_index("item")
    )
    rows = np.arange(len(items), dtype=np.int32)
    community = Community(data)
    unrated, weights = community.likeness.stand_ins(rows, Executor(2))
    return {
        data.items.id(item): (
            [data.items.id(row) for row in weights.row(place)[0]],
            weights.row(place)[1],
        )
        for place, item in enumerate(unrated)
    }


def test_the_nearest_rated_item_weighs_most():
    random = np.random.default_rng(0)
    price, kind = random.lognormal(4, 1, 200), random.choice(list("abc"), 200)
    found = found_for(pl.DataFrame({"price": price, "kind": kind}), 150)
    assert sorted(found) == list(range(150, 200))
    share_below = (price[:, None] > price[:150]).mean(1) + (price[:, None] == price[:150]).mean(
        1
    ) / 2
    for item, (others, weights) in found.items():
        gaps = np.minimum(2 * abs(share_below - share_below[item]), 1) + (kind != kind[item])
        assert gaps[others[weights.argmax()]] == pytest.approx(gaps[:150].min())
        assert weights.sum() == pytest.approx(1)


def test_a_rare_category_is_found_in_a_large_catalogue():
    number = np.arange(30_050)
    items = pl.DataFrame({"author": [f"a{n % 5000}" for n in number], "open": number % 2 == 0})
    found = found_for(items, 30_000)
    assert len(found) == 50
    for item, (others, _) in found.items():
        assert {other % 5000 for other in others} == {item % 5000}


def test_shared_tags_count_without_an_exact_match():
    genres = ["drama|war", "comedy|family", "horror", "comedy|family|music", "musical"]
    found = found_for(pl.DataFrame({"genres": genres}), 3)
    assert {item: others for item, (others, _) in found.items()} == {3: [1]}


def test_an_item_with_nothing_in_common_stands_in_for_none():
    items = pl.DataFrame({"kind": ["a", "a", "b", "b", "c", None, "b"]})
    assert {item: others for item, (others, _) in found_for(items, 4).items()} == {6: [2, 3]}


@pytest.mark.parametrize("model", ["blend", "htpf", "als"])
def test_unrated_items_surface_for_those_who_like_their_kind(model):
    rec = town.fresh(model)
    rec.update(items=[{"item": coast, "coast": coast} for coast in ("north", "south")])
    for user, near, far in (
        ("u0", "i60", "i61"),
        ("u1", "north", "south"),
        ("u40", "south", "north"),
    ):
        order = town.listed(rec.recommend(user, n=100))
        assert order.index(near) < 30
        assert order.index(near) < order.index(far)


def test_attributes_can_first_arrive_by_update():
    rec = hf.fit(hf.read(town.RATINGS), "htpf")
    rec.update(items=town.RECORDS)
    assert town.listed(rec.recommend("u40", among=["i60", "i61"])) == ["i61", "i60"]
    assert town.listed(rec.recommend("u0", among=["i60", "i61"])) == ["i60", "i61"]
