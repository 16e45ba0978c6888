"""The first run on a machine, when the kernels have yet to be compiled."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

lazy from numba.core import event

from heedful.cli.printing import note
lazy from heedful.cli.startup import load
lazy from heedful.data.example import example
lazy from heedful.recommender.fitting import fit


@cache
def note_compiling() -> None:
    """From now on, tell a person at a terminal why the first run of a command is slow."""
    if sys.stderr.isatty():
        why = "Compiling for this machine, which can take a minute. Later runs skip this."
        event.register("numba:compile", _on_first(lambda: note(why)))


@contextmanager
def compiling_ahead(threads: int, choices: bool) -> Iterator[None]:
    """If this block has to compile, let a second process cache what a fit needs last.

    Numba compiles on one core. The block never waits: what is not cached in time, it compiles.
    """
    with ExitStack() as stack:

        def start() -> None:
            command = [sys.executable, "-P", "-m", __name__, *["choices"] * choices]
            quiet = subprocess.DEVNULL
            other = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            stack.enter_context(other)
            stack.callback(other.terminate)

        if threads > 1:
            stack.enter_context(event.install_listener("numba:compile", _on_first(start)))
        yield


def _on_first(action: Callable[[], None]) -> object:
    waiting = [action]

    class Once(event.Listener):
        def on_start(self, started: object) -> None:
            if waiting:
                waiting.pop()()

        def on_end(self, ended: object) -> None:
            pass

    return Once()


def _rehearse(choices: bool) -> None:
    load("heedful.recommender.fitting")
    data = example()
    if choices:
        fit(data, "popular", threads=1).recommend("ann")
    for model in "htpf", "als":
        fit(replace(data, choices=None), model, threads=1).update(ratings=[("ann", "h1", 5)])


if __name__ == "__main__":
    _rehearse("choices" in sys.argv)
