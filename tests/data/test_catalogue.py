"""Picking attributes, changing them, saving them and filtering on them."""

import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful import HeedfulError
from heedful.data.catalogue import Catalogue
from heedful.data.filters import mask
from heedful.data.io.items import read_catalogue, read_items
from tests.data.plain import records_of, refusal

STAYS = [
    {"id": "a", "name": "=1+1", "Price": 80, "city": "Oslo", "in stock": "yes", "tags": ["x", "y"]},
    {"id": "b", "name": "<script>", "Price": 200, "city": "Rome", "in stock": "no", "tags": ["y"]},
    {"id": "c", "name": None, "Price": None, "city": None, "in stock": None, "tags": []},
    {"id": "d", "name": "Åse", "Price": 1250, "city": "OSLO ", "in stock": "yes", "tags": ["z"]},
    {"id": "e", "name": "E", "Price": 95.5, "city": "Oslo", "in stock": "no", "tags": ["x"]},
]


def listings():
    return [
        {
            "Unnamed: 0": at,
            "id": 9000 + at,
            "listing_url": f"https://example.org/rooms/{at}",
            "name": f"Room {at}",
            "description": f"A bright room, number {at}, near the park and all the cafés",
            "host_id": 500 + at,
            "host_name": f"Host{at}",
            "host_since": f"2020-01-{at % 28 + 1:02}",
            "amenities": '["Wifi", "Oven"]',
            "license": "",
            "zip": f"0{2130 + at % 3}",
            "room_type": ["Entire home", "Private room"][at % 2],
            "superhost": "tf"[at % 2],
            "price": f"${at * 25:,}.00",
            "response_rate": f"{at}%" if at % 2 else "N/A",
            "country": "NA",
            "nights": 2,
            "floor": at if at % 3 else "ground",
            "beds": at % 3 or "studio",
        }
        for at in range(60)
    ]


def test_usable_attributes_are_picked_from_a_listings_table(write):
    pl.DataFrame(listings()).write_csv("listings.csv")
    items, catalogue = read_catalogue("listings.csv")
    assert records_of(items, catalogue)["9059"] == {
        "zip": "02132",
        "room_type": "Private room",
        "superhost": False,
        "price": 1475,
        "response_rate": 59,
        "nights": 2,
        "beds": "2",
        "host_id": "559",
        "host_since": "2020-01-04",
        "amenities": "Wifi|Oven",
    }
    assert catalogue.left_out == {
        "Unnamed: 0": "row numbers",
        "listing_url": "links",
        "license": "empty",
        "country": "empty",
        "floor": 'numbers mixed with text such as "ground"',
    }
    assert list(catalogue.texts) == ["description", "host_name", "amenities"]
    assert list(catalogue.extras) == ["host_id", "host_since", "zip"]
    assert mask("host_id=500", catalogue).sum() == 1
    assert "left out (links)" in refusal(mask, "listing_url=x", catalogue)


@pytest.mark.parametrize(
    "names", [["Host Name", "nights:category"], {"host_name": None, "nights": "category"}]
)
def test_attributes_can_be_named_and_typed(names):
    assert read_catalogue(listings(), names)[1].record(0) == {"host_name": "Host0", "nights": "2"}
    assert 'no attribute "cost"' in refusal(read_catalogue, listings(), ["cost"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("item,price\na,5\nb,6\na,7\n", 'line 4: item "a" has another price at t.csv, line 2'),
        ("item,price,price\na,5,6\n", 'two columns are called "price"'),
        ("item,title,price\na,A,5\nb,B,6\nTotal,,11\n", "line 4"),
    ],
)
def test_a_doubtful_items_table_is_refused(write, content, words):
    assert words in refusal(read_catalogue, write(content))


def test_an_upsert_changes_only_what_it_names():
    items, catalogue = read_catalogue(STAYS)
    original, before = catalogue.copy(), records_of(items, catalogue)
    changes = read_items(
        [{"item": "a", "price": "$90"}, {"item": "b", "city": None}, {"item": "f", "city": "7"}],
        catalogue,
    )
    catalogue.upsert(items.extend(changes.ids), changes)
    assert records_of(items, catalogue) == before | {
        "a": before["a"] | {"Price": 90},
        "b": before["b"] | {"city": None},
        "f": before["c"] | {"city": "7"},
    }
    assert catalogue.titles == ["=1+1", "<script>", None, "Åse", "E", None]
    assert (len(original), original.record(0)) == (5, before["a"])


@pytest.mark.parametrize("change", [{"price": "cheap"}, {"price": np.inf}, {"in_stock": "maybe"}])
def test_a_change_must_fit_the_attributes_kind(change):
    assert "row 1" in refusal(read_items, [{"item": "a", **change}], read_catalogue(STAYS)[1])


def test_a_column_that_was_empty_can_be_filled_later_and_links_stay_out():
    catalogue = read_catalogue(listings())[1]
    changes = read_items([{"id": 9000, "license": 5, "listing_url": "x"}], catalogue)
    assert list(changes.kinds) == ["license"]


