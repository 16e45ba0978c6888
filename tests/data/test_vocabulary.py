import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.data.vocabulary import Ids, Vocabulary, pack_texts, unpack_texts


@given(st.sets(st.text("ab09~", min_size=1, max_size=45)) | st.sets(st.text("aé李", min_size=1)))
def test_ids_are_sorted_by_length_then_text(texts):
    ids = Ids(list(texts), np.arange(len(texts), dtype=np.int32))
    vocabulary, rows = Vocabulary.translating(ids)
    assert vocabulary.texts == sorted(texts, key=lambda text: (len(text), text))
    assert [vocabulary.texts[row] for row in rows] == ids.texts
    assert vocabulary.lookup(ids).tolist() == rows.tolist()


@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize(
    ("added", "dtype"),
    [
        (-5, pl.Int64),
        (2**63, pl.UInt64),
        (2**70, pl.Int128),
        ("007", pl.String),
        ("ann", pl.String),
    ],
)
def test_an_added_id_comes_back_exactly_in_a_type_that_holds_it(added, dtype, count):
    vocabulary = Vocabulary(["7"], integer=True)
    assert vocabulary.dtype == pl.Int64
    series = vocabulary.series("user", np.array([0] + [vocabulary.add(added)] * count))
    assert series.dtype == dtype
    assert series.to_list() == ["7" if dtype == pl.String else 7] + [added] * count


def test_arrays_hold_the_ids_and_not_an_erased_one():
    vocabulary = Vocabulary(["7", "8", "9"], integer=True)
    before = vocabulary.ties.copy()
    vocabulary.erase(1)
    meta, arrays = vocabulary.to_arrays("users")
    assert arrays["users.text"].tobytes() == b"79"
    for kept in (vocabulary, Vocabulary.from_arrays(meta, arrays, "users")):
        assert kept.rows([7, 8.0, "9", ""]).tolist() == [0, -1, 2, -1]
        assert kept.series("user", np.array([0, 2] * 300))[:2].to_list() == [7, 9]
        assert kept.add(8) == 3
        assert kept.ties[[0, 3, 2]].tolist() == before.tolist()
        assert kept.ties[1] != before[1]


@given(st.lists(st.text()))
def test_any_texts_come_back_from_their_packed_form(texts):
    packed, ends = pack_texts(texts)
    assert packed.tobytes() == "".join(texts).encode()
    assert unpack_texts(packed, ends) == texts


@pytest.mark.parametrize("held", ["100000.0", "1e+05", "1.000000000000000000e+05"])
def test_a_stored_number_is_found_by_its_digits(held):
    ids = Vocabulary(["7", held])
    assert ids.row(100_000) == ids.add("100000") == 1
    assert ids.translation(Ids(["100000", "8"], np.arange(2))).tolist() == [1, -1]
    ids.erase(1)
    assert ids.row(100_000) == -1
