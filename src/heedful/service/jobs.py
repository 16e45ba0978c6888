"""Work in a process of its own, which shares no lock with the event loop and ends with it."""

import asyncio
import gc
import math
import multiprocessing
import os
import signal
import stat
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Literal

from heedful.errors import HeedfulError


class Job:
    """It starts at once. A fork sees this process's memory as it is now, with no copying."""

    def __init__(self, method: Literal["fork", "spawn"], work: Callable[[], object]) -> None:
        context: Any = multiprocessing.get_context(method)
        self._answer, theirs = context.Pipe(duplex=False)
        self._process = context.Process(target=_run, args=(work, theirs, method), daemon=True)
        with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            # Python warns of other threads' locks. A forked job takes only the model's, which a
            # fork waits for, and it imports and compiles nothing.
            try:
                self._process.start()
            except OSError as error:
                raise HeedfulError(f"a process cannot be started: {error.strerror}") from None

    async def result(self, seconds: float = math.inf) -> Any:
        """If this is cancelled or the time runs out, the job is killed."""
        deadline = time.monotonic() + seconds
        try:
            while self._process.is_alive():
                if time.monotonic() > deadline:
                    raise HeedfulError(f"a process did not end within {seconds:,.0f} seconds")
                await asyncio.sleep(0.02)
            worked, value = False, f"its process ended with status {self._process.exitcode}"
            with suppress(EOFError):
                if self._answer.poll():
                    worked, value = self._answer.recv()
        finally:
            self._process.kill()
            self._process.join()
            self._answer.close()
        if not worked:
            raise HeedfulError(value)
        return value


def _run(work: Callable[[], object], answer: Connection, method: str) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if method == "fork":
        gc.disable()  # It would touch every page, and might close the parent's connections.
        for number in map(int, os.listdir("/proc/self/fd")):
            with suppress(OSError):
                if number > 2 and stat.S_ISSOCK(os.fstat(number).st_mode):
                    os.close(number)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        answer.send((True, work()))
    except Exception as error:
        if not isinstance(error, HeedfulError | MemoryError):
            traceback.print_exc()
        answer.send((False, (str(error) or type(error).__name__)[:1000]))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
