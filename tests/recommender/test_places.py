"""Dates and places in a list's filters."""

import pytest

import heedful as hf
from tests.recommender.town import listed

ITEMS = [
    {"item": "pier", "latitude": 42.360, "longitude": -71.050, "added": "2024-03-20"},
    {"item": "park", "latitude": 42.355, "longitude": -71.070, "added": "2023-05-01"},
    {"item": "farm", "latitude": 42.600, "longitude": -71.900, "added": "2024-02-25"},
]
VISITS = [{"user": "ann", "item": row["item"], "time": "2024-04-01"} for row in ITEMS]


@pytest.fixture
def rec():
    return hf.fit(VISITS, "popular", items=ITEMS)


def test_near_gives_each_request_its_own_distances(rec):
    assert set(listed(rec.trending(near=(42.36, -71.06), where="distance<=2"))) == {"pier", "park"}
    assert listed(rec.trending(near=(42.6, -71.89), where="distance<=2")) == ["farm"]
    with pytest.raises(hf.HeedfulError, match="needs a point"):
        rec.trending(where="distance<=2")


def test_dates_order_the_newest_and_the_last_days_end_at_the_sites_present(rec):
    assert listed(rec.newest()) == ["pier", "farm", "park"]
    recent = "added in the last 30 days"
    assert listed(rec.newest(where=recent)) == ["pier"]
    assert listed(rec.newest(where=recent, at="2024-03-21")) == ["pier", "farm"]
    rec.update([{"user": "bob", "item": "park", "time": f"2024-05-0{day}"} for day in (1, 2, 3)])
    assert listed(rec.newest(where=recent)) == []
