"""The decorators that compile every hot loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite.binding import parse_assembly
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from heedful.compute.kernel_cache import cache_for

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function over plain arrays: no GIL, and cached on disk where that is possible."""
    compiled = numba.njit(**_OPTIONS, _nrt=True)(function)
    with suppress(RuntimeError):  # No cache folder can be written.
        compiled._cache = cache_for(function)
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
    options |= {"no_cpython_wrapper": True, "pipeline_class": _ForCallers}
    return cast(F, numba.njit(**_OPTIONS, **options)(function))


class _ForCallers(Compiler):
    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "routine"), *rest)


class _LinkedOnly(JITCodeLibrary):
    """Each caller gets a copy of this code, so optimising and assembling it here would be waste."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True
        code = self._get_module_for_linking()
        environments = (each for each in code.global_variables if "NumbaEnv" in each.name)
        # Numba goes on to store the function's environment, so that alone is given an address.
        self._final_module = parse_assembly("\n".join(map(str, environments)))
        self._codegen._add_module(self._final_module)