def test_growing_one_item_at_a_time_seldom_copies():
    catalogue = read_catalogue(STAYS)[1]
    change, homes = read_items([{"item": "x", "price": 1}], catalogue), []
    for row in range(5, 2000):
        catalogue.upsert(np.array([row]), change)
        homes.append(catalogue.attributes["city"].values.ctypes.data)
    assert np.count_nonzero(np.diff(homes)) < 30
    assert np.isnan(catalogue.attributes["city"].values[5:]).all()


@pytest.mark.parametrize("table", [STAYS, [("a",)]])
def test_a_catalogue_survives_arrays_with_no_nan(table):
    items, catalogue = read_catalogue(table)
    meta, arrays = catalogue.to_arrays()
    assert all(np.isfinite(array).all() for array in arrays.values())
    again = Catalogue.from_arrays(json.loads(json.dumps(meta)), arrays)
    assert records_of(items, again) == records_of(items, catalogue)
    assert again.titles == catalogue.titles


@pytest.mark.parametrize(
    ("where", "passing"),
    [
        ("price<=200", "abe"),
        (" Price < 200 ", "ae"),
        ("price>=$1,250.00", "d"),
        ("price=95,5", "e"),
        ("price!=80|200", "cde"),
        ("in_stock=true", "ad"),
        ("in stock==0", "be"),
        ("city=oslo", "ade"),
        ("city='Rome'|Paris", "b"),
        ("city!=Oslo", "bc"),
        ("city=Paris", ""),
        ("tags=y", "ab"),
        ("tags!=y", "cde"),
        (["city=Oslo", "price>80", "in_stock=yes"], "d"),
    ],
)
def test_a_filter_passes_the_right_items(where, passing):
    items, catalogue = read_catalogue(STAYS)
    assert "".join(np.array(items.texts)[mask(where, catalogue)]) == passing


def test_a_single_precision_attribute_equals_what_was_typed():
    frame = pl.DataFrame({"item": ["a"], "km": pl.Series([4.1], dtype=pl.Float32)})
    assert mask("km=4.1", read_catalogue(frame)[1]).all()


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("cost<5", 'the items have "Price", "city"'),
        ("price", "write an attribute"),
        ("price=<5", "write an attribute"),
        ("price<cheap", "not a finite number"),
        ("price<nan", "a value that it can have"),
        ("price<1|2", "one value"),
        ("city<Rome", "use = or !="),
        ("city=Oslo and price<90", "one filter at a time"),
        ("in_stock=maybe", "not true or false"),
        ({"price": 5}, "a filter is text"),
        (["price<5"] * 101, "over 100 filters"),
    ],
)
def test_a_bad_filter_is_explained(where, words):
    assert words in refusal(mask, where, read_catalogue(STAYS)[1])
    assert "--items" in refusal(mask, "price<5", None)


PIECES = ["price", "city", "in stock", "Oslo", "true", "1e999", "nan", *"<>=!|'\"()$-5., \n"]
CATALOGUE = read_catalogue(STAYS)[1]


@settings(max_examples=300)
@given(
    st.tuples(
        st.sampled_from(["", "price<", "price=", "city!=", "in_stock="]),
        st.lists(st.sampled_from(PIECES), max_size=5).map("".join) | st.text(),
    ).map("".join)
)
def test_any_filter_text_gives_a_mask_or_a_clear_error(where):
    try:
        allowed = mask(where, CATALOGUE)
    except HeedfulError:
        return
    assert (allowed.dtype, allowed.shape) == (bool, (5,))
    assert allowed[2] == bool(re.match("[^<>=]+(!=|<>|≠)", where))


def test_a_cleared_item_leaves_nothing_behind():
    table = {"item": ["a", "b"], "title": ["Attic", "Barn"], "type": ["flat", "farm"]}
    table |= {"host_id": ["h1", "h2"], "tags": ["x|y", "z"], "embedding": [[0.5, 1], [2, 3]]}
    catalogue = read_catalogue(table)[1]
    catalogue.clear(0)
    assert (set(catalogue.record(0).values()), catalogue.titles) == ({None}, [None, "Barn"])
    assert catalogue.texts == {"tags": [None, "z"]}
    assert catalogue.vectors["embedding"].tolist() == [[0, 0], [2, 3]]
    taken = catalogue.take(np.arange(2))
    assert [held.levels for held in taken.columns.values()] == [["farm"], ["z"], ["h2"]]
    assert [taken.record(row) for row in (0, 1)] == [catalogue.record(row) for row in (0, 1)]


def test_reading_text_does_not_load_polars(write):
    code = "import sys, heedful.data.io.named as n, heedful.data.io.export"
    code += "; n.read_named(sys.argv[1]); assert 'polars' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, write("user,item\nann,p1\n")], check=True)
