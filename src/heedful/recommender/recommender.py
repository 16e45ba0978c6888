"""A fitted model with its data: the object that `hf.fit` and `hf.load` return."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, Progress
from heedful.data.dataset import Dataset
from heedful.data.feedback import Feedback
from heedful.data.guest import Guest
from heedful.data.io.export import write_table
from heedful.data.selection import Where, count, id_list, is_many
from heedful.data.vocabulary import id_text
from heedful.errors import HeedfulError
from heedful.files import PathLike
from heedful.models.base import Model
from heedful.profiles.people.words import profile_frame
from heedful.ranking.reasons import reasons_frame
from heedful.recommender import batches, cluster_lists, warmup
from heedful.recommender.listing import typed_ids
from heedful.recommender.plain import Plain
from heedful.state import changes, observing, training
from heedful.state.changes import Changes, Updated
from heedful.state.state import State
from heedful.storage import layout as storage


class _Users(Enum):
    EVERYONE = "everyone"


EVERYONE = _Users.EVERYONE


class Recommender:
    """Lists, reasons and updates for one site. Any number of threads may call it at once.

    Wherever a read takes a user, it also takes a `Guest`. `plain` has the same reads for one
    person, without frames.
    """

    def __init__(self, site: State) -> None:
        self._site = site
        self.plain = Plain(site)

    def __repr__(self) -> str:
        facts = self.summary()
        sizes = (f"{facts[name]:,} {name}" for name in ("users", "items", "ratings", "follows"))
        return f"<Recommender: {self.model.label}; {', '.join(sizes)}>"

    @property
    def model(self) -> Model:
        return self._site.model

    @property
    def feedback(self) -> Feedback:
        return self._site.community.feedback

    @property
    def marks(self) -> dict[str, Any]:
        """How far the data reaches in a service's events. It survives saves, updates and refits."""
        return self._site.marks

    def recommend(
        self,
        user: Any = EVERYONE,
        n: int = 10,
        where: Where = None,
        among: Any = None,
        exclude: Any = None,
        offset: int = 0,
        cluster: Any = None,
    ) -> pl.DataFrame:
        """The best unseen items for one user, a list of users, or everyone if none is given.

        `where` (filters such as "price<=200"), `among` and `exclude` all apply before the cut, and
        `offset` skips that many places. An unknown user gets popular items. The columns are user,
        rank, item, score and basis, and title if there are titles. Many people's lists are made on
        the `cluster`, if one is given as for `hf.fit`.
        """
        if type(user) is not str and (user is EVERYONE or user is None or is_many(user)):
            if cluster is not None:
                asked = user, n, where, among, exclude, offset
                return pl.concat(self.recommend_batches(*asked, cluster=cluster))
            request = _request(n, offset, where, among, exclude)
            return batches.all_lists(self._site, _people(user), request)
        listing = self.plain.recommend(user, n, where, among, exclude, offset)
        return listing.frame_for(*self._typed(user))

    def recommend_batches(
        self,
        user: Any = EVERYONE,
        n: int = 10,
        where: Where = None,
        among: Any = None,
        exclude: Any = None,
        offset: int = 0,
        progress: Progress | None = None,
        cluster: Any = None,
    ) -> Iterator[pl.DataFrame]:
        """`recommend`'s rows as a series of frames, so that they need not all fit in memory."""
        request = _request(n, offset, where, among, exclude)
        if cluster is not None:
            return cluster_lists.batches(self._site, _people(user), request, progress, cluster)
        return batches.batches(self._site, _people(user), request, progress)

    def write_lists(
        self,
        path: PathLike,
        user: Any = EVERYONE,
        n: int = 10,
        *,
        progress: Progress | None = None,
        cluster: Any = None,
        **more: Any,
    ) -> None:
        """Stream `recommend`'s rows to a .csv, .parquet or .jsonl file.

        On a `cluster`, Parquet is a folder of parts, which the workers write.
        """
        if cluster is None:
            write_table(self.recommend_batches(user, n, progress=progress, **more), path)
        else:
            request = _request(n, **more)
            cluster_lists.write_lists(self._site, _people(user), request, progress, cluster, path)

    def explain(self, user: Any, item: Any) -> pl.DataFrame:
        """The parts of an item's score, in words. The `contribution` column sums to the score."""
        return reasons_frame(self.plain.explain(user, item))

    def similar_items(
        self, item: Any, n: int = 10, where: Where = None, among: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """The items that draw the same people as this one: rank, item, score, and any title."""
        return self.plain.similar_items(item, n, where, among, exclude).frame()

    def similar_users(self, user: Any, n: int = 10) -> pl.DataFrame:
        """The users whose taste is nearest to this one's: rank, user and score."""
        return self.plain.similar_users(user, n).frame("user")

    def suggest_follows(self, user: Any, n: int = 10) -> pl.DataFrame:
        """Whom this user is likeliest to follow, and does not yet: rank, user and score."""
        return self.plain.suggest_follows(user, n).frame("user")

    def rerank(self, user: Any, items: Any) -> pl.DataFrame:
        """These items, seen or not, as a list for this user. Records may carry today's price."""
        return self.plain.rerank(user, items).frame_for(*self._typed(user))

    def probabilities(self, user: Any, items: Any) -> Array:
        """The chance that the user picks each of these items, in the order given."""
        return self.plain.probabilities(user, items)

    def profile(self, user: Any) -> pl.DataFrame:
        """What a user's choices say about each attribute, in the attribute's own units."""
        return profile_frame(self.plain.profile(user))

    def observe(self, user: Any, shown: Any, chosen: Any) -> None:
        """Learn from a list that was shown, and the item or items chosen from it, or None."""
        site, text = self._site, id_text(user)
        with site.lock.writing():
            observing.observe(site, text, [site.profiles().choice(shown, chosen)])

    def check_choice(self, user: Any, shown: Any, chosen: Any) -> None:
        """Raise what `observe` would raise, and change nothing."""
        if not id_text(user):
            raise HeedfulError("an id cannot be empty")
        with self._site.lock:
            self._site.profiles().choice(shown, chosen)

    def update(
        self,
        ratings: Any = None,
        follows: Any = None,
        unfollows: Any = None,
        items: Any = None,
        choices: Any = None,
        **options: Any,
    ) -> Updated:
        """Take in new tables, in place and without a refit: all of them, or on an error none.

        Each is a path, a frame, or a list of dicts or tuples. `options` are `hf.read`'s,
        but for `kind` and `scale`, which are the model's.
        """
        return self.apply(self.check_update(ratings, follows, unfollows, items, choices, **options))

    def check_update(
        self,
        ratings: Any = None,
        follows: Any = None,
        unfollows: Any = None,
        items: Any = None,
        choices: Any = None,
        **options: Any,
    ) -> Changes:
        """The first half of `update`: raise what it would raise, and change nothing."""
        return changes.check(self._site, ratings, follows, unfollows, items, choices, **options)

    def apply(self, checked: Changes) -> Updated:
        """The second half of `update`."""
        with self._site.lock.writing():
            return changes.apply(self._site, checked)

    def forget(self, user: Any) -> bool:
        """Erase a user's id, ratings, follows both ways and profile. False if nothing was held."""
        text = id_text(user)
        with self._site.lock.writing():
            return changes.forget(self._site, text)

    def knows(self, user: Any) -> bool:
        """Whether anything is held on this user."""
        site = self._site
        with site.lock:
            return site.users.row(user) >= 0 or id_text(user) in (site.book or ())

    def dataset(self) -> Dataset:
        """The current ratings, follows and items, with every update and erasure applied."""
        with self._site.lock.holding_writers():
            return self._site.dataset()

    def refitted(
        self,
        model: Model | str | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Recommender:
        """A new recommender, fitted afresh on `dataset()`, that keeps everyone's profiles."""
        executor = Executor(self._site.threads if threads is None else threads, progress)
        return Recommender(training.retrain(self._site, model or self.model, executor))

    def summary(self) -> dict[str, Any]:
        """The model, its settings, what its fit found and the sizes of its data, fit for JSON."""
        with self._site.lock:
            return warmup.summary(self._site)

    def warm(self) -> None:
        """Compile every kernel and build every index now, so that no later call waits for one."""
        warmup.warm(self._site)

    def save(self, path: PathLike, *, lineage: str | None = None) -> None:
        """Write the model file, whole or not at all. Reads go on meanwhile, and updates wait.

        `lineage` is for a service, to name the file of which this one is a later state.
        """
        with self._site.lock.holding_writers():
            storage.saving(self._site, lineage, copied=False)(path)

    def saving(self, *, lineage: str | None = None) -> Callable[[PathLike], None]:
        """A function that saves today's state later. Updates wait only while a copy is made."""
        with self._site.lock.holding_writers():
            return storage.saving(self._site, lineage, copied=True)

    def _typed(self, user: Any) -> tuple[Any, Any]:
        text = None if isinstance(user, Guest) else id_text(user)
        ids, dtype = typed_ids([text], self._site.users)
        return ids[0], dtype


def _people(users: Any) -> list[Any] | None:
    if users is None:
        raise HeedfulError("the user is None; name one, or leave the argument out for everyone")
    return None if users is EVERYONE else id_list(users, "user")


def _request(
    n: int, offset: int = 0, where: Where = None, among: Any = None, exclude: Any = None
) -> batches.Request:
    among, exclude = (None if ids is None else id_list(ids, "item") for ids in (among, exclude))
    where = list(where) if isinstance(where, Iterator) else where
    return batches.Request(count("n", n), count("offset", offset), where, among, exclude)
