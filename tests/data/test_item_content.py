"""Texts, tags, vectors, dates, places and codes in a catalogue."""

import json
import math
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.data.catalogue import Catalogue
from heedful.data.filters import mask
from heedful.data.io.items import read_catalogue, read_items
from heedful.data.io.writing import write_tables
from heedful.data.place import check_point
from tests.data.plain import records_of, refusal

FIELDS = ("item", "description", "tags", "embedding", "added", "lat", "lng", "host_id", "price")
ROWS = [
    ("a", "Près du port", ["sea", "old"], [0.5, 1, 0], "2024-01-01 18:00", 42.36, -71.06, 7, 80),
    ("b", "=A loft", ["old"], [0.25, 0, -2], "2023-12-31", 51.5, -0.12, 7, 95),
    ("c", None, None, None, None, None, None, 9, 60),
    ("d", "海の近く", ["sea"], [1.5, 1, 1], "2024-03-10", -42.36, 108.94, 12, 70),
]
RECORDS = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]
NOW = int(datetime(2024, 3, 20, tzinfo=UTC).timestamp() * 1e6)


def passing(where, table=RECORDS, **more):
    items, catalogue = read_catalogue(table)
    return "".join(np.array(items.texts)[mask(where, catalogue, **more)])


def contents(items, catalogue):
    vectors = {name: held.tolist() for name, held in catalogue.vectors.items()}
    return records_of(items, catalogue), catalogue.texts, vectors, catalogue.kinds


def test_each_column_finds_its_home():
    catalogue = read_catalogue(RECORDS)[1]
    assert list(catalogue.attributes) == ["tags", "price"]
    assert [one.kind for one in catalogue.extras.values()] == [
        "date",
        "latitude",
        "longitude",
        "code",
    ]
    assert catalogue.texts == {
        "description": ["Près du port", "=A loft", None, "海の近く"],
        "tags": ["sea|old", "old", None, "sea"],
    }
    assert catalogue.vectors["embedding"].tolist() == [row[3] or [0, 0, 0] for row in ROWS]
    assert catalogue.added.tolist()[::2] == [1_704_132_000 * 10**6, -(2**63)]


@pytest.mark.parametrize(
    "cells",
    [
        ["Sci Fi|War", "War", "Noir|Sci Fi"],
        ["Sci Fi, War", "War", "Noir,Sci Fi"],
        ['["Sci Fi", "War"]', '["War"]', '["Noir", "Sci Fi"]'],
        ["['Sci Fi', 'War']", "['War']", "['Noir' 'Sci Fi']"],
        ['{"Sci Fi",War}', "{War}", '{Noir,"Sci Fi"}'],
        ["[{'name': 'Sci Fi'}, {'id': 2, 'name': 'War'}]", '[{"name": "War"}]', "[Noir, Sci Fi]"],
    ],
)
def test_tags_are_the_same_however_they_are_written(cells):
    table = {"item": [*"abc"], "sort": cells}
    assert read_catalogue(table)[1].texts == {"sort": ["Sci Fi|War", "War", "Noir|Sci Fi"]}
    assert (passing("sort=war", table), passing("sort=Sci Fi, War", table)) == ("ab", "a")


def test_a_comma_inside_a_name_makes_no_tags():
    table = {"item": [*"abc"], "city": ["Portland, OR", "Portland, ME", "Salem, OR"]}
    assert (passing("city=Portland, OR", table), passing("city=OR", table)) == ("a", "")


def test_more_sets_of_tags_than_a_category_holds_are_still_text_and_still_filter():
    table = {"item": range(12_000), "tags": [[f"t{at}", f"k{at % 3}"] for at in range(12_000)]}
    catalogue = read_catalogue(table)[1]
    assert (catalogue.texts["tags"][7], mask("tags=k0", catalogue).sum()) == ("t7|k1", 4000)


@pytest.mark.parametrize("spell", [list, np.array, json.dumps, lambda v: " ".join(map(str, v))])
def test_vectors_are_the_same_however_they_are_written(spell):
    vectors = np.random.default_rng(0).normal(size=(1100, 8)).astype(np.float32)
    table = pl.DataFrame({"item": range(1100), "x": [spell(v) for v in vectors.tolist()]})
    np.testing.assert_array_equal(read_catalogue(table)[1].vectors["x"], vectors)


def test_numbered_columns_are_one_vector_beyond_the_limit_on_attributes():
    table = {"item": ["a"], **{f"emb_{at}": [at / 2] for at in range(300)}, "price": [3]}
    assert read_catalogue(table)[1].vectors["emb"].tolist() == [[at / 2 for at in range(300)]]


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("added>=2024-01-01", "ad"),
        ("added<=2024-01-01", "ab"),
        ("added>2024-01-01", "d"),
        ("added=1 Jan 2024", "a"),
        ("added!=2024", "bc"),
        ("added<2024-01-01 12:00", "b"),
        ("added=2024-03|2023", "bd"),
        ("added in the last 30 days", "d"),
        ("added within the past week", ""),
        ("added>=now-80d", "abd"),
        ("added<2 months ago", "ab"),
        ("lat>45", "b"),
        ("host_id=7", "ab"),
    ],
)
def test_dates_coordinates_and_codes_filter(where, wanted):
    assert passing(where, now=NOW) == wanted


