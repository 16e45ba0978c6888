import numpy as np
import pytest

from heedful.compute.rows import Rows
from heedful.compute.sparse import Csr
from heedful.compute.vectors import narrowed, pad_rows
from heedful.models.factors.norm_index import LINEAR, NormIndex, top_rows
from heedful.models.lists import ALLOW_ALL, blank_lists


@pytest.mark.parametrize(("items", "factors", "n"), [(5, 1, 9), (333, 3, 10), (200, 40, 1)])
@pytest.mark.parametrize("filtered", [False, True])
def test_lists_equal_a_full_sort(items, factors, n, filtered):
    """Small whole numbers make the products exact, and ties common."""
    random = np.random.default_rng(items)
    vectors = random.integers(-2, 3, (20, factors))
    table = random.integers(-2, 3, (items, factors)) * random.choice([0, 1, 1, 8], (items, 1))
    seen, ties = random.random((20, items)) < 0.2, random.permutation(items).astype(np.uint32)
    allowed = random.random(items) < 0.5 if filtered else np.ones(items, bool)
    people = random.permutation(20)[:13].astype(np.int32)

    best, scores = blank_lists(13, n)
    history = Rows(Csr.from_pairs(*np.nonzero(seen), seen.shape))
    traits, walkers = narrowed(pad_rows(table)), pad_rows(vectors[people])
    stock = traits, NormIndex(traits, items, factors).arrays, ties
    mask = allowed if filtered else ALLOW_ALL
    limits = history.spans[people], history.indices, mask
    top_rows(walkers, walkers, LINEAR, *limits, *stock, best, scores)

    for person, found, values in zip(people, best, scores, strict=True):
        products = table @ vectors[person]
        order = np.lexsort((ties, -products))
        expected = order[(allowed & ~seen[person])[order]][:n]
        assert found.tolist() == [*expected, *[-1] * (n - len(expected))]
        assert values[: len(expected)].tolist() == products[expected].tolist()
