import numpy as np
import pytest

from heedful.compute.vectors import pad_rows
from heedful.models.factors.block_scores import log_scores


@pytest.mark.parametrize(("items", "factors", "w"), [(1, 1, 0.5), (64, 30, 0.0), (101, 40, 0.6)])
def test_a_block_equals_the_formula_in_float64(items, factors, w):
    random = np.random.default_rng(items)
    first, second, table = (
        random.random((rows, factors)) * 10 ** random.uniform(-6, 3, (rows, 1))
        for rows in (7, 7, items)
    )
    found = log_scores(pad_rows(first), pad_rows(second), w, pad_rows(table), factors)
    expected = w * np.log(first @ table.T) + (1 - w) * np.log(second @ table.T)
    np.testing.assert_allclose(found, expected, atol=5e-6)
