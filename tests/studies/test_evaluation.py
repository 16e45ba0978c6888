import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import heedful as hf
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.splits import ByTime, RandomFolds
from heedful.models.base import Fitted
from heedful.models.community import Community
from heedful.studies.lists.folds import Contender, Fold
from heedful.studies.lists.scoring import Depth

QUICK = hf.HTPF(factors=8, iterations=30, w=0.5)

# By popularity the items run a, b, c, d.
TRAIN = [
    (f"fan{n}", item, 5)
    for item, fans in zip("abcd", (6, 4, 3, 1), strict=True)
    for n in range(fans)
]
TRAIN += [("ann", "a", 5), ("bob", "b", 2)]
TEST = [("ann", "c", 5), ("ann", "b", 1), ("bob", "a", 4), ("bob", "d", 4), ("fan5", "b", 3)]


def gain(*ranks):
    return sum(1 / np.log2(1 + rank) for rank in ranks)


def test_a_worked_evaluation():
    result = hf.evaluate(hf.read(TRAIN), [hf.Popular()], test=TEST, k=2)
    rows = {row["user"]: row for row in result.per_user.iter_rows(named=True)}
    assert rows.keys() == {"ann", "bob"}
    assert (rows["ann"]["Pre@2"], rows["bob"]["Pre@2"]) == (1, 0.5)
    assert rows["ann"]["NDCG"] == pytest.approx(gain(2))
    assert rows["bob"]["NDCG"] == pytest.approx(gain(1, 3) / gain(1, 2))
    summary = result.summary.row(0, named=True)
    assert summary["Pre@2"] == 0.75
    assert summary["coverage"] == 3 / 4
    assert summary["bestseller share"] == 1 / 4
    assert summary["mean popularity"] == (5 + 3 + 7 + 3) / 4


def test_a_test_tables_new_users_get_the_popular_list_and_its_new_items_are_misses():
    test = [("new", "a", 5), ("new", "unheard", 5), ("ann", "a", 5), ("ann", "b", 5)]
    result = hf.evaluate(hf.read(TRAIN), [hf.HPF(iterations=2), hf.TrustSVD()], test=test, k=3)
    assert result.per_user.filter(user="new")["recall@3"].to_list() == [0.5, 0.5]
    assert result.per_user.filter(user="new")["NDCG"][0] == pytest.approx(gain(1) / gain(1, 2))
    assert result.per_user.filter(user="ann")["recall@3"].to_list() == [1, 1]
    assert "1 of them are in the training table" in result.method[0]


def test_the_papers_protocol_equals_a_full_sort_of_the_served_scores(social):
    split = RandomFolds(social, 1).split()
    community = Community(split.train)
    scorer = QUICK.scorer(QUICK.fit(split.train, Executor(1)), community)
    items, precisions, gains = np.arange(300, dtype=np.int32), [], []
    for user in range(400):
        tested, stars = split.test.row(user)
        query, liked = community.query(user), tested[stars > 3]
        if len(liked):
            known = len(query.items) + len(query.follows)
            scores = scorer.scores(query, items) if known else split.train.ratings.column_counts()
            ranks = stats.rankdata(np.where(np.isin(items, query.items), np.inf, -scores))[liked]
            precisions.append((ranks <= 20).sum() / min(20, len(liked)))
            gains.append(gain(*ranks) / gain(*range(1, len(liked) + 1)))
    summary = hf.evaluate(social, QUICK, folds=1).summary
    assert summary["Pre@20"][0] == pytest.approx(np.mean(precisions))
    assert summary["NDCG"][0] == pytest.approx(np.mean(gains), abs=1e-5)


def test_differences_are_paired_over_users(social):
    result = hf.evaluate(social, [hf.Popular(), QUICK], folds=1)
    ours, theirs = (result.per_user.filter(model=name)["NDCG@20"] for name in result.ranking)
    row = result.differences.filter(metric="NDCG@20").row(0, named=True)
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected))


def test_results_by_activity_part_the_users(social):
    result = hf.evaluate(social, "popular", folds=2)
    few = result.per_user.filter(pl.col("activity").is_between(1, 4))
    group = result.by_activity.filter(activity="1 to 4").row(0, named=True)
    assert (group["lists"], group["Pre@20"]) == (few.height, pytest.approx(few["Pre@20"].mean()))
    assert result.by_activity["lists"].sum() == result.per_user.height


def test_whole_ranking_ndcg_takes_the_same_stated_sample_for_each_model(social):
    sampled = hf.evaluate(social, ["popular", QUICK], folds=1, ndcg_users=25)
    measured = sampled.per_user.drop_nulls("NDCG")
    assert (measured.height, measured["user"].n_unique()) == (50, 25)
    assert "25 sampled users" in " ".join(sampled.method)
    assert "NDCG" not in hf.evaluate(social, "popular", folds=1, ndcg_users=0).summary.columns


def test_the_sweep_equals_a_fit_at_each_w(social):
    swept = hf.evaluate(social, QUICK, folds=1, ndcg_users=0, sweep_w=True).sweep
    for w in (0.0, 0.3, 1.0):
        alone = hf.evaluate(social, replace(QUICK, w=w), folds=1, ndcg_users=0)
        assert swept.filter(w=w)["mean"][0] == alone.summary["Pre@20"][0]
    assert swept["mean"].n_unique() > 3


