"""Repeats: how often and how lately the person had an item."""

from collections.abc import Mapping

import numpy as np

from heedful.compute.arrays import Array
from heedful.compute.kernel import kernel
from heedful.compute.rows import RowArrays
from heedful.compute.sparse import find
from heedful.data.events.history import Events
from heedful.models.base import Term
from heedful.models.blend.people import People
from heedful.models.blend.scales import Weighing, aversion
from heedful.models.blend.signal import Column, Signal
from heedful.models.community import Query

SEEN, AMOUNT, AVERSION, EVENTS, FADED, LATEST, PLACES, AGE, GOALS, WORTH, IN_VISIT = range(11)
_LOOK_BACK = 2000


class Repeats(Signal):
    """Its columns are 0 for an item that is new to the person."""

    name = "repeats"
    columns = (
        Column("seen", seen={"plain": -4.2}),
        Column("amount", seen={"log": 0.3}),
        Column("aversion", seen={"plain": -6.0}, fixed=True),
        Column("events", seen={"log": 0.5}),
        Column("faded", seen={"log": 0.3}),
        Column("latest", seen={"plain": 0.0}),
        Column("places", seen={"log": -0.1}),
        Column("age", seen={"log": 0.0}),
        Column("goals", seen={"log": 0.0}),
        Column("worth", seen={"plain": 0.0}),
        Column("in_visit", seen={"plain": 0.0}),
    )

    def fill(self, people: People, items: Array, counts: Array, out: Array) -> None:
        community, scales = self.community, self.parts.scales
        pause = scales.pause if community.order == "time" else np.inf
        ordered, times = community.order != "none", (people.at, scales.visit, pause)
        past = people.rated, *people.history, people.weighing, scales.goal, ordered, *times
        _repeats(*past, items, counts, out)

    def typical(self) -> dict[str, float]:
        """An own item is set against the person's others."""
        return {"seen": 1.0}

    def terms(
        self, people: People, query: Query, item: int, sums: Mapping[str, float]
    ) -> list[Term]:
        measure = "How likely you are to come back to it, by how often and how lately you had it"
        return self.term("like", sums, measure)


@kernel
def _repeats(
    rated: RowArrays,
    spans: Array,
    events: Events,
    weighing: Weighing,
    goal: int,
    ordered: bool,
    at: Array,
    visit: float,
    pause: float,
    items: Array,
    counts: Array,
    out: Array,
) -> None:
    own_spans, own, values = rated
    for person in range(len(spans)):
        first, last = own_spans[person, 0], own_spans[person, 1]
        start, end = max(spans[person, 0], spans[person, 1] - _LOOK_BACK), spans[person, 1]
        rows = np.zeros((last - first + 1, len(out)), np.float32)
        visiting, later = True, at[person]
        for event in range(end - 1, start - 1, -1):
            entry, back = find(own, first, last, events.items[event]) - first, end - 1 - event
            time = events.times[event]
            age = max(at[person] - time, 0) / pause
            visiting, later = visiting and (pause == np.inf or later - time <= visit), time
            if ordered and rows[entry, EVENTS] == 0:
                rows[entry, LATEST], rows[entry, PLACES] = back == 0, back
                rows[entry, AGE], rows[entry, IN_VISIT] = 20 * age, visiting
            if rows[entry, EVENTS] == 0:
                rows[entry, WORTH] = weighing.worths[events.kinds[event]]
            rows[entry, EVENTS] += 1
            rows[entry, GOALS] += events.kinds[event] == goal
            if ordered:
                rows[entry, FADED] += 4 * (1 / (1 + age / 2) if pause < np.inf else 0.8**back)
        for place in range(counts[person]):
            entry = find(own, first, last, items[person, place])
            seen = entry < last and own[entry] == items[person, place]
            for column in range(len(out)):
                out[column, person, place] = rows[entry - first, column] if seen else 0
            if seen:
                out[SEEN, person, place], out[AMOUNT, person, place] = 1, max(values[entry], 0)
                out[AVERSION, person, place] = aversion(values[entry], weighing)
