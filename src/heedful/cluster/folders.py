"""Writing a folder of Parquet parts whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files import PathLike, check_writable

_PART = re.compile(r"lists-\d+\.parquet")


def is_partitioned(path: PathLike) -> bool:
    """Whether a cluster writes its lists to this path as a folder."""
    return Path(path).suffix.lower() in ("", ".parquet")


def part_name(number: int) -> str:
    return f"lists-{number:06}.parquet"


def check_folder(path: PathLike, *inputs: Path | None) -> None:
    """Raise now if `replacing_folder` would. It replaces no folder but one of earlier lists."""
    target = Path(path).expanduser().resolve()
    if any(source and source.resolve().is_relative_to(target) for source in inputs):
        raise HeedfulError(f"cannot write {path}: it is one of the inputs; name another folder")
    if not target.is_dir():
        check_writable(path)
    elif not all(_PART.fullmatch(entry.name) and entry.is_file() for entry in target.iterdir()):
        raise HeedfulError(
            f"cannot write {path}: it holds other files than lists; name a new folder"
        )
    elif not (os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)):
        raise HeedfulError(f"cannot write {path}: the folder is read-only")


@contextmanager
def replacing_folder(path: PathLike) -> Iterator[Path]:
    """A draft folder, which takes the place of `path` only once the block has ended."""
    check_folder(path)
    target = Path(path).expanduser().resolve()
    beside = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    draft, old = beside / "new", beside / "old"
    try:
        draft.mkdir(parents=True)
        yield draft
        for stray in draft.glob(".*"):  # The draft of a part, whose worker died.
            stray.unlink()
        check_folder(path)
        if target.is_dir():
            shutil.copymode(target, draft)
        if target.exists():
            target.rename(old)
        draft.rename(target)
    except OSError as error:
        raise HeedfulError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(beside, ignore_errors=True)
