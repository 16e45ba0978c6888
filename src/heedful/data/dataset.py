"""Ratings, follows, items and choices, with ids already turned into rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from heedful.compute.arrays import Array
from heedful.compute.sparse import Csr
from heedful.data.feedback import Feedback
from heedful.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from heedful.data.catalogue import Catalogue
    from heedful.data.io.choices import Choices
    from heedful.data.io.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `hf.read` returns and a model is fitted on. Nothing ever changes it in place.

    `ratings` is users by items, with repeats merged and values as given. `times` is int64
    microseconds since 1970 in UTC, one for each entry of `ratings`. In `follows`, row u holds
    the users whom u follows.
    """

    users: Vocabulary
    items: Vocabulary
    ratings: Csr
    follows: Csr
    feedback: Feedback = field(default_factory=Feedback)
    times: Array | None = None
    catalogue: Catalogue | None = None
    choices: Choices | None = None
    report: Report | None = None

    def select(self, keep: Array) -> Dataset:
        """The same users, items and follows, with only the ratings for which `keep` holds."""
        times = None if self.times is None else self.times[keep]
        return replace(self, ratings=self.ratings.select(keep), times=times)

    def __repr__(self) -> str:
        return (
            f"<Dataset: {len(self.users):,} users, {len(self.items):,} items, "
            f"{self.ratings.nnz:,} ratings ({self.feedback}), {self.follows.nnz:,} follows>"
        )
