"""The model file's container: an uncompressed zip of JSON and `.npy` arrays, never pickle."""

import io
import json
import math
import mmap
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from heedful import __version__
from heedful.compute.arrays import CACHE_LINE, Array, aligned_zeros
from heedful.compute.executor import Executor
from heedful.errors import HeedfulError
from heedful.files import PathLike, replacing

VERSION = 1
MAP_FROM = 64 << 20
"""Files of this many bytes or more are mapped. Smaller ones are copied into memory."""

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
            checksum = _checksum(_mapped(written))
        file.seek(-_CHECKSUM_DIGITS, io.SEEK_END)
        file.write(checksum)


def read(path: PathLike, mapped: bool = True) -> tuple[str, dict[str, Any], dict[str, Array]]:
    """A file's kind, meta and arrays. The arrays are writable, and writes never reach the file.

    Without `mapped` even a large file is copied, and so may later be overwritten in place.
    """
    with _opened(path) as file:
        _require_header(file, path)
        content = _content(file, mapped)
        with refusing_damage(path), zipfile.ZipFile(file) as archive:
            header_entry, meta_entry, *entries = archive.infolist()
            header = json.loads(_member(content, header_entry).tobytes())
            if header["version"] > VERSION and archive.read(header_entry):
                raise HeedfulError(
                    f"{path} has format version {header['version']}, which is newer than this "
                    f"heedful reads ({VERSION}); upgrade heedful, or fit the model again"
                )
            if _checksum(content) != content[-_CHECKSUM_DIGITS:].tobytes():
                raise ValueError("the checksum is wrong")
            arrays = {
                entry.filename.removesuffix(".npy"): _array(_member(content, entry))
                for entry in entries
            }
            return header["kind"], json.loads(_member(content, meta_entry).tobytes()), arrays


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
    if not path.is_file():
        return False
    with _opened(path) as file:
        return _has_header(file)


@contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Report whatever goes wrong in decoding a file's contents as damage to that file."""
    try:
        yield
    except (HeedfulError, MemoryError):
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


def _mapped(file: BinaryIO) -> Array:
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)


def _content(file: io.BufferedReader, mapped: bool) -> Array:
    size = file.seek(0, io.SEEK_END)
    if mapped and size >= MAP_FROM:
        return _mapped(file)
    content = aligned_zeros((size,), np.uint8)
    file.seek(0)
    file.readinto(content.data)
    return content


def _checksum(content: Array) -> bytes:
    """The CRC of the blocks' CRCs, over every byte but its own. Zip's CRCs skip the headers."""
    body = content[:-_CHECKSUM_DIGITS].data
    blocks = [body[at : at + _CHECKSUM_BLOCK] for at in range(0, len(body), _CHECKSUM_BLOCK)]
    return b"%08x" % zlib.crc32(np.array(Executor().map(zlib.crc32, blocks), "<u4").data)


def _member(content: Array, entry: zipfile.ZipInfo) -> Array:
    name_end = entry.header_offset + _LOCAL_HEADER
    start = name_end + sum(struct.unpack("<HH", content[name_end - 4 : name_end].data))
    return content[start : start + entry.file_size]


def _array(member: Array) -> Array:
    header = io.BytesIO(member[:4096].tobytes())
    np.lib.format.read_magic(header)
    shape, _, dtype = np.lib.format.read_array_header_1_0(header)
    # frombuffer refuses an object dtype, so nothing in the file can be unpickled.
    return np.frombuffer(member, dtype, math.prod(shape), header.tell()).reshape(shape)
