import numpy as np
import pytest
from scipy import stats

from heedful.studies.intervals import mean_interval


def test_a_paired_interval_is_students():
    first, second = np.random.default_rng(0).random((2, 12))
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert mean_interval(first - second)[1:] == pytest.approx(tuple(expected))


def test_repeating_each_person_makes_the_interval_no_narrower():
    values = np.random.default_rng(0).random(20)
    repeated = mean_interval(np.tile(values, 5), np.tile(np.arange(20) * 3, 5))
    assert repeated == pytest.approx(mean_interval(values))


def test_one_person_gives_no_interval():
    estimate = mean_interval(np.array([1.0, 3.0]), np.array([4, 4]))
    assert estimate == (2.0, None, None)
    assert not estimate.above_zero
