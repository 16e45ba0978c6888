import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heedful as hf
from heedful.models.registry import configure
from heedful.storage import archive
from tests.recommender import town


@settings(max_examples=200)
@given(place=st.floats(0, 1), removed=st.integers(0, 5000), inserted=st.binary(max_size=40))
def test_any_damaged_model_file_is_refused(tmp_path_factory, place, removed, inserted):
    whole = town.saved("htpf").read_bytes()
    at = int(place * len(whole))
    path = tmp_path_factory.getbasetemp() / "damaged.heedful"
    for damaged in (
        whole[:at] + inserted + whole[at + removed :],
        whole[:at] + inserted + whole[at + len(inserted) :],
    ):
        if damaged != whole:
            path.write_bytes(damaged)
            with pytest.raises(hf.HeedfulError, match=r"damaged\.heedful"):
                hf.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ratings/indices", lambda array: array + 1000),
        ("ratings/indices", lambda array: -array),
        ("follows/indptr", lambda array: array[:-1]),
        ("follows/values", lambda array: array.astype(np.float64)),
    ],
)
def test_a_whole_file_with_a_malformed_matrix_is_refused(tmp_path, name, change):
    kind, meta, arrays, _ = archive.read(town.saved("htpf"))
    archive.write(tmp_path / "odd.heedful", kind, meta, arrays | {name: change(arrays[name])})
    with pytest.raises(hf.HeedfulError, match="damaged"):
        hf.load(tmp_path / "odd.heedful")


def test_loading_and_saving_gives_the_same_bytes(each, tmp_path):
    assert town.content(each, tmp_path) == town.saved(each.model.name).read_bytes()


def test_a_loaded_model_is_unaffected_by_what_happens_to_its_file(tmp_path):
    path = tmp_path / "site.heedful"
    path.write_bytes(town.saved("htpf").read_bytes())
    rec = hf.load(path)
    rec.update([("u0", "i40", 5)], items=[{"item": "i1", "price": 1}])
    assert path.read_bytes() == town.saved("htpf").read_bytes()
    before = rec.recommend()
    path.write_bytes(bytes(path.stat().st_size))
    assert rec.recommend().equals(before)
    rec.save(path)
    assert before.equals(hf.load(path).recommend())


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda rec: pickle.loads(pickle.dumps(rec))])
def test_a_copy_is_independent(each, copied):
    before, twin = each.recommend(), copied(each)
    assert twin.recommend().equals(before)
    twin.update([("u0", before["item"][0], 5)])
    assert each.recommend().equals(before)


def test_saving_into_a_missing_folder_says_so(rec, tmp_path):
    with pytest.raises(hf.HeedfulError, match="does not exist"):
        rec.save(tmp_path / "absent" / "site.heedful")


@pytest.mark.parametrize("name", ["htpf", "als", "spf", "trustsvd"])
def test_settings_that_are_numpy_scalars_can_be_saved(tmp_path, name):
    settings = {"factors": np.int32(4), "iterations": np.int64(2), "seed": np.uint8(1)}
    rec = hf.fit(town.RATINGS, configure(name, settings))
    rec.save(tmp_path / "site.heedful")
    assert hf.load(tmp_path / "site.heedful").summary() == rec.summary()


def test_saving_needs_a_path(rec):
    with pytest.raises(hf.HeedfulError, match="path"):
        rec.save(None)


def test_a_later_save_writes_the_state_at_the_time_it_was_asked_for(each, tmp_path):
    live = copy.deepcopy(each)
    live.save(tmp_path / "then.heedful")
    save = live.saving()
    live.update([("u0", "i33", 5), ("new", "i1", 4)], [("u1", "u40")])
    live.forget("u2")
    save(tmp_path / "later.heedful")
    assert (tmp_path / "later.heedful").read_bytes() == (tmp_path / "then.heedful").read_bytes()