@pytest.mark.parametrize(
    ("where", "words"),
    [("added>01/02/2024", "2024-01-31"), ("distance<2", "near"), ("description=x", "as a text")],
)
def test_a_filter_that_cannot_be_met_says_why(where, words):
    assert words in refusal(passing, where)


def test_distances_agree_with_the_haversine_formula():
    random = np.random.default_rng(1)
    points = np.vstack(
        (random.uniform(-1, 1, (200, 2)) * (90, 180), random.normal((10, 179), 0.1, (200, 2)))
    )
    place = read_catalogue(
        {"item": range(400), "latitude": points[:, 0], "longitude": points[:, 1]}
    )[1].place
    for (north, east), km in zip(np.radians(points), place.distances((10, 179)), strict=True):
        here = math.radians(10), math.radians(179)
        sideways = math.cos(north) * math.cos(here[0]) * math.sin((east - here[1]) / 2) ** 2
        half = math.sqrt(math.sin((north - here[0]) / 2) ** 2 + sideways)
        assert km == pytest.approx(2 * 6371.0088 * math.asin(half), rel=1e-5, abs=0.002)


def test_a_request_brings_its_own_distances():
    km = read_catalogue(RECORDS)[1].place.distances((42.36, -71.05))
    assert passing("distance<=2", extra={"distance": km}) == "a"
    assert passing("distance>20000", extra={"distance": km}) == "d"
    for wrong in [(91, 0), (0, math.nan), "42", (1, 2, 3), None, ("a", "b")]:
        assert "latitude" in refusal(check_point, wrong)


def test_an_update_changes_only_what_it_names():
    items, catalogue = read_catalogue(RECORDS)
    assert np.isnan(catalogue.place.distances((0, 0))[2])
    before = catalogue.copy()
    records = [
        {"item": "a", "description": None, "lat": 0},
        {"item": "e", "Tags": "new, sea", "embedding": "[1, 2, 3]", "lat": 0, "lng": 0},
        {"item": "b", "added": 1_700_000_000, "host_id": "h2", "summary": "Small"},
    ]
    changes = read_items(records, catalogue)
    catalogue.upsert(items.extend(changes.ids), changes)
    assert catalogue.texts["description"] == [None, "=A loft", None, "海の近く", None]
    assert catalogue.texts["summary"] == [None, "Small", None, None, None]
    assert catalogue.vectors["embedding"][[0, 4]].tolist() == [[0.5, 1, 0], [1, 2, 3]]
    assert mask(["tags=new"], catalogue).tolist() == [False] * 4 + [True]
    assert catalogue.place.distances((0, -71.06))[0] == catalogue.place.distances((0, 0))[4] == 0
    assert catalogue.record(1)["added"] == "2023-11-14T22:13:20"
    assert before.texts["description"][0] == "Près du port"


@pytest.mark.parametrize(
    "change",
    [{"embedding": [1, 2]}, {"embedding": [1, 2, math.nan]}, {"lat": 95}, {"added": "soon"}],
)
def test_a_change_must_fit_its_column(change):
    assert "row 1" in refusal(read_items, [{"item": "a", **change}], read_catalogue(RECORDS)[1])


def test_everything_survives_arrays():
    items, catalogue = read_catalogue(RECORDS)
    meta, arrays = catalogue.to_arrays()
    again = Catalogue.from_arrays(json.loads(json.dumps(meta)), arrays)
    assert contents(items, again) == contents(items, catalogue)


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_everything_survives_being_written(tmp_path, format):
    data = hf.read([("ann", "a")], items=RECORDS)
    ratings, items = write_tables(data, tmp_path, format)
    again = hf.read(ratings, items=items)
    assert contents(again.items, again.catalogue) == contents(data.items, data.catalogue)


def test_a_spreadsheets_days_codes_and_minus_signs(write):
    path = write("item,added,host_id,margin\na,45365,17.0,5-\nb,45366,18.0,3\n")
    assert read_catalogue(path)[1].record(0) == {
        "added": "2024-03-14",
        "host_id": "17",
        "margin": -5,
    }


@pytest.mark.parametrize(("before", "more"), [(9_999, 5), (3, 10_001), (10_001, 2)])
def test_an_update_is_never_refused_for_its_sets_of_tags(before, more):
    rows = [{"item": at, "tags": [f"t{at}", "k"]} for at in range(before + more)]
    items, catalogue = read_catalogue(rows[:before])
    assert mask("tags=k", catalogue).sum() == before
    changes = read_items(rows[before:], catalogue)
    catalogue.upsert(items.extend(changes.ids), changes)
    assert mask("tags=k", catalogue).sum() == len(rows)
