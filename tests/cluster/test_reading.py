"""The oracle is `hf.read`, given the whole folder on one machine."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import heedful as hf
from heedful.cluster import portions
from heedful.cluster.connection import connected
from heedful.cluster.reading import read_sharded
from tests.cluster.sites import write_parts

ROWS = 600


@pytest.fixture(scope="module")
def cluster(client):
    with connected(client) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def small_portions(monkeypatch):
    monkeypatch.setattr(portions, "PORTION_ROWS", 200)


def pairs(**columns):
    """So few users and items that most pairs come again, in other parts."""
    random = np.random.default_rng(0)
    ids = {"user": random.integers(25, size=ROWS), "item": random.integers(12, size=ROWS)}
    return pl.DataFrame(ids | columns, strict=False)


def stars(top=5):
    return np.random.default_rng(1).integers(1, top + 1, ROWS).tolist()


def assert_read_alike(cluster, source, **options):
    spread, alone = read_sharded(cluster, source, **options), hf.read(source, **options)
    for name in "users", "items":
        ours, theirs = getattr(spread, name), getattr(alone, name)
        assert (ours.texts, ours.integer) == (theirs.texts, theirs.integer)
    matrices = [(spread.ratings, alone.ratings), (spread.follows, alone.follows)]
    matrices += [(spread.shards.collect(), alone.ratings)]
    matrices += [(spread.shards.transposed().collect(), alone.ratings.transposed())]
    matrices += [(spread.ratings.transposed(), alone.ratings.transposed())]
    for ours, theirs in matrices:
        assert ours.shape == theirs.shape
        np.testing.assert_equal(ours.arrays, theirs.arrays)
    np.testing.assert_equal(spread.times, alone.times)
    np.testing.assert_equal(*(data.history and vars(data.history) for data in (spread, alone)))
    assert (spread.catalogue and spread.catalogue.titles) == (
        alone.catalogue and alone.catalogue.titles
    )
    assert spread.feedback == alone.feedback
    assert asdict(spread.report) == asdict(alone.report)
    return spread


TIMES = np.random.default_rng(2).integers(1_600_000_000, 1_600_000_050, ROWS).tolist()
# Some kinds, and the returns, come only in late parts.
KINDS = ["view"] * 300 + np.random.default_rng(3).choice(["buy", "cart", "retract"], 300).tolist()
CASES = {
    "kinds": (pairs(event=KINDS, time=TIMES), "counts"),
    "steps": (pairs(step=TIMES), "visits"),
    "returns, guests and titles": (
        pairs(qty=[2] * 500 + [-1] * 100).with_columns(
            pl.col("user").replace(3, None).cast(pl.String), title=pl.format("No. {}", "item")
        ),
        "counts",
    ),
    "titles that differ in late parts only": (
        pairs(title=["Same"] * 200 + [f"Review {n}" for n in range(400)]),
        "visits",
    ),
    "a scale below 0": (pairs(rating=[5] * 500 + [-5, -2] * 50), "stars from -5 to 5"),
    "the last repeat wins": (pairs(rating=stars()), "stars out of 5"),
    "the latest repeat wins": (pairs(rating=stars(), time=TIMES), "stars out of 5"),
    "counts add up": (pairs(plays=stars()), "counts"),
    "visits add up": (pairs(page=["home"] * ROWS), "visits"),
    "one part has the halves": (pairs(rating=[*stars()[1:], 2.5]), "stars out of 5, with halves"),
    "one part has the top": (pairs(rating=stars()[:500] + [10] * 100), "stars out of 10"),
    "no part has enough at the top": (pairs(rating=[1, 2, 3, 5, 7] * 120), "stars out of 7"),
    "a part has no values": (pairs(rating=[None] * 200 + stars()[200:]), "stars out of 5"),
    "some rows have no time": (
        pairs(rating=stars(), time=[None] * 170 + TIMES[170:-9] + [None] * 9),
        "stars out of 5",
    ),
    "ids are spelled two ways": (
        pairs(user=["zoé", " zoe\u0301 ", "007", "7"] * 75 + ["7 ", "Ωmega", "a/b"] * 100),
        "visits",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_parts_read_as_the_whole_table_does(cluster, tmp_path, case):
    frame, feedback = CASES[case]
    data = assert_read_alike(cluster, write_parts(frame, tmp_path / "r[1]", 11))
    assert str(data.feedback) == feedback
    assert data.report.repeats > 0


def test_the_other_tables_and_options_apply(cluster, tables, tmp_path):
    frame = pairs(given=stars()).rename({"user": "who"})
    frame.write_parquet(tmp_path / "one.parquet")
    options = {"columns": {"ratings.user": "who", "rating": "given"}, "scale": 8, "mutual": True}
    others = {"follows": tables["follows"], "items": tables["items"]}
    data = assert_read_alike(cluster, tmp_path / "one.parquet", **others, **options)
    assert data.feedback.scale == 8
    assert list(data.catalogue.attributes) == ["price"]


def test_a_column_may_be_in_the_folders_names(cluster, tmp_path):
    for (rating,), part in pairs(rating=stars()).group_by("rating"):
        (folder := tmp_path / f"rating={rating}").mkdir()
        part.drop("rating").write_parquet(folder / "0.parquet")
    assert assert_read_alike(cluster, tmp_path).feedback.kind == "stars"


def test_a_large_tables_scale_is_judged_in_proportion(cluster, tmp_path):
    frame = pairs(rating=[7] * 105 + [1, 2, 3, 4, 5] * 99)
    assert assert_read_alike(cluster, write_parts(frame, tmp_path / "r", 2)).feedback.scale == 7


@pytest.mark.parametrize(
    ("cell", "problem"), [(-2, "is negative"), (55, "is above 5, unlike nearly all the others")]
)
def test_a_bad_value_is_named_with_its_file_and_row(cluster, tmp_path, cell, problem):
    values = stars()
    values[412] = cell
    folder = write_parts(pairs(rating=values), tmp_path / "r", 6)
    with pytest.raises(
        hf.HeedfulError, match=rf'part-4\.parquet, row 13: rating "{cell}" {problem}'
    ):
        read_sharded(cluster, folder)


def test_a_damaged_or_unlike_part_is_refused(cluster, tmp_path):
    folder = write_parts(pairs(rating=stars()), tmp_path / "r", 1)
    pairs(plays=stars()).write_parquet(folder / "part-1.parquet")
    with pytest.raises(hf.HeedfulError, match="cannot be read as one table"):
        read_sharded(cluster, folder)
    (folder / "part-1.parquet").write_text("user,item\n")
    with pytest.raises(hf.HeedfulError, match=r"part-1\.parquet: it cannot be read"):
        read_sharded(cluster, folder)


def test_ids_that_only_some_portions_take_for_floats_are_left_to_one_reader(cluster, tmp_path):
    pairs(item=["2.0"] * (ROWS - 1) + ["2.1"]).write_parquet(path := tmp_path / "t.parquet")
    assert read_sharded(cluster, path) is None
