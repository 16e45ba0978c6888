"""Ratings, follows, items and choices, with ids already turned into rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from heedful.compute.sparse import Csr
from heedful.data.catalogue import Catalogue
from heedful.data.events.choices import Choices
from heedful.data.events.fold import fold_history
from heedful.data.events.history import History
from heedful.data.feedback import Feedback
from heedful.data.report import Report
from heedful.data.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `hf.read` returns and a model is fitted on. Nothing ever changes it in place.

    `ratings` is users by items, with repeats merged and values as given. `times` is int64
    microseconds since 1970 in UTC, one for each entry of `ratings`. In `follows`, row u holds
    the users whom u follows. `history` holds the rows that `ratings` was folded from, if they
    had times, steps or kinds; models read it as `actions`.
    """

    users: Vocabulary
    items: Vocabulary
    ratings: Csr
    follows: Csr
    feedback: Feedback = field(default_factory=Feedback)
    times: np.ndarray[tuple[int], np.dtype[np.int64]] | None = None
    catalogue: Catalogue | None = None
    choices: Choices | None = None
    report: Report | None = None
    history: History | None = None

    @cached_property
    def actions(self) -> History | None:
        """`history`, or else what the times say of it. None for a plain table with no order."""
        if self.history is not None or self.times is None:
            return self.history
        return History.of_ratings(self.ratings, self.times, self.items.ties)

    def select(self, keep: np.ndarray[tuple[int], np.dtype[np.bool_]]) -> Dataset:
        """The same users, items and follows, with only the ratings for which `keep` holds."""
        times = None if self.times is None else self.times[keep]
        ratings = self.ratings.select(keep)
        history = None if self.history is None else self.history.within(ratings)
        return replace(self, ratings=ratings, times=times, history=history)

    def with_history(self, history: History) -> Dataset:
        """The same users, items and follows, with the ratings that these actions fold into."""
        ratings, times, _ = fold_history(history, len(self.items), self.feedback)
        return replace(self, ratings=ratings, times=times, history=history)

    def __repr__(self) -> str:
        return (
            f"<Dataset: {len(self.users):,} users, {len(self.items):,} items, "
            f"{self.ratings.nnz:,} ratings ({self.feedback}), {self.follows.nnz:,} follows>"
        )
