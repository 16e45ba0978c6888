"""The decorator that compiles every hot loop."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function over plain arrays: no GIL, and cached on disk where that is possible."""
    return _compile(function)


def inline(function: F) -> F:
    """A kernel that is always compiled into its callers, for the bodies of inner loops.

    It counts no references, which would cost an atomic operation a call, so it can neither
    allocate nor return an array.
    """
    return _compile(function, forceinline=True, _nrt=False)


def _compile(function: F, **extra: Any) -> F:
    # Numba stamps its cache with the kernel's own file only, so the name carries the rest.
    function.__qualname__ += "_" + _imported_digest(function.__module__)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": True}
    options |= extra
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # No cache folder can be written.
        compiled._cache = _OptionalCache(function)
    return cast(F, compiled)


class _OptionalCache(FunctionCache):
    """Numba's own cache raises on a full disk, which could stop an update halfway."""

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


@cache
def _imported_digest(module: str) -> str:
    """A digest of the sources of all compiled code that a module imports, however indirectly."""
    compiled = (numba.core.dispatcher.Dispatcher, numba.core.extending._Intrinsic)
    members = vars(sys.modules[module]).values()
    homes = {member.__module__ for member in members if isinstance(member, compiled)}
    digest = hashlib.sha256()
    for home in sorted(homes - {module}):
        digest.update(Path(str(sys.modules[home].__file__)).read_bytes())
        digest.update(_imported_digest(home).encode())
    return digest.hexdigest()[:8]
