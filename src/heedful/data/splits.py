"""Parting ratings into those that a model may learn from and those that judge it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.rows import contains
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.history import History
from heedful.data.vocabulary import Vocabulary
from heedful.errors import HeedfulError


@dataclass(frozen=True, eq=False)
class Split:
    """No pair is in both parts. `test` has more rows or columns if it names ids new to `train`.

    `whole` is `test` with the pairs that came again after training, where there are any.
    """

    train: Dataset
    test: Csr
    whole: Csr | None = None

    @classmethod
    def of(cls, train: Dataset, later: Csr) -> Split:
        again = contains(train.ratings, later.entry_rows(), later.indices)
        return cls(_for_training(train), later.select(~again), later if again.any() else None)

    @classmethod
    def holding_actions(cls, data: Dataset, held: Array) -> Split:
        """Test on the actions for which `held` is true. A pair's earlier ones stay in training."""
        history = data.actions
        assert history is not None
        later = data.with_history(history.select(held)).ratings
        return cls.of(data.with_history(history.select(~held)), later)

    @classmethod
    def holding(cls, data: Dataset, held: Array) -> Split:
        """Test on the ratings for which `held` is true."""
        return cls(_for_training(data.select(~held)), data.ratings.select(held))

    def relevant(self, repeats: bool = False) -> Csr:
        """The test ratings that count as liked."""
        test = self.whole if repeats and self.whole is not None else self.test
        return test.select(self.train.feedback.liked(test.values))

    def repeat_share(self) -> float:
        """The share of the held-out likes that are of items which the person already had."""
        return 1 - self.relevant().nnz / max(self.relevant(True).nnz, 1) if self.whole else 0.0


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
        times = dated_actions(self.data).events.times
        return Split.holding_actions(self.data, times >= self._start())

    def describe(self) -> str:
        start = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=self._start())
        return f"Ratings from {start.isoformat(' ')} on are held out.{undated_follows(self.data)}"

    def _start(self) -> int:
        start = _first_held_time(dated_actions(self.data).events.times, self.share)
        if start is None:
            raise HeedfulError("every rating has the same time, so use the random split")
        return start


@dataclass(frozen=True, eq=False)
class LeaveLastOut(Splitter):
    """Test on the last action of each user who has two or more. The seed breaks ties of time."""

    seed: int = 0

    def split(self, fold: int = 0) -> Split:
        history = self.data.history
        if history is None or history.order != "step":
            history = dated_actions(self.data)
        ties = np.random.default_rng(self.seed).permutation(len(history))
        order = np.lexsort((ties, history.events.times, history.entry_rows()))
        held = np.zeros(len(history), bool)
        held[order[history.indptr[1:][np.diff(history.indptr) > 1] - 1]] = True
        return Split.holding_actions(self.data, held)

    def describe(self) -> str:
        return (
            "Each user's latest rating is held out, if they have two or more. Other users' later "
            f"ratings stay in training.{undated_follows(self.data)}"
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
        return Split.of(self.data, self.test)

    def describe(self) -> str:
        return (
            f"The test table has {self.test.nnz:,} ratings; {self._trained_on().sum():,} of them "
            "are in the training table too. It brings "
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


def dated_actions(data: Dataset) -> History:
    if data.times is None or data.actions is None:
        raise HeedfulError(
            "this split needs a time column in the ratings; add one, or use the random split"
        )
    return data.actions


def undated_follows(data: Dataset) -> str:
    return " Follows have no dates, so later ones are in training too." if data.follows.nnz else ""
