"""Replaying the end of a log in time order, as a live site would meet it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from heedful import metrics
from heedful.compute.arrays import Array
from heedful.compute.rows import contains, pair_keys
from heedful.compute.sparse import Csr
from heedful.data.dataset import Dataset
from heedful.data.events.actions import Actions
from heedful.data.events.batch import Batch
from heedful.data.events.fold import effects
from heedful.data.events.history import Events
from heedful.data.splits import Split, Splitter, dated_actions, undated_follows
from heedful.data.vocabulary import Ids
from heedful.errors import HeedfulError
from heedful.ranking.ranker import rank
from heedful.ranking.request import Request
from heedful.state.apply import apply
from heedful.state.state import State
from heedful.studies.lists.scoring import Depth, Judge

MOST_EVENTS = 15_000
_FIRST = np.zeros(1, np.int32)
_PROGRESS_EVERY = 250


@dataclass(frozen=True, eq=False)
class Live(Splitter):
    """Train on all but the last `share` of the events, which are then replayed one by one."""

    share: float = 0.1
    most: int | None = MOST_EVENTS
    seed: int = 0

    @cached_property
    def tail(self) -> Array:
        """The replayed actions' places in the history. People who share a moment are shuffled."""
        history = dated_actions(self.data)
        count = min(round(self.share * len(history)), self.most or len(history))
        if not 0 < count < len(history):
            raise HeedfulError("there are too few events to replay; give more, or a larger share")
        times = history.events.times
        late = np.flatnonzero(times >= np.partition(times, -count)[-count])
        turns = np.random.default_rng(self.seed).permutation(len(self.data.users))
        return late[np.lexsort((turns[history.entry_rows()[late]], times[late]))][-count:]

    def split(self, fold: int = 0) -> Split:
        held = np.zeros(len(dated_actions(self.data)), np.bool_)
        held[self.tail] = True
        return Split.holding_actions(self.data, held)

    def describe(self) -> str:
        return (
            f"The last {len(self.tail):,} events are replayed in time order, with no refit. Before "
            "each, the person's list is made; it is judged if the event is a like, and then the "
            f"event is applied. New people and items count.{undated_follows(self.data)}"
        )


class LiveJudge(Judge):
    """Each judged event has a list of its own, with one relevant item."""

    def __init__(self, live: Live, depth: Depth) -> None:
        super().__init__(live.split(), depth)
        history, trained = dated_actions(live.data), self.split.train
        self._people, self._events = history.entry_rows()[live.tail], history.events.take(live.tail)
        fresh = _first_meetings(trained, self._people, self._events)
        liked = effects(trained.feedback, self._events.kinds, self._events.values)
        self._judged = (liked > trained.feedback.liked_above) & (fresh | depth.repeats)
        self.users, targets = self._people[self._judged], self._events.items[self._judged]
        self.activity = trained.ratings.degrees[self.users]
        ones = np.ones(len(targets), np.float32)
        self.relevant = Csr(np.arange(len(targets) + 1), targets, ones, len(trained.items))

    def lists(self, state: State) -> Array:
        """It changes `state`, by the same `rank` and `apply` that serve a site."""
        lists = np.full((len(self.users), self.length), -1, np.int32)
        request, made = Request(self.length, repeats=self.depth.repeats), 0
        items, kinds, values, times = self._events
        kinded = bool(kinds.any())
        for place, row in enumerate(self._people.tolist()):
            if place % _PROGRESS_EVERY == 0:
                self.progress("replaying", place, len(items))
            user, one = state.users.texts[row], slice(place, place + 1)
            if self._judged[place]:
                best = rank(state, (user,), request).items[0]
                lists[made, : len(best)], made = best, made + 1
            pair = Ids([user], _FIRST), Ids([state.items.texts[items[place]]], _FIRST)
            feedback, kind = state.community.feedback, kinds[one] if kinded else None
            apply(
                state,
                Batch(actions=(Actions(*pair, values[one], times[one], feedback, kinds=kind),)),
            )
        return lists

    def at_k(self, lists: Array) -> dict[str, Array]:
        rows = np.arange(len(lists), dtype=np.int32)
        found = (metrics.at_k(lists, rows, self.relevant, k) for k in self.depth.ks)
        kept = ("hit rate@", "NDCG@", "MRR@")
        return {name: part[name] for part in found for name in part if name.startswith(kept)}


def _first_meetings(trained: Dataset, people: Array, events: Events) -> Array:
    """Whether each replayed event is the first of its pair."""
    first = np.zeros(len(people), np.bool_)
    first[np.unique(pair_keys(people, events.items), return_index=True)[1]] = True
    return first & ~contains(trained.ratings, people, events.items)
