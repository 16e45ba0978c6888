from dataclasses import replace

import numpy as np
import pytest

import heedful as hf
from heedful.data.splits import ByTime, LeaveLastOut, RandomFolds, holdout


def pairs(matrix):
    return set(zip(matrix.entry_rows().tolist(), matrix.indices.tolist(), strict=True))


def named(data, matrix):
    return {(data.users.id(user), data.items.id(item)) for user, item in pairs(matrix)}


def dated(*rows):
    keys = ("user", "item", "time")
    days = [(user, item, f"2024-01-{day:02}") for user, item, day in rows]
    return hf.read([dict(zip(keys, row, strict=True)) | {"rating": 5} for row in days])


@pytest.mark.parametrize("folds", [2, 3, 7])
def test_every_rating_is_tested_once_and_trained_on_otherwise(folds):
    data = hf.generate(40, 30, 503)
    splits = [RandomFolds(data, folds).split(fold) for fold in range(folds)]
    tested = [pair for split in splits for pair in pairs(split.test)]
    assert sorted(tested) == sorted(pairs(data.ratings))
    for split in splits:
        assert pairs(split.train.ratings) == pairs(data.ratings) - pairs(split.test)
        assert abs(split.test.nnz - 503 / folds) < 1


def test_one_fold_is_the_first_of_five_and_the_seed_decides_it():
    data = hf.generate(40, 30, 500)
    single = pairs(RandomFolds(data, 1).split().test)
    assert single == pairs(RandomFolds(data, 5).split(0).test)
    assert single != pairs(RandomFolds(data, 1, seed=1).split().test)


def test_repeats_are_merged_before_the_split():
    data = hf.read([(user, item, stars) for stars in (1, 5) for user in "abc" for item in "wxyz"])
    split = RandomFolds(data, 2).split()
    assert not pairs(split.train.ratings) & pairs(split.test)
    assert split.test.values.tolist() == [5] * 6


def test_a_split_by_time_keeps_one_moments_ratings_together():
    data = dated(*(("a", f"i{n}", day) for n, day in enumerate([1, 2, 3, 4, 5, 6, 7, 8, 8, 8])))
    splitter = ByTime(data, 0.2)
    assert named(data, splitter.split().test) == {("a", "i7"), ("a", "i8"), ("a", "i9")}
    assert "2024-01-08" in splitter.describe()


def test_leave_last_out_spares_a_users_only_rating():
    data = dated(("a", "x", 9), ("a", "y", 2), ("b", "x", 1), ("b", "z", 3), ("c", "x", 20))
    assert named(data, LeaveLastOut(data).split().test) == {("a", "x"), ("b", "z")}


def test_a_tie_for_last_is_not_broken_by_the_items_number():
    data = dated(*((f"u{user}", item, 1) for user in range(100) for item in "xy"))
    assert 30 < np.count_nonzero(LeaveLastOut(data).split().test.indices) < 70


@pytest.mark.parametrize("splitter", [ByTime, LeaveLastOut])
def test_splits_in_time_need_times(splitter):
    with pytest.raises(hf.HeedfulError, match="time column"):
        splitter(hf.generate(10, 10, 40)).split()


def test_a_holdout_is_by_time_only_where_times_differ():
    data = hf.generate(10, 10, 40, times=True)
    timeless = replace(data, times=np.zeros(40, np.int64))
    assert holdout(data).split().train.times.max() < data.times.max()
    assert holdout(timeless).split().test.nnz == 8
    with pytest.raises(hf.HeedfulError, match="same time"):
        ByTime(timeless).split()
