"""Writing a file whole or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from heedful.errors import HeedfulError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Raise now if `replacing(path)` would fail to start, so that no long job is wasted."""
    with explained(path):
        draft = draft_beside(_target(path))
        draft.touch(exist_ok=False)
        draft.unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` only once it is complete and on disk."""
    with explained(path):
        target = _target(path)
        draft = draft_beside(target)
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


@contextmanager
def editing(path: Path) -> Iterator[None]:
    """Wait for other processes that are editing this file, so that none undoes another's work."""
    if os.name != "posix" or not path.is_file():
        yield
        return
    import fcntl

    while True:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # A save replaces the file, which leaves a waiter holding the lock of the old one.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield
                return


def is_served(path: PathLike) -> bool:
    """Whether a service keeps a log of events that belongs with this model file."""
    if not isinstance(path, str | os.PathLike):
        return False
    model = Path(path).expanduser().resolve()
    return any(os.path.exists(f"{model}.{end}") for end in ("served", "db", "snapshot"))


def remove_drafts(path: PathLike) -> None:
    """Delete the drafts of `path` that killed processes left behind."""
    with explained(path):
        target = Path(path).expanduser().resolve()
        for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'?' * 8}.part"):
            draft.unlink(missing_ok=True)


def _target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise HeedfulError(f"a file is named by its path, not by {type(path).__name__}")
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise HeedfulError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise HeedfulError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise HeedfulError(f"cannot write {path}: the file is read-only")
    return target


def draft_beside(target: Path) -> Path:
    """A hidden name that nothing else has, from which a rename to `target` is atomic."""
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")


@contextmanager
def explained(path: PathLike) -> Iterator[None]:
    """Report the system's errors as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise HeedfulError(f"cannot write {path}: {error.strerror or error}") from error
