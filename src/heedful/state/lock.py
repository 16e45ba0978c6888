"""One writer or many readers, across threads and forks."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_RECHECK_SECONDS = 0.05


class ReadWriteLock:
    """`with lock:` reads and `with lock.writing():` writes. Neither may nest.

    A waiting writer holds the gate, so a stream of readers cannot starve it. A fork waits as a
    writer does, so that the child inherits no half-done call.
    """

    def __init__(self) -> None:
        self._reset()
        with _forking:
            _locks.add(self)

    def __enter__(self) -> None:
        with self._gate:
            self._readers.append(None)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self._readers.pop()
        if self._gate.locked() and not self._readers:
            self._drained.set()

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadWriteLock, ()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._turn, self._gate:
            self._drain()
            yield

    def holding_writers(self) -> AbstractContextManager[Any]:
        """For a long read. Writers queue short of the gate, so other readers are not kept out."""
        return self._turn

    def _drain(self) -> None:
        while self._readers:
            self._drained.wait(_RECHECK_SECONDS)
            self._drained.clear()

    def _reset(self) -> None:
        self._turn, self._gate = threading.Lock(), threading.Lock()
        self._drained = threading.Event()
        # A list is a counter that changes atomically.
        self._readers: list[None] = []


_locks: weakref.WeakSet[ReadWriteLock] = weakref.WeakSet()
_forking = threading.RLock()
_held: list[ReadWriteLock] = []


def _before_fork() -> None:
    _forking.acquire()
    for lock in list(_locks):
        lock._turn.acquire()
        lock._gate.acquire()
        _held.append(lock)
        lock._drain()


def _after_fork_in_parent() -> None:
    while _held:
        lock = _held.pop()
        lock._gate.release()
        lock._turn.release()
    _forking.release()


def _after_fork_in_child() -> None:
    global _forking
    _forking = threading.RLock()
    while _held:
        _held.pop()._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