def test_controls_tell_a_graph_that_matters_from_one_that_does_not():
    """Each of 20 clubs has its own items, and a member rates just two of them."""
    random = np.random.default_rng(0)
    ratings = [
        (user, f"{user % 20}-{item}", 5)
        for user in range(600)
        for item in random.choice(8, 2, False)
    ]
    clubs = [(user, (user + 20 * step) % 600) for user in range(600) for step in range(1, 9)]
    strangers = [(user, other) for user in range(600) for other in random.choice(600, 8).tolist()]
    model = hf.HTPFAttention(iterations=60)
    helped, unhelped = (
        hf.evaluate(hf.read(ratings, follows), model, 2, k=5, controls=True, ndcg_users=0)
        for follows in (clubs, strangers)
    )
    assert helped.models == ["HTPF-a", "HTPF-a, graph removed", "HTPF-a, graph shuffled"]
    assert helped.conclusion[1].startswith("The follow graph helps HTPF-a:")
    assert "helps HTPF-a:" not in unhelped.conclusion[1]


def test_our_own_lists_score_the_same_from_outside(social):
    lists = hf.fit(ByTime(social).split().train, QUICK).recommend(n=20)
    result = hf.evaluate(
        social, QUICK, split="time", lists={"export": lists.sample(fraction=1, shuffle=True)}
    )
    assert result.difference("HTPF", "export", "NDCG@20") == (0, 0, 0)
    assert "no clear difference" in result.conclusion[0]


def test_outside_lists_lose_rated_items_but_not_unknown_ones():
    lists = [{"user": "ann", "item": item} for item in ("a", "gone", "c")]
    result = hf.evaluate(hf.read(TRAIN), [], test=TEST, lists={"old": lists}, k=2)
    assert result.per_user["MRR@2"].to_list() == [0.5, 0]
    assert "old has a list for 50.0% of the users" in result.conclusion[1]


def test_folds_that_hold_out_nothing_liked_are_passed_over():
    data = hf.read([("ann", "a", 5), *((user, "b", 1) for user in range(9))])
    assert hf.evaluate(data, "popular").per_user["user", "recall@20"].rows() == [("ann", 1)]


def test_threads_do_not_change_the_figures(social):
    one, many = (hf.evaluate(social, QUICK, folds=2, threads=n).per_user for n in (1, 5))
    assert one.equals(many)


def test_a_fold_and_its_result_can_be_pickled(social):
    fold = Fold(RandomFolds(social, 3), 2, (Contender("model", QUICK),), Depth())
    here = fold.run(Executor(1))
    there = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fold)).run(Executor(1))))
    assert np.array_equal(*(one.outcomes["model"].values["Pre@20"] for one in (here, there)))


def test_the_text_and_the_json_hold_the_frames_figures(social):
    result = hf.evaluate(social, [QUICK, replace(QUICK, factors=2), hf.TrustSVD()], folds=2)
    assert result.models == ["HTPF (factors=8)", "HTPF (factors=2)", "TrustSVD"]
    figures = json.loads(result.to_json())
    assert figures["summary"] == result.summary.to_dicts()
    assert figures["summary"][0]["RMSE"] is None
    assert figures["summary"][0]["peak MB"] > figures["summary"][0]["model MB"] > 0
    assert f"{figures['summary'][2]['RMSE']:.4f}" in str(result)
    assert f"{figures['summary'][0]['Pre@20']:.2%}" in str(result)


@dataclass(frozen=True)
class Broken(hf.Popular):
    def fit(self, data, executor):
        return Fitted({"counts": np.full(len(data.items), np.inf, np.float32)})


def test_a_score_that_is_not_finite_is_never_a_hit(social):
    with pytest.raises(hf.HeedfulError, match="not finite"):
        hf.evaluate(social, Broken(), ndcg_users=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 0}, "folds must be"),
        ({"folds": 2.5}, "folds must be"),
        ({"k": 0}, "k must be"),
        ({"k": []}, "k must be"),
        ({"seed": -1}, "seed must be"),
        ({"ndcg_users": "many"}, "ndcg_users must be"),
        ({"split": "later"}, "split must be"),
        ({"split": "time", "folds": 5}, "has one fold"),
        ({"folds": 5, "test_share": 0.1}, "leave out test_share"),
        ({"test_share": 1.5}, "between 0 and 1"),
        ({"test": TEST, "folds": 5}, "its own split"),
        ({"test": TEST}, "no user of the test table"),
        ({"lists": {"old": TEST}}, "has seen the ratings"),
        ({"lists": {"old": TEST}, "split": "last"}, "no user in the lists"),
        ({"models": []}, "nothing to evaluate"),
        ({"models": [7]}, "model must be like"),
        ({"models": ["popular", "popular"]}, "two entries"),
        ({"sweep_w": True}, "add the model htpf"),
        ({"controls": True}, "none of these models uses follows"),
    ],
)
def test_arguments_that_make_no_sense_are_refused(social, arguments, message):
    with pytest.raises(hf.HeedfulError, match=message):
        hf.evaluate(social, **({"models": "popular"} | arguments))


def test_data_that_cannot_be_judged_is_refused(social):
    with pytest.raises(hf.HeedfulError, match="no such file"):
        hf.evaluate("ratings.csv")
    with pytest.raises(hf.HeedfulError, match="nothing to measure"):
        hf.evaluate(hf.read([("ann", "a", 5)]), "popular")
    with pytest.raises(hf.HeedfulError, match="needs follows"):
        hf.evaluate(replace(social, follows=Csr.empty(400, 400)), QUICK, controls=True)


def test_a_ratings_table_is_read_first():
    rows = [(f"u{user}", f"i{(user * step) % 23}", 5) for user in range(1, 23) for step in range(9)]
    direct, read = (hf.evaluate(data, "popular", folds=2) for data in (rows, hf.read(rows)))
    assert direct.summary["Pre@20"].equals(read.summary["Pre@20"])
