"""What every model is: a frozen configuration, and a scorer over its fitted arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.executor import Executor
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.history import Events
from heedful.errors import HeedfulError, check_number
from heedful.models.community import Community, Query

MAX_FACTORS = 4096
MAX_ITERATIONS = 1_000_000
MAX_SEED = 2**32 - 1
NO_ROWS = np.empty(0, np.int32)

Ranked = tuple[Array, Array]
"""int32 rows and their float32 scores, best first."""


class Outlook(NamedTuple):
    """`leaders(n)` gives about n of the best unseen items, or those that take no search, and a
    score that no other unseen item exceeds."""

    scores: Callable[[Array], Array]
    top: Callable[..., Ranked]
    leaders: Callable[[int], tuple[Array, float]]


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that a fit learned: finite arrays, and facts that JSON can hold (iterations, w)."""

    arrays: dict[str, Array]
    facts: dict[str, Any] = field(default_factory=dict)

    def joined(self, **parts: Fitted) -> Fitted:
        """With other models' results inside, each under its name."""
        nested = {f"{name}/{key}": a for name in parts for key, a in parts[name].arrays.items()}
        return Fitted(
            self.arrays | nested, self.facts | {name: parts[name].facts for name in parts}
        )

    def part(self, name: str) -> Fitted:
        prefix = f"{name}/"
        arrays = {k.removeprefix(prefix): a for k, a in self.arrays.items() if k.startswith(prefix)}
        return Fitted(arrays, self.facts[name])

    def without(self, *names: str) -> Fitted:
        arrays = {key: a for key, a in self.arrays.items() if key.split("/")[0] not in names}
        return Fitted(arrays, {key: fact for key, fact in self.facts.items() if key not in names})


@dataclass(frozen=True, eq=False)
class Term:
    """One part of a score. `users` and `items` are the rows behind it, strongest first.

    `aspect` separates "would notice" from "would like". `measure` says what the term measures, in
    words for the person; the signals in `MEASURES`, which several models share, need none. A
    `social` term rests on what particular people did, and is shown apart only where that is public.
    """

    signal: str
    aspect: Literal["notice", "like", "baseline"]
    contribution: float
    users: Array = field(default_factory=lambda: NO_ROWS)
    items: Array = field(default_factory=lambda: NO_ROWS)
    measure: str = ""

    @property
    def social(self) -> bool:
        return self.signal in ("followees", "followers")


MEASURES = {
    "attention": "How likely you are to notice an item of this kind",
    "preference": "How much you like items of this kind",
    "taste": "How well it fits the taste of people like you",
    "neighbours": "How often people like you picked it",
    "related": "How often it is picked together with your own items",
    "followees": "How often the people you follow picked it",
    "followers": "How often your followers picked it",
    "popularity": "How popular it is",
    "quality": "How well it is liked",
    "shortlist": "Its place outside the shortlist that is scored in full",
    "baseline": "The part of the score that is the same for all of your items",
}
"""A contribution can be negative, so each says only what is measured."""


class Model(ABC):
    """A model's settings. Subclasses are frozen dataclasses, listed in `registry`."""

    name: ClassVar[str]
    label: ClassVar[str]
    uses_follows: ClassVar[bool] = False
    fits_on_shards: ClassVar[bool] = False
    """Whether `fit` takes ratings that are spread over a cluster."""
    own_history_only: ClassVar[bool] = False
    """Whether a person's list reads nobody else's ratings."""
    personal: ClassVar[bool] = True
    """False if everyone gets the same order."""
    search_space: ClassVar[dict[str, tuple[float, float]]] = {}
    """The settings that `tune` varies, each from a low to a high end."""

    @abstractmethod
    def fit(self, data: Dataset, executor: Executor) -> Fitted:
        """Learn from all of `data`'s ratings and follows."""

    @abstractmethod
    def scorer(self, fitted: Fitted, community: Community) -> Scorer:
        """A scorer that owns `fitted`'s arrays, and reads histories from `community`."""

    def check(
        self, setting: str, low: float, high: float, whole: bool = False, optional: bool = False
    ) -> None:
        """Refuse a numeric setting outside `low` to `high`, and make a NumPy scalar plain."""
        value = getattr(self, setting)
        if optional and value is None:
            return
        check_number(f"{self.label}: {setting}", value, low, high, whole)
        if isinstance(value, np.generic):
            object.__setattr__(self, setting, value.item())


