"""Blend's signals and weights against dense NumPy statements of them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import heedful as hf
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.compute.vectors import widened
from heedful.models.blend import shortlist, walks, weights
from heedful.models.blend.signals.popularity import NAMES
from heedful.models.blend.signals.related import RELATED
from heedful.models.blend.signals.taste import HEAD
from heedful.models.community import Community
from tests.models.planted import GROUPS, dataset, dense, grouped, rows


def served(data, model=None):
    model = model or hf.Blend()
    return model.scorer(model.fit(data, Executor(2)), Community(data))


def test_related_items_are_the_strongest_of_the_dense_product():
    data = dataset(grouped()[0])
    rated = dense(data.ratings) > 0
    raters = rated.sum(0)
    shared = rated.T / np.sqrt(rated.sum(1) + 1) @ rated
    expected = (
        shared**2 / (raters[:, None] + 2) / np.sqrt(raters + 2) * np.outer(raters > 1, raters > 1)
    )
    np.fill_diagonal(expected, 0)
    found = dense(served(data).signals["related"].rows.matrix(400))
    np.testing.assert_allclose(found[found > 0], expected[found > 0], rtol=1e-5)
    np.testing.assert_allclose(
        np.sort(found)[:, -RELATED:], np.sort(expected)[:, -RELATED:], rtol=1e-5
    )


def test_the_score_equals_a_dense_statement_of_its_signals():
    stars, follows = grouped(40, 150, inside=0.5, outside=0.05)
    stars[5] = np.where(stars[5] > 0, np.maximum(stars[5], 3), 0)
    scorer, rated, user = served(dataset(stars, follows)), stars > 0, 5
    activity, raters, unseen = rated.sum(1), rated.sum(0), np.flatnonzero(~rated[user])
    votes = rated / np.sqrt(activity + 1)[:, None]
    likeness = rated @ (rated[user] / np.sqrt(raters + 1)) / (activity + 4) ** 0.25
    likeness[user] = 0
    interest = rated[user] * np.where(stars[user] > 3, 1, 0.6)
    walked = (
        likeness @ votes,
        interest @ dense(scorer.signals["related"].rows.matrix(150)),
        follows[user] @ votes,
        follows[:, user] @ votes,
    )
    als, htpf = (
        {name: widened(array) for name, array in part.arrays.items()}
        for part in (scorer.taste, scorer.poisson)
    )
    signals = np.column_stack(
        [
            *(signal * (1 + raters) ** -0.3 for signal in walked),
            als["traits"] @ als["taste"][user],
            als["traits"][:, :32] @ als["taste"][user, :32],
            htpf["traits"] @ htpf["attention"][user],
            htpf["traits"] @ htpf["preference"][user],
        ]
    )[unseen].clip(0)
    z = signals / signals.max(0)
    names = ["neighbours/votes", "related/votes", "followees/votes", "followers/votes"]
    names += ["taste/fine", "taste/broad", "poisson/attention", "poisson/preference"]
    features = {
        f"{name}/{curve}": z[:, column] ** power
        for column, name in enumerate(names)
        for curve, power in (("share", 1), ("root", 0.5), ("fourth_root", 0.25))
    }
    stats = scorer.signals["popularity"].stats[unseen].T
    features |= {f"popularity/{name}/plain": row for name, row in zip(NAMES, stats, strict=True)}
    context = 1, (np.log1p(activity[user]) - 2.5) / 2, np.log1p(follows[user].sum()) / 3, 0, 0
    mine = dict(zip(scorer.table.names, context @ scorer.weights[0], strict=True))
    expected = sum(mine[name] * feature for name, feature in features.items())
    scores = scorer.scores(scorer.community.query(user), unseen.astype(np.int32))
    np.testing.assert_allclose(scores, expected, atol=2e-3)


def test_newtons_method_finds_the_optimum_of_the_penalised_softmax():
    rng = np.random.default_rng(0)
    features = rng.random((600, 9, 20), np.float32)
    counts = rng.choice(np.float32([0, 1, 7]), (600, 20), p=[0.1, 0.7, 0.2])
    targets = (counts > 0) * (features[:, 3] > 0.8).astype(np.float32)
    contexts = np.c_[np.ones(600), rng.normal(size=600), np.zeros(600)].astype(np.float32)
    priors, signals = rng.normal(size=(3, 9)).astype(np.float32), np.arange(9) // 3
    penalty = weights.precision(priors[0], signals, np.arange(3))

    def loss(flat):
        scores = np.einsum("pfi,pf->pi", features, contexts @ flat.reshape(3, 9))
        logs = scores - logsumexp(scores, 1, counts, keepdims=True)
        strays = flat - priors.ravel()
        return -(targets * logs).sum() + strays @ penalty @ strays / 2

    examples = weights.Examples(features, counts, targets, contexts)
    found = weights.learn([examples], priors, signals, Executor(1))
    best = minimize(loss, priors.ravel().astype(float), method="L-BFGS-B")
    assert loss(found.ravel().astype(float)) == pytest.approx(best.fun, abs=0.05)


def test_windows_bound_a_walk_and_keep_its_total_weight():
    spans, users = np.array([[0, 100_000, 100_000]]), np.arange(100_000, dtype=np.int32)
    sums, reached = np.zeros(100_000, np.float32), np.empty(100_001, np.int32)
    back = spans, users, np.ones(100_000, np.float32)
    assert walks.two_steps(rows(0), back, 7, 500, sums, reached) == 500
    assert sums.sum() == pytest.approx(100_000 / np.sqrt(100_001), rel=1e-4)


def test_lists_are_exact_on_a_catalogue_larger_than_the_head():
    scorer = served(dataset(*grouped(200, 3 * HEAD, inside=0.02, outside=0.001)))
    items = np.arange(3 * HEAD, dtype=np.int32)
    for user in range(0, 200, 29):
        query = scorer.community.query(user)
        scores = scorer.scores(query, items)
        scores[query.items] = -np.inf
        for n in 10, 400:
            assert scorer.top(query, n)[1].tolist() == np.sort(scores)[::-1][:n].tolist()


def test_filtered_lists_are_exact_where_most_items_have_no_taste_vector():
    data = hf.generate(3000, 60_000, 110_000, 9000, seed=5)
    scorer, items = served(data, hf.Blend(als=hf.ALS(32))), np.arange(60_000, dtype=np.int32)
    assert scorer.taste.arrays["placed"].mean() < 0.5
    for user in range(0, 3000, 150):
        query = scorer.community.query(user)
        scores = scorer.scores(query, items)
        scores[query.items] = -np.inf
        for allowed in items % 6 == 0, items % 100 == 1:
            expected = np.sort(scores[allowed])[::-1][:20]
            assert scorer.top(query, 20, allowed)[1].tolist() == expected.tolist()


def test_the_explanation_names_the_followed_people_who_rated_the_item():
    stars, follows = grouped()
    scorer = served(dataset(stars, follows))
    item = int(np.argmax((follows[9] @ (stars > 0).astype(int) == 2) & (stars[9] == 0)))
    terms = {term.signal: term for term in scorer.explain(scorer.community.query(9), item)}
    assert sorted(terms["followees"].users) == np.flatnonzero(follows[9] * stars[:, item]).tolist()


def test_with_times_it_learns_that_recent_items_are_the_ones_to_come():
    rng = np.random.default_rng(0)
    users, times = rng.integers(0, 800, 30_000), np.sort(rng.integers(0, 1000, 30_000))
    items = (times * 0.3 + rng.exponential(25, 30_000)).astype(int) % 400
    _, first = np.unique(users * 400 + items, return_index=True)
    ratings = Csr.from_pairs(users[first], items[first], (800, 400), np.full(len(first), 5))
    untimed = replace(dataset(np.zeros((800, 400))), ratings=ratings)

    def share_recent(data):
        lists = served(data).top_for(np.arange(100, dtype=np.int32), 10, Executor(1))[0]
        return (lists > 250).mean()

    assert share_recent(replace(untimed, times=times[first])) > 0.8 > 0.4 > share_recent(untimed)


def test_twenty_ratings_are_enough():
    stars = 5 * (np.arange(8)[:, None] % GROUPS == np.arange(12) % GROUPS)
    stars[[0, 1, 2, 3], [0, 1, 2, 3]] = 0
    scorer = served(dataset(stars))
    assert scorer.top_for(rows(0, 1, 2, 3), 1, Executor(1))[0].ravel().tolist() == [0, 1, 2, 3]


def test_its_parts_take_their_own_configurations():
    model = hf.Blend(als=hf.ALS(factors=40), htpf=hf.HTPF(factors=7, iterations=5))
    scorer = served(dataset(*grouped()), model)
    assert scorer.taste.arrays["taste"].any(0).sum() == 40
    assert scorer.poisson.arrays["traits"].any(0).sum() == 7
    with pytest.raises(hf.HeedfulError, match=r"als must be hf\.ALS"):
        hf.Blend(als=hf.HTPF())


def test_a_graph_that_is_noise_leaves_those_without_ratings_the_popular_list():
    stars, follows = grouped(600, 400)
    order, guest = np.random.default_rng(0).permutation(600), hf.Guest(follows=["u1", "u5"])
    graphs = follows, follows[order][:, order]
    bases = [hf.fit(dataset(stars, graph)).recommend(guest)["basis"][0] for graph in graphs]
    assert bases == ["follows", "popular"]


def test_a_shortlist_is_filled_where_hundreds_of_items_tie():
    stars, follows = grouped()
    stars = np.pad(stars, ((0, 2), (0, 600)))
    follows = np.pad(follows, (0, 2))
    stars[-1, 400:], follows[-2, -1] = 5, 1  # The only rater of 600 items has one idle follower.
    scorer = served(dataset(stars, follows))
    with scorer.view(scorer.community.query(len(stars) - 2)) as view:
        assert shortlist.SHORTLIST // 2 < view.shortlists.counts[0] <= shortlist.SHORTLIST
