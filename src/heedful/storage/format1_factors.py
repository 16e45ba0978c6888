"""The factor models of a format-1 file, in today's arrays."""

from typing import Any

import numpy as np

from heedful.compute.arrays import Array, nest, section
from heedful.compute.executor import SERIAL, serial_blas
from heedful.models.als.training import gram_of


def upgraded(
    model: str, arrays: dict[str, Array], facts: dict[str, Any]
) -> tuple[dict[str, Array], dict[str, Any]]:
    """A model's arrays and facts. Every vector stays as it is, so the lists do too."""
    if model == "blend":
        others = {key: array for key, array in arrays.items() if not key.startswith("als/")}
        return others | nest("als", _als(section(arrays, "als"))), facts
    return (_als(arrays) if model == "als" else arrays), facts


def _als(arrays: dict[str, Array]) -> dict[str, Array]:
    """Format 1 kept the Gram matrices as they were at the fit, by their eigenvalues."""
    rated = arrays["traits"][arrays["settled_raters"][arrays["placed"]] > 0]
    with serial_blas():
        columns = gram_of(rated, SERIAL) + gram_of(arrays["circles"], SERIAL)
        grams = {"column_gram": columns, "user_gram": gram_of(arrays["taste"], SERIAL)}
    kept = {key: a for key, a in arrays.items() if not key.endswith(("spectrum", "axes"))}
    return kept | {name: gram.astype(np.float32) for name, gram in grams.items()}