class Scorer(ABC):
    """Answers queries. Reads may run on many threads at once; `refresh` and `adopt` run alone.

    A score is finite and depends on the person and the item only. Lists leave out the person's
    own items, hold exactly min(n, eligible) items, and break ties by `community.items.ties`.
    `allowed` is a boolean mask over the items.
    """

    community: Community

    @property
    def reads_follows(self) -> bool:
        """False if a model that can use follows found these ones worthless."""
        return True

    @abstractmethod
    def top(
        self, query: Query, n: int, allowed: Array | None = None, exclude: Array = NO_ROWS
    ) -> Ranked:
        """One person's best items. `exclude` is int32 and rising."""

    @abstractmethod
    def top_for(
        self, users: Array, n: int, executor: Executor, allowed: Array | None = None
    ) -> Ranked:
        """`top` for known users, as two arrays of shape (users, n); short rows end in item -1."""

    @abstractmethod
    def scores(self, query: Query, items: Array) -> Array:
        """The served scores of the given int32 items, seen or not."""

    @contextmanager
    def outlook(self, query: Query) -> Iterator[Outlook]:
        """`scores` and `top` for one person, who is worked out only once for all the calls."""

        def leaders(n: int) -> tuple[Array, float]:
            rows, scores = self.top(query, n)
            return rows, float(scores[-1])

        yield Outlook(partial(self.scores, query), partial(self.top, query), leaders)

    def score_block(self, users: Array) -> Array:
        """Shape (users, all items): float32 that ranks each user's items as their scores do."""
        items = np.arange(len(self.community.items), dtype=np.int32)
        return np.stack([self.scores(self.community.query(int(user)), items) for user in users])

    @abstractmethod
    def explain(self, query: Query, item: int) -> list[Term]:
        """Terms whose contributions add up to the item's score."""

    @abstractmethod
    def refresh(self, users: Array, items: Array) -> None:
        """Catch up with the community, after it grew or these int32 users' and items' rows changed.

        A user left with no ratings and no follows keeps no trace in the arrays.
        """

    def expect(self, users: Array, items: Array) -> None:  # noqa: B027
        """The community is about to take in actions of these pairs. `record` follows."""

    def record(self, users: Array, events: Events) -> None:  # noqa: B027
        """Count actions that the community has just taken in. `refresh` follows.

        The community has grown to hold their users and items, and its clock has moved.
        """

    def withdraw(self, users: Array, items: Array) -> None:  # noqa: B027
        """Uncount all the actions of these pairs, which the community still holds.

        Any of them that stay come again through `record`, and then `refresh` follows.
        """

    @abstractmethod
    def fitted(self) -> Fitted:
        """The current arrays and facts, to be saved and passed to `Model.scorer` again."""

    def adopt(self, items: Array, stand_ins: Csr, executor: Executor) -> None:  # noqa: B027
        """Give unrated items a start: row j weighs the rated items that resemble `items[j]`."""

    def similar_items(self, items: Array, n: int, allowed: Array | None = None) -> Ranked:
        """The other items nearest to a basket of int32 rows. Each score is above 0."""
        raise HeedfulError("this model has no notion of similar items; fit blend, htpf or als")

    def items_together(self, items: Array, n: int, allowed: Array | None = None) -> Ranked:
        """The items most often taken with a basket of int32 rows."""
        raise HeedfulError("only blend knows what goes together; fit it, or ask for similar items")

    def item_vectors(self, items: Array) -> Array:
        """A padded float32 row for each int32 item, whose cosines say how alike they are."""
        return np.zeros((len(items), 0), np.float32)

    def similar_users(self, query: Query, n: int) -> Ranked:
        """The nearest other users, among those with ratings or follows."""
        raise HeedfulError("this model has no notion of similar users; fit blend, htpf or als")

    def suggest_follows(self, query: Query, n: int) -> Ranked:
        """The users whom this person is likeliest to follow, and does not yet."""
        raise HeedfulError("suggesting follows needs blend, htpf or htpf-a, fitted with follows")
