"""`hf.Profiles`: profiles alone, from an items table and people's choices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor, Progress
from heedful.data.catalogue import Catalogue
from heedful.data.io.choices import read_choices
from heedful.data.io.items import read_catalogue, read_items
from heedful.data.selection import Selector, Where, count, known_row
from heedful.data.tables.options import Wanted
from heedful.data.vocabulary import Vocabulary, id_text
from heedful.files import PathLike
from heedful.profiles.learner import CHOICES, Learner
from heedful.profiles.people.store import ProfileStore
from heedful.profiles.people.words import profile_frame
from heedful.profiles.registry import as_learner
from heedful.ranking.reasons import CHOICE_ASPECT, Reason, reasons_frame
from heedful.recommender.listing import Listing
from heedful.state.lock import ReadWriteLock
from heedful.storage import archive


class Profiles:
    """What each person wants of each attribute, learned from what they pick.

    `attributes` names the columns to use, and `options` are `hf.read`'s. Wherever a list of items
    is taken, so are records or a frame, to carry today's price. Any number of threads may call it.
    """

    _book: ProfileStore
    _items: Vocabulary
    _catalogue: Catalogue
    _lock: ReadWriteLock

    def __init__(
        self, items: Any, learner: Any = None, attributes: Wanted = None, **options: Any
    ) -> None:
        settings = as_learner(learner)
        vocabulary, catalogue = read_catalogue(items, attributes, **options)
        self._open(ProfileStore.of(settings, vocabulary, catalogue))

    def __repr__(self) -> str:
        names = ", ".join(axis.name for axis in self._book.table.space)
        sizes = f"{len(self._items):,} items, {len(self._book):,} people"
        return f"<Profiles: {self.learner.label}; {sizes}; {names}>"

    @property
    def learner(self) -> Learner:
        return self._book.learner

    def fit(
        self,
        choices: Any,
        threads: int | None = None,
        progress: Progress | None = None,
        attributes: Wanted = None,
        **options: Any,
    ) -> Profiles:
        """Learn from a log: everyone's profile in it, and where newcomers should start.

        The log is taken as each person's whole history. Whoever is not in it, or has made more
        choices than it holds, keeps their profile.
        """
        executor = Executor(threads, progress)
        with self._lock.holding_writers():
            items, catalogue = self._items, self._catalogue
            log = read_choices(choices, catalogue, attributes, known_items=items, **options)
            self._book = ProfileStore.fitted(
                self.learner, items, catalogue, log, executor, previous=self._book
            )
        return self

    def observe(self, user: Any, shown: Any, chosen: Any) -> None:
        """Learn from a list that was shown, and the item or items chosen from it, or None."""
        text = id_text(user)
        # A state is replaced whole, so readers need not wait.
        with self._lock.holding_writers():
            book = self._book
            book.observe(text, book.choice(shown, chosen))

    def rerank(self, user: Any, items: Any) -> pl.DataFrame:
        """These items, best first. With nothing known of the person, they keep their order."""
        with self._lock:
            book = self._book
            state, showing = book.state(id_text(user)), book.showing(items)
            scores = book.scores(state, showing)
            order = np.argsort(-scores, kind="stable")
            return self._frame(user, state, showing.rows[order], scores[order])

    def recommend(
        self,
        user: Any,
        n: int = 10,
        where: Where = None,
        among: Any = None,
        exclude: Any = None,
        offset: int = 0,
    ) -> pl.DataFrame:
        """The best items of the whole catalogue. `where`, `among` and `exclude` apply first."""
        n, offset = count("n", n), count("offset", offset)
        with self._lock:
            book = self._book
            state = book.state(id_text(user))
            eligible = self._selector.without(*self._selector.select(where, among, exclude))
            rows, scores = book.top(state, min(offset + n, len(eligible)), eligible)
            return self._frame(user, state, rows[offset:], scores[offset:], offset + 1)

    def probabilities(self, user: Any, items: Any) -> Array:
        """The chance that the person picks each item, if they are shown in the order given."""
        with self._lock:
            book = self._book
            return book.probabilities(book.state(id_text(user)), book.showing(items))

    def profile(self, user: Any) -> pl.DataFrame:
        """A row for each attribute: its ideal in its own units, its weight, and how sure it is."""
        with self._lock:
            book = self._book
            return profile_frame(book.describe(book.state(id_text(user))))

    def explain(self, user: Any, item: Any) -> pl.DataFrame:
        """The parts of an item's score, in words. The `contribution` column sums to the score."""
        with self._lock:
            book = self._book
            state, row = book.state(id_text(user)), known_row(self._items, item, "item")
            parts = [] if state is None else book.contributions(state, row)
        parts.sort(key=lambda part: -part.contribution)
        return reasons_frame([Reason(CHOICE_ASPECT, *part) for part in parts])

    def update(self, items: Any, **options: Any) -> None:
        """Add items, or change their attributes. Everyone's profile is kept."""
        with self._lock.writing():
            changes = read_items(items, self._catalogue, empty_ok=True, **options)
            self._catalogue.check(changes)
            rows = self._items.extend(changes.ids)
            self._catalogue.upsert(rows, changes)
            self._selector.changed()
            self._book.refresh(rows)

    def forget(self, user: Any) -> bool:
        """Erase a person's profile. False if there was none."""
        with self._lock.writing():
            return self._book.forget(id_text(user))

    def summary(self) -> dict[str, Any]:
        """The learner, its attributes and its prior, and the numbers of items and profiles."""
        with self._lock:
            return {"items": len(self._items), **self._book.summary()}

    def save(self, path: PathLike) -> None:
        """Write one file that `hf.load` opens. A failure leaves any earlier file whole."""
        meta: dict[str, Any] = {}
        with self._lock.holding_writers():
            meta["profiles"], arrays = self._book.export()
            meta["items"], item_arrays = self._items.to_arrays("items")
            meta["catalogue"], catalogue_arrays = self._catalogue.to_arrays()
        archive.write(path, "profiles", meta, arrays | item_arrays | catalogue_arrays)

    @classmethod
    def restore(cls, meta: Mapping[str, Any], arrays: Mapping[str, Array]) -> Profiles:
        """For `hf.load`."""
        items = Vocabulary.from_arrays(meta["items"], arrays, "items")
        catalogue = Catalogue.from_arrays(meta["catalogue"], arrays)
        profiles = cls.__new__(cls)
        profiles._open(ProfileStore.restore(meta["profiles"], arrays, items, catalogue))
        return profiles

    def _open(self, book: ProfileStore) -> None:
        self._book, self._items, self._catalogue = book, book.table.items, book.table.catalogue
        self._selector, self._lock = Selector(self._items, self._catalogue), ReadWriteLock()

    def _frame(
        self, user: Any, state: Array | None, rows: Array, scores: Array, first_rank: int = 1
    ) -> pl.DataFrame:
        basis = "history" if state is not None and state[CHOICES] else "popular"
        listing = Listing.of(self._items, rows, scores, self._catalogue.titles, basis, first_rank)
        if isinstance(user, int | np.integer) and -(2**63) <= user < 2**63:
            return listing.frame_for(int(user), pl.Int64)
        return listing.frame_for(id_text(user), pl.String)
