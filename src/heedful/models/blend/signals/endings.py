"""How often an item comes near the end of a history, which stands for a trend with no times."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array, with_room
from heedful.compute.executor import Executor
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.signal import Column, Parts, Signal
from heedful.models.blend.signals.popularity import gather
from heedful.models.community import Query

_DEPTHS = np.array([1, 3, 8])


class Endings(Signal):
    """`counts[item]` is how many people have it in their last 1, 3 and 8 places.

    `counted[user]` holds the items that they are counted for, each plus 1. Nothing is saved, since
    the histories settle it all.
    """

    name = "endings"
    columns = tuple(Column(f"last_{depth}", {"log": 0.05}) for depth in _DEPTHS)

    def __init__(self, parts: Parts, saved: Mapping[str, Array], executor: Executor) -> None:
        super().__init__(parts, saved, executor)
        users, items = len(self.community.users), len(self.community.items)
        self.counts = np.zeros((items, len(_DEPTHS)), np.float32)
        self.counted = np.zeros((users, _DEPTHS[-1]), np.int32)
        self.refresh(np.arange(users), np.arange(0))

    @classmethod
    def applies(cls, parts: Parts) -> bool:
        return parts.community.order == "step"

    def refresh(self, users: Array, items: Array) -> None:
        history = self.community.history
        assert history is not None
        self.counts = with_room(self.counts, len(self.community.items))
        self.counted = with_room(self.counted, len(self.community.users))
        self._count(users, -1)
        spans = history.spans[users]
        places = spans[:, 1:2] - 1 - np.arange(_DEPTHS[-1])
        held, last = places >= spans[:, :1], np.zeros(places.shape, np.int32)
        last[held] = history.events.items[places[held]] + 1
        self.counted[users] = last
        self._count(users, 1)

    def _count(self, users: Array, sign: int) -> None:
        last = self.counted[users]
        for column, depth in enumerate(_DEPTHS):
            items = last[:, :depth]
            np.add.at(self.counts[:, column], items[items > 0] - 1, np.float32(sign))

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        gather(len(people.rows), self.counts, items, counts, out)

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        return self.term("notice", sums, "How often it is among people's latest picks")
