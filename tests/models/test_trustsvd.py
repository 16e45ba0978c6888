"""TrustSVD against float64 gradient descent, one rating and one follow at a time."""

import numpy as np
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.models.community import GUEST, Community, Query


def root(count):
    return count**-0.5 if count else 0.0


def descend(data, model, at_once):
    """Every user's predicted ratings. `at_once` defers the steps on y and w to a user's end."""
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
            summed = 0
            for j, rating in zip(items, stars, strict=True):
                z = taste(u)
                error = mean + user_bias[u] + item_bias[j] + q[j] @ z - rating
                gradient = error * q[j]
                user_bias[u] -= rate * (error + penalty * root(len(items)) * user_bias[u])
                item_bias[j] -= rate * (error + by_item[j] * item_bias[j])
                p[u] -= rate * (gradient + penalty * root(len(items)) * p[u])
                q[j] -= rate * (error * z + by_item[j] * q[j])
                summed += gradient
                for table, rows, decay in () if at_once else shared:
                    table[rows] -= rate * (
                        root(len(rows)) * gradient + decay[rows, None] * table[rows]
                    )
            for table, rows, decay in shared if at_once else ():
                table[rows] *= (1 - rate * decay[rows, None]) ** len(items)
                table[rows] -= rate * root(len(rows)) * summed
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


@pytest.mark.parametrize(
    ("factors", "at_once", "tolerance"), [(4, True, 1e-4), (35, True, 1e-4), (10, False, 0.01)]
)
def test_a_fit_equals_plain_gradient_descent(data, factors, at_once, tolerance):
    model = hf.TrustSVD(factors=factors, iterations=8)
    scores = scorer_for(model, data).score_block(np.arange(30, dtype=np.int32))
    np.testing.assert_allclose(scores, descend(data, model, at_once), atol=tolerance)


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
