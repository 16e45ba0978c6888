"""Writing a file whole or not at all."""

import glob
import io
import os
import secrets
import shutil
import time
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
lazy import fcntl

lazy from filelock import FileLock

from heedful.errors import HeedfulError

PathLike = str | os.PathLike[str]

_PIECE_BYTES = 8 << 20


class _SyncedInPieces(io.FileIO):
    """One sync of a large file would hold up a database's commits on that disk until it ended."""

    _unsynced = 0

    def write(self, content: Buffer, /) -> int:
        count = super().write(memoryview(content).cast("B")[:_PIECE_BYTES])
        self._unsynced += count
        if self._unsynced >= _PIECE_BYTES:
            os.fsync(self.fileno())
            self._unsynced = 0
        return count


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
        remove_drafts(target)
        draft = draft_beside(target)
        try:
            with io.BufferedWriter(_SyncedInPieces(draft, "xb")) as file:
                _claim(file)
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
                if os.name == "posix":  # While it is still claimed.
                    os.replace(draft, target)
            if os.name != "posix":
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
    with explained(path):
        target = path.expanduser().resolve()
        lock = FileLock(target.with_name(f".{target.name[:100]}.lock"), thread_local=False)
        lock.acquire(poll_interval=0.01)
    try:
        yield
    finally:
        if not is_served(path):
            with suppress(OSError):  # While it is held, so that those who wait make a new one.
                os.unlink(lock.lock_file)
        lock.release()


def served_as(path: PathLike) -> Path | None:
    """The name under which a service keeps a log of events for this model file, if one does."""
    if isinstance(path, str | os.PathLike):
        for model in Path(path).expanduser(), Path(path).expanduser().resolve():
            if any(os.path.exists(f"{model}.{end}") for end in ("served", "db", "snapshot")):
                return model
    return None


def is_served(path: PathLike) -> bool:
    return served_as(path) is not None


def remove_drafts(path: PathLike) -> None:
    """Delete the drafts of `path` that killed processes left behind, and none in use."""
    with explained(path):
        target = Path(path).expanduser().resolve()
        for draft in target.parent.glob(f".{glob.escape(target.name[:100])}.{'?' * 8}.part"):
            # A writer claims its draft before the first byte, so a new and empty one is in use.
            with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
                status = draft.stat()
                if status.st_size or time.time() - status.st_mtime > 60:
                    with open(draft, "r+b") as file:
                        abandoned = _claim(file)
                    if abandoned:
                        draft.unlink()


def _claim(file: BinaryIO) -> bool:
    """False if another process has this file. Windows itself refuses to delete an open one."""
    if os.name == "posix":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # Any other error is that of a file system without locks.
            return not isinstance(error, BlockingIOError)
    return True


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
