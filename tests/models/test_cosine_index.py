"""Nearest rows through the rounded screen, against a full float64 ranking."""

import numpy as np
import pytest

from heedful.compute.vectors import pad_rows
from heedful.models.factors.cosine_index import CosineIndex


def ranking(vector, table, support):
    table, vector = table.astype(float), vector.astype(float)
    sizes = np.linalg.norm(table, axis=1) * np.linalg.norm(vector)
    return table @ vector / np.maximum(sizes, 1e-300) * support / (support + 3)


def rows_of(kind, rng, count, factors):
    rows = rng.normal(size=(count, factors))
    if kind == "nearly alike":  # Closer together than the rounding can tell apart.
        return 1 + 0.01 * rows
    return rows * 10.0 ** rng.integers(-8, 8, (count, 1)) if kind == "any size" else rows**5


@pytest.mark.parametrize("factors", [3, 32, 200])
@pytest.mark.parametrize("kind", ["nearly alike", "any size", "spiky"])
def test_the_nearest_rows_are_exact_before_and_after_changes(kind, factors):
    rng = np.random.default_rng(factors)
    table, support = pad_rows(rows_of(kind, rng, 900, factors)), rng.choice([0, 1, 50, 50], 900)
    table[7] = 0
    ties = rng.integers(0, 2**32, 900, np.uint32)
    cosines = CosineIndex(table, 800, 256, support.__getitem__)
    for count in 800, 900:
        for row, allowed, n in (3, None, 10), (4, rng.random(count) < 0.2, 10), (5, None, 2000):
            expected = ranking(table[row], table[:count], support[:count])
            eligible = (support[:count] > 0) & (np.arange(count) != row)
            eligible &= True if allowed is None else allowed
            best, scores = cosines.nearest(table[row], table, row, allowed, ties[:count], n)
            assert eligible[best].all()
            np.testing.assert_allclose(scores, expected[best], atol=1e-6)
            np.testing.assert_allclose(scores, np.sort(expected[eligible])[::-1][:n], atol=1e-6)
        changed = np.r_[0:800:3, 800:900].astype(np.int32)
        table[changed] = pad_rows(rows_of(kind, rng, len(changed), factors))
        support[changed] = rng.choice([0, 2, 90], len(changed))
        cosines.refresh(table, changed, support[changed])


def test_weighted_likeness_is_exact_and_sees_past_what_all_hits_share():
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(600, 64)), np.r_[0, rng.uniform(0.5, 1, 63)]
    table[:, 0] = np.where(np.arange(600) < 50, 12, 1)
    table[77, 1:] = table[3, 1:] + 0.3 * rng.normal(size=63)
    plain, finer = (ranking(t[3], t, np.full(600, 1e12)).clip(0) for t in (table, table * weights))
    expected = (plain / 0.35).clip(0, 1) ** 2 * (0.15 * plain + 0.85 * finer) * 9 / 12
    table, ties = pad_rows(table), np.arange(600, dtype=np.uint32)
    cosines = CosineIndex(table, 600, 64, np.full(600, 9).__getitem__, weights.astype(np.float32))
    best, scores = cosines.nearest(table[3], table, 3, None, ties, 20)
    assert best[0] == 77 != np.argsort(-plain)[1]
    np.testing.assert_allclose(scores, np.sort(expected)[::-1][1:21], atol=1e-5)


def test_only_the_first_factors_are_compared_and_no_row_is_below_the_least_likeness():
    table = pad_rows(np.random.default_rng(0).normal(size=(70, 96)))
    support, ties = np.full(70, 5), np.arange(70, dtype=np.uint32)
    cosines = CosineIndex(table, 70, 64, support.__getitem__)
    best, scores = cosines.nearest(table[3], table, 3, None, ties, 70, 0.05)
    expected = ranking(table[3, :64], table[:, :64], support)
    assert best.tolist() == np.argsort(-expected)[1 : np.sum(expected >= 0.05)].tolist()
    np.testing.assert_allclose(scores, expected[best], atol=1e-6)
