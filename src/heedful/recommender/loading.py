"""`hf.load`."""

from typing import Any

from heedful.compute.executor import Executor, at_most
from heedful.errors import HeedfulError
from heedful.files import PathLike
from heedful.recommender.recommender import Recommender
from heedful.storage import archive
from heedful.storage import layout as storage


def load(path: PathLike, threads: int | None = None, *, mapped: bool = True) -> Any:
    """The `Recommender` or `Profiles` that was saved here. Nothing in the file is executed."""
    threads = Executor(threads).threads
    with at_most(threads):
        kind, meta, arrays = archive.read(path, mapped)
    if kind == "checkpoint":
        raise HeedfulError(
            f"{path} is the checkpoint of an unfinished fit; run that fit again to finish it"
        )
    with archive.refusing_damage(path):
        if kind == "profiles":
            from heedful.recommender.profiles import Profiles

            return Profiles.restore(meta, arrays)
        return Recommender(storage.restore(meta, arrays, threads))


def load_recommender(
    path: PathLike, threads: int | None = None, mapped: bool = True
) -> Recommender:
    loaded = load(path, threads, mapped=mapped)
    if not isinstance(loaded, Recommender):
        raise HeedfulError(f"{path} holds profiles alone; this needs a file from `heedful fit`")
    return loaded
