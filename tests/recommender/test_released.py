"""The files that the first release wrote open whole."""

import json
import zipfile

import numpy as np
import pytest

import heedful as hf
from heedful.data.vocabulary import unpack_texts


@pytest.mark.parametrize(
    ("name", "least"), [("site", 7), ("profiles", 9), ("plays-htpf", None), ("visits-als", None)]
)
def test_lists_stay_the_same_or_nearly(released, tmp_path, name, least):
    held = json.loads((released / "held.json").read_text())[name]
    rec = hf.load(released / f"{name}.heedful")
    lists = {user: rec.recommend(user)["item"].to_list() for user in held}
    if least is None:
        assert lists == held
    else:
        assert np.mean([len(set(lists[user]) & set(held[user])) for user in held]) >= least
    rec.save(tmp_path / "again.heedful")
    with zipfile.ZipFile(tmp_path / "again.heedful") as saved:
        assert json.loads(saved.read("heedful.json"))["version"] == 2
    again = hf.load(tmp_path / "again.heedful")
    assert {user: again.recommend(user)["item"].to_list() for user in held} == lists


@pytest.mark.parametrize("name", ["site", "plays-htpf", "visits-als"])
def test_every_rating_time_follow_and_profile_is_kept(released, name):
    rec = hf.load(released / f"{name}.heedful")
    data = rec._state.snapshot()
    with np.load(released / f"{name}.heedful") as old:
        assert data.users.texts == unpack_texts(old["users.text"], old["users.ends"])
        for table in "ratings", "follows":
            for part in "indptr", "indices", "values":
                kept = getattr(getattr(data, table), part)
                np.testing.assert_array_equal(kept, old[f"{table}/{part}"])
        np.testing.assert_array_equal(rec.dataset().times, old.get("ratings/times"))
        assert rec.summary()["profiles"] == len(old.get("profiles/people_ends", ()))
    user, item = data.users.texts[0], rec.recommend(data.users.texts[0])["item"][0]
    rec.update(dislikes=[(user, item)])
    assert item not in rec.refitted("popular").recommend(user, 1000, repeats=True)["item"]
