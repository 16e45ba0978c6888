"""`hf.Profiles`: profiles alone, from an items table and people's choices."""

from dataclasses import replace
from typing import Unpack

import numpy as np
lazy import polars as pl

from heedful.compute.executor import Executor, Progress
from heedful.data.feedback import Feedback
from heedful.data.ids import ItemList, Json, ManyIds
from heedful.data.tables.options import Id, ReadOptions, TableLike, Wanted
from heedful.data.vocabulary import id_text
from heedful.files import PathLike
from heedful.profiles.learner import Learner
from heedful.profiles.people.store import ProfileStore
from heedful.profiles.registry import as_learner
from heedful.ranking.request import ListOptions, Where
from heedful.recommender.listing import Listing
from heedful.recommender.plain import Chances
from heedful.recommender.recommender import Recommender
from heedful.state.state import State
from heedful.state.training import as_model, no_ratings
from heedful.storage import layout
lazy from heedful.data.io.choices import read_choices
lazy from heedful.data.io.items import read_catalogue


class Profiles:
    """What each person wants of each attribute, learned from what they pick.

    `attributes` names the columns to use, and `options` are `hf.read`'s. Wherever a list of items
    is taken, so are records or a frame, to carry today's price. Any number of threads may call it.
    """

    def __init__(
        self,
        items: TableLike,
        learner: Learner | str | None = None,
        attributes: Wanted = None,
        **options: Unpack[ReadOptions],
    ) -> None:
        settings = as_learner(learner)
        vocabulary, catalogue = read_catalogue(items, attributes, **options)
        data = replace(no_ratings(vocabulary, Feedback()), catalogue=catalogue)
        state = State(as_model(None), None, data, Executor().threads)
        state.learner, state.scale_open = settings, True
        state.profiles = ProfileStore.of(settings, state.items, state.catalogue)
        self._open(state)

    def __repr__(self) -> str:
        store = self._state.require_profiles()
        names = ", ".join(axis.name for axis in store.table.space)
        sizes = f"{len(self._state.items):,} items, {len(store):,} people"
        return f"<Profiles: {self.learner.label}; {sizes}; {names}>"

    @property
    def learner(self) -> Learner:
        """The learner's configuration."""
        return self._state.require_profiles().learner

    def fit(
        self,
        choices: TableLike,
        threads: int | None = None,
        progress: Progress | None = None,
        attributes: Wanted = None,
        **options: Unpack[ReadOptions],
    ) -> Profiles:
        """Learn from a log: everyone's profile in it, and where newcomers should start.

        The log is taken as each person's whole history. Whoever is not in it, or has made more
        choices than it holds, keeps their profile.
        """
        state, executor = self._state, Executor(threads, progress)
        with state.lock.holding_writers():
            items, catalogue = state.items, state.catalogue
            log = read_choices(choices, catalogue, attributes, known_items=items, **options)
            state.profiles = ProfileStore.fitted(
                self.learner, items, catalogue, log, executor, previous=state.profiles
            )
        return self

    def observe(
        self,
        user: Id,
        shown: ItemList,
        chosen: ItemList | None,
        *,
        list: Id | None = None,
        near: tuple[float, float] | None = None,
    ) -> None:
        """Learn from a list that was shown, and the item or items chosen from it, or None."""
        self._whole.observe(user, shown, chosen, list=list, near=near)

    def rerank(self, user: Id, items: ItemList, **options: Unpack[ListOptions]) -> pl.DataFrame:
        """These items, best first. With nothing to go on, they keep their order."""
        return _frame_for(user, self._whole.plain.rerank(user, items, **options))

    def recommend(
        self,
        user: Id,
        n: int = 10,
        where: Where = None,
        among: ManyIds | None = None,
        exclude: ManyIds | None = None,
        offset: int = 0,
        **options: Unpack[ListOptions],
    ) -> pl.DataFrame:
        """The best items of the whole catalogue. `where`, `among` and `exclude` apply first."""
        asked = user, n, where, among, exclude, offset
        return _frame_for(user, self._whole.plain.recommend(*asked, **options))

    def probabilities(self, user: Id, items: ItemList, **options: Unpack[ListOptions]) -> Chances:
        """The chance that the person picks each item, if they are shown in the order given."""
        return self._whole.probabilities(user, items, **options)

    def profile(self, user: Id) -> pl.DataFrame:
        """A row for each attribute: its ideal in its own units, its weight, and how sure it is."""
        return self._whole.profile(user)

    def explain(self, user: Id, item: Id, **options: Unpack[ListOptions]) -> pl.DataFrame:
        """The parts of an item's score, in words. The `contribution` column sums to the score."""
        return self._whole.explain(user, item, **options)

    def update(
        self, items: TableLike, attributes: Wanted = None, **options: Unpack[ReadOptions]
    ) -> None:
        """Add items, or change their attributes. Everyone's profile is kept."""
        self._whole.update(items=items, attributes=attributes, **options)

    def forget(self, user: Id) -> bool:
        """Erase a person's profile. False if there was none."""
        return self._whole.forget(user)

    def summary(self) -> dict[str, Json]:
        """The learner, its attributes and its prior, and the numbers of items and profiles."""
        with self._state.lock:
            return {"items": len(self._state.items), **self._state.require_profiles().summary()}

    def save(self, path: PathLike) -> None:
        """Write one file that `hf.load` opens. A failure leaves any earlier file whole."""
        with self._state.lock.holding_writers():
            layout.saving(self._state, "profiles", None, copied=False)(path)

    def _open(self, state: State) -> None:
        self._state, self._whole = state, Recommender(state)


def profiles_of(state: State) -> Profiles:
    """For `hf.load`."""
    profiles = Profiles.__new__(Profiles)
    profiles._open(state)
    return profiles


def _frame_for(user: Id, listing: Listing) -> pl.DataFrame:
    if isinstance(user, int | np.integer) and -(2**63) <= user < 2**63:
        return listing.frame_for(int(user), pl.Int64)
    return listing.frame_for(id_text(user), pl.String)
