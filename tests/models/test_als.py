"""ALS against direct solves of its normal equations."""

import numpy as np
import pytest

import heedful as hf
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.compute.vectors import pad_rows, widened
from heedful.data.feedback import Feedback
from heedful.models.als.kernels import solve_rows
from heedful.models.community import Community
from heedful.models.homophily import follow_worth
from tests.models.planted import dataset, grouped, rows

STARS, FOLLOWS = grouped()


def solved(extra, other, penalties):
    """Each row's minimiser of Σ (1 + extra)·(x·y − linked)² + penalty·|x|²."""
    eye = np.eye(other.shape[1])
    return np.array(
        [
            np.linalg.solve(
                other.T * (1 + more) @ other + penalty * eye, (1 + more) * (more > 0) @ other
            )
            for more, penalty in zip(extra, np.broadcast_to(penalties, len(extra)), strict=True)
        ]
    )


@pytest.mark.parametrize("factors", [3, 32, 50])
@pytest.mark.parametrize("turned", [True, False])
def test_the_kernel_solves_the_normal_equations(factors, turned):
    rng = np.random.default_rng(factors)
    other = rng.normal(size=(90, factors))
    spectrum, turn = np.linalg.eigh(other.T @ other)
    other = other @ turn if turned else other
    gram = pad_rows(spectrum[None]) if turned else pad_rows(other).T @ pad_rows(other)
    extra = rng.uniform(1, 20, (12, 90)) * (rng.random((12, 90)) < 0.2)
    extra[3] = 0
    parts = [extra * (np.arange(90) % 2 == part) for part in range(2)]
    links = [Csr.from_pairs(*part.nonzero(), part.shape, part[part > 0]).arrays for part in parts]
    own, penalties = pad_rows(np.ones((12, factors))), rng.uniform(1, 5, 12).astype(np.float32)
    ends = [pad_rows(other)] * 2
    solve_rows(0, 12, *links, own, penalties, *ends, gram, 1e-6)
    np.testing.assert_allclose(own[:, :factors], solved(extra, other, penalties), atol=1e-4)


def test_undamped_it_reaches_the_textbook_models_loss():
    extra = 10.0 * (STARS > 0) * np.where(STARS > 3, 1, 0.6)

    def loss(people, items):
        errors = (1 + extra) * (people @ items.T - (STARS > 0)) ** 2
        return errors.sum() + 20 * ((people**2).sum() + (items**2).sum())

    items = np.random.default_rng(0).normal(0, 0.1, (400, 4))
    for _ in range(30):
        people = solved(extra, items, 20)
        items = solved(extra.T, people, 20)
    model = hf.ALS(4, 30, alpha=10, regularization=20, damping=0, social=0)
    arrays = model.fit(dataset(STARS, FOLLOWS), Executor(1)).arrays
    assert loss(widened(arrays["taste"]), widened(arrays["traits"])) == pytest.approx(
        loss(people, items), rel=0.005
    )


def test_solving_a_user_again_gives_the_fits_own_vector():
    data, model = dataset(STARS, FOLLOWS), hf.ALS()
    scorer = model.scorer(model.fit(data, Executor(1)), Community(data))
    before = widened(scorer.arrays["taste"])
    scorer.refresh(np.arange(160, dtype=np.int32), rows())
    np.testing.assert_allclose(widened(scorer.arrays["taste"]), before, rtol=2**-7, atol=1e-5)


def test_twenty_ratings_are_not_regularised_away():
    stars = 5 * (np.arange(6)[:, None] % 2 == np.arange(8) % 2)
    stars[[0, 1, 2, 3], [0, 1, 2, 3]] = 0
    data, model = dataset(stars), hf.ALS()
    scorer = model.scorer(model.fit(data, Executor(1)), Community(data))
    best, scores = scorer.top(scorer.community.query(0), 1)
    assert best.tolist() == [0]
    assert scores[0] > 0.2


def test_a_graph_is_trusted_only_if_linked_people_rate_alike():
    stars, follows = grouped(600, 400)
    order = np.random.default_rng(0).permutation(600)
    real, shuffled = dataset(stars, follows | follows.T), dataset(stars, follows[order][:, order])
    assert follow_worth(real.ratings, real.follows, 0) == (1, True)
    assert follow_worth(shuffled.ratings, shuffled.follows, 0) == (0, False)
    with_noise, without = (hf.ALS().fit(data, Executor(1)) for data in (shuffled, dataset(stars)))
    assert with_noise.arrays["taste"].tolist() == without.arrays["taste"].tolist()


def test_a_much_followed_user_is_solved_again_only_once_their_links_have_drifted():
    data, model = dataset(STARS, FOLLOWS), hf.ALS(factors=8)
    community = Community(data)
    scorer = model.scorer(model.fit(data, Executor(1)), community)

    def moves(count):
        fans = rows(*(community.users.add(f"fan{len(community.users)}") for _ in range(count)))
        community.grow()
        community.follow(fans, np.zeros(count))
        scorer.arrays["taste"][0] = 0
        scorer.refresh(rows(0, *fans), rows())
        return scorer.arrays["taste"][0].any()

    assert [moves(3000), moves(1), moves(40)] == [True, False, True]


def test_a_persons_larger_counts_weigh_more_in_their_taste():
    counts = (STARS > 0) * 3
    counts[0] = 0
    counts[0, 1:40:4], counts[0, 2:40:4] = 900, 1
    data, model = dataset(counts, feedback=Feedback("counts")), hf.ALS()
    scorer = model.scorer(model.fit(data, Executor(1)), Community(data))
    assert (scorer.top(scorer.community.query(0), 10)[0] % 4 == 1).all()
