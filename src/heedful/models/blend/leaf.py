"""The decorator for kernels that are called for every list."""

from heedful.compute.kernel import F, kernel


def leaf(function: F) -> F:
    """A `kernel` that allocates nothing, and so need count no references.

    It is quicker to call and to compile, and reading an array out of a tuple costs it nothing.
    """
    compiled = kernel(function)
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled
