"""Keeping compiled kernels on disk, for as long as the source behind them stays the same."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_IMPORT = re.compile(r"\n(?:lazy )?from ([\w.]+) import (\([^)]*|.*)")


def cache_for(function: Callable[..., Any]) -> FunctionCache:
    """Numba stamps a cache with the kernel's own file only, so the name carries the rest."""
    function.__qualname__ += "_" + _digest(function.__module__)
    return _Cache(function)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first loads its whole compiler, which takes half a second."""
        rtsys.initialize(context)
        try:
            found = self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything. The kernel is compiled again.
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can leave one's code under the other's signature.
        return found if found and found.signature.args == signature else None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Numba's own raises on a full disk, which could stop an update halfway."""
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, result)


@cache
def _digest(module: str) -> str:
    """A digest of all the source beside a module that it imports, however indirectly."""
    root = Path(str(sys.modules[module].__file__)).parents[module.count(".")]
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _source(root, name)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()[:12]


@cache
def _source(root: Path, module: str) -> tuple[bytes, list[str]]:
    """A module's digest, and the names of what it imports. Both are empty if it lies elsewhere."""
    try:
        text = root.joinpath(module.replace(".", "/") + ".py").read_text("utf-8")
    except FileNotFoundError, NotADirectoryError:
        return b"", []
    imported = []
    for home, names in _IMPORT.findall(text):
        if _is_package(root, home):
            imported += [f"{home}.{name}" for name in re.findall(r"\w+", names)]
        else:
            imported.append(home)
    return hashlib.sha256(text.encode()).digest(), imported


@cache
def _is_package(root: Path, module: str) -> bool:
    return root.joinpath(*module.split(".")).is_dir()
