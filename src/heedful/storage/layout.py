"""A site as the JSON and arrays of a model file, and back."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, nest, section
from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue
from heedful.data.dataset import Dataset
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary
from heedful.files import PathLike
from heedful.models.base import Fitted
from heedful.models.registry import configure, settings_of
from heedful.profiles.people.store import ProfileStore
from heedful.state.state import State
from heedful.storage import archive

_MATRIX_PARTS = {"indptr": np.int64, "indices": np.int32, "values": np.float32}


def saving(site: State, lineage: str | None, copied: bool) -> Callable[[PathLike], None]:
    """A function that writes the model file. Unless `copied`, it reads the live arrays."""
    meta, arrays = export(site)
    meta |= {"lineage": lineage} if lineage else {}
    if copied:
        meta, arrays = deepcopy((meta, arrays))
    return lambda path: archive.write(path, "recommender", meta, arrays)


def export(site: State) -> tuple[dict[str, Any], dict[str, Array]]:
    data, fitted = site.snapshot(), site.scorer.fitted()
    meta: dict[str, Any] = {
        "model": site.model.name,
        "settings": settings_of(site.model),
        "facts": fitted.facts,
        "reads_follows": site.reads_follows,
        "feedback": {key: getattr(data.feedback, key) for key in ("kind", "scale", "halves")},
        "marks": site.marks,
    }
    arrays = nest("model", fitted.arrays)
    for name, matrix in (("ratings", data.ratings), ("follows", data.follows)):
        arrays |= nest(name, dict(zip(_MATRIX_PARTS, matrix.arrays, strict=True)))
    if data.times is not None:
        arrays["ratings/times"] = data.times
    for name in ("users", "items", "catalogue"):
        meta[name], own = getattr(data, name).to_arrays(name)
        arrays |= own
    if site.book is not None:
        meta["profiles"], own = site.book.export()
        arrays |= own
    return meta, arrays


def restore(meta: dict[str, Any], arrays: dict[str, Array], threads: int) -> State:
    users = Vocabulary.from_arrays(meta["users"], arrays, "users")
    items = Vocabulary.from_arrays(meta["items"], arrays, "items")
    data = Dataset(
        users,
        items,
        _matrix(section(arrays, "ratings"), len(users), len(items)),
        _matrix(section(arrays, "follows"), len(users), len(users)),
        Feedback(**meta["feedback"]),
        arrays.get("ratings/times"),
        Catalogue.from_arrays(meta["catalogue"], arrays, "catalogue"),
    )
    fitted = Fitted(section(arrays, "model"), meta["facts"])
    site = State(configure(meta["model"], meta["settings"]), fitted, data, threads)
    site.reads_follows = bool(meta["reads_follows"])
    site.marks = dict(meta["marks"])
    if "profiles" in meta:
        site.book = ProfileStore.restore(meta["profiles"], arrays, site.items, site.catalogue)
    return site


def _matrix(parts: dict[str, Array], rows: int, columns: int) -> Csr:
    """Kernels check no bounds, so a matrix that points outside itself stops here."""
    indptr, indices, values = (parts[name] for name in _MATRIX_PARTS)
    typed = all(parts[name].dtype == dtype for name, dtype in _MATRIX_PARTS.items())
    sized = indptr.shape == (rows + 1,) and indices.shape == values.shape == (indptr[-1],)
    if not (typed and sized and indptr[0] == 0 and (np.diff(indptr) >= 0).all()):
        raise ValueError("a matrix is malformed")
    if len(indices) and indices.view(np.uint32).max() >= columns:
        raise ValueError("a matrix names a column that it lacks")
    return Csr(indptr, indices, values, columns)
