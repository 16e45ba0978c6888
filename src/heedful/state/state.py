"""All that a recommender holds, and how a person becomes a query."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from heedful.compute.arrays import Array, distinct
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.times import RatingTimes
from heedful.data.guest import Guest
from heedful.data.io.ratings import read_ratings
from heedful.data.selection import Selector, id_list, known_rows
from heedful.data.vocabulary import Vocabulary, id_text
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS, Fitted, Model, Scorer
from heedful.models.community import GUEST, Community, Query
from heedful.models.popular import Popular
from heedful.profiles.people.store import ProfileStore
from heedful.recommender.listing import FOLLOWS, HISTORY, POPULAR
from heedful.state.lock import ReadWriteLock
from heedful.state.profile_fitting import empty_book
from heedful.state.stand_ins import StandIns

NOBODY = Query(GUEST, NO_ROWS, np.empty(0, np.float32), NO_ROWS)


class State:
    """One fitted model with its live data. Callers hold `lock`; nothing here takes it."""

    def __init__(self, model: Model, fitted: Fitted, data: Dataset, threads: int) -> None:
        self.model, self.threads = model, threads
        self.lock = ReadWriteLock()
        self.community = community = Community(data, threads)
        self.users, self.items = community.users, community.items
        self.catalogue = community.catalogue
        self.times = None if data.times is None else RatingTimes(data.ratings, data.times)
        self.selector = Selector(self.items, self.catalogue)
        self.stand_ins = StandIns(self.catalogue, community)
        self.scorer = model.scorer(fitted, community)
        self.personal = not isinstance(model, Popular)
        # A model that was fitted without follows has learned nothing of what they mean.
        self.reads_follows = (
            model.uses_follows and data.follows.nnz > 0 and self.scorer.reads_follows
        )
        self.popular = self.scorer
        if self.personal:
            self.popular = Popular().scorer(Popular().fit(data, self.executor), community)
        self.book: ProfileStore | None = None
        self.learner: Any = None
        self.marks: dict[str, Any] = {}

    @property
    def executor(self) -> Executor:
        return Executor(self.threads)

    def query(self, person: Any) -> Query:
        """A user, known or not, or a guest, as a model sees them."""
        if isinstance(person, Guest):
            return self._guest_query(person)
        row = self.users.row(person)
        return NOBODY if row < 0 else self.community.query(row)

    def serving(self, query: Query) -> tuple[Scorer, int]:
        """The scorer that has something to go on for this person, and the basis of its lists."""
        if self.personal:
            if len(query.items):
                return self.scorer, HISTORY
            if len(query.follows) and self.reads_follows:
                return self.scorer, FOLLOWS
        return self.popular, POPULAR

    def bases(self, users: Array) -> Array:
        """The basis that `serving` gives each of these known users."""
        bases = np.full(len(users), POPULAR, np.uint32)
        if self.reads_follows:
            bases[self.community.follows.degrees(users) > 0] = FOLLOWS
        if self.personal:
            bases[self.community.ratings.degrees(users) > 0] = HISTORY
        return bases

    def state(self, person: Any, scorer: Scorer, query: Query, trying: Sequence[Any] = ()) -> Any:
        """The profile that serves a person, after any trial choices; None if there is none."""
        if self.book is None and not trying:
            return None
        book = self.profiles()
        state = book.state(None if isinstance(person, Guest) else id_text(person))
        for shown, chosen in trying:
            state = book.learn(state, book.choice(shown, chosen), partial(scorer.scores, query))
        return state

    def profiles(self) -> ProfileStore:
        if self.book is None:
            raise HeedfulError(
                "profiles need item attributes that vary, such as a price; "
                "give an items table to the fit or to an update"
            )
        return self.book

    def describe(self, items: Array) -> None:
        """Tell the profiles about new items, or new attributes of known ones."""
        if self.book is not None:
            self.book.refresh(items)
        elif self.catalogue.attributes:
            self.book = empty_book(self.learner, self.catalogue, self.community)

    def everyone(self) -> list[str]:
        """Every user's id, and then those of the people who are known only by their choices."""
        choosers = (text for text in self.book or () if self.users.row(text) < 0)
        return [*filter(None, self.users.texts), *choosers]

    def present_users(self) -> Array:
        """The rows of all users but the forgotten, whose rows stay empty until a refit."""
        return np.flatnonzero(list(map(bool, self.users.texts))).astype(np.int32)

    def refresh(self, users: Array, items: Array) -> None:
        self.scorer.refresh(users, items)
        if self.personal:
            self.popular.refresh(users, items)

    def adopt(self, items: Array) -> None:
        """Let the unrated ones among `items` be scored as the rated items that they resemble."""
        if self.personal and self.catalogue.attributes and len(items):
            unrated, stand_ins = self.stand_ins.find(items, self.executor)
            if len(unrated):
                self.scorer.adopt(unrated, stand_ins, self.executor)

    def snapshot(self) -> Dataset:
        """The data with today's row numbers. It shares the live vocabularies and catalogue."""
        community = self.community
        ratings = community.ratings.matrix(len(self.items))
        follows = community.follows.matrix(len(self.users))
        times = None if self.times is None else self.times.aligned_with(ratings)
        feedback = community.feedback
        return Dataset(self.users, self.items, ratings, follows, feedback, times, self.catalogue)

    def dataset(self) -> Dataset:
        """The data as it stands, without the forgotten users' rows, untouched by later updates."""
        data, kept = self.snapshot(), self.present_users()
        # The dropped rows are empty, so only the row pointers and the followed users' numbers move.
        bounds = np.append(kept, len(self.users))
        renumbered = np.zeros(len(self.users), np.int32)
        renumbered[kept] = np.arange(len(kept))
        ratings, follows = data.ratings, data.follows
        catalogued = self.catalogue.attributes or self.catalogue.titles is not None
        return Dataset(
            Vocabulary([self.users.texts[row] for row in kept.tolist()], self.users.integer),
            self.items.copy(),
            Csr(ratings.indptr[bounds], ratings.indices, ratings.values, ratings.columns),
            Csr(follows.indptr[bounds], renumbered[follows.indices], follows.values, len(kept)),
            data.feedback,
            data.times,
            self.catalogue.copy() if catalogued else None,
        )

    def _guest_query(self, guest: Guest) -> Query:
        follows = NO_ROWS
        if guest.follows is not None:
            follows = distinct(known_rows(self.users, guest.follows, "user", "a guest's follows"))
        feedback, given = self.community.feedback, _values_by_item(guest.ratings)
        name, unstated = ("rating", None) if feedback.kind == "stars" else ("count", 1)
        records = [
            {"user": "guest", "item": item, name: unstated if value is None else value}
            for item, value in given.items()
        ]
        if not records:
            return Query(GUEST, NOBODY.items, NOBODY.values, follows)
        try:
            ratings = read_ratings(records, feedback).merged()
        except HeedfulError as error:
            raise HeedfulError(f"a guest's {error}") from None
        items = known_rows(self.items, ratings.items.tolist(), "item", "a guest's ratings")
        order = np.argsort(items)
        return Query(GUEST, items[order], ratings.values[order], follows)


def _values_by_item(ratings: Any) -> Mapping[Any, Any]:
    """A guest's ratings, from any of their forms. None stands for seen, with no value."""
    if ratings is None or isinstance(ratings, Mapping):
        return ratings or {}
    if len(getattr(ratings, "columns", ())) > 1:
        return dict(zip(id_list(ratings, "item"), id_list(ratings, "rating"), strict=True))
    indexed = hasattr(ratings, "index") and hasattr(ratings, "dtype")
    if indexed and ratings.dtype.kind in "iuf" and ratings.name != "item":
        raise HeedfulError(
            "a guest's ratings: a Series of numbers could hold ratings or item ids; "
            "pass its .to_dict() for ratings, or its .tolist() for ids"
        )
    pairs = (
        entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, None)
        for entry in id_list(ratings, "item")
    )
    return {id_text(item): value for item, value in pairs}
