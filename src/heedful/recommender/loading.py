"""`hf.load`."""

from heedful.compute.executor import Executor, at_most
from heedful.files import PathLike
from heedful.recommender.recommender import Recommender
from heedful.storage import layout
lazy from heedful.recommender.profiles import Profiles, profiles_of


def load(path: PathLike, threads: int | None = None) -> Recommender | Profiles:
    """The `Recommender` or `Profiles` that was saved here. Nothing in the file is executed."""
    with at_most(threads):
        kind, state = layout.read(path, Executor(threads).threads)
    return profiles_of(state) if kind == "profiles" else Recommender(state)


def load_recommender(path: PathLike, threads: int | None = None) -> Recommender:
    """Profiles alone are a recommender that has no ratings yet."""
    with at_most(threads):
        return Recommender(layout.read(path, Executor(threads).threads)[1])
