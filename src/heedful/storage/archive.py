"""The model file's container: an uncompressed zip of JSON and `.npy` arrays, never pickle."""

import io
import json
import math
import os
import struct
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from heedful import __version__
from heedful.compute.arrays import CACHE_LINE, Array, aligned_zeros
from heedful.compute.executor import Executor
from heedful.errors import HeedfulError
from heedful.files import PathLike, replacing

VERSION = 2

_HEADER, _META = "heedful.json", "meta.json"
_LOCAL_HEADER, _ZIP64_FIELD, _FIELD_HEADER = 30, 20, 4
_PADDING_FIELD = 0xD935
_CHECKSUM_DIGITS = 8
_CHECKSUM_BLOCK = 4 << 20


def write(path: PathLike, kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Save JSON-able `meta` and numeric `arrays`. A failure leaves any earlier file whole."""
    header = {"version": VERSION, "kind": kind, "written_by": f"heedful {__version__}"}
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = b"0" * _CHECKSUM_DIGITS
            for name, value in ((_HEADER, header), (_META, meta)):
                text = json.dumps(value, allow_nan=False, separators=(",", ":"))
                archive.writestr(zipfile.ZipInfo(name), text)
            for name, array in arrays.items():
                entry = _aligned_entry(f"{name}.npy", file.tell())
                with archive.open(entry, "w", force_zip64=True) as member:
                    _write_array(member, array)
        file.flush()
        with open(file.name, "rb") as written:
            checksum = _checksum(written)
        file.seek(-_CHECKSUM_DIGITS, io.SEEK_END)
        file.write(checksum)


class Archive(NamedTuple):
    kind: str
    meta: dict[str, Any]
    arrays: dict[str, Array]
    version: int


def read(path: PathLike) -> Archive:
    """Each array is a copy of its own, so nothing that later happens to the file reaches it."""
    with _opened(path) as file:
        _require_header(file, path)
        before = _stamp(file)
        with refusing_damage(path), zipfile.ZipFile(file) as archive:
            header_entry, meta_entry, *entries = archive.infolist()
            header = json.loads(archive.read(header_entry))
            if header["version"] > VERSION:
                raise HeedfulError(
                    f"{path} has format version {header['version']}, which is newer than this "
                    f"heedful reads ({VERSION}); upgrade heedful, or fit the model again"
                )
            if _checksum(file) != archive.comment:
                raise ValueError("the checksum is wrong")
            meta = json.loads(archive.read(meta_entry))
            arrays = {entry.filename.removesuffix(".npy"): _array(file, entry) for entry in entries}
        if _stamp(file) != before:
            raise HeedfulError(f"{path} was overwritten while it was being read; try again")
        return Archive(header["kind"], meta, arrays, header["version"])


def peek(path: PathLike) -> tuple[str, dict[str, Any]]:
    """A file's stated checksum and its meta, without reading or checking its arrays."""
    with _opened(path) as file:
        _require_header(file, path)
        with refusing_damage(path), zipfile.ZipFile(file) as archive:
            return archive.comment.decode(), json.loads(archive.read(_META))


def is_archive(path: PathLike) -> bool:
    """Whether a path is meant as a model file, whole or not, rather than as a table."""
    path = Path(path).expanduser()
    if path.suffix == ".heedful":
        return True
    if not os.path.isfile(path):  # A query can be longer than any file's name.
        return False
    with _opened(path) as file:
        return _has_header(file)


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Report whatever goes wrong in decoding a file's contents as damage to that file."""
    try:
        yield
    except HeedfulError, MemoryError:
        raise
    except Exception as error:
        raise HeedfulError(
            f"{path} is damaged or cut short; restore it from a copy, or fit the model again"
        ) from error


@contextmanager
def _opened(path: PathLike) -> Iterator[io.BufferedReader]:
    if not isinstance(path, str | os.PathLike):
        raise HeedfulError(f"a model file is named by its path, not by {type(path).__name__}")
    try:
        with open(Path(path).expanduser(), "rb") as file:
            yield file
    except OSError as error:
        absent = isinstance(error, FileNotFoundError)
        fix = "; name a model file, which `heedful fit` makes" if absent else ""
        raise HeedfulError(f"cannot read {path}: {error.strerror or error}{fix}") from error


def _require_header(file: BinaryIO, path: PathLike) -> None:
    if not _has_header(file):
        raise HeedfulError(f"{path} is not a heedful model file; make one with `heedful fit`")


def _has_header(file: BinaryIO) -> bool:
    start = file.read(_LOCAL_HEADER + len(_HEADER))
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


def _aligned_entry(name: str, offset: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    before = offset + _LOCAL_HEADER + len(name.encode()) + _FIELD_HEADER + _ZIP64_FIELD
    padding = -before % CACHE_LINE
    entry.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
    return entry


def _write_array(member: Any, array: Array) -> None:
    array = np.asarray(array, order="C")
    if array.dtype.hasobject:
        raise TypeError("a model file cannot hold Python objects")
    np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(array))
    member.write(array.reshape(-1).view(np.uint8))


def _stamp(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


def _checksum(file: BinaryIO) -> bytes:
    """The CRC of the blocks' CRCs, over every byte but its own. Zip's CRCs skip the headers."""
    size, turn = _stamp(file)[0] - _CHECKSUM_DIGITS, threading.Lock()

    def crc(start: int) -> int:
        with turn:
            file.seek(start)
            block = file.read(min(_CHECKSUM_BLOCK, size - start))
        return zlib.crc32(block)

    crcs = Executor().map(crc, range(0, size, _CHECKSUM_BLOCK))
    return b"%08x" % zlib.crc32(np.array(crcs, "<u4").data)


def _array(file: io.BufferedReader, entry: zipfile.ZipInfo) -> Array:
    file.seek(entry.header_offset + _LOCAL_HEADER - 4)
    file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize > entry.file_size:
        raise ValueError("an array holds objects, or is larger than its member")
    array = aligned_zeros(shape, dtype)
    file.readinto(array.reshape(-1).view(np.uint8).data)
    return array
