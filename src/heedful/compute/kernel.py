"""The decorators that compile every hot loop."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function over plain arrays: no GIL, and cached on disk where that is possible."""
    # Numba stamps its cache with the kernel's own file only, so the name carries the rest.
    function.__qualname__ += "_" + _imported_digest(function.__module__)
    compiled = numba.njit(**_OPTIONS, _nrt=True)(function)
    with suppress(RuntimeError):  # No cache folder can be written.
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def leaf[F: Callable[..., Any]](function: F) -> F:
    """A `kernel` that allocates nothing, and so need count no references.

    It is quicker to call and to compile, and reading an array out of a tuple costs it nothing.
    """
    compiled = kernel(function)
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled


def routine[F: Callable[..., Any]](function: F) -> F:
    """A function that only compiled code can call. It is cached as a part of its callers."""
    return _without_entry(function, _nrt=True)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A `routine` that is always compiled into its callers, for the bodies of inner loops.

    It counts no references, which would cost an atomic operation a call, so it can neither
    allocate nor return an array.
    """
    return _without_entry(function, forceinline=True, _nrt=False)


def _without_entry[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """The code that unpacks Python's arguments takes longer to compile than most functions."""
    return cast(F, numba.njit(**_OPTIONS, **options, no_cpython_wrapper=True)(function))


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first loads its whole compiler, which takes half a second."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        """Numba's own raises on a full disk, which could stop an update halfway."""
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
