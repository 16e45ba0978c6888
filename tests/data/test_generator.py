"""Generated data, the example, and writing either as tables."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.sparse import csr_array

import heedful as hf
from heedful.compute.executor import Executor
from heedful.data import generator
from heedful.data.io.named import read_named
from heedful.data.io.writing import tables, write_tables
from tests.data.plain import follows_of, ratings_of, refusal


@pytest.mark.parametrize("popularity", ["heavy", "flat"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 0), (5, 3, 15, 20), (900, 40, 70, 5), (300, 200, 9000, 2000)]
)
def test_sizes_are_exact_with_no_repeats_or_self_follows(shape, popularity):
    data = hf.generate(*shape, popularity=popularity)
    follows = follows_of(data)
    assert (len(data.users), len(data.items), len(ratings_of(data)), len(follows)) == shape
    assert all(user != target for user, target in follows)
    assert (np.diff(data.ratings.entry_rows() * shape[1] + data.ratings.indices) > 0).all()
    assert set(data.ratings.values) <= {1, 2, 3, 4, 5}


def test_a_seed_gives_the_same_data_on_any_number_of_threads(monkeypatch):
    made = []
    for threads, seed in [(1, 3), (4, 3), (4, 4)]:
        monkeypatch.setattr(generator, "Executor", lambda threads=threads: Executor(threads))
        matrix = hf.generate(5000, 2000, 400_000, 20_000, seed).ratings
        made.append(b"".join(array.tobytes() for array in matrix.arrays))
    assert made[0] == made[1] != made[2]


def test_popularity_is_heavy_tailed_or_flat():
    def top_share(popularity):
        counts = hf.generate(3000, 2000, 60_000, popularity=popularity).ratings.column_counts()
        return np.sort(counts)[-200:].sum() / counts.sum()

    assert top_share("heavy") > 0.5
    assert top_share("flat") < 0.2


def test_tastes_are_planted_in_what_people_rate_and_how():
    planted = generator.plant(2000, 1500, 40_000, 0, 0, topics=10)
    ratings = planted.data.ratings
    own = planted.topics[ratings.indices] == planted.tastes[ratings.entry_rows(), 0]
    assert own.mean() > 0.4
    assert ratings.values[own].mean() > ratings.values[~own].mean() + 0.3


def test_follows_carry_signal_beyond_shared_taste():
    planted = generator.plant(2000, 3000, 60_000, 12_000, 0, popularity="flat", topics=5)
    ratings, follows = planted.data.ratings, planted.data.follows
    seen = csr_array((np.ones(ratings.nnz), ratings.indices, ratings.indptr))
    # Each person's stand-in has the same two topics.
    order = np.lexsort(planted.tastes.T)
    alike = np.empty_like(order)
    alike[order] = np.roll(order, 1)
    real, control = (
        (seen[follows.entry_rows()] * seen[targets]).sum()
        for targets in (follows.indices, alike[follows.indices])
    )
    assert real > 2 * control


@pytest.mark.parametrize("options", [{"ratings": 10**12}, {"users": 0}, {"popularity": "odd"}])
def test_an_impossible_request_is_refused(options):
    assert "must be" in refusal(hf.generate, **options)


def test_the_example_is_labelled_and_readable():
    data = hf.example()
    assert "Generated" in str(data.report)
    assert (data.users.rows(["ann", "bob"]) >= 0).all()
    assert data.items.texts[:2] == ["h1", "h2"]
    assert len(set(data.catalogue.titles)) == len(data.items)
    assert {a.kind for a in data.catalogue.attributes.values()} == {"number", "boolean", "category"}


def test_people_in_the_example_choose_near_their_own_price():
    frames = tables(hf.example())
    shown = frames["choices"].join(frames["items"], on="item").with_columns(pl.col("price").log())
    spreads = shown.group_by("user", "chosen").agg(pl.col("price").std())
    chosen, passed = (spreads.filter(chosen=flag)["price"].mean() for flag in (1, 0))
    assert chosen < 0.7 * passed


def test_reasons_in_the_example_come_from_both_taste_and_attributes():
    rec = hf.fit(hf.example())
    for user in ("ann", "bob"):
        reasons = rec.explain(user, rec.recommend(user)["item"][0])
        parts = dict(reasons.select("signal", "contribution").rows())
        assert 0.25 < parts["taste"] / parts["price"] < 4


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_written_tables_read_back_equal(tmp_path, format):
    data = hf.example()
    again = tables(hf.read(*write_tables(data, tmp_path / "new", format)))
    assert list(again) == ["ratings", "follows", "items", "choices"]
    for name, frame in tables(data).items():
        assert_frame_equal(again[name], frame)


@pytest.mark.parametrize(
    "rows", [[("a", "b")], [("a", "b", 0.5), ("a", "c", None)], [("a", "b", 99)]]
)
def test_each_kind_of_feedback_survives_writing(tmp_path, rows):
    data = hf.read(rows)
    again = hf.read(*write_tables(data, tmp_path))
    assert (ratings_of(again), again.feedback) == (ratings_of(data), data.feedback)


def test_a_name_stands_for_a_set_unless_a_file_has_it(write):
    assert read_named("example").ratings.nnz == hf.example().ratings.nnz
    assert follows_of(read_named("example", [("ann", "bob")])) == {("ann", "bob")}
    assert read_named("example", kind="visits").feedback.kind == "visits"
    assert read_named(write("ann,h1\n", "example")).ratings.nnz == 1
