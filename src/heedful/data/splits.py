"""Parting ratings into those that a model may learn from and those that judge it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import contains
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError


@dataclass(frozen=True, eq=False)
class Split:
    """No pair is in both parts. `test` has more rows or columns if it names ids new to `train`."""

    train: Dataset
    test: Csr

    @classmethod
    def holding(cls, data: Dataset, held: Array) -> Split:
        """Test on the ratings for which `held` is true."""
        return cls(_for_training(data.select(~held)), data.ratings.select(held))

    def relevant(self) -> Csr:
        """The test ratings that count as liked."""
        return self.test.select(self.train.feedback.liked(self.test.values))


@dataclass(frozen=True, eq=False)
class Splitter(ABC):
    """A recipe for splits. Each is made when asked for, so only one need be in memory."""

    data: Dataset

    def __len__(self) -> int:
        return 1

    @property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        """The users and items that the test rows refer to."""
        return self.data.users, self.data.items

    @abstractmethod
    def split(self, fold: int = 0) -> Split: ...

    @abstractmethod
    def describe(self) -> str:
        """A sentence or two for a report's method."""


@dataclass(frozen=True, eq=False)
class RandomFolds(Splitter):
    """Each rating is tested in exactly one fold. A single fold tests `share` of them."""

    folds: int = 5
    share: float = 0.2
    seed: int = 0

    def __len__(self) -> int:
        return self.folds

    def split(self, fold: int = 0) -> Split:
        share = self.share if self.folds == 1 else 1 / self.folds
        return Split.holding(self.data, random_part(self.data.ratings.nnz, share, self.seed, fold))

    def describe(self) -> str:
        if self.folds == 1:
            return f"A random {self.share:.0%} of the ratings is held out (seed {self.seed})."
        return f"The ratings are cut into {self.folds} random folds (seed {self.seed})."


@dataclass(frozen=True, eq=False)
class ByTime(Splitter):
    """Train on the past and test on the latest `share`. One moment's ratings stay together."""

    share: float = 0.2

    def split(self, fold: int = 0) -> Split:
        return Split.holding(self.data, _times(self.data) >= self._start())

    def describe(self) -> str:
        start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=self._start())
        return f"Ratings from {start.isoformat(' ')} on are held out.{_undated_follows(self.data)}"

    def _start(self) -> int:
        start = _first_held_time(_times(self.data), self.share)
        if start is None:
            raise HeedfulError("every rating has the same time, so use the random split")
        return start


@dataclass(frozen=True, eq=False)
class LeaveLastOut(Splitter):
    """Test on the latest rating of each user who has two or more. The seed breaks ties."""

    seed: int = 0

    def split(self, fold: int = 0) -> Split:
        ratings = self.data.ratings
        ties = np.random.default_rng(self.seed).permutation(ratings.nnz)
        order = np.lexsort((ties, _times(self.data), ratings.entry_rows()))
        held = np.zeros(ratings.nnz, bool)
        held[order[ratings.indptr[1:][ratings.degrees > 1] - 1]] = True
        return Split.holding(self.data, held)

    def describe(self) -> str:
        return (
            "Each user's latest rating is held out, if they have two or more. Other users' later "
            f"ratings stay in training.{_undated_follows(self.data)}"
        )


@dataclass(frozen=True, eq=False)
class GivenTest(Splitter):
    """Train on all the data, and test on the caller's own ratings.

    `users` and `items` continue the data's vocabularies with the ids that only `test` has.
    """

    test: Csr
    users: Vocabulary
    items: Vocabulary

    @property
    def vocabularies(self) -> tuple[Vocabulary, Vocabulary]:
        return self.users, self.items

    def split(self, fold: int = 0) -> Split:
        return Split(_for_training(self.data), self.test.select(~self._trained_on()))

    def describe(self) -> str:
        return (
            f"The test table has {self.test.nnz:,} ratings; {self._trained_on().sum():,} of them "
            "are in the training table too, and are not tested. It brings "
            f"{len(self.users) - len(self.data.users):,} new users, and "
            f"{len(self.items) - len(self.data.items):,} new items, which no fitted model can list."
        )

    def _trained_on(self) -> Array:
        return contains(self.data.ratings, self.test.entry_rows(), self.test.indices)


def holdout(data: Dataset, share: float = 0.2, seed: int = 0) -> Splitter:
    """One split: by time if the ratings' times can tell them apart, and otherwise at random."""
    if data.times is not None and _first_held_time(data.times, share) is not None:
        return ByTime(data, share)
    return RandomFolds(data, 1, share, seed)


def random_part(count: int, share: float, seed: int, part: int = 0) -> Array:
    """A mask over `count` things. With one seed and share, the parts do not overlap."""
    places = np.arange(count, dtype=np.min_scalar_type(count))
    np.random.default_rng(seed).shuffle(places)
    return (places >= round(count * share * part)) & (places < round(count * share * (part + 1)))


def _for_training(data: Dataset) -> Dataset:
    # A log of choices can name the very items that are held out.
    return replace(data, choices=None, report=None)


def _first_held_time(times: Array, share: float) -> int | None:
    """The cut nearest to `share` that leaves ratings on both sides, if there is one."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return None
    held = len(times) - np.cumsum(counts[:-1])
    return int(moments[1 + np.abs(held - share * len(times)).argmin()])


def _times(data: Dataset) -> Array:
    if data.times is None:
        raise HeedfulError(
            "this split needs a time column in the ratings; add one, or use the random split"
        )
    return data.times


def _undated_follows(data: Dataset) -> str:
    return " Follows have no dates, so later ones are in training too." if data.follows.nnz else ""
