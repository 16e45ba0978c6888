import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from heedful.compute.arrays import with_room
from heedful.compute.vectors import pad_rows
from heedful.models.factors.norm_index import LINEAR, NormIndex, score_rows, top_rows
from heedful.models.lists import ALLOW_ALL, blank_lists, only_list, whole_span


@given(
    seed=st.integers(0, 10**6),
    items=st.integers(1, 700),
    factors=st.sampled_from([1, 7, 40]),
    w=st.sampled_from([LINEAR, 0.0, 0.35, 1.0]),
    n=st.integers(1, 60),
)
def test_the_pruned_walk_equals_a_full_sort_even_after_edits(seed, items, factors, w, n):
    rng = np.random.default_rng(seed)

    def draw(count):
        table = (
            rng.normal(size=(count, factors)) if w == LINEAR else rng.gamma(1, 1, (count, factors))
        )
        return pad_rows(table * rng.lognormal(0, 2, (count, 1)))

    table = draw(items)[rng.integers(0, items, items)]  # Repeated rows make ties.
    norm_index, changed = NormIndex(table, items, factors), np.unique(rng.integers(0, items, 5))
    table = with_room(table, items + 40)
    table[changed], table[items : items + 40] = draw(len(changed)), draw(40)
    norm_index.refresh(table, items + 40, changed)
    everything, first, second = np.arange(items + 40, dtype=np.int32), draw(1), draw(1)
    seen, ties = everything[rng.random(items + 40) < 0.2], rng.integers(0, 9, items + 40, np.uint32)
    lists = blank_lists(1, n)
    top_rows(
        first,
        first if w == LINEAR else second,
        w,
        whole_span(seen),
        seen,
        ALLOW_ALL,
        table,
        norm_index.arrays,
        ties,
        *lists,
    )
    order = np.lexsort((everything, ties, -score_rows(first, second, w, table, everything)))
    assert only_list(*lists)[0].tolist() == order[~np.isin(order, seen)][:n].tolist()
