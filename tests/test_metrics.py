import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics as sklearn

from heedful import HeedfulError
from heedful.compute.sparse import Csr
from heedful.metrics import at_k, whole_ndcg


def matrix(mask):
    return Csr.from_pairs(*np.nonzero(mask), np.shape(mask))


def everyone(rows):
    return np.arange(len(rows), dtype=np.int32)


def test_a_worked_list():
    relevant = matrix([[0, 1, 0, 1, 0, 1]])
    found = at_k(np.array([[0, 3, 2, 5]], np.int32), everyone([0]), relevant, 4)
    assert {name: values[0] for name, values in found.items()} == pytest.approx(
        {
            "Pre@4": 2 / 3,
            "precision@4": 2 / 4,
            "recall@4": 2 / 3,
            "NDCG@4": (1 / np.log2(3) + 1 / np.log2(5)) / (1 + 1 / np.log2(3) + 1 / 2),
            "MAP@4": (1 / 2 + 2 / 4) / 3,
            "MRR@4": 1 / 2,
            "hit rate@4": 1,
        }
    )


def test_a_short_list_is_judged_at_its_full_length():
    relevant = matrix([[1, 1, 1, 1, 1]])
    found = at_k(np.array([[4, -1]], np.int32), everyone([0]), relevant, 3)
    assert found["Pre@3"][0] == found["precision@3"][0] == 1 / 3


@pytest.mark.parametrize("k", [1, 7, 40])
def test_the_standard_metrics_agree_with_scikit_learn(k):
    random = np.random.default_rng(k)
    scores = random.random((30, 40), np.float32)
    truth = random.random((30, 40)) < 0.15
    truth[np.arange(30), np.arange(30)] = True
    lists = np.argsort(-scores)[:, :k].astype(np.int32)
    listed = np.zeros_like(truth)
    np.put_along_axis(listed, lists, True, axis=1)

    found = {
        name.split("@")[0]: values.mean()
        for name, values in at_k(lists, everyone(lists), matrix(truth), k).items()
    }
    assert found["NDCG"] == pytest.approx(sklearn.ndcg_score(truth, scores, k=k))
    assert found["recall"] == pytest.approx(sklearn.recall_score(truth, listed, average="samples"))
    assert found["precision"] == pytest.approx(
        sklearn.precision_score(truth, listed, average="samples")
    )
    if k == 40:
        assert found["MAP"] == pytest.approx(
            sklearn.label_ranking_average_precision_score(truth, scores)
        )
        whole = whole_ndcg(scores, everyone(scores), matrix(truth), Csr.empty(30, 40))
        assert whole.mean() == pytest.approx(sklearn.ndcg_score(truth, scores))


@pytest.mark.parametrize("levels", [1, 5, 100_000])
def test_whole_ndcg_equals_a_full_sort_of_the_unseen_with_mean_ranks(levels):
    random = np.random.default_rng(levels)
    scores = random.integers(levels, size=(4, 9001)).astype(np.float32) - 2
    draws = random.random(scores.shape)
    truth, seen = draws < [[0.001], [0.002], [0.01], [0.1]], draws > 0.9
    expected = []
    for row, liked, rated in zip(scores, truth, seen, strict=True):
        ranks = rankdata(-row[~rated])[liked[~rated]]
        best = np.arange(1, len(ranks) + 1)
        expected.append((1 / np.log2(1 + ranks)).sum() / (1 / np.log2(1 + best)).sum())
    found = whole_ndcg(scores, everyone(scores), matrix(truth), matrix(seen))
    assert found == pytest.approx(expected)


def test_a_relevant_item_that_was_not_ranked_earns_nothing():
    found = whole_ndcg(np.array([[2.0, 1.0]]), everyone([0]), matrix([[1, 0, 1]]), Csr.empty(1, 3))
    assert found[0] == pytest.approx(1 / (1 + 1 / np.log2(3)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_not_finite_is_an_error(bad):
    with pytest.raises(HeedfulError, match="not finite"):
        whole_ndcg(np.array([[1.0, bad]]), everyone([0]), matrix([[1, 0]]), Csr.empty(1, 2))
