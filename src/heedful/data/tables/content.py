"""From a path to the bytes of one table: mapped, or unpacked within the limit."""

import bz2
import gzip
import io
import lzma
import mmap
import re
import sys
import tarfile
import zipfile
import zlib
from compression import zstd
from pathlib import Path, PurePosixPath
from typing import IO, Any

from heedful.data.tables.column import listed, quoted
from heedful.data.tables.limits import MAX_EXPANSION, MAX_LINE_BYTES, expansion_limit
from heedful.errors import HeedfulError

Content = bytes | mmap.mmap

_STEP = 2**24
_STREAMS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
_ESCAPED_QUOTE = re.compile(rb'\\"([^",;\t|\r\n]|"[,;\t|\r\n])')
_ESCAPING_CELL = re.compile(rb'(?<![^,;\t|\r\n])"[^"\\\n]*+(?:\\.[^"\\\n]*+)++"(?![^,;\t|\r\n])')
_DAMAGE = OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError
_DAMAGE_IN_STREAMS = zlib.error, lzma.LZMAError, zstd.ZstdError


def file_content(path: str) -> Content:
    """A file's bytes, or standard input's for `-`."""
    try:
        if path == "-":
            return sys.stdin.buffer.read()
        with Path(path).expanduser().open("rb") as file:
            if file.seekable() and file.seek(0, io.SEEK_END) >= 2**20:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if file.seekable():
                file.seek(0)
            return file.read()
    except FileNotFoundError:
        raise HeedfulError("there is no such file; check the path", source=path) from None
    except (OSError, ValueError) as error:
        raise HeedfulError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def unpacked(content: Content, label: str, member: str | None = None) -> Content:
    """What is inside gzip, bzip2, xz or Zstandard, and a zip's or tar's one file or `member`."""
    limit = expansion_limit(len(content))
    try:
        for magic, opener in _STREAMS.items():
            if re.match(magic, content):
                content = _within(opener(io.BytesIO(content)), limit, label)
        if content[257:262] == b"ustar" and content[99:100] == b"\0":
            with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
                name = _only([entry.name for entry in tar if entry.isfile()], member, label)
                return _within(tar.extractfile(name) or io.BytesIO(), limit, label)
        if is_zip(content):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
                if "xl/workbook.xml" not in names and "content.xml" not in names:
                    return _within(archive.open(_only(names, member, label)), limit, label)
                if sum(entry.file_size for entry in archive.infolist()) > limit:
                    raise _too_large(label, limit)
    except (*_DAMAGE, *_DAMAGE_IN_STREAMS) as error:
        raise HeedfulError(
            f"it is damaged or cut short ({error}); fetch it again", source=label
        ) from None
    return content


def is_zip(content: Content) -> bool:
    return content[:4] == b"PK\x03\x04"


def as_utf8(content: Content, label: str, encoding: str) -> Content:
    if encoding != "utf-8":
        try:
            content = str(content, encoding).encode()
        except UnicodeError as error:
            line = line_at(content, getattr(error, "start", 0))
            raise not_text(f"{label}, line {line}", error) from None
    if b"\0" in content[:4096]:
        raise HeedfulError(
            f"this is not {encoding} "
            "text; if it is a table, name its encoding, as in --encoding utf-16",
            source=f"{label}, line {line_at(content, content.find(bytes(1), 0))}",
        )
    return content


def with_doubled_quotes(content: Content) -> Content:
    """Text whose quoted cells have `\\"` for a quote, as MySQL writes them, in the usual form."""
    if content.find(b"\\", 0, _STEP) < 0 or not _ESCAPED_QUOTE.search(content):
        return content

    def doubled(cell: re.Match[bytes]) -> bytes:
        return cell[0].replace(b"\\\\", b"\0").replace(b'\\"', b'""').replace(b"\0", b"\\")

    return _ESCAPING_CELL.sub(doubled, content)


def line_at(content: Content, offset: int) -> int:
    line = 1
    for start in range(0, offset, _STEP):
        end = min(start + _STEP, offset)
        piece = content[start:end]
        line += piece.count(b"\n") + piece.count(b"\r") - content[start : end + 1].count(b"\r\n")
    return line


def not_text(place: str, error: UnicodeError) -> HeedfulError:
    start = getattr(error, "start", 0)
    near = bytes(getattr(error, "object", b"")[max(start - 20, 0) : start + 20])
    return HeedfulError(
        f"{quoted(near.decode(errors='backslashreplace'))} is not "
        f"{getattr(error, 'encoding', 'valid')} text; "
        "name the file's encoding, as in --encoding cp1252",
        source=place,
    )


def too_long(place: str) -> HeedfulError:
    return HeedfulError(
        f"the line is over {MAX_LINE_BYTES >> 20} MB long; put each row on its own line",
        source=place,
    )


def _within(stream: IO[bytes], limit: int, label: str) -> bytes:
    whole = io.BytesIO()
    with stream:
        while piece := stream.read(_STEP):
            if whole.tell() + len(piece) > limit:
                raise _too_large(label, limit)
            whole.write(piece)
    return whole.getvalue()


def _too_large(label: str, limit: int) -> HeedfulError:
    return HeedfulError(
        f"it unpacks to over {limit >> 20:,} MB, the limit for a file of its size "
        f"({MAX_EXPANSION} times); if you trust it, unpack it first",
        source=label,
    )


def _only(names: list[str], member: str | None, label: str) -> str:
    visible = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    found = [name for name in visible if member in (None, PurePosixPath(name).name)]
    if len(found) != 1:
        raise HeedfulError(
            f"it holds {listed(visible)}; unpack it and name one table", source=label
        )
    return found[0]
