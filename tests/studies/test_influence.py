import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.studies.graphs import shuffled
from heedful.studies.social.pairs import overlaps


def row_sets(matrix):
    return [set(matrix.row(row)[0].tolist()) for row in range(matrix.shape[0])]


def jaccard(first, second):
    return len(first & second) / len(first | second)


def test_overlaps_equal_sets_and_numpys_correlation():
    random = np.random.default_rng(0)
    rated, stars = random.random((25, 20)) < 0.35, random.integers(-1, 4, (25, 20))
    pairs = np.array(list(itertools.combinations(range(25), 2))).T
    matrix = Csr.from_pairs(*np.nonzero(rated), rated.shape, stars[rated])
    for pair, common, pearson in zip(pairs.T, *overlaps(matrix, pairs, Executor(1)), strict=True):
        assert common == rated[pair].all(0).sum()
        both = stars[pair][:, (rated & (stars >= 0))[pair].all(0)]
        defined = both.shape[1] > 1 and both.std(1).all()
        assert pearson == pytest.approx(np.corrcoef(both)[0, 1] if defined else np.nan, nan_ok=True)


def test_the_samples_match_a_count_over_all_pairs():
    data = hf.generate(120, 100, 1_500, 2_000)
    result = hf.analyze(data, pairs=1_000_000)
    items, followees = row_sets(data.ratings), row_sets(data.follows)
    raters = [user for user in range(120) if items[user]]
    groups = {}
    for first, second in itertools.combinations(raters, 2):
        shared = min(len(followees[first] & followees[second]), 7)
        groups.setdefault(shared, []).append(jaccard(items[first], items[second]))
    expected = [np.mean(groups[shared]) for shared in range(8)]
    assert result.by_common_followees["Jaccard"].to_list() == pytest.approx(expected, rel=0.02)
    everyone = np.concatenate(list(groups.values())).mean()
    assert result.links["random"].jaccard.mean == pytest.approx(everyone, rel=0.01)
    linked = [jaccard(items[u], items[v]) for u in raters for v in followees[u] if items[v]]
    assert result.links["linked"].jaccard.mean == pytest.approx(np.mean(linked))


def clubs(same_items, same_stars):
    random = np.random.default_rng(0)
    opinions = random.integers(1, 6, (300, 100))
    ratings = [
        (user, item, int(opinions[user % 5 if same_stars else user, item]))
        for user in range(300)
        for item in (
            (random.choice(40 if same_items else 100, 25, False) + 20 * user) % 100
        ).tolist()
    ]
    follows = [(user, (user + 5 * step) % 300) for user in range(300) for step in range(1, 6)]
    return hf.read(ratings, follows)


@pytest.mark.parametrize(
    ("same_items", "same_stars", "verdict"),
    [
        (True, False, "attention, but not clearly ratings"),
        (False, True, "ratings, but not clearly attention"),
        (True, True, "both attention and ratings"),
        (False, False, "neither attention nor ratings"),
    ],
)
def test_the_closing_sentence_says_what_was_planted(same_items, same_stars, verdict):
    result = hf.analyze(clubs(same_items, same_stars), pairs=20_000)
    assert f"follows predict {verdict}" in result.conclusion[0]
    assert str(result).endswith(result.conclusion[0])


def test_follows_among_busy_people_are_not_mistaken_for_influence():
    random = np.random.default_rng(0)
    sizes = [60] * 100 + [5] * 200
    ratings = [
        (u, i) for u, size in enumerate(sizes) for i in random.choice(100, size, False).tolist()
    ]
    data = hf.read(ratings, random.integers(100, size=(900, 2)).tolist())
    result = hf.analyze(replace(data, follows=shuffled(data.follows, 0)), pairs=20_000)
    assert result.attention_ratio > 3
    assert "neither" in result.conclusion[0]


def test_without_follows_there_are_only_statistics():
    result = hf.analyze(hf.read([("ann", "a", 5), ("ann", "b", 1), ("bob", "a", 4)]))
    figures = json.loads(result.to_json())
    assert figures["statistics"]["density of ratings"] == 0.75
    assert figures["statistics"]["ratings that count as liked"] == 2
    assert figures["by_link"] == []
    assert "no influence to measure" in result.conclusion[0]


def test_a_single_follow_gives_no_intervals_and_no_claim():
    result = hf.analyze(hf.read([("ann", "a", 5), ("bob", "a", 4)], [("ann", "bob")]), pairs=50)
    assert json.loads(result.to_json())["by_link"][0]["Jaccard low"] is None
    assert "neither" in str(result)
