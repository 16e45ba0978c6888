"""Small data sets with known structure, built without the product's readers."""

import numpy as np

from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary

GROUPS = 4


def dataset(stars, follows=None, feedback=None):
    """From a dense table of stars, in which 0 is unrated, and a dense table of follows."""
    users, items = stars.shape
    follows = np.zeros((users, users)) if follows is None else follows
    rated = np.nonzero(stars)
    return Dataset(
        users=Vocabulary([f"u{user}" for user in range(users)]),
        items=Vocabulary([f"i{item}" for item in range(items)]),
        ratings=Csr.from_pairs(*rated, stars.shape, stars[rated]),
        follows=Csr.from_pairs(*np.nonzero(follows), follows.shape),
        feedback=feedback or Feedback(),
    )


def grouped(users=160, items=400, seed=0, inside=0.25, outside=0.01):
    """Stars and follows. User u and item i are in the groups u % GROUPS and i % GROUPS."""
    rng = np.random.default_rng(seed)
    group = np.arange(users) % GROUPS
    together = group[:, None] == np.arange(items) % GROUPS
    chance = np.where(together, inside, outside) * rng.uniform(0.3, 1.7, items)
    stars = np.where(together, rng.integers(4, 6, chance.shape), rng.integers(1, 4, chance.shape))
    follows = rng.random((users, users)) < np.where(group[:, None] == group, 0.15, 0.003)
    np.fill_diagonal(follows, False)
    return stars * (rng.random(chance.shape) < chance), follows


def dense(matrix):
    table = np.zeros(matrix.shape)
    table[matrix.entry_rows(), matrix.indices] = matrix.values
    return table


def rows(*numbers):
    return np.array(numbers, np.int32)
