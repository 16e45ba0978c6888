import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import booleans, integers

from heedful.profiles.bayes.algebra import add_product, invert


@given(integers(0, 21), integers(0, 21), integers(0, 9), booleans())
def test_a_product_of_any_shape_is_added_once_and_stays_inside(height, width, depth, lower):
    random = np.random.default_rng(0)
    left, right = random.normal(size=(depth, height)), random.normal(size=(depth, width))
    guarded = np.ones((height + 2, width))
    add_product(guarded[1:-1], left, right, lower)
    part = np.tril if lower else np.asarray
    assert part(guarded[1:-1]) == pytest.approx(part(1 + left.T @ right))
    assert (guarded[[0, -1]] == 1).all()


def test_only_a_positive_definite_matrix_is_inverted():
    root = np.random.default_rng(0).normal(size=(9, 6))
    matrix = root.T @ root
    expected = np.linalg.inv(matrix)
    assert invert(matrix)
    assert matrix == pytest.approx(expected)
    assert not invert(np.array([[1.0, 2], [2, 1]]))
