"""The orders that are the same for everyone, and a caller's own list."""

from typing import NamedTuple, Protocol

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.selection import best_of
from heedful.data.events.clock import DAY
from heedful.data.events.history import NEVER
from heedful.errors import HeedfulError
from heedful.models.base import Ranked
from heedful.models.community import Query
from heedful.ranking.eligible import Eligible
from heedful.state.state import State


class Order(Protocol):
    """One total order of items, of which any depth can be asked for."""

    def top(self, n: int, eligible: Eligible) -> Ranked: ...


class Trends(NamedTuple):
    """What is popular now and well liked, less what `query` has seen."""

    state: State
    query: Query

    def top(self, n: int, eligible: Eligible) -> Ranked:
        return self.state.trending.top(self.query, n, *eligible)


class Newest:
    """By when each item was added, less what `query` has seen. The score is minus its age
    beside the newest.

    That is in days. On a site with no dates at all, it counts the updates that added items.
    """

    def __init__(self, state: State, query: Query) -> None:
        added, unit = state.catalogue.added, DAY
        if added is None:
            added, unit = (
                state.arrivals[: len(state.items)],
                DAY if state.community.order == "time" else 1,
            )
        elif state.community.order == "time":
            added = np.where(added > NEVER, added, state.arrivals[: len(added)])
        self.state, self.seen, self.known = state, query.items, added > NEVER
        if len(added) and not self.known.any():
            raise HeedfulError("newest needs a date in the items table, or times in the ratings")
        latest = added.max(initial=NEVER + 1)
        self.scores = ((np.where(self.known, added, latest) - latest) / unit).astype(np.float32)

    def top(self, n: int, eligible: Eligible) -> Ranked:
        mask = eligible.less(self.seen).within(self.known).mask(len(self.known))
        rows = np.flatnonzero(mask).astype(np.int32)
        return best_of(rows, self.scores[rows], self.state.items.ties, n)


class Given(NamedTuple):
    """Rows that are scored and in order already."""

    rows: Array
    scores: Array

    def top(self, n: int, eligible: Eligible) -> Ranked:
        kept = np.flatnonzero(eligible.holds(self.rows))[:n]
        return self.rows[kept], self.scores[kept]
