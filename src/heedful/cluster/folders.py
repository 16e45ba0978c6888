"""Writing a folder of Parquet parts whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files import PathLike, check_writable, draft_beside, explained

_PART = re.compile(r"lists-\d+\.parquet")
_REMOVALS = 10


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


@dataclass(frozen=True)
class Draft:
    """Workers write to `inbox` alone, since one may go on after its part is no longer wanted."""

    inbox: Path
    parts: Path

    def accept(self, number: int) -> None:
        """Take a part that a worker has finished."""
        (self.inbox / part_name(number)).rename(self.parts / part_name(number))


@contextmanager
def replacing_folder(path: PathLike) -> Iterator[Draft]:
    """A draft whose parts take the place of `path` only once the block has ended."""
    check_folder(path)
    target = Path(path).expanduser().resolve()
    beside = draft_beside(target)
    draft, old = Draft(beside / "inbox", beside / "new"), beside / "old"
    with explained(path):
        try:
            for folder in beside, draft.inbox, draft.parts:
                folder.mkdir()
            yield draft
            check_folder(path)
            if target.is_dir():
                shutil.copymode(target, draft.parts)
            if target.exists():
                target.rename(old)
            draft.parts.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            _discard(beside, draft.inbox)


def _discard(beside: Path, inbox: Path) -> None:
    with suppress(OSError):
        inbox.rename(beside / "closed")
    # No worker finds the inbox now, but one that had just found it may still add a file.
    for _ in range(_REMOVALS):
        shutil.rmtree(beside, ignore_errors=True)
