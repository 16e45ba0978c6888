"""All that a recommender holds."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.clock import Clock
from heedful.data.events.history import NEVER, History
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError
from heedful.models.base import NO_ROWS, Fitted, Model, Scorer
from heedful.models.community import GUEST, Community, Query
from heedful.models.trending import Trending
from heedful.profiles.learner import Learner
from heedful.profiles.people.store import ProfileStore
from heedful.state.controls import Controls
from heedful.state.lock import ReadWriteLock
from heedful.state.showings import Showings

NOBODY = Query(GUEST, NO_ROWS, np.empty(0, np.float32), NO_ROWS)

BASES = ("history", "follows", "popular")
HISTORY, FOLLOWS, POPULAR = range(3)

_MOST_DERIVED, _DERIVED_BYTES = 1024, 128 << 20


class State:
    """A model with its live data. Callers hold `lock`; nothing here takes it.

    With nothing to fit yet, `fitted` is None, and everyone gets what is trending. `popular` serves
    those of whom the model knows nothing. `arrivals` has when each item was first met, or `NEVER`.
    `removed` has the rows that deleted items leave until a refit.
    `derived` caches what requests work out from the items, until those change.
    """

    def __init__(
        self,
        model: Model,
        fitted: Fitted | None,
        data: Dataset,
        threads: int,
        trends: Fitted | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.model, self.threads, self.fitted = model, threads, fitted is not None
        self.lock = ReadWriteLock()
        self.community = community = Community(data, threads, clock)
        self.users, self.items = community.users, community.items
        self.catalogue, self.rated = community.catalogue, self.fitted or data.ratings.nnz > 0
        trends = trends or Trending().fit_at(data, community.clock.now)
        self.trending = Trending().scorer(trends, community)
        self.scorers: list[Scorer] = [self.trending]
        if fitted is not None and not isinstance(model, Trending):
            self.scorers.append(model.scorer(fitted, community))
        self.scorer = self.scorers[-1]
        self.personal = self.fitted and model.personal
        self.popular = self.trending if self.personal else self.scorer
        # A model that was fitted without follows has learned nothing of what they mean.
        social = self.personal and model.uses_follows and data.follows.nnz > 0
        self.reads_follows = social and self.scorer.reads_follows
        self.profiles: ProfileStore | None = None
        self.learner: Learner | None = None
        self.controls, self.showings = Controls(), Showings()
        self.arrivals = np.full(len(self.items), NEVER)
        self.removed = [row for row, text in enumerate(self.items.texts) if not text]
        self.scale_open = False
        """Whether the kind of feedback and its scale are still to be learned from the events."""
        self.derived: dict[Hashable, Any] = {}
        self.marks: dict[str, Any] = {}

    @property
    def executor(self) -> Executor:
        return Executor(self.threads)

    def cached[T](self, key: Hashable, work: Callable[[], T]) -> T:
        """Readers may race here. Each then does the work, and one result is kept."""
        derived = self.derived
        if key not in derived:
            if len(derived) >= min(_MOST_DERIVED, _DERIVED_BYTES // (4 * len(self.items) + 1)):
                derived = self.derived = {}
            derived[key] = work()
        return derived[key]

    def query(self, user: object, at: int | None = None) -> Query:
        """A user, known or not, as a model sees them."""
        row = self.users.row(user)
        return NOBODY if row < 0 else self.community.query(row, at)

    def basis(self, ratings: Any, follows: Any) -> Any:
        """What the lists rest on for people with these numbers of each: integers or arrays."""
        own = (ratings > 0) & self.personal
        return POPULAR - 2 * own - ((follows > 0) & self.reads_follows > own)

    def serving(self, query: Query) -> tuple[Scorer, int]:
        """The scorer that has something to go on for this person, and the basis of its lists."""
        basis = self.basis(len(query.items), len(query.follows))
        return self.popular if basis == POPULAR else self.scorer, basis

    def require_profiles(self) -> ProfileStore:
        if self.profiles is None:
            raise HeedfulError(
                "profiles need item attributes that vary, such as a price; "
                "give an items table to the fit or to an update"
            )
        return self.profiles

    def knows(self, user: str) -> bool:
        holders = self.profiles or (), self.showings, self.controls
        return self.users.row(user) >= 0 or any(user in holder for holder in holders)

    def everyone(self) -> list[str]:
        """Every user's id, and then those of the people who are known only by their choices."""
        choosers = (text for text in self.profiles or () if self.users.row(text) < 0)
        return [*filter(None, self.users.texts), *choosers]

    def everyone_held(self) -> list[str]:
        """The same, and whoever else anything is held on."""
        others = self.showings.people(), self.controls.blocks, self.controls.retracted
        return list(dict.fromkeys(chain(self.everyone(), *others)))

    def adopt(self, items: Array) -> None:
        """Let the unrated ones among `items` be scored as the rated items that they resemble."""
        if self.personal and len(items):
            unrated, stand_ins = self.community.likeness.stand_ins(items, self.executor)
            if len(unrated):
                self.scorer.adopt(unrated, stand_ins, self.executor)

    def snapshot(self) -> Dataset:
        """The data with today's rows and no `times`. It shares the live ids and catalogue."""
        community = self.community
        return Dataset(
            self.users,
            self.items,
            community.ratings.matrix(len(self.items)),
            community.follows.matrix(len(self.users)),
            community.feedback,
            catalogue=self.catalogue,
            history=None if community.history is None else community.history.frozen(),
        )

    def dataset(self) -> Dataset:
        """The data as it stands, less the rows of the erased and the removed. Updates spare it."""
        live = self.snapshot()
        (users, kept_users, user_rows), (items, kept_items, item_rows) = (
            _present(ids) for ids in (self.users, self.items)
        )
        # The dropped rows and columns are empty, so only pointers and numbers move.
        bounds = np.append(kept_users, len(self.users))

        def renumbered(matrix: Csr, rows: Array, count: int) -> Csr:
            indices = matrix.indices if count == len(rows) else rows[matrix.indices]
            return Csr(matrix.indptr[bounds], indices, matrix.values, count)

        data = replace(
            live,
            users=users,
            items=items,
            ratings=renumbered(live.ratings, item_rows, len(items)),
            follows=renumbered(live.follows, user_rows, len(users)),
            catalogue=self.catalogue.take(kept_items) if self.catalogue.listed.any() else None,
        )
        if live.history is None:
            return data
        events = live.history.events._replace(items=item_rows[live.history.events.items])
        return data.with_history(History(live.history.indptr[bounds], events, live.history.order))


def _present(ids: Vocabulary) -> tuple[Vocabulary, Array, Array]:
    """The ids that were not erased, their old rows, and each old row's new one."""
    present = np.fromiter(map(bool, ids.texts), np.bool_, len(ids))
    renumbered = np.cumsum(present, dtype=np.int32) - 1
    return Vocabulary([*filter(None, ids.texts)], ids.integer), np.flatnonzero(present), renumbered
