import numpy as np
import pytest

from heedful.compute.sparse import Csr
from heedful.studies.graphs import held_follows, shuffled


def dense(follows):
    grid = np.zeros(follows.shape, int)
    np.add.at(grid, (follows.entry_rows(), follows.indices), 1)
    return grid


def graph(mutual, size=120):
    grid = np.random.default_rng(0).random((size, size)) < 0.6 / np.arange(1, size + 1) ** 0.7
    np.fill_diagonal(grid, False)
    return Csr.from_pairs(*np.nonzero(grid | grid.T if mutual else grid), grid.shape)


@pytest.mark.parametrize("mutual", [False, True])
def test_shuffling_keeps_every_degree_and_few_of_the_follows(mutual):
    before, after = dense(graph(mutual)), dense(shuffled(graph(mutual), seed=1))
    assert (after.sum(0) == before.sum(0)).all()
    assert (after.sum(1) == before.sum(1)).all()
    assert after.max() == 1
    assert after.trace() == 0
    assert (after == after.T).all() == mutual
    assert (after & before).sum() < 0.25 * before.sum()


@pytest.mark.parametrize("grid", [np.zeros((3, 3)), np.eye(2, k=1), 1 - np.eye(4)])
def test_a_graph_with_no_other_shape_comes_back_as_it_was(grid):
    assert (dense(shuffled(Csr.from_pairs(*np.nonzero(grid), grid.shape), 0)) == grid).all()


def test_each_follow_is_held_out_once_and_with_its_reverse():
    follows = graph(mutual=True)
    parts = [dense(follows.select(held_follows(follows, 0.25, 0, fold))) for fold in range(4)]
    assert (sum(parts) == dense(follows)).all()
    assert all((part == part.T).all() for part in parts)
