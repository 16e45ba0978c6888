import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from heedful.compute.rows import Rows
from heedful.compute.selection import best_of
from heedful.compute.sparse import Csr

cells = st.tuples(st.integers(0, 4), st.integers(0, 30))
entries = st.dictionaries(cells, st.integers(0, 5), max_size=40)


def columns_of(table):
    return np.array([(*cell, value) for cell, value in table.items()], int).reshape(-1, 3).T


def as_dict(matrix):
    pairs = list(zip(matrix.entry_rows().tolist(), matrix.indices.tolist(), strict=True))
    assert pairs == sorted(set(pairs))
    return dict(zip(pairs, matrix.values.tolist(), strict=True))


@given(entries, st.lists(st.tuples(st.booleans(), entries), max_size=6))
def test_edited_rows_behave_as_a_dictionary_and_spare_their_source(start, edits):
    rows, columns, values = columns_of(start)
    source = Csr.from_pairs(rows, columns, (5, 31), values)
    live, expected = Rows(source), dict(start)
    for adding, change in edits:
        if adding:
            live.put(*columns_of(change))
            expected |= change
        else:
            live.remove(*columns_of(change)[:2])
            expected = {cell: value for cell, value in expected.items() if cell not in change}
        assert as_dict(live.matrix(31)) == expected
    assert as_dict(source) == start
    assert as_dict(source.transposed()) == {(c, r): value for (r, c), value in start.items()}


@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), max_size=50),
    st.integers(0, 60),
)
def test_the_best_of_a_stream_are_those_of_a_sort(scores, n):
    scores = np.float32(scores * 2)
    rows = np.arange(len(scores), dtype=np.int32)
    ties = np.random.default_rng(n).integers(0, 2**32, len(rows), np.uint32)
    order = np.lexsort((ties, -scores))[:n]
    best, best_scores = best_of(rows, scores, ties, n)
    assert best.tolist() == order.tolist()
    assert best_scores.tolist() == scores[order].tolist()
