"""Loading the large libraries, once a command is sure to need them."""

import atexit
import gc
import signal
import threading
from functools import cache
from importlib import import_module


@cache
def load(module: str) -> None:
    """Their objects live to the end, and searching them for garbage is a fifth of a short run."""
    gc.disable()
    import_module(module)
    gc.freeze()
    gc.set_threshold(50_000)  # The compiler makes millions of objects.
    gc.enable()
    atexit.register(gc.freeze)


def load_polars() -> None:
    """Take Ctrl-C back from Polars, whose own handler makes its threads panic in mid-write."""
    load("polars")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
