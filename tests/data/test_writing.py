"""heedful reads back what it wrote, and the generated sets are what they claim."""

import csv

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.data.io.export import write_table
from heedful.data.io.named import read_named
from heedful.data.io.writing import tables, write_tables

PAIRS = {"user": [*"aaab"], "item": [*"yxyx"]}


def same(one, other):
    assert (one.feedback, one.users.texts) == (other.feedback, other.users.texts)
    assert one.history.order == other.history.order
    for mine, theirs in zip(one.history.events, other.history.events, strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(
    "columns",
    [
        {"event": ["view", "cart", "purchase", "unlike"]},
        {"step": [2, 1, 3, 1]},
        {"time": [5, 5, 9, 7], "quantity": [3, 1, -1, 2]},
        {"time": [5, 5, 9, 7], "rating": [-9.5, -3, -1, 8]},
        {"time": [5, 5, 9, 7], "rating": [4, None, None, 2], "event": ["", "view", "dislike", ""]},
        {"time": [5, 5, 5, 5], "item": [*"zyxx"]},
    ],
)
def test_a_history_comes_back_whole(tmp_path, columns, format):
    data = hf.read(PAIRS | columns)
    same(hf.read(*write_tables(data, tmp_path, format)), data)


def test_ids_that_look_like_formulas_come_back_and_stay_inert(tmp_path):
    ids = ["+Kx9/aQ3Zw==", "'+Kx9/aQ3Zw==", "=1+1", '=A("x,y")', "@ann", "'tis", "-5"]
    write_table([pl.DataFrame({"user": ids, "item": ids})], tmp_path / "r.csv")
    assert sorted(hf.read(tmp_path / "r.csv").users.texts) == sorted(ids)
    with (tmp_path / "r.csv").open() as file:
        assert [row[0] for row in csv.reader(file) if row[0][0] in "=+-@"] == ["@ann", "-5"]


def test_the_shop_has_kinds_repeats_and_no_event_before_its_product():
    data = hf.example(name="shop")
    assert set(data.report.events) == {"view", "cart", "purchase", "remove_from_cart"}
    assert "repeats=True" in str(data.report)
    events = data.history.events
    assert (events.times >= data.catalogue.added[events.items]).all()
    assert list(data.catalogue.texts) == ["description"]
    same(read_named("shop"), data)


def test_searchers_for_rentals_pick_nearer_places():
    data = hf.example(name="rentals")
    km, chosen = data.choices.attributes["distance"].values, data.choices.chosen
    assert km[chosen].mean() < 0.8 * km[~chosen].mean()
    assert (data.catalogue.place.distances((42.36, -71.06)) < 1).sum() > 100
    assert "distance" not in tables(data)["items"].columns
