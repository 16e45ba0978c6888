"""TrustSVD against float64 gradient descent, one rating and one follow at a time."""

import numpy as np
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.models.community import GUEST, Community, Query


def root(count):
    return count**-0.5 if count else 0.0


def descend(data, model):
    """Every user's predicted ratings."""
    random = np.random.default_rng(model.seed)
    start = model.start(data.ratings.shape, random)
    p, q, y, w = (table[:, : model.factors].astype(float) for table in start[:4])
    user_bias, item_bias = np.zeros(len(p)), np.zeros(len(q))
    rate, penalty, trust = model.learning_rate, model.regularization, model.trust_weight
    by_item = penalty * np.array([root(n) for n in data.ratings.column_counts()])
    by_followee = penalty * np.array([root(n) for n in data.follows.column_counts()])
    mean = data.ratings.values.mean(dtype=float)

    def taste(u):
        items, friends = data.ratings.row(u)[0], data.follows.row(u)[0]
        return p[u] + root(len(items)) * y[items].sum(0) + root(len(friends)) * w[friends].sum(0)

    for _ in range(model.iterations):
        for u in random.permutation(len(p)):
            (items, stars), friends = data.ratings.row(u), data.follows.row(u)[0]
            shared = (y, items, by_item), (w, friends, by_followee)
            for j, rating in zip(items, stars, strict=True):
                z = taste(u)
                error = mean + user_bias[u] + item_bias[j] + q[j] @ z - rating
                gradient = error * q[j]
                user_bias[u] -= rate * (error + penalty * root(len(items)) * user_bias[u])
                item_bias[j] -= rate * (error + by_item[j] * item_bias[j])
                p[u] -= rate * (gradient + penalty * root(len(items)) * p[u])
                q[j] -= rate * (error * z + by_item[j] * q[j])
                for table, rows, decay in shared:
                    table[rows] -= rate * (
                        root(len(rows)) * gradient + decay[rows, None] * table[rows]
                    )
            for v in friends:
                error = p[u] @ w[v] - 1
                p[u], w[v] = (
                    p[u] - rate * trust * (error * w[v] + root(len(friends)) * p[u]),
                    w[v] - rate * trust * error * p[u],
                )
    return mean + user_bias[:, None] + item_bias + np.array([taste(u) for u in range(len(p))]) @ q.T


@pytest.fixture(scope="module")
def data():
    data = hf.generate(30, 20, 260, 120)
    assert data.ratings.column_counts().all()
    return data


def scorer_for(model, data):
    return model.scorer(model.fit(data, Executor(1)), Community(data))


def ring():
    """Every item has as many raters, and everyone as many followers, so all decays are alike."""
    stars = np.random.default_rng(0).integers(1, 6, (30, 8)).tolist()
    ratings = [(u, (u + 2 * step) % 30, stars[u][step]) for u in range(30) for step in range(8)]
    return hf.read(ratings, [(u, (u + step) % 30) for u in range(30) for step in (1, 4, 9)])


@pytest.mark.parametrize("factors", [4, 35])
def test_a_fit_equals_plain_gradient_descent(data, factors):
    model = hf.TrustSVD(factors=factors, iterations=8)
    for ratings, tolerance in ((ring(), 2e-5), (data, 1e-3)):
        scores = scorer_for(model, ratings).score_block(np.arange(30, dtype=np.int32))
        np.testing.assert_allclose(scores, descend(ratings, model), atol=tolerance)


def test_long_histories_are_learned_and_do_not_diverge():
    random = np.random.default_rng(0)
    tastes = random.normal(size=(60, 2)) @ random.normal(size=(2, 3_000))
    stars = np.rint(3 + 1.5 * tastes).clip(1, 5)
    users, items = np.indices(stars.shape).reshape(2, -1)
    table = {"user": users, "item": items, "rating": stars.ravel()}
    data = hf.read(table, [(user, (user + 1) % 60) for user in range(60)])
    result = hf.evaluate(data, hf.TrustSVD(iterations=30), folds=1, ndcg_users=0)
    assert result.summary["RMSE"][0] < 0.7 * stars.std()


def test_predictions_are_clipped_and_scores_are_not():
    """Generous users have not rated the best items, for which the trend points above 5."""
    ratings = [(u, i, 1 + u + i) for u in range(5) for i in range(5 - u)]
    scorer = scorer_for(hf.TrustSVD(iterations=500, regularization=0.01), hf.read(ratings))
    users, items = np.indices((5, 5), np.int32).reshape(2, -1)
    scores = scorer.score_block(np.arange(5, dtype=np.int32)).ravel()
    assert scores.max() > 5.2
    assert scorer.predict(users, items) == pytest.approx(scores.clip(1, 5), abs=1e-5)
    assert scorer.predict(np.array([-1]), np.array([-1]))[0] == pytest.approx(11 / 3)


def test_a_guest_is_scored_like_the_member_with_the_same_history(data):
    scorer = scorer_for(hf.TrustSVD(iterations=2_000, learning_rate=0.001), data)
    member, items = (
        scorer.community.query(int(data.follows.degrees.argmax())),
        np.arange(20, dtype=np.int32),
    )
    guest = Query(GUEST, member.items, member.values, member.follows)
    np.testing.assert_allclose(scorer.scores(guest, items), scorer.scores(member, items), atol=0.03)


def test_a_hundred_point_scale_is_predicted_in_its_own_units():
    five, hundred = (
        hf.fit(
            hf.read(
                [(u, i, (1 + u * i % 5) * unit) for u in range(9) for i in range(u)], kind="stars"
            ),
            hf.TrustSVD(),
        )
        for unit in (1, 20)
    )
    np.testing.assert_allclose(
        hundred.recommend(2)["score"], 20 * five.recommend(2)["score"], rtol=1e-4
    )


def test_an_empty_rating_is_not_learned_as_a_low_one():
    ratings = [(u, i, None if i == 0 else 4) for u in range(9) for i in range(3)] + [(9, 1, 4)]
    scores = hf.fit(hf.read(ratings), hf.TrustSVD()).recommend(9)["score"]
    np.testing.assert_allclose(scores, 4, atol=0.05)


def test_a_fit_that_diverges_says_what_to_change(data):
    with pytest.raises(hf.HeedfulError, match="learning_rate"):
        hf.fit(data, hf.TrustSVD(learning_rate=1))


def test_similar_items_are_those_that_the_same_people_rate_well():
    ratings = [(u, i, 5 if u % 2 == i % 2 else 1) for u in range(40) for i in range(10)]
    rec = hf.fit(hf.read(ratings), hf.TrustSVD())
    assert {int(item) for item in rec.similar_items(0, n=4)["item"]} == {2, 4, 6, 8}
