"""A state as the JSON and arrays of a model file, and back."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, nest, section
from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.data.events.history import NO_EVENTS, Events, History, Order
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.files import PathLike, is_served
from heedful.models.base import Fitted
from heedful.models.registry import configure, settings_of
from heedful.profiles import registry as learners
from heedful.profiles.people.store import ProfileStore
from heedful.state.controls import Controls
from heedful.state.showings import Showings
from heedful.state.state import State
from heedful.storage import archive
lazy from heedful.storage.format1 import upgraded

Contents = tuple[dict[str, Any], dict[str, Array]]

_MATRIX_PARTS = {"indptr": np.int64, "indices": np.int32, "values": np.float32}


def saving(
    state: State, kind: str, lineage: str | None, copied: bool
) -> Callable[[PathLike], None]:
    """A function that writes the model file. Unless `copied`, it reads the live arrays."""
    meta, arrays = export(state, copied)
    meta |= {"lineage": lineage} if lineage else {}

    def save(path: PathLike) -> None:
        if meta["marks"].get("updated") and is_served(path):
            raise HeedfulError(
                f"{path} is served, and its log of events does not know this model's updates or "
                "erasures; make them with `heedful update` or `heedful forget`, or save elsewhere"
            )
        archive.write(path, kind, meta, arrays)

    return save


def read(path: PathLike, threads: int) -> tuple[str, State]:
    """A model file's kind and its state, whichever format it has."""
    kind, meta, arrays, version = archive.read(path)
    if kind == "checkpoint":
        raise HeedfulError(
            f"{path} is the checkpoint of an unfinished fit; run that fit again to finish it"
        )
    with archive.refusing_damage(path):
        if version == 1:
            meta, arrays = upgraded(kind, meta, arrays)
        return kind, restore(meta, arrays, threads)


def export(state: State, copied: bool = False) -> Contents:
    """Unless `copied`, later updates change some of these in place."""
    data, trends = state.snapshot(), state.trending.fitted()
    fitted = state.scorer.fitted() if state.fitted else None
    meta: dict[str, Any] = {
        "model": state.model.name,
        "settings": settings_of(state.model),
        "facts": None if fitted is None else fitted.facts,
        "reads_follows": state.reads_follows,
        "scale_open": state.scale_open,
        "clock": asdict(state.community.clock),
        "trending": trends.facts,
        "marks": state.marks,
        "learner": state.learner and [state.learner.name, learners.settings_of(state.learner)],
    }
    own, arrays = export_data(data)
    meta |= own
    arrays |= nest("model", {} if fitted is None else fitted.arrays) | nest(
        "trending", trends.arrays
    )
    arrays |= nest("controls", state.controls.arrays()) | nest("showings", state.showings.arrays())
    arrays |= nest("likeness", state.community.likeness.arrays())
    arrays["arrivals"] = state.arrivals[: len(state.items)]
    if state.profiles is not None:
        meta["profiles"], profiles = state.profiles.export()
        arrays |= profiles
    if copied:
        fixed = ("ratings/", "follows/", "history/")
        arrays = {name: a if name.startswith(fixed) else a.copy() for name, a in arrays.items()}
        meta = deepcopy(meta)
    return meta, arrays


def export_data(data: Dataset) -> Contents:
    meta: dict[str, Any] = {"feedback": data.feedback.facts(), "order": None}
    arrays: dict[str, Array] = {}
    for name, matrix in (("ratings", data.ratings), ("follows", data.follows)):
        arrays |= nest(name, dict(zip(_MATRIX_PARTS, matrix.arrays, strict=True)))
    if data.history is not None:
        meta["order"] = data.history.order
        arrays |= nest("history", {"indptr": data.history.indptr, **data.history.events._asdict()})
    for name in ("users", "items", "catalogue"):
        meta[name], own = getattr(data, name).to_arrays(name)
        arrays |= own
    return meta, arrays


def restore(meta: dict[str, Any], arrays: dict[str, Array], threads: int) -> State:
    """Parts that do not fit together raise ValueError."""
    data, model = restore_data(meta, arrays), configure(meta["model"], meta["settings"])
    fitted = None if meta["facts"] is None else Fitted(section(arrays, "model"), meta["facts"])
    trends = Fitted(section(arrays, "trending"), meta["trending"])
    if not len(trends.arrays["sums"]) == len(arrays["arrivals"]) == len(data.items):
        raise ValueError("an array does not fit the items")
    state = State(model, fitted, data, threads, trends, Clock(**meta["clock"]))
    state.reads_follows, state.scale_open = bool(meta["reads_follows"]), bool(meta["scale_open"])
    state.marks, state.arrivals = dict(meta["marks"]), arrays["arrivals"]
    state.community.likeness.restore(section(arrays, "likeness"))
    state.controls = Controls.restore(section(arrays, "controls"))
    state.showings = Showings.restore(section(arrays, "showings"))
    if meta.get("learner"):
        state.learner = learners.LEARNERS[meta["learner"][0]](**meta["learner"][1])
    if "profiles" in meta:
        state.profiles = ProfileStore.restore(
            meta["profiles"], arrays, state.items, state.catalogue
        )
    return state


def restore_data(meta: dict[str, Any], arrays: dict[str, Array]) -> Dataset:
    """It has no `times`, which its history holds."""
    users = Vocabulary.from_arrays(meta["users"], arrays, "users")
    items = Vocabulary.from_arrays(meta["items"], arrays, "items")
    feedback, history = Feedback.from_facts(meta["feedback"]), None
    if meta["order"] is not None:
        shape = len(users), len(items), len(feedback.events.names)
        history = _history(section(arrays, "history"), meta["order"], *shape)
    return Dataset(
        users,
        items,
        _matrix(section(arrays, "ratings"), len(users), len(items)),
        _matrix(section(arrays, "follows"), len(users), len(users)),
        feedback,
        catalogue=Catalogue.from_arrays(meta["catalogue"], arrays, "catalogue"),
        history=history,
    )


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


def _history(parts: dict[str, Array], order: Order, users: int, items: int, kinds: int) -> History:
    events = Events(*(parts[name] for name in Events._fields))
    _matrix(parts | {"indices": events.items}, users, items)
    columns = zip(events, NO_EVENTS, strict=True)
    alike = all(a.dtype == b.dtype and a.shape == events.items.shape for a, b in columns)
    if not alike or events.kinds.max(initial=0) >= kinds:
        raise ValueError("the history is malformed")
    return History(parts["indptr"], events, order)
