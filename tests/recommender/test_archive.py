import json
import pickle
import struct
import zipfile

import numpy as np
import pytest

from heedful import HeedfulError
from heedful.storage import archive

ARRAYS = {
    "model/factors": np.arange(35, dtype=np.float32).reshape(5, 7),
    "transposed": np.arange(6).reshape(2, 3).T,
    "strided": np.arange(10, dtype=np.int16)[::3],
    "empty": np.empty((0, 4), np.float32),
    "scalar": np.array(2.5),
    "größe": np.array([True, False]),
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "site.heedful"
    archive.write(path, "test", {"ids": ["ann", "李"]}, ARRAYS)
    return path


def test_arrays_come_back_equal_aligned_and_privately_writable(path):
    before = path.read_bytes()
    kind, meta, arrays, _ = archive.read(path)
    assert (kind, meta, list(arrays)) == ("test", {"ids": ["ann", "李"]}, list(ARRAYS))
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, ARRAYS[name], strict=True)
        assert array.size == 0 or array.ctypes.data % 64 == 0
        array[...] = 0
    assert path.read_bytes() == before


def test_numpy_and_zip_tools_open_the_file(path):
    with zipfile.ZipFile(path) as plain:
        assert plain.testzip() is None
    with np.load(path) as plain:
        np.testing.assert_array_equal(plain["transposed"], ARRAYS["transposed"])


def test_a_change_to_any_byte_or_any_cut_is_refused(path):
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            with pytest.raises(HeedfulError, match=r"site.heedful is (damaged|not a heedful)"):
                archive.read(path)


def test_a_newer_file_says_to_upgrade(path, monkeypatch):
    monkeypatch.setattr(archive, "VERSION", 3)
    archive.write(path, "test", {}, {})
    monkeypatch.undo()
    with pytest.raises(HeedfulError, match=r"version 3.*upgrade"):
        archive.read(path)


class MakesAFile:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_nothing_in_a_file_is_unpickled(tmp_path):
    marker, path = tmp_path / "ran", tmp_path / "site.heedful"
    path.write_bytes(pickle.dumps(MakesAFile(marker)))
    with pytest.raises(HeedfulError, match="not a heedful model file"):
        archive.read(path)

    with zipfile.ZipFile(path, "w") as packed:
        packed.comment = bytes(8)
        packed.writestr("heedful.json", json.dumps({"version": 1, "kind": "test"}))
        packed.writestr("meta.json", "{}")
        with packed.open("objects.npy", "w") as member:
            np.save(member, np.array([MakesAFile(marker)], object))
    body = path.read_bytes()[:-8]
    path.write_bytes(body + b"%08x" % zipfile.crc32(struct.pack("<I", zipfile.crc32(body))))
    with pytest.raises(HeedfulError, match="damaged") as refusal:
        archive.read(path)
    assert "holds objects" in str(refusal.value.__cause__)
    assert not marker.exists()


def test_a_missing_file_or_a_folder_is_a_clear_error(tmp_path):
    with pytest.raises(HeedfulError, match=r"cannot read .*No such file"):
        archive.read(tmp_path / "absent.heedful")
    with pytest.raises(HeedfulError, match=r"cannot read .*directory"):
        archive.read(tmp_path)


def test_a_model_file_is_told_from_a_table_by_its_content(path, tmp_path):
    table = tmp_path / "ratings.xlsx"
    with zipfile.ZipFile(table, "w") as packed:
        packed.writestr("[Content_Types].xml", "<Types/>")
    assert archive.is_archive(path.rename(tmp_path / "model.bin"))
    assert not archive.is_archive(table)
