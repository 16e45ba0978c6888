"""`Csr` against SciPy."""

import numpy as np
import pytest
from scipy import sparse

from heedful.compute.arrays import distinct
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr


def both(rows, columns, count):
    rng = np.random.default_rng(count)
    pairs = np.unique(rng.integers(0, rows, count) * columns + rng.zipf(1.2, count) % columns)
    places, values = np.divmod(pairs, columns), rng.random(len(pairs), np.float32) + 1
    theirs = sparse.csr_array((values, places), (rows, columns))
    return Csr.from_pairs(*places, (rows, columns), values), theirs


def same(ours, theirs):
    arrays = theirs.indptr, theirs.indices, theirs.data
    return ours.shape == theirs.shape and all(
        map(np.array_equal, ours.arrays, arrays, strict=False)
    )


@pytest.mark.parametrize("sizes", [(5, 4, 0), (30, 20, 100), (4000, 9000, 900_000)])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_transposing_is_the_same_on_any_number_of_threads(sizes, threads):
    ours, theirs = both(*sizes)
    assert same(ours.transposed(Executor(threads)), theirs.T.tocsr())


def test_selecting_keeps_the_chosen_entries():
    ours, theirs = both(300, 200, 4000)
    theirs.data[theirs.data < 1.7] = 0
    theirs.eliminate_zeros()
    assert same(ours.select(ours.values >= 1.7), theirs)


@pytest.mark.parametrize("extra", [-1, 1])
def test_a_mask_of_the_wrong_length_is_refused(extra):
    ours, _ = both(30, 20, 100)
    with pytest.raises(IndexError):
        ours.select(np.ones(ours.nnz + extra, bool))


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_distinct_rows_rise_and_leave_their_parts_alone(count):
    first, second = np.random.default_rng(0).integers(0, 90, (2, count), np.int32)
    before = first.copy()
    assert distinct(first, second).tolist() == sorted({*first, *second})
    assert distinct(first).tolist() == sorted({*first})
    assert (first == before).all()
